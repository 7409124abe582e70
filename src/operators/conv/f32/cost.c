// The planner's cost model, in cycles of a core that starts two vector multiply-adds in each.
// Counts are doubles, which cannot overflow. Only the ratios between plans matter.
#include "operators/conv/f32/cost.h"

#include "operators/conv/phases.h"
#include "operators/conv/pointers.h"
#include "operators/conv/staging.h"
#include "operators/conv/tiling.h"

// Blocks are multiples of this, which most kernels' tile heights divide.
enum { BLOCK_UNIT = 12, WINOGRAD_SCRATCH_BYTES = 4608 << 10 };

// The machine's own figures are in kiln_costs. These were fitted to timings of random layers.
static const double clocks_per_step = 4;    // of a tile, at least: a sum waits for itself
static const double cycles_per_sum = 3.6;   // to start, finish and store a vector of sums
static const double steps_per_piece = 2.4;  // to start a piece of the indirect GEMM
static const double load_weight = 1.1;      // of a tile's loads, against its multiply-adds
static const double shifted_step = 0.66;    // for each output channel, tap and vector
static const double shifted_load = 1.6;  // the least for a tap, whose vector crosses a cache line
static const double depthwise_tap = 0.91;
static const double general_depthwise_tap = 1.2;
static const double planar_tap = 0.85;
static const double planar_stride = 13;  // to pick out every second column
static const double cycles_per_dot = 5;  // to add up the lanes
static const double copied_vector = 1.5;
static const double scattered_float = 0.8;
static const double gathered_float = 1.5;
static const double alternate_float = 0.4;
static const double repeated_float = 0.6;

// In calls.
static const double gemm_calls = 1.9;
static const double pointer_calls = 0.012;
static const double row_of_pointers_calls = 0.21;
static const double patch_calls = 0.39;  // for a piece that lies partly in the padding
static const double partial_vector_calls = 0.072;
static const double copied_row_calls = 0.036;
static const double transposed_row_calls = 0.33;
static const double transform_calls = 1.4;
static const double gathered_piece_calls = 0.4;
static const double gathered_pixel_calls = 0.025;
static const double unfolded_tap_calls = 1.5;
static const double planar_product_calls = 2;
static const double depthwise_span_calls = 0.3;
static const double scattered_image_calls = 8;
static const double plane_calls = 0.13;
static const double planar_group_calls = 7.5;
static const double scattered_row_calls = 0.2;
static const double part_calls = 7.9;
static const double shifted_group_calls = 0.75;

// Of the machine's figure.
static const double transform_share = 2.3;
static const double general_transform_share = 20;
static const double line_transform_share = 0.35;
static const double transpose_share = 3;
static const double weight_share = 2.1;
static const double tensor_share = 2.4;
static const double many_streams_share = 2;
static const double spill_share = 2;
static const double unhidden_share = 0.53;  // of the shorter of arithmetic and traffic

// What an estimate is made from.
typedef struct {
  const conv_layer* conv;
  const kiln_table* table;
  const kiln_cpu* cpu;
  const kiln_costs* costs;
  conv_box size;
  double pixels;  // of all images
} estimate;

static double larger(double a, double b) { return a > b ? a : b; }

static double calls(const estimate* e, double count) { return count * e->costs->call; }

static double up(size_t a, size_t b) { return (double)kiln_divide_up(a, b); }

static double vectors_of(const estimate* e, size_t floats) { return up(floats, e->conv->lanes); }

static double clocks(const estimate* e, double count) { return count * e->costs->clock; }

// For a kernel that has half vectors, of which one takes a cycle of the clock.
static double effective_vectors(const estimate* e, size_t floats) {
  const size_t lanes = e->conv->lanes;
  const bool ends_in_half = lanes >= 16 && (floats - 1) % lanes < lanes / 2;
  return vectors_of(e, floats) - (ends_in_half ? 1 - e->costs->clock : 0);
}

// The least input that gives so many outputs.
static conv_extent extent_of(conv_axis axis, size_t outputs) {
  const size_t padded = kiln_plus(kiln_times(outputs - 1, axis.stride), conv_reach(axis));
  const size_t inputs = padded - kiln_min(padded - 1, axis.pad_before + axis.pad_after);
  return (conv_extent){kiln_min(inputs, CONV_MAX_SIZE), outputs, axis.pad_before};
}

// ---- Blocks

static size_t clamp_block(size_t block, size_t least, size_t most) {
  return kiln_min(kiln_max(block - block % BLOCK_UNIT, least), most);
}

