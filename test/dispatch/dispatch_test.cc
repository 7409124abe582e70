// The registry, and how a table chooses from it: ranks, ceilings, pins, modules and environment.
#include <kiln/detect.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "dispatch/system_files.h"
#include "fresh_process.h"
#include "support.h"

namespace {

using std::string;

constexpr char kSmallScale[] = "f32_scale_nchw__scalar_2";  // not a default

kiln_status Create(const kiln_table_options& options) {
  kiln_table* table = nullptr;
  const kiln_status status = kiln_table_create(&options, &table);
  EXPECT_EQ(table != nullptr, status == KILN_OK);
  kiln_table_destroy(table);
  return status;
}

const kiln_kernel* PlanarScale(const kiln_table* table, size_t length = 100) {
  const kiln_f32_scale_kernel* kernel = kiln_select_f32_scale(table, KILN_NCHW, 1, length);
  return kernel != nullptr ? &kernel->info : nullptr;
}

kiln_status ScaleOneValue() {
  float value = 1;
  const kiln_f32_scale_args args = {1, 1, 1, &value, nullptr, nullptr, &value};
  return kiln_f32_scale(nullptr, &args);
}

size_t Rank(const string& isa) {
  const std::vector<const char*> isas = Isas();
  return std::find(isas.begin(), isas.end(), isa) - isas.begin();
}

// Kiln's own features, as a list for `disable`.
string EveryFeature() {
  string names;
  for (size_t i = 0; const kiln_feature_state* feature = kiln_table_feature_at(nullptr, i); i++) {
    names += string(feature->name) + ",";
  }
  return names;
}

Table WithoutFeatures(const char* ceiling) {
  const string features = EveryFeature();
  const kiln_table_config config = {sizeof config, ceiling, features.c_str()};
  kiln_table* table = nullptr;
  EXPECT_EQ(kiln_table_create_from(&config, &table), KILN_OK) << kiln_last_error();
  return {table, kiln_table_destroy};
}

TEST(Registry, ListsEachKernelOnceUnderItsOwnName) {
  std::set<string> names;
  for (size_t i = 0; i < kiln_kernel_count(); i++) {
    const kiln_kernel* kernel = kiln_kernel_at(i);
    EXPECT_TRUE(names.insert(kernel->name).second) << kernel->name;
    EXPECT_TRUE(string(kernel->name).starts_with(string(kernel->operation) + "__" + kernel->isa));
    EXPECT_EQ(kiln_kernel_find(kernel->name), kernel);
    EXPECT_STREQ(kiln_table_find_operation(nullptr, kernel->operation)->family, kernel->family);
    EXPECT_TRUE(kernel->function && kernel->tile_rows > 0 && kernel->tile_columns > 0);
  }
  EXPECT_TRUE(names.contains(kSmallScale));
}

TEST(Registry, AnswersNullForWhatItLacks) {
  EXPECT_EQ(kiln_kernel_at(kiln_kernel_count()), nullptr);
  EXPECT_EQ(kiln_kernel_at(SIZE_MAX), nullptr);
  EXPECT_EQ(kiln_kernel_find("f32_scale_nchw"), nullptr);
  EXPECT_EQ(kiln_kernel_find(nullptr), nullptr);
  EXPECT_EQ(kiln_isa_at(SIZE_MAX), nullptr);
  EXPECT_FALSE(kiln_kernel_supported(nullptr) || kiln_isa_supported(nullptr));
  EXPECT_FALSE(kiln_isa_supported("mmx"));
  EXPECT_EQ(kiln_table_find_operation(nullptr, "f32_fft"), nullptr);
  EXPECT_EQ(kiln_table_find_operation(nullptr, nullptr), nullptr);
  EXPECT_EQ(kiln_table_kernel_at(nullptr, kiln_kernel_count()), nullptr);
}

TEST(Registry, GivesATypedRowOnlyForItsOwnSignature) {
  const kiln_kernel* kernel = kiln_kernel_find(kSmallScale);
  EXPECT_EQ(&kiln_as_f32_scale(kernel)->info, kernel);
  EXPECT_EQ(kiln_as_f32_image(kernel), nullptr);
  EXPECT_EQ(kiln_as_f32_scale(nullptr), nullptr);
}

TEST(Registry, SaysHowAKernelsWeightsArePacked) {
  const kiln_kernel* gemm = kiln_kernel_find("f32_gemm__scalar_1x4");
  const kiln_kernel bare = *gemm;  // as the rows of the first release are, with no annex
  for (const kiln_kernel* kernel : {gemm, &bare}) {
    EXPECT_EQ(kiln_kernel_panel(kernel), 4u);
    EXPECT_EQ(kiln_kernel_k_group(kernel), 1u);
    EXPECT_EQ(kiln_kernel_weight_type(kernel), KILN_F32);
  }
  for (const char* name : {kSmallScale, "f32_gemm_chw__scalar_2x4", "none"}) {
    EXPECT_EQ(kiln_kernel_panel(kiln_kernel_find(name)), 0u);
    EXPECT_EQ(kiln_kernel_k_group(kiln_kernel_find(name)), 0u);
  }
}

#ifdef __x86_64__
TEST(Detection, AgreesWithTheCompilersRuntime) {
  EXPECT_EQ(kiln_isa_supported("ssse3"), __builtin_cpu_supports("ssse3") != 0);
  EXPECT_EQ(kiln_isa_supported("avx2"),
            __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
  EXPECT_EQ(kiln_isa_supported("avx512"),
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"));
  EXPECT_EQ(kiln_isa_supported("avx512vnni"),
            kiln_isa_supported("avx512") && __builtin_cpu_supports("avx512vnni"));
#if __GNUC__ >= 11
  EXPECT_EQ(kiln_isa_supported("avxvnni"), __builtin_cpu_supports("avxvnni") != 0);
#endif
}

TEST(Detection, ReadsCpuidAndWhatTheOsSaves) {
  EXPECT_TRUE(kiln_cpuid_bit(1, 0, KILN_EDX, 26));  // SSE2
  EXPECT_EQ(kiln_cpuid_bit(7, 0, KILN_EBX, 8), __builtin_cpu_supports("bmi2") != 0);
  for (int bit = 0; bit < 32; bit++) EXPECT_FALSE(kiln_cpuid_bit(0xFFFF, 0, KILN_EAX, bit));
  EXPECT_EQ(kiln_os_saves(0x6), __builtin_cpu_supports("avx") != 0);
  EXPECT_FALSE(kiln_os_saves(0x6 | 1u << 31));  // a reserved bit
}
#endif

TEST(Ceiling, EveryChoiceIsTheHighestShippedDefaultBeneathIt) {
  for (const char* ceiling : Isas()) {
    const Table table = WithoutFeatures(ceiling);
    EXPECT_LE(Rank(kiln_table_describe(table.get())->isa), Rank(ceiling));
    for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(table.get(), i); i++) {
      const kiln_kernel* best = nullptr;
      for (size_t k = 0; const kiln_kernel* kernel = kiln_table_kernel_at(table.get(), k); k++) {
        if (std::strcmp(kernel->operation, choice->operation->name) != 0) continue;
        const bool allowed = kiln_kernel_supported(kernel) && Rank(kernel->isa) <= Rank(ceiling);
        ASSERT_EQ(kiln_table_allows(table.get(), kernel), allowed) << kernel->name;
        if (!allowed || (kernel->default_kinds >> choice->kind & 1) == 0) continue;
        if (best == nullptr || Rank(kernel->isa) > Rank(best->isa)) best = kernel;
      }
      ASSERT_EQ(choice->kernel, best) << choice->operation->name << " under " << ceiling;
      EXPECT_STREQ(choice->reason, best != nullptr ? "rank" : "not built");
    }
  }
}

TEST(Ceiling, TakesAnyLetterCaseAndListsTheValidNames) {
  EXPECT_STREQ(kiln_table_describe(MakeTable({.max_isa = "Scalar"}).get())->isa, "scalar");
  EXPECT_EQ(PlanarScale(MakeTable({"", "", ""}).get()), PlanarScale(MakeTable({}).get()));
  EXPECT_TRUE(Refused(Create({.max_isa = "avx3"}), "'avx3'"));
  for (const char* isa : Isas()) EXPECT_TRUE(std::strstr(kiln_last_error(), isa)) << isa;
  EXPECT_TRUE(Refused(kiln_table_create(nullptr, nullptr), "table is NULL"));
}

TEST(Selector, FollowsTheKeysAndTheKindOfShape) {
  const Table table = MakeTable({});
  EXPECT_STREQ(kiln_select_f32_scale(table.get(), KILN_NHWC, 9, 9)->info.operation,
               "f32_scale_nhwc");
  EXPECT_FALSE(string(PlanarScale(table.get())->name).ends_with("_stream"));
  EXPECT_EQ(string(PlanarScale(table.get(), 500'000'000)->name).ends_with("_stream"),
            kiln_table_describe(table.get())->lanes > 1);
  EXPECT_EQ(kiln_select_f32_dwconv_chw(table.get(), 4, 9, 8, 8, 8), nullptr);
  EXPECT_TRUE(std::strstr(kiln_last_error(), "no operation has the keys"));
}

TEST(Pins, TakeEveryKindOfTheirOperationAndNothingElse) {
  const Table plain = MakeTable({});
  const Table pinned =
      MakeTable({.pins = " F32_scale_nchw__SCALAR_2,,f32_scale_nchw__scalar_2\r\n"});
  for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(pinned.get(), i); i++) {
    const bool is_scale = string(choice->operation->name) == "f32_scale_nchw";
    EXPECT_EQ(choice->kernel, is_scale ? kiln_kernel_find(kSmallScale)
                                       : kiln_table_choice_at(plain.get(), i)->kernel);
    EXPECT_EQ(string(choice->reason) == "pin", is_scale);
  }
}

TEST(Pins, ThatCannotHoldAreRefusedWithTheValidChoices) {
  EXPECT_TRUE(Refused(Create({.pins = "f32_scale_nchw__scalar"}), kSmallScale));
  EXPECT_TRUE(Refused(Create({.pins = "scale"}), " f32_scale_nhwc"));
  EXPECT_TRUE(Refused(Create({.pins = string(100000, 'x').c_str()}), "unknown kernel 'xxx"));
  EXPECT_TRUE(Refused(Create({.pins = "f32_scale_nchw__scalar_2,f32_scale_nchw__scalar_4"}),
                      "an operation takes one"));
  for (size_t i = 0; const kiln_kernel* kernel = kiln_kernel_at(i); i++) {
    if (string(kernel->operation) != "f32_scale_nchw" || string(kernel->isa) == "scalar") continue;
    const bool runs = kiln_kernel_supported(kernel);
    EXPECT_TRUE(Refused(Create({.max_isa = runs ? "scalar" : nullptr, .pins = kernel->name}),
                        runs ? "above the ISA ceiling" : "this CPU lacks", KILN_UNSUPPORTED));
    EXPECT_TRUE(std::strstr(kiln_last_error(), kSmallScale));
    EXPECT_FALSE(std::strstr(std::strstr(kiln_last_error(), "valid:"), kernel->name));
  }
}

TEST(Modules, OutrankKilnAtTheSameIsaButMayReuseNoName) {
  kiln_f32_scale_kernel own = *kiln_as_f32_scale(kiln_kernel_find(kSmallScale));
  own.info.default_kinds = ~0u;
  const kiln_kernel* const rows[] = {&own.info, nullptr};
  const kiln_kernel* const* const groups[] = {rows, nullptr};
  kiln_operation operations[2] = {};
  const kiln_module module = {"own", operations, groups};
  const kiln_module* const modules[] = {&module, nullptr};
  const kiln_table_options options = {.max_isa = "scalar", .modules = modules};
  EXPECT_TRUE(Refused(Create(options), "the kernel f32_scale_nchw__scalar_2 twice"));

  own.info.name = "f32_scale_nchw__scalar_2_own";
  EXPECT_EQ(PlanarScale(MakeTable(options).get()), &own.info);
  EXPECT_EQ(kiln_table_select(nullptr, &module, 0, nullptr), nullptr);
  EXPECT_TRUE(std::strstr(kiln_last_error(), "module own has not joined"));

  own.info.operation = "f32_fft";
  EXPECT_TRUE(Refused(Create(options), "operation is unknown"));
  operations[0] = *kiln_table_find_operation(nullptr, "f32_scale_nchw");
  EXPECT_TRUE(Refused(Create(options), "the operation f32_scale_nchw twice"));
}

TEST(Environment, ReachesTheDefaultTableAloneAndIsReadOnce) {
  InFreshProcess([] {
    setenv("KILN_MAX_ISA", "scalar", 1);
    setenv("KILN_PIN", kSmallScale, 1);
    EXPECT_STRNE(PlanarScale(MakeTable({}).get())->name, kSmallScale);
    EXPECT_STREQ(kiln_table_describe(nullptr)->isa, "scalar");
    unsetenv("KILN_PIN");
    EXPECT_STREQ(PlanarScale(nullptr)->name, kSmallScale);
  });
}

TEST(Environment, WhenWrongFailsEveryCallUntilItIsMended) {
  InFreshProcess([] {
    for (const char* variable : {"KILN_MAX_ISA", "KILN_DISABLE", "KILN_PIN"}) {
      setenv(variable, "nonsense", 1);
      EXPECT_TRUE(Refused(ScaleOneValue(), variable));
      EXPECT_EQ(PlanarScale(nullptr), nullptr);
      EXPECT_EQ(kiln_table_describe(nullptr), nullptr);
      unsetenv(variable);
    }
    ASSERT_OK(ScaleOneValue());
  });
}

// A folder that stands for /proc and /sys.
class SystemFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }
  void Write(const std::string& name, const std::string& line) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << line << '\n';
  }
  const char* root() const { return root_.c_str(); }
  size_t Quota() const { return kiln_quota_cpus((root_ / "memberships").c_str(), root()); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "kiln_system_" + std::to_string(getpid());
};

