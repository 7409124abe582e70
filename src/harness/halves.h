// What the bits of bf16 and f16 mean, worked out in double precision, for the checks.
#ifndef KILN_HARNESS_HALVES_H
#define KILN_HARNESS_HALVES_H

#include <kiln/types.h>
#include <math.h>
#include <string.h>

static inline bool kiln_is_half(kiln_type type) { return type == KILN_BF16 || type == KILN_F16; }

static inline int kiln_half_mantissa_bits(kiln_type type) { return type == KILN_BF16 ? 7 : 10; }
static inline int kiln_half_bias(kiln_type type) { return type == KILN_BF16 ? 127 : 15; }

static inline double kiln_power_of_two(int exponent) {
  const uint64_t bits = (uint64_t)(1023 + exponent) << 52;
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

static inline double kiln_half_value(kiln_type type, uint16_t half) {
  const int bits = kiln_half_mantissa_bits(type), bias = kiln_half_bias(type);
  const int exponent = (half & INT16_MAX) >> bits, mantissa = half & ((1 << bits) - 1);
  const double sign = half > INT16_MAX ? -1 : 1;
  if (exponent > 2 * bias) return mantissa != 0 ? NAN : sign * INFINITY;
  if (exponent == 0) return sign * mantissa * kiln_power_of_two(1 - bias - bits);
  return sign * (mantissa + (1 << bits)) * kiln_power_of_two(exponent - bias - bits);
}

// From a tie it goes to the even one.
static inline double kiln_nearest_half(kiln_type type, double value) {
  if (!isfinite(value) || value == 0) return value;
  const int bias = kiln_half_bias(type), exponent = ilogb(value);
  const double step =
      kiln_power_of_two((exponent > -bias ? exponent : 1 - bias) - kiln_half_mantissa_bits(type));
  const double nearest = rint(value / step) * step;
  return fabs(nearest) < kiln_power_of_two(bias + 1) ? nearest : value * INFINITY;
}

#endif  // KILN_HARNESS_HALVES_H
