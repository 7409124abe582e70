// The vector layer for bytes, and for the 32-bit sums that are made of them. Include it after an
// ISA's header, as a family's preamble is.
//
// A vi8 is VI8_BYTES bytes, which each operation reads as signed or unsigned. A vi32 is VF32_LANES
// integers, so four of them narrow to one vi8. Every operation gives the same bits on every ISA.
//
// Each header in i8/ defines this core, and an ISA that has none gets it in plain C:
//   vi8_load(p), vi8_store(p, v)                      no alignment is needed
//   vi32_load(p), vi32_store(p, v), vi32_splat(x)
//   vi32_add, vi32_sub (a, b)                         they wrap round
//   vi32_load_i8(p), vi32_load_u8(p)                  VF32_LANES bytes, widened
//   vi8_narrow_i8(v), vi8_narrow_u8(v)                v[0] to v[3] in order, saturated
//   vi8_narrow_offset(v, offsets)                     likewise to unsigned bytes, after adding the
//                                                     int16_t that fills `offsets`: -255 to 255
//   vi8_max_u8, vi8_min_u8 (a, b)
//   vi32_to_f32(v)
//   vi32_round(v)                                     half to even, for |v| up to 2^22
//   vi16_load_i8(p), vi16_load_u8(p)                  half a vector of bytes, widened to a vi8 that
//                                                     holds int16_t
//   vi32_dot2(sum, a, b)                              sum + the two products of each lane's int16_t
//   vi32_dot4(sum, u, s)                              sum + the four products of each lane's
//                                                     unsigned bytes in u and signed bytes in s
//
// Dot products never saturate. A feature that has an instruction for one defines a macro of that
// name in its own header. An ISA overrides the primitives below in the same way.
//
// An ISA whose shuffles beat a load for each byte also defines the macro vi8_lookup(table, v), in
// which each byte b of v becomes table[b].
//
// An ISA that has no dot product, but works on a group of four registers at once, also defines a
// vi32x4 of 4 * VF32_LANES sums, and these, of which the second is a macro:
//   vi32x4_load(p)
//   vi32x4_add_multiple(sums, a, b)                   sums + a * b[lane], of int16_t
//   vi32x4_split(sums, parts, count)                  its first `count` vectors
#ifndef KILN_SIMD_I8_H
#define KILN_SIMD_I8_H

#ifndef VF32_LANES
#error "include an ISA's header, such as kiln/simd/scalar.h, ahead of kiln/simd/i8.h"
#endif

#include <kiln/types.h>

#define VI8_BYTES ((size_t)4 * VF32_LANES)

// Floats near 1.5 * 2^23 are 1 apart. So adding it rounds, and leaves the result in the low bits.
#define VI32_ROUNDER 0x1.8p23f
#define VI32_ROUNDER_BITS 0x4B400000

#if defined(KILN_SIMD_AVX512_H)
#include <kiln/simd/i8/avx512.h>
#elif defined(KILN_SIMD_AVX2_H)
#include <kiln/simd/i8/avx2.h>
#elif defined(KILN_SIMD_SSE2_H)
#include <kiln/simd/i8/sse2.h>
#elif defined(KILN_SIMD_NEON_H)
#include <kiln/simd/i8/neon.h>
#elif defined(KILN_SIMD_SVE_H)
#include <kiln/simd/i8/sve.h>
#elif defined(KILN_SIMD_RVV_H)
#include <kiln/simd/i8/rvv.h>
#elif defined(KILN_SIMD_WASMSIMD_H)
#include <kiln/simd/i8/wasmsimd.h>
#else
#include <kiln/simd/i8/plain.h>
#endif

// ---- Bytes

// A vector's bits, in the compiler's own vector type, which needs nothing from an ISA's header.
typedef union {
  uint8_t bytes[VI8_BYTES];
  int32_t lanes[VF32_LANES];
  uint8_t all __attribute__((vector_size(VI8_BYTES)));
  uint16_t all16 __attribute__((vector_size(VI8_BYTES)));
  int32_t all32 __attribute__((vector_size(VI8_BYTES)));
} vi8_bits;

KILN_INLINE vi8_bits vi8_bits_of(vi8 v) {
  vi8_bits bits;
  vi8_store(&bits, v);
  return bits;
}

KILN_INLINE vi8 vi8_splat(uint8_t x) {
  vi8_bits bits;
  vi32_store(bits.lanes, vi32_splat((int32_t)(x * 0x01010101u)));
  return vi8_load(&bits);
}

