// Direct convolution in NHWC: a GEMM over pixels, which finds its rows through pointers unless the
// convolution is pointwise.
#include "operators/conv/conv.h"

static size_t panel_of(const kiln_f32_conv2d* conv) { return conv->kernels[0]->tile_columns; }

static size_t planned_rows_at_once(const kiln_f32_conv2d* conv) {
  return kiln_min(conv->plan.block, kiln_times(conv->planned_rows, conv->planned_columns));
}

static kiln_status prepare_packing(kiln_f32_conv2d* conv, const kiln_table* table) {
  conv->pack = kiln_select_f32_pack(table, conv->group_outputs, conv->group_inputs);
  conv->channel_unit = conv->groups == 1 ? panel_of(conv) : conv->group_outputs;
  conv->plan.packed_bytes = kiln_times3(kiln_round_up(conv->group_outputs, panel_of(conv)),
                                        conv->taps * conv->input_channels, sizeof(float));
  return conv->pack != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// The packed weights from an output channel on.
static float* weights_from(const kiln_f32_conv2d* conv, size_t channel) {
  const size_t column = conv->groups == 1 ? channel
                                          : channel / conv->group_outputs *
                                                kiln_round_up(conv->group_outputs, panel_of(conv));
  return conv->packed + column * conv->taps * conv->group_inputs;
}

static void pack(kiln_f32_conv2d* conv, conv_weights weights) {
  for (size_t channel = 0; channel < conv->output_channels; channel += conv->group_outputs) {
    conv->pack->run(&(kiln_f32_pack_kernel_args){
        conv->group_outputs, conv->taps, conv->group_inputs,
        weights.values + channel * weights.n_stride, weights.n_stride, weights.tap_stride,
        weights.k_stride, panel_of(conv), weights_from(conv, channel)});
  }
}

typedef void multiply_block(const kiln_f32_conv2d* conv, const conv_region* region, size_t row,
                            conv_range pixels, void* scratch);

// Where rows follow one another in memory, blocks run on from one into the next.
static void for_each_block(const kiln_f32_conv2d* conv, const conv_region* region, bool dense_input,
                           multiply_block* multiply, void* scratch) {
  const size_t width = region->columns.outputs;
  const bool dense =
      dense_input && region->output_strides.row == width * region->output_strides.pixel;
  const size_t rows = dense ? region->rows.outputs : 1;
  const size_t unit = kiln_min(conv->kernels[0]->tile_rows, conv->plan.block);
  const size_t blocks = kiln_divide_up(rows * width, conv->plan.block);
  for (size_t row = 0; row < region->rows.outputs; row += rows) {
    for (size_t block = 0; block < blocks; block++) {
      multiply(conv, region, row, kiln_conv_share(rows * width, unit, blocks, block), scratch);
    }
  }
}

// ---- Pointwise

static kiln_status prepare_pointwise(kiln_f32_conv2d* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  const void* gemm = kiln_select_f32_gemm(table, planned_rows_at_once(conv), conv->group_outputs,
                                          conv->group_inputs);
  return kiln_conv_use(conv, gemm, tuned) ? prepare_packing(conv, table) : KILN_UNSUPPORTED;
}

static void multiply_pixels(const kiln_f32_conv2d* conv, const conv_region* region, size_t row,
                            conv_range pixels, void* scratch) {
  (void)scratch;
  const kiln_f32_gemm_kernel* gemm = (const kiln_f32_gemm_kernel*)conv->kernels[0];
  const size_t n = kiln_min(region->channels, conv->group_outputs);
  const float* input =
      region->input + row * region->input_strides.row + pixels.first * region->input_strides.pixel;
  for (size_t c = 0; c < region->channels; c += n) {
    const size_t channel = region->first_channel + c;
    const size_t at =
        row * region->output_strides.row + pixels.first * region->output_strides.pixel + c;
    gemm->run(&(kiln_f32_gemm_kernel_args){
        .m = pixels.count,
        .n = n,
        .k = conv->group_inputs,
        .a = input + channel / conv->group_outputs * conv->group_inputs,
        .a_stride = region->input_strides.pixel,
        .packed = weights_from(conv, channel),
        .bias = conv->bias + channel,
        .residual = region->residual != NULL ? region->residual + at : NULL,
        .output = region->output + at,
        .output_stride = region->output_strides.pixel,
        .clamp = conv->clamp});
  }
}

static void run_pointwise(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch) {
  const bool dense =
      region->input_strides.row == region->columns.outputs * region->input_strides.pixel;
  for_each_block(conv, region, dense, multiply_pixels, scratch);
}

const conv_method kiln_conv_pointwise = {KILN_NHWC, prepare_pointwise, pack, run_pointwise};

// ---- Indirect

// With few channels, a whole row of the window is one piece: its pixels are next to each other.
static size_t pixels_per_piece(const kiln_f32_conv2d* conv) {
  const bool short_row = conv->input_channels < KILN_LINE_FLOATS &&
                         conv->horizontal.kernel * conv->input_channels <= CONV_SHORT_ROW;
  return short_row && conv->groups == 1 && conv->horizontal.dilation == 1 ? conv->horizontal.kernel
                                                                          : 1;
}

// A share can exceed the block by less than one unit.
static size_t most_pixels(const kiln_f32_conv2d* conv) {
  return conv->plan.block + conv->kernels[0]->tile_rows;
}

static kiln_status prepare_indirect(kiln_f32_conv2d* conv, const kiln_table* table,
                                    const kiln_kernel* tuned) {
  const size_t merged = pixels_per_piece(conv);
  const void* igemm = kiln_select_f32_igemm(table, planned_rows_at_once(conv), conv->group_outputs,
                                            merged * conv->group_inputs);
  if (!kiln_conv_use(conv, igemm, tuned)) return KILN_UNSUPPORTED;
  const size_t patch_bytes = merged > 1 ? merged * conv->input_channels * sizeof(float) : 0;
  conv->scratch_bytes =
      kiln_times3(most_pixels(conv), conv->taps / merged, sizeof(float*) + patch_bytes);
  return prepare_packing(conv, table);
}

typedef struct {
  float* patches;        // room for the pieces that lie partly in the padding
  size_t count, merged;  // pixels in the block, and in a piece
} piece_table;

// A piece that starts at `column`, which wraps round if it is left of the input.
static const float* edge_piece(const kiln_f32_conv2d* conv, const conv_region* region,
                               const float* row, size_t column, piece_table* table) {
  if (table->merged == 1) return conv->zeros;
  const size_t channels = conv->input_channels;
  float* patch = table->patches;
  table->patches += table->merged * channels;
  for (size_t i = 0; i < table->merged; i++) {
    const float* pixel =
        column + i < region->columns.inputs ? row + (column + i) * channels : conv->zeros;
    for (size_t c = 0; c < channels; c++) patch[i * channels + c] = pixel[c];
  }
  return patch;
}

// With three channels this loop is a good part of the layer, so it is kept lean.
static void point_along(const float** pointers, size_t count, const float* first, size_t step) {
  size_t offset = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++, offset += step) pointers[i] = first + offset;
}

