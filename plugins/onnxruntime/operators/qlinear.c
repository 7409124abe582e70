// The operators that hold their own scales. Each is spelled out as the other form of quantised
// models has it: dequantise, the operator on floats, quantise. So one pass serves both forms.
#include "operators/byte_layer.h"
#include "operators/operators.h"

// An input that is followed by its scale and its zero point.
static value* dequantised_at(reader* from, size_t index, int64_t axis) {
  REQUIRE(input_at(from, index + 1) != NULL, "it lacks a scale");
  return add_dequantise(from, input_at(from, index), input_at(from, index + 1),
                        input_at(from, index + 2), axis);
}

static value* activation_at(reader* from, size_t index) {
  value* floats = dequantised_at(from, index, 0);
  REQUIRE(floats->producer->quantiser.channels == 1, "an input has several scales");
  return floats;
}

static void quantise_with(reader* from, value* floats, size_t scale_index) {
  const value* bytes =
      add_quantise(from, floats, input_at(from, scale_index), input_at(from, scale_index + 1), 0);
  REQUIRE(bytes->producer->quantiser.channels == 1, "its output has several scales");
}

// Reads the node's attributes as those of an operator on these floats.
static value* read_on_floats(reader* from, void (*read)(reader*), int variant, size_t input_count,
                             value** inputs) {
  value* output = add_value(from->graph, TYPE_FLOAT);
  reader inner = *from;
  inner.variant = variant;
  inner.input_count = input_count;
  inner.inputs = inputs;
  inner.outputs = &output;
  read(&inner);
  return from->graph->last->outputs[0];
}

// A bias counts in the products of the input's scale and the weights'.
static value* bias_at(reader* from, size_t index, const value* input, const value* weights) {
  if (input_at(from, index) == NULL) return NULL;
  const quantiser* of_weights = &weights->producer->quantiser;
  float* scales;
  const value* scale = add_constant(from->graph, TYPE_FLOAT, 1,
                                    &(int64_t){(int64_t)of_weights->channels}, (void**)&scales);
  for (size_t c = 0; c < of_weights->channels; c++) {
    scales[c] = input->producer->quantiser.scales[0] * of_weights->scales[c];
  }
  return add_dequantise(from, input_at(from, index), scale, NULL, -1);
}

// Floats would not be exact, so a layer that cannot run on bytes is left.
static void require_on_bytes(const node* layer) {
  const char* reason = why_not_on_bytes(layer);
  REQUIRE(reason == NULL, "%s", reason);
}

static value* add_layer(reader* from, value* input, value* weights, value* bias) {
  value* output = read_on_floats(from, from->variant == OP_CONV ? read_conv : read_matmul, 0, 3,
                                 (value*[]){input, weights, bias});
  require_on_bytes(output->producer);
  return output;
}

static int64_t channel_axis(const reader* from) { return from->variant == OP_CONV ? 0 : -1; }

void read_qlinear_layer(reader* from) {
  value* input = activation_at(from, 0);
  value* weights = dequantised_at(from, 3, channel_axis(from));
  quantise_with(from, add_layer(from, input, weights, bias_at(from, 8, input, weights)), 6);
}

void read_integer_layer(reader* from) {
  value* input = add_dequantise(from, input_at(from, 0), NULL, input_at(from, 2), 0);
  value* weights =
      add_dequantise(from, input_at(from, 1), NULL, input_at(from, 3), channel_axis(from));
  value* sums = add_layer(from, input, weights, NULL);
  from->outputs[0]->type = TYPE_SUMS;
  add_quantise(from, sums, NULL, NULL, 0);
}

void read_integer_to_float(reader* from) {
  REQUIRE(input_at(from, 2) != NULL && input_at(from, 3) != NULL, "it lacks a scale");
  value* input = add_dequantise(from, input_at(from, 0), input_at(from, 2), input_at(from, 4), 0);
  value* weights =
      add_dequantise(from, input_at(from, 1), input_at(from, 3), input_at(from, 5), -1);
  value* product = add_layer(from, input, weights, NULL);
  if (input_at(from, 6) != NULL) add_binary(from, KILN_ADD, product, input_at(from, 6));
}

void read_qgemm(reader* from) {
  REQUIRE(float_attribute(from, "alpha", 1) == 1, "its alpha is not 1");
  const bool channels_first = peek_integer_attribute(from, "transB") != 0;
  value* input = activation_at(from, 0);
  value* weights = dequantised_at(from, 3, channels_first ? 0 : 1);
  value* bias = bias_at(from, 6, input, weights);
  value* output = read_on_floats(from, read_gemm, 0, 3, (value*[]){input, weights, bias});
  require_on_bytes(bias != NULL ? output->producer->inputs[0]->producer : output->producer);
  if (is_bytes(from->outputs[0])) quantise_with(from, output, 7);
}

void read_qlinear_binary(reader* from) {
  value* a = activation_at(from, 0);
  value* b = activation_at(from, 3);
  quantise_with(from, read_on_floats(from, read_binary, from->variant, 2, (value*[]){a, b}), 6);
}

static void read_of_one_input(reader* from, void (*read)(reader*), int variant) {
  value* input = activation_at(from, 0);
  quantise_with(from, read_on_floats(from, read, variant, 1, &input), 3);
}

void read_qlinear_unary(reader* from) { read_of_one_input(from, read_unary, from->variant); }

// The variant says whether it is global.
void read_qlinear_pool(reader* from) {
  REQUIRE(integer_attribute(from, "channels_last", 0) == 0, "it has its channels last");
  if (from->variant) {
    read_of_one_input(from, read_global_pool, KILN_REDUCE_MEAN);
  } else {
    read_of_one_input(from, read_pool, KILN_POOL_AVERAGE);
  }
}

void read_qlinear_softmax(reader* from) {
  from->opset = (int)integer_attribute(from, "opset", 13);
  read_of_one_input(from, read_softmax, 0);
}

void read_qlinear_concat(reader* from) {
  REQUIRE(from->input_count > 2 && from->input_count % 3 == 2, "it lacks an input");
  const size_t count = from->input_count / 3;
  value** parts = TAKE(&from->graph->memory, value*, count);
  for (size_t i = 0; i < count; i++) parts[i] = activation_at(from, 2 + 3 * i);
  quantise_with(from, read_on_floats(from, read_concat, 0, count, parts), 0);
}
