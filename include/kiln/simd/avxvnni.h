// AVX-VNNI: byte dot products on 256-bit vectors, without AVX-512. Its floats are those of its
// base.
#ifndef KILN_SIMD_AVXVNNI_H
#define KILN_SIMD_AVXVNNI_H

#include <kiln/simd/avx2.h>

// In a loop, gcc copies the sums of these intrinsics from register to register, and then spills.
// Without {vex} the assembler would choose AVX-512's instruction of the same name.
#ifdef __AVXVNNI__
#define vi32_dot2 vi32_dot2
KILN_INLINE __m256i vi32_dot2(__m256i sum, __m256i a, __m256i b) {
  __asm__("%{vex%} vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}
#define vi32_dot4 vi32_dot4
KILN_INLINE __m256i vi32_dot4(__m256i sum, __m256i u, __m256i s) {
  __asm__("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(u), "x"(s));
  return sum;
}
#else  // the model has no such instructions
#define vi32_dot2(sum, a, b) _mm256_dpwssd_avx_epi32(sum, a, b)
#define vi32_dot4(sum, u, s) _mm256_dpbusd_avx_epi32(sum, u, s)
#endif

#endif  // KILN_SIMD_AVXVNNI_H
