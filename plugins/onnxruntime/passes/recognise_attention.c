// MatMul(Softmax(Add(Where(scale * MatMul(query, key)), mask)), value), where the scale, the Where
// and the Add may each be missing, and the query and the key may have scales of their own.
#include <math.h>

#include "graph/chain.h"
#include "operators/operators.h"
#include "passes/passes.h"

typedef struct {
  value* inputs[SPELLED_INPUT_COUNT];
  float scale, masked_score;
  bool inverts_mask;
} found_attention;

// With constant weights it is a layer, which is faster packed.
static bool is_plain_product(const node* candidate) {
  return candidate != NULL && candidate->operation == OP_MATMUL &&
         candidate->outputs[0]->type == TYPE_FLOAT && !candidate->matmul.takes_only_matrices &&
         !candidate->matmul.transpose_a && !candidate->matmul.transpose_b &&
         candidate->inputs[LAYER_WEIGHTS]->type == TYPE_FLOAT &&
         candidate->inputs[LAYER_WEIGHTS]->least_rank >= 2 && !has_constant_weights(candidate);
}

static value* unscaled(value* scaled, found_attention* found) {
  float factor;
  value* x = without_factor(scaled, &factor);
  found->scale *= factor;
  return x;
}

static value* unmasked(value* scores, found_attention* found) {
  const node* choice = sole_producer(scores, OP_WHERE);
  for (size_t side = 1; side < 3 && choice != NULL; side++) {
    value* other = choice->inputs[3 - side];
    if (is_scalar_beside(choice->inputs[side], other, &found->masked_score) &&
        found->masked_score != 0) {
      found->inputs[SPELLED_BOOLEAN_MASK] = choice->inputs[0];
      found->inverts_mask = side == 1;
      return other;
    }
  }
  return scores;
}

static bool find_scores(value* scores, value* added, found_attention* found) {
  *found = (found_attention){.inputs[SPELLED_ADDITIVE_MASK] = added, .scale = 1};
  const node* product = sole_producer(unscaled(unmasked(scores, found), found), OP_MATMUL);
  if (!is_plain_product(product) || product->inputs[LAYER_INPUT]->least_rank < 2) return false;
  found->inputs[SPELLED_QUERY] = unscaled(product->inputs[LAYER_INPUT], found);
  found->inputs[SPELLED_KEY] = unscaled(product->inputs[LAYER_WEIGHTS], found);
  return isnormal(found->scale);
}

static bool find_masked_scores(value* scores, found_attention* found) {
  const node* sum = sole_producer(scores, OP_BINARY);
  if (sum == NULL || sum->binary != KILN_ADD) return find_scores(scores, NULL, found);
  return find_scores(sum->inputs[0], sum->inputs[1], found) ||
         find_scores(sum->inputs[1], sum->inputs[0], found);
}

// An axis that counts from the front is the last only if the rank is certain.
static bool is_along_rows(const node* softmax) {
  const size_t rank = softmax->inputs[0]->rank;
  return softmax->axis == -1 || (rank > 0 && softmax->axis == (int64_t)rank - 1);
}

void recognise_attention(graph* region) {
  FOR_EACH_NODE(each, region) {
    if (!is_plain_product(each)) continue;
    const node* softmax = sole_producer(each->inputs[LAYER_INPUT], OP_SOFTMAX);
    found_attention found;
    if (softmax == NULL || !is_along_rows(softmax) ||
        !find_masked_scores(softmax->inputs[0], &found)) {
      continue;
    }
    found.inputs[SPELLED_VALUE] = each->inputs[LAYER_WEIGHTS];
    each->op_type = "Attention";
    each->attention = (attention_settings){.scale = found.scale,
                                           .masked_score = found.masked_score,
                                           .inverts_mask = found.inverts_mask};
    rewrite_node(region, each, OP_SPELLED_ATTENTION, SPELLED_INPUT_COUNT, found.inputs);
  }
}
