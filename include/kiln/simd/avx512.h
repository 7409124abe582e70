// The vector layer on AVX-512 F, VL, BW and DQ. See kiln/simd/common.h. Every intrinsic used here
// needs a twin in test/avx512_model.
#ifndef KILN_SIMD_AVX512_H
#define KILN_SIMD_AVX512_H

#include <immintrin.h>
#include <kiln/simd/attributes.h>

#define VF32_LANES 16
typedef __m512 vf32;
typedef __mmask16 vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return _mm512_loadu_ps(p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { _mm512_storeu_ps(p, v); }
KILN_INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm512_add_ps(a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm512_sub_ps(a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm512_mul_ps(a, b); }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm512_div_ps(a, b); }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return _mm512_mask_blend_ps(mask, no, yes);
}
KILN_INLINE vf32 vf32_exp2i(vf32 n) { return _mm512_scalef_ps(_mm512_set1_ps(1.0f), n); }

#define vf32_fma vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return _mm512_fnmadd_ps(a, b, c); }

// vmaxps and vminps return their second operand if either is NaN.
#define vf32_at_least vf32_at_least
KILN_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return _mm512_max_ps(low, v); }
KILN_INLINE vf32 vf32_at_most(vf32 v, vf32 high) { return _mm512_min_ps(high, v); }

#define vf32_abs vf32_abs
KILN_INLINE vf32 vf32_abs(vf32 v) { return _mm512_abs_ps(v); }

#define vf32_sqrt vf32_sqrt
KILN_INLINE vf32 vf32_sqrt(vf32 v) { return _mm512_sqrt_ps(v); }

#define vf32_keep vf32_keep
KILN_INLINE vf32 vf32_keep(vf32 v, vmask mask) { return _mm512_maskz_mov_ps(mask, v); }

#define vf32_sum vf32_sum
KILN_INLINE float vf32_sum(vf32 v) { return _mm512_reduce_add_ps(v); }

#ifdef __AVX512F__  // the model has no such registers
#define vf32_accumulate vf32_accumulate
KILN_INLINE vf32 vf32_accumulate(vf32 a, vf32 b, vf32 c) {
  __asm__("vfmadd231ps {%1, %2, %0|%0, %2, %1}" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

#ifdef __clang__  // gcc needs no help here, and answers it with copies
#define vf32_compute_now vf32_compute_now
KILN_INLINE vf32 vf32_compute_now(vf32 v) {
  __asm__ volatile("" : "+v"(v));
  return v;
}
#endif
#endif

// A tail is a mask register. Lanes that are masked off cannot fault.
#define vtail_first vtail_first
typedef __mmask16 vtail;
KILN_INLINE vtail vtail_first(size_t count) { return (vtail)((1u << count) - 1); }

#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, vtail tail) {
  return _mm512_maskz_loadu_ps(tail, p);
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, vtail tail) {
  _mm512_mask_storeu_ps(p, tail, v);
}

#define vf32_stream vf32_stream
KILN_INLINE void vf32_stream(float* p, vf32 v) { _mm512_stream_ps(p, v); }
KILN_INLINE void vf32_stream_fence(void) { _mm_sfence(); }

#define vf32_slide(a, b, n) \
  _mm512_castsi512_ps(_mm512_alignr_epi32(_mm512_castps_si512(b), _mm512_castps_si512(a), n))

// A constant whose lane i is formula(i, k).
#define AVX512_INDICES(formula, k)                                                                 \
  _mm512_set_epi32(formula(15, k), formula(14, k), formula(13, k), formula(12, k), formula(11, k), \
                   formula(10, k), formula(9, k), formula(8, k), formula(7, k), formula(6, k),     \
                   formula(5, k), formula(4, k), formula(3, k), formula(2, k), formula(1, k),      \
                   formula(0, k))

#define AVX512_SWAPPED(i, n) ((i) ^ (int)(n))
#define vf32_swap vf32_swap
KILN_INLINE vf32 vf32_swap(vf32 v, size_t n) {
  return _mm512_permutexvar_ps(AVX512_INDICES(AVX512_SWAPPED, n), v);
}

#define vf32_gather_near vf32_gather_near
KILN_INLINE vf32 vf32_gather_near(const float* p, const uint32_t* offsets, uint32_t first) {
  const __m512i places =
      _mm512_sub_epi32(_mm512_loadu_si512((const uint8_t*)offsets), _mm512_set1_epi32((int)first));
  return _mm512_permutexvar_ps(places, _mm512_loadu_ps(p + first));
}

#define AVX512_EVERY_OTHER(i, first) (2 * (i) + (first))
#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  const vf32 low = _mm512_loadu_ps(p);
  const vf32 high = _mm512_loadu_ps(p + 16);
  *even = _mm512_permutex2var_ps(low, AVX512_INDICES(AVX512_EVERY_OTHER, 0), high);
  *odd = _mm512_permutex2var_ps(low, AVX512_INDICES(AVX512_EVERY_OTHER, 1), high);
}

#define vf32_splat_pair vf32_splat_pair
KILN_INLINE vf32 vf32_splat_pair(const float* p) {
  int64_t pair;
  memcpy(&pair, p, sizeof pair);
  return _mm512_castsi512_ps(_mm512_set1_epi64(pair));
}

