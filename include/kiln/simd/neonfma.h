// The vector layer on AArch64: NEON with fused multiply-add and whole-register table look-ups. See
// kiln/simd/common.h.
#ifndef KILN_SIMD_NEONFMA_H
#define KILN_SIMD_NEONFMA_H

#include <arm_neon.h>
#include <kiln/simd/attributes.h>

#define vf32_fma(a, b, c) vfmaq_f32(c, a, b)
#define vf32_fnma(a, b, c) vfmsq_f32(c, a, b)
#define vf32_sqrt(v) vsqrtq_f32(v)
#define vf32_sum(v) vaddvq_f32(v)

#ifdef __clang__
#define vf32_fma_lane(a, quad, lane, c) vfmaq_laneq_f32(c, a, quad, lane)
#else
// gcc splits the intrinsic into a broadcast and a multiply-add, and hoists the broadcasts out of
// loops: one register for each weight.
#define vf32_fma_lane(a, quad, lane, c)                                                     \
  __extension__({                                                                           \
    float32x4_t lane_sum = (c);                                                             \
    __asm__("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(lane_sum) : "w"(a), "w"(quad), "i"(lane)); \
    lane_sum;                                                                               \
  })
#endif

#define vf32_compute_now vf32_compute_now
KILN_INLINE float32x4_t vf32_compute_now(float32x4_t v) {
  __asm__ volatile("" : "+w"(v));
  return v;
}

#define neon_gather_bytes neon_gather_bytes
KILN_INLINE float32x4_t neon_gather_bytes(uint8x16_t bytes, int first, int step) {
  first -= 256;  // sets the other three indices of each lane
  const int32x4_t indices = {first, first + step, first + 2 * step, first + 3 * step};
  return vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(bytes, vreinterpretq_u8_s32(indices))));
}

#include <kiln/simd/neon.h>

#endif  // KILN_SIMD_NEONFMA_H
