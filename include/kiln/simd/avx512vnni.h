// AVX-512 VNNI: byte dot products on 512-bit vectors. Its floats are those of its base.
#ifndef KILN_SIMD_AVX512VNNI_H
#define KILN_SIMD_AVX512VNNI_H

#include <kiln/simd/avx512.h>

#endif  // KILN_SIMD_AVX512VNNI_H
