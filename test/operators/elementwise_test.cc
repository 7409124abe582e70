// Activations, broadcasting and strided copies, against their definitions.
#include <bit>
#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <numbers>

#include "refusal.h"
#include "strided.h"

namespace {

using Floats = Guarded<float>;
using Steps = std::vector<kiln_activation>;

struct Answer {
  double value, bound = 0;
};

// The error as a share of its bound. Beyond the largest float, an infinity is right.
double Share(float got, Answer answer) {
  if (got == float(answer.value) || (std::isnan(got) && std::isnan(answer.value))) return 0;
  if (std::isnan(got) || !std::isfinite(answer.value)) return INFINITY;
  return std::fabs(std::clamp(double{got}, -0x1p128, 0x1p128) - answer.value) / answer.bound;
}

class Elementwise : public CeilingTest {
 protected:
  // armv7's vectors take subnormal numbers for zero.
  bool Flushes(float x) const {
    return std::fpclassify(x) == FP_SUBNORMAL && std::strcmp(GetParam(), "neon") == 0;
  }

  // One function at a time, which is what the sweep below holds to its bounds.
  void ActivateApart(const Steps& steps, std::vector<float>& values) const {
    for (const kiln_activation& step : steps) {
      const kiln_f32_activate_args args = {sizeof args,   {1, &step},    1,
                                           values.size(), values.data(), values.data()};
      ASSERT_OK(kiln_f32_activate(table(), &args));
    }
  }
};
FOR_EACH_CEILING(Elementwise);

// Equal values, where NaN equals NaN.
void ExpectHolds(const Floats& got, const std::vector<float>& expected) {
  for (size_t i = 0; i < expected.size(); i++) {
    if (Share(got[i], {expected[i]}) != 0)
      FAIL() << "[" << i << "] is " << got[i] << ", not " << expected[i];
  }
}

// ---- Activations

kiln_activation Function(size_t op) {
  if (op == KILN_CLAMP) return {KILN_CLAMP, -0.5f, 6};
  if (op == KILN_LEAKY_RELU) return {KILN_LEAKY_RELU, 0.1f};
  if (op == KILN_HARD_SIGMOID || op == KILN_AFFINE) return {kiln_unary_op(op), 0.2f, 0.4f};
  return {kiln_unary_op(op)};
}

Steps RandomSteps(Random& random) {
  Steps steps(random.Between(0, KILN_MAX_ACTIVATIONS));
  for (kiln_activation& step : steps)
    step = Function(random.OneIn(3) ? size_t{KILN_AFFINE} : random.Between(0, KILN_AFFINE));
  return steps;
}

Answer Activate(kiln_activation f, double x) {
  if (std::isnan(x)) return {x};
  const auto near = [](double y) { return Answer{y, 4e-7 * std::fabs(y) + 1e-35}; };
  const auto gated = [x](double gate) { return gate == 0 ? 0 : x * gate; };
  const auto bound = [x](double size) { return std::isinf(x) ? 0 : size + 1e-35; };
  const double line = f.alpha * x + f.beta;
  const double line_bound = bound(1.2e-7 * (std::fabs(f.alpha * x) + f.beta));
  const double gelu_bound = bound(2e-7 * std::fabs(x));
  switch (f.op) {
    case KILN_CLAMP:
      return {std::clamp<double>(x, f.alpha, f.beta)};
    case KILN_LEAKY_RELU:
      return {x >= 0 ? x : x * f.alpha, std::fabs(x) < 1e-35 ? FLT_MIN : 0};
    case KILN_HARDSWISH:
      return near(gated(std::clamp(x + 3, 0.0, 6.0) / 6));
    case KILN_SIGMOID:
      return near(1 / (1 + std::exp(-x)));
    case KILN_SILU:
      return near(gated(1 / (1 + std::exp(-x))));
    case KILN_TANH:
      return near(std::tanh(x));
    case KILN_GELU:
      return {gated(std::erfc(-x * std::sqrt(0.5)) / 2), gelu_bound};
    case KILN_HARD_SIGMOID:
      return {std::clamp(line, 0.0, 1.0), line_bound};
    case KILN_GELU_TANH:
      return {
          gated((1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2),
          gelu_bound};
    case KILN_ERF:
      return near(std::erf(x));
    case KILN_EXP:
      return near(std::exp(x));
    case KILN_LOGARITHM:
      return near(std::log(x));
    case KILN_SQRT:
      return {std::sqrt(x)};
    case KILN_RSQRT:
      return near(1 / std::sqrt(x));
    default:
      return {line, line_bound};
  }
}

// Takes every KILN_SWEEP_STRIDE-th bit pattern; 1 tries all 2^32. kiln_f32_unary must agree.
TEST_P(Elementwise, ActivationsKeepTheirBoundsOverTheFloatRange) {
  const char* chosen = std::getenv("KILN_SWEEP_STRIDE");
  const uint64_t stride = chosen ? std::strtoul(chosen, nullptr, 10) : 65521;
  ASSERT_GT(stride, 0u) << "KILN_SWEEP_STRIDE must be a positive number";
  for (size_t op = 0; op <= KILN_AFFINE; op++) {
    const kiln_activation f = Function(op);
    const kiln_clamp clamp = {f.alpha, f.beta};
    std::vector<float> input = {
        0, 1, 3, 5.5f, 87.5f, 88.7f, 88.73f, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, INFINITY, NAN};
    for (size_t i = input.size(); i-- > 0;) input.push_back(-input[i]);
    double worst = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX; input.clear()) {
      for (; input.size() < 4096 && bits <= UINT32_MAX; bits += stride) {
        input.push_back(std::bit_cast<float>(uint32_t(bits)));
      }
      std::vector<float> output = input, unary = input;
      ActivateApart({f}, output);
      const kiln_f32_unary_args args = {f.op,
                                        unary.size(),
                                        unary.data(),
                                        unary.data(),
                                        op == KILN_CLAMP ? &clamp : nullptr,
                                        op == KILN_LEAKY_RELU ? f.alpha : 0};
      const bool has_unary = op != KILN_HARD_SIGMOID && op != KILN_AFFINE;
      ASSERT_EQ(kiln_f32_unary(table(), &args), has_unary ? KILN_OK : KILN_INVALID_ARGUMENT);
      for (size_t i = 0; i < input.size(); i++) {
        if (Flushes(input[i])) continue;
        const Answer answer = Activate(f, input[i]);
        worst =
            std::max({worst, Share(output[i], answer), has_unary ? Share(unary[i], answer) : 0});
        if (worst > 1)
          FAIL() << "op " << op << " of " << input[i] << " is " << worst << " bounds out";
      }
    }
    if (chosen) std::printf("%s, op %zu: at worst %.2f of the bound\n", GetParam(), op, worst);
  }
}

TEST_P(Elementwise, ActivationsOfAMatrixEqualThoseAppliedApart) {
  for (uint32_t seed = 0; seed < Draws(120) && !HasFailure(); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const size_t length = random.Between(1, random.OneIn(10) ? 9000 : 70);
    const size_t rows = random.Between(1, random.OneIn(10) ? 40000 / length : 9);
    const bool in_place = random.OneIn(3);
    const size_t from = length + 3 * random.Between(0, 1);
    const size_t to = in_place ? from : length + 5 * random.Between(0, 1);
    const Floats apart((rows - 1) * from + length, random),
        output((rows - 1) * to + length, random);
    const Floats& input = in_place ? output : apart;
    const Steps steps = RandomSteps(random);
    std::vector<float> activated = input.Copy(), expected = output.Copy();
    ActivateApart(steps, activated);
    for (size_t row = 0; row < rows; row++)
      std::copy_n(&activated[row * from], length, &expected[row * to]);
    const kiln_threads threads = BackwardThreads(random.Between(1, 5));
    const kiln_f32_activate_args args = {
        sizeof args, {steps.size(), steps.data()}, rows,    length, input.data(), output.data(),
        from,        to == length ? 0 : to,        &threads};
    ASSERT_OK(kiln_f32_activate(table(), &args));
    ExpectHolds(output, expected);
  }
}

// ---- Broadcasting

float Combine(kiln_binary_op op, float a, float b) {
  switch (op) {
    case KILN_ADD:
      return a + b;
    case KILN_SUBTRACT:
      return a - b;
    case KILN_MULTIPLY:
      return a * b;
    case KILN_MINIMUM:
      return std::min(a, b);
    case KILN_MAXIMUM:
      return std::max(a, b);
    case KILN_DIVIDE:
      return a / b;
    case KILN_POWER:
      return std::pow(a, b);
    default:
      return a < 0 ? a * b : a;
  }
}

// `sizes` without some of its leading axes, and with some others of size 1.
Sizes Narrowed(Sizes sizes, Random& random) {
  if (random.OneIn(3))
    sizes.erase(sizes.begin(), sizes.begin() + ptrdiff_t(random.Between(0, sizes.size())));
  for (size_t& size : sizes) size = random.OneIn(2) ? 1 : size;
  return sizes;
}

TEST_P(Elementwise, BroadcastingIsExactForAnyStrides) {
  for (uint32_t seed = 0; seed < Draws(400) && !HasFailure(); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Sizes sizes = RandomSizes(random);
    // One operand has the full rank, and between them they have every size.
    Sizes whole = sizes, part = random.OneIn(4) ? sizes : Narrowed(sizes, random);
    for (size_t back = 1; back <= part.size(); back++) {
      if (part[part.size() - back] != 1 && random.OneIn(5)) whole[whole.size() - back] = 1;
    }
    const Arrangement to(sizes, random, false), part_at(part, random, true);
    const bool in_place = whole == sizes && random.OneIn(3), swapped = random.OneIn(2);
    const Arrangement whole_at = in_place ? to : Arrangement(whole, random, true);
    const Floats output(to.extent, random), apart(whole_at.extent, random),
        other(part_at.extent, random);
    const Floats& full = in_place ? output : apart;
    const Floats &a = swapped ? other : full, &b = swapped ? full : other;
    const Arrangement &a_at = swapped ? part_at : whole_at, &b_at = swapped ? whole_at : part_at;
    const auto op = kiln_binary_op(random.OneIn(4) ? 0 : random.Between(0, KILN_PRELU));
    if (op == KILN_POWER) {  // whole powers of two are exact
      for (float& x : a) x = std::exp2(std::round(3 * x));
      for (float& x : b) x = std::round(4 * x);
    }
    const Steps steps = random.OneIn(2) ? Steps{} : RandomSteps(random);

    std::vector<float> dense(CountOf(sizes)), expected = output.Copy();
    for (size_t i = 0; i < dense.size(); i++)
      dense[i] = Combine(op, a[a_at.Place(i, sizes)], b[b_at.Place(i, sizes)]);
    ActivateApart(steps, dense);
    for (size_t i = 0; i < dense.size(); i++) expected[to.Place(i, sizes)] = dense[i];
    const kiln_threads threads = BackwardThreads(random.Between(1, 5));
    const kiln_f32_broadcast_args args = {sizeof args,
                                          op,
                                          &a[a_at.first],
                                          &b[b_at.first],
                                          a_at.Shape(),
                                          b_at.Shape(),
                                          output.data(),
                                          to.strides.data(),
                                          {steps.size(), steps.data()},
                                          &threads};
    ASSERT_OK(kiln_f32_broadcast(table(), &args));
    ExpectHolds(output, expected);
  }
}

// Through kiln_f32_binary, with the exponent as a scalar, which has short cuts, and as a tensor.
TEST_P(Elementwise, PowersKeepTheirBoundAndTheSpecialCasesOfC) {
  std::vector<float> exponents = {0,
                                  0.5f,
                                  1,
                                  2,
                                  3,
                                  4,
                                  7,
                                  0.1f,
                                  2.2f,
                                  19.3f,
                                  126.5f,
                                  1e-30f,
                                  3001.5f,
                                  0x1.fffffep23f,
                                  0x1p24f,
                                  1e30f,
                                  FLT_TRUE_MIN,
                                  INFINITY,
                                  NAN};
  for (size_t i = exponents.size(); i-- > 0;) exponents.push_back(-exponents[i]);
  std::vector<float> a = exponents;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1000003)
    a.push_back(std::bit_cast<float>(uint32_t(bits)));
  for (int i = 1; i < 1500; i++) a.push_back(float(i) / 701);
  std::vector<float> y(a.size());
  for (const float exponent : exponents) {
    const std::vector<float> b(a.size(), exponent);
    for (const kiln_operand operand : {KILN_OPERAND_SCALAR, KILN_OPERAND_TENSOR}) {
      const kiln_f32_binary_args args = {KILN_POWER, operand,  1,        1,
                                         a.size(),   a.data(), b.data(), y.data()};
      ASSERT_OK(kiln_f32_binary(table(), &args));
      for (size_t i = 0; i < a.size(); i++) {
        const double answer = std::pow(double{a[i]}, double{exponent});
        const double share = 4e-7 + 1e-7 * std::min(std::fabs(exponent), 1000.0f);
        const bool has_its_sign = std::isnan(answer) || std::signbit(y[i]) == std::signbit(answer);
        if (has_its_sign && Share(y[i], {answer, share * std::fabs(answer) + 1e-35}) <= 1) continue;
        if (Flushes(a[i]) || Flushes(exponent)) continue;
        FAIL() << a[i] << " to the power of " << exponent << " is " << y[i] << ", not " << answer;
      }
    }
  }
}

