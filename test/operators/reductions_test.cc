// Reductions, normalisation, resizing and pooling of slices, against their definitions.
#include <array>

#include "answers.h"
#include "refusal.h"
#include "strided.h"

namespace {

class Reductions : public AnswerTest {};
FOR_EACH_CEILING(Reductions);

// Every element must stay as it is, until a test gives it an answer.
std::vector<Answer> Untouched(const Floats& output) {
  std::vector<Answer> answers(output.size());
  for (size_t i = 0; i < output.size(); i++) answers[i].value = output[i];
  return answers;
}

double Larger(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }

// Random images, which are often a slice of the channels of wider ones.
struct Images {
  Images(kiln_layout order, size_t batch, size_t channels, size_t area, Random& random)
      : layout(order),
        pixels(area),
        wide(channels + (random.OneIn(2) ? random.Between(1, 3) : 0)),
        stride(wide == channels ? 0 : wide),
        values(At(batch - 1, channels - 1, pixels - 1) + 1, random) {}

  size_t At(size_t image, size_t channel, size_t pixel) const {
    return layout == KILN_NCHW ? (image * wide + channel) * pixels + pixel
                               : (image * pixels + pixel) * wide + channel;
  }

  kiln_layout layout;
  size_t pixels, wide, stride;
  Floats values;
};

// ---- Reductions

std::vector<Answer> Reduce(const kiln_f32_reduce_args& args, const Arrangement& input) {
  const Sizes& sizes = input.sizes;
  Sizes kept = sizes;
  for (size_t axis = 0; axis < kept.size(); axis++)
    kept[axis] = args.axes >> axis & 1 ? 1 : kept[axis];
  const bool maximum = args.reduction == KILN_REDUCE_MAX;
  const size_t terms = CountOf(sizes) / CountOf(kept);
  const double divisor = args.reduction == KILN_REDUCE_MEAN ? double(terms) : 1;
  std::vector<Answer> answers(CountOf(kept), {maximum ? -HUGE_VAL : 0});
  for (size_t i = 0; i < CountOf(sizes); i++) {
    size_t at = 0;
    for (size_t axis = sizes.size(), rest = i, step = 1; axis-- > 0;
         rest /= sizes[axis], step *= kept[axis]) {
      at += rest % sizes[axis] % kept[axis] * step;
    }
    const double term = args.input[ptrdiff_t(input.Place(i, sizes) - input.first)] / divisor;
    answers[at].value = maximum ? Larger(answers[at].value, term) : answers[at].value + term;
    answers[at].bound += maximum ? 0 : 3e-6 * std::fabs(term);
  }
  return answers;
}

TEST_P(Reductions, TakeAnyAxesOfAnyArrangement) {
  ForSeeds(150, [&](Random& random) {
    // The second kind is long enough for chunks, for several blocks, and for threads to share.
    Sizes sizes = random.OneIn(6) ? Sizes{random.Between(1, 3), random.Between(257, 1300),
                                          random.Between(1, 40)}
                                  : RandomSizes(random);
    const Arrangement arrangement(sizes, random, true);
    const Floats input(arrangement.extent, random);
    Spoil(input, random);
    kiln_f32_reduce_args args = {sizeof args, kiln_reduction(random.Between(0, 2)),
                                 input.data() + arrangement.first, arrangement.Shape(),
                                 uint32_t(random.Between(0, (1U << sizes.size()) - 1))};
    const std::vector<Answer> answers = Reduce(args, arrangement);
    const Floats output(answers.size(), random);
    args.output = output.data();
    Check(kiln_f32_reduce, args, answers, random);
  });
}

// Equal terms all round the same way, which is the worst case for a plain sum.
TEST_P(Reductions, LongSumsDoNotDrift) {
  Random random(0);
  const Floats input(size_t{48} * 25087, true), output(48, true);
  std::fill(input.begin(), input.end(), 1.0f / 25088);
  for (const size_t outputs : {1, 3, 48}) {
    const size_t terms = input.size() / outputs;
    const double sum = double(terms) * input[0];
    for (const Sizes& sizes : {Sizes{terms, outputs}, Sizes{outputs, terms}}) {
      const kiln_f32_reduce_args args = {sizeof args,
                                         KILN_REDUCE_SUM,
                                         input.data(),
                                         {2, sizes.data()},
                                         sizes[0] == terms ? 1U : 2U,
                                         output.data()};
      Check(kiln_f32_reduce, args, std::vector<Answer>(outputs, {sum, 3e-6 * sum}), random);
    }
  }
}

TEST_P(Reductions, OfAnEmptyAxisAreDefined) {
  Random random(0);
  const Floats output(2, random);
  const size_t sizes[] = {2, 0};
  for (const kiln_reduction reduction : {KILN_REDUCE_SUM, KILN_REDUCE_MEAN, KILN_REDUCE_MAX}) {
    const Answer answer = {std::array<double, 3>{0, NAN, -HUGE_VAL}.at(reduction)};
    const kiln_f32_reduce_args args = {sizeof args, reduction, nullptr,
                                       {2, sizes},  2,         output.data()};
    Check(kiln_f32_reduce, args, {answer, answer}, random);
  }
}

// ---- Normalisation

// One value of a set: where it comes from, where it goes, and its scale and bias.
struct Member {
  float* input;
  size_t output;
  double scale, bias;
};

// May move the set far from zero, or give it an outlier or a NaN.
void Skew(const std::vector<Member>& set, Random& random) {
  const float mean = std::array{0.0f, 3.0f, 5e4f, -1e7f}.at(random.Between(0, 3));
  for (const Member& member : set) *member.input += mean;
  if (random.OneIn(4)) *set[random.Between(0, set.size() - 1)].input += 1000;
  if (random.OneIn(40)) *set[0].input = NAN;
}

void Normalise(const std::vector<Member>& set, bool rms, double epsilon, double floor,
               std::vector<Answer>& answers) {
  double mean = 0, variance = 0;
  for (const Member& member : set) mean += rms ? 0 : *member.input;
  mean /= double(set.size());
  for (const Member& member : set)
    variance += (*member.input - mean) * (*member.input - mean) / double(set.size());
  for (const Member& member : set) {
    const double z = (*member.input - mean) / std::sqrt(variance + epsilon);
    const double bound =
        2e-5 * (1 + std::fabs(z)) * std::fabs(member.scale) + 2e-7 * std::fabs(member.bias);
    answers[member.output] = {Larger(floor, z * member.scale + member.bias), bound};
  }
}

TEST_P(Reductions, LayerNormKeepsItsBoundAtAnyMean) {
  ForSeeds(60, [&](Random& random) {
    const size_t length = random.Between(1, random.OneIn(4) ? 40000 : random.OneIn(2) ? 9 : 300);
    const size_t rows = random.Between(1, 1 + (random.OneIn(4) ? 40000 : 3000) / length);
    const Images input(KILN_NHWC, 1, length, rows, random),
        apart(KILN_NHWC, 1, length, rows, random);
    const Images& output = random.OneIn(3) ? input : apart;
    const Floats scale(length, random), bias(length, random);
    const kiln_f32_layer_norm_args args = {sizeof args,
                                           random.OneIn(3),
                                           rows,
                                           length,
                                           input.values.data(),
                                           random.OneIn(4) ? nullptr : scale.data(),
                                           random.OneIn(4) ? nullptr : bias.data(),
                                           output.values.data(),
                                           input.stride,
                                           output.stride,
                                           1e-5f};
    std::vector<Answer> answers = Untouched(output.values);
    std::vector<Member> set(length);
    for (size_t row = 0; row < rows; row++) {
      for (size_t i = 0; i < length; i++) {
        set[i] = {&input.values[input.At(0, i, row)], output.At(0, i, row),
                  args.scale ? scale[i] : 1, args.bias ? bias[i] : 0};
      }
      Skew(set, random);
      Normalise(set, args.rms, args.epsilon, -HUGE_VAL, answers);
    }
    Check(kiln_f32_layer_norm, args, answers, random);
  });
}

TEST_P(Reductions, GroupNormKeepsItsBoundAtAnyMean) {
  const kiln_activation steps[] = {{KILN_CLAMP, -0.5f, INFINITY}, {KILN_CLAMP, -0.25f, INFINITY}};
  ForSeeds(80, [&](Random& random) {
    const size_t width = random.OneIn(3) ? 1 : random.Between(2, random.OneIn(5) ? 700 : 7);
    const size_t groups = random.Between(1, 1 + (random.OneIn(4) ? 1200 : 20) / width),
                 channels = groups * width;
    const size_t batch = random.Between(1, 2),
                 pixels = random.Between(1, 2 + (random.OneIn(4) ? 50000 : 2000) / channels);
    const auto layout = kiln_layout(random.Between(0, 1));
    const Images input(layout, batch, channels, pixels, random),
        apart(layout, batch, channels, pixels, random);
    const Images& output = random.OneIn(3) ? input : apart;
    const Floats scale(channels, random), bias(channels, random);
    const kiln_f32_group_norm_args args = {sizeof args,
                                           layout,
                                           batch,
                                           channels,
                                           pixels,
                                           width == 1 ? 0 : groups,
                                           input.values.data(),
                                           random.OneIn(4) ? nullptr : scale.data(),
                                           random.OneIn(4) ? nullptr : bias.data(),
                                           output.values.data(),
                                           input.stride,
                                           output.stride,
                                           1e-5f,
                                           {random.Between(0, 2), steps}};
    const double floor = std::array{-HUGE_VAL, -0.5, -0.25}.at(args.activations.count);
    std::vector<Answer> answers = Untouched(output.values);
    std::vector<Member> set(width * pixels);
    for (size_t group = 0; group < batch * groups; group++) {
      for (size_t i = 0; i < set.size(); i++) {
        const size_t image = group / groups, c = group % groups * width + i % width;
        set[i] = {&input.values[input.At(image, c, i / width)], output.At(image, c, i / width),
                  args.scale ? scale[c] : 1, args.bias ? bias[c] : 0};
      }
      Skew(set, random);
      Normalise(set, false, args.epsilon, floor, answers);
    }
    Check(kiln_f32_group_norm, args, answers, random);
  });
}

// Kiln guesses a pivot from four values of a set. Here those are its only outliers.
TEST_P(Reductions, NormalisationRecoversFromAPoorGuess) {
  Random random(0);
  const size_t length = 10000;
  const Floats input(3 * length, random), output(input.size(), random);
  for (const size_t i : {1300, 3800, 6100, 8900}) input[length + i] = 1e4f + 0.37f;
  std::vector<Answer> answers(input.size());
  for (size_t first = 0; first < input.size(); first += length) {
    std::vector<Member> set(length);
    for (size_t i = 0; i < length; i++) set[i] = {&input[first + i], first + i, 1, 0};
    Normalise(set, false, 0, -HUGE_VAL, answers);
  }
  const kiln_f32_layer_norm_args args = {sizeof args,  false,   3,       length,
                                         input.data(), nullptr, nullptr, output.data()};
  Check(kiln_f32_layer_norm, args, answers, random);
}

// ---- Resizing and pooling

// Sizes of which one is often far beyond a tile or a buffer.
std::array<size_t, 3> ChannelsHeightAndWidth(Random& random) {
  std::array<size_t, 3> sizes = {random.OneIn(4) ? 1 : random.Between(2, 9), random.Between(1, 9),
                                 random.Between(1, 20)};
  if (!random.OneIn(3)) sizes.at(random.Between(0, 2)) *= random.OneIn(3) ? 60 : 8;
  return sizes;
}

// The two pixels around an output, with their weights. The scale is a power of two, so that every
// coordinate is exact; the judge tries the others.
std::array<std::pair<size_t, double>, 2> Neighbours(const kiln_f32_resize2d_args& args,
                                                    size_t output, size_t size, double scale) {
  const double last = double(size) - 1;
  double place = (double(output) + 0.5) / scale - 0.5;
  if (args.mode == KILN_RESIZE_NEAREST) place = std::ceil(place - 0.5);
  place = std::clamp(place, 0.0, last);
  const double below = std::floor(place);
  return {{{size_t(below), 1 - (place - below)}, {size_t(std::ceil(place)), place - below}}};
}

TEST_P(Reductions, ResizingSamplesItsNeighbours) {
  ForSeeds(100, [&](Random& random) {
    const auto [channels, height, width] = ChannelsHeightAndWidth(random);
    const size_t batch = random.Between(1, 2);
    const float down = float(1 << random.Between(0, 3)) / 2,
                across = float(1 << random.Between(0, 4)) / 4;
    const auto rows = size_t(std::ceil(float(height) * down)),
               columns = size_t(std::ceil(float(width) * across));
    const auto layout = kiln_layout(random.Between(0, 1));
    const Images input(layout, batch, channels, height * width, random),
        output(layout, batch, channels, rows * columns, random);
    Spoil(input.values, random);
    const kiln_f32_resize2d_args args = {.size = sizeof args,
                                         .mode = kiln_resize_mode(random.Between(0, 1)),
                                         .layout = layout,
                                         .batch = batch,
                                         .channels = channels,
                                         .height = height,
                                         .width = width,
                                         .output_height = rows,
                                         .output_width = columns,
                                         .scale_height = down,
                                         .scale_width = across,
                                         .input = input.values.data(),
                                         .output = output.values.data(),
                                         .input_channel_stride = input.stride,
                                         .output_channel_stride = output.stride};
    std::vector<Answer> answers = Untouched(output.values);
    for (size_t pixel = 0; pixel < rows * columns; pixel++) {
      const auto ys = Neighbours(args, pixel / columns, height, down),
                 xs = Neighbours(args, pixel % columns, width, across);
      for (size_t plane = 0; plane < batch * channels; plane++) {
        Answer& answer = answers[output.At(plane / channels, plane % channels, pixel)] = {0};
        for (size_t corner = 0; corner < 4; corner++) {
          const double weight = ys[corner / 2].second * xs[corner % 2].second;
          if (weight == 0) continue;
          const double term =
              weight * input.values[input.At(plane / channels, plane % channels,
                                             ys[corner / 2].first * width + xs[corner % 2].first)];
          answer.value += term;
          answer.bound += weight == 1 ? 0 : 4e-7 * std::fabs(term);
        }
      }
    }
    Check(kiln_f32_resize2d, args, answers, random);
  });
}

// The crop is twice the size of the input, and centred on it.
TEST_P(Reductions, ResizingFillsWhatACropLacks) {
  Random random(0);
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    const Images input(layout, 1, 3, size_t{3} * 1025, random),
        output(layout, 1, 3, size_t{5} * 2049, random);
    const kiln_f32_resize2d_args args = {sizeof args,
                                         KILN_RESIZE_LINEAR,
                                         KILN_TF_CROP_AND_RESIZE,
                                         {},
                                         layout,
                                         1,
                                         3,
                                         3,
                                         1025,
                                         5,
                                         2049,
                                         0,
                                         0,
                                         -0.5f,
                                         -0.5f,
                                         1.5f,
                                         1.5f,
                                         7,
                                         input.values.data(),
                                         output.values.data(),
                                         input.stride,
                                         output.stride};
    std::vector<Answer> answers = Untouched(output.values);
    for (size_t i = 0; i < 3 * output.pixels; i++) {
      const size_t y = i / 3 / 2049 - 1, x = i / 3 % 2049 - 512;
      answers[output.At(0, i % 3, i / 3)] = {
          y < 3 && x < 1025 ? input.values[input.At(0, i % 3, y * 1025 + x)] : 7};
    }
    Check(kiln_f32_resize2d, args, answers, random);
  }
}

