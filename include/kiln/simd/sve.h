// The vector layer on Arm's SVE, for vectors of exactly 256 bits. See kiln/simd/common.h.
// The width is fixed because a tile is an array of vectors, which C allows only if they have a
// size.
#ifndef KILN_SIMD_SVE_H
#define KILN_SIMD_SVE_H

#include <arm_sve.h>
#include <kiln/simd/attributes.h>

#define VF32_LANES 8
#define SVE_SIZED __attribute__((arm_sve_vector_bits(256)))
#define SVE_ALL svptrue_b8()
typedef svfloat32_t vf32 SVE_SIZED;
typedef svbool_t vmask SVE_SIZED;

// Plain accesses, for which gcc finds better addresses than for the intrinsics.
typedef float sve_floats __attribute__((vector_size(32), aligned(4), may_alias));
KILN_INLINE vf32 vf32_load(const float* p) { return *(const sve_floats*)p; }
KILN_INLINE void vf32_store(float* p, vf32 v) { *(sve_floats*)p = v; }
KILN_INLINE vf32 vf32_splat(float x) { return svdup_n_f32(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return svadd_f32_x(SVE_ALL, a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return svsub_f32_x(SVE_ALL, a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return svmul_f32_x(SVE_ALL, a, b); }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return svdiv_f32_x(SVE_ALL, a, b); }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return svcmplt_f32(SVE_ALL, a, b); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return svcmpeq_f32(SVE_ALL, a, b); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return svsel_f32(mask, yes, no); }
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  const svint32_t biased = svadd_n_s32_x(SVE_ALL, svcvt_s32_f32_x(SVE_ALL, n), 127);
  return svreinterpret_f32_s32(svlsl_n_s32_x(SVE_ALL, biased, 23));
}

// ---- Arithmetic

#define vf32_fma vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return svmla_f32_x(SVE_ALL, c, a, b); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return svmls_f32_x(SVE_ALL, c, a, b); }
#define vf32_abs(v) ((vf32)svabs_f32_x(SVE_ALL, v))
#define vf32_sqrt(v) ((vf32)svsqrt_f32_x(SVE_ALL, v))
#define vf32_sum(v) svaddv_f32(SVE_ALL, v)

// These give NaN if either operand is, unlike svmaxnm.
#define vf32_max vf32_max
KILN_INLINE vf32 vf32_max(vf32 a, vf32 b) { return svmax_f32_x(SVE_ALL, a, b); }
KILN_INLINE vf32 vf32_min(vf32 a, vf32 b) { return svmin_f32_x(SVE_ALL, a, b); }
#define vf32_at_least vf32_max
#define vf32_at_most vf32_min

#define vf32_compute_now vf32_compute_now
KILN_INLINE vf32 vf32_compute_now(svfloat32_t v) {
  __asm__ volatile("" : "+w"(v));
  return v;
}

// Volatile, or clang hoists the loads of a tile that fills the registers, and then spills.
#define vf32_accumulate vf32_accumulate
KILN_INLINE vf32 vf32_accumulate(svfloat32_t a, svfloat32_t b, svfloat32_t c) {
  __asm__ volatile("fmla %0.s, %1/m, %2.s, %3.s" : "+w"(c) : "Upl"(SVE_ALL), "w"(a), "w"(b));
  return c;
}

// ---- Memory

#define vtail_first vtail_first
typedef vmask vtail;
KILN_INLINE vtail vtail_first(size_t count) { return svwhilelt_b32_u64(0, count); }

#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, vtail tail) { return svld1_f32(tail, p); }
KILN_INLINE void vf32_store_tail(float* p, vf32 v, vtail tail) { svst1_f32(tail, p, v); }

// ---- Lane movement

#define vf32_slide(a, b, n) ((vf32)svext_f32(a, b, n))
#define vf32_swap(v, n) ((vf32)svtbl_f32(v, sveor_n_u32_x(SVE_ALL, svindex_u32(0, 1), n)))

