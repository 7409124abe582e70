// The convolutions that have kernels of their own in NCHW: pointwise, and common depthwise ones.
#include "operators/conv/conv.h"

// A residual is added to depthwise results in pieces of this size.
enum { PIECE_FLOATS = 4096, PIECE_COLUMNS = 256 };

static kiln_status prepare_copy(kiln_f32_conv2d* conv, const kiln_table* table) {
  conv->pack = kiln_select_f32_pack(table, conv->output_channels, conv->group_inputs);
  conv->channel_unit = conv->groups == 1 ? conv->kernels[0]->tile_rows : conv->group_outputs;
  conv->plan.packed_bytes = conv->output_channels * conv->group_inputs * conv->taps * sizeof(float);
  return conv->pack != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// ---- Pointwise: the weights are the broadcast operand, so nothing is transposed.

static kiln_status prepare_pointwise(kiln_f32_conv2d* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const size_t pixels = kiln_times(conv->planned_rows, conv->planned_columns);
  const void* gemm =
      kiln_select_f32_gemm_chw(table, conv->group_outputs, pixels, conv->group_inputs);
  if (!kiln_conv_use(conv, gemm, tuned)) return KILN_UNSUPPORTED;
  conv->pixel_unit = conv->kernels[0]->tile_columns;
  conv->scratch_bytes = kiln_times3(conv->group_inputs, conv->pixel_unit, sizeof(float));
  return prepare_copy(conv, table);
}

// Panels of one column are a plain copy, with subnormal weights flushed.
static void pack_pointwise(kiln_f32_conv2d* conv, conv_weights weights) {
  conv->pack->run(&(kiln_f32_pack_kernel_args){conv->output_channels, 1, conv->group_inputs,
                                               weights.values, weights.n_stride, 0, 1, 1,
                                               conv->packed});
}

// run.c presents a pointwise image as one long row.
static void run_pointwise(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch) {
  const kiln_f32_gemm_chw_kernel* gemm = (const kiln_f32_gemm_chw_kernel*)conv->kernels[0];
  const size_t k = conv->group_inputs;
  // Every panel of pixels reads the weights again, so they go in blocks that stay in the cache.
  const size_t block = kiln_round_up(kiln_max(conv->cache_bytes / 2 / sizeof(float) / k, 64),
                                     conv->kernels[0]->tile_rows);
  for (size_t c = 0, m; c < region->channels; c += m) {
    const size_t channel = region->first_channel + c;
    m = kiln_min(kiln_min(block, region->channels - c),
                 conv->group_outputs - channel % conv->group_outputs);
    const size_t at = c * region->output_strides.channel;
    gemm->run(&(kiln_f32_gemm_chw_kernel_args){
        .m = m,
        .n = region->columns.outputs,
        .k = k,
        .a = conv->packed + channel * k,
        .a_stride = k,
        .b = region->input + channel / conv->group_outputs * k * region->input_strides.channel,
        .b_stride = region->input_strides.channel,
        .scratch = scratch,
        .bias = conv->bias + channel,
        .residual = region->residual != NULL ? region->residual + at : NULL,
        .output = region->output + at,
        .output_stride = region->output_strides.channel,
        .clamp = conv->clamp});
  }
}

const conv_method kiln_conv_planar_pointwise = {KILN_NCHW, prepare_pointwise, pack_pointwise,
                                                run_pointwise};

// ---- Depthwise

static kiln_status prepare_depthwise(kiln_f32_conv2d* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const void* kernel =
      kiln_select_f32_dwconv_chw(table, conv->vertical.kernel, conv->vertical.stride,
                                 conv->output_channels, conv->planned_rows, conv->planned_columns);
  conv->add =
      kiln_select_f32_binary(table, KILN_ADD, false, conv->planned_rows, conv->planned_columns);
  if (!kiln_conv_use(conv, kernel, tuned) || conv->add == NULL) return KILN_UNSUPPORTED;
  conv->scratch_bytes = PIECE_FLOATS * sizeof(float);
  return prepare_copy(conv, table);
}

static void pack_depthwise(kiln_f32_conv2d* conv, conv_weights weights) {
  conv->pack->run(&(kiln_f32_pack_kernel_args){conv->output_channels, 1, conv->taps, weights.values,
                                               weights.n_stride, 0, 1, 1, conv->packed});
}

// Without a multiplier all the planes are one call; with one, each input plane is.
static void convolve_planes(const kiln_f32_conv2d* conv, const conv_region* region,
                            kiln_clamp clamp) {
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
        .input = region->input + channel / multiplier * region->input_strides.channel,
        .input_plane_stride = multiplier == 1 ? region->input_strides.channel : 0,
        .input_row_stride = region->input_strides.row,
        .weights = conv->packed + channel * conv->taps,
        .bias = conv->bias + channel,
        .output = region->output + c * region->output_strides.channel,
        .output_plane_stride = region->output_strides.channel,
        .output_row_stride = region->output_strides.row,
        .clamp = clamp});
    c += count;
  }
}

// The kernels write some outputs twice, so they cannot add a residual that is the output itself.
static void convolve_and_add(const kiln_f32_conv2d* conv, const conv_region* piece, float* sums) {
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
    conv->add->run(&(kiln_f32_binary_kernel_args){plane / length, length, sums + c * plane,
                                                  piece->residual + at, piece->output + at, width,
                                                  stride, stride, conv->clamp});
  }
}

static void run_depthwise(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch) {
  if (region->residual == NULL) {
    convolve_planes(conv, region, conv->clamp);
    return;
  }
  const size_t height = region->rows.outputs;
  const size_t width = region->columns.outputs;
  const size_t columns = kiln_min(width, PIECE_COLUMNS);
  const size_t rows = kiln_min(height, PIECE_FLOATS / columns);
  const size_t planes = PIECE_FLOATS / (rows * columns);
  for (size_t c = 0; c < region->channels; c += planes) {
    for (size_t y = 0; y < height; y += rows) {
      for (size_t x = 0; x < width; x += columns) {
        const conv_region piece =
            kiln_conv_part(conv, region, (conv_range){y, kiln_min(rows, height - y)},
                           (conv_range){x, kiln_min(columns, width - x)},
                           (conv_range){c, kiln_min(planes, region->channels - c)});
        convolve_and_add(conv, &piece, scratch);
      }
    }
  }
}

const conv_method kiln_conv_planar_depthwise = {KILN_NCHW, prepare_depthwise, pack_depthwise,
                                                run_depthwise};
