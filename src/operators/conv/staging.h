// Brings tensors to a method that cannot take them as they are, one window at a time: they change
// layout, small pointwise images are joined into one, and a depthwise multiplier repeats the
// input's channels. A tensor that is the same in both layouts, such as one channel, stays in place.
#ifndef KILN_OPERATORS_CONV_STAGING_H
#define KILN_OPERATORS_CONV_STAGING_H

#include "operators/conv/move.h"

kiln_status kiln_conv_prepare_staging(conv_layer* conv, const kiln_table* table);

typedef struct {
  conv_box box;  // the most outputs in a window; all 0 if nothing is staged
  size_t input_bytes, output_bytes, residual_bytes;  // whole cache lines; 0 if it stays in place
} conv_window;

conv_window kiln_conv_window(const conv_layer* conv, const conv_region* images);

static inline size_t conv_window_bytes(conv_window window) {
  return kiln_plus(window.input_bytes, kiln_plus(window.output_bytes, window.residual_bytes));
}

// Runs the method on a region. `scratch` holds the window's bytes, then the method's own scratch.
void kiln_conv_run_staged(const conv_layer* conv, const conv_region* region, conv_window window,
                          void* scratch);

// Whether the images of a pointwise layer in NCHW are copied into one, for being so small.
bool kiln_conv_joins_images(const conv_layer* conv, size_t images, size_t pixels);

#endif  // KILN_OPERATORS_CONV_STAGING_H
