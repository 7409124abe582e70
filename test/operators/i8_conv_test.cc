// Convolution and linear layers on bytes. test/judge/i8_conv_test.py checks what they mean.
#include "refusal.h"

namespace {

using Conv = std::shared_ptr<kiln_i8_conv>;
using Bytes = std::vector<uint8_t>;

Conv Make(const kiln_table* table, const kiln_i8_conv_desc& desc) {
  kiln_i8_conv* conv = nullptr;
  EXPECT_EQ(kiln_i8_conv_create(table, &desc, &conv), KILN_OK) << kiln_last_error();
  return {conv, kiln_i8_conv_destroy};
}

int ValueOf(kiln_type type, uint8_t byte) { return type == KILN_I8 ? int8_t(byte) : byte; }

kiln_quantisation RandomQuantisation(Random& random, float scale) {
  const kiln_type type = random.OneIn(2) ? KILN_I8 : KILN_U8;
  return {type, scale, ValueOf(type, random.Element<uint8_t>())};
}

uint8_t Quantised(float level, kiln_quantisation to) {
  const double lowest = to.type == KILN_I8 ? -128 : 0;
  return uint8_t(int(std::clamp(double(std::rint(level)) + to.zero_point, lowest, lowest + 255)));
}

// A random layer with weights in OHWI, its tensors as slices of wider ones, and its answer.
class Layer {
 public:
  explicit Layer(Random& random, bool depthwise = false) : random_(random) {
    DrawGeometry(depthwise);
    DrawProduct();
    for (size_t& extra : extra_channels_) extra = random.OneIn(2) ? 0 : random.Between(1, 5);
    input_ = RandomBytes(batch_ * height_ * width_ * Stride(kInput));
    residual_ = RandomBytes(batch_ * rows_ * columns_ * Stride(kResidual));
    blank_ = RandomBytes(batch_ * rows_ * columns_ * Stride(kOutput) * OutputBytes());
    if (in_place_) {
      extra_channels_[kResidual] = extra_channels_[kOutput];
      residual_ = blank_;
    }
  }
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  ~Layer() = default;

  // With a workspace of exactly the size asked for.
  Bytes Run(const Conv& conv, size_t threads) const {
    Guarded<uint8_t> input(input_.size(), threads % 2), output(blank_.size(), true);
    std::ranges::copy(input_, input.begin());
    std::ranges::copy(blank_, output.begin());
    const kiln_threads pool = BackwardThreads(threads);
    kiln_i8_conv_args args = {sizeof args, batch_, height_, width_, input.data()};
    args.output = output.data();
    args.input_channel_stride = Stride(kInput);
    args.residual_channel_stride = Stride(kResidual);
    args.output_channel_stride = Stride(kOutput);
    args.threads = &pool;
    EXPECT_EQ(kiln_i8_conv_workspace_size(conv.get(), &args, &args.workspace_size), KILN_OK);
    Guarded<uint8_t> workspace(args.workspace_size, true);
    std::ranges::fill(workspace, 0xA5);
    args.workspace = workspace.data();
    if (product.addition != nullptr) args.residual = in_place_ ? output.data() : residual_.data();
    EXPECT_EQ(kiln_i8_conv_run(conv.get(), &args), KILN_OK) << kiln_last_error();
    return output.Copy();
  }

  Bytes Answer() const {
    Bytes answer = blank_;
    for (size_t pixel = 0; pixel < batch_ * rows_ * columns_; pixel++) {
      for (size_t c = 0; c < desc.output_channels; c++) {
        const int32_t sum = Sum(pixel, c);
        const float scale = product.input.scale * scales_[c];
        const float real = float(sum) * scale;
        uint8_t* to = &answer[Place(kOutput, pixel, c) * OutputBytes()];
        if (product.output.type == KILN_I32) std::memcpy(to, &sum, 4);
        if (product.output.type == KILN_F32) std::memcpy(to, &real, 4);
        if (OutputBytes() == 1) *to = Finish(float(sum) * (scale / product.output.scale), pixel, c);
      }
    }
    return answer;
  }

