// Vectors of 16-bit floats. They are written in the compiler's own vector types, which serve every
// ISA, and no rounding here depends on the floating-point mode.
//
//     float32   s eeeeeeee mmmmmmmmmmmmmmmmmmmmmmm    the exponent has a bias of 127
//     bf16      s eeeeeeee mmmmmmm                    the same
//     f16       s    eeeee mmmmmmmmmm                 15
#ifndef KILN_F16_GEMM_HALVES_H
#define KILN_F16_GEMM_HALVES_H

typedef uint16_t vhalves __attribute__((vector_size(2 * VF32_LANES)));
typedef uint32_t vbits __attribute__((vector_size(4 * VF32_LANES)));
typedef int32_t vsigned __attribute__((vector_size(4 * VF32_LANES)));
typedef float vfloats __attribute__((vector_size(4 * VF32_LANES)));

#define F32_INFINITY 0x7F800000
#define F16_INFINITY 0x7C00
#define F16_SHIFT 13                     // from its mantissa to that of a float32
#define F16_REBIAS ((127u - 15u) << 23)  // from its exponent likewise

KILN_INLINE vbits vbits_load(const void* p) {
  vbits bits;
  memcpy(&bits, p, sizeof bits);
  return bits;
}

KILN_INLINE vbits vbits_of(vf32 v) { return vbits_load(&v); }

KILN_INLINE vf32 vf32_of(vbits bits) {
  vf32 v;
  memcpy(&v, &bits, sizeof v);
  return v;
}

KILN_INLINE vbits vbits_select(vsigned condition, vbits yes, vbits no) {
  return ((vbits)condition & yes) | (~(vbits)condition & no);
}

// One half in the low bits of each lane.
KILN_INLINE vbits vbits_load_halves(const uint16_t* p) {
  vhalves halves;
  memcpy(&halves, p, sizeof halves);
  return __builtin_convertvector(halves, vbits);
}

KILN_INLINE void vbits_store_halves(uint16_t* p, vbits bits) {
  const vhalves halves = __builtin_convertvector(bits, vhalves);
  memcpy(p, &halves, sizeof halves);
}

// Drops so many low bits, rounding to the nearest and from a tie to even.
KILN_INLINE vbits vbits_round_off(vbits bits, const int count) {
  return (bits + ((1u << (count - 1)) - 1) + (bits >> count & 1)) >> count;
}

// ---- bf16

KILN_INLINE vf32 vf32_load_bf16(const uint16_t* p) { return vf32_of(vbits_load_halves(p) << 16); }

// A NaN is made quiet, since its payload may lie in the bits that go.
KILN_INLINE void vf32_store_bf16(uint16_t* p, vf32 v) {
#ifdef vf32_store_normal_bf16
  if (__builtin_expect(vf32_store_normal_bf16(p, v), true)) return;
#endif
  const vbits bits = vbits_of(v);
  const vsigned is_nan = (vsigned)(bits & INT32_MAX) > F32_INFINITY;
  vbits_store_halves(p, vbits_select(is_nan, bits >> 16 | 0x40, vbits_round_off(bits, 16)));
}

// The first or the second of the two bf16 in each lane.
KILN_INLINE vf32 vf32_of_pair(vf32 pairs, const bool second) {
  return vf32_of(second ? vbits_of(pairs) & 0xFFFF0000 : vbits_of(pairs) << 16);
}

// sum + the two products of each lane's bf16.
#ifndef vf32_dot_bf16
KILN_INLINE vf32 vf32_dot_bf16(vf32 sum, vf32 a, vf32 b) {
  sum = vf32_fma(vf32_of_pair(a, true), vf32_of_pair(b, true), sum);
  return vf32_fma(vf32_of_pair(a, false), vf32_of_pair(b, false), sum);
}
#endif

// ---- f16

#if defined(KILN_SIMD_AVX512_H)
#define vf32_load_f16(p) _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i_u*)(p)))
#elif defined(KILN_SIMD_NEONFMA_H)
#define vf32_load_f16(p) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)))
#elif !defined(vf32_load_f16)
// With twice the difference of the biases added, the exponent of infinity and NaN is all ones. A
// multiplication takes one difference off again, and leaves those as they are.
KILN_INLINE vf32 vf32_load_f16(const uint16_t* p) {
  const vbits half = vbits_load_halves(p), magnitude = half & INT16_MAX;
  const vfloats normal = (vfloats)((magnitude << F16_SHIFT) + 2 * F16_REBIAS) * 0x1p-112f;
  const vfloats subnormal = __builtin_convertvector((vsigned)magnitude, vfloats) * 0x1p-24f;
  return vf32_of((half ^ magnitude) << 16 |
                 vbits_select((vsigned)magnitude < 0x400, (vbits)subnormal, (vbits)normal));
}
#endif

KILN_INLINE void vf32_store_f16(uint16_t* p, vf32 v) {
  const vbits bits = vbits_of(v), magnitude = bits & INT32_MAX;
  vbits half = vbits_round_off(magnitude - F16_REBIAS, F16_SHIFT);
  half = vbits_select((vsigned)half > F16_INFINITY, (vbits){0} + F16_INFINITY, half);
  half =
      vbits_select((vsigned)magnitude > F32_INFINITY, (bits >> F16_SHIFT & 0x3FF) | 0x7E00, half);
  // A subnormal counts in 2^-24, and is rounded from a whole number of 2^-37. First the lowest 11
  // bits are merged into the next, so that from 2^-25 on the float is exactly such a number.
  const vsigned is_subnormal = (vsigned)magnitude < (int32_t)F16_REBIAS + (1 << 23);
  const vbits small = (magnitude | ((magnitude & 0x7FF) + 0x7FF)) & ~0x7FFu & (vbits)is_subnormal;
  const vsigned fixed = __builtin_convertvector((vfloats)small * 0x1p37f, vsigned);
  half = vbits_select(is_subnormal, vbits_round_off((vbits)fixed, 13), half);
  vbits_store_halves(p, half | (bits ^ magnitude) >> 16);
}

#endif  // KILN_F16_GEMM_HALVES_H
