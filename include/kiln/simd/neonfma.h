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

// ---- What no other ISA has

// vf32_fma(), here and now, and in c's own register. gcc would copy the sums of a large tile about.
KILN_INLINE float32x4_t vf32_fma_in_place(float32x4_t a, float32x4_t b, float32x4_t c) {
  __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

// The sums of neighbouring lanes, of a and then of b.
#define vf32_add_pairs(a, b) vpaddq_f32(a, b)

// p[0], p[2], p[4] and p[6], with zeros where a mask is clear. vmask_of_evens() prepares the mask,
// as the indices of one shuffle. All eight floats are read.
KILN_INLINE uint32x4_t vmask_of_evens(uint32x4_t mask) {
  return vornq_u32((uint32x4_t){0x03020100, 0x0B0A0908, 0x13121110, 0x1B1A1918}, mask);
}
KILN_INLINE float32x4_t vf32_load_evens(const float* p, uint32x4_t prepared) {
  const uint8x16x2_t floats = vld1q_u8_x2((const uint8_t*)p);
  return vreinterpretq_f32_u8(vqtbl2q_u8(floats, vreinterpretq_u8_u32(prepared)));
}

#endif  // KILN_SIMD_NEONFMA_H
