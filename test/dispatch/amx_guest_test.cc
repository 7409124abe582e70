// AMX's tiles belong to the process: when Kiln asks for them, and how it shares them.
#include <kiln/harness.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "amx.h"
#include "dispatch/tiles.h"
#include "fresh_process.h"

namespace {

// A child tries for the tiles, so that this process has still not asked.
class AmxGuest : public AmxTest {
 protected:
  void SetUp() override {
    AmxTest::SetUp();
    if (IsSkipped()) return;
    const pid_t child = fork();
    if (child == 0) _exit(kiln_table_request_tiles(MakeTable({}).get()) ? 0 : 1);
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    if (status != 0) GTEST_SKIP() << kTilesRefused;
  }
};

// Linux refuses so small a stack once it has granted the tiles, and the tiles while there is one.
bool SetSmallSignalStack(bool enabled = true) {
  static char memory[8 << 10];
  const stack_t stack = {memory, enabled ? 0 : SS_DISABLE, sizeof memory};
  return sigaltstack(&stack, nullptr) == 0;
}

bool HasAskedForTiles() { return !SetSmallSignalStack() || !SetSmallSignalStack(false); }

const char kChoice[] = "f32_gemm general -> f32_gemm__amx_32x64\n";
const char kLayer[] =
    "conv2d nhwc input=16x1 channels=16x16 groups=1 kernel=1x1 stride=1x1 dilation=1x1 pad=0,0,0,0"
    " -> direct kernel=f32_gemm__amx_32x64\n";

TEST_F(AmxGuest, NothingAsksForTilesByDefault) {
  InFreshProcess([] {
    EXPECT_EQ(IsaOfALayer(nullptr), "avx512");
    for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(nullptr, i); i++) {
      EXPECT_STRNE(choice->kernel->isa, "amx");
    }
    for (const kiln_kernel* kernel : AmxKernels()) {
      EXPECT_FALSE(kiln_kernel_supported(kernel) || kiln_table_allows(nullptr, kernel));
    }
    EXPECT_FALSE(HasAskedForTiles());
    EXPECT_TRUE(kiln_table_request_tiles(nullptr));
    EXPECT_TRUE(HasAskedForTiles());
    EXPECT_TRUE(kiln_kernel_supported(AmxKernels()[0]) &&
                kiln_table_allows(nullptr, AmxKernels()[0]));
    EXPECT_EQ(IsaOfALayer(nullptr), "avx512");
  });
}

TEST_F(AmxGuest, APinAsksOnlyWhenItsKernelIsSelected) {
  InFreshProcess([] {
    const Table bytes = MakeTable({.pins = "u8_gemm__amx_32x64"});
    EXPECT_EQ(IsaOfALayer(bytes.get()), "avx512");
    const Table floats = MakeTable({.pins = "f32_attention__amx_8x64"});
    EXPECT_NE(Product(floats.get(), 64, 1, {1}, KILN_PRECISION_BF16).isa(), "amx");
    EXPECT_FALSE(HasAskedForTiles());
    EXPECT_STREQ(kiln_select_i8_gemm(bytes.get(), KILN_U8, false, 1, 1, 4)->info.isa, "amx");
    EXPECT_TRUE(HasAskedForTiles());
  });
}

TEST_F(AmxGuest, AProfilesChoiceServesOnlyShapesThatFillTheTiles) {
  InFreshProcess([] {
    const Table tuned = TableWithProfile(nullptr, std::string(kChoice) + kLayer);
    EXPECT_EQ(IsaOfALayer(tuned.get(), 27), "avx512");
    EXPECT_EQ(IsaOfALayer(tuned.get(), 1), "avx512");
    EXPECT_STREQ(kiln_select_f32_gemm(tuned.get(), 100, 128, 31)->info.isa, "avx512");
    EXPECT_FALSE(HasAskedForTiles());
    EXPECT_EQ(IsaOfALayer(tuned.get(), 32), "amx");
    const size_t unknown_rows = 0;
    EXPECT_EQ(Product(tuned.get(), unknown_rows, 128, std::vector<float>(size_t{128} * 128)).isa(),
              "amx");
    EXPECT_EQ(IsaOfALayer(tuned.get(), 16, 16), "amx") << "that layer was measured itself";
  });
}

