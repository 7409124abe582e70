// Armv8.2's byte dot products. Its floats are those of its base.
#ifndef KILN_SIMD_NEONDOT_H
#define KILN_SIMD_NEONDOT_H

#include <kiln/simd/neonfma.h>

// sdot takes signed bytes on both sides, so u counts as u - 128, less -128.
#ifndef vi32_dot4
#define vi32_dot4 vi32_dot4
KILN_INLINE int32x4_t vi32_dot4(int32x4_t sum, uint8x16_t u, uint8x16_t s) {
  const int8x16_t lowest = vdupq_n_s8(INT8_MIN), weights = vreinterpretq_s8_u8(s);
  const int32x4_t centred = vdotq_s32(sum, veorq_s8(vreinterpretq_s8_u8(u), lowest), weights);
  const int32x4_t offset = vdotq_s32(vdupq_n_s32(0), lowest, weights);
  return vreinterpretq_s32_u32(
      vsubq_u32(vreinterpretq_u32_s32(centred), vreinterpretq_u32_s32(offset)));
}
#endif

#define vi32_dot4_signed(sum, a, b) vdotq_s32(sum, vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b))
#define vi32_dot4_signed_word(sum, a, b) \
  vdotq_lane_s32(sum, vreinterpretq_s8_u8(b), vreinterpret_s8_u8(a), 0)

#endif  // KILN_SIMD_NEONDOT_H
