// Reductions, global pooling and softmax.
#include <kiln/i8_pool.h>
#include <kiln/softmax.h>

#include "operators/operators.h"

void read_reduce(reader* from) {
  node* added = ADD_NODE(from, OP_REDUCE, input_at(from, 0), integers_at(from, "axes", 1));
  added->reduce.reduction = (kiln_reduction)from->variant;
  added->reduce.keep_axes = integer_attribute(from, "keepdims", 1) != 0;
  added->reduce.none_is_identity = integer_attribute(from, "noop_with_empty_axes", 0) != 0;
  if (added->reduce.keep_axes) added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

void read_global_pool(reader* from) {
  node* added = ADD_NODE(from, OP_REDUCE, input_at(from, 0), NULL);
  added->reduce.reduction = (kiln_reduction)from->variant;
  added->reduce.keep_axes = added->reduce.over_pixels = true;
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

static kiln_status run_reduce(const step* self, const run_state* state) {
  return kiln_f32_reduce(NULL, &(kiln_f32_reduce_args){.size = sizeof(kiln_f32_reduce_args),
                                                       .reduction = self->node->reduce.reduction,
                                                       .input = address_of(state, &self->inputs[0]),
                                                       .shape = kiln_shape_of(&self->inputs[0]),
                                                       .axes = self->axes,
                                                       .output = address_of(state, &self->output),
                                                       .threads = state->threads});
}

// The only reduction on bytes. The input is channels-last, and the output dense.
static kiln_status run_byte_mean(const step* self, const run_state* state) {
  const tensor* input = &self->inputs[0];
  return kiln_i8_global_average_pool(
      NULL, &(kiln_i8_global_average_pool_args){
                .size = sizeof(kiln_i8_global_average_pool_args),
                .batch = input->sizes[0],
                .height = 1,
                .width = span_of(input, dense_layout(), 2, input->rank),
                .channels = input->sizes[1],
                .input = address_of(state, input),
                .output = address_of(state, &self->output),
                .input_channel_stride = row_stride(input, channels_last_layout(input->rank)),
                .input_quantisation = self->node->quantised.inputs[0],
                .output_quantisation = self->node->quantised.output,
                .threads = state->threads});
}

// Bit i stands for axis i.
static uint32_t reduced_axes(planner* planning, const node* each, const tensor* input) {
  const uint32_t all = (1u << input->rank) - 1;
  if (each->reduce.over_pixels) {
    REQUIRE(input->rank > 2, "the input has shape %s, but must be images", text_of(input).text);
    return all & ~3u;
  }
  const integers axes = input_integers(planning, 1);
  uint32_t bits = axes.count > 0 || each->reduce.none_is_identity ? 0 : all;
  for (size_t i = 0; i < axes.count; i++) bits |= 1u << axis_in(axes.at[i], input->rank);
  return bits;
}

void lower_reduce(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const uint32_t axes = reduced_axes(planning, each, &input);
  tensor shape = {.rank = 0};
  for (size_t axis = 0; axis < input.rank; axis++) {
    const bool is_reduced = axes >> axis & 1;
    if (!is_reduced || each->reduce.keep_axes) {
      append_axis(&shape, is_reduced ? 1 : input.sizes[axis], 0);
    }
  }
  const tensor output = new_output(planning, &shape, dense_layout());
  if (is_bytes(each->inputs[0])) {
    const tensor pixels = input_in_layout(planning, 0, channels_last_layout(input.rank));
    emit(planning, (step){.run = run_byte_mean, .inputs = {pixels}, .output = output});
    return;
  }
  if (count_of(&input) == 0 && each->reduce.reduction == KILN_REDUCE_MEAN) {
    emit_zeros(planning, output);  // ONNX leaves the mean of nothing open; this is ONNX Runtime's
    return;
  }
  emit(planning, (step){.run = run_reduce, .inputs = {input}, .output = output, .axes = axes});
}

void read_softmax(reader* from) {
  node* added = ADD_NODE(from, OP_SOFTMAX, input_at(from, 0));
  added->softmax_flattens = from->opset < 13;
  added->axis = integer_attribute(from, "axis", added->softmax_flattens ? 1 : -1);
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

static kiln_status run_softmax(const step* self, const run_state* state) {
  return kiln_f32_softmax(NULL,
                          &(kiln_f32_softmax_args){.outer = self->spans.outer,
                                                   .channels = self->spans.channels,
                                                   .inner = self->spans.inner,
                                                   .input = address_of(state, &self->inputs[0]),
                                                   .output = address_of(state, &self->output),
                                                   .threads = state->threads});
}

void lower_softmax(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const size_t axis = axis_in(each->axis, input.rank);
  const bool spans_several = each->softmax_flattens && axis + 1 < input.rank;
  layout order = spans_several ? dense_layout() : layout_of(&input);
  order.row_axes = 0;
  spans sizes = spans_around(&input, order, axis);
  if (spans_several) sizes = (spans){sizes.outer, sizes.channels * sizes.inner, 1};
  emit(planning, (step){.run = run_softmax,
                        .inputs = {input_in_layout(planning, 0, order)},
                        .output = new_output(planning, &input, order),
                        .works_in_place = true,
                        .spans = sizes});
}