TEST_F(AmxGuest, ThePlannerTakesAProfilesKernelsOfTheLowestPrecisionAllowed) {
  const Table tuned =
      TableWithProfile(nullptr,
                       "bf16_gemm general -> bf16_gemm__amx_32x64\nf32_igemm_bf16x3 general -> "
                       "f32_igemm_bf16x3__amx_32x64\n");
  const auto method = [&](size_t rows, kiln_precision precision) {
    return Product(tuned.get(), rows, 256, std::vector<float>(size_t{256} * 256), precision)
        .method();
  };
  EXPECT_EQ(method(128, KILN_PRECISION_F32), "pointwise");
  EXPECT_EQ(method(128, KILN_PRECISION_BF16X3), "bf16x3");
  EXPECT_EQ(method(128, KILN_PRECISION_BF16), "bf16");
  EXPECT_EQ(method(4, KILN_PRECISION_BF16X3), "pointwise");
  EXPECT_NE(Product(tuned.get(), 1, 256, std::vector<float>(size_t{256} * 256), KILN_PRECISION_BF16)
                .isa(),
            "amx");
}

std::string KernelOfSignedBytes(const std::string& profile) {
  const std::vector<int8_t> weights(size_t{64} * 64, 100);
  const float scale = 1;
  kiln_i8_product product = {sizeof product};
  product.input = product.output = {KILN_I8, 1, 0};
  product.weight_type = KILN_I8, product.weight_scales = &scale;
  kiln_i8_linear_desc desc = {sizeof desc, 64, 64, 64, weights.data()};
  desc.product = &product;
  kiln_i8_linear* layer = nullptr;
  EXPECT_EQ(kiln_i8_linear_create(TableWithProfile(nullptr, profile).get(), &desc, &layer), KILN_OK)
      << kiln_last_error();
  std::string name = layer != nullptr ? kiln_i8_linear_plan(layer)->kernels[0]->name : "";
  kiln_i8_linear_destroy(layer);
  return name;
}

const std::string kSigned = "i8_gemm general -> i8_gemm__amx_32x64\n";
const std::string kUnsigned = "u8_gemm general -> u8_gemm__amx_32x64\n";

TEST_F(AmxGuest, SignedBytesGoToTheTilesOnlyIfUnsignedOnesDo) {
  EXPECT_EQ(KernelOfSignedBytes(kSigned), "u8_gemm__avx512vnni_6x64");
  EXPECT_EQ(KernelOfSignedBytes(kSigned + kUnsigned), "i8_gemm__amx_32x64");
}

TEST_F(AmxGuest, ALayersLineHoldsForBytesOfEitherType) {
  const std::string layer =
      "i8_conv2d nhwc input=64x1 channels=64x64 groups=1 kernel=1x1 stride=1x1 dilation=1x1 "
      "pad=0,0,0,0 -> direct kernel=";
  EXPECT_EQ(KernelOfSignedBytes(kSigned + kUnsigned + layer + "u8_gemm__avx512vnni_6x64\n"),
            "u8_gemm__avx512vnni_6x64");
  EXPECT_EQ(KernelOfSignedBytes(layer + "i8_gemm__amx_32x64\n"), "i8_gemm__amx_32x64");
}

// kiln tune counts only such samples for AMX, so without one it could never choose the kernel.
TEST_F(AmxGuest, AProfileHandsEachKernelOneOfTheSamplesItIsTunedOn) {
  for (const kiln_kernel* kernel : AmxKernels()) {
    const kiln_operation* operation = kiln_table_find_operation(nullptr, kernel->operation);
    const kiln_shape_kind& general = operation->kinds[operation->kind_count - 1];
    EXPECT_TRUE(
        std::any_of(general.samples, general.samples + general.sample_count,
                    [&](const size_t* shape) { return kiln_fills_tiles(operation, shape); }))
        << kernel->name;
  }
}

TEST_F(AmxGuest, ItNeverAsksIfTurnedOff) {
  InFreshProcess([] {
    setenv("KILN_DISABLE", "amx", 1);
    const Table tuned = TableWithProfile(nullptr, std::string(kChoice) + kLayer, "amx");
    EXPECT_EQ(IsaOfALayer(tuned.get()), "avx512");
    EXPECT_NE(kiln_table_set_aside_at(tuned.get(), 1), nullptr);
    EXPECT_FALSE(kiln_table_request_tiles(tuned.get()) || kiln_table_request_tiles(nullptr));
    EXPECT_FALSE(kiln_table_request_tiles(MakeTable({.max_isa = "avx2"}).get()));

    const kiln_table_config config = {sizeof config, nullptr, "amx", nullptr,
                                      "f32_gemm__amx_32x64"};
    kiln_table* refused = nullptr;
    EXPECT_TRUE(
        Refused(kiln_table_create_from(&config, &refused), "is turned off", KILN_UNSUPPORTED));
    EXPECT_FALSE(HasAskedForTiles());
  });
}

