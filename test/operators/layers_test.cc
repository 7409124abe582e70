// Elementwise operators, softmax and pooling, against their definitions in double precision.
#include <array>
#include <cfloat>

#include "answers.h"
#include "refusal.h"

namespace {

// Mostly small, and now and then large enough for threads to split.
std::array<size_t, 3> RandomTensor(Random& random) {
  std::array<size_t, 3> sizes{};
  for (size_t& size : sizes) size = random.OneIn(3) ? 1 : random.Between(1, 19);
  if (random.OneIn(4)) sizes.at(random.Between(0, 2)) *= 40000 / (sizes[0] * sizes[1] * sizes[2]);
  return sizes;
}

class Layers : public AnswerTest {};

// ---- Binary

float Combine(kiln_binary_op op, float a, float b) {
  if (std::isunordered(a, b)) return NAN;
  return std::array{a + b, a - b, a * b, std::min(a, b), std::max(a, b)}.at(op);
}

TEST_P(Layers, BinaryIsExact) {
  ForSeeds(150, [&](Random& random) {
    const auto [outer, channels, inner] = RandomTensor(random);
    const size_t count = outer * channels * inner;
    const auto op = kiln_binary_op(random.Between(0, 4));
    const auto operand = kiln_operand(random.Between(0, 2));
    const Floats a(count, random), apart(count, random);
    const Floats b(std::array{count, size_t{1}, channels}.at(operand), random);
    Spoil(a, random);
    Spoil(b, random);
    const kiln_clamp limits = {-0.5f, 0.75f};
    const kiln_clamp* clamp = random.OneIn(2) ? &limits : nullptr;
    std::vector<Answer> answers;
    for (size_t i = 0; i < count; i++) {
      const float value = Combine(op, a[i], b[b.size() == count ? i : i / inner % b.size()]);
      answers.push_back({clamp ? std::clamp(value, clamp->min, clamp->max) : value});
    }
    float* output = std::array{apart.data(), a.data(), b.data()}.at(
        random.Between(0, b.size() == count ? 2 : 1));
    Check(kiln_f32_binary, {op, operand, outer, channels, inner, a.data(), b.data(), output, clamp},
          answers, random);
  });
}

// ---- Unary

constexpr kiln_clamp kRelu6 = {0, 6};

Answer Activate(const kiln_f32_unary_args& args, double x) {
  if (std::isnan(x)) return {x};
  const auto near = [](double y) { return Answer{y, 4e-7 * std::fabs(y) + 1e-35}; };
  const double finite = std::max(x, -DBL_MAX);
  switch (args.op) {
    case KILN_CLAMP:  // armv7 flushes subnormal numbers
      return {std::clamp(x, 0.0, 6.0), std::fabs(x) < FLT_MIN ? FLT_MIN : 0};
    case KILN_LEAKY_RELU:
      return {x >= 0 ? x : float(finite * args.slope), std::fabs(x) < 1e-35 ? FLT_MIN : 0};
    case KILN_HARDSWISH:
      return near(x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6);
    case KILN_SIGMOID:
      return near((x < 0 ? std::exp(x) : 1) / (1 + std::exp(-std::fabs(x))));
    case KILN_SILU:
      return near(finite / (1 + std::exp(-x)));
    case KILN_TANH:
      return near(std::tanh(x));
    default:
      return {finite * (0.5 + 0.5 * std::erf(x * std::sqrt(0.5))),
              std::isinf(x) ? 0 : 2e-7 * std::fabs(x) + 1e-35};
  }
}

kiln_f32_unary_args Function(size_t op, float slope) {
  return {.op = kiln_unary_op(op),
          .clamp = op == KILN_CLAMP ? &kRelu6 : nullptr,
          .slope = op == KILN_LEAKY_RELU ? slope : 0};
}

TEST_P(Layers, UnaryMatchesAtAnyLength) {
  ForSeeds(70, [&](Random& random) {
    kiln_f32_unary_args args =
        Function(random.Between(0, KILN_GELU), float(random.Between(0, 3)) - 1);
    args.count = random.Between(1, random.OneIn(8) ? 30000 : 80);
    const Floats input(args.count, random), apart(args.count, random);
    Spoil(input, random);
    std::vector<Answer> answers;
    for (float& x : input) answers.push_back(Activate(args, x *= 8));
    args.input = input.data();
    args.output = random.OneIn(2) ? input.data() : apart.data();
    Check(kiln_f32_unary, args, answers, random);
  });
}

// ---- Softmax

std::vector<Answer> Softmax(const kiln_f32_softmax_args& args) {
  std::vector<Answer> answers(args.outer * args.channels * args.inner);
  for (size_t line = 0; line < args.outer * args.inner; line++) {
    const size_t first = line / args.inner * args.channels * args.inner + line % args.inner;
    const auto at = [&](size_t c) { return double{args.input[first + c * args.inner]}; };
    double largest = -DBL_MAX, sum = 0;
    for (size_t c = 0; c < args.channels; c++) largest = std::max(largest, at(c));
    for (size_t c = 0; c < args.channels; c++) sum += std::exp(at(c) - largest);
    for (size_t c = 0; c < args.channels; c++) {
      const double y = std::exp(at(c) - largest) / sum;
      const double bound = std::isinf(at(c)) ? 0 : (2e-6 + 6e-8 * (largest - at(c))) * y + 1e-35;
      answers[first + c * args.inner] = {y, bound};
    }
  }
  return answers;
}

TEST_P(Layers, SoftmaxKeepsItsBoundAtAnyScale) {
  ForSeeds(100, [&](Random& random) {
    const auto [outer, channels, inner] =
        random.OneIn(8) ? std::array<size_t, 3>{150, random.Between(1, 40), random.Between(1, 9)}
                        : RandomTensor(random);
    const Floats input(outer * channels * inner, random), apart(input.size(), random);
    const float size =
        std::array{1e-30f, 1.0f, 8.0f, 60.0f, 1e4f, FLT_MAX}.at(random.Between(0, 5));
    const float centre = random.OneIn(2) ? 0.0f : 1000 * random.Float();
    for (float& x : input) x = centre + size * x;
    Spoil(input, random);
    const kiln_f32_softmax_args args = {outer, channels, inner, input.data(),
                                        random.OneIn(2) ? input.data() : apart.data()};
    Check(kiln_f32_softmax, args, Softmax(args), random);
  });
}

// Equal terms all round the same way, which is the worst case for a plain sum.
TEST_P(Layers, LongSumsDoNotDrift) {
  Random random(0);
  const Floats input(100000, true), output(input.size(), true);
  std::fill(input.begin(), input.end(), 0.1f);
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    const Answer mean = {0.1f, layout == KILN_NCHW ? 3e-7 : 6e-9 * (250 + 200)};
    Check(kiln_f32_global_average_pool, {layout, 1, 250, 200, 2, input.data(), output.data()},
          {mean, mean}, random);
    const Answer thin = {0.1f, layout == KILN_NCHW ? 3e-7 : 1e-6};
    for (const size_t height : {1, 50000}) {
      Check(kiln_f32_global_average_pool,
            {layout, 1, height, 50000 / height, 2, input.data(), output.data()}, {thin, thin},
            random);
    }
  }
  input[0] = input[1] = 1;
  for (const size_t inner : {1, 2}) {
    const kiln_f32_softmax_args args = {1, input.size() / inner, inner, input.data(),
                                        output.data()};
    Check(kiln_f32_softmax, args, Softmax(args), random);
  }
}

