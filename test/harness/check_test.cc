// The checks themselves, on planted kernels that must fail them.
#include "harness/check.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdint>
#include <string>

#include "harness/guarded.h"

namespace {

// The planted operation gives a matrix's bytes negated, and for each row a large sum.
struct Arguments {
  size_t rows, length;
  const int8_t* input;
  int16_t* negated;  // one more than is written
  int32_t* sums;
};
using Kernel = void (*)(const Arguments&);

constexpr int32_t kLarge = 1 << 30;  // too large for a float to tell it from its neighbours

void Right(const Arguments& args) {
  for (size_t row = 0; row < args.rows; row++) {
    args.sums[row] = kLarge;
    for (size_t i = row * args.length; i < (row + 1) * args.length; i++) {
      args.negated[i] = static_cast<int16_t>(-args.input[i]);
      args.sums[row] += args.input[i];
    }
  }
}

void Prepare(kiln_case* test) {
  const size_t rows = test->shape[0];
  const size_t length = test->shape[1];
  auto* args = static_cast<Arguments*>(kiln_case_arguments(test, sizeof(Arguments)));
  *args = {rows, length, static_cast<int8_t*>(kiln_case_input(test, KILN_I8, rows * length)),
           static_cast<int16_t*>(kiln_case_output_of(test, KILN_I16, rows * length + 1)),
           static_cast<int32_t*>(kiln_case_output_of(test, KILN_I32, rows))};
  for (size_t row = 0; row < rows; row++) {
    double sum = kLarge;
    for (size_t i = row * length; i < (row + 1) * length; i++) {
      kiln_case_expect(test, i, -args->input[i], 0);
      sum += args->input[i];
    }
    kiln_case_expect_at(test, &args->sums[row], sum, 100);  // integers must ignore the bound
  }
}

void Call(const kiln_kernel* kernel, const void* args) {
  Right(*static_cast<const Arguments*>(args));
  reinterpret_cast<Kernel>(kernel->function)(*static_cast<const Arguments*>(args));
}

// Checks a kernel that is right but for `fault`. Its ranges stop short of its tile, of `tile_rows`
// x 64, and one of its samples is too large to run whole. Returns why it failed.
std::string Check(Kernel fault, size_t tile_rows = 1) {
  static const size_t samples[][KILN_MAX_DIMENSIONS] = {{5, 3000}, {7, 100000}};
  static const kiln_shape_kind kind = {"general", 2, samples};
  static const char* const dimensions[] = {"rows", "length"};
  static const kiln_operation operation = {"planted", "", "", {}, 2, dimensions, 1, &kind};
  static const kiln_harness harness = {"planted", Prepare, Call, {{1, 3}, {1, 20}}};
  const kiln_kernel kernel = {"planted",
                              "",
                              "",
                              "",
                              "scalar",
                              "",
                              "",
                              tile_rows,
                              64,
                              0,
                              reinterpret_cast<void (*)()>(fault)};
  const kiln_verdict verdict = kiln_check_isolated({&kernel, &operation, &harness}, nullptr);
  return verdict.passed ? "passed" : verdict.failure;
}

testing::AssertionResult Says(const std::string& verdict, const char* words) {
  return testing::AssertionResult(verdict.find(words) != std::string::npos) << verdict;
}

// A fault that strikes where `condition` holds of the arguments `a`.
#define WRONG_IF(condition) [](const Arguments& a) { a.sums[0] += (condition) ? 1 : 0; }

TEST(Check, ComparesEveryOutputExactly) {
  EXPECT_EQ(Check(WRONG_IF(false)), "passed");
  EXPECT_TRUE(Says(Check(WRONG_IF(true)), "second output[0] is 10737"));
  EXPECT_TRUE(Says(Check([](const Arguments& a) { a.negated[0]++; }), " output[0] is"));
  EXPECT_TRUE(
      Says(Check([](const Arguments& a) { a.negated[a.rows * a.length] ^= 1; }), "must stay"));
}

TEST(Check, GivesIntegersTheirExtremes) {
  EXPECT_TRUE(Says(Check(WRONG_IF(a.input[0] == -128 && a.input[a.length - 1] == 127)), "output"));
}

TEST(Check, ReachesBeyondTheRangeByTheTile) {
  EXPECT_TRUE(Says(Check(WRONG_IF(a.length == 49)), "length=49 "));
  EXPECT_TRUE(Says(Check(WRONG_IF(a.length == 64)), "length=64 "));
  EXPECT_TRUE(Says(Check(WRONG_IF(a.length == 129)), "length=129 "));
  EXPECT_TRUE(Says(Check(WRONG_IF(a.rows == 17), 8), "rows=17 "));
  EXPECT_TRUE(Says(Check(WRONG_IF(a.rows == 5 && a.length == 48), 8), "rows=5 length=48 "));
}

TEST(Check, RunsTheSamples) {
  if (std::getenv("KILN_SMALL_SAMPLES")) GTEST_SKIP() << "KILN_SMALL_SAMPLES shrinks them";
  EXPECT_TRUE(Says(Check(WRONG_IF(a.rows * a.length == 15000)), "rows=5 length=3000 "));
  EXPECT_TRUE(Says(Check(WRONG_IF(a.length == 100000)), "length=100000 "));
}

TEST(Check, KeepsAShortUntiledDimensionWithinItsSamples) {
  EXPECT_EQ(Check(WRONG_IF(a.rows > 7)), "passed");
}

TEST(Check, SurvivesACrashAndNamesItsShape) {
  const std::string verdict = Check([](const Arguments& a) {
    (void)std::signal(SIGSEGV, SIG_DFL);  // a sanitizer would make it an exit
    kiln_guarded memory = {};
    if (a.length == 65) static_cast<volatile char*>(kiln_guarded_take(&memory, 1, true))[1] = 0;
  });
  EXPECT_TRUE(Says(verdict, "it touched memory outside its buffers, at rows="));
  EXPECT_TRUE(Says(verdict, "length=65"));
  EXPECT_EQ(Check(WRONG_IF(false)), "passed");
#ifndef _WIN32  // where the check has no process of its own
  EXPECT_TRUE(Says(Check([](const Arguments&) { std::_Exit(0); }), "crashed: exited"));
#endif
}

}  // namespace