// ---- Copies

TEST_P(Elementwise, CopiesMoveEveryElementAndNothingElse) {
  for (uint32_t seed = 0; seed < Draws(400) && !HasFailure(); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Sizes sizes = RandomSizes(random);
    const size_t bytes = random.OneIn(3) ? 4 : size_t{1} << random.Between(0, 3);
    const size_t skew = random.OneIn(8) ? 1 : 0;  // misaligns both tensors, at one end or the other
    const Arrangement from(sizes, random, true), to(sizes, random, false);
    const Guarded<uint8_t> input(from.extent * bytes + skew, random),
        output(to.extent * bytes + skew, random);
    const size_t start = random.Between(0, skew);
    std::vector<uint8_t> expected = output.Copy();
    for (size_t i = 0, count = CountOf(sizes); i < count; i++) {
      std::memcpy(&expected[start + to.Place(i, sizes) * bytes],
                  &input[start + from.Place(i, sizes) * bytes], bytes);
    }
    const kiln_threads threads = BackwardThreads(random.Between(1, 5));
    const kiln_copy_args args = {sizeof args,  bytes,          &input[start + from.first * bytes],
                                 from.Shape(), &output[start], to.strides.data(),
                                 &threads};
    ASSERT_OK(kiln_copy(table(), &args));
    EXPECT_EQ(std::memcmp(output.data(), expected.data(), expected.size()), 0);
  }
}

