// Resize and Upsample.
#include <kiln/i8_resize.h>
#include <math.h>

#include "graph/quantised.h"
#include "operators/operators.h"

enum { SCALES = 1, SIZES, AXES };

void read_resize(reader* from) {
  const bool is_old = from->opset < 11;
  value* scales = floats_attribute(from, "scales");
  if (scales == NULL) scales = setting_at(from, is_old ? 1 : 2);
  node* added = ADD_NODE(from, OP_RESIZE, input_at(from, 0), scales, setting_at(from, 3),
                         integers_attribute(from, "axes"));
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
  if (is_bytes(added->inputs[0])) keep_quantisation(added, plain_bytes(added->inputs[0]));
  added->resize.before_opset_11 = is_old;
  added->resize.mode =
      (kiln_resize_mode)choice_attribute(from, "mode", (const char*[]){"nearest", "linear", NULL});
  added->resize.coordinates = (kiln_resize_coordinates)choice_attribute(
      from, "coordinate_transformation_mode",
      (const char*[]){"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", NULL});
  added->resize.rounding = (kiln_resize_rounding)choice_attribute(
      from, "nearest_mode",
      (const char*[]){"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL});
  if (is_old) added->resize.coordinates = KILN_ASYMMETRIC;
  choice_attribute(from, "keep_aspect_ratio_policy", (const char*[]){"stretch", NULL});
  REQUIRE(integer_attribute(from, "antialias", 0) == 0, "it is antialiased");
  REQUIRE(integer_attribute(from, "exclude_outside", 0) == 0, "it has exclude_outside");
  ignore_attribute(from, "cubic_coeff_a");
  ignore_attribute(from, "extrapolation_value");
}

static kiln_resize_rounding rounding_of(const step* self) {
  if (!self->node->resize.before_opset_11) return self->node->resize.rounding;
  return self->scales.height < 1 || self->scales.width < 1 ? KILN_ROUND_CEIL : KILN_ROUND_FLOOR;
}

// Here and below, both tensors have the axes [batch][channels][height][width].
static kiln_status run_byte_resize(const step* self, const run_state* state) {
  const tensor *input = &self->inputs[0], *output = &self->output;
  return kiln_i8_resize2d(
      NULL,
      &(kiln_i8_resize2d_args){.size = sizeof(kiln_i8_resize2d_args),
                               .mode = self->node->resize.mode,
                               .coordinates = self->node->resize.coordinates,
                               .rounding = rounding_of(self),
                               .batch = input->sizes[0],
                               .channels = input->sizes[1],
                               .height = input->sizes[2],
                               .width = input->sizes[3],
                               .output_height = output->sizes[2],
                               .output_width = output->sizes[3],
                               .scale_height = self->scales.height,
                               .scale_width = self->scales.width,
                               .input = address_of(state, input),
                               .output = address_of(state, output),
                               .input_channel_stride = row_stride(input, channels_last_layout(4)),
                               .output_channel_stride = row_stride(output, channels_last_layout(4)),
                               .input_quantisation = self->node->quantised.output,
                               .output_quantisation = self->node->quantised.output,
                               .threads = state->threads});
}

static kiln_status run_resize(const step* self, const run_state* state) {
  const tensor *input = &self->inputs[0], *output = &self->output;
  const node* resize = self->node;
  if (is_bytes(resize->inputs[0])) return run_byte_resize(self, state);
  const layout channels_last = channels_last_layout(4);
  const size_t input_stride = row_stride(input, channels_last);
  const size_t output_stride = row_stride(output, channels_last);
  const bool is_nhwc = input_stride != 0 && output_stride != 0;
  return kiln_f32_resize2d(
      NULL, &(kiln_f32_resize2d_args){.size = sizeof(kiln_f32_resize2d_args),
                                      .mode = resize->resize.mode,
                                      .coordinates = resize->resize.coordinates,
                                      .rounding = rounding_of(self),
                                      .layout = is_nhwc ? KILN_NHWC : KILN_NCHW,
                                      .batch = input->sizes[0],
                                      .channels = input->sizes[1],
                                      .height = input->sizes[2],
                                      .width = input->sizes[3],
                                      .output_height = output->sizes[2],
                                      .output_width = output->sizes[3],
                                      .scale_height = self->scales.height,
                                      .scale_width = self->scales.width,
                                      .input = address_of(state, input),
                                      .output = address_of(state, output),
                                      .input_channel_stride = is_nhwc ? input_stride : 0,
                                      .output_channel_stride = is_nhwc ? output_stride : 0,
                                      .threads = state->threads});
}

// The output's shape, and the scale of each axis, from whichever of the two the node gives.
static tensor resized_shape(planner* planning, const tensor* input, float* scales) {
  const tensor given_scales = input_tensor(planning, SCALES);
  const integers sizes = input_integers(planning, SIZES), axes = input_integers(planning, AXES);
  const size_t scale_count = given_scales.storage != NULL ? count_of(&given_scales) : 0;
  const size_t count = axes.count > 0 ? axes.count : input->rank;
  REQUIRE(scale_count + sizes.count == count && scale_count * sizes.count == 0,
          "it needs either %zu scales or %zu sizes", count, count);
  tensor shape = *input;
  for (size_t axis = 0; axis < shape.rank; axis++) scales[axis] = 1;
  for (size_t i = 0; i < count; i++) {
    const size_t axis = axes.count > 0 ? axis_in(axes.at[i], shape.rank) : i;
    const float before = (float)input->sizes[axis];
    if (scale_count > 0) {
      scales[axis] = ((const float*)known_elements(planning, given_scales))[i];
      REQUIRE(scales[axis] > 0 && scales[axis] * before < 0x1p40f, "a scale is %g", scales[axis]);
      shape.sizes[axis] = (size_t)(scales[axis] * before);
    } else {
      REQUIRE(sizes.at[i] >= 0 && (before > 0 || sizes.at[i] == 0), "a size is out of range");
      scales[axis] = before > 0 ? (float)sizes.at[i] / before : 1;
      shape.sizes[axis] = (size_t)sizes.at[i];
    }
  }
  return shape;
}

// [all before the axis][all after it][1][the axis], of a dense tensor.
static tensor around(tensor dense, layout order, size_t axis) {
  const spans sizes = spans_around(&dense, order, axis);
  tensor view = image_shape((images){sizes.outer, sizes.inner, 1, sizes.channels}, 2);
  make_dense(&view, channels_last_layout(4));
  view.storage = dense.storage;
  view.offset = dense.offset;
  return view;
}

// Both modes are separable, so any axes can be resized one after another.
static void resize_each_axis(planner* planning, const tensor* shape, const float* scales) {
  tensor input = input_tensor(planning, 0);
  layout order = layout_of(&input);
  order.row_axes = 0;
  input = input_in_layout(planning, 0, order);
  for (size_t axis = 0; axis < shape->rank; axis++) {
    if (scales[axis] == 1) continue;
    tensor output = input;
    output.sizes[axis] = shape->sizes[axis];
    output = new_temporary(planning, &output, order);
    emit(planning, (step){.run = run_resize,
                          .inputs = {around(input, order, axis)},
                          .output = around(output, order, axis),
                          .scales = {1, scales[axis]}});
    input = output;
  }
  set_output_view(planning, 0, input);
}

void lower_resize(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  float scales[KILN_MAX_RANK];
  const tensor shape = resized_shape(planning, &input, scales);
  // ONNX Runtime leaves an axis whose scale is 1 as it is, whatever the coordinates, and copies a
  // tensor whose shape does not change.
  if (same_sizes(&input, &shape)) {
    set_output_view(planning, 0, input);
    return;
  }
  if (shape.rank != 4 || scales[0] != 1 || scales[1] != 1 || scales[2] == 1 || scales[3] == 1 ||
      (each->resize.before_opset_11 && (scales[2] < 1) != (scales[3] < 1))) {
    resize_each_axis(planning, &shape, scales);
    return;
  }
  const bool stays_planar = !is_bytes(each->inputs[0]) && row_stride(&input, dense_layout()) &&
                            input.sizes[2] * input.sizes[3] > 1;
  const layout order = stays_planar ? dense_layout() : channels_last_layout(4);
  emit(planning, (step){.run = run_resize,
                        .inputs = {input_in_layout(planning, 0, order)},
                        .output = new_output(planning, &shape, order),
                        .scales = {scales[2], scales[3]}});
}