TEST_F(SystemFiles, GiveTheTightestQuotaOfACgroupAndItsAncestors) {
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("memberships", "0::/pod/app");
  Write("pod/app/cpu.max", "max 100000");
  Write("pod/other/cpu.max", "100000 100000");
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("pod/app/cpu.max", "400000 50000");
  EXPECT_EQ(Quota(), 8u);
  Write("pod/cpu.max", "250000 100000");
  EXPECT_EQ(Quota(), 3u);
  Write("cpu.max", "1000 100000");
  EXPECT_EQ(Quota(), 1u);
}

TEST_F(SystemFiles, GiveTheQuotaOfAContainerUnderCgroupsVersionOne) {
  Write("memberships", "5:cpuset:/tight\n4:cpuacct,cpu:/docker/1f\n0::/");
  Write("cpu/tight/cpu.cfs_quota_us", "1000");
  Write("cpu/tight/cpu.cfs_period_us", "1000");
  Write("cpu/cpu.cfs_quota_us", "-1");
  Write("cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("cpu/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(Quota(), 2u);
}

TEST_F(SystemFiles, GiveTheDataCachesOnceTwoLevelsAreKnown) {
  const char* const caches[][3] = {{"1", "Data", "64K"},
                                   {"1", "Instruction", "128K"},
                                   {"2", "Unified", "1024K"},
                                   {"3", "Unified", "32768K"}};
  const size_t kibibytes[][3] = {{0, 0, 0}, {0, 0, 0}, {64, 1024, 0}, {64, 1024, 32768}};
  for (size_t i = 0; i < std::size(caches); i++) {
    const std::string folder = "cache/index" + std::to_string(i);
    Write(folder + "/level", caches[i][0]);
    Write(folder + "/type", caches[i][1]);
    Write(folder + "/size", caches[i][2]);
    kiln_cpu cpu = {};
    EXPECT_EQ(kiln_read_caches(root(), &cpu), i >= 2);
    EXPECT_EQ(cpu.l1_bytes, kibibytes[i][0] << 10);
    EXPECT_EQ(cpu.l2_bytes, kibibytes[i][1] << 10);
    EXPECT_EQ(cpu.l3_bytes, kibibytes[i][2] << 10);
  }
}

}  // namespace
