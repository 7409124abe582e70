// Where each row or column of a resized tensor lies in the input.
#ifndef KILN_OPERATORS_RESIZE_COORDINATES_H
#define KILN_OPERATORS_RESIZE_COORDINATES_H

#include <kiln/kernels.h>

// The height or the width.
typedef struct {
  const kiln_f32_resize2d_args* args;
  size_t size, outputs;
  float scale, crop_start, crop_end;
} kiln_resize_axis;

// The samples of `count` outputs, from output `first`. One that lies outside the input moves to its
// edge.
void kiln_resize_samples(const kiln_resize_axis* axis, size_t first, size_t count,
                         kiln_sample* samples);

// Whether a crop reaches past the input at this output, which then has the value `outside`.
bool kiln_resize_is_outside(const kiln_resize_axis* axis, size_t output);

#endif  // KILN_OPERATORS_RESIZE_COORDINATES_H
