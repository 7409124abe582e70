#include "graph/chain.h"

#include <math.h>

static bool is_identity(kiln_activation step) {
  return step.op == KILN_AFFINE && step.alpha == 1 && step.beta == 0;
}

chain chain_of(kiln_activation step) { return (chain){.count = !is_identity(step), {step}}; }

bool is_one_clamp(const chain* steps) {
  return steps->count == 1 && steps->steps[0].op == KILN_CLAMP;
}

kiln_clamp clamp_of(const chain* steps) {
  if (steps->count == 0) return (kiln_clamp){-INFINITY, INFINITY};
  return (kiln_clamp){steps->steps[0].alpha, steps->steps[0].beta};
}

static bool is_power_of_two(float number) {
  int exponent;
  return fabsf(frexpf(number, &exponent)) == 0.5f;
}

// Makes `first` do the work of both, if one step can.
static bool merge(kiln_activation* first, kiln_activation second) {
  if (first->op != second.op) return false;
  if (first->op == KILN_CLAMP) {
    first->alpha = fminf(fmaxf(first->alpha, second.alpha), second.beta);
    first->beta = fminf(fmaxf(first->beta, second.alpha), second.beta);
    return true;
  }
  // (x - mean) * scale stays apart: as x * scale - mean * scale, a large mean would cost digits.
  const bool is_safe = first->beta == 0 || (second.beta == 0 && is_power_of_two(second.alpha));
  const kiln_activation both = {KILN_AFFINE, first->alpha * second.alpha,
                                first->beta == 0 ? second.beta : first->beta * second.alpha};
  if (first->op != KILN_AFFINE || !is_safe || !isnormal(both.alpha) || !isfinite(both.beta)) {
    return false;
  }
  *first = both;
  return true;
}

bool extend_chain(chain* steps, const chain* more) {
  chain both = *steps;
  for (size_t i = 0; i < more->count; i++) {
    if (both.count > 0 && merge(&both.steps[both.count - 1], more->steps[i])) {
      both.count -= is_identity(both.steps[both.count - 1]);
    } else if (both.count < KILN_MAX_ACTIVATIONS) {
      both.steps[both.count++] = more->steps[i];
    } else {
      return false;
    }
  }
  *steps = both;
  return true;
}

static bool is_near(float a, float b) { return a == b || fabsf(a - b) < 4e-6f * fabsf(b); }

bool chains_match(const chain* a, const chain* b) {
  bool match = a->count == b->count;
  for (size_t i = 0; match && i < a->count; i++) {
    match = a->steps[i].op == b->steps[i].op && is_near(a->steps[i].alpha, b->steps[i].alpha) &&
            is_near(a->steps[i].beta, b->steps[i].beta);
  }
  return match;
}