// ---- Pooling

struct Axis {
  int size, kernel, stride, dilation, before, after;

  static Axis Any(Random& random, size_t longest) {
    const auto upto = [&](size_t low, size_t high) { return int(random.Between(low, high)); };
    const int kernel = upto(1, 4);
    return {upto(1, random.OneIn(4) ? 4 : longest),
            kernel,
            upto(1, 3),
            random.OneIn(3) ? upto(2, 3) : 1,
            upto(0, kernel - 1),
            upto(0, kernel - 1)};
  }
  // Longer than any buffer, or with a wide window, or both.
  static Axis Long(Random& random) {
    const auto upto = [&](int low, int high) { return int(random.Between(low, high)); };
    const int size = upto(20, random.OneIn(3) ? 9000 : 600);
    const int kernel = upto(1, random.OneIn(2) ? 13 : size / 2);
    const int stride = upto(1, 5) + (kernel > 13 ? kernel / 4 : 0);
    const int padding = random.OneIn(3) ? 0 : kernel / 2;
    return {size, kernel, stride, random.OneIn(4) ? 2 : 1, upto(0, padding), upto(0, padding)};
  }
  int Outputs(bool ceil_mode) const {
    const double steps = double(size + before + after - (kernel - 1) * dilation - 1) / stride;
    const int last = int(ceil_mode ? std::ceil(steps) : std::floor(steps));
    return ceil_mode && last * stride >= size + before ? last : last + 1;
  }
  // The positions under a window, as far as the end of the padding or within the input.
  std::vector<int> Taps(int output, bool padded) const {
    std::vector<int> taps;
    for (int k = 0, at = output * stride - before; k < kernel; k++, at += dilation) {
      if (padded ? at < size + after : at >= 0 && at < size) taps.push_back(at);
    }
    return taps;
  }
  bool Valid(bool ceil_mode) const {
    for (int i = 0; i < Outputs(ceil_mode); i++) {
      if (Taps(i, false).empty()) return false;
    }
    return Outputs(ceil_mode) > 0;
  }
};

