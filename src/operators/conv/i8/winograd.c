// Winograd's F(2x2, 3x3) in int16, for CPUs that multiply bytes no faster than that. It is exact:
// see kiln/kernels/i8_winograd.h.
//
// A part's input is widened and transformed once. Then, for each panel of output channels, 16
// products are made and transformed back into sums, which are finished a few panels at a time.
#include <string.h>

#include "operators/conv/i8/weights.h"
#include "operators/conv/i8/window.h"
#include "support/error.h"
#include "support/memory.h"

enum {
  PLANES = 16,
  FINISHED_CHANNELS = 64,                // a multiple of every panel
  SUMS_STRIDE = FINISHED_CHANNELS + 16,  // the last vector may be wider than its panel
  // Four times a sum must fit in 32 bits, even if each of its terms is 255 x 255, or 255 x 128.
  MOST_CHANNELS = 917,
  MOST_CHANNELS_OF_I8 = 1827
};

enum { GEMM, STAGE, INPUT, OUTPUT };  // places in conv->kernels

const char* kiln_i8_winograd_obstacle(const conv_layer* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  if (v.kernel != 3 || h.kernel != 3 || conv_is_transposed(conv)) {
    return "a 3x3 kernel (kernel_height, kernel_width) that is not transposed";
  }
  if (v.stride * h.stride != 1 || v.dilation != 1 || h.dilation != 1 || conv->groups != 1) {
    return "strides, dilations and groups of 1";
  }
  const size_t most = i8_arithmetic_of(conv)->weights_fit_i8 ? MOST_CHANNELS_OF_I8 : MOST_CHANNELS;
  if (conv->input_channels <= most) return NULL;
  return "input_channels of at most 1827, or 917 if the weights' zero points are not central";
}

static size_t depth_of(const conv_layer* conv) { return kiln_round_up(conv->input_channels, 2); }

// Packed weights are [panel][plane][k][column], so that the kernel's prefetching runs on.
static int16_t* weights_from(const conv_layer* conv, size_t channel, size_t plane) {
  const size_t panel = conv->kernels[GEMM]->tile_columns;
  return (int16_t*)conv->packed + (channel * PLANES + plane * panel) * depth_of(conv);
}

// An odd number of cache lines, so that the planes of a tile fall into different sets of the cache.
static size_t plane_bytes(size_t tiles, size_t tile_bytes) {
  return kiln_round_up(kiln_times(tiles, tile_bytes), KILN_CACHE_LINE) | KILN_CACHE_LINE;
}

// Offsets in scratch, which starts with the copy of the input.
typedef struct {
  size_t tile_stride, input_plane, product_plane;  // in elements
  size_t inputs, products, sums, end;
} scratch_layout;

static scratch_layout lay_out(const conv_layer* conv, size_t tiles) {
  const size_t panel = conv->kernels[GEMM]->tile_columns;
  scratch_layout at = {kiln_round_up(conv->input_channels, conv->kernels[INPUT]->tile_columns)};
  at.input_plane = plane_bytes(tiles, at.tile_stride * sizeof(int16_t)) / sizeof(int16_t);
  at.product_plane = plane_bytes(tiles, panel * sizeof(int32_t)) / sizeof(int32_t);
  at.inputs = kiln_i8_window_bytes(conv, KILN_I16, conv->input_channels, 4 * tiles);
  at.products = kiln_plus(at.inputs, kiln_times(PLANES * sizeof(int16_t), at.input_plane));
  at.sums = kiln_plus(at.products, PLANES * sizeof(int32_t) * at.product_plane);
  at.end = kiln_plus(at.sums, (4 * tiles * SUMS_STRIDE + I8_CHANNEL_SLACK) * sizeof(int32_t));
  return at;
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const size_t tiles = conv->plan.block;
  const size_t k = conv->input_channels;
  const size_t n = conv->output_channels;
  if (!kiln_conv_use(conv, kiln_select_i8_gemm(table, KILN_I16, false, tiles, n, k), tuned) ||
      !kiln_conv_use(conv, kiln_select_i8_stage(table, sizeof(int16_t), tiles, k), NULL) ||
      !kiln_conv_use(conv, kiln_select_i8_winograd_input(table, 1, tiles, k), NULL) ||
      !kiln_conv_use(conv, kiln_select_i8_winograd_output(table, 1, tiles, n), NULL)) {
    return KILN_UNSUPPORTED;
  }
  conv->row_unit = conv->column_unit = 2;
  conv->channel_unit = conv->kernels[GEMM]->tile_columns;
  conv->plan.has_blocks = true;
  conv->plan.packed_bytes =
      kiln_times3(kiln_round_up(n, conv->channel_unit), PLANES * depth_of(conv), sizeof(int16_t));
  conv->scratch_bytes = lay_out(conv, tiles).end;
  return KILN_OK;
}

