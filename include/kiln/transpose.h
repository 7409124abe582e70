// Converts a tensor between NCHW and NHWC.
#ifndef KILN_TRANSPOSE_H
#define KILN_TRANSPOSE_H

#include <kiln/base.h>

// The output has the other layout, and must not overlap the input. An empty tensor is a no-op.
typedef struct {
  kiln_layout input_layout;
  size_t batch, channels, height, width;
  const float* input;
  float* output;
  const kiln_threads* threads;
} kiln_f32_transpose_args;

KILN_API kiln_status kiln_f32_transpose(const kiln_table* table,
                                        const kiln_f32_transpose_args* args);

#endif  // KILN_TRANSPOSE_H
