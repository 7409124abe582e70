// Copies a matrix between two sets of strides, with the kernel that suits them.
#ifndef KILN_OPERATORS_STRIDED_COPIER_H
#define KILN_OPERATORS_STRIDED_COPIER_H

#include <kiln/kernels.h>

// In elements.
typedef struct {
  ptrdiff_t down, along;
} kiln_strides;

typedef struct {
  size_t element_bytes;
  kiln_strides from, to;
  bool may_be_unaligned;  // to the size of an element
  // kiln_copier_select() sets one of these, which must start as NULL.
  const kiln_bytes_copy_runs_kernel* runs;
  const kiln_f32_transpose_kernel* transpose_words;
  const kiln_bytes_transpose_kernel* transpose;
  const kiln_bytes_copy_elements_kernel* elements;
} kiln_copier;

// False in a build without the families that copying needs. Pooling can do without.
bool kiln_can_copy(const kiln_table* table);

kiln_status kiln_copier_select(kiln_copier* copier, const kiln_table* table, size_t rows,
                               size_t length);

void kiln_copier_run(const kiln_copier* copier, size_t rows, size_t length, const void* input,
                     void* output);

#endif  // KILN_OPERATORS_STRIDED_COPIER_H