// The pixel that a float belongs to, plus 16 in the second channel. The permute of one source
// ignores that bit, so both share the indices.
#define AVX512_PIXEL(i, first) (((first) + (i)) / 3 + (((first) + (i)) % 3 == 1 ? 16 : 0))
#define vf32_store3 vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  KILN_UNROLLED
  for (int first = 0; first < 48; first += 16) {
    const __m512i pixels = AVX512_INDICES(AVX512_PIXEL, first);
    const vmask third_channel = (vmask)(UINT64_C(0x924924924924) >> first);
    const vf32 ab = _mm512_permutex2var_ps(a, pixels, b);
    _mm512_storeu_ps(p + first, _mm512_mask_permutexvar_ps(ab, third_channel, pixels, c));
  }
}

// Transposes the 4x4 square in each quarter of four vectors.
KILN_INLINE void avx512_transpose_quarters(vf32 v[4]) {
  const vf32 low01 = _mm512_unpacklo_ps(v[0], v[1]), high01 = _mm512_unpackhi_ps(v[0], v[1]);
  const vf32 low23 = _mm512_unpacklo_ps(v[2], v[3]), high23 = _mm512_unpackhi_ps(v[2], v[3]);
  v[0] = _mm512_shuffle_ps(low01, low23, 0x44), v[1] = _mm512_shuffle_ps(low01, low23, 0xEE);
  v[2] = _mm512_shuffle_ps(high01, high23, 0x44), v[3] = _mm512_shuffle_ps(high01, high23, 0xEE);
}

// v[i] takes the even quarters of itself and of v[count + i], which takes the odd ones.
KILN_INLINE void avx512_unzip_quarters(vf32* v, const int count) {
  KILN_UNROLLED
  for (int i = 0; i < count; i++) {
    const vf32 even = _mm512_shuffle_f32x4(v[i], v[count + i], 0x88);
    v[count + i] = _mm512_shuffle_f32x4(v[i], v[count + i], 0xDD);
    v[i] = even;
  }
}

KILN_INLINE void avx512_transpose_eight(vf32 v[8]) {
  avx512_transpose_quarters(v);
  avx512_transpose_quarters(v + 4);
  avx512_unzip_quarters(v, 4);
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[16]) {
  avx512_transpose_eight(rows);
  avx512_transpose_eight(rows + 8);
  avx512_unzip_quarters(rows, 8);
}

// Loading halves of two rows into each vector saves a round of shuffles.
#define vf32_load_transposed vf32_load_transposed
KILN_INLINE void vf32_load_transposed(const float* p, size_t stride, vf32 columns[16]) {
  KILN_UNROLLED
  for (size_t half = 0; half < 16; half += 8) {
    KILN_UNROLLED
    for (size_t i = 0; i < 8; i++) {
      const float* row = p + (i / 4 * 8 + i % 4) * stride + half;
      columns[half + i] = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(row)),
                                             _mm256_loadu_ps(row + 4 * stride), 1);
    }
    avx512_transpose_eight(columns + half);
  }
}

#define AVX512_ZIP(i, first) ((first) + (i) / 2 + (i) % 2 * 16)
#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  _mm512_storeu_ps(p, _mm512_permutex2var_ps(a, AVX512_INDICES(AVX512_ZIP, 0), b));
  _mm512_storeu_ps(p + 16, _mm512_permutex2var_ps(a, AVX512_INDICES(AVX512_ZIP, 8), b));
}

// Each permute ignores the bits of an index that lie beyond its sources, so both share the indices.
#define AVX512_EVERY_THIRD(i, first) (3 * (i) + (first))
#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  KILN_UNROLLED
  for (int c = 0; c < 3; c++) {
    const __m512i places = AVX512_INDICES(AVX512_EVERY_THIRD, c);
    const vmask in_third_vector = c == 2 ? 0xFC00 : 0xF800;
    const vf32 early = _mm512_permutex2var_ps(_mm512_loadu_ps(p), places, _mm512_loadu_ps(p + 16));
    channels[c] =
        _mm512_mask_permutexvar_ps(early, in_third_vector, places, _mm512_loadu_ps(p + 32));
  }
}

#define vf32_load_u8 vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) {
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i_u*)p)));
}

// Each quarter of `bytes` starts with four pixels. The bias of -256 sets the other three indices of
// each lane, which then give 0.
#define AVX512_BYTE(i, channel) ((i) % 4 * count + (channel) - 256)
KILN_INLINE void avx512_split_channels(__m512i bytes, int count, vf32* channels) {
  KILN_UNROLLED
  for (int c = 0; c < count; c++) {
    channels[c] = _mm512_cvtepi32_ps(_mm512_shuffle_epi8(bytes, AVX512_INDICES(AVX512_BYTE, c)));
  }
}

#define AVX512_SPREAD(i, per_quarter) ((i) / 4 * (per_quarter) + (i) % 4)
#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  const __m512i bytes = _mm512_maskz_loadu_epi8((UINT64_C(1) << 48) - 1, p);
  avx512_split_channels(_mm512_permutexvar_epi32(AVX512_INDICES(AVX512_SPREAD, 3), bytes), 3,
                        channels);
}

#define vf32_load_u8x4 vf32_load_u8x4
KILN_INLINE void vf32_load_u8x4(const uint8_t* p, vf32 channels[4]) {
  avx512_split_channels(_mm512_loadu_si512(p), 4, channels);
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_AVX512_H
