// Armv8.6's bf16: rounding to it, and the matrix product. Its floats are those of its base.
#ifndef KILN_SIMD_NEONBF16_H
#define KILN_SIMD_NEONBF16_H

#include <kiln/simd/neon_matrix.h>

// sum + the products of two rows and two columns of four bf16, as neon_matrix.h lays them out.
// Whatever the floating-point mode, it takes subnormal numbers for zero, and rounds each addition
// to odd: the error is up to a whole unit in the last place, not half of one.
#define vf32_mmla_bf16(sum, rows, columns) \
  vbfmmlaq_f32(sum, vreinterpretq_bf16_u8(rows), vreinterpretq_bf16_u8(columns))

// Stores VF32_LANES bf16, rounded to the nearest. False if the floating-point mode is not the
// default one, which alone makes the instruction do that.
#define vf32_store_normal_bf16 vf32_store_normal_bf16
KILN_INLINE bool vf32_store_normal_bf16(uint16_t* p, vf32 v) {
  uint64_t mode;
  __asm__("mrs %0, fpcr" : "=r"(mode));  // not volatile, so that a loop reads it only once
  vst1_u16(p, vreinterpret_u16_bf16(vcvt_bf16_f32(v)));
  return mode == 0;
}

#endif  // KILN_SIMD_NEONBF16_H
