// What convolutions and matrix products share.
#include "operators/operators.h"

bool is_layer(const node* candidate) {
  return candidate->operation == OP_CONV || candidate->operation == OP_MATMUL;
}

bool has_constant_weights(const node* candidate) {
  if (!is_layer(candidate)) return false;
  const value *weights = candidate->inputs[LAYER_WEIGHTS], *bias = candidate->inputs[LAYER_BIAS];
  return weights->is_constant && element_count(weights) > 0 &&
         (bias == NULL || bias->is_constant) &&
         (candidate->operation == OP_CONV || weights->rank == 2);
}

layer_ending begin_layer(planner* planning, const tensor* shape, layout order) {
  const node* layer = planning->node;
  const tensor residual = input_tensor(planning, LAYER_RESIDUAL);
  if (residual.storage != NULL && !same_sizes(&residual, shape)) {
    return (layer_ending){.output = new_temporary(planning, shape, order),
                          .activations = layer->residual_last ? layer->activations : (chain){0},
                          .adds_apart = true};
  }
  return (layer_ending){.residual = input_in_layout(planning, LAYER_RESIDUAL, order),
                        .output = new_output(planning, shape, order),
                        .activations = layer->activations};
}

void finish_layer(planner* planning, const layer_ending* ending) {
  const node* layer = planning->node;
  if (!ending->adds_apart) return;
  emit_binary(planning, KILN_ADD, ending->output, input_tensor(planning, LAYER_RESIDUAL),
              layer->residual_last ? (chain){0} : layer->activations);
}
