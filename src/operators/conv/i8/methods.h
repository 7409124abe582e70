// The ways to compute a convolution on bytes, and what they share.
//
// Operators that share packed weights may differ in all but the weights and the types. So a
// method's `prepare` and `pack` use no scale, no bias and no zero point but the weights'.
#ifndef KILN_OPERATORS_CONV_I8_METHODS_H
#define KILN_OPERATORS_CONV_I8_METHODS_H

#include "operators/conv/i8/arithmetic.h"
#include "operators/conv/layer.h"

extern const conv_method kiln_i8_conv_gemm, kiln_i8_conv_winograd, kiln_i8_conv_depthwise,
    kiln_i8_conv_transposed;

static inline const i8_arithmetic* i8_arithmetic_of(const conv_layer* conv) {
  return conv->epilogue;
}

// The weight at an offset from the first, less the zero point of its output channel.
static inline int32_t i8_weight(const conv_layer* conv, conv_weights weights, size_t channel,
                                size_t offset) {
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  const int32_t value = arithmetic->weight_type == KILN_I8
                            ? ((const int8_t*)weights.values)[offset]
                            : ((const uint8_t*)weights.values)[offset];
  return value - arithmetic->weight_zero_points[channel];
}

// The kernel that multiplies. It takes bytes if the CPU has a dot product for them and the weights
// allow it, and otherwise int16. NULL if there is none.
const kiln_i8_gemm_kernel* kiln_i8_conv_select_gemm(const conv_layer* conv,
                                                    const kiln_table* table);

// NULL if winograd.c can compute a layer, and otherwise what it needs.
const char* kiln_i8_winograd_obstacle(const conv_layer* conv);

// Whether depthwise.c can take a layer, and should. It is asked only if the arithmetic is simple.
bool kiln_i8_conv_suits_depthwise(const conv_layer* conv);
size_t kiln_i8_depthwise_block(const conv_layer* conv);

// ---- What follows the sums: finish.c

// Whether a table or an addition follows the requantising.
static inline bool i8_has_pass(const conv_layer* conv) {
  return i8_arithmetic_of(conv)->has_table || i8_arithmetic_of(conv)->has_addition;
}

// Cuts a region into parts of at most plan.block pixels. `work` writes a part's requantised bytes,
// or its sums if the arithmetic is not simple, and ignores its residual; the rest is done here.
// `work` gets scratch_bytes of its own.
void kiln_i8_conv_run_parts(const conv_layer* conv, const conv_region* region, conv_work* work,
                            void* scratch);

// The scratch that kiln_i8_conv_run_parts() takes for itself, ahead of the work's.
size_t kiln_i8_conv_buffer_bytes(const conv_layer* conv);

// Makes a region's outputs from its sums, which it may spoil. Kernels may read I8_CHANNEL_SLACK
// elements past the last.
void kiln_i8_conv_finish_sums(const conv_layer* conv, const conv_region* region, int32_t* sums,
                              conv_strides strides);

#endif  // KILN_OPERATORS_CONV_I8_METHODS_H
