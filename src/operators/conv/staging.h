// Brings an input to a method that cannot read it as it is, one window at a time: NCHW is
// transposed to NHWC and back, and a depthwise multiplier repeats the input's channels.
#ifndef KILN_OPERATORS_CONV_STAGING_H
#define KILN_OPERATORS_CONV_STAGING_H

#include "operators/conv/conv.h"

kiln_status kiln_conv_prepare_staging(kiln_f32_conv2d* conv, const kiln_table* table);

typedef struct {
  size_t rows, columns;              // the most outputs in a window; 0 if nothing is staged
  size_t input_bytes, output_bytes;  // whole cache lines
} conv_window;

conv_window kiln_conv_window(const kiln_f32_conv2d* conv, const conv_region* image);

// `scratch` holds the window's input and output, then the method's own scratch.
void kiln_conv_run_staged(const kiln_f32_conv2d* conv, const conv_region* region,
                          conv_window window, void* scratch);

#endif  // KILN_OPERATORS_CONV_STAGING_H
