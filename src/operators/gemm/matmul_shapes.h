// What the shapes of a matrix product mean: ranks of 1, transposition and broadcasting.
#ifndef KILN_OPERATORS_GEMM_MATMUL_SHAPES_H
#define KILN_OPERATORS_GEMM_MATMUL_SHAPES_H

#include <kiln/matmul.h>

#include "support/views.h"

enum { MATMUL_A, MATMUL_B, MATMUL_RESIDUAL, MATMUL_OUTPUT, MATMUL_TENSORS };

// The strides of one tensor. That of a batch axis is 0 where the tensor is broadcast.
typedef struct {
  ptrdiff_t batch[KILN_MAX_RANK], row, column;
} matmul_strides;

// No size is 0 unless `products` is, and no row stride of the output or the residual is negative.
typedef struct {
  const float *a, *b;  // not always the caller's
  size_t m, n, k;
  size_t batch_rank, batch_sizes[KILN_MAX_RANK], products;
  matmul_strides strides[MATMUL_TENSORS];
  kiln_view views[MATMUL_TENSORS];  // as the caller gave them, for the checks
} matmul_shapes;

// Checks that the shapes agree, and restates the product in the form that runs best. It reads no
// tensor.
kiln_status kiln_matmul_shapes(const kiln_f32_matmul_args* args, matmul_shapes* shapes);

// Where one of the products starts in each tensor.
void kiln_matmul_offsets(const matmul_shapes* shapes, size_t product,
                         ptrdiff_t offsets[MATMUL_TENSORS]);

#endif  // KILN_OPERATORS_GEMM_MATMUL_SHAPES_H
