#include <benchmark/benchmark.h>

#include "build_facts.h"
#include "workloads.h"

int main(int argc, char** argv) {
  benchmark::AddCustomContext("compiler", KILN_COMPILER);
  return kiln_bench::Main(argc, argv, nullptr, nullptr, [](const kiln_table* table, auto& to) {
    kiln_bench::AddOperators(table, to);
    kiln_bench::AddPeaks(to);
  });
}
