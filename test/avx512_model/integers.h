// The part of the model's immintrin.h that kiln/simd/i8/avx512.h and the VNNI feature need.

MODEL int32_t model_saturate(int32_t x, int32_t low, int32_t high) {
  return x < low ? low : x > high ? high : x;
}

// ---- Memory and conversions

MODEL void _mm512_storeu_si512(void* p, __m512i a) { memcpy(p, &a, sizeof a); }
MODEL void _mm_storeu_si128(__m128i_u* p, __m128i a) { *p = a; }
MODEL void _mm512_mask_storeu_epi8(void* p, __mmask64 k, __m512i a) {
  for (int n = 0; n < 64; n++) {
    if (SELECTED(k)) ((uint8_t*)p)[n] = a.b[n];
  }
}
MODEL __m256i _mm256_loadu_si256(const __m256i_u* p) { return *p; }
LANEWISE(_mm512_cvtepi8_epi16(__m256i a), h, (int16_t)(int8_t)a.b[n])
LANEWISE(_mm512_cvtepu8_epi16(__m256i a), h, a.b[n])
LANEWISE(_mm512_cvtepi8_epi32(__m128i a), i, (int32_t)(int8_t)a.b[n])

// NaN and numbers out of range give the lowest integer.
LANEWISE(_mm512_cvtps_epi32(__m512 a), i,
         fabsf(a.f[n]) < 0x1p31f ? (int32_t)rintf(a.f[n]) : INT32_MIN)

// Each quarter of the result holds that quarter of a, and then that of b. A quarter has `count`.
#define PACKED(view, count) \
  (n / (count) % 2 ? b.view : a.view)[n / (2 * (count)) * (count) + n % (count)]
LANEWISE(_mm512_packs_epi32(__m512i a, __m512i b), h,
         (int16_t)model_saturate(PACKED(i, 4), INT16_MIN, INT16_MAX))
LANEWISE(_mm512_packs_epi16(__m512i a, __m512i b), b,
         (uint8_t)model_saturate(PACKED(h, 8), INT8_MIN, INT8_MAX))
LANEWISE(_mm512_packus_epi16(__m512i a, __m512i b), b,
         (uint8_t)model_saturate(PACKED(h, 8), 0, UINT8_MAX))
#undef PACKED

// ---- Lane movement

MODEL __m128i _mm512_extracti64x2_epi64(__m512i a, size_t quarter) {
  __m128i result;
  memcpy(&result, a.b + 16 * quarter, sizeof result);
  return result;
}
#define _mm512_castsi512_si128(a) _mm512_extracti64x2_epi64(a, 0)
LANEWISE(_mm512_broadcast_i32x4(__m128i a), b, a.b[n % 16])
LANEWISE(_mm512_mask_blend_epi8(__mmask64 k, __m512i a, __m512i b), b,
         SELECTED(k) ? b.b[n] : a.b[n])
LANEWISE(_mm512_mask_blend_epi16(__mmask32 k, __m512i a, __m512i b), h,
         (SELECTED(k) ? b.h : a.h)[n])
LANEWISE(_mm512_permutex2var_epi16(__m512i a, __m512i index, __m512i b), h,
         (index.h[n] & 32 ? b.h : a.h)[index.h[n] & 31])
#define _mm512_mask_shuffle_epi8(kept, k, a, index) \
  _mm512_mask_blend_epi8(k, kept, _mm512_shuffle_epi8(a, index))

#define _mm512_maskz_shuffle_epi8(k, a, index) \
  _mm512_mask_shuffle_epi8(_mm512_set1_epi32(0), k, a, index)

// ---- Comparisons

// Defines an intrinsic whose bit n is `truth`.
#define BITWISE(type, signature, truth)                                        \
  MODEL type signature {                                                       \
    uint64_t k = 0;                                                            \
    for (size_t n = 0; n < 8 * sizeof(type); n++) k |= (uint64_t)(truth) << n; \
    return (type)k;                                                            \
  }
BITWISE(__mmask16, _mm512_cmpneq_epi32_mask(__m512i a, __m512i b), a.i[n] != b.i[n])
BITWISE(__mmask32, _mm512_test_epi16_mask(__m512i a, __m512i b), (a.h[n] & b.h[n]) != 0)
BITWISE(__mmask64, _mm512_test_epi8_mask(__m512i a, __m512i b), (a.b[n] & b.b[n]) != 0)
#undef BITWISE

LANEWISE(_mm512_max_epu8(__m512i a, __m512i b), b, a.b[n] > b.b[n] ? a.b[n] : b.b[n])
LANEWISE(_mm512_min_epu8(__m512i a, __m512i b), b, a.b[n] < b.b[n] ? a.b[n] : b.b[n])

// ---- Arithmetic, which wraps round unless it is said to saturate

LANEWISE(_mm512_adds_epi16(__m512i a, __m512i b), h,
         (int16_t)model_saturate(a.h[n] + b.h[n], INT16_MIN, INT16_MAX))
LANEWISE(_mm512_add_epi32(__m512i a, __m512i b), i, (int32_t)((int64_t)a.i[n] + b.i[n]))
LANEWISE(_mm512_and_si512(__m512i a, __m512i b), i, a.i[n] & b.i[n])
LANEWISE(_mm512_slli_epi16(__m512i a, int count), h, (int16_t)((uint16_t)a.h[n] << count))
LANEWISE(_mm512_srli_epi16(__m512i a, int count), h, (int16_t)((uint16_t)a.h[n] >> count))
LANEWISE(_mm512_srai_epi16(__m512i a, int count), h, (int16_t)(a.h[n] >> count))

MODEL __m512i _mm512_madd_epi16(__m512i a, __m512i b) {
  __m512i sums = {.i = {0}};
  for (int n = 0; n < 32; n++) sums.i[n / 2] = (int32_t)(sums.i[n / 2] + (int64_t)a.h[n] * b.h[n]);
  return sums;
}

LANEWISE(_mm512_maddubs_epi16(__m512i u, __m512i s), h,
         (int16_t)model_saturate(u.b[2 * n] * (int8_t)s.b[2 * n] +
                                     u.b[2 * n + 1] * (int8_t)s.b[2 * n + 1],
                                 INT16_MIN, INT16_MAX))

#define _mm512_dpwssd_epi32(sums, a, b) _mm512_add_epi32(sums, _mm512_madd_epi16(a, b))

MODEL __m512i _mm512_dpbusd_epi32(__m512i sums, __m512i u, __m512i s) {
  for (int n = 0; n < 64; n++)
    sums.i[n / 4] = (int32_t)(sums.i[n / 4] + (int64_t)u.b[n] * (int8_t)s.b[n]);
  return sums;
}
