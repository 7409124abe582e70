// What the vector headers and the kernels ask of the compiler, on every ISA.
#ifndef KILN_SIMD_ATTRIBUTES_H
#define KILN_SIMD_ATTRIBUTES_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Always inlined, so that constant arguments specialise the body.
#define KILN_INLINE static inline __attribute__((always_inline, unused))
#define KILN_NOINLINE static __attribute__((noinline, unused))

#define KILN_LIKELY(condition) __builtin_expect(!!(condition), 1)

// Before a loop: keep it a loop, or unroll it whole.
#define KILN_ROLLED _Pragma("GCC unroll 1")
#define KILN_UNROLLED _Pragma("GCC unroll 16")

// Hides an integer or pointer from the optimiser, which would otherwise derive many addresses from
// it ahead of a loop and run out of registers.
#define KILN_OPAQUE(variable) __asm__("" : "+r"(variable))

// p + offset, hidden likewise. It may lie outside the buffer, as long as nothing is read there.
KILN_INLINE const float* kiln_hidden(const float* p, size_t offset) {
  uintptr_t address = (uintptr_t)p + offset * sizeof(float);
  KILN_OPAQUE(address);
  return (const float*)address;  // NOLINT(performance-no-int-to-ptr)
}

// Hints only, so the address is an integer: it may lie outside every buffer.
KILN_INLINE void kiln_prefetch(uintptr_t address) {
  __builtin_prefetch((const void*)address, 0, 3);  // NOLINT(performance-no-int-to-ptr)
}
KILN_INLINE void kiln_prefetch_far(uintptr_t address) {
  __builtin_prefetch((const void*)address, 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

KILN_INLINE size_t kiln_smaller(size_t a, size_t b) { return a < b ? a : b; }

#endif  // KILN_SIMD_ATTRIBUTES_H
