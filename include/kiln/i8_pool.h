// Pooling of quantised tensors in NHWC, with the windows and limits of kiln/pool2d.h. Every ISA
// gives the same bytes, and none of these functions allocates.
//
// A maximum is that of the bytes, requantised as by kiln_i8_requantise(). An average of `count`
// elements, of which there may be up to 2^23, is:
//
//   sum    = the sum of (x - input zero point), which is exact; padding adds nothing
//   factor = input scale / (output scale * count), in floats
//   output = saturate(round(float(sum) * factor) + output zero point), with ties to even
#ifndef KILN_I8_POOL_H
#define KILN_I8_POOL_H

#include <kiln/pool2d.h>
#include <kiln/quantise.h>

// The tensors must not overlap. An empty batch or image is a no-op.
typedef struct {
  size_t size;
  kiln_pooling pooling;
  size_t batch, height, width, channels;
  kiln_window window;
  bool ceil_mode, count_include_pad;
  const void* input;
  void* output;
  size_t input_channel_stride, output_channel_stride;  // see kiln/shape.h
  kiln_quantisation input_quantisation, output_quantisation;
  const kiln_threads* threads;
} kiln_i8_pooling_args;

// Reads only the height, the width, the window and `ceil_mode`.
KILN_API kiln_status kiln_i8_pooling_output_size(const kiln_i8_pooling_args* args,
                                                 size_t* output_height, size_t* output_width);
KILN_API kiln_status kiln_i8_pooling(const kiln_table* table, const kiln_i8_pooling_args* args);

// The average of each channel of each image. No batch or no channels is a no-op, but an image
// without pixels has no average, and is refused.
typedef struct {
  size_t size;
  size_t batch, height, width, channels;
  const void* input;
  void* output;  // one pixel for each image; must not overlap input
  size_t input_channel_stride, output_channel_stride;
  kiln_quantisation input_quantisation, output_quantisation;
  const kiln_threads* threads;
} kiln_i8_global_average_pool_args;

KILN_API kiln_status kiln_i8_global_average_pool(const kiln_table* table,
                                                 const kiln_i8_global_average_pool_args* args);

#endif  // KILN_I8_POOL_H