Answer PoolWindow(const kiln_f32_pooling_args& args, const Images& input, size_t plane, size_t top,
                  size_t left) {
  const kiln_window& window = args.window;
  double largest = -HUGE_VAL, sum = 0, magnitude = 0, count = 0;
  for (size_t tap = 0; tap < window.kernel_height * window.kernel_width; tap++) {
    const size_t y = top + tap / window.kernel_width - window.pad_top,
                 x = left + tap % window.kernel_width - window.pad_left;
    const bool inside = y < args.height && x < args.width;
    count += inside || args.count_include_pad;
    if (!inside) continue;
    const double value =
        input.values[input.At(plane / args.channels, plane % args.channels, y * args.width + x)];
    largest = Larger(largest, value);
    sum += value;
    magnitude += std::fabs(value);
  }
  if (args.pooling == KILN_POOL_MAX) return {largest};
  return {sum / count,
          6e-8 * double(window.kernel_height + window.kernel_width + 2) * magnitude / count};
}

TEST_P(Reductions, PoolingTakesSlicesAndLargeWindows) {
  ForSeeds(100, [&](Random& random) {
    const auto [channels, height, width] = ChannelsHeightAndWidth(random);
    const size_t batch = random.Between(1, 2), stride = random.OneIn(2) ? 1 : random.Between(2, 3);
    const size_t down = random.Between(0, 3), across = random.Between(0, 3);
    const auto layout = kiln_layout(random.Between(0, 1));
    kiln_f32_pooling_args args = {
        sizeof args,
        kiln_pooling(random.Between(0, 1)),
        layout,
        batch,
        height,
        width,
        channels,
        {2 * down + 1, 2 * across + 1, stride, stride, 0, 0, down, across, down, across},
        false,
        random.OneIn(2)};
    size_t rows = 0, columns = 0;
    ASSERT_OK(kiln_f32_pooling_output_size(&args, &rows, &columns));
    ASSERT_EQ(rows, (height - 1) / stride + 1);
    ASSERT_EQ(columns, (width - 1) / stride + 1);
    const Images input(layout, batch, channels, height * width, random),
        output(layout, batch, channels, rows * columns, random);
    Spoil(input.values, random);
    args.input = input.values.data();
    args.output = output.values.data();
    args.input_channel_stride = input.stride;
    args.output_channel_stride = output.stride;
    std::vector<Answer> answers = Untouched(output.values);
    for (size_t i = 0; i < batch * channels * output.pixels; i++) {
      const size_t plane = i / output.pixels, pixel = i % output.pixels;
      answers[output.At(plane / channels, plane % channels, pixel)] =
          PoolWindow(args, input, plane, pixel / columns * stride, pixel % columns * stride);
    }
    Check(kiln_f32_pooling, args, answers, random);
  });
}

