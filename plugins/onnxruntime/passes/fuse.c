#include "graph/chain.h"
#include "operators/operators.h"
#include "passes/passes.h"

static bool takes_activations(const node* producer, const chain* steps) {
  switch (producer->operation) {
    case OP_CONV:
    case OP_MATMUL:
      return !producer->residual_last;
    case OP_BATCH_NORM:
      return producer->activations.count == 0 && steps->count == 1 &&
             steps->steps[0].op == KILN_CLAMP;
    case OP_BINARY:
    case OP_GROUP_NORM:
      return true;
    default:
      return false;
  }
}

static void fuse_activations(node* each) {
  node* producer = each->inputs[0]->readers == 1 ? each->inputs[0]->producer : NULL;
  if (producer != NULL && takes_activations(producer, &each->activations) &&
      extend_chain(&producer->activations, &each->activations)) {
    absorb(each, producer);
  }
}

static bool is_later(const node* a, const node* b) {
  return b == NULL || a->outputs[0]->index > b->outputs[0]->index;
}

// Where both sides are layers, the later one takes the sum: the other's output is ready by then.
static void fuse_residual(node* sum) {
  node* layer = NULL;
  value* residual = NULL;
  for (size_t side = 0; side < 2; side++) {
    node* candidate = sum->inputs[side]->readers == 1 ? sum->inputs[side]->producer : NULL;
    if (candidate != NULL && is_layer(candidate) && candidate->inputs[LAYER_RESIDUAL] == NULL &&
        is_later(candidate, layer)) {
      layer = candidate;
      residual = sum->inputs[1 - side];
    }
  }
  if (layer == NULL) return;
  set_input(layer, LAYER_RESIDUAL, residual);
  layer->residual_last = layer->activations.count > 0;
  absorb(sum, layer);
}

void fuse(graph* region) {
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_ACTIVATE) {
      fuse_activations(each);
    } else if (each->operation == OP_BINARY && each->binary == KILN_ADD) {
      fuse_residual(each);
    }
  }
}
