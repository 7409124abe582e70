// kiln_f32_conv2d and the operators made from its kernels: results, plans and refusals.
#include <array>
#include <cstdlib>

#include "conv_case.h"

namespace {

using Residual = ConvCase::Residual;

constexpr kiln_clamp kRelu = {0, INFINITY};

double ErrorBound(const kiln_f32_conv2d_desc& desc, size_t tile) {
  return tile == 0 || (desc.kernel_height == 3 && (tile == 2 || tile == 4)) ? 1e-5 : 5e-5;
}

// Draws the optional fields and an input size, then checks the error and that neither the thread
// count nor the batch size changes a bit.
void CheckRandomly(const kiln_table* table, kiln_f32_conv2d_desc shape, size_t largest,
                   Random& random) {
  shape.layout = random.OneIn(2) ? KILN_NHWC : KILN_NCHW;
  shape.weight_layout = random.OneIn(3) ? KILN_OHWI : KILN_OIHW;
  shape.block = random.OneIn(2) ? random.Between(1, 20) : 0;
  shape.height = random.Between(0, 40);
  shape.width = random.Between(0, 40);
  const kiln_clamp clamp = {-2, random.OneIn(2) ? INFINITY : 3};
  shape.clamp = random.OneIn(2) ? &clamp : nullptr;
  const auto size = [&](size_t kernel, size_t dilation, size_t pads) {
    const size_t reach = (kernel - 1) * dilation + 1;
    return (reach > pads ? reach - pads : 1) + random.Between(0, largest);
  };
  const size_t height =
      size(shape.kernel_height, shape.dilation_height, shape.pad_top + shape.pad_bottom);
  const size_t width =
      size(shape.kernel_width, shape.dilation_width, shape.pad_left + shape.pad_right);
  const size_t batch = random.OneIn(3) ? random.Between(2, 3) : 1;
  ConvCase test(shape, batch, height, width, random);
  if (random.OneIn(4)) test.desc.bias = nullptr;
  SCOPED_TRACE(test.Describe());

  const Conv conv = MakeConv(table, test.desc);
  const auto residual = static_cast<Residual>(random.Between(0, 2));
  const std::vector<float> got = test.Run(conv, residual);
  std::vector<double> answer = test.Answer(residual, false);
  double largest_sum = 1;  // the clamp hides it, but rounding errors follow it
  double error = 0;
  for (size_t i = 0; i < answer.size(); i++) {
    largest_sum = std::max(largest_sum, std::fabs(answer[i]));
    if (shape.clamp) answer[i] = std::clamp<double>(answer[i], clamp.min, clamp.max);
    error = std::isfinite(got[i]) ? std::max(error, std::fabs(got[i] - answer[i])) : INFINITY;
  }
  ASSERT_LE(error / largest_sum,
            ErrorBound(shape, kiln_f32_conv2d_plan(conv.get())->winograd_tile));
  ASSERT_TRUE(test.Run(conv, residual, random.Between(2, 9)) == got) << "threads changed the bits";
  const std::vector<float> last = test.Run(conv, residual, random.Between(1, 3), batch - 1, 1);
  ASSERT_TRUE(std::equal(last.rbegin(), last.rend(), got.rbegin())) << "the batch changed the bits";
}

void DrawPadding(kiln_f32_conv2d_desc& desc, size_t most, Random& random) {
  for (size_t* pad : {&desc.pad_top, &desc.pad_left, &desc.pad_bottom, &desc.pad_right})
    *pad = random.Between(0, most);
}

class Convolution : public CeilingTest {};
FOR_EACH_CEILING(Convolution);

TEST_P(Convolution, AnyAttributes) {
  Random random(1);
  for (size_t i = 0; i < Draws(150) && !HasFailure(); i++) {
    const size_t groups = random.OneIn(2) ? 1 : random.Between(2, 9);
    const size_t most = groups == 1 ? 20 : random.OneIn(2) ? 1 : 4;
    kiln_f32_conv2d_desc desc = Layer(groups * random.Between(1, most),
                                      groups * random.Between(1, groups == 1 ? 40 : 5), 0, 1);
    desc.groups = groups;
    for (size_t* kernel : {&desc.kernel_height, &desc.kernel_width}) *kernel = random.Between(1, 5);
    for (size_t* step :
         {&desc.stride_height, &desc.stride_width, &desc.dilation_height, &desc.dilation_width}) {
      *step = random.OneIn(2) ? 1 : random.Between(2, 3);
    }
    DrawPadding(desc, 5, random);
    CheckRandomly(table(), desc, 14, random);
  }
}

TEST_P(Convolution, StridesDilationsAndPaddingsUpToTheirLimit) {
  Random random(12);
  for (size_t i = 0; i < Draws(60) && !HasFailure(); i++) {
    const size_t groups = random.Between(1, 3);
    kiln_f32_conv2d_desc desc = Layer(groups * random.Between(1, 2), groups * random.Between(1, 3),
                                      0, random.Between(1, 3));
    desc.groups = groups;
    const size_t far = size_t{1} << random.Between(4, 16);
    for (size_t* step : {&desc.stride_height, &desc.stride_width})
      *step = far - random.Between(0, 2);
    for (size_t* step : {&desc.dilation_height, &desc.dilation_width}) {
      *step = random.OneIn(2) ? 1 : far - random.Between(0, 2);
    }
    for (size_t* pad : {&desc.pad_top, &desc.pad_left, &desc.pad_bottom, &desc.pad_right}) {
      *pad = far - random.Between(0, 2);
    }
    CheckRandomly(table(), desc, 9, random);
  }
}

TEST_P(Convolution, Pointwise) {
  Random random(2);
  for (size_t i = 0; i < Draws(40) && !HasFailure(); i++) {
    const size_t groups = random.OneIn(4) ? 3 : 1;
    kiln_f32_conv2d_desc desc =
        Layer(groups * random.Between(1, 30), groups * random.Between(1, 70), 0, 1);
    desc.groups = groups;
    CheckRandomly(table(), desc, 16, random);
  }
}

TEST_P(Convolution, Depthwise) {
  Random random(3);
  for (size_t i = 0; i < Draws(100) && !HasFailure(); i++) {
    const bool large = i % 25 == 0;  // several pieces, windows and shares of one plane
    const size_t channels = random.Between(1, large ? 2 : 24);
    const size_t kernel = 2 * random.Between(1, large ? 1 : 3) + 1;
    kiln_f32_conv2d_desc desc =
        Layer(channels, channels * (random.OneIn(4) ? random.Between(2, 6) : 1), 0, kernel,
              random.Between(1, 2));
    desc.groups = channels;
    DrawPadding(desc, kernel / 2, random);
    CheckRandomly(table(), desc, large ? 400 : 28, random);
  }
}

TEST_P(Convolution, EveryWinogradTile) {
  Random random(4);
  for (size_t kernel = 2; kernel <= 7; kernel++) {
    for (size_t tile = 2; tile + kernel <= 9; tile++) {
      for (size_t i = 0; i < Draws(3) && !HasFailure(); i++) {
        kiln_f32_conv2d_desc desc = Layer(random.Between(1, 18), random.Between(1, 34), 0, kernel);
        DrawPadding(desc, kernel, random);
        desc.winograd_tile = tile;
        CheckRandomly(table(), desc, 14, random);
      }
    }
  }
}

TEST_P(Convolution, ImagesWiderThanAStagingWindow) {
  Random random(5);
  for (const size_t tile : {0, 4}) {
    kiln_f32_conv2d_desc desc = Layer(4, 8, 0, 3);
    desc.layout = KILN_NCHW;
    desc.algorithm = tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
    desc.winograd_tile = tile;
    const ConvCase test(desc, 1, 9, 6001, random);
    const Conv conv = MakeConv(table(), test.desc);
    const std::vector<float> got = test.Run(conv, Residual::kInPlace);
    EXPECT_LE(RelativeError(got.data(), test.Answer(Residual::kInPlace)), 1e-5);
    EXPECT_TRUE(test.Run(conv, Residual::kInPlace, 7) == got);
  }
}

// Prints the figures in docs/numerics.md.
// Packing, blocks and scratch memory follow the tile, and a pin or a profile may bring any tile.
TEST(PinnedConvolution, FollowsTheTileOfItsKernel) {
  Random random(13);
  for (size_t i = 0; i < kiln_kernel_count() && !HasFailure(); i++) {
    const kiln_kernel* kernel = kiln_kernel_at(i);
    if (!kiln_kernel_supported(kernel)) continue;
    const size_t* keys = kiln_table_find_operation(nullptr, kernel->operation)->keys;
    kiln_f32_conv2d_desc desc = Layer(random.Between(2, 9), random.Between(17, 70), 0, 1);
    if (kiln_as_f32_dwconv_chw(kernel) || kiln_as_f32_dwconv_hwc(kernel)) {
      const size_t channels = random.Between(2, kiln_as_f32_dwconv_chw(kernel) ? 7 : 70);
      desc = Layer(channels, channels, 0, keys[0] ? keys[0] : 4, keys[1] ? keys[1] : 3);
      desc.groups = channels;
    } else if (kiln_as_f32_igemm(kernel)) {
      desc = Layer(desc.input_channels, desc.output_channels, 0, 3, 2);
    } else if (!kiln_as_f32_gemm(kernel) && !kiln_as_f32_gemm_chw(kernel)) {
      continue;
    }
    SCOPED_TRACE(kernel->name);
    const Table table = MakeTable({.pins = kernel->name});
    for (int draw = 0; draw < 4; draw++) CheckRandomly(table.get(), desc, 12, random);
    if (!kiln_as_f32_gemm(kernel)) continue;
    desc = Layer(desc.input_channels, desc.output_channels, 0, 3);
    desc.winograd_tile = 4;
    CheckRandomly(table.get(), desc, 20, random);
  }
}

TEST(Winograd, MeetsItsBoundsAt512Channels) {
  Random random(6);
  for (size_t kernel = 2; kernel <= 7; kernel++) {
    ConvCase test(Layer(512, 4, 14, kernel), 1, 14, 14, random);
    const std::vector<double> answer = test.Answer(Residual::kNone);
    std::printf("kernel %zu:", kernel);
    for (size_t tile = 0; tile + kernel <= 9; tile += tile == 0 ? 2 : 1) {
      test.desc.algorithm = tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
      test.desc.winograd_tile = tile;
      const double error =
          RelativeError(test.Run(MakeConv(nullptr, test.desc), Residual::kNone).data(), answer);
      std::printf("  tile %zu %.1e", tile, error);
      EXPECT_LE(error, ErrorBound(test.desc, tile)) << test.Describe();
    }
    std::printf("\n");
  }
}

TEST(Winograd, MeetsItsBoundsWithStridesAndLinesAt512Channels) {
  Random random(14);
  for (const auto& [height, width, stride] :
       {std::array<size_t, 3>{3, 3, 2}, {7, 7, 2}, {1, 7, 1}, {1, 31, 1}}) {
    kiln_f32_conv2d_desc desc = Layer(512, 4, 14, width, stride);
    desc.kernel_height = height;
    desc.pad_top = desc.pad_bottom = height / 2;
    ConvCase test(desc, 1, height == 1 ? 2 : 14 * stride, 28, random);
    const std::vector<double> answer = test.Answer(Residual::kNone);
    const size_t largest =
        kiln_f32_conv2d_plan(MakeConv(nullptr, test.desc).get())->largest_winograd_tile;
    std::printf("kernel %zux%zu stride %zu:", height, width, stride);
    for (size_t tile = 2; tile <= largest; tile++) {
      test.desc.winograd_tile = tile;
      const double error =
          RelativeError(test.Run(MakeConv(nullptr, test.desc), Residual::kNone).data(), answer);
      std::printf("  tile %zu %.1e", tile, error);
      EXPECT_LE(error, ErrorBound(test.desc, tile)) << test.Describe();
    }
    std::printf("\n");
  }
}

std::vector<float> Convolve(const kiln_table* table, const kiln_f32_conv2d_desc& desc,
                            const std::vector<float>& input, size_t outputs) {
  std::vector<float> output(outputs);
  const kiln_f32_conv2d_args args = {1,       desc.height,  desc.width, input.data(),
                                     nullptr, output.data()};
  EXPECT_EQ(kiln_f32_conv2d_run(MakeConv(table, desc).get(), &args), KILN_OK) << kiln_last_error();
  return output;
}

TEST_P(Convolution, KnownAnswers) {
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    const float counting[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    kiln_f32_conv2d_desc column = Layer(1, 1, 1, 3);
    column.layout = layout;
    column.height = 2;
    column.weights = counting;
    EXPECT_EQ(Convolve(table(), column, {1, 2}, 2), (std::vector<float>{21, 12}));

    const std::vector<float> ones(16, 1);
    kiln_f32_conv2d_desc same = Layer(1, 1, 4, 3, 2);
    same.layout = layout;
    same.pad_top = same.pad_left = 0;
    same.weights = ones.data();
    EXPECT_EQ(Convolve(table(), same, ones, 4), (std::vector<float>{9, 6, 6, 4}));

    kiln_f32_conv2d_desc identity = Layer(1, 1, 1, 1);
    identity.layout = layout;
    identity.width = 3;
    identity.weights = ones.data();
    identity.clamp = &kRelu;
    const std::vector<float> rectified = Convolve(table(), identity, {NAN, -1, INFINITY}, 3);
    EXPECT_TRUE(std::isnan(rectified[0]) && rectified[1] == 0 && rectified[2] == INFINITY);
  }
}

// Each rounding of such a sum errs the same way. A bias may be far larger than all the terms.
TEST_P(Convolution, LongSumsOfEqualTermsMeetTheBound) {
  const std::vector<float> ones(16 * 99 * 99, 1);
  const auto check = [&](kiln_f32_conv2d_desc desc, size_t pixels, float bias) {
    const size_t terms = desc.input_channels / desc.groups * desc.kernel_height * desc.kernel_width;
    const std::vector<float> weights(terms * desc.output_channels,
                                     1.0f / static_cast<float>(terms));
    const std::vector<float> biases(desc.output_channels, bias);
    desc.pad_top = desc.pad_left = desc.pad_bottom = desc.pad_right = 0;
    desc.weights = weights.data();
    desc.bias = biases.data();
    desc.algorithm = KILN_CONV_DIRECT;
    for (const float sum : Convolve(table(), desc, ones, pixels * desc.output_channels)) {
      ASSERT_NEAR(sum, 1 + bias, 1e-5 * (1 + bias)) << terms << " terms";
    }
  };
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    const auto in_layout = [&](kiln_f32_conv2d_desc desc) { return desc.layout = layout, desc; };
    for (const float bias : {0.0f, 1024.0f}) {
      check(in_layout(Layer(512, 1, 7, 7)), 1, bias);
      check(in_layout(Layer(512, 9, 7, 7)), 1, bias);
      for (const size_t channels : {160, 500, 25088}) {
        check(in_layout(Layer(channels, 9, 2, 1)), 4, bias);
      }
    }
  }
  kiln_f32_conv2d_desc blur = Layer(16, 16, 99, 99);
  blur.groups = 16;
  check(blur, 1, 0);
}

