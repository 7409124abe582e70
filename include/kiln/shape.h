// Tensors of any rank, and the windows that slide over images.
#ifndef KILN_SHAPE_H
#define KILN_SHAPE_H

#include <kiln/base.h>

#define KILN_MAX_RANK 8

// Element [i][j]... of a tensor lies at data + i * strides[0] + j * strides[1] + ...
//
// An input's strides may be zero, which repeats it along that axis, or negative, which reverses it.
// An output's must be positive, and give each element a place of its own.
typedef struct {
  size_t rank;               // up to KILN_MAX_RANK; 0 is a single value
  const size_t* sizes;       // `rank` of them, outermost first
  const ptrdiff_t* strides;  // likewise; NULL for a dense tensor
} kiln_shape;

// Kernel sizes, strides and dilations of 0 mean 1. For one dimension, set only the widths,
// pad_left and pad_right, and give a height of 1.
typedef struct {
  size_t kernel_height, kernel_width, stride_height, stride_width, dilation_height, dilation_width;
  size_t pad_top, pad_left, pad_bottom, pad_right;
} kiln_window;

// Operators on images take a channel stride for each tensor: `input_channel_stride` and so on. It
// is the number of channels of a wider tensor, of which the operator's are a slice, and 0 means
// that there is no wider one. Point at the first element of the slice:
//
//   NHWC  element [n][y][x][c] is at ((n * height + y) * width + x) * channel_stride + c
//   NCHW  element [n][c][y][x] is at ((n * channel_stride + c) * height + y) * width + x
//
// No byte outside the slice is touched, so an operator may read one slice of a tensor and write
// another.

#endif  // KILN_SHAPE_H
