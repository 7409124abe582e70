// Old exports list their weights among the graph's inputs, where a caller may override them. Kiln
// packs their default values, and so must know on each run whether it was given those.
#ifndef KILN_ORT_PROVIDER_DEFAULTS_H
#define KILN_ORT_PROVIDER_DEFAULTS_H

#include "plan/planner.h"

typedef struct {
  size_t count;
  struct default_input* at;
} defaults;

// Those of the region's inputs that it took as constants.
defaults keep_defaults(graph* region);

bool are_defaults(const defaults* kept, const given_input* inputs);

#endif  // KILN_ORT_PROVIDER_DEFAULTS_H