TEST_P(Convolution, SumsInSeveralBlocks) {
  Random random(13);
  for (const size_t kernel : {1, 1, 3, 3}) {
    kiln_f32_conv2d_desc desc =
        Layer(random.Between(520, 1100) / kernel / kernel, random.Between(9, 20), 0, kernel);
    desc.algorithm = KILN_CONV_DIRECT;
    CheckRandomly(table(), desc, 5, random);
  }
}

TEST_P(Convolution, FourToTwentyFourAndSixteenToSixteenChannels) {
  Random random(7);
  for (const auto& [inputs, outputs] : {std::pair{4, 24}, {16, 16}}) {
    for (const auto algorithm : {KILN_CONV_DIRECT, KILN_CONV_WINOGRAD}) {
      ConvCase test(Layer(inputs, outputs, 13, 3), 1, 13, 13, random);
      test.desc.algorithm = algorithm;
      const std::vector<float> got = test.Run(MakeConv(table(), test.desc), Residual::kNone);
      EXPECT_LE(RelativeError(got.data(), test.Answer(Residual::kNone)), 5e-5);
    }
  }
}

// An output of exactly 0 shows that they were flushed, which is what keeps the speed normal.
TEST_P(Convolution, FlushesSubnormalWeights) {
  const std::vector<float> weights(size_t{8} * 8 * 9, 1e-41f);
  const std::vector<float> input(size_t{8} * 6 * 6, 1e30f);
  for (int variant = 0; variant < 8; variant++) {
    kiln_f32_conv2d_desc desc = Layer(8, 8, 6, variant / 2 == 0 ? 1 : 3);
    desc.layout = variant % 2 ? KILN_NCHW : KILN_NHWC;
    desc.groups = variant / 2 == 1 ? 8 : 1;
    desc.algorithm = variant / 2 == 2 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
    desc.weights = weights.data();
    EXPECT_EQ(Convolve(table(), desc, input, input.size()), std::vector<float>(input.size(), 0))
        << variant;
  }
  volatile float subnormal = 1e-41f;
  EXPECT_NE(subnormal * 2, 0) << "the floating-point mode changed";
}

