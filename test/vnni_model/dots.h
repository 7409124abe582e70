// Included ahead of each source: VNNI's dot products in plain C, on the CPU's own vectors, and a
// detection that finds each of the two features wherever its base level is.
#ifndef KILN_TEST_VNNI_MODEL_DOTS_H
#define KILN_TEST_VNNI_MODEL_DOTS_H

#include <cpuinfo.h>
#include <immintrin.h>
#include <kiln/detect.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are Intel's.

// Never inlined, so that kernels compile quickly.
#define MODEL_DOT(name, vector, a_type, b_type)                                          \
  static __attribute__((noinline, unused)) vector name(vector sum, vector a, vector b) { \
    uint32_t sums[sizeof sum / 4];                                                       \
    a_type as[sizeof sum / 4][4 / sizeof(a_type)];                                       \
    b_type bs[sizeof sum / 4][4 / sizeof(b_type)];                                       \
    memcpy(sums, &sum, sizeof sum), memcpy(as, &a, sizeof a), memcpy(bs, &b, sizeof b);  \
    for (size_t lane = 0; lane < sizeof sum / 4; lane++) {                               \
      for (size_t i = 0; i < 4 / sizeof(a_type); i++) {                                  \
        sums[lane] += (uint32_t)(as[lane][i] * bs[lane][i]);                             \
      }                                                                                  \
    }                                                                                    \
    memcpy(&sum, sums, sizeof sum);                                                      \
    return sum;                                                                          \
  }

#ifdef __AVX512F__
MODEL_DOT(model_bytes, __m512i, uint8_t, int8_t)
MODEL_DOT(model_pairs, __m512i, int16_t, int16_t)
#elif defined(__AVX2__)
MODEL_DOT(model_bytes, __m256i, uint8_t, int8_t)
MODEL_DOT(model_pairs, __m256i, int16_t, int16_t)
#endif

#undef _mm256_dpbusd_avx_epi32
#undef _mm256_dpwssd_avx_epi32
#define _mm256_dpbusd_avx_epi32 model_bytes
#define _mm256_dpwssd_avx_epi32 model_pairs
#define _mm512_dpbusd_epi32 model_bytes
#define _mm512_dpwssd_epi32 model_pairs

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define cpuinfo_has_x86_avx512vnni() true
#define kiln_cpuid_bit(leaf, subleaf, word, bit)                          \
  (((leaf) == 7 && (subleaf) == 1 && (word) == KILN_EAX && (bit) == 4) || \
   kiln_cpuid_bit(leaf, subleaf, word, bit))

#endif  // KILN_TEST_VNNI_MODEL_DOTS_H
