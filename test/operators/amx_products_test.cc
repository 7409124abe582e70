// What is particular to products on AMX: tails, numbers that splitting would spoil, and bf16x3. The
// other tests of this folder run on AMX too.
#include <kiln/harness.h>

#include <bit>
#include <cfloat>

#include "amx.h"

namespace {

using Floats = std::vector<float>;

class AmxProducts : public AmxTest {
 protected:
  void SetUp() override {
    AmxTest::SetUp();
    if (IsSkipped()) return;
    table_ = PinnedToAmx();
    if (!kiln_table_request_tiles(table())) GTEST_SKIP() << kTilesRefused;
  }
  const kiln_table* table() const { return table_.get(); }

  Floats Draw(size_t count) { return Guarded<float>(count, random_).Copy(); }

  // Each row has a size of its own, or else a single number that is far from the others.
  Floats DrawRowsOfAnySize(size_t rows, size_t length, int lowest, int highest) {
    Floats values = Draw(rows * length);
    for (size_t row = 0; row < rows; row++) {
      const int exponent = lowest + int(random_.Between(0, size_t(highest - lowest)));
      const size_t odd_one = random_.OneIn(3) ? random_.Between(0, length - 1) : length;
      for (size_t i = 0; i < length; i++) {
        float& value = values[row * length + i];
        if (odd_one == length || i == odd_one) value = std::ldexp(value, exponent);
      }
    }
    return values;
  }

  Random random_{1};