std::vector<Answer> Pool(const kiln_f32_pool2d_args& args, Axis down, Axis across) {
  const size_t height = down.Outputs(args.ceil_mode), width = across.Outputs(args.ceil_mode);
  const auto index = [&](size_t plane, size_t pixel, size_t pixels) {
    if (args.layout == KILN_NCHW) return plane * pixels + pixel;
    return (plane / args.channels * pixels + pixel) * args.channels + plane % args.channels;
  };
  std::vector<Answer> answers(args.batch * args.channels * height * width);
  for (size_t pixel = 0; pixel < height * width; pixel++) {
    const int y = int(pixel / width), x = int(pixel % width);
    const std::vector<int> rows = down.Taps(y, false), columns = across.Taps(x, false);
    const auto divisor = double(down.Taps(y, args.count_include_pad).size() *
                                across.Taps(x, args.count_include_pad).size());
    const double roundings = down.kernel + across.kernel + 2;
    for (size_t plane = 0; plane < args.batch * args.channels; plane++) {
      double largest = -HUGE_VAL, sum = 0, magnitude = 0;
      for (const int row : rows) {
        for (const int column : columns) {
          const double value =
              args.input[index(plane, row * args.width + column, args.height * args.width)];
          largest = std::isnan(value) ? value : std::max(largest, value);
          sum += value;
          magnitude += std::fabs(value);
        }
      }
      answers[index(plane, pixel, height * width)] =
          args.pooling == KILN_POOL_MAX
              ? Answer{largest}
              : Answer{sum / divisor, 6e-8 * roundings * magnitude / divisor};
    }
  }
  return answers;
}

