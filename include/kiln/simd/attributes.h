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

// Before a loop: keep it a loop, or unroll it whole. The latter needs a count of at most 64 that is
// a constant once its function is inlined. An array that only such loops index lives in registers.
#define KILN_ROLLED _Pragma("GCC unroll 1")
#ifdef __clang__
// Given a number, clang 14 unrolls by that number before inlining has made the count a constant.
#define KILN_UNROLLED _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"  // sanitizers and -Os leave some loops rolled
#else
#define KILN_UNROLLED _Pragma("GCC unroll 64")
#endif

// Hides an integer or pointer from the optimiser, which would otherwise derive many addresses from
// it ahead of a loop and run out of registers.
#define KILN_OPAQUE(variable) __asm__("" : "+r"(variable))

// p + count, for any type of pointer, and opaque likewise: a pointer that steps from row to row
// stays in one register. It may lie outside the buffer, as long as nothing is accessed there.
#define kiln_opaque_offset(p, count) \
  ((__typeof__(&*(p)))kiln_opaque_address((uintptr_t)(p) + (size_t)(count) * sizeof *(p)))

KILN_INLINE void* kiln_opaque_address(uintptr_t address) {
  KILN_OPAQUE(address);
  return (void*)address;  // NOLINT(performance-no-int-to-ptr)
}

// An older name of kiln_opaque_offset.
KILN_INLINE const float* kiln_hidden(const float* p, size_t offset) {
  return kiln_opaque_offset(p, offset);
}

// Hints only, so the address is an integer: it may lie outside every buffer.
KILN_INLINE void kiln_prefetch(uintptr_t address) {
  __builtin_prefetch((const void*)address, 0, 3);  // NOLINT(performance-no-int-to-ptr)
}
KILN_INLINE void kiln_prefetch_far(uintptr_t address) {
  __builtin_prefetch((const void*)address, 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

KILN_INLINE size_t kiln_smaller(size_t a, size_t b) { return a < b ? a : b; }

// Intrinsics that gcc 9 lacks.
#if defined(__AVX__) && !defined(__clang__) && __GNUC__ < 10
#define _mm256_loadu2_m128(high, low) _mm256_set_m128(_mm_loadu_ps(high), _mm_loadu_ps(low))
#define _mm256_loadu2_m128i(high, low) _mm256_set_m128i(_mm_loadu_si128(high), _mm_loadu_si128(low))
#endif

#endif  // KILN_SIMD_ATTRIBUTES_H
