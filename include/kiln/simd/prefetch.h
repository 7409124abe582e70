// Prefetching where a CPU's own falls short: for stores, and for matrices whose rows have gaps
// between them, as a slice of channels has.
#ifndef KILN_SIMD_PREFETCH_H
#define KILN_SIMD_PREFETCH_H

#include <kiln/simd/attributes.h>

// Whether to prefetch the lines that a run of wide stores will fill. A Skylake-SP otherwise waits
// for each of them, but a Zen 4 loses up to a quarter of its speed by it.
KILN_INLINE bool kiln_stores_gain_by_prefetching(void) {
#ifdef __x86_64__
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

// How many rows early to ask for one, which is some 16 lines of the cache; 0 if there are no gaps.
KILN_INLINE size_t kiln_rows_ahead(size_t length, size_t stride) {
  return stride <= length ? 0 : length > 256 ? 1 : 1 + 256 / (unsigned)length;
}

// `rows` rows, from row `first`. They may lie beyond the matrix.
KILN_INLINE void kiln_prefetch_rows(const float* matrix, size_t first, size_t rows, size_t length,
                                    size_t stride) {
  for (size_t i = 0; i < length; i += 64 / sizeof(float)) {
    KILN_UNROLLED
    for (size_t row = 0; row < rows; row++) {
      kiln_prefetch((uintptr_t)matrix + ((first + row) * stride + i) * sizeof(float));
    }
  }
}

#endif  // KILN_SIMD_PREFETCH_H
