// kiln_f32_conv and kiln_f32_linear: fusion, strides, transposition, shared weights and chains.
#include <sstream>
#ifndef __wasm__
#include <thread>
#endif

#include "mixed.h"
#include "refusal.h"

namespace {

using Desc = kiln_f32_conv_desc;
using Args = kiln_f32_conv_args;
using Conv = std::shared_ptr<kiln_f32_conv>;

constexpr float kUntouched = -777;
constexpr kiln_activation kSteps[] = {{KILN_CLAMP, -1, 2}, {KILN_SILU}, {KILN_LEAKY_RELU, 0.25f}};

double Activate(kiln_activations activations, double x) {
  for (size_t i = 0; i < activations.count; i++) {
    const kiln_activation step = activations.steps[i];
    if (step.op == KILN_CLAMP) x = std::clamp<double>(x, step.alpha, step.beta);
    if (step.op == KILN_SILU) x /= 1 + std::exp(-x);
    if (step.op == KILN_LEAKY_RELU && x < 0) x *= step.alpha;
  }
  return x;
}

Desc Shape(size_t inputs, size_t outputs, size_t kernel, size_t stride = 1, size_t pad = 0) {
  return {.size = sizeof(Desc),
          .input_channels = inputs,
          .output_channels = outputs,
          .groups = 1,
          .window = {kernel, kernel, stride, stride, 1, 1, pad, pad, pad, pad}};
}

Desc Transposed(Desc desc) {
  desc.transposed = true;
  return desc;
}

Conv Make(const kiln_table* table, const Desc& desc,
          kiln_precision precision = KILN_PRECISION_F32) {
  kiln_f32_conv* conv = nullptr;
  const kiln_mixed mixed = {sizeof mixed, precision};
  EXPECT_EQ(kiln_f32_conv_create_mixed(table, &desc, &mixed, &conv), KILN_OK) << kiln_last_error();
  return {conv, kiln_f32_conv_destroy};
}

// A slice of a wider tensor, whose first or last element lies at an unmapped page.
struct Images {
  Images(kiln_layout layout, size_t batch, size_t pixels, size_t channels, size_t wide,
         Random& random)
      : stride(wide),
        image_step(pixels * std::max(stride, channels)),
        pixel_step(layout == KILN_NHWC ? std::max(stride, channels) : 1),
        channel_step(layout == KILN_NHWC ? 1 : pixels),
        values(At(batch - 1, pixels - 1, channels - 1) + 1, random) {}
  size_t At(size_t image, size_t pixel, size_t channel) const {
    return image * image_step + pixel * pixel_step + channel * channel_step;
  }
  size_t stride, image_step, pixel_step, channel_step;
  Guarded<float> values;
};

// The input that a tap joins to an output, or one beyond every image.
size_t InputOf(bool transposed, size_t output, size_t offset, size_t stride, size_t pad) {
  if (!transposed) return output * stride + offset - pad;
  const size_t distance = output + pad - offset;
  return output + pad >= offset && distance % stride == 0 ? distance / stride : SIZE_MAX;
}

double Sum(const Desc& desc, const Args& args, const Images& input, size_t image, size_t y,
           size_t x, size_t channel, bool in_bf16) {
  const kiln_window w = desc.window;
  const size_t k = desc.input_channels / desc.groups;
  const size_t n = desc.output_channels / desc.groups;
  const size_t taps = w.kernel_height * w.kernel_width;
  double sum = desc.bias != nullptr ? desc.bias[channel] : 0;
  for (size_t tap = 0; tap < taps; tap++) {
    const size_t row = InputOf(desc.transposed, y, tap / w.kernel_width * w.dilation_height,
                               w.stride_height, w.pad_top);
    const size_t column = InputOf(desc.transposed, x, tap % w.kernel_width * w.dilation_width,
                                  w.stride_width, w.pad_left);
    for (size_t i = 0; i < k && row < args.height && column < args.width; i++) {
      const size_t from = channel / n * k + i;
      const size_t at = desc.weight_layout == KILN_OHWI ? (channel * taps + tap) * k + i
                        : desc.transposed               ? (from * n + channel % n) * taps + tap
                                                        : (channel * k + i) * taps + tap;
      sum += Multiplied(desc.weights[at], in_bf16) *
             Multiplied(input.values[input.At(image, row * args.width + column, from)], in_bf16);
    }
  }
  return sum;
}

// Draws the strides and the residual. Checks the values, that nothing outside the slice changes,
// and that threads change no bit.
void CheckRun(const Conv& conv, const Desc& desc, size_t height, size_t width, Random& random) {
  ASSERT_NE(conv, nullptr);
  size_t rows = 0;
  size_t columns = 0;
  ASSERT_OK(kiln_f32_conv_output_size(conv.get(), height, width, &rows, &columns));
  Args args = {sizeof args, random.OneIn(4) ? size_t{2} : 1, height, width};
  if (rows * columns <= 25 && random.OneIn(2)) args.batch = random.Between(2, 40);
  const auto images = [&](size_t pixels, size_t channels) {
    const size_t stride = random.OneIn(2) ? 0 : channels + random.Between(0, 9);
    return Images(desc.layout, args.batch, pixels, channels, stride, random);
  };
  const Images input = images(height * width, desc.input_channels);
  const Images output = images(rows * columns, desc.output_channels);
  const Images apart = images(rows * columns, desc.output_channels);
  const Images& residual = desc.residual_last || random.OneIn(2) ? apart : output;
  args.input = input.values.data();
  args.residual = random.OneIn(3) ? nullptr : residual.values.data();
  args.output = output.values.data();
  args.input_channel_stride = input.stride;
  args.residual_channel_stride = residual.stride;
  args.output_channel_stride = output.stride;

  const std::vector<float> before = output.values.Copy();
  std::vector<double> answer(before.begin(), before.end());
  double largest = 1;
  const bool in_bf16 = MultipliesInBf16(kiln_f32_conv_plan(conv.get()));
  for (size_t at = 0; at < args.batch * rows * columns; at++) {
    const size_t image = at / (rows * columns);
    const size_t pixel = at % (rows * columns);
    for (size_t c = 0; c < desc.output_channels; c++) {
      const double sum =
          Sum(desc, args, input, image, pixel / columns, pixel % columns, c, in_bf16);
      const double added =
          args.residual != nullptr ? args.residual[residual.At(image, pixel, c)] : 0;
      largest = std::max(largest, std::fabs(sum));
      answer[output.At(image, pixel, c)] = desc.residual_last
                                               ? Activate(desc.activations, sum) + added
                                               : Activate(desc.activations, sum + added);
    }
  }

  const auto run = [&](size_t count) {
    std::ranges::copy(before, output.values.begin());
    const kiln_threads threads = BackwardThreads(count);
    args.threads = &threads;
    EXPECT_EQ(kiln_f32_conv_workspace_size(conv.get(), &args, &args.workspace_size), KILN_OK);
    const Guarded<uint8_t> workspace(args.workspace_size, true);
    std::ranges::fill(workspace, 0xFF);
    args.workspace = workspace.data();
    EXPECT_EQ(kiln_f32_conv_run(conv.get(), &args), KILN_OK) << kiln_last_error();
    args.threads = nullptr;
    return output.values.Copy();
  };
  const std::vector<float> got = run(1);
  const kiln_conv2d_plan* plan = kiln_f32_conv_plan(conv.get());
  const double bound =
      plan->winograd_tile != 0 || strcmp(plan->method, "bf16x3") == 0 ? 5e-5 : 1e-5;
  for (size_t i = 0; i < got.size(); i++) {
    if (!(std::fabs(got[i] - answer[i]) <= bound * largest)) {
      FAIL() << "[" << i << "] is " << got[i] << ", not " << answer[i];
    }
  }
  ASSERT_TRUE(HoldsExactly(run(random.Between(2, 9)).data(), got)) << "threads changed the bits";
  const size_t first_image = output.At(0, rows * columns - 1, desc.output_channels - 1) + 1;
  if (std::exchange(args.batch, 1) == 1) return;
  ASSERT_TRUE(std::equal(got.begin(), got.begin() + first_image, run(1).begin()))
      << "the batch changed the bits";
}

// A table whose profile gives the layer the method that multiplies with this operation, if it can
// have that one.
Table TableThatPrefers(const kiln_table* like, const Desc& desc, const char* operation) {
  const kiln_choice* choice = nullptr;
  for (size_t i = 0; choice == nullptr || strcmp(choice->operation->name, operation) != 0; i++) {
    choice = kiln_table_choice_at(like, i);
  }
  const kiln_window w = desc.window;
  std::ostringstream line;
  line << "conv2d " << (desc.layout == KILN_NHWC ? "nhwc" : "nchw") << " input=" << desc.height
       << 'x' << desc.width << " channels=" << desc.input_channels << 'x' << desc.output_channels
       << " groups=" << desc.groups << " kernel=" << w.kernel_height << 'x' << w.kernel_width
       << " stride=" << w.stride_height << 'x' << w.stride_width
       << " dilation=" << w.dilation_height << 'x' << w.dilation_width << " pad=" << w.pad_top
       << ',' << w.pad_left << ',' << w.pad_bottom << ',' << w.pad_right
       << " -> direct block=" << desc.block << " kernel=" << choice->kernel->name << '\n';
  return TableWithProfile(like, line.str());
}

// Draws the optional fields. The operator is planned for one size and run at another. If an
// operation is given, it must be the one that multiplies.
void Check(const kiln_table* table, Desc desc, size_t height, size_t width, Random& random,
           const char* operation = nullptr, kiln_precision precision = KILN_PRECISION_F32) {
  const kiln_window w = desc.window;
  const Guarded<float> weights(
      desc.input_channels / desc.groups * desc.output_channels * w.kernel_height * w.kernel_width,
      random);
  const Guarded<float> bias(desc.output_channels, random);
  desc.weights = weights.data();
  desc.bias = random.OneIn(5) ? nullptr : bias.data();
  desc.layout = random.OneIn(2) ? KILN_NHWC : KILN_NCHW;
  desc.weight_layout = random.OneIn(3) ? KILN_OHWI : KILN_OIHW;
  desc.height = random.Between(0, 3) * random.Between(1, 9);
  desc.width = random.Between(0, 3) * random.Between(1, 9);
  desc.block = random.OneIn(3) ? random.Between(1, 20) : 0;
  const size_t first = random.Between(0, 2);
  desc.activations = {random.Between(0, 3 - first), kSteps + first};
  desc.residual_last = random.OneIn(3);
  if (width == 1 && random.OneIn(2)) desc.width = 1;
  const bool by_profile = operation != nullptr && precision == KILN_PRECISION_F32;
  const Table preferring = by_profile ? TableThatPrefers(table, desc, operation) : nullptr;
  if (by_profile) desc.block = 0;  // which would overrule the profile
  const Conv conv = Make(by_profile ? preferring.get() : table, desc, precision);
  if (conv != nullptr && operation != nullptr) {
    EXPECT_STREQ(kiln_f32_conv_plan(conv.get())->kernels[0]->operation, operation);
  }
  SCOPED_TRACE(testing::Message() << (conv ? kiln_f32_conv_plan(conv.get())->method : "") << " "
                                  << height << "x" << width << " layout " << desc.layout);
  CheckRun(conv, desc, height, width, random);
}

void DrawWindow(Desc& desc, size_t most_stride, Random& random) {
  kiln_window& w = desc.window;
  for (size_t* size : {&w.kernel_height, &w.kernel_width}) *size = random.Between(1, 5);
  for (size_t* step : {&w.stride_height, &w.stride_width}) *step = random.Between(1, most_stride);
  for (size_t* step : {&w.dilation_height, &w.dilation_width}) {
    *step = random.OneIn(3) ? random.Between(2, 4) : 1;
  }
  for (size_t* pad : {&w.pad_top, &w.pad_left, &w.pad_bottom, &w.pad_right}) {
    *pad = random.Between(0, 3);
  }
}

Desc DrawChannels(Random& random) {
  const size_t groups = random.OneIn(2) ? 1 : random.Between(2, 9);
  const size_t inputs = random.Between(1, groups == 1 ? 16 : 2);
  const size_t outputs = random.Between(1, groups == 1 && random.OneIn(2) ? 30 : 3);
  Desc desc = Shape(groups * inputs, groups * outputs, 1);
  desc.groups = groups;
  return desc;
}

class FusedConv : public CeilingTest {};
FOR_EACH_CEILING(FusedConv);

TEST_P(FusedConv, EveryMethod) {
  Random random(1);
  for (size_t i = 0; i < Draws(120) && !HasFailure(); i++) {
    Desc desc = DrawChannels(random);  // pointwise, unless it is changed
    if (i % 4 == 1) DrawWindow(desc, 2, random);
    if (i % 4 == 2) {
      desc = Shape(random.Between(1, 9), random.Between(1, 20), 3, 1, random.Between(0, 2));
      desc.winograd_tile = random.Between(2, 6);
    } else if (i % 4 == 3) {
      const size_t channels = random.Between(2, 20);
      desc = Shape(channels, channels * random.Between(1, 2), 3, random.Between(1, 2), 1);
      desc.groups = channels;
    }
    Check(table(), desc, random.Between(17, 24), random.Between(17, 24), random);
  }
}

// At least what the window spans, and now and then no more than a line or a tiny image.
std::pair<size_t, size_t> DrawSize(const kiln_window& w, size_t most, Random& random) {
  const auto least = [](size_t kernel, size_t dilation, size_t pads) {
    return std::max((kernel - 1) * dilation + 1, pads + 1) - pads;
  };
  const size_t shape = random.Between(0, 4);
  const size_t tall = shape == 0 ? 2 : shape == 1 ? 0 : shape == 2 ? 6 * most : most;
  const size_t wide = shape == 0 ? 2 : shape == 1 ? 6 * most : shape == 2 ? 0 : most;
  const size_t height = least(w.kernel_height, w.dilation_height, w.pad_top + w.pad_bottom);
  const size_t width = least(w.kernel_width, w.dilation_width, w.pad_left + w.pad_right);
  return {height + random.Between(0, tall), width + random.Between(0, wide)};
}

TEST_P(FusedConv, ByShiftedPlanesOrPointers) {
  Random random(10);
  for (size_t i = 0; i < Draws(100) && !HasFailure(); i++) {
    Desc desc =
        i % 10 < 2 ? Shape(random.Between(30, 40), random.Between(1, 40), 1) : DrawChannels(random);
    DrawWindow(desc, 3, random);
    desc.window.pad_top++;  // so that it is not pointwise
    if (i % 3 == 0) desc.window.kernel_width = 1, desc.window.pad_left = desc.window.pad_right = 0;
    const bool shifted = i % 2 == 0 || desc.input_channels == desc.groups;
    const auto [height, width] = DrawSize(desc.window, 14, random);
    Check(table(), desc, height, width, random, shifted ? "f32_igemm_chw" : "f32_igemm");
  }
}

TEST_P(FusedConv, SkipsTapsThatMeetOnlyPadding) {
  Random random(11);
  for (size_t i = 0; i < Draws(16) && !HasFailure(); i++) {
    const size_t groups = random.Between(1, 2);
    const size_t dilation = random.Between(1, 6);
    Desc desc = Shape(groups * random.Between(16, 18), groups * random.Between(1, i % 4 ? 20 : 70),
                      3, random.Between(1, 2), dilation);
    desc.groups = groups;
    desc.window.dilation_height = desc.window.dilation_width = dilation;
    Check(table(), desc, random.Between(1, 2 * dilation), random.Between(1, 2 * dilation), random,
          "f32_igemm");
  }
}

TEST(FewOutputChannels, OfAPointwiseLayerAreDotProducts) {
  const size_t most = kiln_table_describe(MakeTable({}).get())->lanes / 2;
  if (most == 0) GTEST_SKIP() << "there are no vectors to fill";
  Random random(14);
  for (size_t i = 0; i < Draws(12) && !HasFailure(); i++) {
    Desc desc = Shape(random.Between(1, 70), random.Between(1, most), 1);
    const Guarded<float> weights(desc.input_channels * desc.output_channels, random);
    const Guarded<float> bias(desc.output_channels, random);
    desc.weights = weights.data();
    desc.bias = bias.data();
    desc.activations = {random.Between(0, 2), kSteps};
    const Conv conv =
        Make(TableThatPrefers(MakeTable({}).get(), desc, "f32_matmul_dots").get(), desc);
    EXPECT_STREQ(kiln_f32_conv_plan(conv.get())->method, "dot products");
    CheckRun(conv, desc, random.Between(1, 40), random.Between(1, 60), random);
  }
}

// The products of other pixels and taps would turn it into NaN.
TEST(SparePlan, ComputesImagesFarSmallerThanPlanned) {
  const std::vector<float> ones(size_t{16} * 16 * 9, 1);
  Desc desc = Shape(16, 16, 3, 1, 1);
  desc.height = desc.width = 112;
  desc.weights = ones.data();
  const Conv conv = Make(nullptr, desc);
  ASSERT_EQ(kiln_f32_conv_plan(conv.get())->algorithm, KILN_CONV_WINOGRAD);
  std::vector<float> input(16, 1);
  input[3] = INFINITY;
  std::vector<float> output(16);
  const Args args = {sizeof args, 1, 1, 1, input.data(), nullptr, output.data()};
  ASSERT_OK(kiln_f32_conv_run(conv.get(), &args));
  EXPECT_EQ(output, std::vector<float>(16, INFINITY));
}

TEST(SmallGroups, KeepNanToThemselves) {
  const std::vector<float> ones(size_t{64} * 2 * 9, 1);
  Desc desc = Shape(64, 64, 3, 1, 1);
  desc.groups = 32;
  desc.algorithm = KILN_CONV_DIRECT;
  desc.weights = ones.data();
  std::vector<float> input(size_t{64} * 6 * 6, 1);
  input[64 * 5] = NAN;  // at the end of the first row
  std::vector<float> output(input.size());
  const Args args = {sizeof args, 1, 6, 6, input.data(), nullptr, output.data()};
  ASSERT_OK(kiln_f32_conv_run(Make(nullptr, desc).get(), &args));
  EXPECT_EQ(std::ranges::count_if(output, [](float x) { return std::isnan(x); }), 2 * 2 * 2);
}

TEST_P(FusedConv, JoinsSmallPointwiseImages) {
  Random random(12);
  for (size_t i = 0; i < Draws(24) && !HasFailure(); i++) {
    Check(table(), DrawChannels(random), random.Between(1, 3), random.Between(1, 3), random);
  }
}

TEST_P(FusedConv, WinogradTakesStridesDilationsGroupsAndLines) {
  Random random(13);
  for (size_t i = 0; i < Draws(80) && !HasFailure(); i++) {
    const size_t groups = random.OneIn(3) ? random.Between(2, 3) : 1;
    Desc desc = Shape(groups * random.Between(2, 6), groups * random.Between(1, 18), 1);
    desc.groups = groups;
    DrawWindow(desc, 3, random);
    kiln_window& w = desc.window;
    size_t largest_tile = 7;
    if (i % 2 == 0) {  // squares of two or three taps, whose last may be missing in some phases
      const size_t taps = random.Between(2, 3);
      w.kernel_height = (taps - 1) * w.stride_height + random.Between(1, w.stride_height);
      w.kernel_width = (taps - 1) * w.stride_width + random.Between(1, w.stride_width);
      largest_tile = 9 - taps;
    } else {
      w.kernel_height = w.kernel_width = random.Between(1, 2);
      w.stride_height = w.stride_width = random.Between(1, 2);
      (i % 4 == 1 ? w.kernel_height : w.kernel_width) = random.Between(3, 17);
    }
    desc.winograd_tile = random.Between(2, largest_tile);
    const auto [height, width] = DrawSize(w, 24, random);
    Check(table(), desc, height, width, random);
  }
}

TEST_P(FusedConv, TransposedWithAnyAttributes) {
  Random random(2);
  for (size_t i = 0; i < Draws(120) && !HasFailure(); i++) {
    Desc desc = Transposed(DrawChannels(random));
    DrawWindow(desc, 4, random);
    desc.output_pad_bottom = random.Between(0, 3);
    desc.output_pad_right = random.Between(0, 3);
    const bool one_row = random.OneIn(4);
    if (one_row) desc.window.pad_top = desc.window.pad_bottom = 0;
    Check(table(), desc, one_row ? 1 : random.Between(7, 10), random.Between(7, 16), random);
  }
}

TEST(FewOutputChannels, AreScatteredWithAnyWindow) {
  const size_t most = kiln_table_describe(MakeTable({}).get())->lanes / 2;
  if (most == 0) GTEST_SKIP() << "there are no vectors to fill";
  Random random(8);
  for (size_t i = 0; i < Draws(80) && !HasFailure(); i++) {
    Desc desc = Shape(random.Between(8, 11), random.Between(1, most), 1);
    desc.transposed = i % 2 == 0;
    DrawWindow(desc, desc.transposed ? 6 : 1, random);
    desc.algorithm = KILN_CONV_DIRECT;
    Check(nullptr, desc, random.Between(17, 20), i % 8 < 2 ? 130 : random.Between(17, 20), random);
  }
}

TEST_P(FusedConv, TransposedByWinograd) {
  Random random(3);
  for (size_t i = 0; i < Draws(16) && !HasFailure(); i++) {
    const size_t stride = random.Between(1, 3);
    const size_t taps = random.Between(2, 3);
    Desc desc = Transposed(Shape(random.Between(8, 20), random.Between(1, 20), taps * stride,
                                 stride, random.Between(0, 3)));
    desc.window.stride_width = random.Between(1, 2);
    desc.window.kernel_width = taps * desc.window.stride_width;
    if (i % 4 == 0) desc.window.kernel_height = stride, desc.window.pad_top = 0;  // lines
    desc.output_pad_right = random.Between(0, 2);
    desc.winograd_tile = random.Between(2, 9 - taps);
    Check(table(), desc, random.Between(7, 20), random.Between(7, 20), random);
  }
}

// One number divides all the sizes along a row. Half of the layers then give their weights to one
// whose padding it need not divide.
TEST_P(FusedConv, TransposedInWidePhases) {
  Random random(15);
  for (size_t i = 0; i < Draws(32) && !HasFailure(); i++) {
    const size_t common = random.Between(2, 4);
    const size_t taps = random.Between(1, 3);
    Desc desc = Transposed(Shape(random.Between(2, 6), random.Between(9, 20), taps));
    kiln_window& w = desc.window;
    w.stride_width = common * random.Between(1, 2);
    w.kernel_width = i % 4 < 2 ? taps * w.stride_width : common * random.Between(1, 5);
    if (random.OneIn(2)) w.kernel_height = 1;
    for (size_t* pad : {&w.pad_left, &w.pad_right, &desc.output_pad_right}) {
      *pad = common * random.Between(0, 2);
    }
    if (i % 4 < 2 && taps > 1) desc.winograd_tile = random.Between(2, 9 - taps);
    if (i % 2 == 0) {
      Check(table(), desc, random.Between(1, 5), random.Between(9, 30), random);
      continue;
    }
    const Guarded<float> weights(size_t{6} * 20 * w.kernel_height * w.kernel_width, random);
    desc.weights = weights.data();
    desc.block = random.Between(0, 9);
    const Conv owner = Make(table(), desc);
    w.pad_left = random.Between(0, 7), w.pad_right = random.Between(0, 7);
    Desc shared = desc;
    shared.weights = nullptr, shared.weights_of = owner.get();
    CheckRun(Make(table(), shared), desc, random.Between(1, 5), random.Between(9, 30), random);
  }
}

// Padding takes off nearly all of the output, or a signal has long gaps.
TEST(TransposedConv, TakesStridesDilationsAndPaddingsUpToTheirLimit) {
  Random random(9);
  for (size_t i = 0; i < Draws(24) && !HasFailure(); i++) {
    const size_t far = size_t{1} << random.Between(4, 16);
    const auto near_far = [&] { return far - random.Between(0, 2); };
    Desc desc = Transposed(Shape(2, random.OneIn(2) ? 1 : 5, 2));
    desc.window = {2,          2,       near_far(), near_far(), near_far(),
                   near_far(), far - 3, far - 3,    far - 3,    far - 3};
    if (i % 6 == 0) desc.window = {1, 2, 1, near_far(), 1, 1};
    Check(nullptr, desc, i % 6 == 0 ? 1 : 2, 2, random);
  }
}

// Several windows, parts and shares for threads, in each method.
TEST(LargeFusedConv, IsCutUpWithoutAChange) {
  Random random(4);
  Desc depthwise = Shape(24, 24, 3, 1, 1);
  depthwise.groups = 24;
  Desc winograd = Shape(2, 24, 3, 1, 1);
  winograd.winograd_tile = 4;
  Desc gaps = Transposed(Shape(3, 8, 2, 3));
  gaps.window.dilation_width = 6;
  for (const Desc& desc :
       {Shape(2, 90, 1), Shape(1, 100, 2, 2), depthwise, winograd, gaps, Transposed(depthwise),
        Transposed(Shape(24, 1, 2, 2)), Transposed(Shape(8, 3, 5, 3, 1)), Shape(8, 2, 3, 1, 2),
        Transposed(Shape(2, 12, 3, 2, 1))}) {
    for (size_t i = 0; i < Draws(2) && !HasFailure(); i++) {
      Check(nullptr, desc, 2, 2100, random);
      Check(nullptr, desc, i == 0 ? 70 : 400, i == 0 ? 61 : 9, random);
    }
  }
}

TEST(TransposedConv, AddsItsBiasToOutputPadding) {
  const float input[] = {1, 2};
  const float ones[] = {1, 1, 1};
  const float bias = 10;
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    const Desc desc = {.size = sizeof desc,
                       .layout = layout,
                       .input_channels = 1,
                       .output_channels = 1,
                       .window = {.kernel_width = 3, .stride_width = 2},
                       .transposed = true,
                       .output_pad_right = 1,
                       .weights = ones,
                       .bias = &bias};
    const Guarded<float> output(6, true);
    const Args args = {sizeof args, 1, 1, 2, input, nullptr, output.data()};
    ASSERT_OK(kiln_f32_conv_run(Make(nullptr, desc).get(), &args));
    EXPECT_EQ(output.Copy(), (std::vector<float>{11, 11, 13, 12, 12, 10}));
  }
}

