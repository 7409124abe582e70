#include "operators/byte_layer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/quantised.h"
#include "operators/operators.h"

enum { LARGEST_BYTE = 255 };

static size_t channel_axis(const node* layer) {
  return layer->operation == OP_CONV ? layer->conv.transposed : !layer->matmul.transpose_b;
}

// Whether no input can take a sum out of int32. Zero points repeat every `period` channels.
static bool sums_fit(const node* layer, const value* weights, kiln_quantisation input,
                     const int32_t* zero_points, size_t period, const value* bias) {
  const weight_order order = order_of(layer);
  const int64_t above_lowest = input.zero_point + (input.type == KILN_I8 ? 128 : 0);
  const int64_t farthest = above_lowest > 127 ? above_lowest : LARGEST_BYTE - above_lowest;
  for (size_t c = 0; c < order.groups * order.channels; c++) {
    const int64_t room = (INT32_MAX - (bias != NULL ? llabs(element_at(bias, c)) : 0)) / farthest;
    if ((int64_t)(order.before * order.after) * LARGEST_BYTE <= room) continue;
    int64_t sum = 0;
    for (size_t row = 0; row < order.before; row++) {
      const size_t group_row = c / order.channels * order.before + row;
      const size_t first = (group_row * order.channels + c % order.channels) * order.after;
      for (size_t i = first; i < first + order.after; i++) {
        sum += llabs(element_at(weights, i) - zero_points[c % period]);
      }
    }
    if (sum >= room) return false;
  }
  return true;
}

// The constant that `bias` is, or is dequantised from, if that has a number for each channel.
static const value* constant_of(const value* bias, const node* layer) {
  const node* dequantiser = producer_of(bias, OP_DEQUANTISE);
  const value* constant = dequantiser != NULL ? dequantiser->inputs[0] : bias;
  const int64_t channels = (int64_t)channels_of(layer);
  if (!constant->is_constant || element_count(constant) != channels ||
      (constant->rank > 0 && constant->sizes[constant->rank - 1] != channels)) {
    return NULL;
  }
  for (int64_t c = 0; constant->type == TYPE_FLOAT && c < channels; c++) {
    if (!isfinite(((const float*)constant->data)[c])) return NULL;
  }
  return constant;
}

// For a product of two tensors that come with each run. Kiln refuses a run that could overflow.
static const char* why_not_at_run_time(const node* layer) {
  const value *a = layer->inputs[LAYER_INPUT], *b = layer->inputs[LAYER_WEIGHTS];
  if (layer->operation == OP_CONV) return "its weights would be packed on each run";
  if (dequantiser_of(b) == NULL) return "its second input has several scales";
  if (a->least_rank < 2 || b->least_rank < 2 || layer->matmul.takes_only_matrices ||
      layer->matmul.transpose_a || layer->matmul.transpose_b) {
    return "its inputs are not known to be plain matrices";
  }
  const int64_t depth = b->rank > 0 ? b->sizes[b->rank - 2] : UNKNOWN_SIZE;
  return depth > INT32_MAX / (LARGEST_BYTE * LARGEST_BYTE) ? "its sums could leave int32" : NULL;
}

const char* why_not_on_bytes(const node* layer) {
  const node* input = dequantiser_of(layer->inputs[LAYER_INPUT]);
  const node* dequantiser = producer_of(layer->inputs[LAYER_WEIGHTS], OP_DEQUANTISE);
  if (input == NULL) return "its input is not bytes with one scale";
  if (dequantiser == NULL || !is_bytes(dequantiser->inputs[0])) return "its weights are not bytes";
  const value *weights = dequantiser->inputs[0], *bias = layer->inputs[LAYER_BIAS];
  if (!weights->is_constant || element_count(weights) == 0 ||
      (layer->operation == OP_MATMUL && weights->rank != 2)) {
    return why_not_at_run_time(layer);
  }
  const quantiser* own = &dequantiser->quantiser;
  if (own->channels > 1 && (size_t)dequantiser->axis != channel_axis(layer)) {
    return "its weights' scales are not those of its output channels";
  }
  if (bias != NULL && constant_of(bias, layer) == NULL) return "its bias is not a finite constant";
  const bool fits =
      sums_fit(layer, weights, quantisation_of(input), own->zero_points, own->channels, NULL);
  return fits ? NULL : "its sums could leave int32";
}