TEST_P(Convolution, KeepsNanInsideItsWindowOrTile) {
  Random random(8);
  for (int variant = 0; variant < 6; variant++) {
    kiln_f32_conv2d_desc desc = Layer(3, 3, 12, 3);
    desc.layout = variant % 2 ? KILN_NCHW : KILN_NHWC;
    desc.groups = variant / 2 == 0 ? 3 : 1;
    desc.algorithm = variant / 2 == 2 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
    desc.winograd_tile = variant / 2 == 2 ? 4 : 0;
    const ConvCase test(desc, 1, 12, 12, random);
    test.input[test.input.size() - 1] = NAN;
    const std::vector<float> got = test.Run(MakeConv(table(), test.desc), Residual::kNone);
    const auto spoilt =
        std::count_if(got.begin(), got.end(), [](float x) { return std::isnan(x); });
    const int window = desc.groups == 3 ? 4 : 12;
    EXPECT_GE(spoilt, window) << variant;
    EXPECT_LE(spoilt, desc.winograd_tile != 0 ? 4 * 4 * 3 : window) << variant;
  }
}

TEST_P(Convolution, FullyConnected) {
  Random random(9);
  for (const size_t batch : {1, 5}) {
    const ConvCase test(Layer(300, 1000, 1, 1), batch, 1, 1, random);
    const kiln_f32_fully_connected_desc desc = {batch, 300, 1000, test.weights.data(),
                                                test.bias.data()};
    kiln_f32_fully_connected* layer = nullptr;
    ASSERT_OK(kiln_f32_fully_connected_create(table(), &desc, &layer));
    const Guarded<float> output(batch * 1000, true);
    const kiln_threads threads = BackwardThreads(3);
    const kiln_f32_fully_connected_args args = {batch, test.input.data(), test.residual.data(),
                                                output.data(), &threads};
    EXPECT_EQ(kiln_f32_fully_connected_run(layer, &args), KILN_OK);
    EXPECT_STREQ(kiln_f32_fully_connected_plan(layer)->kernels[0]->signature, "f32_gemm");
    kiln_f32_fully_connected_destroy(layer);
    EXPECT_LE(RelativeError(output.data(), test.Answer(Residual::kApart)), 1e-5);
  }
}

