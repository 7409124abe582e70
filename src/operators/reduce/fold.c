#include "operators/reduce/fold.h"

#include <math.h>

#include "operators/rows.h"
#include "support/parallel.h"
#include "support/sizes.h"

enum {
  GRAIN = 32768,      // terms worth a thread
  CHUNK_STEPS = 256,  // the limit of the kernels' error bound
  ROUND_FLOATS = 4 * KILN_FOLD_RESULTS
};

static void count_chunks(kiln_fold_plan* plan) {
  const size_t step = plan->along_rows ? plan->kernel->info.tile_columns : 1;
  plan->chunk_terms = kiln_min(CHUNK_STEPS * step, plan->terms);
  plan->repeats = 1;
  for (size_t i = 0; i < plan->repeat_rank; i++) plan->repeats *= plan->repeat[i].size;
  plan->chunks = plan->repeats * kiln_divide_up(plan->terms, plan->chunk_terms);
}

kiln_status kiln_fold_prepare(kiln_fold_plan* plan, const kiln_table* table, size_t outputs) {
  plan->kernel = kiln_select_f32_fold(table, plan->fold, plan->along_rows, outputs, plan->terms);
  if (plan->kernel == NULL) return KILN_UNSUPPORTED;
  count_chunks(plan);
  return KILN_OK;
}

// As many chunks as there is room for the results of.
typedef struct {
  const kiln_fold_plan* plan;
  const kiln_f32_fold_kernel_args* matrices;
  size_t first_chunk;
  size_t width;    // the results of one chunk: its outputs, and then any squares
  float* results;  // [chunks][width]
} fold_round;

static void fold_chunks(const void* context, size_t begin, size_t end) {
  const fold_round* round = context;
  const kiln_fold_plan* plan = round->plan;
  for (size_t at = begin; at < end;) {
    kiln_f32_fold_kernel_args part = *round->matrices;
    const size_t chunk = round->first_chunk + at;
    const size_t first_term = chunk / plan->repeats * plan->chunk_terms;
    part.terms = kiln_min(plan->terms - first_term, plan->chunk_terms);
    part.input += (ptrdiff_t)first_term * (plan->along_rows ? 1 : part.stride);
    size_t index = chunk;
    for (size_t i = plan->repeat_rank; i-- > 0; index /= plan->repeat[i].size) {
      part.input += (ptrdiff_t)(index % plan->repeat[i].size) * plan->repeat[i].stride;
    }
    part.output = round->results + at * round->width;
    part.squares = part.output + part.batch * part.outputs;
    part.divisor = 1;
    size_t taken = 1;
    if (round->width == 1 && plan->along_rows && plan->repeat_rank != 0) {
      // With a single output, neighbouring chunks can be the rows of one call.
      const kiln_fold_axis inner = plan->repeat[plan->repeat_rank - 1];
      part.outputs = taken = kiln_min(inner.size - chunk % inner.size, end - at);
      part.stride = inner.stride;
    }
    plan->kernel->run(&part);
    at += taken;
  }
}

static void combine(kiln_fold fold, double* totals, const float* results, size_t width) {
  if (fold != KILN_FOLD_MAX) {
    for (size_t i = 0; i < width; i++) totals[i] += results[i];
    return;
  }
  for (size_t i = 0; i < width; i++) {
    totals[i] = results[i] > totals[i] || isnan(results[i]) ? results[i] : totals[i];
  }
}

static size_t results_of(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices) {
  return matrices->batch * matrices->outputs * (plan->fold == KILN_FOLD_MOMENTS ? 2 : 1);
}

static void clear_totals(kiln_fold fold, double* totals, size_t width) {
  for (size_t i = 0; i < width; i++) totals[i] = fold == KILN_FOLD_MAX ? -INFINITY : 0;
}

