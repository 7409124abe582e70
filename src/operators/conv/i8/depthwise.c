// Depthwise convolution. Staging repeats the input's channels if there is a multiplier.
//
// At a stride of 1, a dilation of d is d undilated convolutions, each on every d-th input and
// output. So the kernels that are made for one window take dilated layers too.
#include "operators/conv/i8/methods.h"
#include "support/layer.h"

enum {
  LEAST_BAND_ROWS = 8
};  // with fewer, the rows that two bands share would be much of the work

bool kiln_i8_conv_suits_depthwise(const conv_layer* conv) {
  return conv->groups > 1 && conv->group_inputs == 1 && i8_arithmetic_of(conv)->weights_fit_i8;
}

static size_t step_of(conv_axis axis) { return axis.stride == 1 ? axis.dilation : 1; }
static bool can_lose_dilation(conv_axis axis) { return axis.dilation == step_of(axis); }

// A kernel passes over its block once for each few vectors of channels, so the block is a band that
// stays in the level 2 cache.
size_t kiln_i8_depthwise_block(const conv_layer* conv) {
  const size_t pixel_bytes =
      kiln_times3(conv->output_channels, conv->vertical.stride, conv->horizontal.stride);
  const size_t least = kiln_times3(LEAST_BAND_ROWS, step_of(conv->vertical), conv->planned_columns);
  return kiln_min(kiln_max(conv->cache_bytes / 4 / pixel_bytes, least), KILN_LAYER_MAX_BLOCK);
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const conv_axis v = conv->vertical, h = conv->horizontal;
  const bool regular = can_lose_dilation(v) && can_lose_dilation(h) && v.kernel <= h.kernel;
  const size_t channels = conv->output_channels;
  const void* kernel = kiln_select_i8_dwconv(table, regular ? h.kernel : 0, regular ? h.stride : 0,
                                             channels, conv->planned_rows, conv->planned_columns);
  if (!kiln_conv_use(conv, kernel, tuned)) return KILN_UNSUPPORTED;
  // Threads must not share a line, and none may be left with less than a vector of channels.
  const size_t rest = channels % KILN_CACHE_LINE;
  conv->channel_unit =
      rest == 0 || rest >= conv->kernels[0]->tile_columns ? KILN_CACHE_LINE : channels;
  conv->repeats = conv->group_outputs;
  conv->plan.packed_bytes = kiln_times(channels, conv->taps);
  return KILN_OK;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  int8_t* packed = conv->packed;
  for (size_t c = 0; c < conv->output_channels; c++) {
    const size_t first =
        c / conv->group_outputs * weights.group_stride + c % conv->group_outputs * weights.n_stride;
    for (size_t tap = 0; tap < conv->taps; tap++) {
      packed[tap * conv->output_channels + c] =
          (int8_t)i8_weight(conv, weights, c, first + tap * weights.tap_stride);
    }
  }
  return KILN_OK;
}

// Every `step`-th output of an axis, and the inputs that they read.
typedef struct {
  size_t step, first_input, first_output;
  conv_extent extent;
} comb;

static comb comb_of(conv_axis axis, conv_extent whole, size_t first_output) {
  const size_t step = step_of(axis);
  if (step == 1) return (comb){1, 0, 0, whole};
  const size_t first_input = (first_output + step - whole.pad % step) % step;
  const bool has_inputs = first_input < whole.inputs;
  const conv_extent extent = {has_inputs ? kiln_divide_up(whole.inputs - first_input, step) : 0,
                              kiln_divide_up(whole.outputs - first_output, step),
                              (whole.pad + first_input - first_output) / step};
  return (comb){step, has_inputs ? first_input : 0, first_output, extent};
}

static void convolve_combs(const conv_layer* conv, const conv_region* region, comb y, comb x) {
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  const conv_strides in = region->input_strides, out = region->output_strides;
  const size_t channel = region->first_channel;
  const kiln_i8_dwconv_kernel* kernel = (const kiln_i8_dwconv_kernel*)conv->kernels[0];
  kernel->run(&(kiln_i8_dwconv_kernel_args){
      .channels = region->channels,
      .input_height = x.extent.inputs != 0 ? y.extent.inputs : 0,
      .input_width = x.extent.inputs,
      .output_height = y.extent.outputs,
      .output_width = x.extent.outputs,
      .kernel_height = conv->vertical.kernel,
      .kernel_width = conv->horizontal.kernel,
      .stride_height = conv->vertical.stride,
      .stride_width = conv->horizontal.stride,
      .dilation_height = y.step == 1 ? conv->vertical.dilation : 1,
      .dilation_width = x.step == 1 ? conv->horizontal.dilation : 1,
      .pad_top = y.extent.pad,
      .pad_left = x.extent.pad,
      .input = (const char*)region->input + conv_offset(in, y.first_input, x.first_input, channel),
      .input_row_stride = y.step * in.row,
      .input_pixel_stride = x.step * in.pixel,
      .input_type = arithmetic->input.type,
      .input_zero_point = arithmetic->input.zero_point,
      .weights = (const int8_t*)conv->packed + channel,
      .tap_stride = conv->output_channels,
      .bias = arithmetic->bias + channel,
      .scale = arithmetic->scale + channel,
      .output = (char*)region->output + conv_offset(out, y.first_output, x.first_output, 0),
      .output_row_stride = y.step * out.row,
      .output_pixel_stride = x.step * out.pixel,
      .output_zero_point = arithmetic->output.zero_point,
      .clamp = arithmetic->clamp});
}

static void convolve(const conv_layer* conv, const conv_region* region, void* scratch) {
  (void)scratch;
  for (size_t y = 0; y < kiln_min(step_of(conv->vertical), region->rows.outputs); y++) {
    for (size_t x = 0; x < kiln_min(step_of(conv->horizontal), region->columns.outputs); x++) {
      convolve_combs(conv, region, comb_of(conv->vertical, region->rows, y),
                     comb_of(conv->horizontal, region->columns, x));
    }
  }
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  const bool is_one_block = region->rows.outputs * region->columns.outputs <= conv->plan.block;
  if (is_one_block && !i8_has_pass(conv)) {
    convolve(conv, region, scratch);
  } else {
    kiln_i8_conv_run_parts(conv, region, convolve, scratch);
  }
}

const conv_method kiln_i8_conv_depthwise = {"depthwise", KILN_NHWC, prepare, pack, run};
