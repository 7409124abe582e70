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
KILN_INLINE vi8 vi8_narrow_offset(const vi32 v[4], vi32 offsets) {
  return avx512_order_packed(
      _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(v[0], v[1]), offsets),
                          _mm512_adds_epi16(_mm512_packs_epi32(v[2], v[3]), offsets)));
}

KILN_INLINE vi8 vi8_max_u8(vi8 a, vi8 b) { return _mm512_max_epu8(a, b); }
KILN_INLINE vi8 vi8_min_u8(vi8 a, vi8 b) { return _mm512_min_epu8(a, b); }

#define vi8_same vi8_same
KILN_INLINE bool vi8_same(vi8 a, vi8 b) { return _mm512_cmpneq_epi32_mask(a, b) == 0; }

#define vi8_load_tail vi8_load_tail
KILN_INLINE vi8 vi8_load_tail(const void* p, size_t count) {
  return _mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - count), p);
}
KILN_INLINE void vi8_store_tail(void* p, vi8 v, size_t count) {
  _mm512_mask_storeu_epi8(p, UINT64_MAX >> (64 - count), v);
}

#define vi8_store_quarter vi8_store_quarter
KILN_INLINE void vi8_store_quarter(void* p, vi8 v, size_t quarter) {
  _mm_storeu_si128((__m128i_u*)p, quarter == 0   ? _mm512_castsi512_si128(v)
                                  : quarter == 1 ? _mm512_extracti64x2_epi64(v, 1)
                                  : quarter == 2 ? _mm512_extracti64x2_epi64(v, 2)
                                                 : _mm512_extracti64x2_epi64(v, 3));
}

// A load can repeat 16 bytes in every quarter for free, which brings them within a shuffle's reach.
#define AVX512_IN_EVERY_BYTE(i, unused) ((i) * 0x01010101)
#define AVX512_FIRST_SLOTS UINT64_C(0x1111111111111111)
KILN_INLINE vi8 avx512_load_quarter(const void* p) {
  return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i_u*)p));
}

// v, with p[i] as byte `slot` of lane i.
KILN_INLINE vi8 avx512_load_slot(vi8 v, size_t slot, const void* p) {
  return _mm512_mask_shuffle_epi8(v, AVX512_FIRST_SLOTS << slot, avx512_load_quarter(p),
                                  AVX512_INDICES(AVX512_IN_EVERY_BYTE, 0));
}
#define vi8_load_pair vi8_load_pair
KILN_INLINE vi8 vi8_load_pair(vi8 v, size_t half, const void* p, const void* q) {
  return avx512_load_slot(avx512_load_slot(v, 2 * half, p), 2 * half + 1, q);
}
#define vi16_load_pair vi16_load_pair
KILN_INLINE vi8 vi16_load_pair(const void* p, const void* q, bool is_signed) {
  const size_t slot = is_signed ? 1 : 0;
  const vi8 first = _mm512_maskz_shuffle_epi8(AVX512_FIRST_SLOTS << slot, avx512_load_quarter(p),
                                              AVX512_INDICES(AVX512_IN_EVERY_BYTE, 0));
  const vi8 both = avx512_load_slot(first, slot + 2, q);
  return is_signed ? _mm512_srai_epi16(both, 8) : both;
}

// Permutes take 16-bit words, each of which holds two entries of the table. This gives the word
// for the byte that is at `place` in each word of v.
KILN_INLINE __m512i avx512_lookup_words(const uint8_t table[256], vi8 v, int place) {
  const __m512i index = _mm512_srli_epi16(v, place == 0 ? 1 : 9);
  return _mm512_mask_blend_epi16(
      _mm512_test_epi16_mask(index, vi32_splat(0x00400040)),
      _mm512_permutex2var_epi16(vi8_load(table), index, vi8_load(table + 64)),
      _mm512_permutex2var_epi16(vi8_load(table + 128), index, vi8_load(table + 192)));
}
#define vi8_lookup vi8_lookup
KILN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 v) {
  const __mmask64 odd_places = UINT64_C(0xAAAAAAAAAAAAAAAA);
  const __m512i even = avx512_lookup_words(table, v, 0), odd = avx512_lookup_words(table, v, 1);
  const __m512i low = _mm512_mask_blend_epi8(odd_places, even, _mm512_slli_epi16(odd, 8));
  const __m512i high = _mm512_mask_blend_epi8(odd_places, _mm512_srli_epi16(even, 8), odd);
  return _mm512_mask_blend_epi8(_mm512_test_epi8_mask(v, vi32_splat(0x01010101)), low, high);
}

KILN_INLINE vi8 vi16_load_i8(const void* p) {
  return _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i_u*)p));
}
KILN_INLINE vi8 vi16_load_u8(const void* p) {
  return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i_u*)p));
}

#define vi32_round_far vi32_round

#ifndef vi32_dot2
KILN_INLINE vi32 vi32_dot2(vi32 sum, vi8 a, vi8 b) {
#ifdef __AVX512F__  // with an intrinsic for the sum, gcc copies it between registers in a loop
  __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(_mm512_madd_epi16(a, b)));
  return sum;
#else
  return vi32_add(sum, _mm512_madd_epi16(a, b));
#endif
}
#endif

#define vi32_dot4_small vi32_dot4_small
KILN_INLINE vi32 vi32_dot4_small(vi32 sum, vi8 u, vi8 s) {
  return vi32_dot2(sum, _mm512_maddubs_epi16(u, s), vi32_splat(0x00010001));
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
