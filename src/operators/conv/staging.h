// Brings an input to a method that cannot read it as it is, one window at a time: NCHW is
// transposed to NHWC and back, and a depthwise multiplier repeats the input's channels.
#ifndef KILN_OPERATORS_CONV_STAGING_H
#define KILN_OPERATORS_CONV_STAGING_H

#include "operators/conv/layer.h"

kiln_status kiln_conv_prepare_staging(conv_layer* conv, const kiln_table* table);

typedef struct {
  size_t rows, columns;  // the most outputs in a window; 0 if nothing is staged
  size_t input_bytes, output_bytes, residual_bytes;  // whole cache lines
} conv_window;

conv_window kiln_conv_window(const conv_layer* conv, const conv_region* image);

static inline size_t conv_window_bytes(conv_window window) {
  return kiln_plus(window.input_bytes, kiln_plus(window.output_bytes, window.residual_bytes));
}

// `scratch` holds the window's bytes, then the method's own scratch.
void kiln_conv_run_staged(const conv_layer* conv, const conv_region* region, conv_window window,
                          void* scratch);

// Copies `count` pixels of `bytes` each. The steps from one to the next are in bytes too.
void kiln_conv_copy_pixels(size_t count, size_t bytes, const void* from, size_t from_step, void* to,
                           size_t to_step);

#endif  // KILN_OPERATORS_CONV_STAGING_H
