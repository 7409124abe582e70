// The roofs that results are measured against: multiply-adds and memcpy.
#include <cstring>

#include "build_facts.h"
#include "peak.h"
#include "workloads.h"

#define DECLARE(isa) extern "C" const kiln_peak kiln_peak_##isa[];
KILN_PEAK_ISAS(DECLARE)

namespace kiln_bench {
namespace {

void AddArithmetic(const std::string& isa, const kiln_peak* peaks, std::vector<Workload>& to) {
  for (const kiln_peak* peak = peaks; peak->type != nullptr; peak++) {
    const char* type = std::strcmp(peak->type, "f32") == 0 ? "fma" : peak->type;
    to.push_back(
        {std::string("peak_").append(type).append("__").append(isa), "peak", false, true, [=] {
           const auto values = Floats(64);
           return Call{[=] { peak->run(values.get()); }, peak->run(values.get())};
         }});
  }
}

// `bytes` counts the source and the destination.
void AddCopy(size_t bytes, std::vector<Workload>& to) {
  to.push_back({"peak_copy/" + std::to_string(bytes), "peak", false, true, [=] {
                  const size_t count = bytes / 2 / sizeof(float);
                  const auto floats = Floats(2 * count + 512);
                  float* target = floats.get() + count + 512;  // not the source's place in a page
                  return Call{[=] { std::memcpy(target, floats.get(), bytes / 2); }, 0,
                              static_cast<double>(bytes)};
                }});
}

}  // namespace

// The machine's roofs are the same whichever ISAs are timed, so the first call adds them all.
void AddPeaks(std::vector<Workload>& workloads) {
  static bool added = false;
  if (added) return;
  added = true;
#define ADD(isa) \
  if (kiln_isa_supported(#isa)) AddArithmetic(#isa, kiln_peak_##isa, workloads);
  KILN_PEAK_ISAS(ADD)
  for (size_t bytes = 8 << 10; bytes <= 128 << 20; bytes *= 4) AddCopy(bytes, workloads);
}

}  // namespace kiln_bench
