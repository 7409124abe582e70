// Depthwise convolution in NHWC. Staging repeats the input's channels if there is a multiplier.
#include "operators/conv/conv.h"

static kiln_status prepare(kiln_f32_conv2d* conv, const kiln_table* table,
                           const kiln_kernel* tuned) {
  const conv_axis h = conv->horizontal;
  const bool regular = h.dilation == 1 && kiln_max(h.pad_before, h.pad_after) <= h.kernel / 2;
  const void* kernel =
      kiln_select_f32_dwconv_hwc(table, regular ? h.kernel : 0, regular ? h.stride : 0,
                                 conv->output_channels, conv->planned_rows, conv->planned_columns);
  conv->pack = kiln_select_f32_pack(table, conv->output_channels, 1);
  if (!kiln_conv_use(conv, kernel, tuned) || conv->pack == NULL) return KILN_UNSUPPORTED;
  const size_t panel = conv->kernels[0]->tile_columns;
  conv->channel_unit = panel * KILN_LINE_FLOATS;  // threads must not share a line
  conv->plan.packed_bytes =
      kiln_times3(kiln_round_up(conv->output_channels, panel), conv->taps, sizeof(float));
  return KILN_OK;
}

static void pack(kiln_f32_conv2d* conv, conv_weights weights) {
  conv->pack->run(&(kiln_f32_pack_kernel_args){
      conv->output_channels, conv->taps, 1, weights.values, weights.n_stride, weights.tap_stride,
      weights.k_stride, conv->kernels[0]->tile_columns, conv->packed});
}

static void run(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch) {
  (void)scratch;
  const kiln_f32_dwconv_hwc_kernel* kernel = (const kiln_f32_dwconv_hwc_kernel*)conv->kernels[0];
  kernel->run(&(kiln_f32_dwconv_hwc_kernel_args){
      .channels = region->channels,
      .input_height = region->rows.inputs,
      .input_width = region->columns.inputs,
      .output_height = region->rows.outputs,
      .output_width = region->columns.outputs,
      .kernel_height = conv->vertical.kernel,
      .kernel_width = conv->horizontal.kernel,
      .stride_height = conv->vertical.stride,
      .stride_width = conv->horizontal.stride,
      .dilation_height = conv->vertical.dilation,
      .dilation_width = conv->horizontal.dilation,
      .pad_top = region->rows.pad,
      .pad_left = region->columns.pad,
      .input = region->input + region->first_channel,
      .input_row_stride = region->input_strides.row,
      .input_pixel_stride = region->input_strides.pixel,
      .packed = conv->packed + region->first_channel * conv->taps,
      .bias = conv->bias + region->first_channel,
      .residual = region->residual,
      .output = region->output,
      .output_row_stride = region->output_strides.row,
      .output_pixel_stride = region->output_strides.pixel,
      .clamp = conv->clamp});
}

const conv_method kiln_conv_depthwise = {KILN_NHWC, prepare, pack, run};
