#include "passes/gain.h"

#include "operators/byte_layer.h"
#include "operators/operators.h"

static bool has_quantised_weights(const node* candidate) {
  const node* weights =
      is_layer(candidate) ? producer_of(candidate->inputs[LAYER_WEIGHTS], OP_DEQUANTISE) : NULL;
  return weights != NULL && weights->inputs[0]->is_constant;
}

// ONNX Runtime multiplies matrices of bytes at least as fast, by saturating or with AMX.
static bool is_gain(const node* candidate) {
  return has_constant_weights(candidate) ||
         (has_quantised_weights(candidate) && candidate->operation == OP_CONV);
}

// A size that the model leaves open counts as large, unless it is the batch.
static double stated_elements(const value* of) {
  enum { LARGE = 1024 };
  double count = of->rank > 0 ? 1 : LEAST_PRODUCTS;
  for (size_t i = 0; i < of->rank; i++)
    count *= of->sizes[i] >= 0 ? (double)of->sizes[i] : i > 0 ? LARGE : 1;
  return count;
}

// A picture's three planes, with a stride that leaves Winograd nothing to save. ONNX Runtime has a
// kernel for just that, so such a layer gains only by saving the next ones a change of layout.
static bool is_plain_first_layer(const node* layer) {
  if (layer->operation != OP_CONV || layer->conv.transposed || layer->conv.groups > 1) return false;
  const value* weights = layer->inputs[LAYER_WEIGHTS];
  const size_t stride = layer->conv.sliding.window.stride_width;
  return weights->rank == 4 && weights->sizes[1] == 3 && stride > 1 &&
         (size_t)weights->sizes[3] <= stride + 1;
}

static bool is_attention(const node* candidate) {
  return candidate->operation == OP_ATTENTION || candidate->operation == OP_GROUP_QUERY_ATTENTION ||
         candidate->operation == OP_MULTI_HEAD_ATTENTION;
}

double gainful_products(const node* candidate) {
  enum { USUAL_KEYS = 128 };
  if (is_attention(candidate)) return stated_elements(candidate->inputs[0]) * 2 * USUAL_KEYS;
  if (candidate->operation == OP_QUANTISED_LINEAR) {
    return stated_elements(candidate->inputs[LAYER_INPUT]) * (double)channels_of(candidate);
  }
  if (!is_gain(candidate) || is_plain_first_layer(candidate)) return 0;
  const weight_order order = order_of(candidate);
  const size_t depth = order.before * order.after, channels = channels_of(candidate);
  if (candidate->operation == OP_CONV)
    return stated_elements(candidate->outputs[0]) * (double)depth;
  enum { MATRIX_DISCOUNT = 32 };  // both multiply matrices near the peak, so the gain is slight
  return stated_elements(candidate->inputs[LAYER_INPUT]) * (double)channels / MATRIX_DISCOUNT;
}

const char* why_slower(const node* candidate) {
  if (has_quantised_weights(candidate)) return why_not_on_bytes(candidate);
  if (candidate->operation != OP_CONV) return NULL;
  if (!has_constant_weights(candidate)) return "its weights would be packed on each run";
  return NULL;
}
