// MaxPool and AveragePool.
#include <kiln/i8_pool.h>

#include "graph/quantised.h"
#include "operators/operators.h"

void read_pool(reader* from) {
  const value* kernel = integers_attribute(from, "kernel_shape");
  REQUIRE(kernel != NULL, "it has no kernel_shape");
  node* added = ADD_NODE(from, OP_POOL, input_at(from, 0));
  added->pool.sliding = read_sliding(from, (size_t)element_count(kernel), kernel->data);
  added->pool.pooling = (kiln_pooling)from->variant;
  added->pool.ceil_mode = integer_attribute(from, "ceil_mode", 0) != 0;
  added->pool.count_include_pad = integer_attribute(from, "count_include_pad", 0) != 0;
  added->outputs[0]->least_rank = 2 + added->pool.sliding.axes;
  if (is_bytes(added->inputs[0])) keep_quantisation(added, plain_bytes(added->inputs[0]));
  ignore_attribute(from, "storage_order");  // of the indices, which nothing asked for

  const kiln_window* w = &added->pool.sliding.window;
  const size_t above = w->pad_top > w->pad_bottom ? w->pad_top : w->pad_bottom;
  const size_t beside = w->pad_left > w->pad_right ? w->pad_left : w->pad_right;
  REQUIRE(above < (w->dilation_height > 1 ? 1 : w->kernel_height) &&
              beside < (w->dilation_width > 1 ? 1 : w->kernel_width),
          "a window could hold nothing but padding");
  // ONNX Runtime then takes negative padding, which changes an average's divisor.
  REQUIRE(added->pool.sliding.auto_pad == PADS_GIVEN ||
              (w->stride_height <= w->kernel_height && w->stride_width <= w->kernel_width),
          "it has an auto_pad, and strides beyond its kernel");
}

// ONNX Runtime rounds the number of windows towards zero. So one that outgrows the padded input by
// less than a stride still gives an output, and by less than two gives none. More padding makes it
// fit; this returns true if there is no output.
static bool pad_to_fit(size_t padded, size_t span, size_t stride, bool ceil_mode, size_t* after) {
  if (span <= padded || span - padded >= 2 * stride) return false;
  const bool is_empty = span - padded >= stride;
  if (is_empty || !ceil_mode) *after += span - padded;
  return is_empty;
}

typedef struct {
  kiln_window window;
  bool has_no_rows, has_no_columns;
} fitted_window;

static fitted_window fit_window(const node* of, images sizes) {
  fitted_window fit = {window_for(&of->pool.sliding, sizes.height, sizes.width)};
  kiln_window* w = &fit.window;
  fit.has_no_rows = pad_to_fit(sizes.height + w->pad_top + w->pad_bottom,
                               (w->kernel_height - 1) * w->dilation_height + 1, w->stride_height,
                               of->pool.ceil_mode, &w->pad_bottom);
  fit.has_no_columns = pad_to_fit(sizes.width + w->pad_left + w->pad_right,
                                  (w->kernel_width - 1) * w->dilation_width + 1, w->stride_width,
                                  of->pool.ceil_mode, &w->pad_right);
  return fit;
}

static kiln_f32_pooling_args arguments(const node* of, const tensor* input) {
  const images sizes = images_of(input, of->pool.sliding.axes);
  return (kiln_f32_pooling_args){.size = sizeof(kiln_f32_pooling_args),
                                 .pooling = of->pool.pooling,
                                 .layout = KILN_NHWC,
                                 .batch = sizes.batch,
                                 .height = sizes.height,
                                 .width = sizes.width,
                                 .channels = sizes.channels,
                                 .window = fit_window(of, sizes).window,
                                 .ceil_mode = of->pool.ceil_mode,
                                 .count_include_pad = of->pool.count_include_pad};
}

static kiln_status run_pool(const step* self, const run_state* state) {
  kiln_f32_pooling_args args = arguments(self->node, &self->inputs[0]);
  args.input = address_of(state, &self->inputs[0]);
  args.output = address_of(state, &self->output);
  args.input_channel_stride = row_stride(&self->inputs[0], self->order);
  args.output_channel_stride = row_stride(&self->output, self->order);
  args.threads = state->threads;
  return kiln_f32_pooling(NULL, &args);
}

static kiln_status run_byte_pool(const step* self, const run_state* state) {
  const kiln_f32_pooling_args geometry = arguments(self->node, &self->inputs[0]);
  return kiln_i8_pooling(
      NULL,
      &(kiln_i8_pooling_args){.size = sizeof(kiln_i8_pooling_args),
                              .pooling = geometry.pooling,
                              .batch = geometry.batch,
                              .height = geometry.height,
                              .width = geometry.width,
                              .channels = geometry.channels,
                              .window = geometry.window,
                              .ceil_mode = geometry.ceil_mode,
                              .count_include_pad = geometry.count_include_pad,
                              .input = address_of(state, &self->inputs[0]),
                              .output = address_of(state, &self->output),
                              .input_channel_stride = row_stride(&self->inputs[0], self->order),
                              .output_channel_stride = row_stride(&self->output, self->order),
                              .input_quantisation = self->node->quantised.inputs[0],
                              .output_quantisation = self->node->quantised.output,
                              .threads = state->threads});
}

void lower_pool(planner* planning, node* each) {
  const tensor given = input_tensor(planning, 0);
  const kiln_f32_pooling_args args = arguments(each, &given);
  images sizes = {args.batch, args.channels};
  check_kiln(kiln_f32_pooling_output_size(&args, &sizes.height, &sizes.width));
  const fitted_window fit = fit_window(each, images_of(&given, each->pool.sliding.axes));
  if (fit.has_no_rows) sizes.height = 0;
  if (fit.has_no_columns) sizes.width = 0;
  const tensor shape = image_shape(sizes, each->pool.sliding.axes);
  const layout order = channels_last_layout(shape.rank);
  emit(planning, (step){.run = is_bytes(each->inputs[0]) ? run_byte_pool : run_pool,
                        .inputs = {input_in_layout(planning, 0, order)},
                        .output = new_output(planning, &shape, order),
                        .order = order});
}