size_t kiln_conv_best_block(const conv_layer* conv) {
  if (conv->plan.winograd_tile == 0) {
    // Every panel of weights reads the block's input again.
    const size_t strides =
        kiln_min(kiln_times(conv->vertical.stride, conv->horizontal.stride), conv->taps);
    const size_t pixel_bytes = kiln_times3(conv->input_channels, strides, sizeof(float));
    return clamp_block(conv->cache_bytes / 2 / pixel_bytes, 5 * (size_t)BLOCK_UNIT,
                       20 * (size_t)BLOCK_UNIT);
  }
  // Every block reads all the weights, which costs more than its scratch leaving the cache does.
  const conv_tiling tiling = kiln_conv_tiling(conv);
  const size_t inputs = kiln_times(conv_pieces(tiling), conv->input_channels);
  const size_t tile_bytes =
      kiln_times3(conv_planes(tiling), kiln_max(inputs, conv->output_channels), sizeof(float));
  return clamp_block(WINOGRAD_SCRATCH_BYTES / tile_bytes, 2 * (size_t)BLOCK_UNIT,
                     5 * (size_t)BLOCK_UNIT);
}

// ---- Memory

// From 0 at `low` to 1 at `high`.
static double ramp(double value, double low, double high) {
  return value < low ? 0 : value > high ? 1 : (value - low) / (high - low);
}

static double beyond_near_cache(const estimate* e, double bytes) {
  return ramp(bytes / (double)e->cpu->l2_bytes, 0.5, 1.5);
}

// The last cache is shared, so data begins to fall out of it long before it is full.
static double line_cycles(const estimate* e, double bytes) {
  const double missed = ramp(bytes / (double)(e->cpu->l2_bytes + e->cpu->l3_bytes), 0.35, 0.7);
  return e->costs->far_line + missed * (e->costs->memory_line - e->costs->far_line);
}

// Weights are cold in a whole network, whose other layers have pushed them out of the caches, and
// warm in a loop over one layer. The first reading of large ones gets a rate between the two.
static double weight_cycles(const estimate* e, double bytes, double reads) {
  const double warm = line_cycles(e, bytes);
  const double outside = beyond_near_cache(e, bytes);
  const double first = warm + outside * (e->costs->memory_line - warm) / 2;
  return bytes / KILN_CACHE_LINE * (first + (reads - 1) * outside * warm) * weight_share;
}

static size_t input_pixels(const estimate* e) {
  const conv_axis v = e->conv->vertical;
  const conv_axis h = e->conv->horizontal;
  if (v.transposed) {
    return kiln_divide_up(kiln_times(e->size.rows, e->size.columns),
                          kiln_times(v.stride, h.stride));
  }
  return kiln_times(extent_of(v, e->size.rows).inputs, extent_of(h, e->size.columns).inputs);
}

static double tensor_cycles(const estimate* e) {
  const double bytes =
      ((double)input_pixels(e) * (double)e->size.images * (double)e->conv->input_channels +
       e->pixels * (double)e->conv->output_channels) *
      sizeof(float);
  // A change of layout follows a stream for each channel, which prefetching does not keep up with.
  const conv_layer* conv = e->conv;
  const double channels = (double)kiln_max(conv->input_channels, conv->output_channels);
  const double streams = conv->layout != conv->method->layout ? ramp(channels, 16, 512) : 0;
  return bytes / KILN_CACHE_LINE * beyond_near_cache(e, bytes) * line_cycles(e, bytes) *
         (tensor_share + streams * many_streams_share);
}

// Prefetching hides most of the shorter one.
static double overlapped(double a, double b) {
  return a > b ? a + b * unhidden_share : b + a * unhidden_share;
}

// Between planes and pixels, in `rows` pieces. Small squares take as long as whole ones.
static double transpose_cycles(const estimate* e, double rows, size_t pixels, size_t channels) {
  const size_t lanes = e->conv->lanes;
  const bool is_narrow = channels <= 3 && pixels >= lanes;
  const double floats = (double)kiln_round_up(pixels, lanes) *
                        (double)(is_narrow ? channels : kiln_round_up(channels, lanes));
  return rows * (calls(e, transposed_row_calls) + floats * e->costs->transpose * transpose_share);
}

