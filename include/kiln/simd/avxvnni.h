// AVX-VNNI: byte dot products on 256-bit vectors, without AVX-512. Its floats are those of its
// base.
#ifndef KILN_SIMD_AVXVNNI_H
#define KILN_SIMD_AVXVNNI_H

#include <kiln/simd/avx2.h>

#define vi32_dot2(sum, a, b) _mm256_dpwssd_avx_epi32(sum, a, b)
#define vi32_dot4(sum, u, s) _mm256_dpbusd_avx_epi32(sum, u, s)

#endif  // KILN_SIMD_AVXVNNI_H
