// The calls of a matrix product on bytes. matmul.c works out its shapes.
#include "operators/byte_layer.h"
#include "operators/operators.h"

static void destroy_linear(void* layer) { kiln_i8_linear_destroy(layer); }

// The first operator packs the weights, and any later one shares them.
static kiln_i8_linear* create(pool* owner, const node* layer, const kiln_f32_linear_desc* geometry,
                              bool adds_apart) {
  const kiln_i8_linear* packed = layer->matmul.packed_bytes;
  const kiln_i8_linear_desc desc = {
      .size = sizeof desc,
      .rows = geometry->rows,
      .input_channels = geometry->input_channels,
      .output_channels = geometry->output_channels,
      .weights = packed == NULL ? layer->inputs[LAYER_WEIGHTS]->data : NULL,
      .inputs_first = geometry->inputs_first,
      .weights_of = packed,
      .product = whole_product(owner, layer, adds_apart)};
  kiln_i8_linear** created = (void*)pool_hold(owner, destroy_linear);
  check_kiln(kiln_i8_linear_create(NULL, &desc, created));
  return *created;
}

void pack_byte_linear(graph* in, node* layer, const kiln_f32_linear_desc* geometry) {
  layer->matmul.packed_bytes = create(&in->memory, layer, geometry, false);
}

static kiln_i8_linear_args arguments(const step* self, const run_state* state) {
  kiln_i8_linear_args args = LINEAR_ARGUMENTS(kiln_i8_linear_args, self, state);
  args.workspace = state->arena;
  args.workspace_size = state->workspace_bytes;
  return args;
}

static kiln_status run_packed(const step* self, const run_state* state) {
  const kiln_i8_linear_args args = arguments(self, state);
  return kiln_i8_linear_run(self->byte_linear, &args);
}

void give_byte_linear(planner* planning, step* added, const kiln_f32_linear_desc* geometry,
                      bool adds_apart) {
  const node* layer = planning->node;
  added->run = run_packed;
  added->byte_linear = adds_apart ? create(&planning->plan->memory, layer, geometry, true)
                                  : layer->matmul.packed_bytes;
  const kiln_i8_linear_args args = arguments(added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_i8_linear_workspace_size(added->byte_linear, &args, &bytes));
  need_workspace(planning, bytes);
}

// One of the matrices that the last two axes form, counting along the others.
static tensor matrix_at(const tensor* of, size_t index) {
  tensor matrix = *of;
  for (size_t axis = 0; axis + 2 < of->rank; axis++) {
    matrix = sliced(matrix, axis, index % of->sizes[axis], 1);
    index /= of->sizes[axis];
  }
  return matrix;
}

// Packs each matrix of the second input as a layer's weights. It lies dense, either way round.
static kiln_status run_unpacked(const step* self, const run_state* state) {
  const size_t rank = self->output.rank;
  kiln_status status = KILN_OK;
  for (size_t i = 0; status == KILN_OK && i < span_of(&self->output, dense_layout(), 0, rank - 2);
       i++) {
    const tensor b = matrix_at(&self->inputs[LAYER_WEIGHTS], i);
    const step one = {.inputs = {matrix_at(&self->inputs[LAYER_INPUT], i)},
                      .output = matrix_at(&self->output, i)};
    const kiln_i8_linear_args args = LINEAR_ARGUMENTS(kiln_i8_linear_args, &one, state);
    const kiln_i8_linear_desc desc = {.size = sizeof desc,
                                      .rows = args.rows,
                                      .input_channels = b.sizes[rank - 2],
                                      .output_channels = b.sizes[rank - 1],
                                      .weights = address_of(state, &b),
                                      .inputs_first = row_stride(&b, dense_layout()) != 0,
                                      .product = self->node->product};
    kiln_i8_linear* layer;
    status = kiln_i8_linear_create(NULL, &desc, &layer);
    if (status != KILN_OK) break;
    status = kiln_i8_linear_run(layer, &args);
    kiln_i8_linear_destroy(layer);
  }
  return status;
}

// The operand with the leading axes of the output.
static tensor repeated(tensor operand, tensor shape) {
  shape.sizes[shape.rank - 2] = operand.sizes[operand.rank - 2];
  shape.sizes[shape.rank - 1] = operand.sizes[operand.rank - 1];
  return broadcast_to(&operand, &shape);
}

void emit_byte_matmul(planner* planning, const tensor* shape) {
  const tensor given = input_tensor(planning, LAYER_WEIGHTS);
  // Attention's keys come transposed, and are packed as they lie.
  layout order = dense_layout();
  if (given.strides[given.rank - 2] == 1) order = with_innermost(order, given.rank, given.rank - 2);
  order.row_axes = 0;
  const tensor a =
      input_in_layout(planning, LAYER_INPUT, rows_layout(input_tensor(planning, LAYER_INPUT).rank));
  const tensor b = input_in_layout(planning, LAYER_WEIGHTS, order);
  emit(planning, (step){.run = run_unpacked,
                        .inputs = {repeated(a, *shape), repeated(b, *shape)},
                        .output = new_output(planning, shape, rows_layout(shape->rank))});
}
