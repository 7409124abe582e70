// MatMul and Gemm: a fully connected layer where the second matrix is a constant.
#include <kiln/matmul.h>

#include "graph/chain.h"
#include "operators/operators.h"

static node* add_product(reader* from, value* a, value* b) {
  REQUIRE(b != NULL, "it lacks an input");
  node* added = ADD_NODE(from, OP_MATMUL, a, b, NULL, NULL);
  const size_t a_rank = added->inputs[0]->least_rank, b_rank = added->inputs[1]->least_rank;
  added->outputs[0]->least_rank = b_rank < 2 ? 0 : a_rank < 2 ? b_rank - 1 : a_rank;
  return added;
}

void read_matmul(reader* from) { add_product(from, input_at(from, 0), input_at(from, 1)); }

static node* add_transposing_product(reader* from, value* a, value* b) {
  node* product = add_product(from, a, b);
  product->matmul.transpose_a = integer_attribute(from, "transA", 0) != 0;
  product->matmul.transpose_b = integer_attribute(from, "transB", 0) != 0;
  return product;
}

static value* scaled(reader* from, value* matrix, const char* attribute) {
  const float factor = float_attribute(from, attribute, 1);
  if (matrix == NULL || factor == 1) return matrix;
  REQUIRE(factor != 0, "its %s is 0", attribute);  // which hides a NaN in ONNX Runtime
  return add_binary(from, KILN_MULTIPLY, matrix, add_float(from->graph, factor));
}

// Spelled out as alpha * (A B) + beta * C, which fold() and fuse() put together again.
void read_gemm(reader* from) {
  value* c = scaled(from, input_at(from, 2), "beta");
  node* product = add_transposing_product(from, input_at(from, 0), input_at(from, 1));
  product->matmul.takes_only_matrices = true;
  product->outputs[0]->least_rank = 2;
  value* result = scaled(from, product->outputs[0], "alpha");
  if (c != NULL) add_binary(from, KILN_ADD, result, c);
}

// The attribute says that the operand's rows are its first axis, ahead of its batches.
static value* with_batches_first(reader* from, size_t index, const char* attribute) {
  value* given = input_at(from, index);
  if (integer_attribute(from, attribute, 0) == 0) return given;
  REQUIRE(given != NULL && given->rank > 2, "it has %s, and an input of unknown rank", attribute);
  int64_t order[KILN_MAX_RANK];
  const size_t last = given->rank - 1;
  for (size_t i = 0; i < last; i++) order[i] = (int64_t)((i + 1) % last);
  order[last] = (int64_t)last;
  node* moved = ADD_NODE(from, OP_TRANSPOSE, given, add_integers(from->graph, order, given->rank));
  moved->outputs[0]->least_rank = given->rank;
  return moved->outputs[0];
}

void read_fused_matmul(reader* from) {
  value* a = with_batches_first(from, 0, "transBatchA");
  value* b = with_batches_first(from, 1, "transBatchB");
  scaled(from, add_transposing_product(from, a, b)->outputs[0], "alpha");
}

static kiln_f32_linear_desc describe(const node* layer, const chain* activations) {
  const value *weights = layer->inputs[LAYER_WEIGHTS], *bias = layer->inputs[LAYER_BIAS];
  const bool inputs_first = !layer->matmul.transpose_b;
  return (kiln_f32_linear_desc){.size = sizeof(kiln_f32_linear_desc),
                                .input_channels = (size_t)weights->sizes[!inputs_first],
                                .output_channels = (size_t)weights->sizes[inputs_first],
                                .inputs_first = inputs_first,
                                .bias = bias != NULL ? bias->data : NULL,
                                .activations = activations_of(activations),
                                .residual_last = layer->residual_last};
}

static void destroy_linear(void* layer) { kiln_f32_linear_destroy(layer); }

static kiln_f32_linear* create(pool* owner, kiln_f32_linear_desc desc, const options* chosen) {
  kiln_f32_linear** created = (void*)pool_hold(owner, destroy_linear);
  kiln_mixed mixed = {sizeof mixed, chosen->precision};
  narrow_weights(&desc, &mixed);
  const kiln_status status = kiln_f32_linear_create_mixed(NULL, &desc, &mixed, created);
  deallocate((void*)mixed.weights);
  check_kiln(status);
  return *created;
}

// 0 if the model does not state them.
static size_t stated_rows(const node* layer, size_t input_channels) {
  const int64_t count = element_count(layer->inputs[LAYER_INPUT]);
  return count > 0 ? (size_t)count / input_channels : 0;
}

static void pack_floats(graph* in, node* each, kiln_f32_linear_desc desc, const options* chosen) {
  FOR_EACH_NODE(other, in) {
    if (other->operation == OP_MATMUL && other->matmul.packed != NULL &&
        other->inputs[LAYER_WEIGHTS] == each->inputs[LAYER_WEIGHTS] &&
        other->matmul.transpose_b == each->matmul.transpose_b) {
      desc.weights_of = other->matmul.packed;
    }
  }
  if (desc.weights_of == NULL) desc.weights = each->inputs[LAYER_WEIGHTS]->data;
  each->matmul.packed = create(&in->memory, desc, chosen);
}

void pack_matmul(graph* in, node* each, const options* chosen) {
  kiln_f32_linear_desc desc = describe(each, &each->activations);
  desc.rows = stated_rows(each, desc.input_channels);
  if (each->product != NULL) {
    pack_byte_linear(in, each, &desc);
  } else {
    pack_floats(in, each, desc, chosen);
  }
  release_input(each, LAYER_WEIGHTS);
}