TEST(Copy, ReflectsATensorIntoItsOwnBorder) {
  float padded[2][5] = {{0, 0, 1, 2, 3}, {0, 0, 4, 5, 6}};
  const size_t sizes[] = {2, 2};
  const ptrdiff_t backwards[] = {5, -1}, forwards[] = {5, 1};
  const kiln_copy_args args = {sizeof args,           4,      &padded[0][4],
                               {2, sizes, backwards}, padded, forwards};
  ASSERT_OK(kiln_copy(nullptr, &args));
  const float expected[2][5] = {{3, 2, 1, 2, 3}, {6, 5, 4, 5, 6}};
  for (size_t row = 0; row < 2; row++)
    EXPECT_TRUE(std::equal(padded[row], padded[row] + 5, expected[row]));
}

// ---- Refusals

class ElementwiseArguments : public testing::Test {
 protected:
  template <typename Args>
  void CheckCommon(Trial<Args>& args) {
    EXPECT_REFUSED(args.size = 0, "args.size is 0");
    EXPECT_REFUSED(args.output = nullptr, "output is NULL");
    EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run");
    EXPECT_EQ(std::count(output, output + 16, 0.0f), 16) << "a refused call wrote";
    EXPECT_EQ(args(), KILN_OK);
    EXPECT_NE(output[0], 0);
  }

