// How attention is cut up. attention.c makes the plan, and blocks.c runs it.
//
//                  block 0   block 1     A band is some queries of one head, and a block
//   job 0  band 0  ####                  some keys. A job takes bands that share their
//          band 1  #######               keys, packs each block once for all of them, and
//   job 1  band 2  ########  ##          keeps a running softmax for each query. Under a
//          band 3  ########  #####       causal mask (#) the rest is never computed.
//
// Bands and blocks follow from the shape alone. Threads decide only which bands make a job.
#ifndef KILN_OPERATORS_ATTENTION_PLAN_H
#define KILN_OPERATORS_ATTENTION_PLAN_H

#include <kiln/kiln.h>

#include "operators/attention/heads.h"
#include "support/workspace.h"

// The inputs that have a row for each query come first.
enum {
  OF_QUERY,
  OF_BOOLEAN_MASK,
  OF_ADDITIVE_MASK,
  OF_KEY,
  OF_VALUE,
  OF_OUTPUT,
  ATTENTION_TENSORS
};

enum { MOST_BAND_ROWS = 48, MOST_JOB_ROWS = 1536 };

// One of the two products. It has one of these kernels.
typedef struct {
  const kiln_f32_gemm_kernel* gemm;        // if a block is packed
  const kiln_f32_matmul_kernel* in_place;  // if it is read where it lies
} attention_product;

typedef struct {
  kiln_f32_attention_args args;  // with its defaults filled in
  // The masks are broadcast. If there is one query, the heads that share keys become its rows.
  kiln_view views[ATTENTION_TENSORS];
  size_t group, rows;  // the heads of those views for each head of keys, and the rows of each
  ptrdiff_t slope;     // positions from row to row: 1, or else 0

  attention_product scores, values;
  const kiln_f32_panels_kernel* panels;
  const kiln_f32_softmax_running_kernel* softmax;
  const kiln_f32_binary_kernel* multiply;

  size_t band_rows, block_keys, scores_stride;
  size_t bands, jobs;  // for each head of keys
  kiln_threads threads;
  kiln_workspace workspace;
  // Where the parts of a slot start, in bytes: a band or block of each input that is copied or
  // packed, a band's scores, and the largest and the sum of each row of a job.
  size_t copy_at[OF_OUTPUT], scores_at, largest_at, sum_at;
} attention_plan;

// Whether kernels can read its rows where they lie.
static inline bool kiln_is_matrix(const kiln_view* view) {
  return kiln_has_dense_rows(view) && view->strides[AXIS_ROW] >= 0;
}

void kiln_attention_run(const attention_plan* plan);

#endif  // KILN_OPERATORS_ATTENTION_PLAN_H
