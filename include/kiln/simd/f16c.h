// F16C: conversions of f16 on 256-bit vectors. Its floats are those of its base.
#ifndef KILN_SIMD_F16C_H
#define KILN_SIMD_F16C_H

#include <kiln/simd/avx2.h>

// VF32_LANES f16, widened.
#define vf32_load_f16 vf32_load_f16
KILN_INLINE vf32 vf32_load_f16(const uint16_t* p) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u*)p));
}

#endif  // KILN_SIMD_F16C_H
