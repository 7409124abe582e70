// Batch, instance, group, layer and RMS normalisation.
#include <kiln/normalise.h>
#include <kiln/scale.h>
#include <math.h>

#include "graph/chain.h"
#include "operators/operators.h"

enum { SCALE = 1, BIAS };
static const float usual_epsilon = 1e-5f;

static void read_epsilon(reader* from, node* added, float otherwise) {
  added->epsilon = float_attribute(from, "epsilon", otherwise);
  REQUIRE(added->epsilon >= 0 && isfinite(added->epsilon), "its epsilon is %g", added->epsilon);
  REQUIRE(integer_attribute(from, "stash_type", 1) == 1, "its stash_type is not float32");
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

static tensor channel_parameter(planner* planning, size_t index, size_t channels) {
  const tensor parameter = input_in_layout(planning, index, dense_layout());
  REQUIRE(parameter.storage != NULL && count_of(&parameter) == channels,
          "the input has %zu channels, but a parameter has shape %s", channels,
          text_of(&parameter).text);
  return parameter;
}

void read_batch_norm(reader* from) {
  REQUIRE(from->input_count == 1 + BATCH_NORM_PARAMETERS, "it lacks an input");
  read_epsilon(from, add_read_node(from, OP_BATCH_NORM, from->input_count, from->inputs),
               usual_epsilon);
  REQUIRE(integer_attribute(from, "training_mode", 0) == 0, "it is in training mode");
  REQUIRE(integer_attribute(from, "spatial", 1) == 1, "it is not spatial");
  ignore_attribute(from, "momentum");
}

void batch_norm_coefficients(const float* const* parameters, float epsilon, size_t channels,
                             float* coefficients) {
  const float *scale = parameters[0], *bias = parameters[1];
  const float *mean = parameters[2], *variance = parameters[3];
  for (size_t c = 0; c < channels; c++) {
    const double factor = scale[c] / sqrt((double)variance[c] + epsilon);
    coefficients[c] = (float)factor;
    coefficients[channels + c] = (float)(bias[c] - mean[c] * factor);
  }
}

static kiln_status run_coefficients(const step* self, const run_state* state) {
  const float* parameters[BATCH_NORM_PARAMETERS];
  for (size_t i = 0; i < BATCH_NORM_PARAMETERS; i++) {
    parameters[i] = address_of(state, &self->inputs[i]);
  }
  batch_norm_coefficients(parameters, self->node->epsilon, self->output.sizes[1],
                          address_of(state, &self->output));
  return KILN_OK;
}

static kiln_status run_batch_norm(const step* self, const run_state* state) {
  const float* coefficients = address_of(state, &self->inputs[1]);
  const kiln_clamp clamp = clamp_of(&self->activations);
  return kiln_f32_scale(NULL,
                        &(kiln_f32_scale_args){.outer = self->spans.outer,
                                               .channels = self->spans.channels,
                                               .inner = self->spans.inner,
                                               .input = address_of(state, &self->inputs[0]),
                                               .scale = coefficients,
                                               .bias = coefficients + self->spans.channels,
                                               .output = address_of(state, &self->output),
                                               .clamp = self->activations.count > 0 ? &clamp : NULL,
                                               .threads = state->threads});
}

void lower_batch_norm(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  layout order = layout_of(&input);
  order.row_axes = 0;
  const spans sizes =
      input.rank > 1 ? spans_around(&input, order, 1) : (spans){count_of(&input), 1, 1};
  step preparing = {.run = run_coefficients};
  bool is_known = true;
  for (size_t i = 0; i < BATCH_NORM_PARAMETERS; i++) {
    preparing.inputs[i] = channel_parameter(planning, 1 + i, sizes.channels);
    is_known &= preparing.inputs[i].storage->place == KNOWN;
  }
  const tensor shape = {.rank = 2, .sizes = {2, sizes.channels}};
  preparing.output = (is_known ? new_known : new_temporary)(planning, &shape, dense_layout());
  emit(planning, preparing);
  emit(planning, (step){.run = run_batch_norm,
                        .inputs = {input_in_layout(planning, 0, order), preparing.output},
                        .output = new_output(planning, &input, order),
                        .works_in_place = true,
                        .activations = each->activations,
                        .spans = sizes});
}

void read_group_norm(reader* from) {
  REQUIRE(!from->variant || from->opset >= 21, "its opset has a scale for each group");
  node* added =
      ADD_NODE(from, OP_GROUP_NORM, input_at(from, 0), input_at(from, SCALE), input_at(from, BIAS));
  read_epsilon(from, added, usual_epsilon);
  const int64_t groups = integer_attribute(from, "num_groups", 0);
  REQUIRE(from->variant ? groups > 0 : groups == 0, "its num_groups is out of range");
  added->groups = (size_t)groups;
}

static kiln_status run_group_norm(const step* self, const run_state* state) {
  const tensor* input = &self->inputs[0];
  const bool is_nhwc = self->order.row_axes > 0;
  return kiln_f32_group_norm(
      NULL, &(kiln_f32_group_norm_args){
                .size = sizeof(kiln_f32_group_norm_args),
                .layout = is_nhwc ? KILN_NHWC : KILN_NCHW,
                .batch = input->sizes[0],
                .channels = input->sizes[1],
                .pixels = span_of(input, dense_layout(), 2, input->rank),
                .groups = self->node->groups,
                .input = address_of(state, input),
                .scale = address_of(state, &self->inputs[SCALE]),
                .bias = address_of(state, &self->inputs[BIAS]),
                .output = address_of(state, &self->output),
                .input_channel_stride = is_nhwc ? row_stride(input, self->order) : 0,
                .output_channel_stride = is_nhwc ? row_stride(&self->output, self->order) : 0,
                .epsilon = self->node->epsilon,
                .activations = activations_of(&self->activations),
                .threads = state->threads});
}

void lower_group_norm(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  REQUIRE(input.rank > 1, "the input has shape %s, which has no channels", text_of(&input).text);
  layout order = channels_last_layout(input.rank);
  if (!row_stride(&input, order)) order = dense_layout();
  emit(planning, (step){.run = run_group_norm,
                        .inputs = {input_in_layout(planning, 0, order),
                                   channel_parameter(planning, SCALE, input.sizes[1]),
                                   channel_parameter(planning, BIAS, input.sizes[1])},
                        .output = new_output(planning, &input, order),
                        .works_in_place = true,
                        .activations = each->activations,
                        .order = order});
}

void add_layer_norm(reader* from, value* input, value* scale, value* bias, float default_epsilon) {
  node* added = ADD_NODE(from, OP_LAYER_NORM, input, scale, bias);
  read_epsilon(from, added, default_epsilon);
  added->layer_norm.rms = from->variant;
  added->axis = integer_attribute(from, "axis", -1);
  const int64_t rank = (int64_t)added->inputs[0]->rank;
  const int64_t row_rank = added->axis < 0 ? -added->axis : rank > 0 ? rank - added->axis : 1;
  for (size_t i = SCALE; i <= BIAS; i++) {
    const value* parameter = added->inputs[i];
    for (int64_t axis = 0; parameter != NULL && axis + row_rank < (int64_t)parameter->rank;
         axis++) {
      REQUIRE(parameter->sizes[axis] == 1, "its scale or bias may differ from row to row");
    }
  }
}

void read_layer_norm(reader* from) {
  add_layer_norm(from, input_at(from, 0), input_at(from, SCALE), input_at(from, BIAS),
                 usual_epsilon);
}

static kiln_status run_layer_norm(const step* self, const run_state* state) {
  const tensor* output = &self->output;
  const size_t rows = span_of(output, self->order, 0, self->order.row_axes);
  return kiln_f32_layer_norm(
      NULL, &(kiln_f32_layer_norm_args){.size = sizeof(kiln_f32_layer_norm_args),
                                        .rms = self->node->layer_norm.rms,
                                        .rows = rows,
                                        .length = count_of(output) / rows,
                                        .input = address_of(state, &self->inputs[0]),
                                        .scale = address_of(state, &self->inputs[SCALE]),
                                        .bias = address_of(state, &self->inputs[BIAS]),
                                        .output = address_of(state, output),
                                        .input_stride = row_stride(&self->inputs[0], self->order),
                                        .output_stride = row_stride(output, self->order),
                                        .epsilon = self->node->epsilon,
                                        .threads = state->threads});
}

// The scale or the bias, with one element for each of a row's.
static tensor row_parameter(planner* planning, size_t index, tensor row) {
  const tensor parameter = input_tensor(planning, index);
  if (parameter.storage == NULL) return parameter;
  return in_layout(planning, broadcast_to(&parameter, &row), dense_layout());
}

void lower_layer_norm(planner* planning, node* each) {
  tensor input = input_tensor(planning, 0);
  const size_t axis = axis_in(each->axis, input.rank);
  layout order = dense_layout();
  order.row_axes = axis;
  if (each->layer_norm.one_axis || axis + 1 == input.rank) {
    order = with_innermost(layout_of(&input), input.rank, axis);
  }
  // A scale that was a Mul of its own may be wider than the rows.
  for (size_t i = SCALE; i <= BIAS; i++) {
    const tensor parameter = input_tensor(planning, i);
    if (parameter.storage == NULL) continue;
    const tensor shape = broadcast_shape(&input, &parameter);
    REQUIRE(shape.rank == input.rank, "the scale or the bias has more axes than the input");
    input = broadcast_to(&input, &shape);
  }
  tensor row = input;
  for (size_t i = 0; i < order.row_axes; i++) row.sizes[order.axes[i]] = 1;
  emit(planning,
       (step){.run = run_layer_norm,
              .inputs = {in_layout(planning, input, order), row_parameter(planning, SCALE, row),
                         row_parameter(planning, BIAS, row)},
              .output = new_output(planning, &input, order),
              .works_in_place = true,
              .order = order});
}
