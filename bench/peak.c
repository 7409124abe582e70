// The most arithmetic that one ISA can do in each type. Compiled once for each ISA, with
// PEAK_HEADER and PEAK_NAME.
#include PEAK_HEADER

#include <kiln/simd/i8.h>

#include "peak.h"

// Enough independent sums to fill the pipelines, and few enough to stay in registers.
#if VF32_LANES == 16 || defined(__aarch64__)
enum { SUMS = 24 };
#else
enum { SUMS = 12 };
#endif
enum { STEPS = 4096 };

// Defines a loop in which each `sum` becomes `next`, which makes `products` for each lane.
#define DEFINE_LOOP(name, vector, products, next)        \
  static double name(float* values) {                    \
    const vector factor = vector##_load((void*)values);  \
    vector sums[SUMS];                                   \
    KILN_UNROLLED                                        \
    for (size_t i = 0; i < SUMS; i++) {                  \
      sums[i] = vector##_load((void*)(values + i));      \
    }                                                    \
    for (size_t step = 0; step < STEPS; step++) {        \
      KILN_UNROLLED                                      \
      for (size_t i = 0; i < SUMS; i++) {                \
        const vector sum = sums[i];                      \
        sums[i] = next;                                  \
      }                                                  \
    }                                                    \
    KILN_UNROLLED                                        \
    for (size_t i = 1; i < SUMS; i++) {                  \
      sums[0] = vector##_add(sums[0], sums[i]);          \
    }                                                    \
    vector##_store((void*)(values + 48), sums[0]);       \
    return 2.0 * (products) * VF32_LANES * SUMS * STEPS; \
  }

// A sum is also a factor, or the compiler would multiply once, ahead of the loop.
KILN_INLINE vi8 bytes(vi32 v) {
  int32_t lanes[VF32_LANES];
  vi32_store(lanes, v);
  return vi8_load(lanes);
}

DEFINE_LOOP(floats, vf32, 1, vf32_fma(sum, factor, sum))

#ifdef KILN_SIMD_NEON_H  // where vi32_dot2() also shuffles
DEFINE_LOOP(words, vi32, 1,
            vmlal_s16(sum, vget_low_s16((int16x8_t)sum), vget_low_s16((int16x8_t)factor)))
#else
DEFINE_LOOP(words, vi32, 2, vi32_dot2(sum, bytes(sum), bytes(factor)))
#endif

#if defined(vi32_mmla_signed)
DEFINE_LOOP(quads, vi32, 8, vi32_mmla_signed(sum, bytes(factor), bytes(factor)))
#elif defined(vi32_dot4) && defined(__x86_64__)
DEFINE_LOOP(quads, vi32, 4, vi32_dot4(sum, bytes(sum), bytes(factor)))
#elif defined(vi32_dot4_signed)
DEFINE_LOOP(quads, vi32, 4, vi32_dot4_signed(sum, bytes(sum), bytes(factor)))
#else
DEFINE_LOOP(quads, vi32, 4, vi32_dot4_small(sum, bytes(sum), bytes(factor)))
#endif

#if defined(vf32_mmla_bf16)
DEFINE_LOOP(halves, vf32, 4,
            vf32_mmla_bf16(sum, vreinterpretq_u8_f32(factor), vreinterpretq_u8_f32(factor)))
#elif defined(vf32_dot_bf16)
DEFINE_LOOP(halves, vf32, 2, vf32_dot_bf16(sum, factor, factor))
#endif

const kiln_peak PEAK_NAME[] = {
    {"f32", floats},  {"i16", words}, {"i8", quads},
#if defined(vf32_mmla_bf16) || defined(vf32_dot_bf16)
    {"bf16", halves},
#endif
    {NULL, NULL},
};
