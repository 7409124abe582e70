#include <math.h>

#include "graph/chain.h"
#include "passes/passes.h"

// The activation that `x op number` is, or `number op x` if the number comes first.
static bool as_activation(kiln_binary_op op, float number, bool comes_first,
                          kiln_activation* step) {
  switch (op) {
    case KILN_ADD:
      *step = plus(number);
      return isfinite(number);
    case KILN_SUBTRACT:
      *step = comes_first ? (kiln_activation){KILN_AFFINE, -1, number} : plus(-number);
      return isfinite(number);
    case KILN_MULTIPLY:
      *step = times(number);
      return isnormal(number);
    case KILN_DIVIDE:
      *step = times(1 / number);
      return !comes_first && isnormal(step->alpha);
    case KILN_MAXIMUM:
      *step = (kiln_activation){KILN_CLAMP, number, INFINITY};
      return !isnan(number);
    case KILN_MINIMUM:
      *step = (kiln_activation){KILN_CLAMP, -INFINITY, number};
      return !isnan(number);
    case KILN_PRELU:
      *step = (kiln_activation){KILN_LEAKY_RELU, number};
      return !comes_first && isfinite(number);
    default:
      return false;
  }
}

static void simplify_binary(graph* region, node* each) {
  for (size_t side = 0; side < 2; side++) {
    value* other = each->inputs[1 - side];
    float number;
    kiln_activation step;
    if (is_scalar_beside(each->inputs[side], other, &number) &&
        as_activation(each->binary, number, side == 0, &step)) {
      each->activations = chain_of(step);
      rewrite_node(region, each, OP_ACTIVATE, 1, &other);
      return;
    }
  }
}

void join_activations(node* reader) {
  if (reader->operation != OP_ACTIVATE) return;
  node* before = sole_producer(reader->inputs[0], OP_ACTIVATE);
  if (before != NULL && extend_chain(&before->activations, &reader->activations)) {
    absorb(reader, before);
  }
}

void simplify(graph* region) {
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_BINARY) simplify_binary(region, each);
    join_activations(each);
  }
}
