// What the ways of pooling share.
//
// A window is pooled either at once, or in two passes: down its columns into a buffer, and then
// along the buffer's rows. Neighbouring windows share the first pass, so 5x5 costs 10 taps, not 25.
// The choice changes the bits of an average, so it never depends on the batch or the threads.
#ifndef KILN_OPERATORS_POOL_WORK_H
#define KILN_OPERATORS_POOL_WORK_H

#include <kiln/kernels.h>
#include <math.h>

#include "operators/pool/axis.h"

enum {
  KILN_POOL_BUFFER = 4096,  // floats
  KILN_POOL_GRAIN = 32768,  // taps worth a thread
  KILN_POOL_TINY = 64       // pixels of the largest plane that kiln_pool_tiny_planes() takes
};

typedef struct {
  kiln_f32_pooling_args args;  // with no channel stride of 0; its window is replaced by the axes
  kiln_pool_axis y, x;
  size_t lanes;
  const kiln_f32_pool_kernel* kernel;  // for a step of 1
} kiln_pool_work;

void kiln_pool_interleaved(const kiln_pool_work* work);
kiln_status kiln_pool_planar(const kiln_table* table, const kiln_pool_work* work);
kiln_status kiln_pool_tiny_planes(const kiln_table* table, const kiln_pool_work* work);

// One image in NHWC, with each window at once, on the calling thread.
void kiln_pool_image(const kiln_pool_work* work);

// In NCHW, images without gaps between them are the planes of one image.
static inline void kiln_pool_join_images(kiln_f32_pooling_args* args) {
  if (args->input_channel_stride != args->channels) return;
  if (args->output_channel_stride != args->channels) return;
  args->channels *= args->batch;
  args->batch = 1;
}

// Whether padding may be written into a buffer, and then pooled as if it were input.
static inline bool kiln_pool_can_pad(const kiln_pool_work* work) {
  return work->args.pooling == KILN_POOL_MAX || work->args.count_include_pad;
}

static inline void kiln_pool_pad(const kiln_pool_work* work, float* buffer, size_t count) {
  const float padding = work->args.pooling == KILN_POOL_MAX ? -INFINITY : 0;
  for (size_t i = 0; i < count; i++) buffer[i] = padding;
}

// The share of one axis in what an average is divided by.
static inline float kiln_pool_divisor(const kiln_pool_work* work, kiln_window_run run) {
  return (float)(work->args.count_include_pad ? run.padded_taps : run.taps);
}

// Runs the kernel for a step of 1. Rows without gaps become one, which fills the lanes.
static inline void kiln_pool_matrix(const kiln_pool_work* work,
                                    const kiln_f32_pool_kernel_args* matrix) {
  if (matrix->input_stride != matrix->length || matrix->output_stride != matrix->length) {
    work->kernel->run(matrix);
    return;
  }
  kiln_f32_pool_kernel_args row = *matrix;
  row.length = row.input_stride = row.output_stride = matrix->rows * matrix->length;
  row.rows = 1;
  work->kernel->run(&row);
}

// The first pass of a band of outputs, still without its matrix. The kernel is quickest along a
// window's width, so it is told that the column is a row.
static inline kiln_f32_pool_kernel_args kiln_pool_columns(const kiln_pool_work* work,
                                                          kiln_window_run band, size_t input_row) {
  return (kiln_f32_pool_kernel_args){.step = 1,
                                     .window_height = 1,
                                     .window_width = band.taps,
                                     .across = work->y.dilation * input_row,
                                     .scale = 1 / kiln_pool_divisor(work, band)};
}

// Pools along `axis` a row of pixels in NHWC. `row` gives the channels as its length, the pixels'
// strides, and the windows' height; `divisor` is the share of that height.
void kiln_pool_pixels(const kiln_pool_work* work, const kiln_pool_axis* axis,
                      const kiln_f32_pool_kernel_args* row, float divisor);

#endif  // KILN_OPERATORS_POOL_WORK_H
