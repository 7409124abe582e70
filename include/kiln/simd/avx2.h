// The vector layer on AVX2 with FMA. See kiln/simd/common.h.
#ifndef KILN_SIMD_AVX2_H
#define KILN_SIMD_AVX2_H

#include <immintrin.h>
#include <kiln/simd/attributes.h>

#define VF32_LANES 8
typedef __m256 vf32;
typedef __m256 vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return _mm256_loadu_ps(p); }
KILN_INLINE void vf32_store(float* p, vf32 v) { _mm256_storeu_ps(p, v); }
KILN_INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm256_add_ps(a, b); }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm256_sub_ps(a, b); }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm256_mul_ps(a, b); }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm256_div_ps(a, b); }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return _mm256_blendv_ps(no, yes, mask);
}
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  const __m256i biased = _mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(127));
  return _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
}

#define vf32_fma vf32_fma
KILN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
KILN_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return _mm256_fnmadd_ps(a, b, c); }

// Left to itself, gcc reorders unrolled loops and picks the forms that overwrite a factor, and so
// spills sums although they fit.
#define vf32_accumulate vf32_accumulate
KILN_INLINE vf32 vf32_accumulate(vf32 a, vf32 b, vf32 c) {
  __asm__ volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(c) : "x"(a), "x"(b));
  return c;
}

#ifdef __clang__  // gcc needs no help here, and answers it with copies
#define vf32_compute_now vf32_compute_now
KILN_INLINE vf32 vf32_compute_now(vf32 v) {
  __asm__ volatile("" : "+x"(v));
  return v;
}
#endif

// vmaxps and vminps return their second operand if either is NaN.
#define vf32_at_least vf32_at_least
KILN_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return _mm256_max_ps(low, v); }
KILN_INLINE vf32 vf32_at_most(vf32 v, vf32 high) { return _mm256_min_ps(high, v); }

// A true comparison sets every bit, which is a NaN.
#define vf32_max vf32_max
KILN_INLINE vf32 vf32_max(vf32 a, vf32 b) {
  return _mm256_or_ps(vf32_at_least(a, b), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}
KILN_INLINE vf32 vf32_min(vf32 a, vf32 b) {
  return _mm256_or_ps(vf32_at_most(a, b), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}

#define vf32_abs vf32_abs
KILN_INLINE vf32 vf32_abs(vf32 v) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), v); }

#define vf32_sqrt vf32_sqrt
KILN_INLINE vf32 vf32_sqrt(vf32 v) { return _mm256_sqrt_ps(v); }

#define vf32_keep vf32_keep
KILN_INLINE vf32 vf32_keep(vf32 v, vmask mask) { return _mm256_and_ps(v, mask); }

// A tail is a count, so that it holds no vector register through a loop. Stores go in pieces,
// because masked ones are slow on AMD.
#define vf32_load_tail vf32_load_tail
KILN_INLINE vf32 vf32_load_tail(const float* p, size_t tail) {
  static const int32_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return _mm256_maskload_ps(p, _mm256_loadu_si256((const __m256i_u*)(masks + 8 - tail)));
}
KILN_INLINE void vf32_store_tail(float* p, vf32 v, size_t tail) {
  if (tail == 8) {
    _mm256_storeu_ps(p, v);
    return;
  }
  __m128 rest = _mm256_castps256_ps128(v);
  if (tail & 4) {
    _mm_storeu_ps(p, rest);
    rest = _mm256_extractf128_ps(v, 1);
    p += 4;
  }
  if (tail & 2) {
    _mm_storeu_si64(p, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
    p += 2;
  }
  if (tail & 1) _mm_store_ss(p, rest);
}

#define vf32_stream vf32_stream
KILN_INLINE void vf32_stream(float* p, vf32 v) { _mm256_stream_ps(p, v); }
KILN_INLINE void vf32_stream_fence(void) { _mm_sfence(); }

#define AVX2_ALIGNR(high, low, n) \
  _mm256_castsi256_ps(            \
      _mm256_alignr_epi8(_mm256_castps_si256(high), _mm256_castps_si256(low), 4 * (n)))
#define vf32_slide(a, b, n)                                              \
  ((n) < 4 ? AVX2_ALIGNR(_mm256_permute2f128_ps(a, b, 0x21), a, (n) % 4) \
           : AVX2_ALIGNR(b, _mm256_permute2f128_ps(a, b, 0x21), (n) % 4))

#define vf32_swap vf32_swap
KILN_INLINE vf32 vf32_swap(vf32 v, size_t n) {
  if (n == 4) return _mm256_permute2f128_ps(v, v, 1);
  return n == 2 ? _mm256_shuffle_ps(v, v, _MM_SHUFFLE(1, 0, 3, 2))
                : _mm256_shuffle_ps(v, v, _MM_SHUFFLE(2, 3, 0, 1));
}

#define vf32_gather_near vf32_gather_near
KILN_INLINE vf32 vf32_gather_near(const float* p, const uint32_t* offsets, uint32_t first) {
  const __m256i places = _mm256_sub_epi32(_mm256_loadu_si256((const __m256i_u*)offsets),
                                          _mm256_set1_epi32((int)first));
  return _mm256_permutevar8x32_ps(_mm256_loadu_ps(p + first), places);
}

// Shuffles within each half leave the order 0 1 4 5 2 3 6 7.
#define vf32_unmix vf32_unmix
KILN_INLINE void vf32_load_even_odd_mixed(const float* p, vf32* even, vf32* odd) {
  const __m256 low = _mm256_loadu_ps(p);
  const __m256 high = _mm256_loadu_ps(p + 8);
  *even = _mm256_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0));
  *odd = _mm256_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1));
}
KILN_INLINE vf32 vf32_unmix(vf32 v) {
  return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(v), _MM_SHUFFLE(3, 1, 2, 0)));
}