// G g, for three lines of weights that are `from_step` apart.
static void transform_weights(size_t count, const int16_t* from, size_t from_step, int16_t* to,
                              size_t to_step) {
  for (size_t i = 0; i < count; i++) {
    const int first = from[i], middle = from[from_step + i], last = from[2 * from_step + i];
    to[i] = (int16_t)(2 * first);
    to[to_step + i] = (int16_t)(first + middle + last);
    to[2 * to_step + i] = (int16_t)(first - middle + last);
    to[3 * to_step + i] = (int16_t)(2 * last);
  }
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const size_t k = conv->input_channels;
  const size_t depth = depth_of(conv);
  int16_t* taps = kiln_allocate_zeroed((9 + 12 + PLANES) * depth * sizeof *taps, "a filter");
  if (taps == NULL) return KILN_OUT_OF_MEMORY;
  int16_t* half_done = taps + 9 * depth;
  int16_t* planes = half_done + 12 * depth;
  memset(conv->packed, 0, conv->plan.packed_bytes);
  for (size_t channel = 0; channel < conv->output_channels; channel++) {
    kiln_i8_gather_weights(conv, weights, channel, taps);
    transform_weights(3 * k, taps, 3 * k, half_done, 3 * k);
    for (size_t y = 0; y < 4; y++) {
      transform_weights(k, half_done + 3 * y * k, k, planes + 4 * y * depth, depth);
    }
    const size_t column = channel % conv->channel_unit;
    kiln_i8_pack_column(conv->kernels[GEMM], planes, PLANES * depth,
                        weights_from(conv, channel - column, 0), column);
  }
  kiln_free(taps);
  return KILN_OK;
}

typedef struct {
  size_t down, across;  // tiles
  scratch_layout at;
  char* scratch;
} tile_block;

static void transform_input(const conv_layer* conv, const conv_region* part,
                            const tile_block* block) {
  conv_region whole_tiles = *part;
  whole_tiles.rows.outputs = 2 * block->down;
  whole_tiles.columns.outputs = 2 * block->across;
  const i8_staging staging = {
      (const kiln_i8_stage_kernel*)conv->kernels[STAGE], KILN_I16, {0, conv->input_channels}};
  const i8_window window = kiln_i8_window_copy(conv, &whole_tiles, staging, block->scratch);
  ((const kiln_i8_winograd_input_kernel*)conv->kernels[INPUT])
      ->run(&(kiln_i8_winograd_input_kernel_args){block->down, block->across, conv->input_channels,
                                                  window.values, window.down.tap, window.across.tap,
                                                  (int16_t*)(block->scratch + block->at.inputs),
                                                  block->at.input_plane, block->at.tile_stride});
}

static void sum_panel(const conv_layer* conv, const tile_block* block, kiln_range channels,
                      int32_t* sums, conv_strides strides) {
  static const int32_t no_bias[FINISHED_CHANNELS];
  static const size_t one_piece;
  int32_t* products = (int32_t*)(block->scratch + block->at.products);
  kiln_i8_gemm_kernel_args args = {
      .m = block->down * block->across,
      .n = kiln_min(kiln_round_up(channels.count, conv->lanes), conv->channel_unit),
      .k = depth_of(conv),
      .pieces = 1,
      .a_stride = block->at.tile_stride,
      .piece_starts = &one_piece,
      .bias = no_bias,
      .output_stride = conv->channel_unit};
  for (size_t plane = 0; plane < PLANES; plane++) {
    args.a = (int16_t*)(block->scratch + block->at.inputs) + plane * block->at.input_plane;
    args.packed = weights_from(conv, channels.first, plane);
    args.output = products + plane * block->at.product_plane;
    ((const kiln_i8_gemm_kernel*)conv->kernels[GEMM])->run(&args);
  }
  ((const kiln_i8_winograd_output_kernel*)conv->kernels[OUTPUT])
      ->run(&(kiln_i8_winograd_output_kernel_args){
          block->down, block->across, channels.count, products, block->at.product_plane,
          conv->channel_unit, i8_arithmetic_of(conv)->bias + channels.first, sums, strides.row,
          strides.pixel});
}

static void convolve_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  tile_block block = {kiln_divide_up(part->rows.outputs, 2),
                      kiln_divide_up(part->columns.outputs, 2), .scratch = scratch};
  block.at = lay_out(conv, block.down * block.across);
  transform_input(conv, part, &block);
  int32_t* sums = (int32_t*)(block.scratch + block.at.sums);
  const conv_strides strides = conv_pixel_strides(2 * block.across, SUMS_STRIDE);
  for (size_t first = 0; first < part->channels; first += FINISHED_CHANNELS) {
    const conv_region some = kiln_conv_part(
        conv, part, (kiln_range){0, part->rows.outputs}, (kiln_range){0, part->columns.outputs},
        (kiln_range){first, kiln_min(FINISHED_CHANNELS, part->channels - first)});
    for (size_t c = 0; c < some.channels; c += conv->channel_unit) {
      const kiln_range panel = {some.first_channel + c,
                                kiln_min(conv->channel_unit, some.channels - c)};
      sum_panel(conv, &block, panel, sums + c, strides);
    }
    kiln_i8_conv_finish_sums(conv, &some, sums, strides);
  }
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  const size_t across = kiln_min(kiln_divide_up(region->columns.outputs, 2), conv->plan.block);
  const conv_box box = {conv->plan.block / across * 2, 2 * across, region->channels};
  kiln_conv_for_each_part(conv, region, box, convolve_part, scratch);
}

const conv_method kiln_i8_conv_winograd = {"winograd", KILN_NHWC, prepare, pack, run};
