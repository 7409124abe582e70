// The product of a matrix of floats and weights that f32_pack has packed.
#ifndef KILN_OPERATORS_GEMM_PACKED_H
#define KILN_OPERATORS_GEMM_PACKED_H

#include "operators/epilogue.h"

typedef struct {
  const kiln_f32_gemm_kernel* kernel;
  size_t k;  // m and n are the output's rows and length; each is at least 1
  const float* a;
  size_t a_stride;
  const float *packed, *bias;  // bias is optional
  kiln_block output;
  const kiln_epilogue* epilogue;
  size_t cache_bytes;   // of the second level
  size_t rows_at_once;  // 0 lets the driver choose
} kiln_f32_packed_product;

// Needs no scratch memory. `threads` may be NULL.
void kiln_f32_multiply_packed(const kiln_f32_packed_product* product, const kiln_threads* threads);

#endif  // KILN_OPERATORS_GEMM_PACKED_H
