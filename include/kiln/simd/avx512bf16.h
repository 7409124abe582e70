// AVX-512 BF16: rounding to bf16, and the dot product of pairs of them. Its floats are those of its
// base.
#ifndef KILN_SIMD_AVX512BF16_H
#define KILN_SIMD_AVX512BF16_H

#include <kiln/simd/avx512.h>

// sum + the two products of each lane, where the bits of a and b are pairs of bf16. Whatever the
// floating-point mode, it rounds to the nearest and takes subnormal numbers for zero.
#ifdef __AVX512BF16__
#define vf32_dot_bf16 vf32_dot_bf16
KILN_INLINE vf32 vf32_dot_bf16(vf32 sum, vf32 a, vf32 b) {
  __asm__("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// Stores VF32_LANES bf16, rounded to the nearest. False if it took a subnormal number for zero.
#define vf32_store_normal_bf16 vf32_store_normal_bf16
KILN_INLINE bool vf32_store_normal_bf16(uint16_t* p, vf32 v) {
  _mm256_storeu_si256((__m256i_u*)p, (__m256i)_mm512_cvtneps_pbh(v));
  const __m512i bits = _mm512_castps_si512(v);
  const __mmask16 is_tiny = _mm512_testn_epi32_mask(bits, _mm512_set1_epi32(0x7F800000));
  return _mm512_mask_test_epi32_mask(is_tiny, bits, _mm512_set1_epi32(0x007FFFFF)) == 0;
}
#else  // in the model, which has only the dot product
#define vf32_dot_bf16(sum, a, b) _mm512_dpbf16_ps(sum, a, b)
#endif

#endif  // KILN_SIMD_AVX512BF16_H
