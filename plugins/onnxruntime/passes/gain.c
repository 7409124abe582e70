#include "passes/gain.h"

#include "operators/operators.h"

bool is_gain(const node* candidate) { return has_constant_weights(candidate); }

const char* why_slower(const node* candidate) {
  if (candidate->operation != OP_CONV) return NULL;
  if (!has_constant_weights(candidate)) return "its weights would be packed on each run";
  return NULL;
}
