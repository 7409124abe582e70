// Activations as tables. The float kernels would not do: their last bits vary with the ISA.
#include <kiln/i8_elementwise.h>
#include <math.h>

#include "operators/passes.h"
#include "support/quantisation.h"

// NaN passes through.
static double clamped(double x, double low, double high) {
  return x < low ? low : x > high ? high : x;
}

// A factor of 0 stops even an infinity, so that each function has its limit there.
static double times(double x, double factor) { return factor == 0 && isinf(x) ? 0 : x * factor; }

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double activate(kiln_activation step, double x) {
  const double root_of_half = 0.7071067811865476, root_of_8_over_pi = 1.5957691216057308;
  switch (step.op) {
    case KILN_CLAMP:
      return clamped(x, step.alpha, step.beta);
    case KILN_LEAKY_RELU:
      return x < 0 ? times(x, step.alpha) : x;
    case KILN_HARDSWISH:
      return times(x, clamped(x + 3, 0, 6) / 6);
    case KILN_SIGMOID:
      return sigmoid(x);
    case KILN_SILU:
      return times(x, sigmoid(x));
    case KILN_TANH:
      return tanh(x);
    case KILN_GELU:
      return times(x, erfc(-x * root_of_half) / 2);
    case KILN_HARD_SIGMOID:
      return clamped(times(x, step.alpha) + step.beta, 0, 1);
    case KILN_GELU_TANH:
      return times(x, sigmoid(root_of_8_over_pi * x * (1 + 0.044715 * x * x)));
    case KILN_ERF:
      return erf(x);
    case KILN_EXP:
      return exp(x);
    case KILN_LOGARITHM:
      return log(x);
    case KILN_SQRT:
      return sqrt(x);
    case KILN_RSQRT:
      return 1 / sqrt(x);
    case KILN_AFFINE:
      break;
  }
  return times(x, step.alpha) + step.beta;
}

kiln_status kiln_i8_tabulate(kiln_activations activations, kiln_quantisation input,
                             kiln_quantisation output, uint8_t bytes[256]) {
  KILN_TRY(kiln_check_activations(activations));
  KILN_TRY(kiln_check_quantisation("input", input, false));
  KILN_TRY(kiln_check_quantisation("output", output, true));
  KILN_REQUIRE(bytes);
  const kiln_i8_clamp range = kiln_i8_range(input.type);
  for (int32_t byte = range.min; byte <= range.max; byte++) {
    float x = (float)(byte - input.zero_point) * input.scale;
    for (size_t i = 0; i < activations.count; i++) x = (float)activate(activations.steps[i], x);
    bytes[(uint8_t)byte] = (uint8_t)kiln_quantise_one(x, output);
  }
  return KILN_OK;
}
