// The vector layer that kernel templates are written in. Include an ISA's header, not this one.
//
// An ISA's header defines the core below and then includes this file, which builds every other
// primitive from it. To override one, the header defines it first, with a macro of the same name.
//
// The core:
//   VF32_LANES, vf32, vmask      lanes in a vector; the vector; one truth value per lane
//   vf32_load(p), vf32_store(p, v), vf32_splat(x)      no alignment is needed
//   vf32_add, vf32_sub, vf32_mul, vf32_div (a, b)
//   vf32_less, vf32_equal (a, b)                       false where either is NaN
//   vf32_select(mask, yes, no)
//   vf32_exp2i(n)                                      2^n, for whole n from -126 to 127
#ifndef KILN_SIMD_COMMON_H
#define KILN_SIMD_COMMON_H

#include <kiln/simd/attributes.h>

// ---- Arithmetic

KILN_INLINE vf32 vf32_zero(void) { return vf32_splat(0.0f); }

// a * b + c and c - a * b. They round once on ISAs with the trait `fused`, and otherwise twice.
#ifndef vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vf32_add(vf32_mul(a, b), c); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return vf32_sub(c, vf32_mul(a, b)); }
#endif

// NaN in v passes through. The bound must not be NaN.
#ifndef vf32_at_least
KILN_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return vf32_select(vf32_less(v, low), low, v); }
KILN_INLINE vf32 vf32_at_most(vf32 v, vf32 high) {
  return vf32_select(vf32_less(high, v), high, v);
}
#endif

KILN_INLINE vf32 vf32_clamp(vf32 v, vf32 low, vf32 high) {
  return vf32_at_most(vf32_at_least(v, low), high);
}

// NaN if either is.
#ifndef vf32_max
KILN_INLINE vf32 vf32_max(vf32 a, vf32 b) {
  return vf32_select(vf32_equal(b, b), vf32_at_least(a, b), b);
}
KILN_INLINE vf32 vf32_min(vf32 a, vf32 b) {
  return vf32_select(vf32_equal(b, b), vf32_at_most(a, b), b);
}
#endif

#ifndef vf32_abs
KILN_INLINE vf32 vf32_abs(vf32 v) { return vf32_at_least(v, vf32_sub(vf32_zero(), v)); }
#endif

// v where the mask is true, and zero elsewhere even if v is NaN.
#ifndef vf32_keep
KILN_INLINE vf32 vf32_keep(vf32 v, vmask mask) { return vf32_select(mask, v, vf32_zero()); }
#endif

// Correctly rounded. Unlike sqrtf, it leaves errno alone.
#ifndef vf32_sqrt
KILN_INLINE vf32 vf32_sqrt(vf32 v) {
  float lanes[VF32_LANES];
  vf32_store(lanes, v);
  for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = lanes[i] < 0 ? NAN : sqrtf(lanes[i]);
  return vf32_load(lanes);
}
#endif

// The sum of the lanes, in any order.
#ifndef vf32_sum
KILN_INLINE float vf32_sum(vf32 v) {
  float lanes[VF32_LANES];
  vf32_store(lanes, v);
  for (size_t i = 1; i < VF32_LANES; i++) lanes[0] += lanes[i];
  return lanes[0];
}
#endif

// Four floats as multipliers: vf32_fma_lane(a, quad, lane, c) is a * quad[lane] + c, for a literal
// lane. ISAs with the trait `by_lane` hold a quad in one register; the others read memory.
#ifndef vf32_fma_lane
typedef const float* vquad;
KILN_INLINE vquad vquad_load(const float* p) { return p; }
#define vf32_fma_lane(a, quad, lane, c) vf32_fma(a, vf32_splat((quad)[lane]), c)
#endif

// vf32_fma, with the result in c's register. Left to choose, x86 compilers overwrite a or b
// instead, and then spill a tile that fills the registers.
#ifndef vf32_accumulate
KILN_INLINE vf32 vf32_accumulate(vf32 a, vf32 b, vf32 c) { return vf32_fma(a, b, c); }
#endif

// v, computed by this point. It keeps the compiler from putting off the sums of a large tile until
// their operands no longer fit in registers.
#ifndef vf32_compute_now
KILN_INLINE vf32 vf32_compute_now(vf32 v) { return v; }
#endif
KILN_INLINE vf32 vf32_settle(vf32 v) { return vf32_compute_now(v); }  // its older name

// ---- Signs and exponents

// A vector's bits, in the compiler's own vector type, which needs nothing from an ISA's header.
typedef union {
  float lanes[VF32_LANES];
  uint32_t words __attribute__((vector_size(4 * VF32_LANES)));
} vf32_bits;

KILN_INLINE vf32 vf32_copy_sign(vf32 magnitude, vf32 sign) {
  vf32_bits result, other;
  vf32_store(result.lanes, magnitude);
  vf32_store(other.lanes, sign);
  result.words = (result.words & 0x7FFFFFFFu) | (other.words & 0x80000000u);
  return vf32_load(result.lanes);
}