// The sum wraps round.
KILN_INLINE vi8 vi8_add(vi8 a, vi8 b) {
  return vi8_load(&(vi8_bits){.all = vi8_bits_of(a).all + vi8_bits_of(b).all});
}
KILN_INLINE vi8 vi8_xor(vi8 a, vi8 b) {
  return vi8_load(&(vi8_bits){.all = vi8_bits_of(a).all ^ vi8_bits_of(b).all});
}

// Whether every byte is the same in both.
#ifndef vi8_same
KILN_INLINE bool vi8_same(vi8 a, vi8 b) {
  const vi8_bits first = vi8_bits_of(a), second = vi8_bits_of(b);
  return memcmp(first.bytes, second.bytes, VI8_BYTES) == 0;
}
#endif

// The first 1 to VI8_BYTES bytes. The load zeroes the others; neither touches their memory.
#ifndef vi8_load_tail
KILN_INLINE vi8 vi8_load_tail(const void* p, size_t count) {
  vi8_bits bits = {{0}};
  memcpy(&bits, p, count);
  return vi8_load(&bits);
}
KILN_INLINE void vi8_store_tail(void* p, vi8 v, size_t count) {
  const vi8_bits bits = vi8_bits_of(v);
  memcpy(p, &bits, count);
}
#endif

// The same, with a test that spares whole vectors the cost of a tail.
KILN_INLINE vi8 vi8_load_part(const void* p, size_t count) {
  return KILN_LIKELY(count == VI8_BYTES) ? vi8_load(p) : vi8_load_tail(p, count);
}
KILN_INLINE void vi8_store_part(void* p, vi8 v, size_t count) {
  if (KILN_LIKELY(count == VI8_BYTES)) {
    vi8_store(p, v);
  } else {
    vi8_store_tail(p, v, count);
  }
}

// The opposite of vi8_narrow_u8(). It goes through memory, which spares the shuffles.
KILN_INLINE void vi8_widen_u8(vi8 v, vi32 wide[4]) {
  const vi8_bits bits = vi8_bits_of(v);
  const uint8_t* bytes = VF32_LANES > 1 ? kiln_opaque_offset(bits.bytes, 0) : bits.bytes;
  KILN_UNROLLED
  for (size_t i = 0; i < 4; i++) wide[i] = vi32_load_u8(bytes + i * VF32_LANES);
}

// The VF32_LANES bytes that were narrowed from one of four vectors, for a constant `quarter`.
#ifndef vi8_store_quarter
KILN_INLINE void vi8_store_quarter(void* p, vi8 v, size_t quarter) {
  const vi8_bits bits = vi8_bits_of(v);
  memcpy(p, bits.bytes + quarter * VF32_LANES, VF32_LANES);
}
#endif

// v, with p[i] and q[i] as the first two bytes of lane i if the constant `half` is 0, and as its
// last two if that is 1. It gathers the operands of a dot product.
#ifndef vi8_load_pair
KILN_INLINE vi8 vi8_load_pair(vi8 v, size_t half, const void* p, const void* q) {
  vi8_bits bits = vi8_bits_of(v);
  for (size_t i = 0; i < VF32_LANES; i++) {
    bits.bytes[4 * i + 2 * half] = ((const uint8_t*)p)[i];
    bits.bytes[4 * i + 2 * half + 1] = ((const uint8_t*)q)[i];
  }
  return vi8_load(&bits);
}
#endif

// ---- Wider integers

KILN_INLINE vi8 vi16_splat(int16_t x) {
  vi8_bits bits;
  vi32_store(bits.lanes, vi32_splat((int32_t)((uint16_t)x * 0x10001u)));
  return vi8_load(&bits);
}

// p[i] and q[i], widened to the two int16_t of lane i.
#ifndef vi16_load_pair
KILN_INLINE vi8 vi16_load_pair(const void* p, const void* q, bool is_signed) {
  vi8_bits first, second;
  vi32_store(first.lanes, is_signed ? vi32_load_i8(p) : vi32_load_u8(p));
  vi32_store(second.lanes, is_signed ? vi32_load_i8(q) : vi32_load_u8(q));
  return vi8_load(&(vi8_bits){.all32 = (first.all32 & 0xFFFF) | second.all32 * 0x10000});
}
#endif

// Both wrap round.
KILN_INLINE vi8 vi16_add(vi8 a, vi8 b) {
  return vi8_load(&(vi8_bits){.all16 = vi8_bits_of(a).all16 + vi8_bits_of(b).all16});
}
KILN_INLINE vi8 vi16_sub(vi8 a, vi8 b) {
  return vi8_load(&(vi8_bits){.all16 = vi8_bits_of(a).all16 - vi8_bits_of(b).all16});
}

// v / 2^count, rounded down.
KILN_INLINE vi32 vi32_shift_right(vi32 v, int count) {
  vi8_bits bits;
  vi32_store(bits.lanes, v);
  bits.all32 >>= count;
  return vi32_load(bits.lanes);
}

