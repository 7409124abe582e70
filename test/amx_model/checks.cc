// The model's own faults and rounding, and the refusals that only a model can stage.
#include <kiln/cli.h>

#include <array>
#include <bit>
#include <cfenv>
#include <csignal>

#include "amx.h"
#include "fresh_process.h"
#include "tiles.h"

namespace {

class AmxModel : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(kiln_table_request_tiles(nullptr)); }
  void TearDown() override { model_release(); }
};

// Rows and bytes of tiles 0, 1 and 2.
void Configure(std::array<std::array<uint8_t, 2>, 3> shapes) {
  uint8_t config[64] = {1};
  for (size_t i = 0; i < 3; i++) config[48 + i] = shapes[i][0], config[16 + 2 * i] = shapes[i][1];
  model_load_config(config);
}

#define EXPECT_FAULT(statement, number, rule) \
  EXPECT_EXIT(statement, testing::KilledBySignal(number), rule)

TEST_F(AmxModel, FaultsWhereTheHardwareDoes) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_FAULT(model_zero(0), SIGILL, "no configuration");
  EXPECT_FAULT(Configure({{{17, 64}}}), SIGSEGV, "no such tile");
  EXPECT_FAULT(Configure({{{16, 0}}}), SIGSEGV, "no such tile");
  Configure({{{4, 64}, {4, 8}, {2, 64}}});
  model_dot_bf16(0, 1, 2);
  EXPECT_FAULT(model_zero(3), SIGILL, "not configured");
  EXPECT_FAULT(model_dot_bf16(0, 2, 1), SIGILL, "do not match");
  EXPECT_FAULT(model_dot_bytes(0, 1, 1, true, true), SIGILL, "twice");
  const Guarded<uint8_t> three_rows(size_t{3} * 64, true);
  model_load(2, three_rows.data(), 64);
  EXPECT_FAULT(model_load(0, three_rows.data(), 64), SIGSEGV, "");
  model_release();
  EXPECT_FAULT(model_zero(0), SIGILL, "no configuration");
}

// sum + a . b, for four floats that are bf16 too.
float Dot(float sum, std::array<float, 4> a, std::array<float, 4> b) {
  uint16_t halves[2][4];
  for (size_t i = 0; i < 4; i++) {
    halves[0][i] = uint16_t(std::bit_cast<uint32_t>(a[i]) >> 16);
    halves[1][i] = uint16_t(std::bit_cast<uint32_t>(b[i]) >> 16);
  }
  Configure({{{1, 4}, {1, 8}, {2, 4}}});
  model_load(0, &sum, 4), model_load(1, halves[0], 8), model_load(2, halves[1], 4);
  model_dot_bf16(0, 1, 2);
  model_store(0, &sum, 4);
  return sum;
}

TEST_F(AmxModel, RoundsAndFlushesAsTheHardwareDoes) {
  EXPECT_EQ(Dot(1, {2, 3, 4, 5}, {6, 7, 8, 9}), 111);
  EXPECT_EQ(Dot(0, {0x1p-127f}, {0x1p100f}), 0) << "a subnormal input";
  EXPECT_EQ(Dot(0x1p-127f, {}, {}), 0) << "a subnormal sum";
  EXPECT_EQ(Dot(0, {0x1p-64f}, {0x1p-63f}), 0) << "a subnormal result";
  EXPECT_EQ(Dot(1, {0x1p-24f, 0x1p-24f}, {1, 1}), 1 + 0x1p-23f) << "the products are added first";
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(Dot(1, {0x1p-24f}, {1}), 1) << "a tie goes to even, in any mode";
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

TEST(AmxRefusals, ATileInstructionFaultsUntilKilnHasAsked) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_FAULT((Configure({{{1, 4}}}), model_zero(0)), SIGILL, "no permission");
}

std::string OutputOf(std::vector<const char*> words, int status) {
  testing::internal::CaptureStdout();
  EXPECT_EQ(kiln_cli_main(int(words.size()), const_cast<char**>(words.data()), nullptr, nullptr),
            status);
  return testing::internal::GetCapturedStdout();
}

void CheckRefusal(const char* variable, const std::string& reason) {
  setenv(variable, "1", 1);
  setenv("KILN_PIN", AmxPins().c_str(), 1);
  EXPECT_EQ(IsaOfALayer(nullptr), "avx512");
  const std::string info = OutputOf({"kiln", "info"}, 0);
  EXPECT_NE(info.find("amx: " + reason), std::string::npos) << info;
  EXPECT_EQ(info.find("__amx_"), std::string::npos) << info;
  EXPECT_NE(OutputOf({"kiln", "check", "--isa", "amx"}, 1).find("skipped: " + reason),
            std::string::npos);
}

TEST(AmxRefusals, ByTheOperatingSystem) {
  InFreshProcess([] { CheckRefusal("KILN_MODEL_REFUSES", "the operating system refuses"); });
}

TEST(AmxRefusals, ForLackOfAPalette) {
  InFreshProcess(
      [] { CheckRefusal("KILN_MODEL_HAS_NO_PALETTE", "the CPU reports no tile palette"); });
}

TEST(AmxRefusals, TheCommandLineAsksUnlessAmxIsTurnedOff) {
  InFreshProcess([] {
    setenv("KILN_DISABLE", "amx", 1);
    EXPECT_NE(OutputOf({"kiln", "info"}, 0).find("amx: turned off"), std::string::npos);
    EXPECT_FALSE(model_is_permitted());
    unsetenv("KILN_DISABLE");
    EXPECT_EQ(OutputOf({"kiln", "info"}, 0).find("amx:"), std::string::npos);
    EXPECT_TRUE(model_is_permitted());
  });
}

}  // namespace
