#include <math.h>
#include <string.h>

#include "graph/chain.h"
#include "operators/operators.h"
#include "passes/passes.h"

// The layer that makes `input` for one reader, if its weights and bias are constant floats.
static node* foldable_layer(const value* input) {
  node* layer = any_sole_producer(input);
  if (layer == NULL || !has_constant_weights(layer) || layer->product != NULL) return NULL;
  const value* bias = layer->inputs[LAYER_BIAS];
  return bias == NULL || element_count(bias) == (int64_t)channels_of(layer) ? layer : NULL;
}

// A number for each channel. With a step of 0 they are all the same.
typedef struct {
  const float* at;
  size_t step;
} per_channel;

static float* writable_bias(graph* region, node* layer) {
  if (layer->inputs[LAYER_BIAS] == NULL) {
    void* zeros;
    const int64_t channels = (int64_t)channels_of(layer);
    set_input(layer, LAYER_BIAS, add_constant(region, TYPE_FLOAT, 1, &channels, &zeros));
  }
  return writable_input(region, layer, LAYER_BIAS);
}

static void shift_layer(graph* region, node* layer, per_channel terms) {
  float* bias = writable_bias(region, layer);
  for (size_t c = 0; c < channels_of(layer); c++) bias[c] += terms.at[c * terms.step];
}

static void scale_layer(graph* region, node* layer, per_channel factors) {
  const weight_order order = order_of(layer);
  float* bias = writable_bias(region, layer);
  for (size_t c = 0; c < channels_of(layer); c++) bias[c] *= factors.at[c * factors.step];
  float* weight = writable_input(region, layer, LAYER_WEIGHTS);
  for (size_t row = 0; row < order.groups * order.before; row++) {
    const float* of_group = factors.at + row / order.before * order.channels * factors.step;
    for (size_t c = 0; c < order.channels; c++) {
      for (size_t i = 0; i < order.after; i++) *weight++ *= of_group[c * factors.step];
    }
  }
}

// An infinite factor would turn a weight of 0 into NaN.
static bool are_finite(const float* numbers, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!isfinite(numbers[i])) return false;
  }
  return true;
}

// Whether `constant` broadcasts to one number for each channel of the layer's output, and no more.
static bool is_per_channel(const value* constant, const node* layer) {
  const size_t after_channels = layer->operation == OP_CONV ? layer->conv.sliding.axes : 0;
  const size_t rank = layer->outputs[0]->least_rank, channels = channels_of(layer);
  return constant->is_constant && constant->rank > after_channels && constant->rank <= rank &&
         element_count(constant) == (int64_t)channels &&
         constant->sizes[constant->rank - 1 - after_channels] == (int64_t)channels &&
         are_finite(constant->data, channels);
}

static bool fold_into_layer(graph* region, node* each, size_t side) {
  node* layer = foldable_layer(each->inputs[side]);
  if (layer == NULL && each->binary == KILN_ADD) {  // which leaves the weights as they are
    layer = sole_producer(each->inputs[side], OP_QUANTISED_LINEAR);
  }
  const value* constant = each->inputs[1 - side];
  if (layer == NULL || !is_per_channel(constant, layer)) return false;
  (each->binary == KILN_ADD ? shift_layer : scale_layer)(region, layer,
                                                         (per_channel){constant->data, 1});
  absorb(each, layer);
  return true;
}

// The scale and then the bias of a normalisation along the last axis.
static bool fold_into_norm(node* each, size_t side) {
  enum { SCALE = 1, BIAS = 2 };
  node* norm = sole_producer(each->inputs[side], OP_LAYER_NORM);
  value* constant = each->inputs[1 - side];
  const size_t place = each->binary == KILN_ADD ? BIAS : SCALE;
  if (norm == NULL || !constant->is_constant || constant->rank != 1 ||
      (norm->axis != -1 && norm->axis + 1 != (int64_t)norm->outputs[0]->rank) ||
      norm->inputs[place] != NULL || norm->inputs[BIAS] != NULL) {
    return false;
  }
  set_input(norm, place, constant);
  absorb(each, norm);
  return true;
}