static double staging_cycles(const estimate* e) {
  const conv_layer* conv = e->conv;
  const size_t outputs = kiln_times(e->size.rows, e->size.columns);
  const size_t inputs = input_pixels(e);
  const double images = (double)e->size.images;
  double cycles = 0;
  if (conv->repeats > 1) {
    cycles += images * (double)inputs * (double)conv->output_channels * clocks(e, repeated_float);
  }
  if (conv->layout == conv->method->layout || conv->method->takes_any_layout) return cycles;
  if (conv->input_channels > 1 && inputs > 1) {
    cycles += transpose_cycles(e, images, inputs, conv->input_channels);
  }
  if (conv->output_channels > 1 && outputs > 1) {
    cycles += transpose_cycles(e, images, outputs, conv->output_channels);
  }
  return cycles;
}

// ---- Products

// One step along k of a tile, which has to load as well as to multiply.
static double step_cycles(const estimate* e, double rows, size_t columns) {
  const double vectors = effective_vectors(e, columns);
  const double loads = rows * (vectors < 1 ? vectors : 1) + vectors;
  return larger(larger(rows * vectors, loads * load_weight) / 2, clocks(e, clocks_per_step));
}

// A product with these rows, vectors and depth by the plan's kernel.
static double product_cycles(const estimate* e, size_t rows, size_t columns, double k) {
  const kiln_kernel* gemm = e->conv->many_rows != NULL ? e->conv->many_rows : e->conv->kernels[0];
  const double tiles = up(rows, gemm->tile_rows);
  const double height = (double)rows / tiles;
  const size_t panels = columns / gemm->tile_columns;
  const size_t rest = columns % gemm->tile_columns;
  const double steps = (double)panels * step_cycles(e, height, gemm->tile_columns) +
                       (rest != 0 ? step_cycles(e, height, rest) : 0);
  const double partial =
      columns % kiln_min(e->conv->lanes, 8) != 0 ? calls(e, partial_vector_calls) : 0;
  return calls(e, gemm_calls) + tiles * k * steps +
         (double)rows * (vectors_of(e, columns) * cycles_per_sum + partial);
}

// `count` products for each group, in blocks, with `bytes` of weights streaming in meanwhile.
static double blocks_cycles(const estimate* e, size_t rows, double k, double count, double bytes) {
  const conv_layer* conv = e->conv;
  const size_t blocks = kiln_divide_up(rows, conv->plan.block);
  const bool fills_vectors = conv->plan.winograd_tile != 0 && conv->groups == 1;
  const size_t n = kiln_round_up(conv->group_outputs, fills_vectors ? kiln_min(conv->lanes, 8) : 1);
  const double block = product_cycles(e, kiln_divide_up(rows, blocks), n, k);
  return overlapped(count * (double)conv->groups * (double)blocks * block,
                    weight_cycles(e, bytes, (double)blocks));
}

static size_t pixel_count(const estimate* e) {
  return kiln_times3(e->size.rows, e->size.columns, e->size.images);
}

// For an average output.
static double taps_inside(const estimate* e) {
  const conv_axis v = e->conv->vertical;
  const conv_axis h = e->conv->horizontal;
  return (double)e->conv->taps * kiln_conv_share_inside(v, extent_of(v, e->size.rows)) *
         kiln_conv_share_inside(h, extent_of(h, e->size.columns));
}

static double gemm_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const double bytes = (double)conv->plan.packed_bytes;
  const double taps = (double)conv->taps;
  const double inputs = (double)conv->group_inputs;
  if (conv->method == &kiln_conv_pointwise)
    return blocks_cycles(e, pixel_count(e), inputs, 1, bytes);
  const conv_extent rows = extent_of(conv->vertical, e->size.rows);
  const conv_extent columns = extent_of(conv->horizontal, e->size.columns);
  if (conv->add != NULL && kiln_conv_is_mostly_padding(conv, rows, columns)) {
    const double used = (double)kiln_min(conv->vertical.kernel, 2 * rows.inputs - 1) *
                        (double)kiln_min(conv->horizontal.kernel, 2 * columns.inputs - 1);
    return blocks_cycles(e, pixel_count(e), inputs + 2 * cycles_per_sum, taps_inside(e) + used / 10,
                         bytes * used / taps);
  }
  const size_t merged = kiln_conv_piece_pixels(conv, conv->input_channels);
  const double pieces = taps / (double)merged;
  const conv_axis h = conv->horizontal;
  const double edges = merged > 1 ? up(h.pad_before, h.stride) + up(h.pad_after, h.stride) : 0;
  const double row =
      (double)e->size.columns * pointer_calls + row_of_pointers_calls + edges * patch_calls;
  return blocks_cycles(e, pixel_count(e), taps * inputs + steps_per_piece * pieces, 1, bytes) +
         calls(e, pieces * (double)e->size.images * (double)e->size.rows * row);
}

