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

weight_order order_of(const node* layer) {
  const value* weights = layer->inputs[LAYER_WEIGHTS];
  const size_t rows = (size_t)weights->sizes[0], columns = (size_t)weights->sizes[1];
  const size_t taps = (size_t)element_count(weights) / (rows * columns);
  if (layer->operation == OP_CONV && layer->conv.transposed) {
    return (weight_order){layer->conv.groups, rows / layer->conv.groups, columns, taps};
  }
  if (layer->operation == OP_MATMUL && !layer->matmul.transpose_b) {
    return (weight_order){1, rows, columns, 1};
  }
  return (weight_order){1, 1, rows, columns * taps};
}

size_t channels_of(const node* layer) {
  if (layer->operation == OP_QUANTISED_LINEAR) return layer->quantised_linear.form.output_channels;
  const weight_order order = order_of(layer);
  return order.groups * order.channels;
}

tensor linear_shape(tensor input, size_t input_channels, size_t output_channels) {
  REQUIRE(input.rank > 0 && input.sizes[input.rank - 1] == input_channels,
          "the input has shape %s, but the weights take %zu channels", text_of(&input).text,
          input_channels);
  input.sizes[input.rank - 1] = output_channels;
  return input;
}

size_t layer_stride(const tensor* of, int64_t axis) {
  if (of->storage == NULL) return 0;
  return row_stride(of, with_innermost(dense_layout(), of->rank, axis_in(axis, of->rank)));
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
