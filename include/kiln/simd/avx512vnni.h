// AVX-512 VNNI: byte dot products on 512-bit vectors. Its floats are those of its base.
#ifndef KILN_SIMD_AVX512VNNI_H
#define KILN_SIMD_AVX512VNNI_H

#include <kiln/simd/avx512.h>

#define vi32_dot2(sum, a, b) _mm512_dpwssd_epi32(sum, a, b)
#define vi32_dot4(sum, u, s) _mm512_dpbusd_epi32(sum, u, s)

#endif  // KILN_SIMD_AVX512VNNI_H
