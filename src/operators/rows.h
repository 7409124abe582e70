// A tensor seen as a dense matrix, whose last row may be short, beside per-channel operands.
#ifndef KILN_OPERATORS_ROWS_H
#define KILN_OPERATORS_ROWS_H

#include "support/sizes.h"

// What one call of a kernel can take: whole rows, or a part of one.
typedef struct {
  size_t rows, length;
  size_t operand;  // the index of the first element's operand
} kiln_rows;

// The first such piece of elements `begin` to `end` - 1. Each row has one operand, and these start
// again after `period` rows; with a period of 0 each column has one instead.
static inline kiln_rows kiln_next_rows(size_t begin, size_t end, size_t length, size_t period) {
  const size_t column = begin % length;
  kiln_rows piece = {1, kiln_min(length - column, end - begin), column};
  if (piece.length == length) piece.rows = (end - begin) / length;
  if (period != 0) {
    piece.operand = begin / length % period;
    piece.rows = kiln_min(piece.rows, period - piece.operand);
  }
  return piece;
}

// Fills `pattern` with copies of a few interleaved channels, so that rows can be long. NULL stays.
static inline const float* kiln_repeated(const float* values, size_t count, float* pattern,
                                         size_t length) {
  if (values == NULL) return NULL;
  for (size_t i = 0; i < length; i++) pattern[i] = i < count ? values[i] : pattern[i - count];
  return pattern;
}

#endif  // KILN_OPERATORS_ROWS_H
