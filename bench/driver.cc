#include "driver.h"

#include <benchmark/benchmark.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>

namespace kiln_bench {
namespace {

constexpr char kHelp[] =
    "  --isa=NAME  only this base level with its features, or only this feature\n"
    "  --brief     only the chosen and default kernels, on one shape each\n"
    "  --serve     for each name on standard input, print the seconds of a call in a short slice\n";

struct Options {
  std::string isa;
  bool brief = false, serve = false;
};

// Leaves the other arguments to Google Benchmark.
Options TakeOptions(int& argc, char** argv) {
  Options options;
  const auto take = [&](const std::string& word) {
    const bool is_isa = word.rfind("--isa=", 0) == 0;
    if (is_isa) options.isa = word.substr(6);
    options.brief |= word == "--brief";
    options.serve |= word == "--serve";
    return is_isa || word == "--brief" || word == "--serve";
  };
  argc = static_cast<int>(std::remove_if(argv + 1, argv + argc, take) - argv);
  return options;
}

bool Covers(const kiln_module* module, const char* operation) {
  if (module == nullptr) return true;
  for (const auto* group = module->groups; *group != nullptr; group++) {
    for (const auto* row = *group; *row != nullptr; row++) {
      if (std::strcmp((*row)->operation, operation) == 0) return true;
    }
  }
  return false;
}

void AddSamples(const kiln_choice& choice, kiln_subject subject, std::vector<Workload>& workloads) {
  const kiln_shape_kind& kind = choice.operation->kinds[choice.kind];
  for (size_t sample = 0; sample < kind.sample_count; sample++) {
    const size_t* shape = kind.samples[sample];
    std::string name = std::string(subject.kernel->name) + "/" + kind.name;
    for (size_t i = 0; i < choice.operation->dimension_count; i++) {
      name += (i == 0 ? "/" : "x") + std::to_string(shape[i]);
    }
    const auto prepare = [=] {
      const std::shared_ptr<kiln_case> test(kiln_case_create(subject, shape), kiln_case_destroy);
      return Call{[test] { kiln_case_run(test.get()); }, test->flops, test->bytes};
    };
    const bool chosen = choice.kernel == subject.kernel;
    const bool is_default = (subject.kernel->default_kinds >> choice.kind & 1) != 0;
    const bool brief = (chosen || is_default) && sample == 0;
    workloads.push_back({name, subject.kernel->family, chosen, brief, prepare, is_default});
  }
}

// `wanted` is the value of --isa.
bool Asks(const std::string& wanted, const char* isa) {
  return wanted.empty() || strcasecmp(wanted.c_str(), isa) == 0;
}

// A kernel is timed under the table whose ceiling is its base level.
bool IsTimed(const kiln_table* table, const kiln_kernel* kernel, const std::string& wanted) {
  const char* base = kiln_kernel_base(kernel);
  return std::strcmp(base, kiln_table_describe(table)->isa) == 0 &&
         kiln_table_allows(table, kernel) && (Asks(wanted, base) || Asks(wanted, kernel->isa));
}

void AddKernels(const kiln_table* table, const kiln_module* module, const kiln_harness* harnesses,
                const std::string& wanted, std::vector<Workload>& workloads) {
  for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(table, i); i++) {
    const char* operation = choice->operation->name;
    if (!Covers(module, operation)) continue;
    for (size_t j = 0; const kiln_kernel* kernel = kiln_table_kernel_at(table, j); j++) {
      if (std::strcmp(kernel->operation, operation) == 0 && IsTimed(table, kernel, wanted)) {
        AddSamples(*choice, kiln_subject_of(table, kernel, harnesses), workloads);
      }
    }
  }
}

// Keeps the latest call, since a workload runs many times in a row and may be slow to prepare.
const Call& Prepared(const Workload& workload) {
  static const Workload* owner = nullptr;
  static Call call;
  if (owner != &workload) {
    call = {};
    call = workload.prepare();
    call.run();
    owner = &workload;
  }
  return call;
}

void Measure(benchmark::State& state, const Workload* workload) {
  const Call& call = Prepared(*workload);
  while (state.KeepRunning()) call.run();
  const auto rate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["FLOPS"] = {call.flops, rate};
  state.counters["bytes"] = {call.bytes, rate};
  state.counters["chosen"] = workload->chosen;
  state.counters["default"] = workload->is_default;
  state.SetLabel(workload->family);
}

double TimeSlice(const Call& call) {
  using Clock = std::chrono::steady_clock;
  call.run();  // another process has just used the caches
  for (size_t calls = 1;; calls *= 4) {
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < calls; i++) call.run();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (seconds >= 5e-5) return seconds / static_cast<double>(calls);
  }
}

