// The vector layer on WebAssembly's 128-bit SIMD. See kiln/simd/common.h.
#ifndef KILN_SIMD_WASMSIMD_H
#define KILN_SIMD_WASMSIMD_H

#include <kiln/simd/attributes.h>
#include <wasm_simd128.h>

#define VF32_LANES 4
typedef v128_t vf32;
typedef v128_t vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return wasm_v128_load(p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { wasm_v128_store(p, v); }
KILN_INLINE vf32 vf32_splat(float x) { return wasm_f32x4_splat(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return wasm_f32x4_add(a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return wasm_f32x4_sub(a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return wasm_f32x4_mul(a, b); }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return wasm_f32x4_div(a, b); }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return wasm_f32x4_lt(a, b); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return wasm_f32x4_eq(a, b); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return wasm_v128_bitselect(yes, no, mask);
}

// Adding 2^23 + 127 leaves the biased exponent in the low bits. Conversions saturate here, which
// costs an x86 host several instructions.
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  return wasm_i32x4_shl(vf32_add(n, vf32_splat(8388735.0f)), 23);
}

// pmax and pmin return their first operand if either is NaN, in one instruction on x86.
#define vf32_at_least(v, low) wasm_f32x4_pmax(v, low)
#define vf32_at_most(v, high) wasm_f32x4_pmin(v, high)
#define vf32_max(a, b) wasm_f32x4_max(a, b)
#define vf32_min(a, b) wasm_f32x4_min(a, b)
#define vf32_abs(v) wasm_f32x4_abs(v)
#define vf32_sqrt(v) wasm_f32x4_sqrt(v)
#define vf32_keep(v, mask) wasm_v128_and(v, mask)

#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, size_t tail) {
  if (tail == 4) return wasm_v128_load(p);
  if (tail == 1) return wasm_v128_load32_zero(p);
  const vf32 pair = wasm_v128_load64_zero(p);
  return tail == 2 ? pair : wasm_v128_load32_lane(p + 2, pair, 2);
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, size_t tail) {
  if (tail == 4) {
    wasm_v128_store(p, v);
  } else if (tail == 1) {
    wasm_v128_store32_lane(p, v, 0);
  } else {
    wasm_v128_store64_lane(p, v, 0);
    if (tail == 3) wasm_v128_store32_lane(p + 2, v, 2);
  }
}

#define vf32_slide(a, b, n) wasm_i32x4_shuffle(a, b, n, (n) + 1, (n) + 2, (n) + 3)

#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const vf32 low = wasm_v128_load(p), high = wasm_v128_load(p + 4);
  *even = wasm_i32x4_shuffle(low, high, 0, 2, 4, 6);
  *odd = wasm_i32x4_shuffle(low, high, 1, 3, 5, 7);
}

#define vf32_splat_pair(p) wasm_v128_load64_splat(p)

#define vf32_store3 vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  const vf32 a0a2b0b2 = wasm_i32x4_shuffle(a, b, 0, 2, 4, 6);
  const vf32 b1b3c1c3 = wasm_i32x4_shuffle(b, c, 1, 3, 5, 7);
  const vf32 c0c2a1a3 = wasm_i32x4_shuffle(c, a, 0, 2, 5, 7);
  wasm_v128_store(p, wasm_i32x4_shuffle(a0a2b0b2, c0c2a1a3, 0, 2, 4, 6));
  wasm_v128_store(p + 4, wasm_i32x4_shuffle(b1b3c1c3, a0a2b0b2, 0, 2, 5, 7));
  wasm_v128_store(p + 8, wasm_i32x4_shuffle(c0c2a1a3, b1b3c1c3, 1, 3, 5, 7));
}

KILN_INLINE void wasmsimd_zip(vf32 a, vf32 b, vf32 zipped[2]) {
  zipped[0] = wasm_i32x4_shuffle(a, b, 0, 4, 1, 5);
  zipped[1] = wasm_i32x4_shuffle(a, b, 2, 6, 3, 7);
}

#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  vf32 zipped[2];
  wasmsimd_zip(a, b, zipped);
  wasm_v128_store(p, zipped[0]);
  wasm_v128_store(p + 4, zipped[1]);
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[4]) {
  vf32 even_rows[2], odd_rows[2];
  wasmsimd_zip(rows[0], rows[2], even_rows);
  wasmsimd_zip(rows[1], rows[3], odd_rows);
  wasmsimd_zip(even_rows[0], odd_rows[0], rows);
  wasmsimd_zip(even_rows[1], odd_rows[1], rows + 2);
}

// Byte c + count * i in lane i of channel c. The bias of -256 sets the other three indices of each
// lane, which then give 0.
KILN_INLINE void wasmsimd_split_channels(v128_t bytes, int count, vf32* channels) {
  KILN_UNROLLED
  for (int c = 0; c < count; c++) {
    const int first = c - 256;
    const v128_t indices =
        wasm_i32x4_make(first, first + count, first + 2 * count, first + 3 * count);
    channels[c] = wasm_f32x4_convert_i32x4(wasm_i8x16_swizzle(bytes, indices));
  }
}

#define vf32_load_u8 vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) {
  vf32 gray;
  wasmsimd_split_channels(wasm_v128_load32_zero(p), 1, &gray);
  return gray;
}

#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  wasmsimd_split_channels(wasm_v128_load32_lane(p + 8, wasm_v128_load64_zero(p), 2), 3, channels);
}

#define vf32_load_u8x4(p, channels) wasmsimd_split_channels(wasm_v128_load(p), 4, channels)

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_WASMSIMD_H
