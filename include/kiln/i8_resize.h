// Resizes a quantised tensor in NHWC, with the coordinates of kiln/resize.h. Every ISA gives the
// same bytes. Allocates nothing.
//
// The nearest byte is requantised as by kiln_i8_requantise(). Linear interpolation works on
// x - input zero point, in floats, and fuses no multiply with an add:
//
//   blend(p, q, weight) = p + (q - p) * weight, first between rows and then between columns
//   output = saturate(round(blended * (input scale / output scale)) + output zero point)
#ifndef KILN_I8_RESIZE_H
#define KILN_I8_RESIZE_H

#include <kiln/quantise.h>
#include <kiln/resize.h>

typedef struct {
  size_t size;
  kiln_resize_mode mode;
  kiln_resize_coordinates coordinates;
  kiln_resize_rounding rounding;  // for KILN_RESIZE_NEAREST
  size_t batch, channels, height, width, output_height, output_width;
  float scale_height, scale_width;  // ONNX's `scales`; 0 is the ratio of the sizes
  // For KILN_TF_CROP_AND_RESIZE: ONNX's `roi`, and the number, not the byte, that lies outside.
  float crop_top, crop_left, crop_bottom, crop_right, outside;
  const void* input;
  void* output;
  size_t input_channel_stride, output_channel_stride;  // see kiln/shape.h
  kiln_quantisation input_quantisation, output_quantisation;
  const kiln_threads* threads;
} kiln_i8_resize2d_args;

KILN_API kiln_status kiln_i8_resize2d(const kiln_table* table, const kiln_i8_resize2d_args* args);

#endif  // KILN_I8_RESIZE_H
