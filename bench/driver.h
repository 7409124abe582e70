// Google Benchmark over the registry. This header and driver.cc use only Kiln's public headers, so
// that an outside module can compile them too: link kiln::harness and benchmark::benchmark.
#ifndef KILN_BENCH_DRIVER_H
#define KILN_BENCH_DRIVER_H

#include <kiln/harness.h>
#include <kiln/table.h>

#include <functional>
#include <string>
#include <vector>

namespace kiln_bench {

// One call, which owns its buffers, with its arithmetic (of any type) and memory traffic.
struct Call {
  std::function<void()> run;
  double flops = 0, bytes = 0;
};

struct Workload {
  std::string name;  // <operation>__<isa>[_<tile>]/<kind>/<shape>
  std::string family;
  bool chosen = false;  // by the table whose ceiling is this ISA
  bool brief = false;   // part of the --brief pass
  std::function<Call()> prepare;
  bool is_default = false;  // of its own ISA, even where a feature's kernel is chosen
};

// Adds further workloads for the table of one ISA.
using Extras = void (*)(const kiln_table* table, std::vector<Workload>& workloads);

// A whole main(). With a module, it covers the operations for which that has kernels.
int Main(int argc, char** argv, const kiln_module* module = nullptr,
         const kiln_harness* harnesses = nullptr, Extras extras = nullptr);

}  // namespace kiln_bench

#endif  // KILN_BENCH_DRIVER_H
