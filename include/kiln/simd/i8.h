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
//   vi32_to_f32(v)
//   vi32_round(v)                                     half to even, for |v| up to 2^22
//   vi32_dot4(sum, u, s)                              sum + the four products of each lane's
//                                                     unsigned bytes in u and signed bytes in s
//
// The dot product never saturates. A feature that has an instruction for it defines a macro of that
// name in its own header.
#ifndef KILN_SIMD_I8_H
#define KILN_SIMD_I8_H

#ifndef VF32_LANES
#error "include an ISA's header, such as kiln/simd/scalar.h, ahead of kiln/simd/i8.h"
#endif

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
#elif defined(KILN_SIMD_WASMSIMD_H)
#include <kiln/simd/i8/wasmsimd.h>
#else
#include <kiln/simd/i8/plain.h>
#endif

// round(v) + zero_point, ready to be narrowed; NaN counts as 0. The clamp keeps the conversion
// defined, and is wide enough for every byte and zero point. The zero point is added last, because
// an odd one would turn ties the other way.
KILN_INLINE vi32 vi32_quantise(vf32 v, vi32 zero_point) {
  const vf32 number = vf32_keep(v, vf32_equal(v, v));
  const vf32 bounded = vf32_clamp(number, vf32_splat(-512.0f), vf32_splat(512.0f));
  return vi32_add(vi32_round(bounded), zero_point);
}

// (v - zero_point) * scale, rounded once.
KILN_INLINE vf32 vi32_dequantise(vi32 v, vi32 zero_point, vf32 scale) {
  return vf32_mul(vi32_to_f32(vi32_sub(v, zero_point)), scale);
}

#endif  // KILN_SIMD_I8_H
