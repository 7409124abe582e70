// The convolutions that have kernels of their own in NCHW: pointwise, and common depthwise ones.
#include "operators/conv/f32/methods.h"

// The outputs that a depthwise layer holds back at once, to add a residual to them.
enum { HELD_FLOATS = 4096, HELD_COLUMNS = 256 };

enum { LEAST_PASS_PIXELS = 128 };  // shorter rows would slow a pointwise layer's second pass

static kiln_status prepare_copy(conv_layer* conv, const kiln_table* table) {
  conv->pack =
      (const kiln_kernel*)kiln_select_f32_pack(table, conv->output_channels, conv->group_inputs);
  conv->channel_unit = conv->groups == 1 ? conv->kernels[0]->tile_rows : conv->group_outputs;
  conv->plan.packed_bytes = conv->output_channels * conv->group_inputs * conv->taps * sizeof(float);
  return conv->pack != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// Panels of one column are a plain copy, with subnormal weights flushed.
static kiln_status copy_weights(const conv_layer* conv, conv_weights weights) {
  weights.k_stride = 1;
  kiln_conv_pack(conv, weights, conv->output_channels, 1, conv->taps * conv->group_inputs, 1,
                 conv->packed);
  return KILN_OK;
}

// ---- Pointwise: the weights are the broadcast operand, so nothing is transposed.

static kiln_status prepare_pointwise(conv_layer* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const size_t pixels = kiln_times(conv->planned_rows, conv->planned_columns);
  const void* gemm =
      kiln_select_f32_gemm_chw(table, conv->group_outputs, pixels, conv->group_inputs);
  if (!kiln_conv_use(conv, gemm, tuned)) return KILN_UNSUPPORTED;
  conv->column_unit = conv->kernels[0]->tile_columns;
  conv->scratch_bytes = kiln_times3(conv->group_inputs, conv->column_unit, sizeof(float));
  return prepare_copy(conv, table);
}

// Its channels belong to one group.
static void multiply(const conv_layer* conv, const conv_region* part, void* scratch) {
  const kiln_f32_gemm_chw_kernel* gemm = (const kiln_f32_gemm_chw_kernel*)conv->kernels[0];
  const conv_fusion fusion = kiln_conv_fusion(conv, part);
  const size_t k = conv->group_inputs;
  const size_t first_input = part->first_channel / conv->group_outputs * k;
  gemm->run(&(kiln_f32_gemm_chw_kernel_args){
      .m = part->channels,
      .n = part->columns.outputs,
      .k = k,
      .a = (const float*)conv->packed + part->first_channel * k,
      .a_stride = k,
      .b = (const float*)part->input + first_input * part->input_strides.channel,
      .b_stride = part->input_strides.channel,
      .scratch = scratch,
      .bias = conv_bias(conv, part->first_channel),
      .residual = fusion.residual,
      .output = part->output,
      .output_stride = part->output_strides.channel,
      .clamp = fusion.clamp});
  if (fusion.has_pass) kiln_conv_finish_all(conv, part);
}

// run.c presents a pointwise image as one long row.
static void run_pointwise(const conv_layer* conv, const conv_region* region, void* scratch) {
  // Every panel of pixels reads the weights again, so they go in blocks that stay in the cache.
  const size_t cached = conv->cache_bytes / 2 / sizeof(float) / conv->group_inputs;
  const size_t block = kiln_min(kiln_round_up(kiln_max(cached, 64), conv->kernels[0]->tile_rows),
                                conv->group_outputs);
  conv_box box = {1, region->columns.outputs, block};
  if (kiln_conv_fusion(conv, region).has_pass) {
    box.columns = kiln_round_up(kiln_max(conv_pass_floats(conv) / block, LEAST_PASS_PIXELS),
                                conv->column_unit);
  }
  for (size_t c = 0; c < region->channels; c += conv->group_outputs) {
    const conv_region group =
        kiln_conv_part(conv, region, (kiln_range){0, 1}, (kiln_range){0, region->columns.outputs},
                       (kiln_range){c, kiln_min(conv->group_outputs, region->channels - c)});
    kiln_conv_for_each_part(conv, &group, box, multiply, scratch);
  }
}

const conv_method kiln_conv_planar_pointwise = {"planar pointwise", KILN_NCHW, prepare_pointwise,
                                                copy_weights, run_pointwise};

// ---- Depthwise

bool kiln_conv_fits_planar_depthwise(const conv_layer* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t most_pad =
      kiln_max(kiln_max(v.pad_before, v.pad_after), kiln_max(h.pad_before, h.pad_after));
  return (v.kernel == 3 || v.kernel == 5) && h.kernel == v.kernel && v.stride <= 2 &&
         h.stride == v.stride && v.dilation == 1 && h.dilation == 1 && most_pad <= v.kernel / 2;
}

static kiln_status prepare_depthwise(conv_layer* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const void* kernel =
      kiln_select_f32_dwconv_chw(table, conv->vertical.kernel, conv->vertical.stride,
                                 conv->output_channels, conv->planned_rows, conv->planned_columns);
  conv->add = (const kiln_kernel*)kiln_select_f32_binary(table, KILN_ADD, false, conv->planned_rows,
                                                         conv->planned_columns);
  if (!kiln_conv_use(conv, kernel, tuned) || conv->add == NULL) return KILN_UNSUPPORTED;
  conv->planes_apart = true;
  conv->scratch_bytes = HELD_FLOATS * sizeof(float);
  return prepare_copy(conv, table);
}

// Without a multiplier all the planes are one call; with one, each input plane is.
static void convolve_planes(const conv_layer* conv, const conv_region* region, kiln_clamp clamp) {
  const kiln_f32_dwconv_chw_kernel* kernel = (const kiln_f32_dwconv_chw_kernel*)conv->kernels[0];
  const size_t multiplier = conv->group_outputs;
  for (size_t c = 0; c < region->channels;) {
    const size_t channel = region->first_channel + c;
    const size_t count = multiplier == 1
                             ? region->channels
                             : kiln_min(multiplier - channel % multiplier, region->channels - c);
    kernel->run(&(kiln_f32_dwconv_chw_kernel_args){
        .channels = count,
        .input_height = region->rows.inputs,
        .input_width = region->columns.inputs,
        .output_height = region->rows.outputs,
        .output_width = region->columns.outputs,
        .pad_top = region->rows.pad,
        .pad_left = region->columns.pad,
        .input = (const float*)region->input + channel / multiplier * region->input_strides.channel,
        .input_plane_stride = multiplier == 1 ? region->input_strides.channel : 0,
        .input_row_stride = region->input_strides.row,
        .weights = (const float*)conv->packed + channel * conv->taps,
        .bias = conv_bias(conv, channel),
        .output = (float*)region->output + c * region->output_strides.channel,
        .output_plane_stride = region->output_strides.channel,
        .output_row_stride = region->output_strides.row,
        .clamp = clamp});
    c += count;
  }
}

// The kernels write some outputs twice, so they cannot add a residual that is the output itself.
static void convolve_and_add(const conv_layer* conv, const conv_region* piece, conv_fusion fusion,
                             float* sums) {
  const size_t width = piece->columns.outputs;
  const size_t plane = piece->rows.outputs * width;
  conv_region unfinished = *piece;
  unfinished.output = sums;
  unfinished.output_strides = (conv_strides){width, 1, plane};
  convolve_planes(conv, &unfinished, CONV_NO_CLAMP);
  const size_t stride = piece->output_strides.row;
  const size_t length = stride == width ? plane : width;
  for (size_t c = 0; c < piece->channels; c++) {
    const size_t at = c * piece->output_strides.channel;
    ((const kiln_f32_binary_kernel*)conv->add)
        ->run(&(kiln_f32_binary_kernel_args){plane / length, length, sums + c * plane,
                                             fusion.residual + at, (float*)piece->output + at,
                                             width, stride, stride, fusion.clamp});
  }
}

static void convolve_piece(const conv_layer* conv, const conv_region* piece, void* scratch) {
  const conv_fusion fusion = kiln_conv_fusion(conv, piece);
  if (fusion.residual != NULL) {
    convolve_and_add(conv, piece, fusion, scratch);
  } else {
    convolve_planes(conv, piece, fusion.clamp);
  }
  if (fusion.has_pass) kiln_conv_finish_all(conv, piece);
}

static void run_depthwise(const conv_layer* conv, const conv_region* region, void* scratch) {
  const conv_fusion fusion = kiln_conv_fusion(conv, region);
  if (fusion.residual == NULL && !fusion.has_pass) {
    convolve_planes(conv, region, fusion.clamp);
    return;
  }
  // A call of the kernel works out the edges once for all its planes, so pieces should be large.
  const bool holds = fusion.residual != NULL;
  const size_t floats = holds ? HELD_FLOATS : kiln_max(4 * conv_pass_floats(conv), HELD_FLOATS);
  const size_t columns = kiln_min(region->columns.outputs, holds ? HELD_COLUMNS : HELD_FLOATS);
  const size_t rows = kiln_min(region->rows.outputs, floats / columns);
  kiln_conv_for_each_part(conv, region, (conv_box){rows, columns, floats / (rows * columns)},
                          convolve_piece, scratch);
}

const conv_method kiln_conv_planar_depthwise = {"planar depthwise", KILN_NCHW, prepare_depthwise,
                                                copy_weights, run_depthwise};