TEST_P(Convolution, Transposition) {
  Random random(10);
  for (int i = 0; i < 20; i++) {
    const size_t batch = random.Between(1, 3);
    const size_t channels = random.Between(1, 40);
    const size_t pixels = 3 * random.Between(1, 300);
    const Guarded<float> planar(batch * channels * pixels, random);
    const Guarded<float> interleaved(planar.size(), random);
    const Guarded<float> back(planar.size(), random);
    const kiln_threads threads = BackwardThreads(random.Between(1, 4));
    const kiln_f32_transpose_args there = {KILN_NCHW,  batch,         channels,           3,
                                           pixels / 3, planar.data(), interleaved.data(), &threads};
    ASSERT_OK(kiln_f32_transpose(table(), &there));
    for (size_t at = 0; at < planar.size(); at++) {
      ASSERT_EQ(planar[at], interleaved[(at / pixels / channels * pixels + at % pixels) * channels +
                                        at / pixels % channels]);
    }
    const kiln_f32_transpose_args home = {KILN_NHWC,          batch,       channels, 3, pixels / 3,
                                          interleaved.data(), back.data(), &threads};
    ASSERT_OK(kiln_f32_transpose(table(), &home));
    ASSERT_TRUE(back.Copy() == planar.Copy());
  }
}

