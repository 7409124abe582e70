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
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  return avx2_order_packed(
      _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(v[0], v[1]), offsets),
                          _mm256_adds_epi16(_mm256_packs_epi32(v[2], v[3]), offsets)));
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return _mm256_max_epu8(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return _mm256_min_epu8(a, b); }

#define vi8_same vi8_same
KILN_INLINE bool vi8_same(vi8 a, vi8 b) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) == -1;
}

#define vi8_store_quarter vi8_store_quarter
KILN_INLINE void vi8_store_quarter(void* p, vi8 v, size_t quarter) {
  const __m128i half = quarter < 2 ? _mm256_castsi256_si128(v) : _mm256_extracti128_si256(v, 1);
  if (quarter % 2 == 0) {
    _mm_storeu_si64(p, half);
  } else {
    _mm_storeh_pi((__m64*)p, _mm_castsi128_ps(half));
  }
}

#define vi8_load_pair vi8_load_pair
KILN_INLINE vi8 vi8_load_pair(vi8 v, size_t half, const void* p, const void* q) {
  int64_t first, second;
  memcpy(&first, p, sizeof first);
  memcpy(&second, q, sizeof second);
  const __m256i both =
      _mm256_blend_epi32(_mm256_set1_epi64x(first), _mm256_set1_epi64x(second), 0xCC);
  const __m256i pairs =
      _mm256_shuffle_epi8(both, _mm256_setr_epi32(0x08000800, 0x09010901, 0x0A020A02, 0x0B030B03,
                                                  0x0C040C04, 0x0D050D05, 0x0E060E06, 0x0F070F07));
  return half == 0 ? _mm256_blend_epi16(v, pairs, 0x55) : _mm256_blend_epi16(v, pairs, 0xAA);
}

#define vi16_load_pair vi16_load_pair
KILN_INLINE vi8 vi16_load_pair(const void* p, const void* q, bool is_signed) {
  const __m128i pairs = _mm_unpacklo_epi8(_mm_loadu_si64(p), _mm_loadu_si64(q));
  return is_signed ? _mm256_cvtepi8_epi16(pairs) : _mm256_cvtepu8_epi16(pairs);
}

// A shuffle looks up a row of 16 entries, and gives 0 for an index whose top bit is set. Adding
// 0x70 sets that bit for the bytes of other rows. The table's two halves share their indices.
#define vi8_lookup vi8_lookup
KILN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 v) {
  __m256i found[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
  __m256i rest = _mm256_and_si256(v, _mm256_set1_epi8(0x7F));
  KILN_UNROLLED
  for (size_t row = 0; row < 8; row++) {
    const __m256i index = _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70));
    KILN_UNROLLED
    for (size_t half = 0; half < 2; half++) {
      const __m128i entries = _mm_loadu_si128((const __m128i_u*)(table + 128 * half + 16 * row));
      found[half] = _mm256_or_si256(
          found[half], _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), index));
    }
    rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
  }
  return _mm256_blendv_epi8(found[0], found[1], v);
}

KILN_INLINE vi8 vi16_load_i8(const void* p) {
  return _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i_u*)p));
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i_u*)p));
}

#define vi32_round_far vi32_round

// With an intrinsic for the sum, gcc copies it from register to register in a loop.
#ifndef vi32_dot2
KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
  __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+x"(sum) : "x"(_mm256_madd_epi16(a, b)));
  return sum;
}
#endif

#define vi32_dot4_small vi32_dot4_small
KILN_INLINE vi32 vi32_dot4_small(vi32 sum, vi8 u, vi8 s) {
  return vi32_dot2(sum, _mm256_maddubs_epi16(u, s), vi32_splat(0x00010001));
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
