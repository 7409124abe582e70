// Operators on quantised tensors that treat each element alone. Every ISA gives the same bytes, and
// none of these functions allocates. An empty tensor is a no-op.
//
// Below, dequantise() and quantise() are the formulas of kiln/quantise.h.
#ifndef KILN_I8_ELEMENTWISE_H
#define KILN_I8_ELEMENTWISE_H

#include <kiln/elementwise.h>
#include <kiln/quantise.h>

// output = clamp(quantise(dequantise(a) op dequantise(b))), with each step rounded to a float.
// These are QLinearAdd and QLinearMul, with the broadcasting of kiln_f32_broadcast().
typedef struct {
  size_t size;
  kiln_binary_op op;  // KILN_ADD, KILN_SUBTRACT or KILN_MULTIPLY
  const void *a, *b;
  kiln_shape a_shape, b_shape;
  void* output;                     // may be the same tensor as a or b
  const ptrdiff_t* output_strides;  // NULL for a dense tensor
  kiln_quantisation a_quantisation, b_quantisation, output_quantisation;
  const kiln_i8_clamp* clamp;  // optional
  const kiln_threads* threads;
} kiln_i8_broadcast_args;

KILN_API kiln_status kiln_i8_broadcast(const kiln_table* table, const kiln_i8_broadcast_args* args);

// output = quantise(dequantise(input)), for a matrix. With the channels as a row, its strides are
// channel strides in NHWC.
typedef struct {
  size_t size;
  size_t rows, length;
  const void* input;
  void* output;                        // may be the same tensor as input
  size_t input_stride, output_stride;  // from row to row; 0 is `length`
  kiln_quantisation input_quantisation, output_quantisation;
  const kiln_threads* threads;
} kiln_i8_requantise_args;

KILN_API kiln_status kiln_i8_requantise(const kiln_table* table,
                                        const kiln_i8_requantise_args* args);

// Fills `bytes` with quantise(activations(dequantise(x))) for every x, as kiln_i8_lookup() takes
// them. Each activation is worked out in double precision and rounded to a float, so no ISA has a
// say in the result.
KILN_API kiln_status kiln_i8_tabulate(kiln_activations activations, kiln_quantisation input,
                                      kiln_quantisation output, uint8_t bytes[256]);

// Any function of one byte, for a matrix of either type.
typedef struct {
  size_t size;
  const uint8_t* bytes;  // 256 of them: x becomes bytes[(uint8_t)x]
  size_t rows, length;
  const void* input;
  void* output;                        // may be the same tensor as input
  size_t input_stride, output_stride;  // from row to row; 0 is `length`
  const kiln_threads* threads;
} kiln_i8_lookup_args;

KILN_API kiln_status kiln_i8_lookup(const kiln_table* table, const kiln_i8_lookup_args* args);

#endif  // KILN_I8_ELEMENTWISE_H
