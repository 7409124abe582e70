// Winograd convolution in NHWC: transform, multiply and transform back one block of tiles at a
// time, so that the scratch memory stays in the cache and does not grow with the image. tiling.h
// explains strides, dilations and kernels that are not square.
#include <string.h>

#include "operators/conv/f32/winograd_weights.h"
#include "support/error.h"

enum { MOST_GATHERED_CHANNELS = 4 };

// kernels[1] transforms the input, and kernels[2] the output.
typedef struct {
  const void *input, *output;
} transform_kernels;

static size_t tile_stride(size_t channels) {
  return channels % 256 == 0 ? conv_staggered(channels) : kiln_round_up(channels, KILN_LINE_FLOATS);
}

// A tile's transformed input is [group][piece][input channel of the group].
static size_t input_stride(const conv_layer* conv, conv_tiling tiling) {
  return tile_stride(kiln_times(conv_pieces(tiling), conv->input_channels));
}

static size_t scratch_plane(const conv_layer* conv, conv_tiling tiling, size_t tiles) {
  return conv_staggered(
      kiln_times(tiles, kiln_max(input_stride(conv, tiling), tile_stride(conv->output_channels))));
}

static size_t block_unit(const conv_layer* conv) {
  return kiln_min(conv->kernels[0]->tile_rows, conv->plan.block);
}

// The list of a block's tiles starts the scratch memory.
static size_t list_bytes(const conv_layer* conv) {
  return kiln_round_up(kiln_round_up(conv->plan.block, block_unit(conv)) * sizeof(conv_tile),
                       KILN_CACHE_LINE);
}

bool kiln_conv_gathers_pieces(const conv_layer* conv) {
  return conv->groups == 1 && conv_pieces(kiln_conv_tiling(conv)) > 1 &&
         conv->input_channels <= kiln_min(MOST_GATHERED_CHANNELS, conv->lanes / 2);
}

static size_t gathered_floats(const conv_layer* conv, conv_tiling tiling) {
  return kiln_conv_gathers_pieces(conv) ? conv_planes(tiling) * input_stride(conv, tiling) : 0;
}

static kiln_status select_transforms(conv_layer* conv, const kiln_table* table, size_t taps,
                                     transform_kernels* kernels) {
  const size_t tile = conv->plan.winograd_tile;
  kiln_f32_winograd_set set;
  KILN_TRY(kiln_select_f32_winograd_set(table, tile, taps, conv->input_channels,
                                        conv->output_channels, &set));
  conv->transforms = set.matrices;
  conv->pack = &set.weights->info;
  *kernels = (transform_kernels){set.input, set.output};
  if (!conv->tiles_are_lines) return KILN_OK;
  conv->pack =
      (const kiln_kernel*)kiln_select_f32_pack(table, conv->group_outputs, conv->group_inputs);
  *kernels = (transform_kernels){
      kiln_select_f32_winograd_line_input(table, set.matrices->size, conv->input_channels),
      kiln_select_f32_winograd_line_output(table, tile, taps, conv->output_channels)};
  return conv->pack != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const conv_tiling tiling = kiln_conv_tiling(conv);
  conv->tiles_are_lines = tiling.down.taps != tiling.across.taps;
  transform_kernels transforms;
  KILN_TRY(
      select_transforms(conv, table, kiln_max(tiling.down.taps, tiling.across.taps), &transforms));
  const size_t tiles =
      kiln_times(kiln_conv_count_tiles(tiling.down, conv->planned_rows).count,
                 kiln_conv_count_tiles(tiling.across, conv->planned_columns).count);
  // A kernel that is made for one row would be slow on a batch.
  const void* gemm = kiln_select_f32_gemm(table, kiln_min(kiln_max(tiles, 2), conv->plan.block),
                                          conv->group_outputs,
                                          kiln_times(conv_pieces(tiling), conv->group_inputs));
  if (!kiln_conv_use(conv, gemm, tuned)) return KILN_UNSUPPORTED;
  kiln_conv_use(conv, transforms.input, NULL);
  kiln_conv_use(conv, transforms.output, NULL);
  conv->plan.has_blocks = conv->folds_batches = true;
  conv->row_unit = tiling.down.tile * tiling.down.step;
  conv->column_unit = tiling.across.tile * tiling.across.step;
  conv->channel_unit = conv->groups == 1 ? conv_panel(conv) : conv->group_outputs;
  conv->plan.packed_bytes =
      kiln_times3(conv_planes(tiling), kiln_conv_weight_plane(conv, tiling), sizeof(float));
  const size_t plane =
      scratch_plane(conv, tiling, kiln_round_up(conv->plan.block, block_unit(conv)));
  const size_t floats =
      kiln_plus(gathered_floats(conv, tiling), kiln_times(conv_planes(tiling) + 1, plane));
  conv->scratch_bytes = kiln_plus(list_bytes(conv), kiln_times(floats, sizeof(float)));
  return KILN_OK;
}

