// Checks a resizing of any type, and cuts it into the rectangles that kernels fill.
#ifndef KILN_OPERATORS_RESIZE_TILES_H
#define KILN_OPERATORS_RESIZE_TILES_H

#include "operators/resize/coordinates.h"
#include "support/views.h"

// The fields of kiln_f32_resample_kernel_args, for any type.
typedef struct {
  size_t channels, height, width;
  const kiln_sample *rows, *columns;
  const void* input;
  void* output;
  size_t input_row_stride, output_row_stride;
  size_t input_channel_stride, output_channel_stride;
} kiln_resize_tile;

typedef struct {
  // Set these, and then plan. The views stand in for the tensors in `args`, and lack their shapes.
  const kiln_f32_resize2d_args* args;
  kiln_view input, output;
  bool has_planar_kernel;

  kiln_resize_axis y, x;
  bool planar;
  kiln_resize_tile first;  // the first image, with no rectangle yet

  // Set these, and then run.
  const void* outside;  // one element
  void (*resample)(const void* context, const kiln_resize_tile* tile);
  const void* context;
} kiln_resizing;

// An empty output leaves output.count at 0, and must not be run.
kiln_status kiln_resizing_plan(kiln_resizing* work);
void kiln_resizing_run(const kiln_resizing* work);

#endif  // KILN_OPERATORS_RESIZE_TILES_H
