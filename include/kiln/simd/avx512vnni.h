// AVX-512 VNNI: byte dot products on 512-bit vectors. Its floats are those of its base.
#ifndef KILN_SIMD_AVX512VNNI_H
#define KILN_SIMD_AVX512VNNI_H

#include <kiln/simd/avx512.h>

// In a loop, gcc copies the sums of these intrinsics from register to register, and then spills.
#ifdef __AVX512VNNI__
#define vi32_dot2 vi32_dot2
KILN_INLINE __m512i vi32_dot2(__m512i sum, __m512i a, __m512i b) {
  __asm__("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#define vi32_dot4 vi32_dot4
KILN_INLINE __m512i vi32_dot4(__m512i sum, __m512i u, __m512i s) {
  __asm__("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(u), "v"(s));
  return sum;
}
#else  // the models have no such instructions
#define vi32_dot2(sum, a, b) _mm512_dpwssd_epi32(sum, a, b)
#define vi32_dot4(sum, u, s) _mm512_dpbusd_epi32(sum, u, s)
#endif

#endif  // KILN_SIMD_AVX512VNNI_H
