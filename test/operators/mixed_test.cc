// kiln_convert, and linear layers with weights or arithmetic of 16 bits. fused_conv_test.cc has the
// convolutions.
#include "mixed.h"

#include <bit>
#include <cfenv>
#include <numeric>

#include "refusal.h"

namespace {

using Halves = std::vector<uint16_t>;
using Linear = std::shared_ptr<kiln_f32_linear>;

constexpr kiln_type kTypes[] = {KILN_BF16, KILN_F16};

class Mixed : public CeilingTest {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_HALVES();
    CeilingTest::SetUp();
  }
};
FOR_EACH_CEILING(Mixed);

class MixedLayers : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_HALVES(); }
};

// ---- Conversions

template <typename To, typename From>
std::vector<To> Converted(const kiln_table* table, kiln_type type, const std::vector<From>& values,
                          size_t thread_count = 1) {
  const bool narrows = std::is_same_v<From, float>;
  const Guarded<From> input(values.size(), values.size() % 2 == 0);
  const Guarded<To> output(values.size(), values.size() % 3 != 0);
  std::ranges::copy(values, input.begin());
  const kiln_threads threads = BackwardThreads(thread_count);
  const kiln_convert_args args = {sizeof args,
                                  narrows ? KILN_F32 : type,
                                  narrows ? type : KILN_F32,
                                  values.size(),
                                  input.data(),
                                  output.data(),
                                  &threads};
  EXPECT_EQ(kiln_convert(table, &args), KILN_OK) << kiln_last_error();
  return output.Copy();
}

uint16_t InfinityOf(kiln_type type) { return type == KILN_BF16 ? 0x7F80 : 0x7C00; }
bool IsNan(kiln_type type, uint16_t half) { return (half & INT16_MAX) > InfinityOf(type); }

// The bits of a half's value. Arithmetic in float32 might flush it.
uint32_t FloatBits(kiln_type type, uint16_t half) {
  if (type == KILN_BF16) return uint32_t{half} << 16;
  return std::bit_cast<uint32_t>(float(kiln_half_value(type, half)));
}

TEST_P(Mixed, WidensEveryHalfExactly) {
  Halves all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const kiln_type type : kTypes) {
    const std::vector<float> wide = Converted<float>(table(), type, all, 3);
    for (const uint16_t half : all) {
      if (IsNan(type, half) ? std::isnan(wide[half])
                            : std::bit_cast<uint32_t>(wide[half]) == FloatBits(type, half)) {
        continue;
      }
      FAIL() << "type " << type << ": " << half << " became " << wide[half];
    }
  }
}

// Rounding is monotonic, so the floats at and beside each tie decide all the others.
TEST_P(Mixed, RoundsBetweenEveryTwoHalvesToTheNearestOrEvenInAnyMode) {
  for (const kiln_type type : kTypes) {
    std::vector<float> floats;
    Halves expected;
    const auto add = [&](uint32_t bits, uint32_t half) {
      const uint32_t sign = floats.size() / 7 % 2;
      floats.push_back(std::bit_cast<float>(bits | sign << 31));
      expected.push_back(uint16_t(half | sign << 15));
    };
    for (uint16_t half = 0; half < InfinityOf(type); half++) {
      const double low = kiln_half_value(type, half);
      const double high = std::min(kiln_half_value(type, half + 1), 65536.0);
      const uint32_t tie = type == KILN_BF16 ? FloatBits(type, half) + 0x8000
                                             : std::bit_cast<uint32_t>(float((low + high) / 2));
      add(FloatBits(type, half), half);
      add(tie - 1, half);
      add(tie, half + half % 2);
      add(tie + 1, half + 1);
    }
    add(1, 0);
    add(0x7F7FFFFF, InfinityOf(type));
    add(0x7F800000, InfinityOf(type));
    for (const int mode : {kOtherRounding, FE_TONEAREST}) {
      std::fesetround(mode);
      EXPECT_TRUE(HoldsExactly(Converted<uint16_t>(table(), type, floats, 2).data(), expected));
    }
  }
}