#define vf32_load_even_odd vf32_load_even_odd
KILN_INLINE void vf32_load_even_odd(const float* p, vf32* even, vf32* odd) {
  vf32_load_even_odd_mixed(p, even, odd);
  *even = vf32_unmix(*even);
  *odd = vf32_unmix(*odd);
}

#define vf32_splat_pair vf32_splat_pair
KILN_INLINE vf32 vf32_splat_pair(const float* p) {
  double pair;
  memcpy(&pair, p, sizeof pair);
  return _mm256_castpd_ps(_mm256_set1_pd(pair));
}

#define vf32_store2 vf32_store2
KILN_INLINE void vf32_store2(float* p, vf32 a, vf32 b) {
  const __m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
  _mm256_storeu_ps(p, _mm256_permute2f128_ps(low, high, 0x20));
  _mm256_storeu_ps(p + 8, _mm256_permute2f128_ps(low, high, 0x31));
}

// Each half splits its own four pixels.
#define vf32_load3 vf32_load3
KILN_INLINE void vf32_load3(const float* p, vf32 channels[3]) {
  const __m256 a0b0c0a1 = _mm256_loadu2_m128(p + 12, p);
  const __m256 b1c1a2b2 = _mm256_loadu2_m128(p + 16, p + 4);
  const __m256 c2a3b3c3 = _mm256_loadu2_m128(p + 20, p + 8);
  const __m256 b0c0b1c1 = _mm256_shuffle_ps(a0b0c0a1, b1c1a2b2, _MM_SHUFFLE(1, 0, 2, 1));
  const __m256 a2b2a3b3 = _mm256_shuffle_ps(b1c1a2b2, c2a3b3c3, _MM_SHUFFLE(2, 1, 3, 2));
  channels[0] = _mm256_shuffle_ps(a0b0c0a1, a2b2a3b3, _MM_SHUFFLE(2, 0, 3, 0));
  channels[1] = _mm256_shuffle_ps(b0c0b1c1, a2b2a3b3, _MM_SHUFFLE(3, 1, 2, 0));
  channels[2] = _mm256_shuffle_ps(b0c0b1c1, c2a3b3c3, _MM_SHUFFLE(3, 0, 3, 1));
}

#define vf32_store3 vf32_store3
KILN_INLINE void vf32_store3(float* p, vf32 a, vf32 b, vf32 c) {
  // Each half interleaves its own four pixels into three quads.
  const __m256 a0a2b0b2 = _mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0));
  const __m256 b1b3c1c3 = _mm256_shuffle_ps(b, c, _MM_SHUFFLE(3, 1, 3, 1));
  const __m256 c0c2a1a3 = _mm256_shuffle_ps(c, a, _MM_SHUFFLE(3, 1, 2, 0));
  const __m256 first = _mm256_shuffle_ps(a0a2b0b2, c0c2a1a3, _MM_SHUFFLE(2, 0, 2, 0));
  const __m256 second = _mm256_shuffle_ps(b1b3c1c3, a0a2b0b2, _MM_SHUFFLE(3, 1, 2, 0));
  const __m256 third = _mm256_shuffle_ps(c0c2a1a3, b1b3c1c3, _MM_SHUFFLE(3, 1, 3, 1));
  _mm256_storeu_ps(p, _mm256_permute2f128_ps(first, second, 0x20));
  _mm256_storeu_ps(p + 8, _mm256_blend_ps(third, first, 0xF0));
  _mm256_storeu_ps(p + 16, _mm256_permute2f128_ps(second, third, 0x31));
}