// Runs tasks one by one, and notes which of them changes each byte of a workspace.
struct WorkspaceWatch {
  std::vector<uint8_t> bytes;
  std::vector<int> writers;

  static void Run(void* pool, void (*task)(void*, size_t), void* context, size_t tasks) {
    auto& watch = *static_cast<WorkspaceWatch*>(pool);
    EXPECT_EQ(tasks, 2u);
    for (size_t index = 0; index < tasks; index++) {
      std::fill(watch.bytes.begin(), watch.bytes.end(), 0xFF);
      task(context, index);
      for (size_t i = 0; i < watch.bytes.size(); i++) watch.writers[i] += watch.bytes[i] != 0xFF;
    }
  }
};

TEST(Workspace, HoldsEachThreadApartAtAnyAlignment) {
  Random random(11);
  kiln_f32_conv2d_desc desc = Layer(1, 1, 64, 3);  // with a residual, it fills its scratch memory
  desc.layout = KILN_NCHW;
  const ConvCase test(desc, 4, 64, 64, random);
  const Conv conv = MakeConv(nullptr, test.desc);
  WorkspaceWatch watch;
  const kiln_threads threads = {2, &watch, WorkspaceWatch::Run};
  kiln_f32_conv2d_args args = {
      4,       64, 64,      test.input.data(), test.residual.data(), test.residual.data(),
      nullptr, 0,  &threads};
  ASSERT_OK(kiln_f32_conv2d_workspace_size(conv.get(), &args, &args.workspace_size));
  watch.bytes.resize(args.workspace_size + 128);
  for (size_t offset = 0; offset < 64; offset += 7) {
    watch.writers.assign(watch.bytes.size(), 0);
    args.workspace = &watch.bytes[offset];
    ASSERT_OK(kiln_f32_conv2d_run(conv.get(), &args));
    int* given = &watch.writers[offset];
    EXPECT_EQ(*std::max_element(given, given + args.workspace_size), 1);
    std::fill_n(given, args.workspace_size, 0);
    EXPECT_EQ(std::ranges::max(watch.writers), 0) << "written outside, at offset " << offset;
  }
}