// Inserted zeros, or zeros that pad a short phase, would spread it as NaN.
TEST(TransposedConv, KeepsAnInfinityInsideItsWindow) {
  const std::vector<float> ones(9, 1);
  std::vector<float> input(25, 1);
  input[12] = INFINITY;
  Desc desc = Transposed(Shape(1, 1, 3, 2));
  desc.weights = ones.data();
  std::vector<float> output(121);
  const Args args = {sizeof args, 1, 5, 5, input.data(), nullptr, output.data()};
  ASSERT_OK(kiln_f32_conv_run(Make(nullptr, desc).get(), &args));
  EXPECT_EQ(std::ranges::count(output, INFINITY), 9);
  EXPECT_EQ(std::ranges::count_if(output, [](float x) { return std::isfinite(x); }), 121 - 9);
}

TEST(SharedWeights, OutliveTheirOwnerAndTakeAnotherPaddingBiasAndActivation) {
  Random random(5);
  const Guarded<float> weights(size_t{12} * 12 * 16, random);
  const Guarded<float> bias(12, random);
  Desc depthwise = Shape(12, 12, 3, 1, 1);
  depthwise.groups = 12;
  for (Desc desc : {Shape(12, 12, 3, 1, 1), Shape(12, 12, 1, 1, 1), depthwise,
                    Transposed(Shape(12, 12, 4, 2, 1)), Transposed(Shape(12, 2, 3, 2, 1))}) {
    for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
      desc.layout = layout;
      desc.weights = weights.data();
      Conv owner = Make(nullptr, desc);
      Desc other = desc;
      other.window.pad_top = other.window.pad_left = other.window.pad_right = 0;
      other.window.pad_bottom = 0;
      other.bias = bias.data();
      other.activations = {2, kSteps};
      other.residual_last = true;
      other.weights = nullptr;
      other.weights_of = owner.get();
      other.max_packed_bytes = 1;
      size_t bytes = 1;
      ASSERT_OK(kiln_f32_conv_packed_size(nullptr, &other, &bytes));
      EXPECT_EQ(bytes, 0u);
      const Conv sharer = Make(nullptr, other);
      CheckRun(owner, desc, 9, 11, random);
      owner.reset();
      other.weights = weights.data();
      CheckRun(sharer, other, 13, 8, random);
    }
  }
}

