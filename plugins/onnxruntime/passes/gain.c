#include "passes/gain.h"

#include "operators/byte_layer.h"
#include "operators/operators.h"

static bool has_quantised_weights(const node* candidate) {
  const node* weights =
      is_layer(candidate) ? producer_of(candidate->inputs[LAYER_WEIGHTS], OP_DEQUANTISE) : NULL;
  return weights != NULL && weights->inputs[0]->is_constant;
}

// ONNX Runtime multiplies matrices of bytes at least as fast, by saturating or with AMX.
bool is_gain(const node* candidate) {
  return has_constant_weights(candidate) ||
         (has_quantised_weights(candidate) && candidate->operation == OP_CONV);
}

const char* why_slower(const node* candidate) {
  if (has_quantised_weights(candidate)) return why_not_on_bytes(candidate);
  if (candidate->operation != OP_CONV) return NULL;
  if (!has_constant_weights(candidate)) return "its weights would be packed on each run";
  return NULL;
}