// For one group. The kernel copies its input.
static double planar_product_cycles(const estimate* e, size_t pixels, double k) {
  return calls(e, planar_product_calls) + vectors_of(e, pixels) * k * copied_vector +
         product_cycles(e, e->conv->group_outputs, pixels, k);
}

static double planar_pointwise_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const size_t plane = kiln_times(e->size.rows, e->size.columns);
  const double images = (double)e->size.images;
  const bool joined = kiln_conv_joins_images(conv, e->size.images, plane);
  const size_t pixels = joined ? pixel_count(e) : plane;
  const double products = (double)conv->groups * (joined ? 1 : images);
  const double channels = (double)conv->input_channels + (double)conv->output_channels;
  const double joining =
      joined
          ? images * channels * (calls(e, copied_row_calls) + vectors_of(e, plane) * copied_vector)
          : 0;
  return joining +
         overlapped(products * planar_product_cycles(e, pixels, (double)conv->group_inputs),
                    weight_cycles(e, (double)conv->plan.packed_bytes, 1));
}

// ---- Winograd

// One call. Kernels of a fixed size skip the matrices' zeros and share sums; the general ones
// cannot.
static double transform_cycles(const estimate* e, const kiln_kernel* kernel, conv_tiling tiling,
                               size_t channels) {
  const bool general = kiln_table_find_operation(e->table, kernel->operation)->keys[0] == 0;
  const double size = (double)kiln_max(tiling.down.size, tiling.across.size);
  const double share =
      general ? general_transform_share * size / 8 : transform_share * (4 + size) / 12;
  const double per_vector =
      e->costs->transform * share * (e->conv->tiles_are_lines ? line_transform_share : 1);
  return calls(e, transform_calls) +
         (double)conv_planes(tiling) *
             (calls(e, pointer_calls) + vectors_of(e, channels) * per_vector);
}

// For each tile.
static double input_cycles(const estimate* e, conv_tiling tiling) {
  const conv_layer* conv = e->conv;
  const kiln_kernel* kernel = conv->kernels[1];
  const size_t pieces = conv_pieces(tiling);
  if (pieces == 1) return transform_cycles(e, kernel, tiling, conv->input_channels);
  if (!kiln_conv_gathers_pieces(conv)) {
    return (double)pieces * (double)conv->groups *
           transform_cycles(e, kernel, tiling, conv->group_inputs);
  }
  return transform_cycles(e, kernel, tiling, kiln_times(pieces, conv->input_channels)) +
         calls(e, (double)pieces *
                      (gathered_piece_calls + (double)conv_planes(tiling) * gathered_pixel_calls));
}

// For each tile, if the planes of a block do not fit the cache beside the weights.
static double spill_cycles(const estimate* e, conv_tiling tiling, size_t tiles) {
  const conv_layer* conv = e->conv;
  const double planes = (double)conv_planes(tiling);
  const double inputs = (double)conv_pieces(tiling) * up(conv->input_channels, KILN_LINE_FLOATS);
  const double outputs = up(conv->output_channels, KILN_LINE_FLOATS);
  const double block = (double)tiles / up(tiles, conv->plan.block);
  const double weights = (double)kiln_min(conv->plan.packed_bytes, conv->cache_bytes / 2);
  const double bytes = block * planes * larger(inputs, outputs) * KILN_CACHE_LINE + weights;
  return planes * (inputs + outputs) * beyond_near_cache(e, bytes) * e->costs->far_line *
         spill_share;
}

// On average, since a short tile needs one fewer.
static double planes_along(conv_tile_axis along, conv_tile_count tiles) {
  return (double)along.size - 1 + (double)tiles.whole / (double)tiles.count;
}

// The share of all pieces of all planes that are not zero.
static double filled_along(conv_tile_axis along) {
  return 1 - (double)(along.pieces - along.full) / (double)along.pieces / (double)along.size;
}

static double winograd_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const conv_tiling tiling = kiln_conv_tiling(conv);
  const conv_tile_count down = kiln_conv_count_tiles(tiling.down, e->size.rows);
  const conv_tile_count across = kiln_conv_count_tiles(tiling.across, e->size.columns);
  const size_t tiles = kiln_times3(down.count, across.count, e->size.images);
  const double planes = planes_along(tiling.down, down) * planes_along(tiling.across, across);
  const double filled = filled_along(tiling.down) * filled_along(tiling.across);
  const double pieces = (double)conv_pieces(tiling);
  const double input = input_cycles(e, tiling);
  const double output = transform_cycles(e, conv->kernels[2], tiling, conv->output_channels);
  return blocks_cycles(e, tiles, filled * pieces * (double)conv->group_inputs, planes,
                       filled * (double)conv->plan.packed_bytes) +
         (double)tiles * (input + output + spill_cycles(e, tiling, tiles));
}

