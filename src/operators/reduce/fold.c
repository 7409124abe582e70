#include "operators/reduce/fold.h"

#include <math.h>

#include "support/parallel.h"
#include "support/sizes.h"

enum {
  GRAIN = 32768,      // terms worth a thread
  CHUNK_STEPS = 256,  // the limit of the kernels' error bound
  ROUND_FLOATS = 4 * KILN_FOLD_RESULTS
};

kiln_status kiln_fold_prepare(kiln_fold_plan* plan, const kiln_table* table, size_t outputs) {
  plan->kernel = kiln_select_f32_fold(table, plan->fold, plan->along_rows, outputs, plan->terms);
  if (plan->kernel == NULL) return KILN_UNSUPPORTED;
  const size_t step = plan->along_rows ? plan->kernel->info.tile_columns : 1;
  plan->chunk_terms = kiln_min(CHUNK_STEPS * step, plan->terms);
  plan->repeats = 1;
  for (size_t i = 0; i < plan->repeat_rank; i++) plan->repeats *= plan->repeat[i].size;
  plan->chunks = plan->repeats * kiln_divide_up(plan->terms, plan->chunk_terms);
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

static void fold_in_rounds(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices,
                           const kiln_threads* threads) {
  const size_t count = matrices->batch * matrices->outputs;
  const size_t width = plan->fold == KILN_FOLD_MOMENTS ? 2 * count : count;
  _Alignas(KILN_CACHE_LINE) float results[ROUND_FLOATS];
  double totals[KILN_FOLD_RESULTS];
  for (size_t i = 0; i < width; i++) totals[i] = plan->fold == KILN_FOLD_MAX ? -INFINITY : 0;
  const size_t grain = kiln_divide_up(GRAIN, count * plan->chunk_terms);
  fold_round round = {plan, matrices, 0, width, results};
  while (round.first_chunk < plan->chunks) {
    const size_t chunks = kiln_min(plan->chunks - round.first_chunk, ROUND_FLOATS / width);
    kiln_parallel_ranges(threads, chunks, grain, fold_chunks, &round);
    for (size_t i = 0; i < chunks; i++) combine(plan->fold, totals, results + i * width, width);
    round.first_chunk += chunks;
  }
  const double scale = plan->fold == KILN_FOLD_MAX ? 1 : 1 / (double)matrices->divisor;
  for (size_t i = 0; i < count; i++) matrices->output[i] = (float)(totals[i] * scale);
  for (size_t i = count; i < width; i++) matrices->squares[i - count] = (float)(totals[i] * scale);
}

void kiln_fold_run(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices,
                   const kiln_threads* threads) {
  if (plan->chunks == 1) {
    plan->kernel->run(matrices);
  } else {
    fold_in_rounds(plan, matrices, threads);
  }
}
