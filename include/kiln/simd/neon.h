// The vector layer on armv7 NEON. See kiln/simd/common.h. neonfma.h overrides what AArch64 does
// better. On armv7, vector arithmetic always treats subnormal numbers as zero.
#ifndef KILN_SIMD_NEON_H
#define KILN_SIMD_NEON_H

#include <arm_neon.h>
#include <kiln/simd/attributes.h>

#define VF32_LANES 4
typedef float32x4_t vf32;
typedef uint32x4_t vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return vld1q_f32(p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { vst1q_f32(p, v); }
KILN_INLINE vf32 vf32_splat(float x) { return vdupq_n_f32(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return vaddq_f32(a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return vsubq_f32(a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return vmulq_f32(a, b); }
// On armv7 this is four scalar divisions: its reciprocal estimate would not round correctly.
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return vcltq_f32(a, b); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return vceqq_f32(a, b); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return vbslq_f32(mask, yes, no); }
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  return vreinterpretq_f32_s32(vshlq_n_s32(vaddq_s32(vcvtq_s32_f32(n), vdupq_n_s32(127)), 23));
}

#ifndef vf32_fma
#define vf32_fma vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vmlaq_f32(c, a, b); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return vmlsq_f32(c, a, b); }
#define vf32_fma_lane(a, quad, lane, c) \
  vmlaq_lane_f32(c, a, (lane) < 2 ? vget_low_f32(quad) : vget_high_f32(quad), (lane) % 2)
#endif

typedef float32x4_t vquad;
KILN_INLINE vquad vquad_load(const float* p) { return vld1q_f32(p); }

// These give NaN if either operand is, unlike vmaxnmq_f32.
#define vf32_max vf32_max
KILN_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
KILN_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vminq_f32(a, b); }
#define vf32_at_least vf32_max
#define vf32_at_most vf32_min

#define vf32_abs vf32_abs
KILN_INLINE vf32 vf32_abs(vf32 v) { return vabsq_f32(v); }

#define vf32_keep vf32_keep
KILN_INLINE vf32 vf32_keep(vf32 v, vmask mask) {
  return vreinterpretq_f32_u32(vandq_u32(vreinterpretq_u32_f32(v), mask));
}

#ifndef vf32_sum
#define vf32_sum vf32_sum
KILN_INLINE float vf32_sum(vf32 v) {
  const float32x2_t pair = vadd_f32(vget_low_f32(v), vget_high_f32(v));
  return vget_lane_f32(vpadd_f32(pair, pair), 0);
}
#endif

#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, size_t tail) {
  if (tail == 4) return vld1q_f32(p);
  if (tail == 1) return vld1q_lane_f32(p, vdupq_n_f32(0.0f), 0);
  const vf32 pair = vcombine_f32(vld1_f32(p), vdup_n_f32(0.0f));
  return tail == 2 ? pair : vld1q_lane_f32(p + 2, pair, 2);
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, size_t tail) {
  if (tail == 4) {
    vst1q_f32(p, v);
  } else if (tail == 1) {
    vst1q_lane_f32(p, v, 0);
  } else {
    vst1_f32(p, vget_low_f32(v));
    if (tail == 3) vst1q_lane_f32(p + 2, v, 2);
  }
}

#define vf32_slide(a, b, n) vextq_f32(a, b, n)

#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const float32x4x2_t split = vld2q_f32(p);
  *even = split.val[0];
  *odd = split.val[1];
}

#define vf32_splat_pair(p) vcombine_f32(vld1_f32(p), vld1_f32(p))

#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  const float32x4x2_t channels = {{a, b}};
  vst2q_f32(p, channels);
}

#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  const float32x4x3_t split = vld3q_f32(p);
  channels[0] = split.val[0], channels[1] = split.val[1], channels[2] = split.val[2];
}

#define vf32_store3 vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  const float32x4x3_t channels = {{a, b, c}};
  vst3q_f32(p, channels);
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[4]) {
  const float32x4x2_t even_rows = vzipq_f32(rows[0], rows[2]);
  const float32x4x2_t odd_rows = vzipq_f32(rows[1], rows[3]);
  const float32x4x2_t left = vzipq_f32(even_rows.val[0], odd_rows.val[0]);
  const float32x4x2_t right = vzipq_f32(even_rows.val[1], odd_rows.val[1]);
  rows[0] = left.val[0], rows[1] = left.val[1], rows[2] = right.val[0], rows[3] = right.val[1];
}

// Four bytes, twice over.
KILN_INLINE uint8x8_t neon_load_4_bytes(const uint8_t* p) {
  uint32_t bytes;
  memcpy(&bytes, p, sizeof bytes);
  return vreinterpret_u8_u32(vdup_n_u32(bytes));
}

// Byte first + step * i in lane i. An index past the table gives 0, which widens the byte.
#ifndef neon_gather_bytes
KILN_INLINE vf32 neon_gather_bytes(uint8x16_t bytes, int first, int step) {
  const uint8x8x2_t table = {{vget_low_u8(bytes), vget_high_u8(bytes)}};
  const uint8x8_t indices = vcreate_u8(0xFF00FF00FF00FF00u + UINT64_C(0x0001000100010001) * first +
                                       UINT64_C(0x0003000200010000) * step);
  return vcvtq_f32_u32(vmovl_u16(vreinterpret_u16_u8(vtbl2_u8(table, indices))));
}
#endif

#define vf32_load_u8 vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) {
  return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(neon_load_4_bytes(p)))));
}

#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  const uint8x16_t bytes = vcombine_u8(vld1_u8(p), neon_load_4_bytes(p + 8));
  KILN_UNROLLED
  for (int c = 0; c < 3; c++) channels[c] = neon_gather_bytes(bytes, c, 3);
}

#define vf32_load_u8x4 vf32_load_u8x4
KILN_INLINE void vf32_load_u8x4(const uint8_t* p, vf32 channels[4]) {
  const uint8x16_t bytes = vld1q_u8(p);
  KILN_UNROLLED
  for (int c = 0; c < 4; c++) channels[c] = neon_gather_bytes(bytes, c, 4);
}

KILN_INLINE void neon_widen(uint8x8_t bytes, vf32* first, vf32* second) {
  const uint16x8_t wide = vmovl_u8(bytes);
  *first = vcvtq_f32_u32(vmovl_u16(vget_low_u16(wide)));
  *second = vcvtq_f32_u32(vmovl_u16(vget_high_u16(wide)));
}

// ld3 and ld4 split channels as they load, but take at least eight pixels.
#define vf32_load_u8x3_pair vf32_load_u8x3_pair
KILN_INLINE void vf32_load_u8x3_pair(const uint8_t* p, vf32 first[3], vf32 second[3]) {
  const uint8x8x3_t channels = vld3_u8(p);
  KILN_UNROLLED
  for (int c = 0; c < 3; c++) neon_widen(channels.val[c], &first[c], &second[c]);
}
KILN_INLINE void vf32_load_u8x4_pair(const uint8_t* p, vf32 first[4], vf32 second[4]) {
  const uint8x8x4_t channels = vld4_u8(p);
  KILN_UNROLLED
  for (int c = 0; c < 4; c++) neon_widen(channels.val[c], &first[c], &second[c]);
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_NEON_H