typedef struct {
  const conv_layer* conv;
  const conv_region* region;
  conv_tile_order order;
  kiln_range groups;
  size_t input_stride, output_stride;  // from tile to tile in a plane
  kiln_range range;
  conv_tile* tiles;
  float* gathered;  // one tile of input, as [pixel][piece][channel]; NULL if it is read in place
  float* planes;    // inputs start one plane in, and each product replaces the input before its own
  size_t plane_stride;
} tile_block;

// ---- Input

// The inputs of one piece of one tile along an axis. Those from `begin` to `end` lie `step`
// elements apart, from `offset` on, and the others count as padding.
typedef struct {
  size_t begin, end, offset, step;
} input_line;

static inline input_line line_of(conv_axis axis, conv_tile_axis along, conv_extent extent,
                                 size_t output, size_t first_tap, size_t stride) {
  const size_t step = axis.stride * axis.dilation;
  const size_t origin = output * axis.stride;  // in the padded input
  // Beyond the tile's last window lie only zero taps, and inputs that another thread might lack.
  const size_t limit =
      kiln_min(extent.pad + extent.inputs,
               origin + (along.tile - 1) * step + (axis.kernel - 1) * axis.dilation + 1);
  const size_t start = origin + first_tap * axis.dilation;
  input_line line = {0, along.size, 0, step * stride};
  while (line.begin < line.end && start + line.begin * step < extent.pad) line.begin++;
  while (line.begin < line.end && start + (line.end - 1) * step >= limit) line.end--;
  line.offset = (start + line.begin * step - extent.pad) * stride;
  return line;
}

static inline void point_at(const float* input, input_line down, input_line across, size_t height,
                            size_t width, const float* padding, const float** pixels) {
  if (down.end - down.begin != height || across.end - across.begin != width) {
    for (size_t i = 0; i < height * width; i++) pixels[i] = padding;
  }
  for (size_t y = down.begin; y < down.end; y++, down.offset += down.step) {
    size_t at = down.offset + across.offset;
#pragma GCC unroll 8
    for (size_t x = across.begin; x < across.end; x++, at += across.step) {
      pixels[y * width + x] = input + at;
    }
  }
}

static void transform(const tile_block* block, size_t channels, const float* const* pixels,
                      float* output) {
  const conv_layer* conv = block->conv;
  if (conv->tiles_are_lines) {
    ((const kiln_f32_winograd_line_input_kernel*)conv->kernels[1])
        ->run(&(kiln_f32_winograd_line_input_kernel_args){channels, pixels, output,
                                                          block->plane_stride, conv->transforms});
  } else {
    ((const kiln_f32_winograd_input_kernel*)conv->kernels[1])
        ->run(&(kiln_f32_winograd_input_kernel_args){channels, pixels, output, block->plane_stride,
                                                     conv->transforms});
  }
}