TEST(SharedWeights, ServeManyThreadsAndSizesAtOnce) {
  Random random(6);
  const Guarded<float> weights(size_t{8} * 8 * 16, random);
  Desc desc = Transposed(Shape(8, 8, 4, 2, 1));
  desc.weights = weights.data();
  const Conv conv = Make(nullptr, desc);
  const auto work = [&](uint32_t seed) {
    Random own(seed);
    Desc shared = desc;
    shared.weights = nullptr;
    shared.weights_of = conv.get();
    for (int i = 0; i < 6; i++) {
      CheckRun(i % 2 ? conv : Make(nullptr, shared), desc, own.Between(1, 9), own.Between(1, 9),
               own);
    }
  };
#ifdef __wasm__
  work(1);
  GTEST_SKIP() << "WASI has no second thread";
#else
  std::thread other(work, 1);
  work(2);
  other.join();
#endif
}

TEST(PackedSize, IsWhatCreationTakesAndObeysTheCap) {
  const std::vector<float> weights(size_t{64} * 64 * 16);
  for (Desc desc : {Shape(64, 64, 3), Transposed(Shape(64, 64, 4, 2))}) {
    desc.height = desc.width = 56;
    size_t free = 0;
    size_t capped = 0;
    ASSERT_OK(kiln_f32_conv_packed_size(nullptr, &desc, &free));
    desc.max_packed_bytes = free - 1;
    ASSERT_OK(kiln_f32_conv_packed_size(nullptr, &desc, &capped));
    EXPECT_LT(capped, free);
    desc.weights = weights.data();
    EXPECT_EQ(kiln_f32_conv_plan(Make(nullptr, desc).get())->packed_bytes, capped);
    desc.max_packed_bytes = 100;
    EXPECT_TRUE(Refused(kiln_f32_conv_packed_size(nullptr, &desc, &capped),
                        "max_packed_bytes is 100", KILN_UNSUPPORTED));
  }
}