 private:
  Table table_;
};

constexpr kiln_precision kSplitPrecisions[] = {KILN_PRECISION_F32, KILN_PRECISION_BF16X3};

// The largest error, as a share of the magnitudes of a sum's terms. Sums that float32 cannot hold
// with full precision are left out.
double WorstShare(const Floats& got, const Floats& input, const Floats& weights, size_t k) {
  const size_t n = weights.size() / k;
  double worst = 0;
  size_t judged = 0;
  for (size_t at = 0; at < got.size(); at++) {
    kiln_sum sum = {};
    for (size_t i = 0; i < k; i++)
      kiln_sum_add(&sum, double{input[at / n * k + i]} * weights[at % n * k + i]);
    if (sum.magnitude < 0x1p-120 || sum.magnitude > FLT_MAX) continue;
    worst = std::isfinite(got[at]) ? std::max(worst, std::fabs(got[at] - sum.value) / sum.magnitude)
                                   : INFINITY;
    judged++;
  }
  EXPECT_GT(judged, got.size() / 2);
  return worst;
}

// The checks of every kernel keep to small shapes. These have several bands, panels and blocks at
// once.
TEST_F(AmxProducts, TailsEndAtAnUnmappedPage) {
  static const size_t shapes[][3] = {
      {17, 17, 17}, {17, 64, 64}, {49, 81, 97}, {33, 130, 1100}, {115, 70, 200}};
  for (const kiln_kernel* kernel : AmxKernels()) {
    for (const size_t* shape : shapes) {
      if (kiln_as_f32_attention(kernel) && shape[2] > 200) continue;
      const kiln_verdict verdict =
          kiln_check_shape(kiln_subject_of(nullptr, kernel, nullptr), shape);
      EXPECT_TRUE(verdict.passed) << kernel->name << ": " << verdict.failure;
    }
  }
}

TEST_F(AmxProducts, TimesOneKeepsTheNumbersThatSplittingWouldSpoil) {
  const Floats numbers = {
      INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_MIN, 0x1.fffffep-104f, 0x1.fffffep49f + 0x1p26f};
  for (const kiln_precision precision : kSplitPrecisions) {
    const Product by_one(table(), 32, 1, {1}, precision);
    ASSERT_EQ(by_one.isa(), "amx");
    EXPECT_TRUE(HoldsExactly(by_one.Run(numbers).data(), numbers));
    EXPECT_TRUE(HoldsExactly(by_one.Run({FLT_TRUE_MIN}).data(), Floats{FLT_TRUE_MIN}));
    EXPECT_TRUE(HoldsExactly(Product(table(), 32, 1, numbers, precision).Run({1}).data(), numbers));
    for (const uint32_t nan : {0x7F800001u, 0x7FFFFFFFu, 0xFFFFFFFFu}) {
      EXPECT_TRUE(std::isnan(by_one.Run({std::bit_cast<float>(nan)})[0]));
    }
  }
}

TEST_F(AmxProducts, ThreePartsHoldEveryBitOfAFloat) {
  const Floats numbers = DrawRowsOfAnySize(500, 1, -149, 127);
  EXPECT_TRUE(HoldsExactly(Product(table(), 32, 1, {1}).Run(numbers).data(), numbers));
  const Floats normal = DrawRowsOfAnySize(500, 1, -60, 60);
  EXPECT_TRUE(HoldsExactly(Product(table(), 32, 1, normal).Run({1}).data(), normal));
}

TEST_F(AmxProducts, TheBoundsHoldAtAnyMagnitude) {
  const size_t m = 70, n = 70, k = 100;
  for (const int reach : {40, 55, 70, 100}) {
    const Floats input = DrawRowsOfAnySize(m, k, -reach - 40, reach);
    const Floats weights = DrawRowsOfAnySize(n, k, -reach, reach);
    EXPECT_LE(WorstShare(Product(table(), m, k, weights).Run(input), input, weights, k), 1e-6);
    const Product rougher(table(), m, k, weights, KILN_PRECISION_BF16X3);
    EXPECT_LE(WorstShare(rougher.Run(input), input, weights, k), 0x1p-15);
  }
}

TEST_F(AmxProducts, SpoiltNumbersChangeNoBitOfOtherRowsAndColumns) {
  const size_t m = 70, n = 200, k = 150;
  for (const kiln_precision precision : kSplitPrecisions) {
    Floats input = Draw(m * k), weights = Draw(n * k);
    const Floats clean = Product(table(), m, k, weights, precision).Run(input);
    input[5 * k + 70] = 1e-30f, input[40 * k] = 3e30f, input[m * k - 1] = INFINITY;
    weights[3 * k + 149] = 1e-25f, weights[130 * k + 64] = -2e20f;
    const Product layer(table(), m, k, weights, precision);
    const Floats got = layer.Run(input);
    for (size_t at = 0; at < got.size(); at++) {
      const size_t row = at / n, column = at % n;
      if (row == 5 || row == 40 || row == m - 1 || column == 3 || column == 130) continue;
      ASSERT_EQ(got[at], clean[at]) << row << ", " << column;
    }
    EXPECT_TRUE(HoldsExactly(layer.Run(input, 7).data(), got)) << "threads changed the bits";
    for (const size_t row : {size_t{4}, size_t{5}, size_t{40}, m - 1}) {
      const Floats alone = layer.Run({&input[row * k], &input[row * k] + k});
      EXPECT_TRUE(HoldsExactly(&got[row * n], alone)) << "the batch changed row " << row;
    }
  }
}

// The first is the longest sum whose blocks are added to the output one by one.
TEST_F(AmxProducts, LongSumsOfEqualTermsKeepTheBound) {
  for (const size_t k : {10240, 65536}) {
    for (const float term : {0.1f, 0.7f, 1.3f}) {
      const size_t rows = k == 65536 && term == 0.1f ? 33 : 1;
      const Floats got = Product(table(), 32, k, Floats(k, 0.3f)).Run(Floats(rows * k, term));
      EXPECT_LE(RelativeError(got.data(), std::vector<double>(rows, double(k) * 0.3f * term)),
                1e-5);
    }
  }
}

TEST_F(AmxProducts, OnlyItsOwnPrecisionGetsThreeProducts) {
  const size_t m = 40, n = 128, k = 256;
  const Floats input = Draw(m * k), weights = Draw(n * k);
  std::vector<double> answer(m * n);
  for (size_t i = 0; i < m * n * k; i++)
    answer[i / k] += double{input[i / k / n * k + i % k]} * weights[i % (n * k)];
  const Product six(table(), m, k, weights), three(table(), m, k, weights, KILN_PRECISION_BF16X3);
  EXPECT_EQ(six.method(), "pointwise");
  EXPECT_EQ(three.method(), "bf16x3");
  EXPECT_LE(RelativeError(six.Run(input).data(), answer), 5e-7);
  const double error = RelativeError(three.Run(input).data(), answer);
  EXPECT_TRUE(error > 1e-6 && error < 1e-5) << error;
}

// Softmax scales away the scores' size, so here the values are what is far from 1.
TEST_F(AmxProducts, AttentionTakesValuesOfAnyMagnitude) {
  const size_t length = 50, size = 40;
  const Floats query = Draw(length * size), key = Draw(length * size), value = Draw(length * size);
  const auto attend = [&](int exponent) {
    Floats small_query = query, large_key = key, scaled = value, output(length * size);
    for (float& x : small_query) x = std::ldexp(x, -exponent);
    for (float& x : large_key) x = std::ldexp(x, exponent);
    for (float& x : scaled) x = std::ldexp(x, exponent);
    kiln_f32_attention_args args = {sizeof args, 1, 1, length, length, size};
    args.query = small_query.data(), args.key = large_key.data(), args.value = scaled.data();
    args.output = output.data();
    EXPECT_EQ(kiln_f32_attention(table(), &args), KILN_OK) << kiln_last_error();
    for (float& x : output) x = std::ldexp(x, -exponent);
    return output;
  };
  const Floats ordinary = attend(0);
  for (const int exponent : {-115, 115}) {
    EXPECT_LE(RelativeError(attend(exponent).data(), {ordinary.begin(), ordinary.end()}), 2e-6);
  }
}

// Few rows of int4 stay on vectors, so this also shows that a row gets the same bits in any
// company.
TEST_F(AmxProducts, SmallWeightsGiveTheBitsOfTheVectorKernels) {
  const size_t m = 110, n = 90, k = 300;
  const Floats input = Draw(m * k), scales = Draw(n * k);
  const Guarded<uint8_t> weights(n * k, random_), zero_points(n * k, random_);
  for (const size_t block : {0, 16, 32, 64, 256}) {
    kiln_f32_quantised_linear_desc desc = {sizeof desc, k, n,
                                           block ? KILN_WEIGHTS_U4 : KILN_WEIGHTS_I8};
    desc.input_scaling = block ? KILN_INPUT_PER_BLOCK : KILN_INPUT_PER_ROW;
    desc.weights = weights.data(), desc.scales = scales.data(), desc.block_size = block;
    desc.zero_points = block == 32 ? nullptr : zero_points.data();
    const auto run = [&](const kiln_table* with) {
      kiln_f32_quantised_linear* layer = nullptr;
      EXPECT_EQ(kiln_f32_quantised_linear_create(with, &desc, &layer), KILN_OK)
          << kiln_last_error();
      Floats output(m * n);
      const kiln_f32_quantised_linear_args args = {sizeof args, m, input.data(), nullptr,
                                                   output.data()};
      EXPECT_EQ(kiln_f32_quantised_linear_run(layer, &args), KILN_OK);
      kiln_f32_quantised_linear_destroy(layer);
      return output;
    };
    EXPECT_TRUE(HoldsExactly(run(table()).data(), run(MakeTable({}).get()))) << "block " << block;
  }
}

}  // namespace
