// Copies a tensor from one arrangement in memory to another.
#ifndef KILN_COPY_H
#define KILN_COPY_H

#include <kiln/shape.h>

// output[i][j]... = input[i][j]..., bit for bit, for elements of any type. The strides make of it:
//
//   a transposition   the input's sizes and strides, permuted
//   slice, split      an offset input with the whole tensor's strides, times the steps
//   concat            one copy for each part, to an offset output with the whole tensor's strides
//   pad               likewise, and for the borders input strides of 0 (a constant, the edge) or
//                     negative ones (a reflection)
typedef struct {
  size_t size;
  size_t element_bytes;  // 1, 2, 4 or 8; the tensors need no alignment
  const void* input;
  kiln_shape shape;  // the sizes of both tensors, and the input's strides
  void* output;      // must not overlap the input, but may be another slice of its tensor
  const ptrdiff_t* output_strides;  // NULL for a dense tensor
  const kiln_threads* threads;
} kiln_copy_args;

KILN_API kiln_status kiln_copy(const kiln_table* table, const kiln_copy_args* args);

#endif  // KILN_COPY_H
