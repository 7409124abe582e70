// Floats to bytes and back, as ONNX's QuantizeLinear and DequantizeLinear define them. Every ISA
// gives the same bits. Neither function allocates.
//
// The tensor is [outer][channels][inner], dense, with a scale and a zero point for each channel:
// NCHW is (N, C, H * W), NHWC is (N * H * W, C, 1), and one channel gives one pair for the whole
// tensor. An empty tensor is a no-op. Nothing may overlap the output.
#ifndef KILN_QUANTISE_H
#define KILN_QUANTISE_H

#include <kiln/types.h>

// What the bytes of a tensor stand for: (byte - zero_point) * scale.
typedef struct {
  kiln_type type;      // KILN_I8 or KILN_U8
  float scale;         // finite; above 0 for an output, and at least 0 for an input
  int32_t zero_point;  // a value of `type`
} kiln_quantisation;

// Bounds on quantised values. Both are values of the tensor's type.
typedef struct {
  int32_t min, max;
} kiln_i8_clamp;

// output = saturate(round(input / scale) + zero_point). The quotient is a float, and ties round to
// even. Infinities saturate, and NaN becomes the zero point.
typedef struct {
  size_t size;
  kiln_type type;  // of the output: KILN_I8 or KILN_U8
  size_t outer, channels, inner;
  const float* input;
  const float* scale;         // each is finite and above 0
  const int32_t* zero_point;  // each is a value of `type`; NULL is 0
  void* output;
  const kiln_threads* threads;
} kiln_quantise_args;

KILN_API kiln_status kiln_quantise(const kiln_table* table, const kiln_quantise_args* args);

// output = (input - zero_point) * scale, rounded once.
typedef struct {
  size_t size;
  kiln_type type;  // of the input: KILN_I8 or KILN_U8
  size_t outer, channels, inner;
  const void* input;
  const float* scale;         // each is finite and at least 0
  const int32_t* zero_point;  // each is a value of `type`; NULL is 0
  float* output;
  const kiln_threads* threads;
} kiln_dequantise_args;

KILN_API kiln_status kiln_dequantise(const kiln_table* table, const kiln_dequantise_args* args);

#endif  // KILN_QUANTISE_H