// Copies a piece to its place among the gathered ones. `bytes` is a constant once this is inlined.
static inline void copy_piece(const tile_block* block, const float* input, input_line down,
                              input_line across, size_t bytes, float* to) {
  const size_t height = block->order.tiling.down.size;
  const size_t width = block->order.tiling.across.size;
  const size_t stride = block->input_stride;
  if (down.end - down.begin != height || across.end - across.begin != width) {
    for (size_t i = 0; i < height * width; i++) memset(to + i * stride, 0, bytes);
  }
  for (size_t y = down.begin; y < down.end; y++, down.offset += down.step) {
    size_t at = down.offset + across.offset;
    size_t place = (y * width + across.begin) * stride;
#pragma GCC unroll 8
    for (size_t x = across.begin; x < across.end; x++, at += across.step, place += stride) {
      memcpy(to + place, input + at, bytes);
    }
  }
}

static void gather(const tile_block* block, const float* input, input_line down, input_line across,
                   float* to) {
  switch (block->conv->input_channels) {
    case 1:
      copy_piece(block, input, down, across, sizeof(float), to);
      break;
    case 2:
      copy_piece(block, input, down, across, 2 * sizeof(float), to);
      break;
    case 3:
      copy_piece(block, input, down, across, 3 * sizeof(float), to);
      break;
    default:
      copy_piece(block, input, down, across, MOST_GATHERED_CHANNELS * sizeof(float), to);
  }
}

// Transforms `channels` channels of each piece of a tile. Pieces that would each leave most lanes
// idle are gathered side by side first, and transformed together.
static void transform_pieces(const tile_block* block, conv_tile tile, size_t first_channel,
                             size_t channels, float* output) {
  const conv_layer* conv = block->conv;
  const conv_region* region = block->region;
  const conv_tiling* tiling = &block->order.tiling;
  const conv_strides strides = region->input_strides;
  const float* input = (const float*)region->input + tile.image * strides.image + first_channel;
  const float* pixels[KILN_WINOGRAD_MAX_SIZE * KILN_WINOGRAD_MAX_SIZE];
  for (conv_piece y = {0}; y.index < tiling->down.pieces;
       y = conv_next_piece(y, conv->vertical, tiling->down)) {
    const input_line down =
        line_of(conv->vertical, tiling->down, region->rows, tile.top, y.first_tap, strides.row);
    for (conv_piece x = {0}; x.index < tiling->across.pieces;
         x = conv_next_piece(x, conv->horizontal, tiling->across)) {
      const input_line across = line_of(conv->horizontal, tiling->across, region->columns,
                                        tile.left, x.first_tap, strides.pixel);
      const size_t place = conv_piece_slot(*tiling, y.index, x.index) * channels;
      if (block->gathered != NULL) {
        gather(block, input, down, across, block->gathered + place);
        continue;
      }
      point_at(input, down, across, tiling->down.size, tiling->across.size, conv->padding, pixels);
      transform(block, channels, pixels, output + place);
    }
  }
  if (block->gathered == NULL) return;
  for (size_t i = 0; i < conv_planes(*tiling); i++) {
    pixels[i] = block->gathered + i * block->input_stride;
  }
  transform(block, conv_pieces(*tiling) * channels, pixels, output);
}

static void transform_inputs(const tile_block* block) {
  const size_t pieces = conv_pieces(block->order.tiling);
  const size_t inputs = block->conv->group_inputs;
  const size_t together = pieces == 1 ? block->groups.count : 1;
  float* output = block->planes + block->plane_stride;
  for (size_t i = 0; i < block->range.count; i++, output += block->input_stride) {
    for (size_t group = 0; group < block->groups.count; group += together) {
      transform_pieces(block, block->tiles[i], (block->groups.first + group) * inputs,
                       together * inputs, output + group * pieces * inputs);
    }
  }
}

// ---- Products

