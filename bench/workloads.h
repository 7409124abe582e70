// What kiln_bench times besides the kernels, for the table of one ISA.
#ifndef KILN_BENCH_WORKLOADS_H
#define KILN_BENCH_WORKLOADS_H

#include <memory>

#include "driver.h"

namespace kiln_bench {

void AddPeaks(std::vector<Workload>& workloads);
void AddOperators(const kiln_table* table, std::vector<Workload>& workloads);

// Aligned to a cache line, as frameworks allocate their tensors, and filled with 0.5.
inline std::shared_ptr<float> Floats(size_t count) {
  auto* floats = new (std::align_val_t{64}) float[count];
  std::fill_n(floats, count, 0.5f);
  return {floats, [](float* start) { operator delete[](start, std::align_val_t{64}); }};
}

}  // namespace kiln_bench

#endif  // KILN_BENCH_WORKLOADS_H
