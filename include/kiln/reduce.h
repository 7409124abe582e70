// Sums, means and maxima over any axes, as ONNX's ReduceSum, ReduceMean and ReduceMax define them.
#ifndef KILN_REDUCE_H
#define KILN_REDUCE_H

#include <kiln/shape.h>

typedef enum { KILN_REDUCE_SUM, KILN_REDUCE_MEAN, KILN_REDUCE_MAX } kiln_reduction;

// The output has the input's shape, with a size of 1 along each of `axes`. Allocates nothing.
//
// A sum is within 3e-6 of the sum of its terms' magnitudes, however many they are, and a mean
// within 3e-6 of their mean. NaN wins a maximum. Over an empty axis the three give 0, NaN and
// -INFINITY.
typedef struct {
  size_t size;
  kiln_reduction reduction;
  const float* input;
  kiln_shape shape;
  uint32_t axes;  // bit i: axis i is reduced
  float* output;  // dense; must not overlap input
  const kiln_threads* threads;
} kiln_f32_reduce_args;

KILN_API kiln_status kiln_f32_reduce(const kiln_table* table, const kiln_f32_reduce_args* args);

#endif  // KILN_REDUCE_H