// Adding this to a small number rounds it to a whole one, and leaves its biased exponent in the
// sum's lowest bits.
#define VF32_EXP2_ROUNDER (0x1.8p23f + 127)

// 2^n from the sum n + VF32_EXP2_ROUNDER, in one shift. An n of -127 gives 0, and 128 INFINITY.
KILN_INLINE vf32 vf32_exp2_of_rounded(vf32 sum) {
  vf32_bits bits;
  vf32_store(bits.lanes, sum);
  bits.words <<= 23;
  return vf32_load(bits.lanes);
}

// The m from sqrt(1/2) to sqrt(2), and the whole exponent, for which v is m * 2^exponent. v must be
// positive, finite and not subnormal; any other gives finite nonsense.
KILN_INLINE vf32 vf32_split_exponent(vf32 v, vf32* exponent) {
  const uint32_t one = 0x3F800000, root_of_half = 0x3F3504F3, two_to_23 = 0x4B000000;
  vf32_bits mantissa, biased;
  vf32_store(mantissa.lanes, v);
  mantissa.words += one - root_of_half;  // carries into the exponent from sqrt(2) up
  biased.words = mantissa.words >> 23 | two_to_23;
  mantissa.words = (mantissa.words & 0x007FFFFFu) + root_of_half;
  *exponent = vf32_sub(vf32_load(biased.lanes), vf32_splat(0x1p23f + 127));
  return vf32_load(mantissa.lanes);
}

// ---- Memory

// A tail is the first 1 to VF32_LANES lanes. Loads zero the others; neither touches their memory.
#ifndef vtail_first
typedef size_t vtail;
KILN_INLINE vtail vtail_first(size_t count) { return count; }
#endif

#ifndef vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, vtail tail) {
  float lanes[VF32_LANES] = {0};
  for (size_t i = 0; i < VF32_LANES && i < tail; i++) lanes[i] = p[i];
  return vf32_load(lanes);
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, vtail tail) {
  float lanes[VF32_LANES];
  vf32_store(lanes, v);
  for (size_t i = 0; i < VF32_LANES && i < tail; i++) p[i] = lanes[i];
}
#endif

// The tail if `partial`, and otherwise the whole vector. Free where `partial` is a constant.
KILN_INLINE vf32 vf32_load_part(const float* p, bool partial, vtail tail) {
  return partial ? vf32_load_tail(p, tail) : vf32_load(p);
}
KILN_INLINE void vf32_store_part(float* p, vf32 v, bool partial, vtail tail) {
  if (partial) {
    vf32_store_tail(p, v, tail);
  } else {
    vf32_store(p, v);
  }
}

// A store that bypasses the caches, to an address aligned to a vector. Fence after the last one.
#ifndef vf32_stream
KILN_INLINE void vf32_stream(float* p, vf32 v) { vf32_store(p, v); }
KILN_INLINE void vf32_stream_fence(void) {}
#endif

// ---- Lane movement

// Lanes n to n + VF32_LANES - 1 of a followed by b, for a literal n from 1 to VF32_LANES - 1.
#ifndef vf32_slide
KILN_INLINE vf32 vf32_slide(vf32 a, vf32 b, size_t n) {
  float lanes[2 * VF32_LANES];
  vf32_store(lanes, a);
  vf32_store(lanes + VF32_LANES, b);
  return vf32_load(lanes + n);
}
#endif

// Lane i is lane i ^ n of v, for a literal power of two n below VF32_LANES.
#ifndef vf32_swap
KILN_INLINE vf32 vf32_swap(vf32 v, size_t n) {
  vf32_bits given, swapped = {{0}};
  vf32_store(given.lanes, v);
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) swapped.words[i] = given.words[(i ^ n) % VF32_LANES];
  return vf32_load(swapped.lanes);
}
#endif

// Lane i is p[offsets[i]]. Single loads beat the gather instructions of most CPUs.
#ifndef vf32_gather
KILN_INLINE vf32 vf32_gather(const float* p, const uint32_t* offsets) {
  float lanes __attribute__((vector_size(4 * VF32_LANES))) = {0};
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = p[offsets[i]];
  return vf32_load((const float*)&lanes);
}
#endif

// The same, where every offset lies in the vector at p + first, all of which may be read.
#ifndef vf32_gather_near
KILN_INLINE vf32 vf32_gather_near(const float* p, const uint32_t* offsets, uint32_t first) {
  (void)first;
  return vf32_gather(p, offsets);
}
#endif

// p[0], p[2]... and p[1], p[3]..., from 2 * VF32_LANES floats.
#ifndef vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  float lanes[2][VF32_LANES];
  for (size_t i = 0; i < VF32_LANES; i++) lanes[0][i] = p[2 * i], lanes[1][i] = p[2 * i + 1];
  *even = vf32_load(lanes[0]);
  *odd = vf32_load(lanes[1]);
}
#endif