  const float input[16] = {1, 2, 3, 4};
  float output[16] = {};
  const size_t sizes[2] = {2, 4}, empty[2] = {0, 4}, huge[2] = {SIZE_MAX / 2, 4};
  const ptrdiff_t crowded[2] = {3, 1}, backwards[2] = {4, -1};
};

TEST_F(ElementwiseArguments, OfActivate) {
  kiln_activation step = {};
  Trial args(kiln_f32_activate, {sizeof(kiln_f32_activate_args), {}, 2, 4, input, output});
  const auto apply = [&](kiln_activation given) {
    step = given;
    args.activations = {1, &step};
  };
  EXPECT_REFUSED(args.activations.count = 5, "activations.count is 5");
  EXPECT_REFUSED(args.activations.count = 1, "activations.steps is NULL");
  EXPECT_REFUSED((apply({}), SetEnum(step.op, 99)), "steps[0].op is 99");
  EXPECT_REFUSED(apply({KILN_CLAMP, 1, 0}), "steps[0] has alpha 1 and beta 0");
  EXPECT_REFUSED(apply({KILN_CLAMP, NAN, 0}), "neither may be NaN");
  EXPECT_REFUSED(apply({KILN_LEAKY_RELU, 1, 1}), "its beta 0");
  EXPECT_REFUSED(apply({KILN_AFFINE, 1, INFINITY}), "finite");
  EXPECT_REFUSED(apply({KILN_SILU, 1}), "has no parameters");
  EXPECT_REFUSED(args.input_stride = 3, "input_stride is 3");
  EXPECT_REFUSED(args.input = output + 1, "must not overlap output");
  EXPECT_REFUSED(args.rows = SIZE_MAX / 2, "overflows");
  args.rows = 0;
  EXPECT_EQ(args(), KILN_OK);
  CheckCommon(args);
}