// gcc would put a vector together from single loads in memory.
#define vf32_gather vf32_gather
KILN_INLINE vf32 vf32_gather(const float* p, const uint32_t* offsets) {
  return svld1_gather_u32index_f32(SVE_ALL, p, svld1_u32(SVE_ALL, offsets));
}

#define vf32_gather_near vf32_gather_near
KILN_INLINE vf32 vf32_gather_near(const float* p, const uint32_t* offsets, uint32_t first) {
  return svtbl_f32(vf32_load(p + first),
                   svsub_n_u32_x(SVE_ALL, svld1_u32(SVE_ALL, offsets), first));
}

#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const vf32 low = vf32_load(p), high = vf32_load(p + VF32_LANES);
  *even = svuzp1_f32(low, high);
  *odd = svuzp2_f32(low, high);
}

#define vf32_splat_pair vf32_splat_pair
KILN_INLINE vf32 vf32_splat_pair(const float* p) {
  uint64_t pair;
  memcpy(&pair, p, sizeof pair);
  return svreinterpret_f32_u64(svdup_n_u64(pair));
}

#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  vf32_store(p, svzip1_f32(a, b));
  vf32_store(p + VF32_LANES, svzip2_f32(a, b));
}

#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  const svfloat32x3_t split = svld3_f32(SVE_ALL, p);
  channels[0] = svget3_f32(split, 0);
  channels[1] = svget3_f32(split, 1);
  channels[2] = svget3_f32(split, 2);
}

#define vf32_store3(p, a, b, c) svst3_f32(SVE_ALL, p, svcreate3_f32(a, b, c))

// Three perfect shuffles of the 64 floats.
#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[8]) {
  KILN_UNROLLED
  for (size_t round = 0; round < 3; round++) {
    vf32 given[8];
    KILN_UNROLLED
    for (size_t i = 0; i < 8; i++) given[i] = rows[i];
    KILN_UNROLLED
    for (size_t i = 0; i < 4; i++) {
      rows[2 * i] = svzip1_f32(given[i], given[i + 4]);
      rows[2 * i + 1] = svzip2_f32(given[i], given[i + 4]);
    }
  }
}

// ---- Pixels

#define vf32_load_u8(p) ((vf32)svcvt_f32_u32_x(SVE_ALL, svld1ub_u32(SVE_ALL, p)))

KILN_INLINE void sve_split_pixels(svuint8_t bytes, const uint32_t size, vf32* channels) {
  KILN_UNROLLED
  for (uint32_t c = 0; c < size; c++) {
    // An index past the vector gives 0, which widens the byte.
    const svuint8_t indices = svreinterpret_u8_u32(svindex_u32(0xFFFFFF00 + c, size));
    channels[c] = svcvt_f32_u32_x(SVE_ALL, svreinterpret_u32_u8(svtbl_u8(bytes, indices)));
  }
}
#define vf32_load_u8x3(p, channels) \
  sve_split_pixels(svld1_u8(svwhilelt_b8_u32(0, 3 * VF32_LANES), p), 3, channels)
#define vf32_load_u8x4(p, channels) sve_split_pixels(svld1_u8(SVE_ALL, p), 4, channels)

#define vf32_gather_u8 vf32_gather_u8
KILN_INLINE void vf32_gather_u8(const uint8_t* p, const uint32_t* offsets, size_t count,
                                vf32 bytes[4]) {
  const svuint32_t at = svld1_u32(SVE_ALL, offsets);
  const svuint32_t words = count == 2
                               ? svld1uh_gather_u32offset_u32(SVE_ALL, (const uint16_t*)p, at)
                               : svld1_gather_u32offset_u32(SVE_ALL, (const uint32_t*)p, at);
  sve_split_pixels(svreinterpret_u8_u32(words), 4, bytes);
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_SVE_H