TEST(PackedSize, StaysModestForALayerOfUnknownSize) {
  const Desc desc = Shape(512, 512, 3, 1, 1);
  const size_t original = size_t{512} * 512 * 9 * sizeof(float);
  size_t bytes = 0;
  ASSERT_OK(kiln_f32_conv_packed_size(nullptr, &desc, &bytes));
  EXPECT_GT(bytes, original * 3 / 2) << "large images need Winograd";
  EXPECT_LT(bytes, original * 6) << "small images would wait for the weights of F(6,3)";
}

class ConvRefusals : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(std::ranges::count(output_, kUntouched), 4096); }
  std::vector<float> input_ = std::vector<float>(4096, 1);
  std::vector<float> output_ = std::vector<float>(4096, kUntouched);
};

TEST_F(ConvRefusals, NameAFieldOfTheDescriptor) {
  Desc good = Shape(4, 6, 1);
  good.weights = input_.data();
  const Conv owner = Make(nullptr, good);
  const auto create = [](const kiln_table* table, const Desc* desc) {
    kiln_f32_conv* conv = nullptr;
    const kiln_status status = kiln_f32_conv_create(table, desc, &conv);
    EXPECT_EQ(conv, nullptr);
    return status;
  };
  const auto refused = [&](auto change, const char* words,
                           kiln_status status = KILN_INVALID_ARGUMENT) {
    Desc desc = good;
    change(desc);
    return Refused(create(nullptr, &desc), words, status);
  };
  EXPECT_TRUE(Refused(create(nullptr, nullptr), "desc is NULL"));
  EXPECT_TRUE(refused([](Desc& d) { d.size = 0; }, "desc.size is 0"));
  EXPECT_TRUE(refused([](Desc& d) { d.window.stride_width = 1 << 17; }, "stride_width"));
  EXPECT_TRUE(refused([](Desc& d) { d.output_pad_right = 1; }, "unless transposed"));
  EXPECT_TRUE(refused([](Desc& d) { d.output_pad_bottom = SIZE_MAX; }, "output_pad_bottom is"));
  EXPECT_TRUE(refused([](Desc& d) { d.activations = {9, kSteps}; }, "activations.count"));
  EXPECT_TRUE(refused([](Desc& d) { d.weights = nullptr; }, "weights is NULL"));
  EXPECT_TRUE(refused([&](Desc& d) { d.weights_of = owner.get(); }, "both set"));
  const auto uneven = [](Desc& d) {
    d.window = {5, 5, 2, 2};
    d.transposed = true;
    d.winograd_tile = 2;
  };
  EXPECT_TRUE(refused(uneven, "strides divide", KILN_UNSUPPORTED));
  good.weights = nullptr;
  good.weights_of = owner.get();
  EXPECT_TRUE(
      refused([](Desc& d) { d.output_channels = 7; }, "output_channels is 7; it must be 6"));
  EXPECT_TRUE(refused([](Desc& d) { d.transposed = true; }, "transposed is 1"));
  EXPECT_TRUE(refused([](Desc& d) { d.window.pad_left = 1; }, "padding", KILN_UNSUPPORTED));
  EXPECT_TRUE(refused([](Desc& d) { d.winograd_tile = 2; }, "another plan", KILN_UNSUPPORTED));
}