// ---- Layers with few channels

static double depthwise_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const bool general =
      kiln_table_find_operation(e->table, conv->kernels[0]->operation)->keys[0] == 0;
  const double per_vector =
      taps_inside(e) * (general ? general_depthwise_tap : depthwise_tap) + cycles_per_sum;
  const double spans = (double)e->size.rows * up(e->size.columns, conv->kernels[0]->tile_rows);
  return calls(e, (double)e->size.images * (2 + spans * depthwise_span_calls)) +
         e->pixels * vectors_of(e, conv->output_channels) * per_vector;
}

static double planar_depthwise_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const double per_vector = (double)conv->taps * planar_tap + cycles_per_sum +
                            planar_stride * (double)(conv->vertical.stride - 1);
  const size_t tile = conv->kernels[0]->tile_columns;
  const double vectors = up(e->size.columns, tile) * effective_vectors(e, tile);
  const double plane = (double)e->size.rows * vectors * per_vector;
  const double groups = conv->group_outputs > 1 ? (double)conv->groups : 1;
  return (double)e->size.images * (calls(e, groups * planar_group_calls) +
                                   (double)conv->output_channels * (calls(e, plane_calls) + plane));
}

// Moves `rows` rows of each channel between the caller's tensor and padded planes.
static double plane_move_cycles(const estimate* e, double rows, size_t columns, size_t channels,
                                size_t stride) {
  if (e->conv->layout == KILN_NHWC && channels > 1) {
    const size_t at_once = kiln_min(channels, 32);
    return transpose_cycles(e, rows * up(channels, at_once), columns,
                            stride > 1 ? kiln_max(at_once, 4) : at_once);
  }
  const double row =
      stride == 1 ? vectors_of(e, columns) * copied_vector
                  : (double)columns * clocks(e, stride == 2 ? alternate_float : gathered_float);
  return rows * (double)channels * (calls(e, copied_row_calls) + row);
}

static double shifted_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  conv_box part = kiln_conv_shifted_box(conv, e->size);
  part.images = kiln_min(part.images, e->size.images);
  const double parts = up(e->size.images, part.images) * up(e->size.rows, part.rows) *
                       up(e->size.columns, part.columns);
  part.rows = kiln_divide_up(e->size.rows, kiln_divide_up(e->size.rows, part.rows));
  const size_t height = part.images * (part.rows + conv_halo(v));
  const size_t pitch = part.columns + conv_halo(h);
  const size_t length = (height - conv_halo(v)) * pitch - conv_halo(h);

  // Each group of four outputs loads the inputs again, mostly across two cache lines.
  const size_t n = conv->group_outputs;
  const double step = (double)(n - n % 4) * shifted_step +
                      (n % 4 == 0 ? 0 : larger((double)(n % 4) * shifted_step, shifted_load));
  const double sums =
      vectors_of(e, kiln_round_up(length, conv_panel(conv))) *
      (step * (double)conv->taps * (double)conv->group_inputs + (double)n * cycles_per_sum);
  const double phases =
      (double)kiln_min(v.stride, conv_reach(v)) * (double)kiln_min(h.stride, conv_reach(h));
  const double rows_in = (double)kiln_min(part.rows + conv_halo(v), e->size.rows);
  const double moves =
      plane_move_cycles(e, (double)part.images * rows_in * phases, kiln_min(pitch, e->size.columns),
                        conv->input_channels, h.stride) +
      plane_move_cycles(e, (double)(part.images * part.rows), part.columns, conv->output_channels,
                        1);
  return parts * (calls(e, part_calls) +
                  (double)conv->groups * (calls(e, shifted_group_calls) + sums) + moves);
}

static double unfolded_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const size_t most = kiln_conv_unfolded_pixels(conv);
  const size_t columns = kiln_divide_up(e->size.columns, kiln_divide_up(e->size.columns, most));
  const size_t rows = kiln_divide_up(e->size.rows, kiln_divide_up(e->size.rows, most / columns));
  const double parts = e->pixels / (double)(rows * columns) * (double)conv->groups;
  const double k = (double)conv->taps * (double)conv->group_inputs;
  const double tap =
      calls(e, unfolded_tap_calls) +
      plane_move_cycles(e, (double)rows, columns, conv->group_inputs, conv->horizontal.stride);
  return parts * ((double)conv->taps * tap + planar_product_cycles(e, rows * columns, k));
}