static kiln_status run_linear(const step* self, const run_state* state) {
  return kiln_f32_linear_run_with(self->linear,
                                  &LINEAR_ARGUMENTS(kiln_f32_linear_args, self, state),
                                  state->arena, state->workspace_bytes);
}

// This size may need other activations over the same packed weights.
static void give_linear(planner* planning, step* added, kiln_f32_linear_desc desc,
                        const chain* activations) {
  if (activations->count != desc.activations.count) {
    desc.weights_of = added->linear;
    desc.activations = activations_of(activations);
    added->linear = create(&planning->plan->memory, desc, planning->options);
  }
  const kiln_f32_linear_args args =
      LINEAR_ARGUMENTS(kiln_f32_linear_args, added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_f32_linear_workspace_size(added->linear, &args, &bytes));
  need_workspace(planning, bytes);
}

static void lower_linear(planner* planning, node* each, tensor a) {
  if (each->matmul.packed == NULL && each->matmul.packed_bytes == NULL) {
    pack_matmul(planning->graph, each, planning->options);
  }
  kiln_f32_linear_desc desc = describe(each, &each->activations);
  const tensor shape = linear_shape(a, desc.input_channels, desc.output_channels);
  const layout order = rows_layout(a.rank);
  a = each->matmul.transpose_a ? in_layout(planning, a, order)
                               : input_in_layout(planning, LAYER_INPUT, order);
  const layer_ending ending = begin_layer(planning, &shape, order);
  step added = {.run = run_linear,
                .inputs = {[LAYER_INPUT] = a, [LAYER_RESIDUAL] = ending.residual},
                .output = ending.output,
                .linear = each->matmul.packed};
  if (each->product != NULL) {
    give_byte_linear(planning, &added, &desc, ending.adds_apart);
  } else {
    give_linear(planning, &added, desc, &ending.activations);
  }
  emit(planning, added);
  finish_layer(planning, &ending);
}

static kiln_f32_matmul_args arguments(const step* self, const run_state* state) {
  const tensor *a = &self->inputs[LAYER_INPUT], *b = &self->inputs[LAYER_WEIGHTS];
  const tensor* residual = &self->inputs[LAYER_RESIDUAL];
  return (kiln_f32_matmul_args){.size = sizeof(kiln_f32_matmul_args),
                                .a = address_of(state, a),
                                .b = address_of(state, b),
                                .a_shape = kiln_shape_of(a),
                                .b_shape = kiln_shape_of(b),
                                .residual = address_of(state, residual),
                                .output = address_of(state, &self->output),
                                .residual_strides = residual->storage ? residual->strides : NULL,
                                .output_strides = self->output.strides,
                                .activations = activations_of(&self->activations),
                                .residual_last = self->node->residual_last,
                                .workspace = state->arena,
                                .workspace_size = state->workspace_bytes,
                                .threads = state->threads};
}

static kiln_status run_matmul(const step* self, const run_state* state) {
  const kiln_f32_matmul_args args = arguments(self, state);
  return kiln_f32_matmul(NULL, &args);
}

static tensor product_shape(const tensor* a, const tensor* b) {
  REQUIRE(a->rank > 0 && b->rank > 0 &&
              a->sizes[a->rank - 1] == b->sizes[b->rank > 1 ? b->rank - 2 : 0],
          "shapes %s and %s cannot be multiplied", text_of(a).text, text_of(b).text);
  tensor a_batches = *a, b_batches = *b;
  a_batches.rank = a->rank > 2 ? a->rank - 2 : 0;
  b_batches.rank = b->rank > 2 ? b->rank - 2 : 0;
  tensor shape = broadcast_shape(&a_batches, &b_batches);
  if (a->rank > 1) append_axis(&shape, a->sizes[a->rank - 2], 0);
  if (b->rank > 1) append_axis(&shape, b->sizes[b->rank - 1], 0);
  return shape;
}

static tensor operand(planner* planning, size_t index, bool is_transposed) {
  const tensor given = input_tensor(planning, index);
  REQUIRE(given.rank == 2 || !planning->node->matmul.takes_only_matrices,
          "an input has shape %s, but must be a matrix", text_of(&given).text);
  return is_transposed && given.rank > 1 ? swapped(given, given.rank - 2, given.rank - 1) : given;
}

void lower_matmul(planner* planning, node* each) {
  const tensor a = operand(planning, LAYER_INPUT, each->matmul.transpose_a);
  if (has_constant_weights(each)) {
    lower_linear(planning, each, a);
    return;
  }
  const tensor b = operand(planning, LAYER_WEIGHTS, each->matmul.transpose_b);
  const tensor shape = product_shape(&a, &b);
  if (each->product != NULL) {
    emit_byte_matmul(planning, &shape);
    return;
  }
  // With a vector on either side, the last axis of the output is not a row of a matrix.
  const layout order = a.rank > 1 && b.rank > 1 ? rows_layout(shape.rank) : dense_layout();
  const layer_ending ending = begin_layer(planning, &shape, order);
  const step added = {.run = run_matmul,
                      .inputs = {a, b, [LAYER_RESIDUAL] = ending.residual},
                      .output = ending.output,
                      .activations = ending.activations,
                      .node = each};
  const kiln_f32_matmul_args args = arguments(&added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_f32_matmul_workspace_size(NULL, &args, &bytes));
  need_workspace(planning, bytes);
  emit(planning, added);
  finish_layer(planning, &ending);
}
