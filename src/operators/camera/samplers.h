// The two ways to resize a strip of the picture's columns, one row after another.
//
// `start` begins a strip at column `first`, and returns its width: from 1 to `most`. `row` points
// `blend` at the lines that make row y. Columns and rows count in the frame's order, unflipped.
#ifndef KILN_OPERATORS_CAMERA_SAMPLERS_H
#define KILN_OPERATORS_CAMERA_SAMPLERS_H

#include "operators/camera/plan.h"
#include "support/sizes.h"

enum {
  CAMERA_LINE = 1024,                            // floats
  CAMERA_PLANE = CAMERA_LINE + KILN_LINE_FLOATS  // keeps planes out of each other's cache sets
};

typedef struct {
  _Alignas(KILN_CACHE_LINE) float lines[2][3][CAMERA_PLANE];
  uint32_t offsets[CAMERA_LINE];
  float weights[CAMERA_LINE];
  size_t held[2];  // the row of the frame in each line
  size_t width;
} bilinear_strip;

size_t kiln_bilinear_start(const kiln_camera_plan* plan, bilinear_strip* strip, size_t first,
                           size_t most);
void kiln_bilinear_row(const kiln_camera_plan* plan, bilinear_strip* strip, size_t y,
                       kiln_f32_resize_blend_kernel_args* blend);

enum { ANTIALIAS_COLUMNS = 256, ANTIALIAS_WEIGHTS = 4096 };

typedef struct {
  _Alignas(KILN_CACHE_LINE) float sums[3][CAMERA_PLANE];  // of the frame's columns
  float line[3][ANTIALIAS_COLUMNS];
  float weights[ANTIALIAS_WEIGHTS];
  uint32_t starts[ANTIALIAS_COLUMNS];
  size_t first, width, taps;
  size_t origin, span;  // the frame's columns in `sums`
  bool in_pieces;       // one output's window is wider than `taps`
} antialias_strip;

size_t kiln_antialias_start(const kiln_camera_plan* plan, antialias_strip* strip, size_t first,
                            size_t most);
void kiln_antialias_row(const kiln_camera_plan* plan, antialias_strip* strip, size_t y,
                        kiln_f32_resize_blend_kernel_args* blend);

// A sampled line has one plane for gray, and otherwise three in the order of a pixel's bytes.
static inline size_t camera_planes(const kiln_camera_plan* plan) {
  return plan->args->format == KILN_GRAY ? 1 : 3;
}

static inline size_t camera_plane_of(const kiln_camera_plan* plan, size_t tensor_channel) {
  if (camera_planes(plan) == 1) return 0;
  return plan->mapping.reverse ? 2 - tensor_channel : tensor_channel;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it
static inline void camera_flip(const kiln_camera_plan* plan, float* plane, size_t width) {
  if (plan->flip_columns) plan->reverse->run(&(kiln_f32_resize_reverse_kernel_args){width, plane});
}

#endif  // KILN_OPERATORS_CAMERA_SAMPLERS_H
