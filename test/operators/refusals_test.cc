// Random valid arguments with one field spoilt: the call is refused, the message names the field,
// and no output changes.
#include "conv_methods.h"

namespace {

constexpr size_t kFloats = 1 << 14;  // more than any tensor below
constexpr int kRounds = 40;

template <typename Args>
struct Spoiler {
  const char* named;  // in the message
  void (*spoil)(Args& args, Random& random);
};
#define SPOIL(named, ...) {named, [](auto& a, [[maybe_unused]] Random& random) { __VA_ARGS__; }}

// So large that four bytes for each overflow, whether or not the product wraps round to little.
size_t Huge(Random& random) {
  const size_t top = SIZE_MAX / 2 + 1;
  const size_t sizes[] = {SIZE_MAX, SIZE_MAX - random.Between(1, 9), top, top + 1, top / 2,
                          top / 4};
  return sizes[random.Between(0, std::size(sizes) - 1)];
}

// Through its bytes, since C++ forbids such a value where C allows it.
template <typename Enum>
void SetUnknown(Enum& field, Enum last, Random& random) {
  const int values[] = {last + 1, -1, INT32_MAX, INT32_MIN};
  std::memcpy(&field, &values[random.Between(0, 3)], sizeof field);
}

const kiln_clamp* WrongClamp(Random& random) {
  static const kiln_clamp clamps[] = {{1, 0}, {NAN, 1}, {0, NAN}, {INFINITY, -INFINITY}};
  return &clamps[random.Between(0, 3)];
}

constexpr kiln_threads kThreadsWithoutRun = {2, nullptr, nullptr};

kiln_layout AnyLayout(Random& random) { return random.OneIn(2) ? KILN_NHWC : KILN_NCHW; }

class Refusals : public testing::Test {
 protected:
  // `draw` gives valid arguments, which is checked too, or the refusals would prove nothing.
  template <typename Args>
  void Check(auto draw, auto call, std::initializer_list<Spoiler<Args>> spoilers) {
    EXPECT_TRUE(Refused(call(static_cast<const Args*>(nullptr)), "is NULL"));
    for (int round = 0; round < kRounds && !HasFailure(); round++) {
      const Args valid = draw();
      ASSERT_OK(call(&valid));
      const std::vector<float> before = memory_.Copy();
      for (const Spoiler<Args>& spoiler : spoilers) {
        Args args = valid;
        spoiler.spoil(args, random_);
        EXPECT_TRUE(Refused(call(&args), spoiler.named))
            << "spoiler " << &spoiler - spoilers.begin() << " of " << spoiler.named;
      }
      ASSERT_EQ(std::memcmp(before.data(), memory_.data(), before.size() * sizeof(float)), 0);
    }
  }

  size_t Size() { return random_.Between(2, 6); }