KILN_INLINE void avx2_transpose_halves(vf32 rows[4]) {
  const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
  const __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
  const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
  const __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
  rows[0] = _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(1, 0, 1, 0));
  rows[1] = _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(3, 2, 3, 2));
  rows[2] = _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(1, 0, 1, 0));
  rows[3] = _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(3, 2, 3, 2));
}

KILN_INLINE void avx2_exchange_halves(vf32* a, vf32* b) {
  const __m256 lows = _mm256_permute2f128_ps(*a, *b, 0x20);
  *b = _mm256_permute2f128_ps(*a, *b, 0x31);
  *a = lows;
}

#define vf32_transpose vf32_transpose
KILN_INLINE void vf32_transpose(vf32 rows[8]) {
  avx2_exchange_halves(&rows[0], &rows[4]);
  avx2_exchange_halves(&rows[1], &rows[5]);
  avx2_exchange_halves(&rows[2], &rows[6]);
  avx2_exchange_halves(&rows[3], &rows[7]);
  avx2_transpose_halves(rows);
  avx2_transpose_halves(rows + 4);
}

// Loading by halves exchanges them for free.
#define vf32_load_transposed vf32_load_transposed
KILN_INLINE void vf32_load_transposed(const float* p, size_t stride, vf32 columns[8]) {
  KILN_UNROLLED
  for (size_t i = 0; i < 8; i++) {
    const float* quad = p + i % 4 * stride + i / 4 * 4;
    columns[i] = _mm256_loadu2_m128(quad + 4 * stride, quad);
  }
  avx2_transpose_halves(columns);
  avx2_transpose_halves(columns + 4);
}

#define vf32_load_u8 vf32_load_u8
KILN_INLINE vf32 vf32_load_u8(const uint8_t* p) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(p)));
}

// Byte `low` + step * i of the low half and `high` + step * i of the high half, as floats. The
// bias of -256 sets the other three indices of each lane, which then give 0.
KILN_INLINE vf32 avx2_gather_bytes(__m256i bytes, int low, int high, int step) {
  low -= 256, high -= 256;
  const __m256i indices = _mm256_setr_epi32(low, low + step, low + 2 * step, low + 3 * step, high,
                                            high + step, high + 2 * step, high + 3 * step);
  return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, indices));
}

#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, vf32 channels[3]) {
  const __m256i bytes = _mm256_loadu2_m128i((const __m128i_u*)(p + 8), (const __m128i_u*)p);
  channels[0] = avx2_gather_bytes(bytes, 0, 4, 3);
  channels[1] = avx2_gather_bytes(bytes, 1, 5, 3);
  channels[2] = avx2_gather_bytes(bytes, 2, 6, 3);
}

#define vf32_load_u8x4 vf32_load_u8x4
KILN_INLINE void vf32_load_u8x4(const uint8_t* p, vf32 channels[4]) {
  const __m256i bytes = _mm256_loadu_si256((const __m256i_u*)p);
  channels[0] = avx2_gather_bytes(bytes, 0, 0, 4);
  channels[1] = avx2_gather_bytes(bytes, 1, 1, 4);
  channels[2] = avx2_gather_bytes(bytes, 2, 2, 4);
  channels[3] = avx2_gather_bytes(bytes, 3, 3, 4);
}

// Eight bytes at each of offsets 0, 1, 4 and 5. A broadcast from memory needs no shuffle unit.
KILN_INLINE __m256 avx2_gather_quads(const uint8_t* p, const uint32_t* offsets) {
  __m256i quads[4];
  KILN_UNROLLED
  for (int i = 0; i < 4; i++)
    quads[i] = _mm256_broadcastq_epi64(_mm_loadu_si64(p + offsets[i + (i & 2)]));
  return _mm256_castsi256_ps(_mm256_blend_epi32(_mm256_blend_epi32(quads[0], quads[1], 0x0C),
                                                _mm256_blend_epi32(quads[2], quads[3], 0xC0),
                                                0xF0));
}

#define vf32_gather_u8x8 vf32_gather_u8x8
KILN_INLINE void vf32_gather_u8x8(const uint8_t* p, const uint32_t* offsets, vf32 bytes[8]) {
  const __m256 a = avx2_gather_quads(p, offsets), b = avx2_gather_quads(p, offsets + 2);
  const __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0)));
  const __m256i high = _mm256_castps_si256(_mm256_shuffle_ps(a, b, _MM_SHUFFLE(3, 1, 3, 1)));
  KILN_UNROLLED
  for (int c = 0; c < 8; c++) bytes[c] = avx2_gather_bytes(c < 4 ? low : high, c % 4, c % 4, 4);
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_AVX2_H