static void store_totals(const kiln_fold_plan* plan, const double* totals, size_t width,
                         const kiln_f32_fold_kernel_args* matrices) {
  const size_t count = matrices->batch * matrices->outputs;
  const double scale = plan->fold == KILN_FOLD_MAX ? 1 : 1 / (double)matrices->divisor;
  size_t i = 0;
  for (; i < width && i < count; i++) matrices->output[i] = (float)(totals[i] * scale);
  for (; i < width; i++) matrices->squares[i - count] = (float)(totals[i] * scale);
}

static void fold_in_rounds(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices,
                           const kiln_threads* threads) {
  const size_t width = results_of(plan, matrices);
  _Alignas(KILN_CACHE_LINE) float results[ROUND_FLOATS];
  double totals[KILN_FOLD_RESULTS];
  const size_t grain =
      kiln_divide_up(GRAIN, matrices->batch * matrices->outputs * plan->chunk_terms);
  const size_t most_chunks = ROUND_FLOATS / width;
  clear_totals(plan->fold, totals, width);
  fold_round round = {plan, matrices, 0, width, results};
  while (round.first_chunk < plan->chunks) {
    const size_t chunks = kiln_min(plan->chunks - round.first_chunk, most_chunks);
    kiln_parallel_ranges(threads, chunks, grain, fold_chunks, &round);
    for (size_t i = 0; i < chunks; i++) combine(plan->fold, totals, results + i * width, width);
    round.first_chunk += chunks;
  }
  store_totals(plan, totals, width, matrices);
}

// Folds a narrow matrix as a wide one, and the rows left over as they are.
static void fold_widened(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrix,
                         const kiln_threads* threads) {
  enum { MOST = (KILN_WIDENING + 1) * KILN_NARROW };
  _Alignas(KILN_CACHE_LINE) float pivots[MOST];
  _Alignas(KILN_CACHE_LINE) float results[2][MOST] = {{0}};
  const size_t count = matrix->outputs;
  const size_t wide = KILN_WIDENING * count;
  kiln_fold_plan wide_plan = *plan;
  wide_plan.terms /= KILN_WIDENING;
  count_chunks(&wide_plan);
  kiln_f32_fold_kernel_args part = {.batch = 1,
                                    .outputs = wide,
                                    .terms = wide_plan.terms,
                                    .input = matrix->input,
                                    .stride = (ptrdiff_t)wide,
                                    .output = results[0],
                                    .divisor = 1,
                                    .pivots = kiln_repeated(matrix->pivots, count, pivots, wide),
                                    .squares = results[1]};
  fold_in_rounds(&wide_plan, &part, threads);
  part.outputs = count;
  part.terms = plan->terms % KILN_WIDENING;
  part.input += wide_plan.terms * wide;
  part.stride = matrix->stride;
  part.output += wide;
  part.squares += wide;
  if (part.terms != 0) plan->kernel->run(&part);

  double totals[2 * KILN_NARROW] = {0};
  const size_t width = results_of(plan, matrix);
  clear_totals(plan->fold, totals, width);
  for (size_t at = 0; at < wide + (part.terms != 0); at += count) {
    combine(plan->fold, totals, results[0] + at, count);
    if (plan->fold == KILN_FOLD_MOMENTS)
      combine(plan->fold, totals + count, results[1] + at, count);
  }
  store_totals(plan, totals, width, matrix);
}

void kiln_fold_run(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices,
                   const kiln_threads* threads) {
  if (plan->chunks == 1) {
    plan->kernel->run(matrices);
  } else if (plan->along_rows || plan->repeats > 1 ||
             !kiln_is_narrow(matrices->outputs, matrices->stride)) {
    fold_in_rounds(plan, matrices, threads);
  } else {
    kiln_f32_fold_kernel_args matrix = *matrices;
    matrix.batch = 1;
    for (size_t b = 0; b < matrices->batch; b++) {
      matrix.input = matrices->input + (ptrdiff_t)b * matrices->batch_stride;
      matrix.output = matrices->output + b * matrix.outputs;
      fold_widened(plan, &matrix, threads);
    }
  }
}
