// Bytes on SVE at 256 bits. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_SVE_H
#define KILN_SIMD_I8_SVE_H

typedef svuint8_t vi8 SVE_SIZED;
typedef svint32_t vi32 SVE_SIZED;

typedef uint8_t sve_bytes __attribute__((vector_size(32), aligned(1), may_alias));
typedef int32_t sve_integers __attribute__((vector_size(32), aligned(4), may_alias));

KILN_INLINE vi8 vi8_load(const void* p) { return *(const sve_bytes*)p; }
KILN_INLINE void vi8_store(void* p, vi8 v) { *(sve_bytes*)p = v; }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return *(const sve_integers*)p; }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { *(sve_integers*)p = v; }
KILN_INLINE vi32 vi32_splat(int32_t x) { return svdup_n_s32(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return svadd_s32_x(SVE_ALL, a, b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return svsub_s32_x(SVE_ALL, a, b); }
KILN_INLINE vi32 vi32_load_i8(const int8_t* p) { return svld1sb_s32(SVE_ALL, p); }
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) { return svld1ub_s32(SVE_ALL, p); }
KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return svmax_u8_x(SVE_ALL, a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return svmin_u8_x(SVE_ALL, a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return svcvt_f32_s32_x(SVE_ALL, v); }

KILN_INLINE vi32 vi32_round(vf32 v) { return svcvt_s32_f32_x(SVE_ALL, svrintn_f32_x(SVE_ALL, v)); }
#define vi32_round_far vi32_round

// The low bytes of v[0] to v[3], after a clamp. Only SVE2 saturates as it narrows.
KILN_INLINE vi8 sve_narrow(const vi32 v[4], vi32 low, vi32 high) {
#define SVE_CLAMPED(v) \
  svreinterpret_u16_s32(svmin_s32_x(SVE_ALL, svmax_s32_x(SVE_ALL, v, low), high))
  return svuzp1_u8(svreinterpret_u8_u16(svuzp1_u16(SVE_CLAMPED(v[0]), SVE_CLAMPED(v[1]))),
                   svreinterpret_u8_u16(svuzp1_u16(SVE_CLAMPED(v[2]), SVE_CLAMPED(v[3]))));
#undef SVE_CLAMPED
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return sve_narrow(v, vi32_splat(INT8_MIN), vi32_splat(INT8_MAX));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return sve_narrow(v, vi32_splat(0), vi32_splat(UINT8_MAX));
}
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  const vi32 offset = svexth_s32_x(SVE_ALL, offsets);
  const vi8 bytes =
      sve_narrow(v, svneg_s32_x(SVE_ALL, offset), vi32_sub(vi32_splat(UINT8_MAX), offset));
  return svadd_u8_x(SVE_ALL, bytes, svdup_lane_u8(svreinterpret_u8_s32(offsets), 0));
}

#define vi8_load_tail vi8_load_tail
KILN_INLINE vi8 vi8_load_tail(const void* p, size_t count) {
  return svld1_u8(svwhilelt_b8_u64(0, count), (const uint8_t*)p);
}
KILN_INLINE void vi8_store_tail(void* p, vi8 v, size_t count) {
  svst1_u8(svwhilelt_b8_u64(0, count), (uint8_t*)p, v);
}

#define vi8_load_pair vi8_load_pair
KILN_INLINE vi8 vi8_load_pair(vi8 v, size_t half, const void* p, const void* q) {
  const svuint16_t pairs = svreinterpret_u16_u8(
      svtrn1_u8(svreinterpret_u8_s32(vi32_load_u8(p)), svreinterpret_u8_s32(vi32_load_u8(q))));
  const svuint16_t old = svreinterpret_u16_u8(v);
  return svreinterpret_u8_u16(half == 0 ? svsel_u16(svptrue_b32(), pairs, old)
                                        : svtrn1_u16(old, pairs));
}

KILN_INLINE vi8 vi16_load_i8(const void* p) {
  return svreinterpret_u8_s16(svld1sb_s16(SVE_ALL, (const int8_t*)p));
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return svreinterpret_u8_u16(svld1ub_u16(SVE_ALL, (const uint8_t*)p));
}

// ---- Dot products

KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  const vi32 x = svreinterpret_s32_u8(a), y = svreinterpret_s32_u8(b);
  sum = svmla_s32_x(SVE_ALL, sum, svexth_s32_x(SVE_ALL, x), svexth_s32_x(SVE_ALL, y));
  return svmla_s32_x(SVE_ALL, sum, svasr_n_s32_x(SVE_ALL, x, 16), svasr_n_s32_x(SVE_ALL, y, 16));
}

#define vi32_dot4_signed vi32_dot4_signed
KILN_INLINE vi32 vi32_dot4_signed(vi32 sum, vi8 a, vi8 b) {
  return svdot_s32(sum, svreinterpret_s8_u8(a), svreinterpret_s8_u8(b));
}

// sdot takes signed bytes on both sides, so u counts as u - 128, less -128.
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const vi8 lowest = svdup_n_u8(0x80);
  return vi32_sub(vi32_dot4_signed(sum, sveor_u8_x(SVE_ALL, u, lowest), s),
                  vi32_dot4_signed(vi32_splat(0), lowest, s));
}

#endif  // KILN_SIMD_I8_SVE_H
