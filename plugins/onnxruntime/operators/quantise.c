// QuantizeLinear and DequantizeLinear. passes/quantise.c removes most of them.
#include <math.h>

#include "graph/quantised.h"
#include "operators/operators.h"

// Within these, no product of two scales over a third can overflow.
#define LARGEST_SCALE 0x1p30f
#define LEAST_OUTPUT_SCALE 0x1p-60f

static size_t length_of(const value* parameter, const char* name) {
  if (parameter == NULL) return 1;
  REQUIRE(parameter->is_constant, "its %s is not a constant", name);
  REQUIRE(parameter->rank <= 1 && element_count(parameter) > 0, "its %s is not a list", name);
  return (size_t)element_count(parameter);
}

static quantiser read_quantiser(reader* from, const value* quantised, const value* scale,
                                const value* zero_point, float least_scale) {
  const size_t scales = length_of(scale, "scale"), zeros = length_of(zero_point, "zero point");
  REQUIRE(scales == zeros || scales == 1 || zeros == 1,
          "its scales and zero points differ in number");
  REQUIRE(scale == NULL || scale->type == TYPE_FLOAT, "its scale is not float32");
  REQUIRE(zero_point == NULL || zero_point->type == quantised->type,
          "its zero point is of another type");
  quantiser read = {.type = is_bytes(quantised) ? plain_bytes(quantised).type : KILN_I32,
                    .channels = scales > zeros ? scales : zeros};
  read.scales = TAKE(&from->graph->memory, float, read.channels);
  read.zero_points = TAKE(&from->graph->memory, int32_t, read.channels);
  for (size_t c = 0; c < read.channels; c++) {
    read.scales[c] = scale != NULL ? ((const float*)scale->data)[c % scales] : 1;
    read.zero_points[c] = zero_point != NULL ? (int32_t)element_at(zero_point, c % zeros) : 0;
    REQUIRE(read.scales[c] >= least_scale && read.scales[c] <= LARGEST_SCALE,
            "it has a scale of %g", read.scales[c]);
  }
  return read;
}

static value* add_quantiser(reader* from, operation op, value* input, element_type type,
                            quantiser read, int64_t axis) {
  node* added = ADD_NODE(from, op, input);
  set_output(added, 0, add_value_like(from->graph, input, type));
  added->quantiser = read;
  added->axis = read.channels > 1 ? axis : 0;
  if (read.channels > 1 && input->is_constant) {
    added->axis = (int64_t)axis_in(axis, input->rank);
    REQUIRE(input->sizes[added->axis] == (int64_t)read.channels,
            "its scales do not fit their axis");
  }
  return added->outputs[0];
}

value* add_quantise(reader* from, value* floats, const value* scale, const value* zero_point,
                    int64_t axis) {
  REQUIRE(floats != NULL && floats->type == TYPE_FLOAT, "its input is not float32");
  const value* output = from->outputs[0];
  return add_quantiser(from, OP_QUANTISE, floats, output->type,
                       read_quantiser(from, output, scale, zero_point, LEAST_OUTPUT_SCALE), axis);
}

value* add_dequantise(reader* from, value* bytes, const value* scale, const value* zero_point,
                      int64_t axis) {
  REQUIRE(bytes != NULL && (is_bytes(bytes) || (bytes->type == TYPE_INT32 && bytes->is_constant)),
          "its input is neither bytes nor a constant of int32");
  return add_quantiser(from, OP_DEQUANTISE, bytes, TYPE_FLOAT,
                       read_quantiser(from, bytes, scale, zero_point, 0), axis);
}

static int64_t read_axis(reader* from) {
  REQUIRE(integer_attribute(from, "block_size", 0) == 0, "it has blocks");
  ignore_attribute(from, "output_dtype");  // the output's type has been checked
  return integer_attribute(from, "axis", 1);
}

void read_quantise(reader* from) {
  ignore_attribute(from, "saturate");  // of 8-bit floats
  REQUIRE(integer_attribute(from, "precision", 0) <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
          "its precision is not float32");
  add_quantise(from, input_at(from, 0), input_at(from, 1), input_at(from, 2), read_axis(from));
}

void read_dequantise(reader* from) {
  add_dequantise(from, input_at(from, 0), input_at(from, 1), input_at(from, 2), read_axis(from));
}

static kiln_status run_quantiser(const step* self, const run_state* state) {
  const quantiser* own = &self->node->quantiser;
#define ARGUMENTS(kind)                                                         \
  &(kind) {                                                                     \
    .size = sizeof(kind), .type = own->type, .outer = self->spans.outer,        \
    .channels = self->spans.channels, .inner = self->spans.inner,               \
    .input = address_of(state, &self->inputs[0]), .scale = own->scales,         \
    .zero_point = own->zero_points, .output = address_of(state, &self->output), \
    .threads = state->threads                                                   \
  }
  return self->node->operation == OP_QUANTISE
             ? kiln_quantise(NULL, ARGUMENTS(kiln_quantise_args))
             : kiln_dequantise(NULL, ARGUMENTS(kiln_dequantise_args));
#undef ARGUMENTS
}

void lower_quantiser(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  if (is_integer(each->inputs[0])) {
    const tensor floats = new_known(planning, &input, dense_layout());
    dequantise_constant(each, floats.storage->known);
    set_output_view(planning, 0, floats);
    return;
  }
  layout order = layout_of(&input);
  order.row_axes = 0;
  spans sizes = {1, 1, count_of(&input)};
  if (each->quantiser.channels > 1)
    sizes = spans_around(&input, order, axis_in(each->axis, input.rank));
  REQUIRE(sizes.channels == each->quantiser.channels, "its %zu scales do not fit shape %s",
          each->quantiser.channels, text_of(&input).text);
  emit(planning, (step){.run = run_quantiser,
                        .inputs = {input_in_layout(planning, 0, order)},
                        .output = new_output(planning, &input, order),
                        .spans = sizes});
}