TEST_F(ConvRefusals, NameAnArgumentOfTheRun) {
  Desc desc = Transposed(Shape(4, 6, 3, 100, 2));
  desc.weights = input_.data();
  desc.residual_last = true;
  const Conv conv = Make(nullptr, desc);
  const Args good = {sizeof good, 1, 1, 2, input_.data(), input_.data(), output_.data()};
  Args spoilt = good;
  const auto args = [&] {
    const Args given = std::exchange(spoilt, good);
    return kiln_f32_conv_run(conv.get(), &given);
  };
  EXPECT_REFUSED(spoilt.height = 1, "height is 1; it must give more outputs than the 4");
  EXPECT_REFUSED(spoilt.height = 1 << 24, "height is 16777216; with a stride of 100");

  desc.window = {3, 3, 2, 2};
  const Conv small = Make(nullptr, desc);
  const auto refused = [&](auto change, const char* words) {
    Args given = good;
    change(given);
    return Refused(kiln_f32_conv_run(small.get(), &given), words);
  };
  EXPECT_TRUE(refused([](Args& a) { a.size = 8; }, "args.size is 8"));
  EXPECT_TRUE(refused([](Args& a) { a.input_channel_stride = 3; }, "input_channel_stride is 3"));
  EXPECT_TRUE(refused([](Args& a) { a.output_channel_stride = 5; }, "output_channel_stride is 5"));
  EXPECT_TRUE(refused([](Args& a) { a.residual_channel_stride = 1; }, "residual_channel_stride"));
  EXPECT_TRUE(refused([](Args& a) { a.output_channel_stride = SIZE_MAX / 8; }, "output overflows"));
  EXPECT_TRUE(refused([](Args& a) { a.residual = a.output; }, "residual_last"));
  EXPECT_TRUE(refused([](Args& a) { a.input = a.output + 3; }, "must not overlap"));
  EXPECT_TRUE(refused([&](Args& a) { a.workspace = &input_[999]; }, "workspace_size is 0"));
  EXPECT_TRUE(refused([](Args& a) { a.threads = &kThreadsWithoutRun; }, "threads.run"));
}