TEST_F(ElementwiseArguments, OfBroadcast) {
  Trial args(kiln_f32_broadcast, {sizeof(kiln_f32_broadcast_args),
                                  KILN_ADD,
                                  input,
                                  input,
                                  {2, sizes},
                                  {1, sizes + 1},
                                  output});
  EXPECT_REFUSED(SetEnum(args.op, 99), "op is 99");
  EXPECT_REFUSED(args.b_shape.sizes = sizes, "a_shape.sizes[1] is 4 and b_shape.sizes[0] is 2");
  EXPECT_REFUSED(args.b_shape.rank = 9, "rank of b is 9");
  EXPECT_REFUSED(args.a_shape.sizes = huge, "overflows");
  EXPECT_REFUSED(args.b = nullptr, "b is NULL");
  EXPECT_REFUSED(args.b = output, "must not overlap output");
  EXPECT_REFUSED(args.output_strides = crowded, "output_strides[0] is 3");
  EXPECT_REFUSED(args.activations.count = 5, "activations.count is 5");
  args.a_shape.sizes = empty;
  EXPECT_EQ(args(), KILN_OK);
  CheckCommon(args);
}

TEST_F(ElementwiseArguments, OfCopy) {
  Trial args(kiln_copy, {sizeof(kiln_copy_args), 4, input, {2, sizes}, output});
  EXPECT_REFUSED(args.element_bytes = 3, "element_bytes is 3");
  EXPECT_REFUSED(args.shape.sizes = nullptr, "sizes of input are NULL");
  EXPECT_REFUSED(args.shape.sizes = huge, "overflows");
  EXPECT_REFUSED(args.input = output, "must not overlap output");
  EXPECT_REFUSED(args.output_strides = backwards, "output_strides[1] is -1");
  args.shape.sizes = empty;
  EXPECT_EQ(args(), KILN_OK);
  CheckCommon(args);
}

}  // namespace
