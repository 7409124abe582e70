// Pooling, as ONNX's MaxPool, AveragePool and GlobalAveragePool define it.
#ifndef KILN_POOL2D_H
#define KILN_POOL2D_H

#include <kiln/shape.h>

typedef enum { KILN_POOL_MAX, KILN_POOL_AVERAGE } kiln_pooling;

// Padding never wins a maximum, and NaN always does. Tensors are dense and must not overlap. An
// empty batch or image is a no-op. An average is within 6e-8 * (kernel_height + kernel_width + 2)
// of the average of its inputs' magnitudes.
//
// Strides and dilations of 0 mean 1. Limits: heights and widths up to 2^24; kernel sizes, strides,
// dilations and the extent of a dilated kernel up to 2^16; every window must hold some of the
// input.
typedef struct {
  kiln_pooling pooling;
  kiln_layout layout;
  size_t batch, height, width, channels;
  size_t kernel_height, kernel_width, stride_height, stride_width, dilation_height, dilation_width;
  size_t pad_top, pad_left, pad_bottom, pad_right;
  bool ceil_mode;  // keeps a last, partial window, unless it would start past the input's end
  bool count_include_pad;  // an average counts the padding, but not what ceil_mode adds beyond it
  const float* input;
  float* output;
  const kiln_threads* threads;
} kiln_f32_pool2d_args;

// Reads only the height, the width and the window of `args`.
KILN_API kiln_status kiln_f32_pool2d_output_size(const kiln_f32_pool2d_args* args,
                                                 size_t* output_height, size_t* output_width);

KILN_API kiln_status kiln_f32_pool2d(const kiln_table* table, const kiln_f32_pool2d_args* args);

// The same, on slices of wider tensors.
typedef struct {
  size_t size;
  kiln_pooling pooling;
  kiln_layout layout;
  size_t batch, height, width, channels;
  kiln_window window;
  bool ceil_mode, count_include_pad;
  const float* input;
  float* output;
  size_t input_channel_stride, output_channel_stride;  // see kiln/shape.h
  const kiln_threads* threads;
} kiln_f32_pooling_args;

KILN_API kiln_status kiln_f32_pooling_output_size(const kiln_f32_pooling_args* args,
                                                  size_t* output_height, size_t* output_width);
KILN_API kiln_status kiln_f32_pooling(const kiln_table* table, const kiln_f32_pooling_args* args);

// The mean of each channel of each image. No batch or no channels is a no-op, but an image without
// pixels has no mean, and is refused.
typedef struct {
  kiln_layout layout;
  size_t batch, height, width, channels;
  const float* input;
  float* output;  // [batch][channels]; must not overlap input
  const kiln_threads* threads;
} kiln_f32_global_average_pool_args;

KILN_API kiln_status kiln_f32_global_average_pool(const kiln_table* table,
                                                  const kiln_f32_global_average_pool_args* args);

#endif  // KILN_POOL2D_H