  // Changes all that an operator which shares weights may change.
  void DrawScalesAgain() {
    product.input.zero_point = ValueOf(product.input.type, random_.Element<uint8_t>());
    for (int32_t& value : bias_) value = random_.Element<int16_t>();
    for (float& scale : scales_) scale = 1 + random_.Float() / 2;
    const bool has_bytes = OutputBytes() == 1;
    product.table = has_bytes && random_.OneIn(3) ? table_.data() : nullptr;
    product.addition = has_bytes && random_.OneIn(2) ? &addition_ : nullptr;
  }

  kiln_i8_product product = {sizeof product};
  kiln_i8_conv_desc desc = {sizeof desc};

 private:
  enum Tensor { kInput, kResidual, kOutput };

  Bytes RandomBytes(size_t count) {
    Bytes bytes(count);
    for (uint8_t& byte : bytes) byte = random_.Element<uint8_t>();
    return bytes;
  }

  size_t DrawAxis(size_t inputs, size_t kernel, size_t stride, size_t dilation, size_t pads) const {
    const size_t reach = (kernel - 1) * dilation + 1;
    return desc.transposed ? (inputs - 1) * stride + reach - pads
                           : (inputs + pads - reach) / stride + 1;
  }

  // Mostly the windows that have kernels of their own, dilated or not.
  void MakeDepthwise() {
    Random& r = random_;
    kiln_window& w = desc.window;
    if (!r.OneIn(4)) {
      w.kernel_height = w.kernel_width = r.OneIn(2) ? 3 : 2 * r.Between(2, 3) + 1;
      w.stride_height = w.stride_width = r.Between(1, 2);
      w.dilation_height = w.dilation_width = w.stride_width == 1 ? r.Between(1, 3) : 1;
    }
    desc.transposed = false;
    desc.input_channels = desc.groups = r.Between(2, r.OneIn(2) ? 20 : 300);
    desc.output_channels = desc.groups * (r.OneIn(4) ? 2 : 1);
  }

  void DrawGeometry(bool depthwise) {
    Random& r = random_;
    const size_t square = r.Between(0, 3) | (r.OneIn(2) ? 1 : 0);
    kiln_window& w = desc.window;
    w = {r.Between(1, 4), r.Between(1, 4), r.Between(1, 3), r.Between(1, 3), r.Between(1, 3),
         r.Between(1, 3), r.Between(0, 3), r.Between(0, 3), r.Between(0, 3), r.Between(0, 3)};
    const size_t pad = square / 2;
    if (square % 2 == 1) w = {square, square, 1, 1, 1, 1, pad, pad, pad, pad};
    desc.transposed = square == 2;
    desc.layout = r.OneIn(4) ? KILN_NCHW : KILN_NHWC;
    desc.groups = r.OneIn(3) ? r.Between(2, 12) : 1;
    desc.input_channels =
        desc.groups * r.Between(1, desc.groups > 1 ? 3 : 9) * (r.OneIn(3) ? 4 : 1);
    desc.output_channels = desc.groups * r.Between(1, r.OneIn(2) ? 4 : 80 / desc.groups);
    if (depthwise) MakeDepthwise();
    desc.block = r.OneIn(2) ? 0 : r.Between(1, 30);
    batch_ = r.OneIn(4) ? 2 : 1;
    const size_t least = desc.transposed ? 4 : 1, most = desc.transposed ? 5 : 9;
    if (desc.transposed) w.pad_top /= 2, w.pad_left /= 2, w.pad_bottom /= 2, w.pad_right /= 2;
    height_ = (w.kernel_height - 1) * w.dilation_height + r.Between(least, most);
    width_ = (w.kernel_width - 1) * w.dilation_width + r.Between(least, most);
    rows_ = DrawAxis(height_, w.kernel_height, w.stride_height, w.dilation_height,
                     w.pad_top + w.pad_bottom);
    columns_ = DrawAxis(width_, w.kernel_width, w.stride_width, w.dilation_width,
                        w.pad_left + w.pad_right);
    if (square == 3 && desc.groups == 1) {
      desc.algorithm = r.OneIn(2) ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
    }
  }

