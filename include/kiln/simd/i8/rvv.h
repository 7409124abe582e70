// Bytes on RISC-V's vectors. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_RVV_H
#define KILN_SIMD_I8_RVV_H

typedef RVV_VECTOR(uint8_t, 4) vi8;
typedef RVV_VECTOR(int32_t, 1) vi32;
typedef RVV_VECTOR(uint32_t, 1) rvv_u32;  // whose sums may wrap round
typedef RVV_VECTOR(int16_t, 1) rvv_i16;
typedef RVV_VECTOR(int16_t, 2) rvv_i16_pairs;

KILN_INLINE vi8 vi8_load(const void* p) { return RVV_AT(uint8_t, 4, p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { RVV_AT(uint8_t, 4, p) = v; }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return RVV_AT(int32_t, 1, p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { RVV_AT(int32_t, 1, p) = v; }
KILN_INLINE vi32 vi32_splat(int32_t x) { return (vi32){RVV_EACH(RVV_SAME, x)}; }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return (vi32)((rvv_u32)a + (rvv_u32)b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return (vi32)((rvv_u32)a - (rvv_u32)b); }
KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return __builtin_elementwise_max(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return __builtin_elementwise_min(a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return __builtin_convertvector(v, vf32); }
KILN_INLINE vi32 vi32_round(vf32 v) {
  return vi32_sub((vi32)(v + VI32_ROUNDER), vi32_splat(VI32_ROUNDER_BITS));
}

KILN_INLINE vi32 vi32_load_i8(const int8_t* p) {
  return __builtin_convertvector(RVV_AT(int8_t, 1, p), vi32);
}
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) {
  return __builtin_convertvector(RVV_AT(uint8_t, 1, p), vi32);
}
KILN_INLINE vi8 vi16_load_i8(const void* p) {
  return (vi8) __builtin_convertvector(RVV_AT(int8_t, 2, p), rvv_i16_pairs);
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return (vi8) __builtin_convertvector(RVV_AT(uint8_t, 2, p), rvv_i16_pairs);
}

// ---- Narrowing

#define RVV_TWO_RUNS(first) RVV_EACH(RVV_FROM, first), RVV_EACH(RVV_FROM, (first) + VF32_LANES)

// The low bytes of v[0] to v[3], after a clamp.
KILN_INLINE vi8 rvv_narrow(const vi32 v[4], vi32 low, vi32 high) {
  rvv_i16 narrow[4];
  KILN_UNROLLED
  for (size_t i = 0; i < 4; i++) {
    const vi32 clamped = __builtin_elementwise_min(__builtin_elementwise_max(v[i], low), high);
    narrow[i] = __builtin_convertvector(clamped, rvv_i16);
  }
  const rvv_i16_pairs first = __builtin_shufflevector(narrow[0], narrow[1], RVV_TWO_RUNS(0));
  const rvv_i16_pairs second = __builtin_shufflevector(narrow[2], narrow[3], RVV_TWO_RUNS(0));
  return __builtin_convertvector(
      __builtin_shufflevector(first, second, RVV_TWO_RUNS(0), RVV_TWO_RUNS(2 * VF32_LANES)), vi8);
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return rvv_narrow(v, vi32_splat(INT8_MIN), vi32_splat(INT8_MAX));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return rvv_narrow(v, vi32_splat(0), vi32_splat(UINT8_MAX));
}
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  const int32_t offset = (int16_t)offsets[0];
  return rvv_narrow(v, vi32_splat(-offset), vi32_splat(UINT8_MAX - offset)) + (uint8_t)offset;
}

// ---- Dot products, which are made of multiply-adds

// The two int16_t of each lane.
KILN_INLINE vi32 rvv_firsts(vi8 v) { return (vi32)((rvv_u32)v << 16) >> 16; }
KILN_INLINE vi32 rvv_seconds(vi8 v) { return (vi32)v >> 16; }

KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  sum = vi32_add(sum, rvv_firsts(a) * rvv_firsts(b));
  return vi32_add(sum, rvv_seconds(a) * rvv_seconds(b));
}

// Even and odd bytes are widened and multiplied apart.
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  typedef RVV_VECTOR(uint16_t, 2) unsigned_pairs;
  const unsigned_pairs us = (unsigned_pairs)u;
  sum = vi32_dot2(sum, (vi8)(us & 0xFF), (vi8)((rvv_i16_pairs)((unsigned_pairs)s << 8) >> 8));
  return vi32_dot2(sum, (vi8)(us >> 8), (vi8)((rvv_i16_pairs)s >> 8));
}

// ---- Groups

typedef RVV_VECTOR(uint32_t, 4) vi32x4;

KILN_INLINE vi32x4 vi32x4_load(const int32_t* p) { return RVV_AT(uint32_t, 4, p); }

#define vi32x4_add_multiple vi32x4_add_multiple
KILN_INLINE vi32x4 vi32x4_add_multiple(vi32x4 sums, int16_t a, const int16_t* b) {
  const RVV_VECTOR(int16_t, 4) factor = (RVV_VECTOR(int16_t, 4)){0} + a;
  return sums + __builtin_convertvector(factor, vi32x4) *
                    __builtin_convertvector(RVV_AT(int16_t, 4, b), vi32x4);
}

// Through memory, since where a part lies in the registers depends on their length.
KILN_INLINE void vi32x4_split(vi32x4 group, vi32* parts, const size_t count) {
  const int32_t* lanes = kiln_opaque_offset((const int32_t*)&group, 0);
  KILN_UNROLLED
  for (size_t v = 0; v < count; v++) parts[v] = vi32_load(lanes + v * VF32_LANES);
}

#endif  // KILN_SIMD_I8_RVV_H