static double dots_cost(const estimate* e) {
  const size_t n = e->conv->output_channels;
  const double dot = vectors_of(e, e->conv->input_channels) * shifted_load + cycles_per_dot;
  return calls(e, part_calls) + e->pixels * (double)n * dot +
         (n > 1 ? transpose_cycles(e, 1, pixel_count(e), n) : 0);
}

// Of one image's pixels by all taps, into planes.
static double scatter_product_cycles(const estimate* e, size_t pixels, size_t products) {
  const conv_layer* conv = e->conv;
  const double k = (double)conv->input_channels;
  if (conv->layout == KILN_NCHW) {
    return vectors_of(e, pixels) * k * copied_vector + product_cycles(e, products, pixels, k);
  }
  if (kiln_conv_scatters_few_products(conv)) {
    return (double)pixels * (double)products * (vectors_of(e, conv->input_channels) + 1);
  }
  return product_cycles(e, pixels, kiln_round_up(products, conv->lanes), k) +
         transpose_cycles(e, 1, pixels, products);
}

static double scatter_cost(const estimate* e) {
  const conv_layer* conv = e->conv;
  const double images = (double)e->size.images;
  const size_t products = conv->taps * conv->output_channels;
  const size_t pixels = input_pixels(e);
  const double multiply = scatter_product_cycles(e, pixels, products);
  const double rows = up(e->size.rows, conv->vertical.stride);
  const double adding =
      (double)pixels * clocks(e, scattered_float) + calls(e, rows * scattered_row_calls);
  return images * (multiply + (double)products * adding + calls(e, scattered_image_calls));
}

// ---- Whole layers

static double method_cost(const estimate* e);

static double phases_cost(const estimate* whole) {
  const conv_layer* conv = whole->conv;
  estimate phase = *whole;
  phase.size.rows = kiln_divide_up(whole->size.rows, conv->vertical.stride);
  phase.size.columns = kiln_divide_up(whole->size.columns, conv->horizontal.stride);
  phase.size.images = 1;
  phase.pixels = (double)phase.size.rows * (double)phase.size.columns;
  double cycles = 0;
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    conv_layer layer = conv->phases[shape];
    if (layer.taps == 0) continue;
    layer.add = NULL;  // a phase is never computed tap by tap
    phase.conv = &layer;
    cycles += (double)kiln_conv_phase_count(conv, shape) * method_cost(&phase);
  }
  return (double)whole->size.images * cycles;
}

static double method_cost(const estimate* e) {
  const conv_method* method = e->conv->method;
  if (method == &kiln_conv_transposed) return phases_cost(e);
  if (method == &kiln_conv_winograd) return winograd_cost(e);
  if (method == &kiln_conv_shifted) return shifted_cost(e);
  if (method == &kiln_conv_unfolded) return unfolded_cost(e);
  if (method == &kiln_conv_dots) return dots_cost(e);
  if (method == &kiln_conv_depthwise) return depthwise_cost(e);
  if (method == &kiln_conv_planar_depthwise) return planar_depthwise_cost(e);
  if (method == &kiln_conv_planar_pointwise) return planar_pointwise_cost(e);
  if (method == &kiln_conv_scatter || method == &kiln_conv_planar_scatter) return scatter_cost(e);
  return gemm_cost(e);
}

// Other methods read and write their tensors in steps of their own, with nothing else to do.
static bool streams_tensors(const conv_layer* conv) {
  const bool groups_take_turns = conv->groups > 1 && conv->plan.has_blocks;
  return conv->layout == conv->method->layout && conv->plan.winograd_tile == 0 &&
         conv->method != &kiln_conv_shifted && conv->repeats == 1 && !groups_take_turns;
}

double kiln_conv_cost(const conv_layer* conv, const kiln_table* table, conv_box size) {
  const kiln_table_info* machine = kiln_table_describe(table);
  const estimate e = {
      conv,           table, &machine->cpu,
      machine->costs, size,  (double)size.rows * (double)size.columns * (double)size.images};
  const double cycles = method_cost(&e) + staging_cycles(&e);
  return streams_tensors(conv) ? overlapped(cycles, tensor_cycles(&e)) : cycles + tensor_cycles(&e);
}
