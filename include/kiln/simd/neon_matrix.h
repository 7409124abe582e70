// What Arm's matrix products share, whatever their type. An operand is two halves of 8 bytes, each
// with a few steps of k. The four lanes of a sum are a square of two rows and two columns:
//
//     a      [ row 0    | row 1    ]
//     b      [ column 0 | column 1 ]      sum    [ r0 c0 | r0 c1 | r1 c0 | r1 c1 ]
//
// So it does twice the work of a dot product, but it takes one shuffle to bring two rows together.
#ifndef KILN_SIMD_NEON_MATRIX_H
#define KILN_SIMD_NEON_MATRIX_H

#include <kiln/simd/neonfma.h>

// 8 bytes from each address.
KILN_INLINE uint8x16_t neon_load_rows(const void* upper, const void* lower) {
  return vcombine_u8(vld1_u8((const uint8_t*)upper), vld1_u8((const uint8_t*)lower));
}

// Turns two squares that lie side by side into two rows of four columns, or those into squares.
KILN_INLINE void vi32_swap_squares(int32x4_t* first, int32x4_t* second) {
  const int64x2_t a = vreinterpretq_s64_s32(*first), b = vreinterpretq_s64_s32(*second);
  *first = vreinterpretq_s32_s64(vzip1q_s64(a, b));
  *second = vreinterpretq_s32_s64(vzip2q_s64(a, b));
}

KILN_INLINE void vf32_swap_squares(vf32* first, vf32* second) {
  int32x4_t a = vreinterpretq_s32_f32(*first), b = vreinterpretq_s32_f32(*second);
  vi32_swap_squares(&a, &b);
  *first = vreinterpretq_f32_s32(a), *second = vreinterpretq_f32_s32(b);
}

#endif  // KILN_SIMD_NEON_MATRIX_H
