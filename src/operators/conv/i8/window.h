// Copies the input that a part of the output needs, in the type that the GEMM multiplies and with
// its padding written out. Each tap of each output is then at a fixed distance from the first.
//
// Along an axis the copy is either the span of the windows or, if that would be longer, each window
// after the other. For two outputs, with three taps at a dilation of 4:
//
//   span      A B . . A B . . A B          windows      A A A B B B
#ifndef KILN_OPERATORS_CONV_I8_WINDOW_H
#define KILN_OPERATORS_CONV_I8_WINDOW_H

#include "operators/conv/i8/methods.h"

// Distances in the copy, in elements.
typedef struct {
  size_t output, tap;
} i8_steps;

typedef struct {
  const void* values;
  i8_steps down, across;
} i8_window;

typedef struct {
  const kiln_i8_stage_kernel* kernel;
  kiln_type type;       // of the copy: KILN_U8, KILN_I8 or KILN_I16
  kiln_range channels;  // of the input
} i8_staging;

// What the input's zero point has become in the copy.
int32_t kiln_i8_window_zero_point(const conv_layer* conv, kiln_type type);

// Room for the copy of any part with at most so many outputs, and for reading a vector past it.
size_t kiln_i8_window_bytes(const conv_layer* conv, kiln_type type, size_t channels,
                            size_t outputs);

i8_window kiln_i8_window_copy(const conv_layer* conv, const conv_region* part, i8_staging staging,
                              void* memory);

#endif  // KILN_OPERATORS_CONV_I8_WINDOW_H
