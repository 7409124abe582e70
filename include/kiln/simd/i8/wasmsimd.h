// Bytes on WebAssembly's 128-bit SIMD. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_WASMSIMD_H
#define KILN_SIMD_I8_WASMSIMD_H

typedef v128_t vi8;
typedef v128_t vi32;

KILN_INLINE vi8 vi8_load(const void* p) { return wasm_v128_load(p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { wasm_v128_store(p, v); }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return wasm_v128_load(p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { wasm_v128_store(p, v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { return wasm_i32x4_splat(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return wasm_i32x4_add(a, b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return wasm_i32x4_sub(a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return wasm_f32x4_convert_i32x4(v); }

// Conversions saturate here, which costs an x86 host several instructions.
KILN_INLINE vi32 vi32_round(vf32 v) {
  return vi32_sub(vf32_add(v, vf32_splat(VI32_ROUNDER)), vi32_splat(VI32_ROUNDER_BITS));
}

KILN_INLINE vi32 vi32_load_i8(const int8_t* p) {
  return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(p)));
}
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(p)));
}

KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(v[0], v[1]),
                                 wasm_i16x8_narrow_i32x4(v[2], v[3]));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(v[0], v[1]),
                                 wasm_i16x8_narrow_i32x4(v[2], v[3]));
}
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  return wasm_u8x16_narrow_i16x8(wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(v[0], v[1]), offsets),
                                 wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(v[2], v[3]), offsets));
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return wasm_u8x16_max(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return wasm_u8x16_min(a, b); }

KILN_INLINE vi8 vi16_load_i8(const void* p) { return wasm_i16x8_load8x8(p); }
KILN_INLINE vi8 vi16_load_u8(const void* p) { return wasm_u16x8_load8x8(p); }

KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  return vi32_add(sum, wasm_i32x4_dot_i16x8(a, b));
}

// Even and odd bytes are widened and multiplied apart.
#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const v128_t even = wasm_i32x4_dot_i16x8(wasm_v128_and(u, vi32_splat(0x00FF00FF)),
                                           wasm_i16x8_shr(wasm_i16x8_shl(s, 8), 8));
  const v128_t odd = wasm_i32x4_dot_i16x8(wasm_u16x8_shr(u, 8), wasm_i16x8_shr(s, 8));
  return vi32_add(sum, vi32_add(even, odd));
}
#endif

#endif  // KILN_SIMD_I8_WASMSIMD_H
