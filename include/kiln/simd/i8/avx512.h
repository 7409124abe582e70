// Bytes on AVX-512. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_AVX512_H
#define KILN_SIMD_I8_AVX512_H

// Every intrinsic used here needs a twin in test/avx512_model.
typedef __m512i vi8;
typedef __m512i vi32;

KILN_INLINE vi8 vi8_load(const void* p) { return _mm512_loadu_si512(p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { _mm512_storeu_si512(p, v); }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return vi8_load(p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { vi8_store(p, v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { return _mm512_set1_epi32(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return _mm512_add_epi32(a, b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return _mm512_sub_epi32(a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return _mm512_cvtepi32_ps(v); }
KILN_INLINE vi32 vi32_round(vf32 v) { return _mm512_cvtps_epi32(v); }
KILN_INLINE vi32 vi32_load_i8(const int8_t* p) {
  return _mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i_u*)p));
}
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) {
  return _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i_u*)p));
}

// Packs work within each quarter, so they leave the 4 x 4 groups of four bytes transposed.
KILN_INLINE vi8 avx512_order_packed(vi8 packed) {
  return _mm512_permutexvar_epi32(
      _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0), packed);
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return avx512_order_packed(
      _mm512_packs_epi16(_mm512_packs_epi32(v[0], v[1]), _mm512_packs_epi32(v[2], v[3])));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return avx512_order_packed(
      _mm512_packus_epi16(_mm512_packs_epi32(v[0], v[1]), _mm512_packs_epi32(v[2], v[3])));
}

// Even and odd bytes are widened and multiplied apart, because vpmaddubsw saturates in 16 bits.
#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const __m512i even = _mm512_madd_epi16(_mm512_and_si512(u, vi32_splat(0x00FF00FF)),
                                         _mm512_srai_epi16(_mm512_slli_epi16(s, 8), 8));
  const __m512i odd = _mm512_madd_epi16(_mm512_srli_epi16(u, 8), _mm512_srai_epi16(s, 8));
  return vi32_add(sum, vi32_add(even, odd));
}
#endif

#endif  // KILN_SIMD_I8_AVX512_H
