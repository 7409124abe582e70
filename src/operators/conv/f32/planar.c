// The convolutions that have kernels of their own in NCHW: products, and common depthwise ones.
#include <string.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/move.h"
#include "support/error.h"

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

static size_t depth_of(const conv_layer* conv) { return conv->taps * conv->group_inputs; }

static kiln_status prepare_pointwise(conv_layer* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const size_t pixels = kiln_times(conv->planned_rows, conv->planned_columns);
  const void* gemm = kiln_select_f32_gemm_chw(table, conv->group_outputs, pixels, depth_of(conv));
  if (!kiln_conv_use(conv, gemm, tuned)) return KILN_UNSUPPORTED;
  conv->column_unit = conv_panel(conv);
  conv->scratch_bytes = kiln_times3(depth_of(conv), conv_panel(conv), sizeof(float));
  return prepare_copy(conv, table);
}

static const float* input_of_group(const conv_layer* conv, const conv_region* part) {
  const size_t first = part->first_channel / conv->group_outputs * conv->group_inputs;
  return (const float*)part->input + first * part->input_strides.channel;
}

// The part's channels belong to one group, and its rows follow one another in the output.
static void multiply_planes(const conv_layer* conv, const conv_region* part, const float* planes,
                            size_t plane_stride, float* scratch) {
  const kiln_f32_gemm_chw_kernel* gemm = (const kiln_f32_gemm_chw_kernel*)conv->kernels[0];
  const conv_fusion fusion = kiln_conv_fusion(conv, part);
  const size_t k = depth_of(conv);
  gemm->run(
      &(kiln_f32_gemm_chw_kernel_args){.m = part->channels,
                                       .n = part->rows.outputs * part->columns.outputs,
                                       .k = k,
                                       .a = (const float*)conv->packed + part->first_channel * k,
                                       .a_stride = k,
                                       .b = planes,
                                       .b_stride = plane_stride,
                                       .scratch = scratch,
                                       .bias = conv_bias(conv, part->first_channel),
                                       .residual = fusion.residual,
                                       .output = part->output,
                                       .output_stride = part->output_strides.channel,
                                       .clamp = fusion.clamp});
  if (fusion.has_pass) kiln_conv_finish_all(conv, part);
}

static void multiply(const conv_layer* conv, const conv_region* part, void* scratch) {
  multiply_planes(conv, part, input_of_group(conv, part), part->input_strides.channel, scratch);
}

// Every panel of pixels reads the weights again, so they go in blocks that stay in the cache.
static size_t channel_block(const conv_layer* conv) {
  const size_t cached = conv->cache_bytes / 2 / sizeof(float) / depth_of(conv);
  return kiln_min(kiln_round_up(kiln_max(cached, 64), conv->kernels[0]->tile_rows),
                  conv->group_outputs);
}

static void for_each_group(const conv_layer* conv, const conv_region* region, conv_box box,
                           conv_work* work, void* scratch) {
  for (size_t c = 0; c < region->channels; c += conv->group_outputs) {
    const conv_region group =
        kiln_conv_part(conv, region, (kiln_range){0, region->rows.outputs},
                       (kiln_range){0, region->columns.outputs},
                       (kiln_range){c, kiln_min(conv->group_outputs, region->channels - c)});
    kiln_conv_for_each_part(conv, &group, box, work, scratch);
  }
}

// The pixels to make before a second pass.
static size_t pass_pixels(const conv_layer* conv) {
  return kiln_round_up(kiln_max(conv_pass_floats(conv) / channel_block(conv), LEAST_PASS_PIXELS),
                       conv_panel(conv));
}

// run.c presents a pointwise image as one long row.
static void run_pointwise(const conv_layer* conv, const conv_region* region, void* scratch) {
  const bool has_pass = kiln_conv_fusion(conv, region).has_pass;
  const conv_box box = {1, has_pass ? pass_pixels(conv) : region->columns.outputs,
                        channel_block(conv)};
  for_each_group(conv, region, box, multiply, scratch);
}

const conv_method kiln_conv_planar_pointwise = {"planar pointwise", KILN_NCHW, prepare_pointwise,
                                                copy_weights, run_pointwise};

// ---- Unfolded: what each tap meets is copied to planes of its own, which makes the layer
// pointwise. With few inputs and many outputs, that moves less than a change of layout does.

enum { MOST_UNFOLDED_DEPTH = 512, UNFOLDED_FLOATS = 48 << 10 };