static void fold_binary(graph* region, node* each) {
  if (each->binary != KILN_ADD && each->binary != KILN_MULTIPLY) return;
  for (size_t side = 0; side < 2; side++) {
    if (fold_into_layer(region, each, side) || fold_into_norm(each, side)) return;
  }
}

static void fold_leading_affine(graph* region, node* each) {
  node* layer = foldable_layer(each->inputs[0]);
  chain* steps = &each->activations;
  // Weights that several layers read are worth more shared than scaled.
  if (layer == NULL || layer->inputs[LAYER_WEIGHTS]->readers > 1) return;
  while (steps->count > 0 && steps->steps[0].op == KILN_AFFINE) {
    const kiln_activation affine = steps->steps[0];
    if (affine.alpha != 1) scale_layer(region, layer, (per_channel){&affine.alpha, 0});
    shift_layer(region, layer, (per_channel){&affine.beta, 0});
    memmove(steps->steps, steps->steps + 1, --steps->count * sizeof affine);
  }
  if (steps->count == 0) absorb(each, layer);
}

static void fold_batch_norm(graph* region, node* each) {
  node* layer = foldable_layer(each->inputs[0]);
  // A matrix product has its channels last, which is axis 1 only in a matrix.
  if (layer == NULL || (layer->operation == OP_MATMUL && layer->outputs[0]->rank != 2)) return;
  const size_t channels = channels_of(layer);
  const float* parameters[BATCH_NORM_PARAMETERS];
  for (size_t i = 0; i < BATCH_NORM_PARAMETERS; i++) {
    const value* input = each->inputs[1 + i];
    if (!input->is_constant || element_count(input) != (int64_t)channels) return;
    parameters[i] = input->data;
  }
  float* both = TAKE(&region->memory, float, 2 * channels);
  batch_norm_coefficients(parameters, each->epsilon, channels, both);
  if (!are_finite(both, 2 * channels)) return;
  scale_layer(region, layer, (per_channel){both, 1});
  shift_layer(region, layer, (per_channel){both + channels, 1});
  absorb(each, layer);
}

// Zeros around the image, which are what a convolution's own padding holds.
static void fold_padding(node* conv) {
  enum { PADS = 1, FILL, AXES, MOST_PADDING = 1 << 15 };
  sliding* slide = &conv->conv.sliding;
  const node* pad = sole_producer(conv->inputs[LAYER_INPUT], OP_PAD);
  const size_t rank = 2 + slide->axes;
  float fill = 0;
  if (pad == NULL || pad->pad_mode != PAD_CONSTANT || conv->conv.transposed ||
      slide->auto_pad != PADS_GIVEN || pad->inputs[AXES] != NULL ||
      !is_scalar_beside(pad->inputs[FILL], conv->outputs[0], &fill) || fill != 0 ||
      !pad->inputs[PADS]->is_constant || element_count(pad->inputs[PADS]) != 2 * (int64_t)rank) {
    return;
  }
  const int64_t* pads = pad->inputs[PADS]->data;
  for (size_t i = 0; i < 2 * rank; i++) {
    if (pads[i] < 0 || pads[i] > (i % rank < 2 ? 0 : MOST_PADDING)) return;
  }
  slide->window.pad_left += (size_t)pads[rank - 1];
  slide->window.pad_right += (size_t)pads[2 * rank - 1];
  if (slide->axes == 2) {
    slide->window.pad_top += (size_t)pads[2];
    slide->window.pad_bottom += (size_t)pads[rank + 2];
  }
  set_input(conv, LAYER_INPUT, pad->inputs[0]);
}

void fold(graph* region) {
  FOR_EACH_NODE(each, region) {
    switch (each->operation) {
      case OP_BINARY:
        fold_binary(region, each);
        break;
      case OP_ACTIVATE:
        fold_leading_affine(region, each);
        break;
      case OP_BATCH_NORM:
        fold_batch_norm(region, each);
        break;
      case OP_CONV:
        fold_padding(each);
        break;
      default:
        break;
    }
  }
}
