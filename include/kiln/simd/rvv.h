// The vector layer on RISC-V's vector extension, version 1.0. See kiln/simd/common.h.
//
// The types are the compiler's own vectors, whose instructions say how many lanes they work on. So
// the code is right on any CPU whose registers are at least this wide. The intrinsics' types can be
// given a size too, but that code is right at one width alone.
#ifndef KILN_SIMD_RVV_H
#define KILN_SIMD_RVV_H

#include <kiln/simd/attributes.h>
#include <riscv_vector.h>

#ifndef VF32_LANES
#define VF32_LANES 4
#endif

// RVV_EACH(f, x) is f(0, x), f(1, x)... for each lane.
#define RVV_FOUR(f, i, x) f(i, x), f((i) + 1, x), f((i) + 2, x), f((i) + 3, x)
#if VF32_LANES == 4
#define RVV_EACH(f, x) RVV_FOUR(f, 0, x)
#else
#define RVV_EACH(f, x) RVV_FOUR(f, 0, x), RVV_FOUR(f, 4, x)
#endif
#define RVV_SAME(i, x) (x)
#define RVV_FROM(i, first) ((first) + (i))

// A vector with `count` elements to each lane, and one in memory at any address that suits them.
#define RVV_VECTOR(type, count) \
  type __attribute__((vector_size(sizeof(type) * (count) * VF32_LANES)))
#define RVV_AT(type, count, p)                                                            \
  (*__extension__({                                                                       \
    typedef RVV_VECTOR(type, count) __attribute__((aligned(sizeof(type)), may_alias)) at; \
    (at*)(p);                                                                             \
  }))

typedef RVV_VECTOR(float, 1) vf32;
typedef RVV_VECTOR(int32_t, 1) vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return RVV_AT(float, 1, p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { RVV_AT(float, 1, p) = v; }
KILN_INLINE vf32 vf32_splat(float x) { return (vf32){RVV_EACH(RVV_SAME, x)}; }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  // This changes nothing. Without it, clang works on 128-bit arguments in integer registers.
  mask >>= 31;
  return (vf32)((mask & (vmask)yes) | (~mask & (vmask)no));
}
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  // The sum's lowest bits are the biased exponent.
  return (vf32)((RVV_VECTOR(uint32_t, 1))(n + (0x1.8p23f + 127)) << 23);
}

// ---- Arithmetic

#define vf32_fma vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return __builtin_elementwise_fma(a, b, c); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return vf32_fma(-a, b, c); }
#define vf32_abs(v) __builtin_elementwise_abs(v)
#define vf32_sqrt(v) __builtin_elementwise_sqrt(v)

// ---- Memory

// Only memory takes a vector to and from the intrinsics, which can stop after any lane.
#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, size_t tail) {
  vf32 v;
  const vfloat32m1_t zero = __riscv_vfmv_v_f_f32m1(0, VF32_LANES);
  __riscv_vse32_v_f32m1((float*)&v, __riscv_vle32_v_f32m1_tu(zero, p, tail), VF32_LANES);
  return v;
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, size_t tail) {
  __riscv_vse32_v_f32m1(p, __riscv_vle32_v_f32m1((const float*)&v, tail), tail);
}

// ---- Lane movement

#define vf32_slide(a, b, n) __builtin_shufflevector(a, b, RVV_EACH(RVV_FROM, n))

// Shifts that narrow are quick on every core, which loads of segments are not.
#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const RVV_VECTOR(uint64_t, 1) pairs = (RVV_VECTOR(uint64_t, 1))RVV_AT(float, 2, p);
  *even = (vf32) __builtin_convertvector(pairs, vmask);
  *odd = (vf32) __builtin_convertvector(pairs >> 32, vmask);
}

#define RVV_ZIPPED(i, unused) (i), (i) + VF32_LANES
#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  RVV_AT(float, 2, p) = __builtin_shufflevector(a, b, RVV_EACH(RVV_ZIPPED, 0));
}

// Lane i is p[i * stride].
KILN_INLINE vf32 rvv_load_strided(const float* p, size_t stride) {
  vf32 v;
  const ptrdiff_t bytes = (ptrdiff_t)(stride * sizeof *p);
  __riscv_vse32_v_f32m1((float*)&v, __riscv_vlse32_v_f32m1(p, bytes, VF32_LANES), VF32_LANES);
  return v;
}

#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  KILN_UNROLLED
  for (size_t c = 0; c < 3; c++) channels[c] = rvv_load_strided(p + c, 3);
}

#define vf32_load_transposed vf32_load_transposed
KILN_INLINE void vf32_load_transposed(const float* p, size_t stride, vf32 columns[VF32_LANES]) {
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) columns[i] = rvv_load_strided(p + i, stride);
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
  vf32 given[VF32_LANES];
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) given[i] = rows[i];
  vf32_load_transposed((const float*)given, VF32_LANES, rows);
}

// ---- Pixels

#define vf32_load_u8(p) __builtin_convertvector(RVV_AT(uint8_t, 1, p), vf32)

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_RVV_H