// Whether its integers can be added to the sums as they are.
static bool counts_as_sums(const node* layer, const node* bias) {
  const kiln_i8_product* product = layer->product;
  const quantiser* own = &bias->quantiser;
  for (size_t c = 0; c < channels_of(layer); c++) {
    const float unit = product->input.scale * product->weight_scales[c];
    if (own->zero_points[c % own->channels] != 0 ||
        fabsf(own->scales[c % own->channels] - unit) > 1e-6f * unit) {
      return false;
    }
  }
  return sums_fit(layer, layer->inputs[LAYER_WEIGHTS], product->input, product->weight_zero_points,
                  channels_of(layer), bias->inputs[0]);
}

bool give_bias(graph* in, node* layer, const value* bias) {
  kiln_i8_product* product = layer->product;
  if (!has_constant_weights(layer) || product->bias != NULL || product->float_bias != NULL) {
    return false;
  }
  const value* constant = constant_of(bias, layer);
  const size_t channels = channels_of(layer);
  if (constant == NULL) return false;
  if (constant != bias && counts_as_sums(layer, bias->producer)) {
    int32_t* sums = TAKE(&in->memory, int32_t, channels);
    for (size_t c = 0; c < channels; c++) sums[c] = (int32_t)element_at(constant, c);
    product->bias = sums;
    return true;
  }
  float* floats = TAKE(&in->memory, float, channels);
  if (constant != bias) {
    dequantise_constant(bias->producer, floats);
  } else {
    memcpy(floats, bias->data, channels * sizeof *floats);
  }
  product->float_bias = floats;
  return true;
}

void put_layer_on_bytes(graph* in, node* layer) {
  const node* input = layer->inputs[LAYER_INPUT]->producer;
  const node* weights = layer->inputs[LAYER_WEIGHTS]->producer;
  const quantiser given = weights->quantiser;
  value *input_bytes = input->inputs[0], *weight_bytes = weights->inputs[0];
  value* bias = layer->inputs[LAYER_BIAS];
  set_input(layer, LAYER_INPUT, input_bytes);
  set_input(layer, LAYER_WEIGHTS, weight_bytes);
  layer->inputs[LAYER_BIAS] = NULL;  // for now, so that it does not hide constant weights

  // The groups of a transposed convolution repeat the scales of one.
  const size_t channels = has_constant_weights(layer) ? channels_of(layer) : 1;
  float* scales = TAKE(&in->memory, float, channels);
  int32_t* zero_points = TAKE(&in->memory, int32_t, channels);
  for (size_t c = 0; c < channels; c++) {
    scales[c] = given.scales[c % given.channels];
    zero_points[c] = given.zero_points[c % given.channels];
  }
  layer->product = TAKE(&in->memory, kiln_i8_product, 1);
  *layer->product = (kiln_i8_product){.size = sizeof(kiln_i8_product),
                                      .input = quantisation_of(input),
                                      .weight_type = given.type,
                                      .weight_scales = scales,
                                      .weight_zero_points = zero_points,
                                      .scale_per_channel = given.channels > 1,
                                      .zero_point_per_channel = given.channels > 1,
                                      .output = {KILN_F32}};
  if (bias != NULL) give_bias(in, layer, bias);
  layer->inputs[LAYER_BIAS] = bias;
  set_input(layer, LAYER_BIAS, NULL);
}

const kiln_i8_product* whole_product(pool* owner, const node* layer, bool adds_apart) {
  if (layer->inputs[LAYER_RESIDUAL] == NULL || adds_apart) return layer->product;
  struct {
    kiln_i8_product product;
    kiln_i8_addition addition;
  }* whole = pool_take(owner, 1, sizeof *whole);
  whole->addition = (kiln_i8_addition){layer->quantised.inputs[1], layer->quantised.output,
                                       &layer->quantised.clamp};
  whole->product = *layer->product;
  whole->product.table_output = layer->quantised.inputs[0];
  whole->product.addition = &whole->addition;
  return &whole->product;
}
