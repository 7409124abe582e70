// Bytes on NEON, for armv7 and AArch64. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_NEON_H
#define KILN_SIMD_I8_NEON_H

typedef uint8x16_t vi8;
typedef int32x4_t vi32;

KILN_INLINE vi8 vi8_load(const void* p) { return vld1q_u8((const uint8_t*)p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { vst1q_u8((uint8_t*)p, v); }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return vld1q_s32(p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { vst1q_s32(p, v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { return vdupq_n_s32(x); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return vcvtq_f32_s32(v); }

// Unsigned, because gcc writes the signed intrinsics with C's operators, which must not overflow.
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) {
  return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) {
  return vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

KILN_INLINE vi32 vi32_round(vf32 v) {
#ifdef __aarch64__
  return vcvtnq_s32_f32(v);
#else  // armv7's conversion only truncates
  return vi32_sub(vreinterpretq_s32_f32(vf32_add(v, vf32_splat(VI32_ROUNDER))),
                  vi32_splat(VI32_ROUNDER_BITS));
#endif
}

KILN_INLINE vi32 vi32_load_i8(const int8_t* p) {
  const int8x8_t bytes = vreinterpret_s8_u8(neon_load_4_bytes((const uint8_t*)p));
  return vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) {
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(neon_load_4_bytes(p)))));
}

KILN_INLINE int16x8_t neon_narrow_pair(const vi32 v[2]) {
  return vcombine_s16(vqmovn_s32(v[0]), vqmovn_s32(v[1]));
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return vreinterpretq_u8_s8(
      vcombine_s8(vqmovn_s16(neon_narrow_pair(v)), vqmovn_s16(neon_narrow_pair(v + 2))));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return vcombine_u8(vqmovun_s16(neon_narrow_pair(v)), vqmovun_s16(neon_narrow_pair(v + 2)));
}
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  const int16x8_t words = vreinterpretq_s16_s32(offsets);
  return vcombine_u8(vqmovun_s16(vqaddq_s16(neon_narrow_pair(v), words)),
                     vqmovun_s16(vqaddq_s16(neon_narrow_pair(v + 2), words)));
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return vmaxq_u8(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return vminq_u8(a, b); }

#ifdef __aarch64__
// An index past the table leaves v's byte as it is.
#define vi8_load_pair vi8_load_pair
KILN_INLINE vi8 vi8_load_pair(vi8 v, size_t half, const void* p, const void* q) {
  const uint32x4_t low = {0xFFFF0400, 0xFFFF0501, 0xFFFF0602, 0xFFFF0703};
  const uint32x4_t high = {0x0400FFFF, 0x0501FFFF, 0x0602FFFF, 0x0703FFFF};
  uint32_t first, second;
  memcpy(&first, p, sizeof first);
  memcpy(&second, q, sizeof second);
  return vqtbx1q_u8(v, vreinterpretq_u8_u32(vsetq_lane_u32(second, vdupq_n_u32(first), 1)),
                    vreinterpretq_u8_u32(half == 0 ? low : high));
}

#define vi8_lookup vi8_lookup
KILN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 v) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), v);
  KILN_UNROLLED
  for (size_t first = 64; first < 256; first += 64) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), vsubq_u8(v, vdupq_n_u8((uint8_t)first)));
  }
  return found;
}
#endif

KILN_INLINE vi8 vi16_load_i8(const void* p) {
  return vreinterpretq_u8_s16(vmovl_s8(vld1_s8((const int8_t*)p)));
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return vreinterpretq_u8_u16(vmovl_u8(vld1_u8((const uint8_t*)p)));
}

#ifdef __aarch64__
#define vi32_round_far vi32_round

// As vf32_compute_now().
#define vi32_compute_now vi32_compute_now
KILN_INLINE vi32 vi32_compute_now(vi32 v) {
  __asm__ volatile("" : "+w"(v));
  return v;
}
#endif

// The first int16 of each lane, and the second.
KILN_INLINE int16x4_t neon_firsts(vi8 v) { return vmovn_s32(vreinterpretq_s32_u8(v)); }
KILN_INLINE int16x4_t neon_seconds(vi8 v) { return vshrn_n_s32(vreinterpretq_s32_u8(v), 16); }

KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  return vmlal_s16(vmlal_s16(sum, neon_firsts(a), neon_firsts(b)), neon_seconds(a),
                   neon_seconds(b));
}

// Products can take one lane of a register, so a word need not be repeated.
#define vword_load vword_load
typedef uint8x8_t vword;
KILN_INLINE vword vword_load(const void* p) {
#ifdef __aarch64__
  float word;
  memcpy(&word, p, sizeof word);
  return vreinterpret_u8_f32((float32x2_t){word, 0});
#else
  return neon_load_4_bytes((const uint8_t*)p);
#endif
}
KILN_INLINE vi8 vword_spread(vword a) {
  return vreinterpretq_u8_u32(vdupq_lane_u32(vreinterpret_u32_u8(a), 0));
}
KILN_INLINE vi32 vi32_dot2_word(vi32 sum, vword a, vi8 b) {
  const int16x4_t pair = vreinterpret_s16_u8(a);
  return vmlal_lane_s16(vmlal_lane_s16(sum, neon_firsts(b), pair, 0), neon_seconds(b), pair, 1);
}

// Even and odd bytes are widened and multiplied apart. One product fits in 16 bits; two may not.
#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const uint16x8_t u_pairs = vreinterpretq_u16_u8(u);
  const int16x8_t s_pairs = vreinterpretq_s16_u8(s);
  const int16x8_t u_even = vreinterpretq_s16_u16(vandq_u16(u_pairs, vdupq_n_u16(0xFF)));
  const int16x8_t u_odd = vreinterpretq_s16_u16(vshrq_n_u16(u_pairs, 8));
  sum = vpadalq_s16(sum, vmulq_s16(u_even, vshrq_n_s16(vshlq_n_s16(s_pairs, 8), 8)));
  return vpadalq_s16(sum, vmulq_s16(u_odd, vshrq_n_s16(s_pairs, 8)));
}
#endif

#endif  // KILN_SIMD_I8_NEON_H
