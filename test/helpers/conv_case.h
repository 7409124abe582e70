// A convolution with random data between unmapped pages, and its answer in double precision.
#ifndef KILN_TEST_CONV_CASE_H
#define KILN_TEST_CONV_CASE_H

#include <sstream>

#include "support.h"

using Conv = std::shared_ptr<kiln_f32_conv2d>;

inline Conv MakeConv(const kiln_table* table, const kiln_f32_conv2d_desc& desc) {
  kiln_f32_conv2d* conv = nullptr;
  EXPECT_EQ(kiln_f32_conv2d_create(table, &desc, &conv), KILN_OK) << kiln_last_error();
  return {conv, kiln_f32_conv2d_destroy};
}

// A square layer with padding kernel / 2, without weights.
inline kiln_f32_conv2d_desc Layer(size_t inputs, size_t outputs, size_t size, size_t kernel,
                                  size_t stride = 1) {
  const size_t pad = kernel / 2;
  return {KILN_NHWC, size,   size, inputs, outputs, 1,   kernel, kernel,
          stride,    stride, 1,    1,      pad,     pad, pad,    pad};
}

class ConvCase {
 public:
  // The descriptor's groups, strides and dilations must not be 0.
  ConvCase(const kiln_f32_conv2d_desc& shape, size_t batch, size_t height, size_t width,
           Random& random)
      : desc(shape),
        batch_(batch),
        height_(height),
        width_(width),
        rows_(Outputs(height + desc.pad_top + desc.pad_bottom, desc.kernel_height,
                      desc.dilation_height, desc.stride_height)),
        columns_(Outputs(width + desc.pad_left + desc.pad_right, desc.kernel_width,
                         desc.dilation_width, desc.stride_width)),
        weights(desc.output_channels * desc.input_channels / desc.groups * desc.kernel_height *
                    desc.kernel_width,
                random),
        bias(desc.output_channels, random),
        input(batch * height * width * desc.input_channels, random),
        residual(batch * rows_ * columns_ * desc.output_channels, random) {
    desc.weights = weights.data();
    desc.bias = bias.data();
  }

  enum class Residual { kNone, kApart, kInPlace };

  // Runs `images` images from `first` on, with a workspace of exactly the size asked for, full of
  // NaN.
  std::vector<float> Run(const Conv& conv, Residual kind, size_t threads = 1, size_t first = 0,
                         size_t images = 0) const {
    if (images == 0) images = batch_;
    const size_t count = residual.size() / batch_;
    Guarded<float> output(images * count, threads % 2 == 1);
    std::copy_n(residual.begin() + first * count, output.size(), output.begin());
    const kiln_threads pool = BackwardThreads(threads);
    kiln_f32_conv2d_args args = {images,  height_,
                                 width_,  input.data() + first * (input.size() / batch_),
                                 nullptr, output.data()};
    if (kind != Residual::kNone)
      args.residual = kind == Residual::kInPlace ? output.data() : residual.data() + first * count;
    args.threads = &pool;
    EXPECT_EQ(kiln_f32_conv2d_workspace_size(conv.get(), &args, &args.workspace_size), KILN_OK);
    Guarded<uint8_t> workspace(args.workspace_size + threads % 3, true);
    std::fill(workspace.begin(), workspace.end(), 0xFF);
    args.workspace = workspace.data();
    EXPECT_EQ(kiln_f32_conv2d_run(conv.get(), &args), KILN_OK) << kiln_last_error();
    return output.Copy();
  }

  std::vector<double> Answer(Residual kind, bool clamped = true) const {
    std::vector<double> answer(residual.size());
    for (size_t pixel = 0; pixel < batch_ * rows_ * columns_; pixel++) {
      const size_t image = pixel / (rows_ * columns_);
      const size_t y = pixel / columns_ % rows_;
      const size_t x = pixel % columns_;
      for (size_t c = 0; c < desc.output_channels; c++) {
        const size_t at = Index(image, c, y, x, desc.output_channels, rows_, columns_);
        double sum = Window(image, c, y, x) + (desc.bias ? bias[c] : 0);
        if (kind != Residual::kNone) sum += residual[at];
        answer[at] =
            desc.clamp && clamped ? std::clamp<double>(sum, desc.clamp->min, desc.clamp->max) : sum;
      }
    }
    return answer;
  }

  std::string Describe() const {
    std::ostringstream text;
    text << (desc.layout == KILN_NHWC ? "NHWC " : "NCHW ") << batch_ << 'x' << height_ << 'x'
         << width_ << " channels " << desc.input_channels << "->" << desc.output_channels
         << " groups " << desc.groups << " kernel " << desc.kernel_height << 'x'
         << desc.kernel_width << " stride " << desc.stride_height << 'x' << desc.stride_width
         << " dilation " << desc.dilation_height << 'x' << desc.dilation_width << " pad "
         << desc.pad_top << ',' << desc.pad_left << ',' << desc.pad_bottom << ',' << desc.pad_right
         << " tile " << desc.winograd_tile << " block " << desc.block;
    return text.str();
  }

  kiln_f32_conv2d_desc desc;

 private:
  size_t batch_, height_, width_, rows_, columns_;

 public:
  Guarded<float> weights, bias, input, residual;

 private:
  static size_t Outputs(size_t padded, size_t kernel, size_t dilation, size_t stride) {
    return (padded - (kernel - 1) * dilation - 1) / stride + 1;
  }

  size_t Index(size_t image, size_t c, size_t y, size_t x, size_t channels, size_t height,
               size_t width) const {
    return desc.layout == KILN_NHWC ? ((image * height + y) * width + x) * channels + c
                                    : ((image * channels + c) * height + y) * width + x;
  }

  double Window(size_t image, size_t c, size_t y, size_t x) const {
    const size_t inputs = desc.input_channels / desc.groups;
    const size_t first = c / (desc.output_channels / desc.groups) * inputs;
    const size_t taps = desc.kernel_height * desc.kernel_width;
    const size_t input_step = desc.layout == KILN_NHWC ? 1 : height_ * width_;
    const size_t weight_step = desc.weight_layout == KILN_OIHW ? taps : 1;
    double sum = 0;
    for (size_t ky = 0, tap = 0; ky < desc.kernel_height; ky++) {
      for (size_t kx = 0; kx < desc.kernel_width; kx++, tap++) {
        const size_t row = y * desc.stride_height + ky * desc.dilation_height - desc.pad_top;
        const size_t column = x * desc.stride_width + kx * desc.dilation_width - desc.pad_left;
        if (row >= height_ || column >= width_) continue;
        const float* in =
            &input[Index(image, first, row, column, desc.input_channels, height_, width_)];
        const float* w =
            &weights[c * taps * inputs + (desc.weight_layout == KILN_OIHW ? tap : tap * inputs)];
        for (size_t i = 0; i < inputs; i++)
          sum += static_cast<double>(in[i * input_step]) * w[i * weight_step];
      }
    }
    return sum;
  }
};

#endif  // KILN_TEST_CONV_CASE_H