static void multiply_planes(const tile_block* block) {
  const conv_layer* conv = block->conv;
  const conv_tiling tiling = block->order.tiling;
  const kiln_f32_gemm_kernel* gemm = (const kiln_f32_gemm_kernel*)conv->kernels[0];
  const size_t weight_stride = kiln_conv_weight_plane(conv, tiling);
  const size_t first_column = conv_packed_column(conv, block->region->first_channel);
  const size_t group_columns = kiln_round_up(conv->group_outputs, conv_panel(conv));
  // Weights and scratch are both padded, so the products of a lone group can fill whole vectors,
  // or halves of the widest.
  const size_t unit = conv_panel(conv) % conv->lanes == 0 ? kiln_min(conv->lanes, 8) : 1;
  kiln_f32_gemm_kernel_args args = {
      .n = conv->groups == 1 ? kiln_round_up(block->region->channels, unit) : conv->group_outputs,
      .a_stride = block->input_stride,
      .output_stride = block->output_stride,
      .clamp = CONV_NO_CLAMP};
  const kiln_range range = block->range;
  size_t plane = 0;
  for (size_t row = 0; row < tiling.down.size; row++) {
    const size_t bottom = row == tiling.down.size - 1 ? block->order.bottom : 0;
    const size_t end = kiln_min(range.first + range.count, block->order.count - bottom);
    for (size_t column = 0; column < tiling.across.size; column++, plane++) {
      const size_t first =
          kiln_max(range.first, column == tiling.across.size - 1 ? block->order.right : 0);
      if (first >= end) continue;
      const kiln_range pieces = kiln_conv_plane_pieces(tiling, row, column);
      float* slot = block->planes + plane * block->plane_stride;
      args.m = end - first;
      args.k = pieces.count * conv->group_inputs;
      for (size_t group = 0; group < block->groups.count; group++) {
        args.a = slot + block->plane_stride + (first - range.first) * args.a_stride +
                 (group * conv_pieces(tiling) + pieces.first) * conv->group_inputs;
        args.output = slot + (first - range.first) * args.output_stride + group * args.n;
        args.packed = (const float*)conv->packed + plane * weight_stride +
                      (first_column + group * group_columns) * args.k;
        gemm->run(&args);
      }
    }
  }
}

// ---- Output

// Tiles that lie side by side get their second pass together, since it is faster on long rows.
typedef struct {
  conv_tile first;
  size_t rows, columns;
} unfinished_tiles;

static size_t offset_of(conv_strides strides, conv_tile tile) {
  return tile.image * strides.image + conv_offset(strides, tile.top, tile.left, 0);
}

// From one output of a tile to the next.
static conv_strides dilated(conv_strides strides, const conv_tiling* tiling) {
  return (conv_strides){strides.row * tiling->down.step, strides.pixel * tiling->across.step, 1};
}

static void finish_tiles(const tile_block* block, unfinished_tiles* tiles) {
  if (tiles->columns == 0) return;
  const conv_layer* conv = block->conv;
  conv_region part = *block->region;
  part.output = conv_advance(conv, part.output, offset_of(part.output_strides, tiles->first));
  part.residual = conv_advance(conv, part.residual, offset_of(part.residual_strides, tiles->first));
  part.output_strides = dilated(part.output_strides, &block->order.tiling);
  part.residual_strides = dilated(part.residual_strides, &block->order.tiling);
  part.rows.outputs = tiles->rows;
  part.columns.outputs = tiles->columns;
  kiln_conv_finish_all(conv, &part);
  tiles->columns = 0;
}

static void add_tile(const tile_block* block, unfinished_tiles* tiles, unfinished_tiles next) {
  const size_t left = tiles->first.left + tiles->columns * block->order.tiling.across.step;
  if (next.first.image != tiles->first.image || next.first.top != tiles->first.top ||
      next.first.left != left) {
    finish_tiles(block, tiles);
  }
  if (tiles->columns == 0) *tiles = (unfinished_tiles){next.first, next.rows, 0};
  tiles->columns += next.columns;
  if (tiles->rows * tiles->columns * block->region->channels >= conv_pass_floats(block->conv)) {
    finish_tiles(block, tiles);
  }
}

