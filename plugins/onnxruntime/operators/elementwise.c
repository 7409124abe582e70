// Activations, and arithmetic with broadcasting. On bytes an activation is a lookup.
#include <float.h>
#include <kiln/i8_elementwise.h>
#include <math.h>

#include "graph/chain.h"
#include "graph/quantised.h"
#include "operators/operators.h"

value* add_activation(reader* from, value* input, kiln_activation function) {
  REQUIRE(function.op == KILN_CLAMP || (isfinite(function.alpha) && isfinite(function.beta)),
          "its parameters are not finite");
  node* added = ADD_NODE(from, OP_ACTIVATE, input);
  added->activations = chain_of(function);
  added->outputs[0]->least_rank = input->least_rank;
  return added->outputs[0];
}

void read_unary(reader* from) {
  kiln_activation function = {(kiln_unary_op)from->variant};
  if (function.op == KILN_LEAKY_RELU) {
    function.alpha = float_attribute(from, "alpha", 0.01f);
  } else if (function.op == KILN_HARD_SIGMOID) {
    function.alpha = float_attribute(from, "alpha", 0.2f);
    function.beta = float_attribute(from, "beta", 0.5f);
  } else if (choice_attribute(from, "approximate", (const char*[]){"none", "tanh", NULL})) {
    function.op = KILN_GELU_TANH;
  }
  add_activation(from, input_at(from, 0), function);
}

void read_relu(reader* from) {
  add_activation(from, input_at(from, 0), (kiln_activation){KILN_CLAMP, 0, INFINITY});
}
void read_negation(reader* from) { add_activation(from, input_at(from, 0), times(-1)); }

void read_reciprocal(reader* from) {
  add_binary(from, KILN_DIVIDE, add_float(from->graph, 1), input_at(from, 0));
}

// With constant bounds, simplify() makes one clamp of these two.
void read_clip(reader* from) {
  value *lowest = input_at(from, 1), *highest = input_at(from, 2);
  if (lowest == NULL) lowest = add_float(from->graph, float_attribute(from, "min", -FLT_MAX));
  if (highest == NULL) highest = add_float(from->graph, float_attribute(from, "max", FLT_MAX));
  REQUIRE(
      lowest->rank <= from->inputs[0]->least_rank && highest->rank <= from->inputs[0]->least_rank,
      "its bounds are not scalars");
  add_binary(from, KILN_MINIMUM, add_binary(from, KILN_MAXIMUM, input_at(from, 0), lowest),
             highest);
}

// Sum, Min and Max take any number of inputs.
void read_binary(reader* from) {
  if (from->input_count == 1) read_identity(from);
  value* result = input_at(from, 0);
  for (size_t i = 1; i < from->input_count; i++) {
    value* operand = from->inputs[i];
    if (from->variant == KILN_POWER && is_integer(operand) && operand->is_constant &&
        operand->rank == 0) {
      operand = add_float(from->graph, (float)*(const int64_t*)operand->data);
    }
    result = add_binary(from, (kiln_binary_op)from->variant, result, operand);
  }
}

static kiln_status run_activate(const step* self, const run_state* state) {
  const tensor *input = &self->inputs[0], *output = &self->output;
  const size_t rows = span_of(output, self->order, 0, self->order.row_axes);
  return kiln_f32_activate(
      NULL, &(kiln_f32_activate_args){.size = sizeof(kiln_f32_activate_args),
                                      .activations = activations_of(&self->activations),
                                      .rows = rows,
                                      .length = count_of(output) / rows,
                                      .input = address_of(state, input),
                                      .output = address_of(state, output),
                                      .input_stride = row_stride(input, self->order),
                                      .output_stride = row_stride(output, self->order),
                                      .threads = state->threads});
}

static kiln_status run_lookup(const step* self, const run_state* state) {
  const tensor *input = &self->inputs[0], *output = &self->output;
  const size_t rows = span_of(output, self->order, 0, self->order.row_axes);
  return kiln_i8_lookup(NULL,
                        &(kiln_i8_lookup_args){.size = sizeof(kiln_i8_lookup_args),
                                               .bytes = self->node->map->bytes,
                                               .rows = rows,
                                               .length = count_of(output) / rows,
                                               .input = address_of(state, input),
                                               .output = address_of(state, output),
                                               .input_stride = row_stride(input, self->order),
                                               .output_stride = row_stride(output, self->order),
                                               .threads = state->threads});
}

// Finds a way to see both as matrices with the same rows, which are as long as can be.
static bool as_matrices(const tensor* a, const tensor* b, layout* order) {
  *order = layout_of(b);
  for (order->row_axes = 0; order->row_axes <= b->rank; order->row_axes++) {
    if (row_stride(a, *order) && row_stride(b, *order)) return true;
  }
  return false;
}

