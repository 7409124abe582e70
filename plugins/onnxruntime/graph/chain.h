// Chains of activations, kept as short as they can be without losing digits.
#ifndef KILN_ORT_GRAPH_CHAIN_H
#define KILN_ORT_GRAPH_CHAIN_H

#include "graph/graph.h"

// x * factor. Adding -0 leaves every float as it is, which adding 0 does not.
static inline kiln_activation times(float factor) {
  return (kiln_activation){KILN_AFFINE, factor, -0.0f};
}

static inline kiln_activation plus(float term) { return (kiln_activation){KILN_AFFINE, 1, term}; }

static inline kiln_activations activations_of(const chain* steps) {
  return (kiln_activations){steps->count, steps->steps};
}

chain chain_of(kiln_activation step);

bool is_one_clamp(const chain* steps);

// The bounds of a chain that is empty or one clamp.
kiln_clamp clamp_of(const chain* steps);

// Appends `more` to `steps`. If that would be too long, it changes nothing and returns false.
bool extend_chain(chain* steps, const chain* more);

// Whether they are the same functions, but for the rounding of their constants.
bool chains_match(const chain* a, const chain* b);

#endif  // KILN_ORT_GRAPH_CHAIN_H
