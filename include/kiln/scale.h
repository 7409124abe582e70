// output = clamp(input * scale + bias), with one pair per channel.
#ifndef KILN_SCALE_H
#define KILN_SCALE_H

#include <kiln/base.h>

// The tensor is [outer][channels][inner]: NCHW is (N, C, H * W), NHWC is (N * H * W, C, 1), and
// one channel gives a plain scalar scale. An empty tensor is a no-op.
typedef struct {
  size_t outer, channels, inner;
  const float *input, *scale, *bias;  // a NULL scale is 1 and a NULL bias is 0
  float* output;                      // may equal input, but not overlap it otherwise
  const kiln_clamp* clamp;
  const kiln_threads* threads;
} kiln_f32_scale_args;

KILN_API kiln_status kiln_f32_scale(const kiln_table* table, const kiln_f32_scale_args* args);

#endif  // KILN_SCALE_H