// ---- Bad arguments

class ReductionArguments : public testing::Test {
 protected:
  // What every operator refuses. `count` multiplies the size of both tensors, and 0 empties them.
  template <typename Args>
  void CheckCommon(Trial<Args>& args, size_t& count) {
    const size_t given = count;
    EXPECT_REFUSED(args.size = 0, "args.size is 0");
    EXPECT_REFUSED(args.input = nullptr, "input is NULL");
    EXPECT_REFUSED(args.output = nullptr, "output is NULL");
    EXPECT_REFUSED(args.input = output + 1, "must not overlap output");
    EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run");
    EXPECT_REFUSED(count = SIZE_MAX / 4 + 2, "overflows");
    count = 0;
    args.input = nullptr;
    EXPECT_EQ(args(), KILN_OK);
    EXPECT_EQ(std::count(output, output + 32, 0.0f), 32) << "a refused call wrote";
    count = given;
    EXPECT_EQ(args(), KILN_OK);
    EXPECT_NE(output[0], 0);
  }

  template <typename Args>
  void CheckImages(Trial<Args>& args) {
    EXPECT_REFUSED(SetEnum(args.layout, 2), "layout is 2");
    EXPECT_REFUSED(args.input_channel_stride = 1, "input_channel_stride is 1");
    EXPECT_REFUSED(args.output_channel_stride = 1, "output_channel_stride is 1");
    EXPECT_REFUSED(args.output_channel_stride = SIZE_MAX, "overflows");
    CheckCommon(args, args.batch);
  }