// ---- Dot products

// vi32_dot4() with signed bytes on both sides. It is a macro where it is the cheaper of the two.
#ifndef vi32_dot4_signed
KILN_INLINE vi32 vi32_dot4_signed(vi32 sum, vi8 a, vi8 b) {
  const vi8 top = vi8_splat(0x80);
  return vi32_sub(vi32_dot4(sum, vi8_xor(a, top), b), vi32_dot4(vi32_splat(0), top, b));
}
#endif

// vi32_dot4() for signed bytes from -64 to 64. Two such products fit in 16 bits, so x86's
// multiplication of bytes cannot saturate.
#ifndef vi32_dot4_small
KILN_INLINE vi32 vi32_dot4_small(vi32 sum, vi8 u, vi8 s) { return vi32_dot4(sum, u, s); }
#endif

// A word is four bytes from any address. vword_spread() has it in every lane, and a dot product
// whose name ends in _word takes it as if it were spread.
#ifndef vword_load
typedef vi8 vword;
KILN_INLINE vword vword_load(const void* p) {
  int32_t word;
  memcpy(&word, p, sizeof word);
  vi8_bits bits;
  vi32_store(bits.lanes, vi32_splat(word));
  return vi8_load(&bits);
}
KILN_INLINE vi8 vword_spread(vword a) { return a; }
KILN_INLINE vi32 vi32_dot2_word(vi32 sum, vword a, vi8 b) { return vi32_dot2(sum, a, b); }
#endif

#ifndef vi32_dot4_signed_word
KILN_INLINE vi32 vi32_dot4_signed_word(vi32 sum, vword a, vi8 b) {
  return vi32_dot4_signed(sum, vword_spread(a), b);
}
#endif

// ---- Quantising

// Flipping the top bit of an int8_t gives a uint8_t that is 128 more. So one kernel serves both
// types: it works on unsigned bytes, and flips these bits of what it loads.
KILN_INLINE uint8_t kiln_type_flip(kiln_type type) { return type == KILN_I8 ? 0x80 : 0; }

// The bytes that an output may hold. Make it once, ahead of the loops. Values are counted up from
// `min`, so that narrowing them to unsigned bytes is the lower clamp, whatever the type.
typedef struct {
  vi32 zero_point;
  vi8 span, min;
} vi8_range;

// All three are values of the output's type.
KILN_INLINE vi8_range vi8_range_of(int32_t zero_point, int32_t min, int32_t max) {
  return (vi8_range){vi32_splat((int32_t)((uint16_t)(zero_point - min) * 0x10001u)),
                     vi8_splat((uint8_t)(max - min)), vi8_splat((uint8_t)min)};
}

KILN_INLINE vi8_range vi8_whole_range(kiln_type type, int32_t zero_point) {
  return vi8_range_of(zero_point, -kiln_type_flip(type), UINT8_MAX - kiln_type_flip(type));
}

// The second half of vi8_finish().
KILN_INLINE vi8 vi8_confine(vi8 above_min, vi8_range range) {
  return vi8_add(vi8_min_u8(above_min, range.span), range.min);
}

// clamp(v + zero point) for v[0] to v[3] in order, as bytes of the output's type.
KILN_INLINE vi8 vi8_finish(const vi32 v[4], vi8_range range) {
  return vi8_confine(vi8_narrow_offset(v, range.zero_point), range);
}

// round(v) for any v; NaN counts as 0. The clamp keeps the conversion defined, and is wide enough
// for every byte and zero point.
KILN_INLINE vi32 vi32_round_any(vf32 v) {
  const vf32 number = vf32_keep(v, vf32_equal(v, v));
  return vi32_round(vf32_clamp(number, vf32_splat(-512.0f), vf32_splat(512.0f)));
}

// round(v) for |v| below 2^31, if it is to become a byte: a value beyond 512 may be cut to that.
#ifndef vi32_round_far
KILN_INLINE vi32 vi32_round_far(vf32 v) {
  return vi32_round(vf32_clamp(v, vf32_splat(-512.0f), vf32_splat(512.0f)));
}
#endif

// round(v) + zero_point, ready to be narrowed. The zero point is added last, because an odd one
// would turn ties the other way.
KILN_INLINE vi32 vi32_quantise(vf32 v, vi32 zero_point) {
  return vi32_add(vi32_round_any(v), zero_point);
}

// (v - zero_point) * scale, rounded once.
KILN_INLINE vf32 vi32_dequantise(vi32 v, vi32 zero_point, vf32 scale) {
  return vf32_mul(vi32_to_f32(vi32_sub(v, zero_point)), scale);
}

#endif  // KILN_SIMD_I8_H
