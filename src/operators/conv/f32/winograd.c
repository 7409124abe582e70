// Winograd convolution in NHWC: transform, multiply and transform back one block of tiles at a
// time, so that the scratch memory stays in the cache and does not grow with the image.
#include "operators/conv/f32/methods.h"
#include "support/error.h"

// An odd number of cache lines, so that successive rows or planes fall into different cache sets.
static size_t staggered(size_t floats) {
  return kiln_times(kiln_divide_up(floats, KILN_LINE_FLOATS) | 1, KILN_LINE_FLOATS);
}

static size_t tile_stride(size_t channels) {
  return channels % 256 == 0 ? staggered(channels) : kiln_round_up(channels, KILN_LINE_FLOATS);
}

// kernels[1] transforms the input, and kernels[2] the output.
static const kiln_winograd_matrices* matrices_of(const conv_layer* conv) {
  return conv->transforms;
}

static size_t plane_count(const conv_layer* conv) {
  return matrices_of(conv)->size * matrices_of(conv)->size;
}

static size_t weight_plane(const conv_layer* conv) {
  return staggered(
      kiln_times(kiln_round_up(conv->output_channels, conv->channel_unit), conv->input_channels));
}

static size_t scratch_plane(const conv_layer* conv, size_t tiles) {
  return staggered(kiln_times(
      tiles, kiln_max(tile_stride(conv->input_channels), tile_stride(conv->output_channels))));
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const size_t tile = conv->plan.winograd_tile;
  kiln_f32_winograd_set set;
  KILN_TRY(kiln_select_f32_winograd_set(table, tile, conv->vertical.kernel, conv->input_channels,
                                        conv->output_channels, &set));
  const size_t tiles = kiln_times(kiln_divide_up(conv->planned_rows, tile),
                                  kiln_divide_up(conv->planned_columns, tile));
  const void* gemm = kiln_select_f32_gemm(table, kiln_min(tiles, conv->plan.block),
                                          conv->output_channels, conv->input_channels);
  if (!kiln_conv_use(conv, gemm, tuned)) return KILN_UNSUPPORTED;
  kiln_conv_use(conv, set.input, NULL);
  kiln_conv_use(conv, set.output, NULL);
  conv->pack = &set.weights->info;
  conv->transforms = set.matrices;
  conv->plan.has_blocks = true;
  conv->row_unit = conv->column_unit = tile;
  conv->channel_unit = conv->kernels[0]->tile_columns;
  conv->plan.packed_bytes = kiln_times3(plane_count(conv), weight_plane(conv), sizeof(float));
  const size_t most_tiles =
      kiln_round_up(conv->plan.block, kiln_min(conv->kernels[0]->tile_rows, conv->plan.block));
  conv->scratch_bytes =
      kiln_times3(plane_count(conv) + 1, scratch_plane(conv, most_tiles), sizeof(float));
  return KILN_OK;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const kiln_f32_winograd_weights_kernel* transform =
      (const kiln_f32_winograd_weights_kernel*)conv->pack;
  transform->run(&(kiln_f32_winograd_weights_kernel_args){
      conv->output_channels, conv->input_channels, weights.values, weights.n_stride,
      weights.tap_stride, weights.k_stride, conv->channel_unit, conv->packed, weight_plane(conv),
      matrices_of(conv)});
  return KILN_OK;
}

// A tile that is cut short by the right or bottom edge does not need its last column or row of
// planes. Those on the right come first and those at the bottom last, so that each plane's GEMM can
// leave them out.
typedef struct {
  size_t across, count;
  size_t right, bottom;  // the short tiles; the corner counts as bottom
} tile_order;

static tile_order order_tiles(const conv_region* region, size_t tile) {
  const size_t across = kiln_divide_up(region->columns.outputs, tile);
  const size_t down = kiln_divide_up(region->rows.outputs, tile);
  const size_t whole_rows = region->rows.outputs / tile;
  return (tile_order){across, across * down, region->columns.outputs % tile != 0 ? whole_rows : 0,
                      (down - whole_rows) * across};
}

typedef struct {
  size_t top, left;
} tile_corner;

static tile_corner corner_of(tile_order order, size_t index, size_t tile) {
  if (index < order.right) return (tile_corner){index * tile, (order.across - 1) * tile};
  const bool shifted = order.right != 0 && index < order.count - order.bottom;
  const size_t across = order.across - shifted;
  if (shifted) index -= order.right;
  return (tile_corner){index / across * tile, index % across * tile};
}

typedef struct {
  tile_order order;
  kiln_range tiles;
  float* planes;  // inputs start one plane in, and each product replaces the input before its own
  size_t plane_stride;
} tile_block;

static void transform_inputs(const conv_layer* conv, const conv_region* region,
                             const tile_block* block) {
  const size_t tile = conv->plan.winograd_tile;
  const size_t size = matrices_of(conv)->size;
  const conv_strides strides = region->input_strides;
  const kiln_f32_winograd_input_kernel* transform =
      (const kiln_f32_winograd_input_kernel*)conv->kernels[1];
  const float* input = region->input;
  const float* padding = conv->padding;
  const float* pixels[KILN_WINOGRAD_MAX_SIZE * KILN_WINOGRAD_MAX_SIZE];
  kiln_f32_winograd_input_kernel_args args = {conv->input_channels, pixels,
                                              block->planes + block->plane_stride,
                                              block->plane_stride, matrices_of(conv)};
  for (size_t index = block->tiles.first; index < block->tiles.first + block->tiles.count;
       index++) {
    const tile_corner corner = corner_of(block->order, index, tile);
    // Padding above or to the left wraps round to a huge index.
    const size_t top = corner.top - region->rows.pad;
    const size_t left = corner.left - region->columns.pad;
    for (size_t y = 0; y < size; y++) {
      const size_t columns = top + y < region->rows.inputs ? region->columns.inputs : 0;
      size_t at = (top + y) * strides.row + left * strides.pixel;
      for (size_t x = 0; x < size; x++, at += strides.pixel) {
        pixels[y * size + x] = left + x < columns ? input + at : padding;
      }
    }
    transform->run(&args);
    args.output += tile_stride(conv->input_channels);
  }
}