TEST_P(Layers, PoolingFollowsOnnx) {
  size_t refused = 0;
  ForSeeds(300, [&](Random& random) {
    const bool wide = random.OneIn(2);
    const bool long_axis = random.OneIn(3);
    Axis y = Axis::Any(random, long_axis ? 3 : 16);
    Axis x = long_axis ? Axis::Long(random) : Axis::Any(random, wide ? 150 : 12);
    if (long_axis && random.OneIn(3)) y = {1, 1, 1, 1, 0, 0};
    const size_t channels = long_axis ? 1 + 12000 / (x.size * y.size) : wide ? 5 : 70;
    if (random.OneIn(6)) std::swap(y, x);
    kiln_f32_pool2d_args args = {kiln_pooling(random.Between(0, 1)),
                                 kiln_layout(random.Between(0, 1)),
                                 random.Between(1, 2),
                                 size_t(y.size),
                                 size_t(x.size),
                                 random.Between(1, channels),
                                 size_t(y.kernel),
                                 size_t(x.kernel),
                                 size_t(y.stride),
                                 size_t(x.stride),
                                 size_t(y.dilation),
                                 size_t(x.dilation),
                                 size_t(y.before),
                                 size_t(x.before),
                                 size_t(y.after),
                                 size_t(x.after),
                                 random.OneIn(2),
                                 random.OneIn(2)};
    size_t height = 0, width = 0;
    const kiln_status status = kiln_f32_pool2d_output_size(&args, &height, &width);
    if (!y.Valid(args.ceil_mode) || !x.Valid(args.ceil_mode)) {
      refused++;
      ASSERT_TRUE(Refused(status, "it must hold"));
      return;
    }
    ASSERT_OK(status);
    ASSERT_EQ(int(height), y.Outputs(args.ceil_mode));
    ASSERT_EQ(int(width), x.Outputs(args.ceil_mode));
    const Floats input(args.batch * args.channels * args.height * args.width, random);
    const Floats output(args.batch * args.channels * height * width, random);
    Spoil(input, random);
    args.input = input.data();
    args.output = output.data();
    Check(kiln_f32_pool2d, args, Pool(args, y, x), random);
  });
  EXPECT_TRUE(refused > 0 && refused < 100) << refused;
}

TEST_P(Layers, GlobalAveragePoolingIsOneWindow) {
  ForSeeds(60, [&](Random& random) {
    const size_t batch = random.Between(1, 3),
                 channels = random.OneIn(6) ? 1 : random.Between(2, 200);
    const bool thin = channels < 40 && random.OneIn(2);
    const size_t height = random.Between(1, thin ? 2 : 16);
    const size_t width = thin ? random.Between(500, 1100) : random.Between(1, 16);
    const auto layout = kiln_layout(random.Between(0, 1));
    const Floats input(batch * channels * height * width, random), output(batch * channels, random);
    Spoil(input, random);
    kiln_f32_pool2d_args window = {KILN_POOL_AVERAGE, layout, batch, height, width, channels};
    window.input = input.data();
    Check(kiln_f32_global_average_pool,
          {layout, batch, height, width, channels, input.data(), output.data()},
          Pool(window, {int(height), int(height), 1, 1}, {int(width), int(width), 1, 1}), random);
  });
}

FOR_EACH_CEILING(Layers);

// ---- Bad arguments

class LayerArguments : public testing::Test {
 protected:
  // What every operator refuses. `size` multiplies the tensor's size, and 0 empties it.
  template <typename Args>
  void CheckCommon(Trial<Args>& args, const float*& source, size_t& size) {
    EXPECT_REFUSED(source = nullptr, "is NULL");
    EXPECT_REFUSED(args.output = nullptr, "output is NULL");
    EXPECT_REFUSED(source = output + 1, "must not overlap output");
    EXPECT_REFUSED(size = SIZE_MAX / 4 + 2, "overflows");
    EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run");
    size = 0;
    source = nullptr;
    EXPECT_EQ(args(), KILN_OK);
    EXPECT_EQ(std::count(output, output + 32, 0.0f), 32) << "a refused call wrote";
    EXPECT_EQ(args(), KILN_OK);
    EXPECT_NE(output[0], 0);
  }

  const float input[32] = {1, 2, 3, 4};
  float output[32] = {};
  const kiln_clamp backwards = {1, 0}, unordered = {NAN, 0};
};

