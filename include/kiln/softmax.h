// exp(x) / sum(exp(x)) along one axis, as ONNX's Softmax defines it.
#ifndef KILN_SOFTMAX_H
#define KILN_SOFTMAX_H

#include <kiln/base.h>

// The tensor is [outer][channels][inner], and the sum runs over the channels: a classifier's logits
// are (N, classes, 1). An empty tensor is a no-op.
//
// No finite input overflows. An input of -INFINITY gives 0, which masks it. NaN, +INFINITY or
// nothing but -INFINITY makes NaN of all the outputs that share its sum.
//
// For an input that lies d below the largest, the error is at most (2e-6 + 6e-8 * d) * answer +
// 1e-35, whatever the number of channels.
typedef struct {
  size_t outer, channels, inner;
  const float* input;
  float* output;  // may equal input, but not overlap it otherwise
  const kiln_threads* threads;
} kiln_f32_softmax_args;

KILN_API kiln_status kiln_f32_softmax(const kiln_table* table, const kiln_f32_softmax_args* args);

#endif  // KILN_SOFTMAX_H