static void multiply_planes(const conv_layer* conv, const conv_region* region,
                            const tile_block* block) {
  const kiln_f32_gemm_kernel* gemm = (const kiln_f32_gemm_kernel*)conv->kernels[0];
  const size_t weight_stride = weight_plane(conv);
  // Weights and scratch are both padded, so the products can fill whole vectors.
  kiln_f32_gemm_kernel_args args = {
      .n = kiln_round_up(region->channels, conv->channel_unit % conv->lanes == 0 ? conv->lanes : 1),
      .k = conv->input_channels,
      .a_stride = tile_stride(conv->input_channels),
      .output_stride = tile_stride(conv->output_channels),
      .clamp = CONV_NO_CLAMP};
  const size_t size = matrices_of(conv)->size;
  const kiln_range tiles = block->tiles;
  for (size_t plane = 0, column = 0; plane < size * size;
       plane++, column = column + 1 < size ? column + 1 : 0) {
    const size_t first = kiln_max(tiles.first, column == size - 1 ? block->order.right : 0);
    const size_t end =
        kiln_min(tiles.first + tiles.count,
                 block->order.count - (plane >= size * (size - 1) ? block->order.bottom : 0));
    if (first >= end) continue;
    float* slot = block->planes + plane * block->plane_stride;
    args.m = end - first;
    args.a = slot + block->plane_stride + (first - tiles.first) * args.a_stride;
    args.output = slot + (first - tiles.first) * args.output_stride;
    args.packed = (const float*)conv->packed + plane * weight_stride +
                  region->first_channel * conv->input_channels;
    gemm->run(&args);
  }
}

// Tiles that lie side by side get their second pass together, since it is faster on long rows.
typedef struct {
  kiln_range rows, columns;
} unfinished_tiles;

static void finish_tiles(const conv_layer* conv, const conv_region* region,
                         unfinished_tiles* tiles) {
  if (tiles->columns.count == 0) return;
  kiln_conv_finish(conv, region, tiles->rows, tiles->columns, (kiln_range){0, region->channels});
  tiles->columns.count = 0;
}

static void add_tile(const conv_layer* conv, const conv_region* region, unfinished_tiles* tiles,
                     kiln_range rows, kiln_range columns) {
  if (rows.first != tiles->rows.first ||
      columns.first != tiles->columns.first + tiles->columns.count) {
    finish_tiles(conv, region, tiles);
  }
  if (tiles->columns.count == 0) *tiles = (unfinished_tiles){rows, {columns.first, 0}};
  tiles->columns.count += columns.count;
  if (rows.count * tiles->columns.count * region->channels >= conv_pass_floats(conv)) {
    finish_tiles(conv, region, tiles);
  }
}

static void transform_outputs(const conv_layer* conv, const conv_region* region,
                              const tile_block* block) {
  const size_t tile = conv->plan.winograd_tile;
  const kiln_f32_winograd_output_kernel* transform =
      (const kiln_f32_winograd_output_kernel*)conv->kernels[2];
  const conv_fusion fusion = kiln_conv_fusion(conv, region);
  kiln_f32_winograd_output_kernel_args args = {.channels = region->channels,
                                               .input = block->planes,
                                               .plane_stride = block->plane_stride,
                                               .bias = conv_bias(conv, region->first_channel),
                                               .row_stride = region->output_strides.row,
                                               .pixel_stride = region->output_strides.pixel,
                                               .clamp = fusion.clamp,
                                               .matrices = matrices_of(conv)};
  unfinished_tiles done = {0};
  for (size_t index = block->tiles.first; index < block->tiles.first + block->tiles.count;
       index++) {
    const tile_corner corner = corner_of(block->order, index, tile);
    const size_t at = corner.top * args.row_stride + corner.left * args.pixel_stride;
    args.rows = kiln_min(tile, region->rows.outputs - corner.top);
    args.columns = kiln_min(tile, region->columns.outputs - corner.left);
    args.residual = fusion.residual != NULL ? fusion.residual + at : NULL;
    args.output = (float*)region->output + at;
    transform->run(&args);
    args.input += tile_stride(conv->output_channels);
    if (!fusion.has_pass) continue;
    add_tile(conv, region, &done, (kiln_range){corner.top, args.rows},
             (kiln_range){corner.left, args.columns});
  }
  finish_tiles(conv, region, &done);
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  const tile_order order = order_tiles(region, conv->plan.winograd_tile);
  const size_t blocks = kiln_divide_up(order.count, conv->plan.block);
  const size_t unit = kiln_min(conv->kernels[0]->tile_rows, conv->plan.block);
  for (size_t index = 0; index < blocks; index++) {
    const kiln_range share = kiln_share(order.count, unit, blocks, index);
    const tile_block block = {order, share, scratch, scratch_plane(conv, share.count)};
    transform_inputs(conv, region, &block);
    multiply_planes(conv, region, &block);
    transform_outputs(conv, region, &block);
  }
}

const conv_method kiln_conv_winograd = {"winograd", KILN_NHWC, prepare, pack, run};