  void DrawProduct() {
    const size_t channels = desc.output_channels;
    const size_t terms =
        desc.input_channels / desc.groups * desc.window.kernel_height * desc.window.kernel_width;
    weights_ = RandomBytes(channels * terms);
    table_ = RandomBytes(256);
    bias_.resize(channels), scales_.resize(channels), zero_points_.resize(channels);
    product.weight_type = random_.OneIn(3) ? KILN_U8 : KILN_I8;
    if (random_.OneIn(3)) {  // seven bits
      const int middle = product.weight_type == KILN_U8 ? 128 : 0;
      for (uint8_t& weight : weights_) weight = uint8_t(middle + weight % 129 - 64);
    }
    const bool central = !random_.OneIn(4);
    for (int32_t& zero_point : zero_points_) {
      const uint8_t middle = product.weight_type == KILN_U8 ? 128 : 0;
      zero_point = ValueOf(product.weight_type, central ? middle : random_.Element<uint8_t>());
    }
    product.input = RandomQuantisation(random_, 0.5f);
    product.output = RandomQuantisation(random_, 100 * std::sqrt(float(terms)));
    if (random_.OneIn(4)) product.output.type = random_.OneIn(2) ? KILN_I32 : KILN_F32;
    product.table_output = RandomQuantisation(random_, product.output.scale);
    addition_ = {RandomQuantisation(random_, 150), RandomQuantisation(random_, 400)};
    product.weight_scales = scales_.data(), product.weight_zero_points = zero_points_.data();
    product.scale_per_channel = product.zero_point_per_channel = true;
    product.bias = bias_.data();
    DrawScalesAgain();
    in_place_ = OutputBytes() == 1 && random_.OneIn(2);
    desc.weights = weights_.data(), desc.weight_layout = KILN_OHWI, desc.product = &product;
  }

  size_t OutputBytes() const { return kiln_type_bytes(product.output.type); }
  size_t Stride(Tensor tensor) const {
    return (tensor == kInput ? desc.input_channels : desc.output_channels) +
           extra_channels_[tensor];
  }
  size_t Place(Tensor tensor, size_t pixel, size_t channel) const {
    const size_t pixels = tensor == kInput ? height_ * width_ : rows_ * columns_;
    if (desc.layout == KILN_NHWC) return pixel * Stride(tensor) + channel;
    return (pixel / pixels * Stride(tensor) + channel) * pixels + pixel % pixels;
  }

  // The input that a tap takes to an output. Padding is a number past every input.
  size_t Source(size_t output, size_t tap, size_t stride, size_t dilation, size_t pad) const {
    if (!desc.transposed) return output * stride + tap * dilation - pad;
    const bool meets =
        output + pad >= tap * dilation && (output + pad - tap * dilation) % stride == 0;
    return meets ? (output + pad - tap * dilation) / stride : SIZE_MAX;
  }

  int32_t Sum(size_t pixel, size_t c) const {
    const kiln_window& w = desc.window;
    const size_t k = desc.input_channels / desc.groups, taps = w.kernel_height * w.kernel_width;
    const size_t first = c / (desc.output_channels / desc.groups) * k;
    const size_t step = desc.layout == KILN_NHWC ? 1 : height_ * width_;
    int32_t sum = bias_[c];
    for (size_t tap = 0; tap < taps; tap++) {
      const size_t y = Source(pixel / columns_ % rows_, tap / w.kernel_width, w.stride_height,
                              w.dilation_height, w.pad_top);
      const size_t x = Source(pixel % columns_, tap % w.kernel_width, w.stride_width,
                              w.dilation_width, w.pad_left);
      if (y >= height_ || x >= width_) continue;
      const size_t at = Place(kInput, (pixel / columns_ / rows_ * height_ + y) * width_ + x, first);
      for (size_t i = 0; i < k; i++) {
        sum += (ValueOf(product.input.type, input_[at + i * step]) - product.input.zero_point) *
               (ValueOf(product.weight_type, weights_[(c * taps + tap) * k + i]) - zero_points_[c]);
      }
    }
    return sum;
  }

  uint8_t Finish(float level, size_t pixel, size_t c) const {
    uint8_t byte = Quantised(level, product.output);
    if (product.table != nullptr) byte = product.table[byte];
    if (product.addition == nullptr) return byte;
    const auto real = [](uint8_t value, kiln_quantisation from) {
      return float(ValueOf(from.type, value) - from.zero_point) * from.scale;
    };
    const float total = real(byte, product.table ? product.table_output : product.output) +
                        real(residual_[Place(kResidual, pixel, c)], addition_.residual);
    return Quantised(total / addition_.sum.scale, addition_.sum);
  }