TEST(ChannelSlices, OfOneTensorMayBeReadAndWrittenTogether) {
  const float weights[] = {1, 10};
  Desc desc = Shape(2, 1, 1);
  desc.weights = weights;
  std::vector<float> pixels = {1, 2, 0, 3, 4, 0};
  const Args args = {sizeof args, 1, 1, 2, pixels.data(), pixels.data(), &pixels[2], 3, 3, 3};
  ASSERT_OK(kiln_f32_conv_run(Make(nullptr, desc).get(), &args));
  EXPECT_EQ(pixels, (std::vector<float>{1, 2, 22, 3, 4, 46}));
}

// ---- Chains

// With so small a cache, small images run in strips.
Table TableWithCache(size_t bytes, Table table = MakeTable({})) {
  const_cast<kiln_table_info*>(kiln_table_describe(table.get()))->cpu.l2_bytes = bytes;
  return table;
}

struct Chain {
  void Add(const kiln_table* table, Desc desc, Random& random) {
    const kiln_window w = desc.window;
    const Guarded<float> weights(
        desc.input_channels / desc.groups * desc.output_channels * w.kernel_height * w.kernel_width,
        random);
    const Guarded<float> bias(desc.output_channels, random);
    desc.weights = weights.data();
    desc.bias = bias.data();
    desc.activations = {random.Between(0, 2), kSteps};
    descs.push_back(desc);
    owners.push_back(Make(table, desc, precision));
    layers.insert(layers.end() - 1, owners.back().get());
  }
  kiln_precision precision = KILN_PRECISION_F32;
  std::vector<Desc> descs;
  std::vector<Conv> owners;
  std::vector<const kiln_f32_conv*> layers = {nullptr};
};