  template <typename Args>
  void CheckWeights(Trial<Args>& args) {
    EXPECT_REFUSED(args.epsilon = -1, "epsilon is -1");
    EXPECT_REFUSED(args.epsilon = INFINITY, "epsilon is inf");
    EXPECT_REFUSED(args.scale = output, "scale (");
    EXPECT_REFUSED(args.bias = output, "bias (");
  }

  const float input[32] = {1, 2, 3, 4};
  float output[32] = {};
};

TEST_F(ReductionArguments, OfReduce) {
  size_t sizes[] = {4, 2};
  Trial args(kiln_f32_reduce,
             {sizeof(kiln_f32_reduce_args), KILN_REDUCE_SUM, input, {2, sizes}, 2, output});
  EXPECT_REFUSED(SetEnum(args.reduction, 3), "reduction is 3");
  EXPECT_REFUSED(args.axes = 4, "axes is 0x4");
  EXPECT_REFUSED(args.shape.rank = 9, "rank of input is 9");
  EXPECT_REFUSED(args.shape.sizes = nullptr, "sizes of input are NULL");
  CheckCommon(args, sizes[0]);
}

TEST_F(ReductionArguments, OfLayerNorm) {
  Trial args(kiln_f32_layer_norm,
             {sizeof(kiln_f32_layer_norm_args), false, 2, 4, input, nullptr, nullptr, output});
  EXPECT_REFUSED(args.input_stride = 3, "input_stride is 3");
  EXPECT_REFUSED(args.output_stride = 3, "output_stride is 3");
  EXPECT_REFUSED((args.input = output, args.output_stride = 5), "unless they are the same");
  CheckWeights(args);
  CheckCommon(args, args.rows);
}

