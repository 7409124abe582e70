// Bytes in plain C, for any number of lanes. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_PLAIN_H
#define KILN_SIMD_I8_PLAIN_H

typedef struct {
  uint8_t bytes[VI8_BYTES];
} vi8;
typedef struct {
  int32_t lanes[VF32_LANES];
} vi32;

// The body of a function whose result has `value` in lane i.
#define PLAIN_RETURN_LANES(value)                                             \
  vi32 result;                                                                \
  for (size_t i = 0; i < VF32_LANES; i++) result.lanes[i] = (int32_t)(value); \
  return result

KILN_INLINE vi8 vi8_load(const void* p) {
  vi8 v;
  memcpy(&v, p, sizeof v);
  return v;
}
KILN_INLINE void vi8_store(void* p, vi8 v) { memcpy(p, &v, sizeof v); }

KILN_INLINE vi32 vi32_load(const int32_t* p) { PLAIN_RETURN_LANES(p[i]); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { memcpy(p, &v, sizeof v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { PLAIN_RETURN_LANES(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { PLAIN_RETURN_LANES((int64_t)a.lanes[i] + b.lanes[i]); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { PLAIN_RETURN_LANES((int64_t)a.lanes[i] - b.lanes[i]); }
KILN_INLINE vi32 vi32_load_i8(const int8_t* p) { PLAIN_RETURN_LANES(p[i]); }
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) { PLAIN_RETURN_LANES(p[i]); }

KILN_INLINE vi8 plain_narrow(const vi32 v[4], int32_t low, int32_t high) {
  vi8 result;
  KILN_UNROLLED
  for (size_t i = 0; i < VI8_BYTES; i++) {
    const int32_t x = v[i / VF32_LANES].lanes[i % VF32_LANES];
    result.bytes[i] = (uint8_t)(x < low ? low : x > high ? high : x);
  }
  return result;
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) { return plain_narrow(v, INT8_MIN, INT8_MAX); }
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) { return plain_narrow(v, 0, UINT8_MAX); }
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  const int32_t offset = (int16_t)offsets.lanes[0];
  vi8 result = plain_narrow(v, -offset, UINT8_MAX - offset);
  for (size_t i = 0; i < VI8_BYTES; i++) result.bytes[i] = (uint8_t)(result.bytes[i] + offset);
  return result;
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) {
  for (size_t i = 0; i < VI8_BYTES; i++)
    a.bytes[i] = a.bytes[i] > b.bytes[i] ? a.bytes[i] : b.bytes[i];
  return a;
}
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) {
  for (size_t i = 0; i < VI8_BYTES; i++)
    a.bytes[i] = a.bytes[i] < b.bytes[i] ? a.bytes[i] : b.bytes[i];
  return a;
}

KILN_INLINE vf32 vi32_to_f32(vi32 v) {
  float lanes[VF32_LANES];
  for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = (float)v.lanes[i];
  return vf32_load(lanes);
}

KILN_INLINE vi32 vi32_round(vf32 v) {
  float lanes[VF32_LANES];
  vf32_store(lanes, vf32_add(v, vf32_splat(VI32_ROUNDER)));
  vi32 bits;
  memcpy(&bits, lanes, sizeof bits);
  return vi32_sub(bits, vi32_splat(VI32_ROUNDER_BITS));
}

KILN_INLINE vi8 plain_widen(const void* p, bool is_signed) {
  int16_t wide[2 * VF32_LANES];
  KILN_UNROLLED
  for (size_t i = 0; i < 2 * VF32_LANES; i++) {
    wide[i] = is_signed ? (int16_t)((const int8_t*)p)[i] : (int16_t)((const uint8_t*)p)[i];
  }
  return vi8_load(wide);
}
KILN_INLINE vi8 vi16_load_i8(const void* p) { return plain_widen(p, true); }
KILN_INLINE vi8 vi16_load_u8(const void* p) { return plain_widen(p, false); }

KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  int16_t x[VF32_LANES][2], y[VF32_LANES][2];
  vi8_store(x, a);
  vi8_store(y, b);
  PLAIN_RETURN_LANES((uint32_t)sum.lanes[i] + (uint32_t)(x[i][0] * y[i][0]) +
                     (uint32_t)(x[i][1] * y[i][1]));
}

#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  vi32 dots = {{0}};
  for (size_t i = 0; i < VI8_BYTES; i++) dots.lanes[i / 4] += u.bytes[i] * (int8_t)s.bytes[i];
  return vi32_add(sum, dots);
}
#endif

#undef PLAIN_RETURN_LANES

#endif  // KILN_SIMD_I8_PLAIN_H