  Random random_{1};
  Guarded<float> memory_{20 * kFloats, random_};
  const float* input_ = &memory_[kFloats];
  float* output_ = &memory_[3 * kFloats];
  const float* residual_ = &memory_[5 * kFloats];
};

TEST_F(Refusals, Scale) {
  using Args = kiln_f32_scale_args;
  Check<Args>([&] { return Args{Size(), Size(), Size(), input_, input_, input_, output_}; },
              [](auto args) { return kiln_f32_scale(nullptr, args); },
              {SPOIL("input", a.input = nullptr), SPOIL("output", a.output = nullptr),
               SPOIL("outer", a.outer = Huge(random)), SPOIL("channels", a.channels = Huge(random)),
               SPOIL("inner", a.inner = Huge(random)), SPOIL("clamp", a.clamp = WrongClamp(random)),
               SPOIL("threads.run", a.threads = &kThreadsWithoutRun),
               SPOIL("overlap", a.input = a.output + a.outer * a.channels * a.inner - 1),
               SPOIL("overlap", a.input = a.output - (a.outer * a.channels * a.inner - 1)),
               SPOIL("scale", a.scale = a.output - (a.channels - 1)),
               SPOIL("bias", a.bias = a.output + a.outer * a.channels * a.inner - 1)});
}

TEST_F(Refusals, Image) {
  using Args = kiln_f32_image_to_tensor_args;
  const auto draw = [&] {
    return Args{.pixels = reinterpret_cast<const uint8_t*>(input_),
                .width = Size(),
                .height = Size(),
                .row_stride = random_.OneIn(2) ? 0u : 32u,
                .format = static_cast<kiln_pixel_format>(random_.Between(KILN_GRAY, KILN_BGRA)),
                .layout = AnyLayout(random_),
                .output = output_};
  };
  Check<Args>(draw, [](auto args) { return kiln_f32_image_to_tensor(nullptr, args); },
              {SPOIL("pixels", a.pixels = nullptr), SPOIL("output", a.output = nullptr),
               SPOIL("width", a.width = Huge(random)), SPOIL("height", a.height = Huge(random)),
               SPOIL("row_stride", a.row_stride = a.width - 1),
               SPOIL("row_stride", a.format = KILN_RGB, a.row_stride = 3 * a.width - 1),
               SPOIL("row_stride", a.height = 5, a.row_stride = Huge(random)),
               SPOIL("format", SetUnknown(a.format, KILN_BGRA, random)),
               SPOIL("order", SetUnknown(a.order, KILN_ORDER_BGR, random)),
               SPOIL("layout", SetUnknown(a.layout, KILN_NCHW, random)),
               SPOIL("threads.run", a.threads = &kThreadsWithoutRun),
               SPOIL("overlap", a.pixels = reinterpret_cast<const uint8_t*>(a.output) - a.width)});
}

TEST_F(Refusals, Transposition) {
  using Args = kiln_f32_transpose_args;
  Check<Args>(
      [&] { return Args{AnyLayout(random_), Size(), Size(), Size(), Size(), input_, output_}; },
      [](auto args) { return kiln_f32_transpose(nullptr, args); },
      {SPOIL("input", a.input = nullptr), SPOIL("output", a.output = nullptr),
       SPOIL("batch", a.batch = Huge(random)), SPOIL("channels", a.channels = Huge(random)),
       SPOIL("height", a.height = Huge(random)), SPOIL("width", a.width = Huge(random)),
       SPOIL("input_layout", SetUnknown(a.input_layout, KILN_NCHW, random)),
       SPOIL("threads.run", a.threads = &kThreadsWithoutRun),
       SPOIL("overlap", a.input = a.output)});
}

// Just past the limit, or far past it.
#define TOO_LARGE(field, limit) \
  SPOIL(#field, a.field = random.OneIn(2) ? (limit) + 1 : Huge(random))

TEST_F(Refusals, ConvolutionDescriptor) {
  using Desc = kiln_f32_conv2d_desc;
  const auto draw = [&] {
    Desc desc = Layer(2 * Size(), 2 * Size(), Size(), Size(), random_.Between(0, 2));
    desc.layout = AnyLayout(random_);
    desc.groups = random_.Between(0, 2);
    desc.weights = input_;
    return desc;
  };
  const auto create = [](const Desc* desc) {
    kiln_f32_conv2d* conv = nullptr;
    const kiln_status status = kiln_f32_conv2d_create(nullptr, desc, &conv);
    EXPECT_EQ(conv != nullptr, status == KILN_OK);
    kiln_f32_conv2d_destroy(conv);
    return status;
  };
  Check<Desc>(draw, create,
              {TOO_LARGE(height, 1 << 24),
               TOO_LARGE(width, 1 << 24),
               TOO_LARGE(input_channels, 1 << 24),
               TOO_LARGE(output_channels, 1 << 24),
               TOO_LARGE(kernel_height, 1 << 16),
               TOO_LARGE(kernel_width, 1 << 16),
               TOO_LARGE(stride_height, 1 << 16),
               TOO_LARGE(stride_width, 1 << 16),
               TOO_LARGE(dilation_height, 1 << 16),
               TOO_LARGE(dilation_width, 1 << 16),
               TOO_LARGE(pad_top, 1 << 16),
               TOO_LARGE(pad_left, 1 << 16),
               TOO_LARGE(pad_bottom, 1 << 16),
               TOO_LARGE(pad_right, 1 << 16),
               TOO_LARGE(block, 1 << 16),
               TOO_LARGE(groups, 12),
               SPOIL("input_channels", a.input_channels = 0),
               SPOIL("output_channels", a.output_channels = 0),
               SPOIL("kernel_height", a.kernel_height = 0),
               SPOIL("kernel_width", a.kernel_width = 0),
               SPOIL("groups", a.groups = 2, a.input_channels++),
               SPOIL("groups", a.groups = 2, a.output_channels++),
               SPOIL("dilation_height", a.kernel_height = a.dilation_height = 1 << 16),
               SPOIL("dilation_width", a.kernel_width = a.dilation_width = 1 << 16),
               SPOIL("weights", a.weights = nullptr),
               SPOIL("weights", a.input_channels = a.output_channels = 1 << 24,
                     a.kernel_height = a.kernel_width = 1 << 16),
               SPOIL("clamp", a.clamp = WrongClamp(random)),
               SPOIL("layout", SetUnknown(a.layout, KILN_NCHW, random)),
               SPOIL("weight_layout", SetUnknown(a.weight_layout, KILN_OHWI, random)),
               SPOIL("algorithm", SetUnknown(a.algorithm, KILN_CONV_WINOGRAD, random)),
               SPOIL("winograd_tile", a.algorithm = KILN_CONV_DIRECT, a.winograd_tile = 2)});

  Desc desc = Layer(4, 4, 8, 3);
  desc.weights = input_;
  for (const size_t tile : {size_t{1}, size_t{7}, SIZE_MAX - 2, SIZE_MAX - 1, SIZE_MAX}) {
    desc.winograd_tile = tile;
    EXPECT_TRUE(Refused(create(&desc), "winograd_tile", KILN_UNSUPPORTED)) << tile;
  }
  EXPECT_TRUE(Refused(kiln_f32_conv2d_create(nullptr, &desc, nullptr), "conv is NULL"));
}

TEST_F(Refusals, ConvolutionRun) {
  using Args = kiln_f32_conv2d_args;
  Conv conv;
  const auto draw = [&] {
    kiln_f32_conv2d_desc desc = Layer(Size(), Size(), 8, 3);
    desc.layout = AnyLayout(random_);
    desc.pad_top = desc.pad_left = 0;
    desc.winograd_tile = random_.OneIn(2) ? 2 : 0;
    desc.block = Size();
    desc.weights = input_;
    conv = MakeConv(nullptr, desc);
    Args args = {Size(), 1 + Size(), 1 + Size(), input_, residual_, output_, &memory_[7 * kFloats]};
    EXPECT_EQ(kiln_f32_conv2d_workspace_size(conv.get(), &args, &args.workspace_size), KILN_OK);
    return args;
  };
  const Args valid = draw();
  EXPECT_TRUE(Refused(kiln_f32_conv2d_run(nullptr, &valid), "conv is NULL"));
  EXPECT_TRUE(Refused(kiln_f32_conv2d_workspace_size(conv.get(), &valid, nullptr), "bytes"));
  Check<Args>(
      draw, [&](auto args) { return kiln_f32_conv2d_run(conv.get(), args); },
      {SPOIL("input", a.input = nullptr), SPOIL("output", a.output = nullptr),
       SPOIL("batch", a.batch = Huge(random)), TOO_LARGE(height, 1 << 24),
       TOO_LARGE(width, 1 << 24), SPOIL("height is 1", a.height = 1),
       SPOIL("width is 1", a.width = 1), SPOIL("workspace_size", a.workspace_size--),
       SPOIL("threads.run", a.threads = &kThreadsWithoutRun),
       SPOIL("overlap output", a.input = a.output), SPOIL("residual", a.residual = a.output + 1),
       SPOIL("workspace", a.workspace = a.output, a.residual = a.input = a.output - kFloats),
       SPOIL("overlap input", a.input = static_cast<float*>(a.workspace)),
       SPOIL("overlap residual", a.residual = static_cast<float*>(a.workspace))});
}

TEST_F(Refusals, FullyConnected) {
  using Desc = kiln_f32_fully_connected_desc;
  using Args = kiln_f32_fully_connected_args;
  std::shared_ptr<kiln_f32_fully_connected> layer;
  const auto create = [&](const Desc* desc) {
    kiln_f32_fully_connected* made = nullptr;
    const kiln_status status = kiln_f32_fully_connected_create(nullptr, desc, &made);
    if (made != nullptr) layer = {made, kiln_f32_fully_connected_destroy};
    return status;
  };
  // The batch of a descriptor is only a hint, so any is valid.
  Check<Desc>(
      [&] { return Desc{random_.OneIn(2) ? Huge(random_) : Size(), Size(), Size(), input_}; },
      create,
      {TOO_LARGE(input_channels, 1 << 24), TOO_LARGE(output_channels, 1 << 24),
       SPOIL("input_channels", a.input_channels = 0), SPOIL("weights", a.weights = nullptr),
       SPOIL("clamp", a.clamp = WrongClamp(random))});
  Check<Args>([&] { return Args{Size(), input_, residual_, output_}; },
              [&](auto args) { return kiln_f32_fully_connected_run(layer.get(), args); },
              {SPOIL("input", a.input = nullptr), SPOIL("output", a.output = nullptr),
               SPOIL("batch", a.batch = Huge(random)), SPOIL("overlap", a.input = a.output),
               SPOIL("residual", a.residual = a.output + 1),
               SPOIL("threads.run", a.threads = &kThreadsWithoutRun)});
}

TEST_F(Refusals, SpareTheLargestSizeToPlanFor) {
  for (kiln_f32_conv2d_desc desc : EveryMethod()) {
    desc.height = desc.width = 1 << 24;
    desc.weights = input_;
    EXPECT_NE(MakeConv(nullptr, desc), nullptr);
  }
}

TEST_F(Refusals, SpareBuffersThatOnlyTouch) {
  const kiln_f32_scale_args args = {1, 1, 8, output_ + 8, output_ - 1, nullptr, output_};
  ASSERT_OK(kiln_f32_scale(nullptr, &args));
}

TEST_F(Refusals, SpareEmptyTensorsWhateverTheirPointers) {
  const kiln_f32_scale_args scale = {SIZE_MAX, SIZE_MAX, 0};
  ASSERT_OK(kiln_f32_scale(nullptr, &scale));
  const kiln_f32_image_to_tensor_args image = {.width = 5};
  ASSERT_OK(kiln_f32_image_to_tensor(nullptr, &image));
  const kiln_f32_transpose_args transpose = {KILN_NCHW, 0, 3, 4, 5};
  ASSERT_OK(kiln_f32_transpose(nullptr, &transpose));
  kiln_f32_conv2d_desc desc = Layer(2, 2, 8, 3);
  desc.weights = input_;
  for (const auto& args : {kiln_f32_conv2d_args{0, 8, 8}, {1, 0, 8}, {1, 8, 0}}) {
    ASSERT_OK(kiln_f32_conv2d_run(MakeConv(nullptr, desc).get(), &args));
  }
}

}  // namespace