static void emit_unary(planner* planning, step_function run, bool is_identity) {
  tensor input = input_tensor(planning, 0);
  if (is_identity) {
    set_output_view(planning, 0, input);
    return;
  }
  const tensor output = new_output(planning, &input, layout_of(&input));
  layout order;
  if (!as_matrices(&input, &output, &order)) {
    emit_copy(planning, input, output);
    input = output;
    as_matrices(&input, &output, &order);
  }
  emit(planning, (step){.run = run,
                        .inputs = {input},
                        .output = output,
                        .works_in_place = true,
                        .activations = planning->node->activations,
                        .order = order});
}

void lower_activate(planner* planning, node* each) {
  emit_unary(planning, run_activate, each->activations.count == 0);
}

void lower_lookup(planner* planning, node* each) {
  emit_unary(planning, run_lookup, is_identity_map(each->map));
}

static kiln_status run_binary(const step* self, const run_state* state) {
  return kiln_f32_broadcast(
      NULL, &(kiln_f32_broadcast_args){.size = sizeof(kiln_f32_broadcast_args),
                                       .op = self->binary,
                                       .a = address_of(state, &self->inputs[0]),
                                       .b = address_of(state, &self->inputs[1]),
                                       .a_shape = kiln_shape_of(&self->inputs[0]),
                                       .b_shape = kiln_shape_of(&self->inputs[1]),
                                       .output = address_of(state, &self->output),
                                       .output_strides = self->output.strides,
                                       .activations = activations_of(&self->activations),
                                       .threads = state->threads});
}

static kiln_status run_byte_binary(const step* self, const run_state* state) {
  return kiln_i8_broadcast(
      NULL, &(kiln_i8_broadcast_args){.size = sizeof(kiln_i8_broadcast_args),
                                      .op = self->binary,
                                      .a = address_of(state, &self->inputs[0]),
                                      .b = address_of(state, &self->inputs[1]),
                                      .a_shape = kiln_shape_of(&self->inputs[0]),
                                      .b_shape = kiln_shape_of(&self->inputs[1]),
                                      .output = address_of(state, &self->output),
                                      .output_strides = self->output.strides,
                                      .a_quantisation = self->node->quantised.inputs[0],
                                      .b_quantisation = self->node->quantised.inputs[1],
                                      .output_quantisation = self->node->quantised.output,
                                      .clamp = &self->node->quantised.clamp,
                                      .threads = state->threads});
}

// The axis along which its elements are neighbours.
static size_t innermost_axis(const tensor* of) {
  const layout order = layout_of(of);
  size_t place = of->rank;
  while (place > 0 && of->sizes[order.axes[place - 1]] == 1) place--;
  return place > 0 ? order.axes[place - 1] : 0;
}

// An operand as large as the output that lies across it is transposed first: a copy does that in
// blocks, where arithmetic would gather single elements.
static tensor along(planner* planning, tensor operand, const tensor* output) {
  if (!same_sizes(&operand, output) || innermost_axis(&operand) == innermost_axis(output)) {
    return operand;
  }
  layout order = layout_of(output);
  order.row_axes = 0;
  return in_layout(planning, operand, order);
}

void emit_binary_to(planner* planning, kiln_binary_op op, tensor a, tensor b, chain activations,
                    tensor output) {
  emit(planning, (step){.run = is_bytes(planning->node->outputs[0]) ? run_byte_binary : run_binary,
                        .inputs = {along(planning, a, &output), along(planning, b, &output)},
                        .output = output,
                        .works_in_place = true,
                        .activations = activations,
                        .binary = op});
}

void emit_binary(planner* planning, kiln_binary_op op, tensor a, tensor b, chain activations) {
  const tensor shape = broadcast_shape(&a, &b);
  // The output lies as the larger operand does, or else as the one that Kiln made.
  const bool follows_b =
      count_of(&b) != count_of(&a) ? count_of(&b) > count_of(&a) : a.storage->place != IN_ARENA;
  const tensor leader = broadcast_to(follows_b ? &b : &a, &shape);
  emit_binary_to(planning, op, a, b, activations, new_output(planning, &shape, layout_of(&leader)));
}

void lower_binary(planner* planning, node* each) {
  if (is_integer(each->outputs[0])) {
    lower_integer_binary(planning, each);
    return;
  }
  emit_binary(planning, each->binary, input_tensor(planning, 0), input_tensor(planning, 1),
              each->activations);
}
