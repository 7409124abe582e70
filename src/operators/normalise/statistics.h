// The mean and the variance of each set of values that is normalised together.
#ifndef KILN_OPERATORS_NORMALISE_STATISTICS_H
#define KILN_OPERATORS_NORMALISE_STATISTICS_H

#include "operators/reduce/fold.h"
#include "support/sizes.h"

enum { KILN_MAX_SETS = KILN_FOLD_RESULTS / 2 };

// With a height of 1, each set is a row of a matrix. Otherwise sets are bands of its columns:
//
//   aaaaaa..        aabbcc..
//   bbbbbb..   or   aabbcc..
//   cccccc..        aabbcc..
typedef struct {
  size_t width, height;  // of one set
  size_t stride;         // from row to row
  bool rms;
  float epsilon;
  kiln_fold_plan plan;  // set by kiln_sets_prepare()
} kiln_sets;

// `count` helps to choose the kernel.
kiln_status kiln_sets_prepare(kiln_sets* sets, const kiln_table* table, size_t count);

// A value of set i is normalised by (value - pivots[i]) * gains[i] + offsets[i].
typedef struct {
  _Alignas(KILN_CACHE_LINE) float pivots[KILN_MAX_SETS];
  float gains[KILN_MAX_SETS], offsets[KILN_MAX_SETS];
} kiln_statistics;

// Of up to KILN_MAX_SETS sets. Each one's bits depend on its own values alone.
void kiln_sets_measure(const kiln_sets* sets, const float* input, size_t count,
                       kiln_statistics* statistics, const kiln_threads* threads);

// Repeats each set's value for its `width` members: for `count` of them, from member `first`.
void kiln_spread_sets(const float* of_sets, size_t width, size_t first, size_t count,
                      float* of_members);

#endif  // KILN_OPERATORS_NORMALISE_STATISTICS_H
