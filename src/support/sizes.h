// Arithmetic on sizes.
#ifndef KILN_SUPPORT_SIZES_H
#define KILN_SUPPORT_SIZES_H

#include <stddef.h>
#include <stdint.h>

#define KILN_CACHE_LINE 64
#define KILN_LINE_FLOATS (KILN_CACHE_LINE / sizeof(float))

static inline size_t kiln_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t kiln_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t kiln_divide_up(size_t a, size_t b) { return a / b + (a % b != 0); }

// These three stick at SIZE_MAX on overflow, so that one check at the end covers a whole formula.
static inline size_t kiln_times(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
static inline size_t kiln_plus(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
static inline size_t kiln_round_up(size_t a, size_t step) {
  return kiln_times(kiln_divide_up(a, step), step);
}

static inline size_t kiln_times3(size_t a, size_t b, size_t c) {
  return kiln_times(kiln_times(a, b), c);
}

#endif  // KILN_SUPPORT_SIZES_H
