// Bytes on SSE2. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_SSE2_H
#define KILN_SIMD_I8_SSE2_H

typedef __m128i vi8;
typedef __m128i vi32;

KILN_INLINE vi8 vi8_load(const void* p) { return _mm_loadu_si128((const __m128i_u*)p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { _mm_storeu_si128((__m128i_u*)p, v); }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return vi8_load(p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { vi8_store(p, v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { return _mm_set1_epi32(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return _mm_add_epi32(a, b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return _mm_sub_epi32(a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return _mm_cvtepi32_ps(v); }
KILN_INLINE vi32 vi32_round(vf32 v) { return _mm_cvtps_epi32(v); }

// Lane i holds p[i] in each of its bytes, so that a shift widens it.
KILN_INLINE __m128i sse2_load_spread_bytes(const void* p) {
  int32_t word;
  memcpy(&word, p, sizeof word);
  const __m128i pairs = _mm_unpacklo_epi8(_mm_cvtsi32_si128(word), _mm_cvtsi32_si128(word));
  return _mm_unpacklo_epi16(pairs, pairs);
}
KILN_INLINE vi32 vi32_load_i8(const int8_t* p) {
  return _mm_srai_epi32(sse2_load_spread_bytes(p), 24);
}
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) {
  return _mm_srli_epi32(sse2_load_spread_bytes(p), 24);
}

KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return _mm_packs_epi16(_mm_packs_epi32(v[0], v[1]), _mm_packs_epi32(v[2], v[3]));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return _mm_packus_epi16(_mm_packs_epi32(v[0], v[1]), _mm_packs_epi32(v[2], v[3]));
}
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  return _mm_packus_epi16(_mm_adds_epi16(_mm_packs_epi32(v[0], v[1]), offsets),
                          _mm_adds_epi16(_mm_packs_epi32(v[2], v[3]), offsets));
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return _mm_max_epu8(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return _mm_min_epu8(a, b); }

#define vi8_same vi8_same
KILN_INLINE bool vi8_same(vi8 a, vi8 b) {
  return _mm_movemask_epi8(_mm_cmpeq_epi8(a, b)) == 0xFFFF;
}

#define vi16_load_pair vi16_load_pair
KILN_INLINE vi8 vi16_load_pair(const void* p, const void* q, bool is_signed) {
  int32_t first, second;
  memcpy(&first, p, sizeof first);
  memcpy(&second, q, sizeof second);
  const __m128i pairs = _mm_unpacklo_epi8(_mm_cvtsi32_si128(first), _mm_cvtsi32_si128(second));
  return is_signed ? _mm_srai_epi16(_mm_unpacklo_epi8(pairs, pairs), 8)
                   : _mm_unpacklo_epi8(pairs, _mm_setzero_si128());
}

KILN_INLINE vi8 vi16_load_i8(const void* p) {
  const __m128i bytes = _mm_loadu_si64(p);
  return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return _mm_unpacklo_epi8(_mm_loadu_si64(p), _mm_setzero_si128());
}

#define vi32_round_far vi32_round

// With an intrinsic for the sum, gcc copies it from register to register in a loop.
KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  __asm__("paddd {%1, %0|%0, %1}" : "+x"(sum) : "x"(_mm_madd_epi16(a, b)));
  return sum;
}

// Even and odd bytes are widened and multiplied apart.
#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const __m128i even = _mm_and_si128(u, vi32_splat(0x00FF00FF));
  sum = vi32_dot2(sum, even, _mm_srai_epi16(_mm_slli_epi16(s, 8), 8));
  return vi32_dot2(sum, _mm_srli_epi16(u, 8), _mm_srai_epi16(s, 8));
}
#endif

#endif  // KILN_SIMD_I8_SSE2_H