bool kiln_conv_suits_unfolded(const conv_layer* conv) {
  return !conv_is_pointwise(conv) && conv->group_outputs >= 4 &&
         conv->taps <= MOST_UNFOLDED_DEPTH / conv->group_inputs;
}

size_t kiln_conv_unfolded_pixels(const conv_layer* conv) {
  return kiln_round_up(kiln_min(kiln_max(UNFOLDED_FLOATS / depth_of(conv), 256), 2048),
                       conv_panel(conv));
}

static kiln_status prepare_unfolded(conv_layer* conv, const kiln_table* table,
                                    const kiln_kernel* tuned) {
  KILN_TRY(prepare_pointwise(conv, table, tuned));
  conv->scratch_bytes +=
      depth_of(conv) * conv_staggered(kiln_conv_unfolded_pixels(conv)) * sizeof(float);
  return KILN_OK;
}

// As [output channel][tap][input channel of the group].
static kiln_status pack_unfolded(const conv_layer* conv, conv_weights weights) {
  kiln_conv_pack(conv, weights, conv->output_channels, conv->taps, conv->group_inputs, 1,
                 conv->packed);
  return KILN_OK;
}

// Clears what lies outside a box of each of a tap's planes.
static void clear_padding(const conv_layer* conv, const conv_region* part, kiln_range ys,
                          kiln_range xs, conv_strides strides, float* planes) {
  const size_t end = ys.first + ys.count;
  for (size_t c = 0; c < conv->group_inputs; c++, planes += strides.channel) {
    if (ys.count != part->rows.outputs) {
      memset(planes, 0, ys.first * strides.row * sizeof(float));
      memset(planes + end * strides.row, 0,
             (part->rows.outputs - end) * strides.row * sizeof(float));
    }
    for (size_t x = 0; x < xs.first; x++) {
      for (size_t y = ys.first; y < end; y++) planes[y * strides.row + x] = 0;
    }
    for (size_t x = xs.first + xs.count; x < strides.row; x++) {
      for (size_t y = ys.first; y < end; y++) planes[y * strides.row + x] = 0;
    }
  }
}

static void unfold_tap(const conv_layer* conv, const conv_region* part, size_t ky, size_t kx,
                       conv_strides to, float* planes) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const kiln_range ys = kiln_conv_outputs_inside(v, part->rows, ky);
  const kiln_range xs = kiln_conv_outputs_inside(h, part->columns, kx);
  if (ys.count == 0 || xs.count == 0) {
    memset(planes, 0, conv->group_inputs * to.channel * sizeof(float));
    return;
  }
  clear_padding(conv, part, ys, xs, to, planes);
  conv_strides from = part->input_strides;
  const size_t first = conv_offset(from, ys.first * v.stride + ky * v.dilation - part->rows.pad,
                                   xs.first * h.stride + kx * h.dilation - part->columns.pad, 0);
  from.row *= v.stride;
  from.pixel *= h.stride;
  kiln_conv_move(conv, (conv_box){ys.count, xs.count, conv->group_inputs, 1},
                 input_of_group(conv, part) + first, from,
                 planes + conv_offset(to, ys.first, xs.first, 0), to);
}

static void unfold_and_multiply(const conv_layer* conv, const conv_region* part, void* scratch) {
  const size_t width = part->columns.outputs;
  const conv_strides strides = {width, 1, conv_staggered(part->rows.outputs * width)};
  float* planes = (float*)scratch + depth_of(conv) * conv_panel(conv);
  for (size_t tap = 0; tap < conv->taps; tap++) {
    unfold_tap(conv, part, tap / conv->horizontal.kernel, tap % conv->horizontal.kernel, strides,
               planes + tap * conv->group_inputs * strides.channel);
  }
  multiply_planes(conv, part, planes, strides.channel, scratch);
}

static void run_unfolded(const conv_layer* conv, const conv_region* region, void* scratch) {
  size_t pixels = kiln_conv_unfolded_pixels(conv);
  if (kiln_conv_fusion(conv, region).has_pass) pixels = kiln_min(pixels, pass_pixels(conv));
  const size_t width = region->columns.outputs;
  const size_t rows = conv_joined_rows(region) > 1 ? kiln_max(pixels / width, 1) : 1;
  for_each_group(conv, region, (conv_box){rows, pixels, channel_block(conv)}, unfold_and_multiply,
                 scratch);
}

const conv_method kiln_conv_unfolded = {"unfolded planes", KILN_NCHW, prepare_unfolded,
                                        pack_unfolded, run_unfolded};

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