TEST_F(LayerArguments, OfBinary) {
  Trial args(kiln_f32_binary, {KILN_ADD, KILN_OPERAND_CHANNEL, 2, 4, 2, input, input, output});
  EXPECT_REFUSED(SetEnum(args.op, 99), "op is 99");
  EXPECT_REFUSED(SetEnum(args.operand, 3), "operand is 3");
  EXPECT_REFUSED(args.b = nullptr, "b is NULL");
  EXPECT_REFUSED(args.b = output, "must not overlap output");
  EXPECT_REFUSED(args.clamp = &backwards, "clamp is {1, 0}");
  EXPECT_REFUSED(args.clamp = &unordered, "NaN");
  CheckCommon(args, args.a, args.outer);
}

TEST_F(LayerArguments, OfUnary) {
  Trial args(kiln_f32_unary, {KILN_CLAMP, 16, input, output});
  EXPECT_REFUSED(SetEnum(args.op, 99), "op is 99");
  EXPECT_REFUSED(args.clamp = &backwards, "clamp is {1, 0}");
  EXPECT_REFUSED((args.op = KILN_TANH, args.clamp = &kRelu6), "clamp is set");
  EXPECT_REFUSED(args.slope = 0.5f, "slope is 0.5");
  EXPECT_REFUSED((args.op = KILN_LEAKY_RELU, args.slope = INFINITY), "slope is inf");
  CheckCommon(args, args.input, args.count);
}

TEST_F(LayerArguments, OfSoftmax) {
  Trial args(kiln_f32_softmax, {2, 4, 2, input, output});
  CheckCommon(args, args.input, args.channels);
}

TEST_F(LayerArguments, OfPooling) {
  using Args = kiln_f32_pool2d_args;
  Trial args(kiln_f32_pool2d, {.batch = 1,
                               .height = 4,
                               .width = 4,
                               .channels = 1,
                               .kernel_height = 2,
                               .kernel_width = 2,
                               .input = input,
                               .output = output});
  EXPECT_REFUSED(SetEnum(args.pooling, 2), "pooling is 2");
  EXPECT_REFUSED(SetEnum(args.layout, 2), "layout is 2");
  EXPECT_REFUSED(args.kernel_height = 0, "kernel_height is 0");
  EXPECT_REFUSED(args.kernel_width = 5, "width is 4, or 4 with padding");
  EXPECT_REFUSED(args.pad_bottom = 2, "pad_bottom is 2, so window 4 holds only padding");
  EXPECT_REFUSED(args.dilation_width = 65536, "must span at most 65536");
  EXPECT_REFUSED(args.input = output, "must not overlap output");
  for (size_t Args::* size :
       {&Args::height, &Args::width, &Args::kernel_height, &Args::kernel_width,
        &Args::stride_height, &Args::stride_width, &Args::dilation_height, &Args::dilation_width,
        &Args::pad_top, &Args::pad_left, &Args::pad_bottom, &Args::pad_right}) {
    EXPECT_REFUSED(args.*size = SIZE_MAX, "it must be at most");
  }
  size_t size = 0;
  EXPECT_TRUE(Refused(kiln_f32_pool2d_output_size(nullptr, &size, &size), "args is NULL"));
  EXPECT_TRUE(Refused(kiln_f32_pool2d_output_size(&args, nullptr, &size), "output_height is NULL"));
  EXPECT_TRUE(Refused(kiln_f32_pool2d_output_size(&args, &size, nullptr), "output_width is NULL"));
  args.height = 0;
  EXPECT_EQ(args(), KILN_OK);
  CheckCommon(args, args.input, args.batch);
}

TEST_F(LayerArguments, OfGlobalPooling) {
  Trial args(kiln_f32_global_average_pool, {KILN_NHWC, 1, 2, 2, 4, input, output});
  EXPECT_REFUSED(SetEnum(args.layout, 2), "layout is 2");
  EXPECT_REFUSED(args.width = 0, "at least one pixel");
  EXPECT_REFUSED(args.height = SIZE_MAX / 2 + 2, "overflows");
  CheckCommon(args, args.input, args.batch);
}

}  // namespace