  Random& random_;
  size_t batch_ = 0, height_ = 0, width_ = 0, rows_ = 0, columns_ = 0;
  size_t extra_channels_[3] = {};
  bool in_place_ = false;
  Bytes weights_, table_, input_, residual_, blank_;
  std::vector<int32_t> bias_, zero_points_;
  std::vector<float> scales_;
  kiln_i8_addition addition_ = {};
};

using I8Conv = CeilingTest;

TEST_P(I8Conv, IsExactOnAnyThreadsAndWithSharedWeights) {
  for (uint32_t seed = 0; seed < Draws(100); seed++) {
    Random random(seed);
    Layer layer(random, seed % 4 == 3);
    Conv conv = Make(table(), layer.desc);
    ASSERT_NE(conv, nullptr) << seed;
    const Bytes answer = layer.Answer();
    for (const size_t threads : {1, 2, 7}) {
      ASSERT_TRUE(HoldsExactly(layer.Run(conv, threads).data(), answer)) << "seed " << seed;
    }
    layer.DrawScalesAgain();
    layer.desc.weights = nullptr, layer.desc.weights_of = conv.get();
    conv = Make(table(), layer.desc);  // which destroys the owner
    ASSERT_NE(conv, nullptr) << seed;
    ASSERT_TRUE(HoldsExactly(layer.Run(conv, 3).data(), layer.Answer())) << "seed " << seed;
  }
}

// A layer of one row of pixels, with scales of 1 and int8 weights.
struct Row {
  Row(size_t inputs, size_t outputs, const int8_t* weights, kiln_type output) {
    product.input = {KILN_U8, 1, 0}, product.output = {output, 1, 0};
    product.weight_type = KILN_I8, product.weight_scales = &scale;
    desc.input_channels = inputs, desc.output_channels = outputs;
    desc.weights = weights, desc.product = &product;
  }

  template <typename Output>
  std::vector<Output> Run(const kiln_table* table, const Bytes& input, size_t outputs,
                          size_t height = 1) const {
    std::vector<Output> output(outputs);
    const size_t width = input.size() / desc.input_channels / height;
    const kiln_i8_conv_args args = {sizeof args,  1,       height,       width,
                                    input.data(), nullptr, output.data()};
    EXPECT_EQ(kiln_i8_conv_run(Make(table, desc).get(), &args), KILN_OK) << kiln_last_error();
    return output;
  }

