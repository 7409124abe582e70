// The one driver of matrix products: output[m][n] = a[m][k] * b[k][n]. It shares them out among
// threads and cuts them into blocks that suit the caches. It knows the sizes of elements but not
// their types, and touches no tensor: a callback multiplies each block.
//
//   for each job: some products, or some rows and columns of one
//     for each slab of b: `slab_columns` x `depth`        packed here, unless b already is
//       for each band of `rows` rows of a                 stays in the second-level cache
//         for each `columns` columns of the slab          multiplied, and finished while in cache
//
// Where the depth is cut depends on k alone, so neither threads nor rows change the order of a sum.
#ifndef KILN_OPERATORS_GEMM_DRIVER_H
#define KILN_OPERATORS_GEMM_DRIVER_H

#include "support/parallel.h"

typedef enum {
  KILN_B_PACKED,    // weights, in panels of the whole depth
  KILN_B_TO_PACK,   // the callback packs each slab
  KILN_B_IN_PLACE,  // the kernel reads it where it lies
} kiln_gemm_source;

// Every size is at least 1.
typedef struct {
  size_t products, m, n, k;
  size_t tile_rows, tile_columns;  // the kernel's
  size_t b_bits, output_bits;      // of one element
  kiln_gemm_source source;
  bool has_pass;       // the callback goes over a block's output a second time
  size_t cache_bytes;  // of the second level
  size_t rows;         // the most in a band; 0 lets the driver choose
} kiln_gemm_problem;

typedef struct {
  kiln_gemm_problem problem;
  size_t rows, columns, slab_columns, depth;  // the most that a block has
  size_t product_shares, row_shares, column_shares;
  size_t slots;  // jobs that may run at once
} kiln_gemm_plan;

kiln_gemm_plan kiln_gemm_plan_for(const kiln_gemm_problem* problem, const kiln_threads* threads);

typedef struct {
  size_t slot;  // below the plan's `slots`; it keeps what was packed for earlier blocks of the slab
  size_t product;
  kiln_range rows, columns, depth, slab_columns;
  bool starts_slab, starts_band;
} kiln_gemm_block;

typedef void kiln_gemm_multiply(const void* context, const kiln_gemm_block* block);

void kiln_gemm_run(const kiln_gemm_plan* plan, const kiln_threads* threads,
                   kiln_gemm_multiply* multiply, const void* context);

#endif  // KILN_OPERATORS_GEMM_DRIVER_H