// The same, in whatever order of lanes is cheapest. vf32_unmix puts a result back in order.
#ifndef vf32_unmix
KILN_INLINE void vf32_load_even_odd_mixed(const float* p, vf32* even, vf32* odd) {
  vf32_load_even_odd(p, even, odd);
}
KILN_INLINE vf32 vf32_unmix(vf32 v) { return v; }
#endif

// p[0], p[1], p[0], p[1]...
#ifndef vf32_splat_pair
KILN_INLINE vf32 vf32_splat_pair(const float* p) {
  float lanes[VF32_LANES];
  for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = p[i % 2];
  return vf32_load(lanes);
}
#endif

// a[0], b[0], a[1]... into 2 * VF32_LANES floats.
#ifndef vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  float lanes[2][VF32_LANES];
  vf32_store(lanes[0], a);
  vf32_store(lanes[1], b);
  for (size_t i = 0; i < VF32_LANES; i++) p[2 * i] = lanes[0][i], p[2 * i + 1] = lanes[1][i];
}
#endif

// p[0], p[3]... and p[1], p[4]... and p[2], p[5]..., from 3 * VF32_LANES floats.
#ifndef vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  for (size_t channel = 0; channel < 3; channel++) {
    float lanes[VF32_LANES];
    for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = p[3 * i + channel];
    channels[channel] = vf32_load(lanes);
  }
}
#endif

// a[0], b[0], c[0], a[1]... into 3 * VF32_LANES floats.
#ifndef vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  float lanes[3][VF32_LANES];
  vf32_store(lanes[0], a);
  vf32_store(lanes[1], b);
  vf32_store(lanes[2], c);
  for (size_t i = 0; i < VF32_LANES; i++) {
    for (size_t channel = 0; channel < 3; channel++) p[3 * i + channel] = lanes[channel][i];
  }
}
#endif

#ifndef vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
  float lanes[VF32_LANES][VF32_LANES];
  for (size_t i = 0; i < VF32_LANES; i++) vf32_store(lanes[i], rows[i]);
  for (size_t i = 0; i < VF32_LANES; i++) {
    float column[VF32_LANES];
    for (size_t j = 0; j < VF32_LANES; j++) column[j] = lanes[j][i];
    rows[i] = vf32_load(column);
  }
}
#endif

// The columns of the square whose rows start at p, p + stride...
#ifndef vf32_load_transposed
KILN_INLINE void vf32_load_transposed(const float* p, size_t stride, vf32 columns[VF32_LANES]) {
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) columns[i] = vf32_load(p + i * stride);
  vf32_transpose(columns);
}
#endif

// ---- Pixels: VF32_LANES of them, with 1, 3 or 4 bytes each, as one vector per channel

KILN_INLINE vf32 vf32_load_u8_strided(const uint8_t* p, size_t stride) {
  float lanes[VF32_LANES];
  for (size_t i = 0; i < VF32_LANES; i++) lanes[i] = (float)p[i * stride];
  return vf32_load(lanes);
}

#ifndef vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) { return vf32_load_u8_strided(p, 1); }
#endif

#ifndef vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  for (size_t c = 0; c < 3; c++) channels[c] = vf32_load_u8_strided(p + c, 3);
}
#endif

#ifndef vf32_load_u8x4
KILN_INLINE void vf32_load_u8x4(const uint8_t* p, vf32 channels[4]) {
  for (size_t c = 0; c < 4; c++) channels[c] = vf32_load_u8_strided(p + c, 4);
}
#endif

// Lane i of bytes[c] is p[offsets[i] + c], for each c below a literal count of 2 or 4. No other
// byte is read. The compiler's own vector type keeps the lanes from passing through memory.
#ifndef vf32_gather_u8
KILN_INLINE void vf32_gather_u8(const uint8_t* p, const uint32_t* offsets, size_t count,
                                vf32 bytes[4]) {
  uint32_t words __attribute__((vector_size(4 * VF32_LANES))) = {0};
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) {
    uint32_t word = 0;
    memcpy(&word, p + offsets[i], count);
    words[i] = word;
  }
  vf32_load_u8x4((const uint8_t*)&words, bytes);
}
#endif

// The same for a count of 8.
#ifndef vf32_gather_u8x8
KILN_INLINE void vf32_gather_u8x8(const uint8_t* p, const uint32_t* offsets, vf32 bytes[8]) {
  vf32_gather_u8(p, offsets, 4, bytes);
  vf32_gather_u8(p + 4, offsets, 4, bytes + 4);
}
#endif

// Twice as many pixels, as two sets of channels.
#ifndef vf32_load_u8x3_pair
KILN_INLINE void vf32_load_u8x3_pair(const uint8_t* p, vf32 first[3], vf32 second[3]) {
  vf32_load_u8x3(p, first);
  vf32_load_u8x3(p + (size_t)3 * VF32_LANES, second);
}
KILN_INLINE void vf32_load_u8x4_pair(const uint8_t* p, vf32 first[4], vf32 second[4]) {
  vf32_load_u8x4(p, first);
  vf32_load_u8x4(p + (size_t)4 * VF32_LANES, second);
}
#endif

#endif  // KILN_SIMD_COMMON_H