class Planner : public testing::Test {
 protected:
  kiln_status Create(kiln_f32_conv2d_desc desc) {
    weights_.resize(desc.input_channels * desc.output_channels * desc.kernel_height *
                    desc.kernel_width);
    desc.weights = weights_.data();
    kiln_f32_conv2d* conv = nullptr;
    const kiln_status status = kiln_f32_conv2d_create(nullptr, &desc, &conv);
    conv_ = {conv, kiln_f32_conv2d_destroy};
    return status;
  }
  const kiln_conv2d_plan& plan() const { return *kiln_f32_conv2d_plan(conv_.get()); }
  size_t Workspace(size_t size) const {
    const kiln_f32_conv2d_args args = {1, size, size};
    size_t bytes = 0;
    EXPECT_EQ(kiln_f32_conv2d_workspace_size(conv_.get(), &args, &bytes), KILN_OK);
    return bytes;
  }

 private:
  std::vector<float> weights_;
  Conv conv_;
};

TEST_F(Planner, TakesWinogradForBillionsOfProductsUnlessMemoryIsCapped) {
  kiln_f32_conv2d_desc desc = Layer(512, 512, 56, 3);
  ASSERT_OK(Create(desc));
  EXPECT_GE(plan().winograd_tile, 4u);
  EXPECT_STREQ(plan().reason, "cost model");
  EXPECT_LT(Workspace(560), size_t{16} << 20);
  desc.max_packed_bytes = 18 << 20;
  ASSERT_OK(Create(desc));
  EXPECT_EQ(plan().winograd_tile, 2u);
  EXPECT_LE(plan().packed_bytes, desc.max_packed_bytes);
  desc.max_packed_bytes = 10 << 20;
  ASSERT_OK(Create(desc));
  EXPECT_EQ(plan().algorithm, KILN_CONV_DIRECT);
  desc.max_packed_bytes = 1 << 20;
  EXPECT_TRUE(Refused(Create(desc), "max_packed_bytes is 1048576", KILN_UNSUPPORTED));
}

