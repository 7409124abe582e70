// Stands in for the compiler's header: the intrinsics that kiln/simd/avx512.h uses, in plain C,
// lane by lane. As on the hardware, a lane that is masked off touches no memory.
#ifndef KILN_TEST_AVX512_MODEL_IMMINTRIN_H
#define KILN_TEST_AVX512_MODEL_IMMINTRIN_H

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are Intel's.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef union {
  float f[16];
  int32_t i[16];
  int16_t h[32];
  uint8_t b[64];
} __m512, __m512i;
typedef struct {
  uint8_t b[16];
} __m128i, __m128i_u;
typedef struct {
  uint8_t b[32];
} __m256i, __m256i_u;
typedef struct {
  int32_t i[8];
} __m256;
typedef uint16_t __mmask16;
typedef uint32_t __mmask32;
typedef uint64_t __mmask64;

enum { _CMP_EQ_OQ = 0x00, _CMP_LT_OQ = 0x11 };

// Never inlined, so that kernels compile quickly.
#define MODEL static __attribute__((noinline, unused))

// Defines an intrinsic whose result has `value` in lane n, seen as floats, integers or bytes.
#define LANEWISE(signature, view, value)                                                \
  MODEL __m512 signature {                                                              \
    __m512 result;                                                                      \
    for (int n = 0; n < (int)(64 / sizeof *result.view); n++) result.view[n] = (value); \
    return result;                                                                      \
  }
#define SELECTED(mask) ((mask) >> n & 1)

// ---- Memory

LANEWISE(_mm512_loadu_ps(const float* p), f, p[n])
LANEWISE(_mm512_maskz_loadu_ps(__mmask16 k, const float* p), f, SELECTED(k) ? p[n] : 0.0f)
LANEWISE(_mm512_loadu_si512(const void* p), b, ((const uint8_t*)p)[n])
LANEWISE(_mm512_maskz_loadu_epi8(__mmask64 k, const uint8_t* p), b, SELECTED(k) ? p[n] : 0)
MODEL __m128i _mm_loadu_si128(const __m128i_u* p) { return *p; }
MODEL __m256 _mm256_loadu_ps(const float* p) {
  __m256 result;
  memcpy(&result, p, sizeof result);
  return result;
}

MODEL void _mm512_storeu_ps(float* p, __m512 a) { memcpy(p, &a, sizeof a); }
MODEL void _mm512_mask_storeu_ps(float* p, __mmask16 k, __m512 a) {
  for (int n = 0; n < 16; n++) {
    if (SELECTED(k)) p[n] = a.f[n];
  }
}
MODEL void _mm512_stream_ps(float* p, __m512 a) {
  if ((uintptr_t)p % 64 != 0) abort();  // the instruction faults
  _mm512_storeu_ps(p, a);
}
MODEL void _mm_sfence(void) {}

// ---- Arithmetic

LANEWISE(_mm512_set1_ps(float x), f, x)
LANEWISE(_mm512_set1_epi32(int32_t x), i, x)
LANEWISE(_mm512_set1_epi64(int64_t x), i, (int32_t)(x >> n % 2 * 32))
LANEWISE(_mm512_add_ps(__m512 a, __m512 b), f, a.f[n] + b.f[n])
LANEWISE(_mm512_sub_ps(__m512 a, __m512 b), f, a.f[n] - b.f[n])
LANEWISE(_mm512_sub_epi32(__m512i a, __m512i b), i, (int32_t)((uint32_t)a.i[n] - (uint32_t)b.i[n]))
LANEWISE(_mm512_mul_ps(__m512 a, __m512 b), f, a.f[n] * b.f[n])
LANEWISE(_mm512_div_ps(__m512 a, __m512 b), f, a.f[n] / b.f[n])
LANEWISE(_mm512_fmadd_ps(__m512 a, __m512 b, __m512 c), f, fmaf(a.f[n], b.f[n], c.f[n]))
LANEWISE(_mm512_fnmadd_ps(__m512 a, __m512 b, __m512 c), f, fmaf(-a.f[n], b.f[n], c.f[n]))
LANEWISE(_mm512_max_ps(__m512 a, __m512 b), f, a.f[n] > b.f[n] ? a.f[n] : b.f[n])
LANEWISE(_mm512_min_ps(__m512 a, __m512 b), f, a.f[n] < b.f[n] ? a.f[n] : b.f[n])
LANEWISE(_mm512_sqrt_ps(__m512 a), f, sqrtf(a.f[n]))
LANEWISE(_mm512_abs_ps(__m512 a), f, fabsf(a.f[n]))
LANEWISE(_mm512_scalef_ps(__m512 a, __m512 b), f, (float)(a.f[n] * exp2(floor((double)b.f[n]))))
LANEWISE(_mm512_cvtepi32_ps(__m512i a), f, (float)a.i[n])
LANEWISE(_mm512_cvtepu8_epi32(__m128i a), i, a.b[n])

