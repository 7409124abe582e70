// Bytes on AVX2. Include kiln/simd/i8.h, not this.
#ifndef KILN_SIMD_I8_AVX2_H
#define KILN_SIMD_I8_AVX2_H

typedef __m256i vi8;
typedef __m256i vi32;

KILN_INLINE vi8 vi8_load(const void* p) { return _mm256_loadu_si256((const __m256i_u*)p); }
KILN_INLINE void vi8_store(void* p, vi8 v) { _mm256_storeu_si256((__m256i_u*)p, v); }
KILN_INLINE vi32 vi32_load(const int32_t* p) { return vi8_load(p); }
KILN_INLINE void vi32_store(int32_t* p, vi32 v) { vi8_store(p, v); }
KILN_INLINE vi32 vi32_splat(int32_t x) { return _mm256_set1_epi32(x); }
KILN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return _mm256_add_epi32(a, b); }
KILN_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return _mm256_sub_epi32(a, b); }
KILN_INLINE vf32 vi32_to_f32(vi32 v) { return _mm256_cvtepi32_ps(v); }
KILN_INLINE vi32 vi32_round(vf32 v) { return _mm256_cvtps_epi32(v); }
KILN_INLINE vi32 vi32_load_i8(const int8_t* p) { return _mm256_cvtepi8_epi32(_mm_loadu_si64(p)); }
KILN_INLINE vi32 vi32_load_u8(const uint8_t* p) { return _mm256_cvtepu8_epi32(_mm_loadu_si64(p)); }

// Packs work within each half, so they leave the groups of four bytes in the order 0 2 4 6 1 3 5 7.
KILN_INLINE vi8 avx2_order_packed(vi8 packed) {
  return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
KILN_INLINE vi8 vi8_narrow_i8(const vi32 v[4]) {
  return avx2_order_packed(
      _mm256_packs_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3])));
}
KILN_INLINE vi8 vi8_narrow_u8(const vi32 v[4]) {
  return avx2_order_packed(
      _mm256_packus_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3])));
}

// Even and odd bytes are widened and multiplied apart, because vpmaddubsw saturates in 16 bits.
#ifndef vi32_dot4
KILN_INLINE vi32 vi32_dot4(vi32 sum, vi8 u, vi8 s) {
  const __m256i even = _mm256_madd_epi16(_mm256_and_si256(u, vi32_splat(0x00FF00FF)),
                                         _mm256_srai_epi16(_mm256_slli_epi16(s, 8), 8));
  const __m256i odd = _mm256_madd_epi16(_mm256_srli_epi16(u, 8), _mm256_srai_epi16(s, 8));
  return vi32_add(sum, vi32_add(even, odd));
}
#endif

#endif  // KILN_SIMD_I8_AVX2_H