TEST_P(Mixed, KeepsNanWhereverItsPayloadLies) {
  std::vector<float> floats = {std::bit_cast<float>(0x7FFFFFFF), std::bit_cast<float>(~0u)};
  for (int bit = 0; bit < 23; bit++) floats.push_back(std::bit_cast<float>(0x7F800000 | 1 << bit));
  for (const kiln_type type : kTypes) {
    for (const uint16_t half : Converted<uint16_t>(table(), type, floats)) {
      EXPECT_TRUE(IsNan(type, half)) << half;
    }
  }
  floats = {std::bit_cast<float>(0x7F800001), std::bit_cast<float>(0x3F818000)};
  const Halves halves = Converted<uint16_t>(table(), KILN_BF16, floats);
  EXPECT_TRUE(IsNan(KILN_BF16, halves[0]));
  EXPECT_EQ(halves[1], 0x3F82);
}

TEST_F(MixedLayers, AConversionIsRefusedByName) {
  float floats[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  uint16_t halves[8] = {};
  Trial args(kiln_convert,
             kiln_convert_args{sizeof(kiln_convert_args), KILN_F32, KILN_F16, 8, floats, halves});
  EXPECT_REFUSED(args.size = 8, "args.size is 8");
  EXPECT_REFUSED(args.output_type = KILN_F32, "output_type is 0");
  EXPECT_REFUSED(args.output_type = KILN_I16, "output_type is 3");
  EXPECT_REFUSED(args.input_type = KILN_BF16, "input_type is 5");
  EXPECT_REFUSED(args.input = nullptr, "input is NULL");
  EXPECT_REFUSED(args.output = nullptr, "output is NULL");
  EXPECT_REFUSED(args.output = floats + 7, "overlap");
  EXPECT_REFUSED(args.count = SIZE_MAX / 2, "overflows");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run is NULL");
  EXPECT_TRUE(HoldsExactly(halves, Halves(8, 0)));
}

// ---- Linear layers

kiln_f32_linear_desc Shape(size_t inputs, size_t outputs, size_t rows = 0) {
  return {sizeof(kiln_f32_linear_desc), rows, inputs, outputs};
}

kiln_mixed Allowing(kiln_precision precision, kiln_type type = KILN_F32,
                    const uint16_t* weights = nullptr) {
  return {sizeof(kiln_mixed), precision, type, weights};
}

Linear Make(const kiln_table* table, const kiln_f32_linear_desc& desc, const kiln_mixed& mixed) {
  kiln_f32_linear* layer = nullptr;
  EXPECT_EQ(kiln_f32_linear_create_mixed(table, &desc, &mixed, &layer), KILN_OK)
      << kiln_last_error();
  return {layer, kiln_f32_linear_destroy};
}

// With a workspace of exactly the size asked for, full of NaN.
void RunOn(const Linear& layer, kiln_f32_linear_args args, size_t thread_count) {
  const kiln_threads threads = BackwardThreads(thread_count);
  args.threads = &threads;
  size_t bytes = 0;
  ASSERT_OK(kiln_f32_linear_workspace_size(layer.get(), &args, &bytes));
  ASSERT_EQ(bytes != 0, MultipliesInBf16(kiln_f32_linear_plan(layer.get())));
  const Guarded<uint8_t> workspace(bytes, true);
  std::ranges::fill(workspace, 0xFF);
  ASSERT_OK(kiln_f32_linear_run_with(layer.get(), &args, workspace.data(), bytes));
}

// Checks the values and the gaps between rows, and that neither threads nor other rows change a
// bit.
void CheckRandomLayer(const kiln_table* table, kiln_precision precision, kiln_type type,
                      Random& random) {
  static const size_t limits[][3] = {{14, 20, 140}, {20, 1100, 40}, {2, 9, 900}, {330, 30, 20}};
  static const kiln_activation steps[] = {{KILN_CLAMP, -2, 3}, {KILN_TANH}};
  const size_t* most = limits[random.Between(0, 3)];
  const size_t m = random.Between(1, most[0]), k = random.Between(1, most[1]),
               n = random.Between(1, most[2]);
  const Guarded<float> floats(k * n, random), bias(n, random);
  const Guarded<uint16_t> halves(k * n, random);
  kiln_f32_linear_desc desc = Shape(k, n, random.Between(0, 2) * m);
  if (type == KILN_F32) {
    desc.weights = floats.data();
  } else {
    std::ranges::copy(Converted<uint16_t>(table, type, floats.Copy()), halves.begin());
    std::ranges::transform(halves, floats.begin(),
                           [&](uint16_t half) { return float(kiln_half_value(type, half)); });
  }
  desc.inputs_first = random.OneIn(2);
  desc.bias = random.OneIn(4) ? nullptr : bias.data();
  desc.activations = {random.Between(0, 2), steps};
  desc.residual_last = random.OneIn(3);
  const Linear layer =
      Make(table, desc, Allowing(precision, type, desc.weights ? nullptr : halves.data()));
  ASSERT_NE(layer, nullptr);
  const bool in_bf16 = precision == KILN_PRECISION_BF16;
  ASSERT_STREQ(kiln_f32_linear_plan(layer.get())->method, in_bf16 ? "bf16" : "widening");

  kiln_f32_linear_args args = {sizeof args, m};
  args.input_stride = k + random.Between(0, 2);
  args.residual_stride = args.output_stride = n + random.Between(0, 2);
  const Guarded<float> input((m - 1) * args.input_stride + k, random);
  const Guarded<float> output((m - 1) * args.output_stride + n, random);
  const std::vector<float> before = output.Copy();
  args.input = input.data();
  args.output = output.data();
  if (!random.OneIn(3))
    args.residual = desc.residual_last || random.OneIn(2) ? before.data() : output.data();

  std::vector<double> expected(before.begin(), before.end()), x(k), w(k * n);
  for (size_t i = 0; i < k * n; i++) {
    w[i] = Multiplied(floats[desc.inputs_first ? i % k * n + i / k : i], in_bf16);
  }
  for (size_t row = 0; row < m; row++) {
    for (size_t i = 0; i < k; i++) x[i] = Multiplied(input[row * args.input_stride + i], in_bf16);
    for (size_t j = 0; j < n; j++) {
      double& y = expected[row * args.output_stride + j];
      const double added = args.residual != nullptr ? y : 0;
      y = std::inner_product(x.begin(), x.end(), &w[j * k], desc.bias != nullptr ? bias[j] : 0.0);
      if (!desc.residual_last) y += added;
      if (desc.activations.count > 0) y = std::clamp(y, -2.0, 3.0);
      if (desc.activations.count > 1) y = std::tanh(y);
      if (desc.residual_last) y += added;
    }
  }
  RunOn(layer, args, 1);
  ASSERT_LE(RelativeError(output.data(), expected), 2e-5) << m << "x" << k << "x" << n;

  const std::vector<float> serial = output.Copy();
  std::ranges::copy(before, output.begin());
  RunOn(layer, args, random.Between(2, 7));
  ASSERT_TRUE(HoldsExactly(output.data(), serial)) << "threads changed the bits";
  args.rows = random.OneIn(2) ? 1 : random.Between(1, m);
  std::copy_n(before.begin(), (args.rows - 1) * args.output_stride + n, output.begin());
  ASSERT_OK(kiln_f32_linear_run(layer.get(), &args));
  ASSERT_TRUE(HoldsExactly(output.data(), serial)) << "other rows changed the bits";
}

TEST_P(Mixed, WidenedWeightsLoseNothing) {
  Random random(1);
  for (size_t i = 0; i < Draws(40) && !HasFailure(); i++) {
    CheckRandomLayer(table(), KILN_PRECISION_F32, kTypes[i % 2], random);
  }
}

TEST_F(MixedLayers, InBf16RoundBothOperandsAndNothingElse) {
  Random random(2);
  const Table table = TableInBf16();
  for (size_t i = 0; i < Draws(60) && !HasFailure(); i++) {
    CheckRandomLayer(table.get(), KILN_PRECISION_BF16, i % 3 == 2 ? KILN_F32 : kTypes[i % 3],
                     random);
  }
}

// The output of a layer whose weights are all `half`, for one row that is full of `x`.
float Uniform(const kiln_table* table, kiln_type type, uint16_t half, size_t inputs, float x) {
  const Halves weights(inputs, half);
  const std::vector<float> input(inputs, x);
  float output = 0;
  RunOn(Make(table, Shape(inputs, 1), Allowing(KILN_PRECISION_F32, type, weights.data())),
        {sizeof(kiln_f32_linear_args), 1, input.data(), nullptr, &output}, 1);
  return output;
}

TEST_P(Mixed, KeepsTheDigitsOfALongSumAndSpecialWeights) {
  EXPECT_NEAR(Uniform(table(), KILN_BF16, 0x3F80, 25088, 1.0f / 25088), 1, 1e-5);
  EXPECT_EQ(Uniform(table(), KILN_F16, 1, 3, 1), 3 * 0x1p-24f);
  EXPECT_EQ(Uniform(table(), KILN_BF16, 1, 3, 0x1p100f), 0) << "packing flushes subnormal floats";
  for (const kiln_type type : kTypes) {
    EXPECT_EQ(Uniform(table(), type, InfinityOf(type), 3, -1), -INFINITY);
    EXPECT_TRUE(std::isnan(Uniform(table(), type, InfinityOf(type) + 1, 3, 1)));
  }
}

TEST_F(MixedLayers, LowerPrecisionOnlyIfAllowedAndTheDotProductIsFast) {
  const std::vector<float> weights(size_t{256} * 256);
  kiln_f32_linear_desc desc = Shape(256, 256, 128);
  desc.weights = weights.data();
  const auto in_bf16 = [&](const Table& table, kiln_precision precision) {
    return MultipliesInBf16(
        kiln_f32_linear_plan(Make(table.get(), desc, Allowing(precision)).get()));
  };
  EXPECT_FALSE(in_bf16(TableInBf16(), KILN_PRECISION_F32));
  EXPECT_FALSE(in_bf16(MakeTable({.max_isa = "scalar"}), KILN_PRECISION_BF16));

  const Table table = MakeTable({});
  const std::string isa = DotProductsOf(table.get())->info.isa;
  auto* info = const_cast<kiln_table_info*>(kiln_table_describe(table.get()));
  info->cpu_id = "AuthenticAMD-25-17";
  EXPECT_EQ(in_bf16(table, KILN_PRECISION_BF16), isa == "avx512bf16" || isa == "neonbf16");
  info->cpu_id = "GenuineIntel-6-207";
  EXPECT_EQ(in_bf16(table, KILN_PRECISION_BF16), isa == "neonbf16");
}

TEST_F(MixedLayers, InBf16x3OnlyIfAllowedAndSharedOnlyWithThoseThatAllowIt) {
  const Table pinned = MakeTable({.pins = "f32_igemm_bf16x3__scalar_1x4"});
  const float weight = 1;
  kiln_f32_linear_desc desc = Shape(1, 1);
  desc.weights = &weight;
  const auto method = [&](const kiln_table* table, kiln_precision precision) {
    return std::string(kiln_f32_linear_plan(Make(table, desc, Allowing(precision)).get())->method);
  };
  EXPECT_EQ(method(pinned.get(), KILN_PRECISION_BF16X3), "bf16x3");
  EXPECT_EQ(method(pinned.get(), KILN_PRECISION_F32), "pointwise");
  EXPECT_EQ(method(MakeTable({}).get(), KILN_PRECISION_BF16X3), "pointwise");
  EXPECT_EQ(method(TableInBf16().get(), KILN_PRECISION_BF16X3), "pointwise");

  const Linear owner = Make(pinned.get(), desc, Allowing(KILN_PRECISION_BF16X3));
  desc.weights = nullptr, desc.weights_of = owner.get();
  EXPECT_EQ(method(nullptr, KILN_PRECISION_BF16), "bf16x3");
  kiln_f32_linear* refused = nullptr;
  EXPECT_TRUE(Refused(kiln_f32_linear_create(nullptr, &desc, &refused), "multiplies in bf16x3"));
}

TEST_F(MixedLayers, TakeHalfTheMemoryAndShareIt) {
  const Halves twos(size_t{64} * 64, 0x4000);
  kiln_f32_linear_desc desc = Shape(64, 64);
  desc.max_packed_bytes = twos.size() * sizeof(uint16_t);
  const kiln_mixed mixed = Allowing(KILN_PRECISION_F32, KILN_F16, twos.data());
  Linear owner = Make(nullptr, desc, mixed);
  ASSERT_NE(owner, nullptr);
  EXPECT_EQ(kiln_f32_linear_plan(owner.get())->packed_bytes, desc.max_packed_bytes--);
  kiln_f32_linear* refused = nullptr;
  EXPECT_TRUE(Refused(kiln_f32_linear_create_mixed(nullptr, &desc, &mixed, &refused),
                      "max_packed_bytes is 8191", KILN_UNSUPPORTED));

  desc = Shape(64, 64);
  desc.weights_of = owner.get();
  const Linear sharer = Make(nullptr, desc, Allowing(KILN_PRECISION_F32));
  owner.reset();
  std::vector<float> input(64, 1), output(64);
  RunOn(sharer, {sizeof(kiln_f32_linear_args), 1, input.data(), nullptr, output.data()}, 1);
  EXPECT_TRUE(HoldsExactly(output.data(), std::vector<float>(64, 128)));
}

TEST_F(MixedLayers, AreRefusedByName) {
  const Table table = TableInBf16();
  const float one = 1;
  const uint16_t half = 0x3F80;
  const kiln_mixed good = Allowing(KILN_PRECISION_BF16, KILN_BF16, &half);
  const Linear rounding = Make(table.get(), Shape(1, 1), good);
  kiln_f32_linear_desc desc = Shape(1, 1);
  kiln_mixed mixed = good;
  const auto args = [&] {
    kiln_f32_linear* layer = nullptr;
    const kiln_status status = kiln_f32_linear_create_mixed(table.get(), &desc, &mixed, &layer);
    EXPECT_EQ(layer, nullptr);
    desc = Shape(1, 1), mixed = good;
    return status;
  };
  EXPECT_REFUSED(mixed.size = 0, "mixed.size is 0");
  EXPECT_REFUSED(SetEnum(mixed.precision, 9), "precision is 9");
  EXPECT_REFUSED(mixed.weight_type = KILN_F32, "weight_type is 0");
  EXPECT_REFUSED(mixed.weight_type = KILN_I16, "weight_type is 3");
  EXPECT_REFUSED(mixed.weights = nullptr, "mixed.weights is NULL");
  EXPECT_REFUSED(mixed = Allowing(KILN_PRECISION_BF16), "weights is NULL");
  EXPECT_REFUSED(desc.weights = &one, "both given");
  EXPECT_REFUSED(desc.weights_of = rounding.get(), "both set");
  EXPECT_REFUSED((desc.weights_of = rounding.get(), mixed = Allowing(KILN_PRECISION_F32)),
                 "weights_of multiplies in bf16");

  kiln_f32_conv* conv = nullptr;
  const kiln_f32_conv_desc shape = {
      .size = sizeof shape, .input_channels = 1, .output_channels = 1};
  EXPECT_TRUE(
      Refused(kiln_f32_conv_create_mixed(nullptr, &shape, nullptr, &conv), "mixed is NULL"));
  EXPECT_TRUE(Refused(kiln_f32_conv_create_mixed(nullptr, &shape, &good, &conv),
                      "only a linear layer", KILN_UNSUPPORTED));

  float output = 0, little[2];
  const kiln_f32_linear_args row = {sizeof row, 1, &one, nullptr, &output};
  EXPECT_TRUE(
      Refused(kiln_f32_linear_workspace_size(rounding.get(), &row, nullptr), "bytes is NULL"));
  EXPECT_TRUE(Refused(kiln_f32_linear_run_with(rounding.get(), &row, little, sizeof little),
                      "workspace_size is 8"));
  EXPECT_EQ(output, 0);
}

}  // namespace