MODEL float _mm512_reduce_add_ps(__m512 a) {
  for (int half = 8; half > 0; half /= 2) {
    for (int n = 0; n < half; n++) a.f[n] += a.f[n + half];
  }
  return a.f[0];
}

MODEL __mmask16 _mm512_cmp_ps_mask(__m512 a, __m512 b, int predicate) {
  unsigned k = 0;
  for (int n = 0; n < 16; n++) {
    if (predicate == _CMP_EQ_OQ ? a.f[n] == b.f[n] : a.f[n] < b.f[n]) k |= 1u << n;
  }
  return (__mmask16)k;
}

// ---- Lane movement

#define _mm512_castps_si512(a) (a)
#define _mm512_castsi512_ps(a) (a)

LANEWISE(model_reversed(__m512i a), i, a.i[15 - n])
#define _mm512_set_epi32(...) model_reversed((__m512i){.i = {__VA_ARGS__}})

LANEWISE(_mm512_mask_blend_ps(__mmask16 k, __m512 a, __m512 b), i, SELECTED(k) ? b.i[n] : a.i[n])
LANEWISE(_mm512_maskz_mov_ps(__mmask16 k, __m512 a), i, SELECTED(k) ? a.i[n] : 0)
LANEWISE(_mm512_alignr_epi32(__m512i high, __m512i low, int count), i,
         (n + count % 16 < 16 ? low.i : high.i)[(n + count) % 16])
LANEWISE(_mm512_permutexvar_epi32(__m512i index, __m512i a), i, a.i[index.i[n] & 15])
LANEWISE(_mm512_permutexvar_ps(__m512i index, __m512 a), i, a.i[index.i[n] & 15])
LANEWISE(_mm512_mask_permutexvar_ps(__m512 kept, __mmask16 k, __m512i index, __m512 a), i,
         SELECTED(k) ? a.i[index.i[n] & 15] : kept.i[n])
LANEWISE(_mm512_permutex2var_ps(__m512 a, __m512i index, __m512 b), i,
         (index.i[n] & 16 ? b.i : a.i)[index.i[n] & 15])
LANEWISE(_mm512_unpacklo_ps(__m512 a, __m512 b), i, (n % 2 ? b.i : a.i)[n / 4 * 4 + n % 4 / 2])
LANEWISE(_mm512_unpackhi_ps(__m512 a, __m512 b), i, (n % 2 ? b.i : a.i)[n / 4 * 4 + n % 4 / 2 + 2])
LANEWISE(_mm512_shuffle_ps(__m512 a, __m512 b, int picks), i,
         (n % 4 < 2 ? a.i : b.i)[n / 4 * 4 + (picks >> n % 4 * 2 & 3)])
LANEWISE(_mm512_shuffle_f32x4(__m512 a, __m512 b, int picks), i,
         (n < 8 ? a.i : b.i)[(picks >> n / 4 * 2 & 3) * 4 + n % 4])
LANEWISE(_mm512_castps256_ps512(__m256 a), i, n < 8 ? a.i[n] : -1)  // the rest is undefined
LANEWISE(_mm512_insertf32x8(__m512 a, __m256 b, int half), i, n / 8 == half ? b.i[n % 8] : a.i[n])
LANEWISE(_mm512_shuffle_epi8(__m512i a, __m512i index), b,
         index.b[n] & 0x80 ? 0 : a.b[n / 16 * 16 + (index.b[n] & 15)])

#include "halves.h"
#include "integers.h"

#undef MODEL
#undef LANEWISE
#undef SELECTED

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#endif  // KILN_TEST_AVX512_MODEL_IMMINTRIN_H
