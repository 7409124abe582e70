// Operators that treat each element alone: arithmetic on two operands, and activations.
#ifndef KILN_ELEMENTWISE_H
#define KILN_ELEMENTWISE_H

#include <kiln/shape.h>

// The minimum and maximum are NaN if either operand is. Every operation but the power rounds once,
// so that every ISA gives the same values. A power has the special cases of C's powf, and is within
// (4e-7 + 1e-7 * |b|) * |answer| + 1e-35.
typedef enum {
  KILN_ADD,
  KILN_SUBTRACT,
  KILN_MULTIPLY,
  KILN_MINIMUM,
  KILN_MAXIMUM,
  KILN_DIVIDE,
  KILN_POWER,
  KILN_PRELU  // a if a >= 0, and otherwise a * b
} kiln_binary_op;

// What the second operand holds: as many values as the first, a single one, or one per channel.
typedef enum { KILN_OPERAND_TENSOR, KILN_OPERAND_SCALAR, KILN_OPERAND_CHANNEL } kiln_operand;

// output = clamp(a op b).
//
// The tensor is [outer][channels][inner]: NCHW is (N, C, H * W) and NHWC is (N * H * W, C, 1).
// Unless `b` is per channel only the product matters. An empty tensor is a no-op.
typedef struct {
  kiln_binary_op op;
  kiln_operand operand;
  size_t outer, channels, inner;
  const float *a, *b;
  float* output;  // may equal a, or a whole tensor b, but not overlap them otherwise
  const kiln_clamp* clamp;
  const kiln_threads* threads;
} kiln_f32_binary_args;

KILN_API kiln_status kiln_f32_binary(const kiln_table* table, const kiln_f32_binary_args* args);

// NaN gives NaN, and an infinity gives the function's limit. The logarithm and the roots of a
// negative number are NaN. For every float x with the exact answer y, the error is at most:
//
//   clamp                   none
//   leaky ReLU, sqrt        one rounding
//   hard sigmoid, affine    1.2e-7 * (|alpha * x| + |beta|) + 1e-35
//   both GELUs              2e-7 * |x| + 1e-35
//   every other             4e-7 * |y| + 1e-35
typedef enum {
  KILN_CLAMP,
  KILN_LEAKY_RELU,  // x if x >= 0, and otherwise slope * x
  KILN_HARDSWISH,   // x * clamp(x + 3, 0, 6) / 6
  KILN_SIGMOID,     // 1 / (1 + exp(-x))
  KILN_SILU,        // x * sigmoid(x)
  KILN_TANH,
  KILN_GELU,  // x * (1 + erf(x / sqrt(2))) / 2
  KILN_HARD_SIGMOID,
  KILN_GELU_TANH,  // GELU's approximation through tanh
  KILN_ERF,
  KILN_EXP,
  KILN_LOGARITHM,
  KILN_SQRT,
  KILN_RSQRT,  // 1 / sqrt(x)
  KILN_AFFINE
} kiln_unary_op;

// For any function but KILN_HARD_SIGMOID and KILN_AFFINE, whose parameters only kiln_f32_activate
// takes. An empty tensor is a no-op.
typedef struct {
  kiln_unary_op op;
  size_t count;
  const float* input;
  float* output;            // may equal input, but not overlap it otherwise
  const kiln_clamp* clamp;  // for KILN_CLAMP alone
  float slope;              // for KILN_LEAKY_RELU alone; finite
  const kiln_threads* threads;
} kiln_f32_unary_args;

KILN_API kiln_status kiln_f32_unary(const kiln_table* table, const kiln_f32_unary_args* args);

// A function of one element. Parameters that it does not use must be 0, and all but a clamp's
// must be finite.
//
//   KILN_CLAMP         from alpha to beta: ReLU is {KILN_CLAMP, 0, INFINITY}
//   KILN_LEAKY_RELU    the slope is alpha
//   KILN_HARD_SIGMOID  alpha * x + beta, clamped to 0 to 1
//   KILN_AFFINE        alpha * x + beta
typedef struct {
  kiln_unary_op op;
  float alpha, beta;
} kiln_activation;

#define KILN_MAX_ACTIVATIONS 4

// Functions that are applied one after another, while the data is in the cache. Together they give
// the bits that they would give one at a time.
typedef struct {
  size_t count;  // up to KILN_MAX_ACTIVATIONS
  const kiln_activation* steps;
} kiln_activations;

// output = activations(input), for a matrix. With the channels as a row, its strides are channel
// strides in NHWC.
typedef struct {
  size_t size;
  kiln_activations activations;
  size_t rows, length;
  const float* input;
  float* output;                       // may be the same tensor as input
  size_t input_stride, output_stride;  // from row to row; 0 is `length`
  const kiln_threads* threads;
} kiln_f32_activate_args;

KILN_API kiln_status kiln_f32_activate(const kiln_table* table, const kiln_f32_activate_args* args);

// output = activations(a op b), with NumPy's broadcasting: the shapes are aligned at their last
// axes, and an axis of size 1 is repeated. The output has the broadcast shape.
typedef struct {
  size_t size;
  kiln_binary_op op;
  const float *a, *b;
  kiln_shape a_shape, b_shape;
  float* output;                    // may be the same tensor as a or b
  const ptrdiff_t* output_strides;  // NULL for a dense tensor
  kiln_activations activations;
  const kiln_threads* threads;
} kiln_f32_broadcast_args;

KILN_API kiln_status kiln_f32_broadcast(const kiln_table* table,
                                        const kiln_f32_broadcast_args* args);

#endif  // KILN_ELEMENTWISE_H