// Fills in the pieces of `count` pixels of one output row.
static void point_at_row(const kiln_f32_conv2d* conv, const conv_region* region, size_t y,
                         conv_range xs, const float** pointers, piece_table* table) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t starts =
      region->columns.inputs + 1 - kiln_min(table->merged, region->columns.inputs + 1);
  const size_t step = h.stride * region->input_strides.pixel;
  for (size_t ky = 0; ky < v.kernel; ky++) {
    const size_t input_row = y * v.stride + ky * v.dilation - region->rows.pad;
    for (size_t kx = 0; kx < h.kernel; kx += table->merged, pointers += table->count) {
      if (input_row >= region->rows.inputs) {
        for (size_t i = 0; i < xs.count; i++) pointers[i] = conv->zeros;
        continue;
      }
      const float* row = region->input + input_row * region->input_strides.row;
      const size_t column = xs.first * h.stride + kx * h.dilation - region->columns.pad;
      size_t begin = 0;
      size_t end = xs.count;
      for (; begin < end && column + begin * h.stride >= starts; begin++) {
        pointers[begin] = edge_piece(conv, region, row, column + begin * h.stride, table);
      }
      for (; begin < end && column + (end - 1) * h.stride >= starts; end--) {
        pointers[end - 1] = edge_piece(conv, region, row, column + (end - 1) * h.stride, table);
      }
      if (begin == end) continue;
      point_along(pointers + begin, end - begin,
                  row + (column + begin * h.stride) * region->input_strides.pixel, step);
    }
  }
}

static void gather_and_multiply(const kiln_f32_conv2d* conv, const conv_region* region, size_t row,
                                conv_range pixels, void* scratch) {
  const size_t merged = pixels_per_piece(conv);
  const size_t pieces = conv->taps / merged;
  const size_t width = region->columns.outputs;
  const float** pointers = (const float**)scratch;
  piece_table table = {(float*)(pointers + pieces * pixels.count), pixels.count, merged};
  size_t y = row + pixels.first / width;
  for (size_t done = 0, x = pixels.first % width; done < pixels.count; x = 0, y++) {
    const conv_range xs = {x, kiln_min(width - x, pixels.count - done)};
    point_at_row(conv, region, y, xs, pointers + done, &table);
    done += xs.count;
  }

  const kiln_f32_igemm_kernel* igemm = (const kiln_f32_igemm_kernel*)conv->kernels[0];
  const size_t n = kiln_min(region->channels, conv->group_outputs);
  for (size_t c = 0; c < region->channels; c += n) {
    const size_t channel = region->first_channel + c;
    const size_t at =
        row * region->output_strides.row + pixels.first * region->output_strides.pixel + c;
    igemm->run(&(kiln_f32_igemm_kernel_args){
        .m = pixels.count,
        .n = n,
        .k = merged * conv->group_inputs,
        .taps = pieces,
        .a = pointers,
        .a_stride = pixels.count,
        .a_offset = channel / conv->group_outputs * conv->group_inputs,
        .packed = weights_from(conv, channel),
        .bias = conv->bias + channel,
        .residual = region->residual != NULL ? region->residual + at : NULL,
        .output = region->output + at,
        .output_stride = region->output_strides.pixel,
        .clamp = conv->clamp});
  }
}

static void run_indirect(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch) {
  for_each_block(conv, region, true, gather_and_multiply, scratch);
}

const conv_method kiln_conv_indirect = {KILN_NHWC, prepare_indirect, pack, run_indirect};
