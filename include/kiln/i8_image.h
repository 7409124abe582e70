// Eight-bit pixels to a normalised, quantised tensor.
#ifndef KILN_I8_IMAGE_H
#define KILN_I8_IMAGE_H

#include <kiln/image.h>
#include <kiln/quantise.h>

// The bytes that kiln_f32_image_to_tensor() and then kiln_quantise() would give, in one pass and
// with no tensor of floats. Allocates nothing. An empty image is a no-op.
typedef struct {
  size_t size;
  const uint8_t* pixels;
  size_t width, height, row_stride;  // row_stride is in bytes; 0: rows are packed
  kiln_pixel_format format;
  kiln_channel_order order;  // of the tensor; gray with RGB or BGR gives three channels
  kiln_layout layout;
  const float *mean, *scale;  // per tensor channel: (pixel - mean) * scale; NULL is 0 and 1
  void* output;
  kiln_quantisation output_quantisation;
  const kiln_threads* threads;
} kiln_i8_image_to_tensor_args;

KILN_API kiln_status kiln_i8_image_to_tensor(const kiln_table* table,
                                             const kiln_i8_image_to_tensor_args* args);

#endif  // KILN_I8_IMAGE_H
