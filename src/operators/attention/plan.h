// How attention is cut up. attention.c makes the plan, and blocks.c and few_rows.c run it.
//
//                  block 0   block 1     A band is some queries of one head, and a block
//   job 0  band 0  ####                  some keys. A job takes bands that share their
//          band 1  #######               keys, goes through the blocks once for all, and
//   job 1  band 2  ########  ##          keeps a running softmax for each query. Under a
//          band 3  ########  #####       causal mask (#) the rest is never computed.
//
// A band is one call of f32_attention, which has a query in each lane. A few queries would leave
// most lanes empty, so they take two products with a softmax between them instead.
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

enum { FEW_ROWS = 8 };

typedef struct {
  kiln_f32_attention_args args;  // with its defaults filled in
  // The masks are broadcast. If there is one query, the heads that share keys become its rows.
  kiln_view views[ATTENTION_TENSORS];
  size_t group, rows;  // the heads of those views for each head of keys, and the rows of each
  ptrdiff_t slope;     // positions from row to row: 1, or else 0

  const kiln_f32_attention_kernel* band;  // NULL for few rows, which take the next four
  const kiln_f32_matmul_kernel *scores, *values;
  const kiln_f32_softmax_running_kernel* softmax;
  const kiln_f32_binary_kernel* multiply;
  const kiln_f32_panels_kernel* panels;  // copies an input

  size_t band_rows, block_keys, scores_stride;
  size_t bands, jobs;  // for each head of keys
  kiln_threads threads;
  kiln_workspace workspace;
  bool is_copied[OF_OUTPUT];
  // Where the parts of a slot start, in bytes: a band or block of each input that is copied, the
  // scores of few rows, and the state of each band of a job.
  size_t copy_at[OF_OUTPUT], scores_at, states_at;
  // A state is rows of `lanes` floats: the largest, the sum, and for `band` its two matrices.
  size_t lanes, query_rows, state_rows;
} attention_plan;

void kiln_attention_run(const attention_plan* plan);

// One band and one block.
typedef kiln_f32_attention_kernel_args attention_call;

// Its call always has the query and the output, and of a state only `largest` and `sum`.
void kiln_attend_few_rows(const attention_plan* plan, const attention_call* call, float* scores,
                          bool starts, bool ends);

#endif  // KILN_OPERATORS_ATTENTION_PLAN_H
