// The vector layer on SSE2. See kiln/simd/common.h. ssse3.h overrides a few of these primitives.
#ifndef KILN_SIMD_SSE2_H
#define KILN_SIMD_SSE2_H

#include <emmintrin.h>
#include <kiln/simd/attributes.h>

#define VF32_LANES 4
typedef __m128 vf32;
typedef __m128 vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return _mm_loadu_ps(p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { _mm_storeu_ps(p, v); }
KILN_INLINE vf32 vf32_splat(float x) { return _mm_set1_ps(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm_add_ps(a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm_sub_ps(a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm_mul_ps(a, b); }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm_div_ps(a, b); }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm_cmplt_ps(a, b); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm_cmpeq_ps(a, b); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return _mm_or_ps(_mm_and_ps(mask, yes), _mm_andnot_ps(mask, no));
}
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  return _mm_castsi128_ps(
      _mm_slli_epi32(_mm_add_epi32(_mm_cvtps_epi32(n), _mm_set1_epi32(127)), 23));
}

// maxps and minps return their second operand if either is NaN.
#define vf32_at_least vf32_at_least
KILN_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return _mm_max_ps(low, v); }
KILN_INLINE vf32 vf32_at_most(vf32 v, vf32 high) { return _mm_min_ps(high, v); }

// A true comparison sets every bit, which is a NaN.
#define vf32_max vf32_max
KILN_INLINE vf32 vf32_max(vf32 a, vf32 b) {
  return _mm_or_ps(vf32_at_least(a, b), _mm_cmpunord_ps(b, b));
}
KILN_INLINE vf32 vf32_min(vf32 a, vf32 b) {
  return _mm_or_ps(vf32_at_most(a, b), _mm_cmpunord_ps(b, b));
}

#define vf32_abs vf32_abs
KILN_INLINE vf32 vf32_abs(vf32 v) { return _mm_andnot_ps(_mm_set1_ps(-0.0f), v); }

#define vf32_sqrt vf32_sqrt
KILN_INLINE vf32 vf32_sqrt(vf32 v) { return _mm_sqrt_ps(v); }

#define vf32_keep vf32_keep
KILN_INLINE vf32 vf32_keep(vf32 v, vmask mask) { return _mm_and_ps(v, mask); }

#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, size_t tail) {
  if (tail == 4) return _mm_loadu_ps(p);
  if (tail == 1) return _mm_load_ss(p);
  const __m128 pair = _mm_castsi128_ps(_mm_loadu_si64(p));
  return tail == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(p + 2));
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, size_t tail) {
  if (tail == 4) {
    _mm_storeu_ps(p, v);
  } else if (tail == 1) {
    _mm_store_ss(p, v);
  } else {
    _mm_storeu_si64(p, _mm_castps_si128(v));
    if (tail == 3) _mm_store_ss(p + 2, _mm_movehl_ps(v, v));
  }
}

#define vf32_stream vf32_stream
KILN_INLINE void vf32_stream(float* p, vf32 v) { _mm_stream_ps(p, v); }
KILN_INLINE void vf32_stream_fence(void) { _mm_sfence(); }

#ifndef vf32_slide
#define vf32_slide vf32_slide
KILN_INLINE vf32 vf32_slide(vf32 a, vf32 b, size_t n) {
  const __m128 middle = _mm_shuffle_ps(a, b, _MM_SHUFFLE(1, 0, 3, 2));
  if (n == 1) return _mm_shuffle_ps(a, middle, _MM_SHUFFLE(2, 1, 2, 1));
  return n == 2 ? middle : _mm_shuffle_ps(middle, b, _MM_SHUFFLE(2, 1, 2, 1));
}
#endif

#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const __m128 low = _mm_loadu_ps(p);
  const __m128 high = _mm_loadu_ps(p + 4);
  *even = _mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0));
  *odd = _mm_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1));
}

#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  _mm_storeu_ps(p, _mm_unpacklo_ps(a, b));
  _mm_storeu_ps(p + 4, _mm_unpackhi_ps(a, b));
}

#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  const __m128 first = _mm_loadu_ps(p), second = _mm_loadu_ps(p + 4), third = _mm_loadu_ps(p + 8);
  const __m128 b0c0b1c1 = _mm_shuffle_ps(first, second, _MM_SHUFFLE(1, 0, 2, 1));
  const __m128 a2b2a3b3 = _mm_shuffle_ps(second, third, _MM_SHUFFLE(2, 1, 3, 2));
  channels[0] = _mm_shuffle_ps(first, a2b2a3b3, _MM_SHUFFLE(2, 0, 3, 0));
  channels[1] = _mm_shuffle_ps(b0c0b1c1, a2b2a3b3, _MM_SHUFFLE(3, 1, 2, 0));
  channels[2] = _mm_shuffle_ps(b0c0b1c1, third, _MM_SHUFFLE(3, 0, 3, 1));
}

#define vf32_store3 vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  const __m128 a0a2b0b2 = _mm_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0));
  const __m128 b1b3c1c3 = _mm_shuffle_ps(b, c, _MM_SHUFFLE(3, 1, 3, 1));
  const __m128 c0c2a1a3 = _mm_shuffle_ps(c, a, _MM_SHUFFLE(3, 1, 2, 0));
  _mm_storeu_ps(p, _mm_shuffle_ps(a0a2b0b2, c0c2a1a3, _MM_SHUFFLE(2, 0, 2, 0)));
  _mm_storeu_ps(p + 4, _mm_shuffle_ps(b1b3c1c3, a0a2b0b2, _MM_SHUFFLE(3, 1, 2, 0)));
  _mm_storeu_ps(p + 8, _mm_shuffle_ps(c0c2a1a3, b1b3c1c3, _MM_SHUFFLE(3, 1, 3, 1)));
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[4]) {
  _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
}

#define vf32_load_u8 vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) {
  int32_t bytes;
  memcpy(&bytes, p, sizeof bytes);
  const __m128i zero = _mm_setzero_si128();
  return _mm_cvtepi32_ps(
      _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(bytes), zero), zero));
}

KILN_INLINE vf32 sse2_byte_of_each_lane(__m128i pixels, int byte) {
  return _mm_cvtepi32_ps(_mm_and_si128(_mm_srli_epi32(pixels, 8 * byte), _mm_set1_epi32(0xFF)));
}

#ifndef vf32_load_u8x3
#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  // Two pixels in each half, then the second of each pair moved up to a lane of its own.
  const __m128i pairs =
      _mm_unpacklo_epi64(_mm_loadu_si64(p), _mm_srli_epi64(_mm_loadu_si64(p + 4), 16));
  const __m128i first = _mm_set_epi32(0, -1, 0, -1);
  const __m128i pixels =
      _mm_or_si128(_mm_and_si128(first, pairs), _mm_andnot_si128(first, _mm_slli_epi64(pairs, 8)));
  channels[0] = sse2_byte_of_each_lane(pixels, 0);
  channels[1] = sse2_byte_of_each_lane(pixels, 1);
  channels[2] = sse2_byte_of_each_lane(pixels, 2);
}
#endif

#define vf32_load_u8x4 vf32_load_u8x4
KILN_INLINE void vf32_load_u8x4(const uint8_t* p, vf32 channels[4]) {
  const __m128i pixels = _mm_loadu_si128((const __m128i_u*)p);
  channels[0] = sse2_byte_of_each_lane(pixels, 0);
  channels[1] = sse2_byte_of_each_lane(pixels, 1);
  channels[2] = sse2_byte_of_each_lane(pixels, 2);
  channels[3] = sse2_byte_of_each_lane(pixels, 3);
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_SSE2_H