TEST_F(Planner, TakesDirectWhereTransformsWouldCostMore) {
  ASSERT_OK(Create(Layer(1, 32, 112, 3)));
  EXPECT_EQ(plan().algorithm, KILN_CONV_DIRECT);
}

TEST_F(Planner, ObeysWhatIsForced) {
  kiln_f32_conv2d_desc desc = Layer(32, 32, 28, 3);
  desc.winograd_tile = 2;
  desc.block = 7;
  ASSERT_OK(Create(desc));
  EXPECT_EQ(plan().algorithm, KILN_CONV_WINOGRAD);
  EXPECT_EQ(plan().block, 7u);
  EXPECT_STREQ(plan().kernels[2]->operation, "f32_winograd_output_m2r3");
  EXPECT_STREQ(plan().reason, "forced");
}

TEST_F(Planner, SaysWhyWinogradCannotApply) {
  const auto refused = [&](auto change, const char* words) {
    kiln_f32_conv2d_desc desc = Layer(4, 4, 8, 3);
    desc.algorithm = KILN_CONV_WINOGRAD;
    change(desc);
    return Refused(Create(desc), words, KILN_UNSUPPORTED);
  };
  EXPECT_TRUE(refused([](auto& d) { d.stride_height = d.stride_width = 3; }, "stride"));
  EXPECT_TRUE(refused([](auto& d) { d.groups = 4; }, "groups"));
  EXPECT_TRUE(refused([](auto& d) { d.winograd_tile = 7; }, "winograd_tile is 7"));
}

TEST_F(Planner, WorkspaceDoesNotGrowWithTheImage) {
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    for (const size_t stride : {1, 2}) {
      kiln_f32_conv2d_desc desc = Layer(64, 64, 224, 3, stride);
      desc.layout = layout;
      ASSERT_OK(Create(desc));
      EXPECT_LT(Workspace(224), size_t{16} << 20);
      EXPECT_LE(Workspace(2240), 3 * Workspace(224));
    }
  }
}

TEST_F(Planner, LogsOneLineWhenAsked) {
#if defined(__wasm__) || defined(_WIN32)
  GTEST_SKIP() << "it needs POSIX to set a variable and to capture what is printed";
#else
  setenv("KILN_LOG", "1", 1);
  testing::internal::CaptureStderr();
  const kiln_status status = Create(Layer(8, 16, 20, 3, 2));
  unsetenv("KILN_LOG");
  const std::string log = testing::internal::GetCapturedStderr();
  ASSERT_OK(status);
  EXPECT_TRUE(
      log.starts_with("kiln: conv2d nhwc input=20x20 channels=8x16 groups=1 kernel=3x3 stride=2x2 "
                      "dilation=1x1 pad=1,1,1,1 -> direct"))
      << log;
  EXPECT_NE(log.find(plan().kernels[0]->name), std::string::npos);
  EXPECT_EQ(log.find('\n'), log.size() - 1);
#endif
}

}  // namespace
