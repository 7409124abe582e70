// The product of two tensors that are both known only at run time, as ONNX's MatMul defines it.
#ifndef KILN_MATMUL_H
#define KILN_MATMUL_H

#include <kiln/elementwise.h>
#include <kiln/shape.h>

// output[...][m][n] = activations(a[...][m][k] * b[...][k][n] + bias[n] + residual[...][m][n])
//
// The leading axes are broadcast as in NumPy. An `a` of rank 1 is one row and a `b` of rank 1 one
// column, and the output lacks that axis. The inputs may have any strides; the last stride of the
// output and of the residual must be 1.
typedef struct {
  size_t size;
  const float *a, *b;
  kiln_shape a_shape, b_shape;
  bool transpose_a, transpose_b;  // its last two axes change places first
  const float* bias;              // optional
  const float* residual;  // optional; may be the same tensor as output, unless it is added last
  float* output;
  const ptrdiff_t *residual_strides, *output_strides;  // NULL for a dense tensor
  kiln_activations activations;
  bool residual_last;  // the residual is added after the activations, and not before them
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_f32_matmul_args;

// Reads no tensor.
KILN_API kiln_status kiln_f32_matmul_workspace_size(const kiln_table* table,
                                                    const kiln_f32_matmul_args* args,
                                                    size_t* bytes);
KILN_API kiln_status kiln_f32_matmul(const kiln_table* table, const kiln_f32_matmul_args* args);

#endif  // KILN_MATMUL_H
