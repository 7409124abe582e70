// Kernels that must agree on a layout, handed out together.
#ifndef KILN_SETS_H
#define KILN_SETS_H

#include <kiln/kernels.h>

// A GEMM, and the packing that it reads.
typedef struct {
  const kiln_f32_gemm_kernel* gemm;
  const kiln_f32_pack_kernel* pack;
  size_t panel;         // for the packing's arguments
  size_t packed_count;  // floats that the k x n matrix takes once packed
} kiln_f32_gemm_set;

// m is only a hint: the set multiplies any number of rows.
KILN_API kiln_status kiln_select_f32_gemm_set(const kiln_table* table, size_t m, size_t n, size_t k,
                                              kiln_f32_gemm_set* set);

// The three transforms of F(tile, kernel). Between input and output, multiply each of the
// size * size planes with a GEMM whose panel the weight transform was given.
typedef struct {
  const kiln_winograd_matrices* matrices;
  const kiln_f32_winograd_weights_kernel* weights;
  const kiln_f32_winograd_input_kernel* input;
  const kiln_f32_winograd_output_kernel* output;
} kiln_f32_winograd_set;

KILN_API kiln_status kiln_select_f32_winograd_set(const kiln_table* table, size_t tile,
                                                  size_t kernel, size_t input_channels,
                                                  size_t output_channels,
                                                  kiln_f32_winograd_set* set);

#endif  // KILN_SETS_H