// Compares with the layers run one by one. Leaves in `saved` whether the workspace had no room for
// the largest tensor between them, which shows that there were strips.
void CheckChain(const Chain& chain, size_t height, size_t width, Random& random, bool& saved) {
  const Desc& last = chain.descs.back();
  const size_t batch = random.OneIn(3) ? 2 : 1;
  const auto images = [&](size_t pixels, size_t channels) {
    const size_t stride = random.OneIn(2) ? 0 : channels + random.Between(0, 9);
    return Images(last.layout, batch, pixels, channels, stride, random);
  };
  const Images input = images(height * width, chain.descs[0].input_channels);
  Args args = {sizeof args, batch, height, width, input.values.data()};
  args.input_channel_stride = input.stride;

  Args one = args;
  std::vector<float> between;
  size_t largest = 0;
  for (size_t i = 0; i + 1 < chain.owners.size(); i++) {
    ASSERT_OK(kiln_f32_conv_output_size(chain.layers[i], height, width, &height, &width));
    std::vector<float> made(batch * height * width * chain.descs[i].output_channels);
    one.output = made.data();
    ASSERT_OK(kiln_f32_conv_run(chain.layers[i], &one));
    between = std::move(made);
    largest = std::max(largest, between.size() * sizeof(float));
    one = {sizeof one, batch, height, width, between.data()};
  }
  ASSERT_OK(kiln_f32_conv_output_size(chain.owners.back().get(), height, width, &height, &width));
  const Images output = images(height * width, last.output_channels);
  const Images apart = images(height * width, last.output_channels);
  const Images& residual = last.residual_last || random.OneIn(2) ? apart : output;
  args.residual = one.residual = random.OneIn(3) ? nullptr : residual.values.data();
  args.output = one.output = output.values.data();
  args.residual_channel_stride = one.residual_channel_stride = residual.stride;
  args.output_channel_stride = one.output_channel_stride = output.stride;
  const std::vector<float> before = output.values.Copy();
  ASSERT_OK(kiln_f32_conv_run(chain.owners.back().get(), &one));
  const std::vector<float> answer = output.values.Copy();

  for (const size_t count : {size_t{1}, random.Between(2, 4)}) {
    std::ranges::copy(before, output.values.begin());
    const kiln_threads threads = BackwardThreads(count);
    args.threads = &threads;
    ASSERT_OK(kiln_f32_conv_chain_workspace_size(chain.layers.data(), &args, &args.workspace_size));
    if (count == 1) saved = args.workspace_size < largest;
    const Guarded<uint8_t> workspace(args.workspace_size, true);
    std::ranges::fill(workspace, 0xFF);
    args.workspace = workspace.data();
    ASSERT_OK(kiln_f32_conv_chain_run(chain.layers.data(), &args));
    ASSERT_TRUE(HoldsExactly(output.values.data(), answer)) << count << " threads";
  }
}

// Any layer that takes images of 17 pixels and more, and gives about as many.
Desc DrawLink(size_t inputs, bool may_resize, Random& random) {
  const size_t kind = random.Between(0, 9);
  const size_t outputs = kind == 9 ? inputs * 2 : kind >= 5 ? inputs : random.Between(2, 12);
  Desc desc = Shape(inputs, outputs, 1);
  if (kind >= 5) desc.groups = inputs;
  if (kind >= 3) DrawWindow(desc, may_resize ? 3 : 1, random);
  if (kind >= 7) desc.window = Shape(0, 0, 3, may_resize ? 2 : 1, 1).window;
  kiln_window& w = desc.window;
  w.stride_width = w.dilation_width = 1;
  desc.transposed = kind >= 3 && random.OneIn(4);
  desc.algorithm = random.OneIn(8) ? KILN_CONV_AUTO : KILN_CONV_DIRECT;
  desc.residual_last = random.OneIn(3);
  return desc;
}

TEST(Chains, GiveTheBitsOfTheirLayersRunOneByOne) {
  Random random(10);
  size_t with_strips = 0;
  for (size_t i = 0; i < Draws(72) && !HasFailure(); i++) {
    SCOPED_TRACE(i);
    const Table table = TableWithCache(size_t{64 << 10} << random.Between(0, 1));
    const kiln_layout layout = i % 16 == 15 ? KILN_NCHW : KILN_NHWC;
    Chain chain;
    size_t channels = random.Between(1, 9);
    const size_t count = i % 16 == 7 ? size_t{KILN_MAX_CHAIN} : random.Between(2, 4);
    const size_t resizer = random.Between(0, count);
    for (size_t at = 0; at < count; at++) {
      Desc desc = DrawLink(channels, at == resizer, random);
      desc.layout = layout;
      chain.Add(table.get(), desc, random);
      channels = desc.output_channels;
    }
    bool saved = false;
    CheckChain(chain, random.Between(200, 260), random.Between(20, 30), random, saved);
    with_strips += saved;
  }
  EXPECT_GE(with_strips, Draws(72) / 8);
}

// With the small cache, an image is rounded a part at a time.
TEST(ConvInBf16, RoundsBothOperandsAndNothingElse) {
  SKIP_WITHOUT_HALVES();
  Random random(15);
  const Table tables[] = {TableInBf16(), TableWithCache(4 << 10, TableInBf16())};
  for (size_t i = 0; i < Draws(90) && !HasFailure(); i++) {
    SCOPED_TRACE(i);
    Desc desc =
        Shape(random.Between(1, i % 3 == 0 ? 40 : 5), random.Between(1, i % 5 == 0 ? 80 : 9), 1);
    if (i % 7 != 0) DrawWindow(desc, 3, random);
    const auto [height, width] = DrawSize(desc.window, 10, random);
    Check(tables[i % 2].get(), desc, height, width, random, "bf16_gemm", KILN_PRECISION_BF16);
  }
}

TEST(ConvInBf16x3, TakesEveryWindowAndLayout) {
  Random random(17);
  const Table table = MakeTable({.pins = "f32_igemm_bf16x3__scalar_1x4"});
  for (size_t i = 0; i < Draws(40) && !HasFailure(); i++) {
    SCOPED_TRACE(i);
    Desc desc = Shape(random.Between(1, 12), random.Between(1, 9), 1);
    if (i % 4 != 0) DrawWindow(desc, 3, random);
    const auto [height, width] = DrawSize(desc.window, 10, random);
    Check(table.get(), desc, height, width, random, "f32_igemm_bf16x3", KILN_PRECISION_BF16X3);
  }
}

TEST(ConvInBf16, LeavesGroupsTransposedLayersAndForcedWinogradInFloat32) {
  SKIP_WITHOUT_HALVES();
  const std::vector<float> weights(size_t{8} * 8 * 9);
  Desc descs[] = {Shape(8, 8, 3), Transposed(Shape(8, 8, 3)), Shape(8, 8, 3)};
  descs[0].groups = 2;
  descs[2].algorithm = KILN_CONV_WINOGRAD;
  for (Desc& desc : descs) {
    desc.weights = weights.data();
    const Conv conv = Make(TableInBf16().get(), desc, KILN_PRECISION_BF16);
    EXPECT_FALSE(MultipliesInBf16(kiln_f32_conv_plan(conv.get())));
  }
}

TEST(ConvInBf16, GivesTheSameBitsInStrips) {
  SKIP_WITHOUT_HALVES();
  const Table table = TableWithCache(512 << 10, TableInBf16());
  Random random(16);
  Chain chain = {KILN_PRECISION_BF16};
  chain.Add(table.get(), Shape(3, 24, 3, 1, 1), random);
  chain.Add(table.get(), Shape(24, 4, 3, 2, 1), random);
  bool saved = false;
  CheckChain(chain, 240, 24, random, saved);
  EXPECT_TRUE(saved);
}