TEST_F(AmxGuest, ASmallSignalStackMeansVectorKernelsForGood) {
  InFreshProcess([] {
    ASSERT_TRUE(SetSmallSignalStack());
    const Table pinned = PinnedToAmx(),
                tuned = TableWithProfile(nullptr, std::string(kChoice) + kLayer);
    EXPECT_EQ(IsaOfALayer(pinned.get()), "avx512");
    EXPECT_NE(ObstacleToAmx(pinned.get()).find("signal stack is too small"), std::string::npos);
    ASSERT_TRUE(SetSmallSignalStack(false));
    EXPECT_EQ(IsaOfALayer(tuned.get()), "avx512");
    EXPECT_EQ(IsaOfALayer(tuned.get(), 16, 16), "avx512");
    for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(pinned.get(), i); i++) {
      EXPECT_TRUE(kiln_table_allows(pinned.get(), choice->kernel)) << choice->kernel->name;
    }
    EXPECT_FALSE(kiln_kernel_supported(AmxKernels()[0]) || HasAskedForTiles());
  });
}

// ---- Sharing the tiles with another library

using Config = std::array<uint8_t, 64>;

// Palette 1, and two tiles of 3 rows by 8 bytes.
Config OthersConfig() {
  Config config = {1};
  config[16] = config[18] = 8, config[48] = config[49] = 3;
  return config;
}

void Configure(const Config& config) {
  __asm__ volatile("ldtilecfg (%0)" ::"r"(&config) : "memory");
}

Config Configuration() {
  Config config = {1};
  __asm__ volatile("sttilecfg (%0)" ::"r"(&config) : "memory");
  return config;
}

TEST_F(AmxGuest, EveryKernelConfiguresTheTilesAndGivesTheCallersBack) {
  ASSERT_TRUE(kiln_table_request_tiles(nullptr));
  const size_t shape[] = {33, 40, 36};
  for (const kiln_kernel* kernel : AmxKernels()) {
    for (const Config& callers : {Config{}, OthersConfig(), Config{}}) {
      Configure(callers);
      const kiln_verdict verdict =
          kiln_check_shape(kiln_subject_of(nullptr, kernel, nullptr), shape);
      EXPECT_EQ(Configuration(), callers) << kernel->name;
      EXPECT_TRUE(verdict.passed) << kernel->name << ": " << verdict.failure;
    }
  }
}

// Configuring the tiles clears them.
bool UsesTiles(const std::function<void()>& work) {
  const std::array<uint64_t, 3> before = {1, 2, 3};
  std::array<uint64_t, 3> after = {};
  Configure(OthersConfig());
  __asm__ volatile("tileloadd (%0,%1), %%tmm0" ::"r"(&before), "r"(sizeof(uint64_t)) : "memory");
  work();
  __asm__ volatile("tilestored %%tmm0, (%0,%1)" ::"r"(&after), "r"(sizeof(uint64_t)) : "memory");
  Configure({});
  return after != before;
}

TEST_F(AmxGuest, DynamicInt8LeavesRunsOfFewRowsToVectors) {
  const size_t channels = 64;
  const std::vector<int8_t> weights(channels * channels, 100);
  const float scale = 1;
  kiln_f32_quantised_linear_desc desc = {sizeof desc, channels, channels, KILN_WEIGHTS_I8};
  desc.input_scaling = KILN_INPUT_PER_ROW, desc.weights = weights.data(), desc.scales = &scale;
  kiln_f32_quantised_linear* layer = nullptr;
  ASSERT_EQ(
      kiln_f32_quantised_linear_create(TableWithProfile(nullptr, kUnsigned).get(), &desc, &layer),
      KILN_OK);
  for (const size_t rows : {1, 15, 32}) {
    std::vector<float> input(rows * channels, 255), output(rows * channels);
    const kiln_f32_quantised_linear_args args = {sizeof args, rows, input.data(), nullptr,
                                                 output.data()};
    EXPECT_EQ(UsesTiles([&] { EXPECT_EQ(kiln_f32_quantised_linear_run(layer, &args), KILN_OK); }),
              rows == 32);
    EXPECT_EQ(output, std::vector<float>(rows * channels, 255 * 100 * channels));
  }
  kiln_f32_quantised_linear_destroy(layer);
}

TEST_F(AmxGuest, TwoThreadsShareOneOperator) {
  Random random(1);
  const size_t rows = 40, channels = 72;
  const Product layer(PinnedToAmx().get(), rows, channels,
                      Guarded<float>(channels * channels, random).Copy());
  ASSERT_EQ(layer.isa(), "amx");
  const auto work = [&](const std::vector<float>& input, const std::vector<float>& expected) {
    for (int i = 0; i < 20; i++) {
      Configure(i % 2 == 0 ? OthersConfig() : Config{});
      EXPECT_TRUE(HoldsExactly(layer.Run(input).data(), expected));
    }
  };
  std::vector<std::jthread> threads;
  for (int i = 0; i < 2; i++) {
    const std::vector<float> input = Guarded<float>(rows * channels, random).Copy();
    threads.emplace_back(work, input, layer.Run(input));
  }
}

}  // namespace
