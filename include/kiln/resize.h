// Changes the height and width of a tensor, as ONNX's Resize defines it.
#ifndef KILN_RESIZE_H
#define KILN_RESIZE_H

#include <kiln/shape.h>

typedef enum { KILN_RESIZE_NEAREST, KILN_RESIZE_LINEAR } kiln_resize_mode;

// ONNX's coordinate_transformation_mode.
typedef enum {
  KILN_HALF_PIXEL,
  KILN_HALF_PIXEL_SYMMETRIC,
  KILN_PYTORCH_HALF_PIXEL,
  KILN_ALIGN_CORNERS,
  KILN_ASYMMETRIC,
  KILN_TF_HALF_PIXEL_FOR_NN,
  KILN_TF_CROP_AND_RESIZE
} kiln_resize_coordinates;

// ONNX's nearest_mode.
typedef enum {
  KILN_ROUND_PREFER_FLOOR,
  KILN_ROUND_PREFER_CEIL,
  KILN_ROUND_FLOOR,
  KILN_ROUND_CEIL
} kiln_resize_rounding;

// Coordinates are worked out in float, as ONNX Runtime does. From them, a linear output is within
// 4e-7 of the weighted magnitudes of its four inputs. There is no antialiasing.
//
// The tensors must not overlap. Heights and widths go up to 2^24, and an empty output is a no-op.
// Allocates nothing.
typedef struct {
  size_t size;
  kiln_resize_mode mode;
  kiln_resize_coordinates coordinates;
  kiln_resize_rounding rounding;  // for KILN_RESIZE_NEAREST
  kiln_layout layout;
  size_t batch, channels, height, width, output_height, output_width;
  float scale_height, scale_width;  // ONNX's `scales`; 0 is the ratio of the sizes
  // For KILN_TF_CROP_AND_RESIZE: ONNX's `roi`, and the value of what lies outside the input.
  float crop_top, crop_left, crop_bottom, crop_right, outside;
  const float* input;
  float* output;
  size_t input_channel_stride, output_channel_stride;  // see kiln/shape.h
  const kiln_threads* threads;
} kiln_f32_resize2d_args;

KILN_API kiln_status kiln_f32_resize2d(const kiln_table* table, const kiln_f32_resize2d_args* args);

#endif  // KILN_RESIZE_H
