// Depthwise convolution in NHWC. Staging repeats the input's channels if there is a multiplier.
#include "operators/conv/f32/methods.h"

enum { LEAST_PART_PIXELS = 64 };  // with fewer, the edges would be most of a kernel's work

bool kiln_conv_fits_fixed_depthwise(const conv_layer* conv) {
  const conv_axis h = conv->horizontal;
  return h.dilation == 1 && kiln_max(h.pad_before, h.pad_after) <= h.kernel / 2;
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const conv_axis h = conv->horizontal;
  const bool regular = kiln_conv_fits_fixed_depthwise(conv);
  const void* kernel =
      kiln_select_f32_dwconv_hwc(table, regular ? h.kernel : 0, regular ? h.stride : 0,
                                 conv->output_channels, conv->planned_rows, conv->planned_columns);
  conv->pack = (const kiln_kernel*)kiln_select_f32_pack(table, conv->output_channels, 1);
  if (!kiln_conv_use(conv, kernel, tuned) || conv->pack == NULL) return KILN_UNSUPPORTED;
  const size_t panel = conv->kernels[0]->tile_columns;
  conv->channel_unit = panel;
  while (conv->channel_unit % KILN_LINE_FLOATS != 0)
    conv->channel_unit += panel;  // for threads, whole lines
  conv->repeats = conv->group_outputs;
  conv->plan.packed_bytes =
      kiln_times3(kiln_round_up(conv->output_channels, panel), conv->taps, sizeof(float));
  return KILN_OK;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  kiln_conv_pack(conv, weights, conv->output_channels, conv->taps, 1,
                 conv->kernels[0]->tile_columns, conv->packed);
  return KILN_OK;
}

static void convolve(const conv_layer* conv, const conv_region* region, void* scratch) {
  (void)scratch;
  const conv_fusion fusion = kiln_conv_fusion(conv, region);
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
      .input = (const float*)region->input + region->first_channel,
      .input_row_stride = region->input_strides.row,
      .input_pixel_stride = region->input_strides.pixel,
      .packed = (const float*)conv->packed + region->first_channel * conv->taps,
      .bias = conv_bias(conv, region->first_channel),
      .residual = fusion.residual,
      .output = region->output,
      .output_row_stride = region->output_strides.row,
      .output_pixel_stride = region->output_strides.pixel,
      .clamp = fusion.clamp});
  if (fusion.has_pass) kiln_conv_finish_all(conv, region);
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  if (!kiln_conv_fusion(conv, region).has_pass) {
    convolve(conv, region, scratch);
    return;
  }
  const size_t pixels = kiln_max(conv_pass_floats(conv) / region->channels, LEAST_PART_PIXELS);
  const size_t columns = kiln_min(region->columns.outputs, pixels);
  kiln_conv_for_each_part(conv, region, (conv_box){pixels / columns, columns, region->channels},
                          convolve, scratch);
}

const conv_method kiln_conv_depthwise = {"depthwise", KILN_NHWC, prepare, pack, run};