TEST_F(ReductionArguments, OfGroupNorm) {
  Trial args(kiln_f32_group_norm, {sizeof(kiln_f32_group_norm_args), KILN_NHWC, 1, 4, 3, 2, input,
                                   nullptr, nullptr, output});
  EXPECT_REFUSED(args.groups = 3, "groups is 3");
  EXPECT_REFUSED(args.activations.count = 5, "activations.count is 5");
  CheckWeights(args);
  CheckImages(args);
}

TEST_F(ReductionArguments, OfResize) {
  Trial args(kiln_f32_resize2d, {.size = sizeof(kiln_f32_resize2d_args),
                                 .batch = 1,
                                 .channels = 2,
                                 .height = 2,
                                 .width = 2,
                                 .output_height = 3,
                                 .output_width = 3,
                                 .input = input,
                                 .output = output});
  EXPECT_REFUSED(SetEnum(args.mode, 2), "mode is 2");
  EXPECT_REFUSED(SetEnum(args.coordinates, 7), "coordinates is 7");
  EXPECT_REFUSED(SetEnum(args.rounding, -1), "rounding is -1");
  EXPECT_REFUSED(args.height = 0, "height is 0 and output_height is 3");
  EXPECT_REFUSED(args.width = SIZE_MAX, "it must be at most 16777216");
  EXPECT_REFUSED(args.output_height = (1 << 24) + 1, "output_height is 16777217");
  EXPECT_REFUSED(args.scale_width = -2, "scale_width is -2");
  EXPECT_REFUSED(args.scale_height = NAN, "scale_height is nan");
  EXPECT_REFUSED((args.coordinates = KILN_TF_CROP_AND_RESIZE, args.crop_right = INFINITY),
                 "crop_right is inf");
  CheckImages(args);
}

TEST_F(ReductionArguments, OfPooling) {
  Trial args(kiln_f32_pooling, {.size = sizeof(kiln_f32_pooling_args),
                                .batch = 1,
                                .height = 2,
                                .width = 2,
                                .channels = 2,
                                .input = input,
                                .output = output});
  EXPECT_REFUSED(args.window.kernel_width = 3, "width is 2, or 2 with padding");
  CheckImages(args);
}

}  // namespace