  float scale = 1;
  kiln_i8_product product = {sizeof product};
  kiln_i8_conv_desc desc = {sizeof desc};
};

using Sums = std::vector<int32_t>;
constexpr int8_t kOnes[] = {1, 1, 1};

// With one pixel, threads can only share the channels.
TEST_P(I8Conv, SharesTheChannelsOfADepthwiseLayer) {
  constexpr size_t kChannels = 45000;
  std::vector<int8_t> weights(3 * kChannels);
  std::vector<int32_t> bias(kChannels);
  std::vector<float> scales(kChannels);
  Bytes input(3 * kChannels), output(kChannels), answer(kChannels);
  for (size_t c = 0; c < kChannels; c++) {
    const size_t x = c % 5, weight = c % 7, offset = c % 11, scale = 1 + c % 3;
    input[kChannels + c] = uint8_t(x), weights[3 * c + 1] = int8_t(weight);
    bias[c] = int32_t(offset), scales[c] = float(scale);
    answer[c] = uint8_t((x * weight + offset) * scale);
  }
  Row row(kChannels, kChannels, weights.data(), KILN_U8);
  row.desc.groups = kChannels, row.desc.window.kernel_width = 3;
  row.product.bias = bias.data();
  row.product.weight_scales = scales.data(), row.product.scale_per_channel = true;
  const kiln_threads threads = BackwardThreads(2);
  kiln_i8_conv_args args = {sizeof args, 1, 1, 3, input.data(), nullptr, output.data()};
  args.threads = &threads;
  ASSERT_OK(kiln_i8_conv_run(Make(table(), row.desc).get(), &args));
  EXPECT_TRUE(HoldsExactly(output.data(), answer));
}

TEST_P(I8Conv, GetsRightWhatOthersHaveNot) {
  const int8_t large[] = {120, 110};
  EXPECT_EQ(Row(2, 1, large, KILN_I32).Run<int32_t>(table(), {250, 240}, 1), Sums{56400});

  Row padded(1, 1, kOnes, KILN_I32);
  padded.product.input.zero_point = 100;
  padded.desc.window = {.kernel_width = 3, .pad_left = 1, .pad_right = 1};
  EXPECT_EQ(padded.Run<int32_t>(table(), {101, 101}, 2), (Sums{2, 2}));

  const int8_t five = 5;
  Row steep(1, 1, &five, KILN_I8);
  for (const float multiplier : {4.0f, 1e30f}) {
    steep.scale = multiplier;
    EXPECT_EQ(steep.Run<int8_t>(table(), {3, 100, 0}, 3),
              (std::vector<int8_t>{int8_t(multiplier == 4 ? 60 : 127), 127, 0}));
  }

  const float bias = 1.5f;
  Row dead(1, 1, &five, KILN_F32);
  dead.scale = 0, dead.product.float_bias = &bias;
  EXPECT_EQ(dead.Run<float>(table(), {9}, 1), std::vector<float>{1.5f});
  dead.product.output = {KILN_U8, 0.5f, 10};
  EXPECT_EQ(dead.Run<uint8_t>(table(), {9}, 1), Bytes{13});

  const int32_t ten = 10;
  Row transposed(1, 1, kOnes, KILN_I32);
  transposed.product.bias = &ten;
  transposed.desc.window = {.kernel_width = 3, .stride_width = 2};
  transposed.desc.transposed = true, transposed.desc.output_pad_right = 1;
  EXPECT_EQ(transposed.Run<int32_t>(table(), {1, 2}, 6), (Sums{11, 11, 13, 12, 12, 10}));
}

TEST_P(I8Conv, TakesTheVectorKernelOfItsInputsTypeIfThereIsOne) {
  const std::vector<int8_t> weights(size_t{32} * 32, 127);
  for (const kiln_type type : {KILN_U8, KILN_I8}) {
    Row row(32, 32, weights.data(), KILN_I8);
    row.product.input.type = type;
    const kiln_kernel* own = &kiln_select_i8_gemm(table(), type, false, 64, 32, 32)->info;
    const Conv conv = Make(table(), row.desc);
    EXPECT_EQ(kiln_i8_conv_plan(conv.get())->kernels[0] == own, std::string(own->isa) != "scalar");
  }
}

TEST_P(I8Conv, NoPairOfWeightsSaturates) {
  std::string features;  // which would hide the kernels that multiply in pairs
  for (size_t i = 0; const kiln_feature_state* feature = kiln_table_feature_at(table(), i); i++) {
    features += std::string(feature->name) + ",";
  }
  const kiln_table_config config = {sizeof config, kiln_table_describe(table())->isa,
                                    features.c_str()};
  kiln_table* made = nullptr;
  ASSERT_OK(kiln_table_create_from(&config, &made));
  const Table plain(made, kiln_table_destroy);
  for (const int first : {-128, -65, -64, 64, 65, 127}) {
    for (const int second : {-128, -65, -64, 64, 65, 127}) {
      const int8_t pair[] = {int8_t(first), int8_t(second)};
      EXPECT_EQ(Row(2, 1, pair, KILN_I32).Run<int32_t>(plain.get(), {255, 255}, 1),
                Sums{255 * (first + second)});
    }
  }
}

TEST_P(I8Conv, TakesSumsToTheEdgeOfInt32AndNoFurther) {
  const std::vector<int8_t> weights(70000, 127);
  Row longest(66311, 1, weights.data(), KILN_I32);
  int32_t bias = INT32_MAX - 66311 * 255 * 127;
  longest.product.bias = &bias;
  EXPECT_EQ(longest.Run<int32_t>(table(), Bytes(66311, 255), 1), Sums{INT32_MAX});
  bias++;
  kiln_i8_conv* conv;
  EXPECT_TRUE(Refused(kiln_i8_conv_create(table(), &longest.desc, &conv), "sum to 2147483648"));
  Row longer(70000, 1, weights.data(), KILN_I32);
  EXPECT_TRUE(Refused(kiln_i8_conv_create(table(), &longer.desc, &conv), "must fit in int32"));
  longer.product.input.zero_point = 255;
  EXPECT_TRUE(Refused(kiln_i8_conv_create(table(), &longer.desc, &conv), "sum to -2266950000"));
}

TEST_P(I8Conv, WinogradIsExactUpToItsLimits) {
  for (const auto& [channels, zero_point] : {std::pair{1827, 0}, {917, 127}}) {
    const std::vector<int8_t> weights(9 * size_t(channels + 1), -128);
    Row deep(channels, 1, weights.data(), KILN_I32);
    deep.product.weight_zero_points = &zero_point;
    deep.desc.window = {3, 3}, deep.desc.algorithm = KILN_CONV_WINOGRAD;
    EXPECT_EQ(deep.Run<int32_t>(table(), Bytes(16 * size_t(channels), 255), 4, 4),
              Sums(4, 9 * channels * 255 * (-128 - zero_point)));
    deep.desc.input_channels++;
    kiln_i8_conv* conv;
    EXPECT_TRUE(Refused(kiln_i8_conv_create(table(), &deep.desc, &conv),
                        "input_channels of at most", KILN_UNSUPPORTED));
  }
}

FOR_EACH_CEILING(I8Conv);

kiln_status CreateWith(const kiln_table* table, const kiln_i8_product* args) {
  if (args == nullptr)
    return kiln_i8_conv_run(Make(table, Row(1, 1, kOnes, KILN_I8).desc).get(), nullptr);
  Row row(1, 2, kOnes, KILN_I8);
  row.desc.product = args;
  kiln_i8_conv* conv;
  const kiln_status status = kiln_i8_conv_create(table, &row.desc, &conv);
  kiln_i8_conv_destroy(conv);
  return status;
}

TEST(I8Product, RefusesEachBadFieldByName) {
  const float scales[] = {1, 1}, negative[] = {1, -1}, infinite[] = {0, INFINITY},
              huge[] = {1, 3e38f};
  const int32_t beyond[] = {0, 128};
  const uint8_t table[256] = {};
  const kiln_i8_clamp backwards = {5, 4};
  const kiln_quantisation good = {KILN_U8, 2, 0};
  kiln_i8_product product = {sizeof product, good, KILN_I8, scales, nullptr, true, true};
  product.output = {KILN_I8, 0.5f, 0};
  Trial args(CreateWith, product);
  ASSERT_OK(args());
  EXPECT_REFUSED(args.size = 8, "product");
  EXPECT_REFUSED(args.input.type = KILN_F32, "input.type");
  EXPECT_REFUSED(args.input.scale = NAN, "input.scale");
  EXPECT_REFUSED(args.input.zero_point = -1, "input.zero_point");
  EXPECT_REFUSED(args.weight_type = KILN_I16, "weight_type");
  EXPECT_REFUSED(args.weight_scales = nullptr, "weight_scales is NULL");
  EXPECT_REFUSED(args.weight_scales = negative, "weight_scales[1] is -1");
  EXPECT_REFUSED(args.weight_scales = infinite, "weight_scales[1] is inf");
  EXPECT_REFUSED(args.weight_scales = huge, "must stay finite");
  EXPECT_REFUSED(args.weight_zero_points = beyond, "weight_zero_points[1] is 128");
  EXPECT_REFUSED(args.float_bias = huge, "float_bias[1]");
  EXPECT_REFUSED(args.output.type = KILN_I16, "output.type");
  EXPECT_REFUSED(args.output.scale = 0, "output.scale");
  EXPECT_REFUSED(args.output.zero_point = 128, "output.zero_point");
  EXPECT_REFUSED(args.clamp = &backwards, "clamp is {5, 4}");
  EXPECT_REFUSED((args.output.type = KILN_F32, args.table = table), "table is set");
  EXPECT_REFUSED((args.output.type = KILN_I32, args.float_bias = scales), "float_bias is set");
  const kiln_i8_addition additions[] = {{good, good}, {{}, good}, {good}, {good, good, &backwards}};
  EXPECT_REFUSED((args.addition = &additions[0], args.table = table), "table_output.type");
  EXPECT_REFUSED(args.addition = &additions[1], "addition->residual.type");
  EXPECT_REFUSED(args.addition = &additions[2], "addition->sum.type");
  EXPECT_REFUSED(args.addition = &additions[3], "addition->clamp");
}

TEST(I8ConvPlan, KeepsToItsCapAndToTheWeightsThatItShares) {
  const std::vector<int8_t> weights(size_t{9} * 64 * 64, 127);
  Row row(64, 64, weights.data(), KILN_I8);
  row.desc.window = {3, 3}, row.desc.algorithm = KILN_CONV_DIRECT;
  size_t direct;
  ASSERT_OK(kiln_i8_conv_packed_size(nullptr, &row.desc, &direct));
  row.desc.algorithm = KILN_CONV_AUTO, row.desc.max_packed_bytes = direct;
  const Conv owner = Make(nullptr, row.desc);
  EXPECT_EQ(kiln_i8_conv_plan(owner.get())->packed_bytes, direct);
  kiln_i8_conv* conv;
  const auto create = [&] { return kiln_i8_conv_create(nullptr, &row.desc, &conv); };
  row.desc.max_packed_bytes--;
  EXPECT_TRUE(Refused(create(), "max_packed_bytes", KILN_UNSUPPORTED));
  row.desc.max_packed_bytes = 0, row.desc.winograd_tile = 4;
  EXPECT_TRUE(Refused(create(), "winograd_tile of 2", KILN_UNSUPPORTED));

  row.desc.winograd_tile = 0, row.desc.weights = nullptr;
  EXPECT_TRUE(Refused(create(), "weights is NULL"));
  row.desc.weights_of = owner.get();
  const Sums bias(64, INT32_MAX - 1000);
  row.product.bias = bias.data();
  EXPECT_TRUE(Refused(create(), "must fit in int32"));
  const int32_t one = 1;
  row.product.bias = nullptr, row.product.weight_zero_points = &one;
  EXPECT_TRUE(Refused(create(), "weight_zero_points differs"));
  row.product.output.type = KILN_I32;
  EXPECT_TRUE(Refused(create(), "output.type differs"));
}

TEST(I8Linear, TakesStridesAndRefusesBadRuns) {
  const int8_t weights[] = {1, 2, 3, 4, 5, 6};
  const Row row(2, 3, weights, KILN_I32);
  kiln_i8_linear_desc desc = {sizeof desc, 0, 2, 3, weights, true};
  desc.product = &row.product;
  kiln_i8_linear* made;
  ASSERT_OK(kiln_i8_linear_create(nullptr, &desc, &made));
  const std::shared_ptr<kiln_i8_linear> layer(made, kiln_i8_linear_destroy);
  size_t bytes;
  ASSERT_OK(kiln_i8_linear_packed_size(nullptr, &desc, &bytes));
  EXPECT_EQ(kiln_i8_linear_plan(made)->packed_bytes, bytes);

  const uint8_t input[] = {1, 10, 99, 2, 20};
  Sums output(7, -1);
  kiln_i8_linear_args args = {sizeof args, 2, input, nullptr, output.data(), 3, 0, 4};
  ASSERT_OK(kiln_i8_linear_workspace_size(made, &args, &args.workspace_size));
  Guarded<uint8_t> workspace(args.workspace_size, true);
  args.workspace = workspace.data();
  ASSERT_OK(kiln_i8_linear_run(made, &args));
  EXPECT_EQ(output, (Sums{41, 52, 63, -1, 82, 104, 126}));
  args.workspace_size--;
  EXPECT_TRUE(Refused(kiln_i8_linear_run(made, &args), "workspace_size"));
  args.workspace = nullptr, args.output_stride = 2;
  EXPECT_TRUE(Refused(kiln_i8_linear_run(made, &args), "output_stride"));
  args.output_stride = 0, args.residual = input;
  EXPECT_TRUE(Refused(kiln_i8_linear_run(made, &args), "residual is set"));
  args.residual = nullptr, args.input = &output[5];  // in the last of the output's four-byte sums
  EXPECT_TRUE(Refused(kiln_i8_linear_run(made, &args), "overlap"));
}

}  // namespace