TEST(Chains, UseStripsOnlyForTensorsThatOverflowTheCache) {
  const Table table = TableWithCache(256 << 10);
  Random random(11);
  Desc depthwise = Shape(48, 48, 3, 1, 1);
  depthwise.groups = 48;
  Chain chain;
  for (const Desc& desc : {Shape(8, 48, 1), depthwise, Shape(48, 8, 1)}) {
    chain.Add(table.get(), desc, random);
  }
  bool saved = false;
  CheckChain(chain, 100, 30, random, saved);
  EXPECT_TRUE(saved);
  CheckChain(chain, 12, 12, random, saved);
  EXPECT_FALSE(saved);
}

TEST_F(ConvRefusals, NameWhatIsWrongWithAChain) {
  Random random(12);
  Desc last = Shape(6, 4, 3);
  last.residual_last = true;
  Desc planar = last;
  planar.layout = KILN_NCHW;
  Chain made;
  for (const Desc& desc : {Shape(4, 6, 1), last, planar, Shape(4, 4, 1)}) {
    made.Add(nullptr, desc, random);
  }
  const auto& all = made.layers;
  const Args good = {sizeof good, 1, 5, 5, input_.data(), nullptr, output_.data()};
  const auto run = [](std::vector<const kiln_f32_conv*> layers, const Args& given) {
    layers.push_back(nullptr);
    return kiln_f32_conv_chain_run(layers.data(), &given);
  };
  EXPECT_TRUE(Refused(kiln_f32_conv_chain_run(nullptr, &good), "layers is NULL"));
  EXPECT_TRUE(Refused(run({}, good), "layers[0] is NULL"));
  EXPECT_TRUE(Refused(run(std::vector(KILN_MAX_CHAIN + 1, all[3]), good), "more than 8"));
  EXPECT_TRUE(Refused(run({all[0], all[3]}, good), "layers[1] takes 4 channels"));
  EXPECT_TRUE(Refused(run({all[0], all[2]}, good), "layers[1] has another layout"));

  Args spoilt = good;
  const auto args = [&] {
    const kiln_status status = run({all[0], all[1]}, spoilt);
    std::memcpy(&spoilt, &good, sizeof good);
    return status;
  };
  EXPECT_REFUSED(spoilt.size = 8, "args.size is 8");
  EXPECT_REFUSED(spoilt.width = 2, "spans, in layers[1]");
  EXPECT_REFUSED(spoilt.batch = SIZE_MAX / 4, "overflows");
  EXPECT_REFUSED(spoilt.input = nullptr, "input is NULL");
  EXPECT_REFUSED(spoilt.output = nullptr, "output is NULL");
  EXPECT_REFUSED(spoilt.input = spoilt.output, "must not overlap");
  EXPECT_REFUSED(spoilt.residual = spoilt.output, "residual_last");
  EXPECT_REFUSED(spoilt.output_channel_stride = 3, "output_channel_stride is 3");
  EXPECT_REFUSED(spoilt.workspace = &input_[999], "workspace_size is 0");
  EXPECT_REFUSED((spoilt.workspace = output_.data(), spoilt.workspace_size = 1 << 24), "overlap");
  EXPECT_REFUSED(spoilt.threads = &kThreadsWithoutRun, "threads.run");
  spoilt.batch = 0;
  EXPECT_EQ(args(), KILN_OK);
}

// ---- Linear

using Linear = std::shared_ptr<kiln_f32_linear>;

Linear MakeLinear(const kiln_table* table, const kiln_f32_linear_desc& desc) {
  kiln_f32_linear* layer = nullptr;
  EXPECT_EQ(kiln_f32_linear_create(table, &desc, &layer), KILN_OK) << kiln_last_error();
  return {layer, kiln_f32_linear_destroy};
}

TEST_P(FusedConv, LinearGivesARowTheSameBitsAloneOrAmongMany) {
  Random random(7);
  for (int i = 0; i < 8; i++) {
    const size_t k = random.Between(1, 90);
    const size_t n = random.Between(1, 150);
    const size_t rows = random.Between(2, 70);
    const Guarded<float> weights(n * k, random);
    const Guarded<float> bias(n, random);
    kiln_f32_linear_desc desc = {sizeof desc, random.Between(0, 2), k,
                                 n,           weights.data(),       i % 2 == 0};
    const Linear owner = MakeLinear(table(), desc);
    desc.weights = nullptr;
    desc.weights_of = owner.get();
    desc.bias = bias.data();
    desc.activations = {2, kSteps};
    const Linear layer = MakeLinear(table(), desc);
    const Images input(KILN_NHWC, 1, rows, k, k + 3, random);
    const Images residual(KILN_NHWC, 1, rows, n, n + 1, random);
    std::vector<double> answer(rows * n);
    for (size_t at = 0; at < answer.size(); at++) {
      const size_t c = at % n;
      double sum = double{bias[c]} + residual.values[residual.At(0, at / n, c)];
      for (size_t j = 0; j < k; j++) {
        sum += double{input.values[input.At(0, at / n, j)]} *
               weights[desc.inputs_first ? j * n + c : c * k + j];
      }
      answer[at] = Activate(desc.activations, sum);
    }
    const Guarded<float> output(rows * n, true);
    const kiln_threads threads = BackwardThreads(3);
    kiln_f32_linear_args args = {sizeof args,
                                 rows,
                                 input.values.data(),
                                 residual.values.data(),
                                 output.data(),
                                 k + 3,
                                 n + 1,
                                 0,
                                 &threads};
    ASSERT_OK(kiln_f32_linear_run(layer.get(), &args));
    EXPECT_LE(RelativeError(output.data(), answer), 2e-5);
    std::vector<float> alone(n);
    args.rows = 1;
    args.output = alone.data();
    ASSERT_OK(kiln_f32_linear_run(layer.get(), &args));
    EXPECT_TRUE(HoldsExactly(output.data(), alone));
    args.input_stride = k - 1;
    EXPECT_TRUE(k == 1 || Refused(kiln_f32_linear_run(layer.get(), &args), "input_stride is"));
    args.rows = SIZE_MAX / 2;
    EXPECT_TRUE(Refused(kiln_f32_linear_run(layer.get(), &args), "rows is"));
  }
}

TEST_P(FusedConv, LinearMadeForOneRowHasAKernelForMany) {
  const std::vector<float> weights(size_t{16} * 256);
  const Linear layer =
      MakeLinear(table(), {sizeof(kiln_f32_linear_desc), 1, 16, 256, weights.data()});
  size_t tallest = 0;
  for (auto* kernel = kiln_f32_linear_plan(layer.get())->kernels; *kernel != nullptr; kernel++) {
    tallest = std::max<size_t>(tallest, (*kernel)->tile_rows);
  }
  EXPECT_GT(tallest, 1u);
}

}  // namespace