int Fail(const std::string& message) {
  std::cerr << "error: " << message << '\n';
  return 2;
}

// Lets a script alternate between two builds within a millisecond.
int Serve(const std::vector<Workload>& workloads) {
  for (std::string name; std::getline(std::cin, name);) {
    const auto found = std::find_if(workloads.begin(), workloads.end(),
                                    [&](const Workload& each) { return each.name == name; });
    if (found == workloads.end()) return Fail("no benchmark is named " + name);
    std::cout << TimeSlice(Prepared(*found)) << '\n' << std::flush;
  }
  return 0;
}

int RunBenchmarks(const std::vector<Workload>& workloads, const Options& options) {
  for (const Workload& workload : workloads) {
    if (options.brief && !workload.brief) continue;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps what it registers
    benchmark::RegisterBenchmark(workload.name.c_str(), Measure, &workload)
        ->Unit(benchmark::kMicrosecond);
  }
  return benchmark::RunSpecifiedBenchmarks() == 0 ? Fail("no benchmark was selected") : 0;
}

}  // namespace

int Main(int argc, char** argv, const kiln_module* module, const kiln_harness* harnesses,
         Extras extras) {
  const Options options = TakeOptions(argc, argv);
  benchmark::Initialize(&argc, argv, [] {
    benchmark::PrintDefaultHelp();
    std::cout << kHelp;
  });
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const kiln_module* const modules[] = {module, nullptr};
  std::vector<std::shared_ptr<kiln_table>> tables;
  std::vector<Workload> workloads;
  std::string usable;
  std::string skipped;
  for (size_t i = 0; const char* isa = kiln_isa_at(i); i++) {
    const kiln_table_config wanted = {
        sizeof wanted, isa,    std::getenv("KILN_DISABLE"), std::getenv("KILN_PROFILE"),
        nullptr,       modules};
    kiln_table* table = nullptr;
    if (kiln_table_create_from(&wanted, &table) != KILN_OK) return Fail(kiln_last_error());
    tables.emplace_back(table, kiln_table_destroy);
    kiln_table_request_tiles(table);
    const bool runs = std::strcmp(kiln_table_describe(table)->isa, isa) == 0;
    (runs ? usable : skipped) += std::string(" ") + isa;
    if (!runs) continue;
    AddKernels(table, module, harnesses, options.isa, workloads);
    if (extras != nullptr && Asks(options.isa, isa)) extras(table, workloads);
  }
  benchmark::AddCustomContext("bases", usable);
  const kiln_table* highest = tables.back().get();
  for (size_t i = 0; const kiln_feature_state* feature = kiln_table_feature_at(highest, i); i++) {
    if (feature->obstacle == nullptr) usable += std::string(" ") + feature->name;
  }
  if (workloads.empty()) return Fail("nothing to time on '" + options.isa + "'; ISAs:" + usable);

  benchmark::AddCustomContext("cpu", kiln_table_describe(tables[0].get())->cpu.name);
  benchmark::AddCustomContext("skipped_isas", skipped.empty() ? "" : skipped.substr(1));
  return options.serve ? Serve(workloads) : RunBenchmarks(workloads, options);
}

}  // namespace kiln_bench
