#include "graph/chain.h"
#include "graph/quantised.h"
#include "operators/operators.h"
#include "passes/passes.h"

static bool takes_activations(const node* producer, const chain* steps) {
  switch (producer->operation) {
    case OP_CONV:
    case OP_MATMUL:
    case OP_QUANTISED_LINEAR:
      return !producer->residual_last && producer->product == NULL;
    case OP_BATCH_NORM:
      return producer->activations.count == 0 && is_one_clamp(steps);
    case OP_BINARY:
      return !is_bytes(producer->outputs[0]);
    case OP_GROUP_NORM:
      return true;
    default:
      return false;
  }
}

static void fuse_activations(node* each) {
  node* producer = any_sole_producer(each->inputs[0]);
  if (producer != NULL && takes_activations(producer, &each->activations) &&
      extend_chain(&producer->activations, &each->activations)) {
    absorb(each, producer);
  }
}

// passes/quantise.c has joined lookups in a row, so a layer meets at most one.
static void fuse_lookup(node* each) {
  node* layer = any_sole_producer(each->inputs[0]);
  if (layer == NULL || layer->product == NULL || layer->inputs[LAYER_RESIDUAL] != NULL ||
      each->inputs[0]->type != each->outputs[0]->type) {
    return;
  }
  if (!is_identity_map(each->map)) layer->product->table = each->map->bytes;
  absorb(each, layer);
}

static bool takes_residual(const node* layer, const node* sum, size_t side) {
  if (layer == NULL || !(is_layer(layer) || layer->operation == OP_QUANTISED_LINEAR) ||
      layer->inputs[LAYER_RESIDUAL] != NULL)
    return false;
  if (!is_bytes(sum->outputs[0])) return layer->product == NULL;
  const kiln_quantisation read = sum->quantised.inputs[side];
  return has_constant_weights(layer) && read.type == sum->quantised.output.type &&
         (layer->product->table != NULL || same_quantisation(read, layer->product->output));
}

static bool is_later(const node* a, const node* b) {
  return b == NULL || a->outputs[0]->index > b->outputs[0]->index;
}

// Where both sides are layers, the later one takes the sum: the other's output is ready by then.
static void fuse_residual(node* sum) {
  node* layer = NULL;
  size_t other_side = 0;
  for (size_t side = 0; side < 2; side++) {
    node* candidate = any_sole_producer(sum->inputs[side]);
    if (takes_residual(candidate, sum, side) && is_later(candidate, layer)) {
      layer = candidate;
      other_side = 1 - side;
    }
  }
  if (layer == NULL) return;
  set_input(layer, LAYER_RESIDUAL, sum->inputs[other_side]);
  layer->residual_last = layer->activations.count > 0;
  if (layer->product != NULL) {
    layer->quantised = sum->quantised;
    layer->quantised.inputs[0] = sum->quantised.inputs[1 - other_side];
    layer->quantised.inputs[1] = sum->quantised.inputs[other_side];
  }
  absorb(sum, layer);
}

void fuse(graph* region) {
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_ACTIVATE) {
      fuse_activations(each);
    } else if (each->operation == OP_LOOKUP) {
      fuse_lookup(each);
    } else if (each->operation == OP_BINARY && each->binary == KILN_ADD) {
      fuse_residual(each);
    }
  }
}