// The outputs of a tile that starts so far from the end.
static inline size_t outputs_of(conv_tile_axis along, size_t remaining) {
  const bool is_whole = remaining > (along.tile - 1) * along.step;
  return is_whole ? along.tile : kiln_divide_up(remaining, along.step);
}

static void transform_line(const conv_layer* conv,
                           const kiln_f32_winograd_output_kernel_args* tile) {
  ((const kiln_f32_winograd_line_output_kernel*)conv->kernels[2])
      ->run(&(kiln_f32_winograd_line_output_kernel_args){
          tile->channels, tile->rows * tile->columns, tile->input, tile->plane_stride, tile->bias,
          tile->residual, tile->output, tile->rows > 1 ? tile->row_stride : tile->pixel_stride,
          tile->clamp, tile->matrices});
}

static void transform_outputs(const tile_block* block) {
  const conv_layer* conv = block->conv;
  const conv_region* region = block->region;
  const conv_tiling* tiling = &block->order.tiling;
  const conv_fusion fusion = kiln_conv_fusion(conv, region);
  const conv_strides strides = dilated(region->output_strides, tiling);
  kiln_f32_winograd_output_kernel_args args = {.channels = region->channels,
                                               .input = block->planes,
                                               .plane_stride = block->plane_stride,
                                               .bias = conv_bias(conv, region->first_channel),
                                               .row_stride = strides.row,
                                               .pixel_stride = strides.pixel,
                                               .clamp = fusion.clamp,
                                               .matrices = conv->transforms};
  unfinished_tiles done = {0};
  for (size_t i = 0; i < block->range.count; i++, args.input += block->output_stride) {
    const conv_tile tile = block->tiles[i];
    const size_t at = offset_of(region->output_strides, tile);
    args.rows = outputs_of(tiling->down, region->rows.outputs - tile.top);
    args.columns = outputs_of(tiling->across, region->columns.outputs - tile.left);
    args.residual = fusion.residual != NULL ? fusion.residual + at : NULL;
    args.output = (float*)region->output + at;
    if (conv->tiles_are_lines) {
      transform_line(conv, &args);
    } else {
      ((const kiln_f32_winograd_output_kernel*)conv->kernels[2])->run(&args);
    }
    if (fusion.has_pass) add_tile(block, &done, (unfinished_tiles){tile, args.rows, args.columns});
  }
  finish_tiles(block, &done);
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  const conv_tiling tiling = kiln_conv_tiling(conv);
  float* gathered = (float*)scratch + list_bytes(conv) / sizeof(float);
  const size_t floats = gathered_floats(conv, tiling);
  tile_block block = {.conv = conv,
                      .region = region,
                      .order = kiln_conv_order_tiles(tiling, region),
                      .groups = conv_groups_of(conv, region),
                      .input_stride = input_stride(conv, tiling),
                      .output_stride = tile_stride(conv->output_channels),
                      .tiles = scratch,
                      .gathered = floats != 0 ? gathered : NULL,
                      .planes = gathered + floats};
  const size_t blocks = kiln_divide_up(block.order.count, conv->plan.block);
  for (size_t index = 0; index < blocks; index++) {
    block.range = kiln_share(block.order.count, block_unit(conv), blocks, index);
    block.plane_stride = scratch_plane(conv, tiling, block.range.count);
    kiln_conv_list_tiles(&block.order, block.range, block.tiles);
    transform_inputs(&block);
    multiply_planes(&block);
    transform_outputs(&block);
  }
}

const conv_method kiln_conv_winograd = {"winograd", KILN_NHWC, prepare, kiln_conv_pack_winograd,
                                        run};
