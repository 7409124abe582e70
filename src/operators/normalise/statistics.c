// One pass finds the mean distance of a set's values from a pivot, and the mean of its square. The
// variance is the difference square - distance^2, which keeps its digits if the pivot is near the
// mean. The first pivot is a guess; where that proves poor, the pass is repeated from the mean.
#include "operators/normalise/statistics.h"

#include <math.h>

enum {
  MAX_PASSES = 4,  // each brings the pivot some five digits nearer
  FAR = 3          // variances; a pivot whose squared distance is greater is poor
};

kiln_status kiln_sets_prepare(kiln_sets* sets, const kiln_table* table, size_t count) {
  const bool rows = sets->height == 1;
  sets->plan = (kiln_fold_plan){
      .fold = KILN_FOLD_MOMENTS, .along_rows = rows, .terms = rows ? sets->width : sets->height};
  return kiln_fold_prepare(&sets->plan, table, rows ? count : count * sets->width);
}

static float smaller(float a, float b) { return a < b ? a : b; }
static float larger(float a, float b) { return a > b ? a : b; }

// The median of four values from across each set, which one outlier cannot spoil.
static void guess_pivots(const kiln_sets* sets, const float* input, size_t count, float* pivots) {
  size_t at[4];
  for (size_t i = 0; i < 4; i++) {
    // Uneven, so as not to meet the same column of an image each time.
    const double share = (const double[]){0.13, 0.38, 0.61, 0.89}[i];
    at[i] = (size_t)(share * (double)sets->height) * sets->stride +
            (size_t)(share * (double)sets->width);
  }
  const size_t step = sets->height == 1 ? sets->stride : sets->width;
  for (size_t i = 0; i < count; i++) {
    const float* p = input + i * step;
    const float low = larger(smaller(p[at[0]], p[at[1]]), smaller(p[at[2]], p[at[3]]));
    const float high = smaller(larger(p[at[0]], p[at[1]]), larger(p[at[2]], p[at[3]]));
    pivots[i] = 0.5f * low + 0.5f * high;
  }
}

// Finds the moments of each column, and then of each band of columns. `bands` describes whole sets.
static void fold_bands(const kiln_sets* sets, const kiln_f32_fold_kernel_args* bands,
                       const kiln_threads* threads) {
  _Alignas(KILN_CACHE_LINE) float pivots[KILN_MAX_SETS];
  _Alignas(KILN_CACHE_LINE) float moments[2][KILN_MAX_SETS];
  kiln_f32_fold_kernel_args part = *bands;
  part.pivots = pivots;
  part.output = moments[0];
  part.squares = moments[1];
  const size_t width = sets->width;
  const size_t columns = bands->outputs * width;
  double distance = 0;
  double square = 0;
  for (size_t first = 0; first < columns; first += part.outputs) {
    part.outputs = kiln_min(columns - first, KILN_MAX_SETS);
    part.input = bands->input + first;
    kiln_spread_sets(bands->pivots, width, first, part.outputs, pivots);
    kiln_fold_run(&sets->plan, &part, threads);
    size_t set = first / width;
    for (size_t i = 0, left = width - first % width; i < part.outputs; i++) {
      distance += moments[0][i];
      square += moments[1][i];
      if (--left != 0) continue;
      bands->output[set] = (float)(distance / (double)width);
      bands->squares[set++] = (float)(square / (double)width);
      distance = square = 0;
      left = width;
    }
  }
}

void kiln_spread_sets(const float* of_sets, size_t width, size_t first, size_t count,
                      float* of_members) {
  size_t set = first / width;
  for (size_t i = 0, end = width - first % width; i < count; set++, end += width) {
    for (const float value = of_sets[set]; i < kiln_min(end, count); i++) of_members[i] = value;
  }
}

void kiln_sets_measure(const kiln_sets* sets, const float* input, size_t count,
                       kiln_statistics* statistics, const kiln_threads* threads) {
  // The moments wait in the places of the offsets and the gains.
  float* pivots = statistics->pivots;
  float* distances = statistics->offsets;
  float* squares = statistics->gains;
  const float epsilon = sets->epsilon;
  if (sets->rms) {
    for (size_t i = 0; i < count; i++) pivots[i] = 0;
  } else {
    guess_pivots(sets, input, count, pivots);
  }
  // From the first set that needs another pass to the last; those between repeat their results.
  size_t first = 0;
  size_t end = count;
  for (size_t pass = 1; first < end; pass++) {
    const kiln_f32_fold_kernel_args moments = {
        .batch = 1,
        .outputs = end - first,
        .terms = sets->plan.terms,
        .input = input + first * (sets->height == 1 ? sets->stride : sets->width),
        .stride = (ptrdiff_t)sets->stride,
        .output = distances + first,
        .divisor = (float)sets->plan.terms,
        .pivots = pivots + first,
        .squares = squares + first};
    if (sets->height == 1 || sets->width == 1) {
      kiln_fold_run(&sets->plan, &moments, threads);
    } else {
      fold_bands(sets, &moments, threads);
    }
    const size_t measured_end = end;
    size_t i = first;
    for (first = count, end = 0; i < measured_end; i++) {
      const float distance = sets->rms ? 0 : distances[i];
      const float spread = larger(0, squares[i] - distance * distance) + epsilon;
      if (distance * distance > FAR * spread && pass < MAX_PASSES) {
        pivots[i] += distance;
        first = kiln_min(first, i);
        end = i + 1;
      }
      const float gain = 1 / sqrtf(spread);
      statistics->gains[i] = gain;
      statistics->offsets[i] = -distance * gain;
    }
  }
}
