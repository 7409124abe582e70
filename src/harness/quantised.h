// What the harnesses of the families on bytes share. Their buffers are of KILN_U8, whatever type
// the kernel takes them for.
#ifndef KILN_HARNESS_QUANTISED_H
#define KILN_HARNESS_QUANTISED_H

#include <kiln/harness.h>
#include <kiln/quantise.h>
#include <math.h>

static inline int32_t lowest_of(kiln_type type) { return type == KILN_I8 ? -128 : 0; }
static inline int32_t value_of(uint8_t byte, kiln_type type) {
  return type == KILN_I8 ? (int8_t)byte : byte;
}

// When timing, the scale is `typical`. Round scales put many results on ties, or next to them.
static inline kiln_quantisation case_quantisation(kiln_case* test, float typical) {
  const float scales[] = {typical, typical, 0.7f * typical, 3 * typical, 0.03125f, 0.0625f,
                          0.05f,   0.1f,    0.025f,         1e-6f,       1e-18f,   1e37f};
  const kiln_type type = kiln_case_pick(test, 2) == 0 ? KILN_U8 : KILN_I8;
  const int32_t zero_points[] = {121, 0, 255, (int32_t)kiln_case_pick(test, 256)};
  return (kiln_quantisation){type, scales[kiln_case_pick(test, sizeof scales / sizeof *scales)],
                             lowest_of(type) + zero_points[kiln_case_pick(test, 4)]};
}

static inline kiln_i8_clamp whole_range(kiln_type type) {
  return (kiln_i8_clamp){lowest_of(type), lowest_of(type) + 255};
}

static inline kiln_i8_clamp case_i8_clamp(kiln_case* test, kiln_type type) {
  kiln_i8_clamp clamp = whole_range(type);
  if (kiln_case_pick(test, 2) == 1) clamp.min += (int32_t)kiln_case_pick(test, 128);
  if (kiln_case_pick(test, 2) == 1) clamp.max -= (int32_t)kiln_case_pick(test, 128);
  return clamp;
}

static inline float dequantised(uint8_t byte, kiln_quantisation q) {
  return (float)((value_of(byte, q.type) - q.zero_point) * (double)q.scale);
}

// The byte must be clamp(round(level) + zero_point), where NaN counts as 0.
static inline void expect_level(kiln_case* test, const uint8_t* byte, float level,
                                int32_t zero_point, kiln_i8_clamp clamp) {
  const double value = (isnan(level) ? 0 : rint((double)level)) + zero_point;
  kiln_case_expect_at(test, byte, (uint8_t)(int32_t)fmin(fmax(value, clamp.min), clamp.max), 0);
}

static inline void expect_quantised(kiln_case* test, const uint8_t* byte, float number,
                                    kiln_quantisation q) {
  expect_level(test, byte, (float)(number / (double)q.scale), q.zero_point, whole_range(q.type));
}

#endif  // KILN_HARNESS_QUANTISED_H
