#include <math.h>

#include "operators/pool/planar_plan.h"
#include "support/error.h"
#include "support/sizes.h"

// Rough costs, in cycles.
static const double UNALIGNED_TAP = 1.5, STORE = 2, TRANSPOSED_VECTOR = 6, FOLDED_ROW = 5,
                    CALL = 80;

// Whether the rows of the input are already what the first pass would make.
static bool keeps_rows(const kiln_pool_axis* y) { return y->kernel == 1 && y->stride == 1; }

// The piece that the method's buffers hold. It has no outputs if they cannot hold a window.
static kiln_planar_plan plan_pieces(const kiln_pool_work* work, kiln_row_method method) {
  kiln_planar_plan plan = {work, method, method == KILN_POOL_PADDED || !keeps_rows(&work->y)};
  const kiln_pool_axis* x = &work->x;
  const size_t padded = kiln_pool_padded_size(x);
  const size_t span = KILN_POOL_BUFFER / (method == KILN_POOL_TRANSPOSE ? KILN_LINE_FLOATS : 1);
  const bool buffers = plan.has_first_pass || method == KILN_POOL_TRANSPOSE;
  plan.outputs = buffers ? kiln_pool_outputs_within(x, span) : x->outputs;
  const size_t width = padded > span ? span : method == KILN_POOL_PADDED ? padded : x->size;
  plan.pitch = plan.has_first_pass ? width : x->size;
  plan.rows = KILN_POOL_BUFFER / kiln_max(width, kiln_min(plan.outputs, span));
  plan.rows = buffers ? plan.rows : kiln_max(plan.rows, KILN_LINE_FLOATS);
  plan.rows = kiln_min(plan.rows, KILN_POOL_MOST_ROWS);
  const size_t unit = method == KILN_POOL_TRANSPOSE ? KILN_LINE_FLOATS : work->y.outputs;
  if (plan.rows > unit) plan.rows -= plan.rows % unit;
  return plan;
}

static double vectors(const kiln_pool_work* work, size_t floats) {
  return (double)kiln_divide_up(floats, work->lanes);
}

// Beyond a stride of 2 the kernel takes one output at a time.
static double cost_of_sliding(const kiln_pool_work* work, size_t outputs) {
  const size_t stride = work->x.stride;
  const double tap = stride > 2 ? UNALIGNED_TAP * (double)outputs
                                : (UNALIGNED_TAP + (double)stride - 1) * vectors(work, outputs);
  return tap * (double)work->x.kernel;
}

// Of the second pass over one row.
static double cost_of(const kiln_planar_plan* plan) {
  const kiln_pool_work* work = plan->work;
  const kiln_pool_axis* x = &work->x;
  if (plan->outputs == 0) return INFINITY;
  const size_t edges = kiln_pool_edges(x);
  const size_t rows = kiln_min(plan->rows, work->args.channels * work->y.outputs);
  const double call = CALL / (double)rows;
  const double taps = (double)x->kernel;
  const double outputs = (double)x->outputs;
  switch (plan->method) {
    case KILN_POOL_SLIDE:
      return cost_of_sliding(work, x->outputs - edges) + (double)edges * (taps + STORE + call);
    case KILN_POOL_PADDED: {
      if (!kiln_pool_can_pad(work) || kiln_pool_padded_size(x) > KILN_POOL_BUFFER) return INFINITY;
      const double copy = keeps_rows(&work->y) ? STORE * vectors(work, x->size) : 0;
      return cost_of_sliding(work, x->outputs) + copy;
    }
    case KILN_POOL_TRANSPOSE: {
      const double turns = TRANSPOSED_VECTOR * (vectors(work, x->size) + vectors(work, x->outputs));
      const double of_vector = turns * (double)work->lanes + outputs * taps;
      return of_vector * vectors(work, rows) / (double)rows + (double)edges * call;
    }
    default:
      return x->dilation == 1 ? outputs * (vectors(work, x->kernel) + FOLDED_ROW + call) : INFINITY;
  }
}

static kiln_status select_kernels(kiln_planar_plan* plan, const kiln_table* table) {
  const kiln_pool_axis* x = &plan->work->x;
  const kiln_pooling pooling = plan->work->args.pooling;
  if (plan->method == KILN_POOL_TRANSPOSE) {
    const ptrdiff_t rows = (ptrdiff_t)plan->rows;
    plan->to_pixels = (kiln_copier){sizeof(float), {1, (ptrdiff_t)plan->pitch}, {rows, 1}};
    plan->to_rows = (kiln_copier){sizeof(float), {1, rows}, {(ptrdiff_t)x->outputs, 1}};
    KILN_TRY(kiln_copier_select(&plan->to_pixels, table, plan->pitch, plan->rows));
    return kiln_copier_select(&plan->to_rows, table, plan->rows, plan->outputs);
  }
  if (plan->method == KILN_POOL_FOLD) {
    const kiln_fold fold = pooling == KILN_POOL_MAX ? KILN_FOLD_MAX : KILN_FOLD_SUM;
    plan->fold = kiln_select_f32_fold(table, fold, true, plan->rows, x->kernel);
    return plan->fold != NULL ? KILN_OK : KILN_UNSUPPORTED;
  }
  plan->strided =
      kiln_select_f32_pool(table, pooling, x->stride, plan->rows, plan->outputs, 1, x->kernel);
  return plan->strided != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

kiln_status kiln_planar_plan_prepare(kiln_planar_plan* plan, const kiln_table* table,
                                     const kiln_pool_work* work) {
  // A window too wide for any buffer is pooled at once, a row at a time.
  *plan = (kiln_planar_plan){work, KILN_POOL_SLIDE, false, 1, work->x.outputs, work->x.size};
  double least = INFINITY;
  for (int method = KILN_POOL_SLIDE; method <= KILN_POOL_FOLD; method++) {
    const kiln_planar_plan candidate = plan_pieces(work, (kiln_row_method)method);
    const double cost = cost_of(&candidate);
    if (cost >= least || (method == KILN_POOL_TRANSPOSE && !kiln_can_copy(table))) continue;
    least = cost;
    *plan = candidate;
  }
  return select_kernels(plan, table);
}
