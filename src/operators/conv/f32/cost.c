// The planner's cost model, in cycles of a core that starts two vector multiply-adds in each.
// Counts are doubles, which cannot overflow. Only the ratios between plans matter.
#include "operators/conv/f32/cost.h"

#include "operators/conv/phases.h"

// Blocks are multiples of this, which most kernels' tile heights divide.
enum { BLOCK_UNIT = 12, WINOGRAD_SCRATCH_BYTES = 4608 << 10 };

// Weights are cold in a whole network, whose other layers have pushed them out of the caches, and
// warm in a loop over one layer. Those that fit the last cache get a rate between the two.
static const double memory_bytes_per_cycle = 5.5;
static const double cached_bytes_per_cycle = 9;
static const double reread_bytes_per_cycle = 20;

static const double sums_in_flight = 8;      // fewer accumulators wait for each other
static const double cycles_per_sum = 2;      // to start, finish and store a vector of sums
static const double cycles_per_call = 80;    // of a kernel, with its arguments
static const double cycles_per_pointer = 1;  // in the indirect GEMM's table
static const double cycles_per_plane = 15;
static const double cycles_per_transposed_float = 0.8;
static const double cycles_per_scattered_float = 1.5;

static size_t clamp_block(size_t block, size_t least, size_t most) {
  return kiln_min(kiln_max(block - block % BLOCK_UNIT, least), most);
}

size_t kiln_conv_best_block(const conv_layer* conv, const kiln_table_info* machine) {
  if (conv->plan.winograd_tile == 0) {
    // Every panel of weights reads the block's input again.
    const size_t strides =
        kiln_min(kiln_times(conv->vertical.stride, conv->horizontal.stride), conv->taps);
    const size_t pixel_bytes = kiln_times3(conv->input_channels, strides, sizeof(float));
    return clamp_block(machine->cpu.l2_bytes / 2 / pixel_bytes, 5 * (size_t)BLOCK_UNIT,
                       20 * (size_t)BLOCK_UNIT);
  }
  // Every block reads all the weights, which costs more than its scratch leaving the cache does.
  const size_t size =
      kiln_min(conv->plan.winograd_tile, KILN_WINOGRAD_MAX_SIZE) + conv->vertical.kernel - 1;
  const size_t tile_bytes = kiln_times3(
      size * size, kiln_max(conv->input_channels, conv->output_channels), sizeof(float));
  return clamp_block(WINOGRAD_SCRATCH_BYTES / tile_bytes, 2 * (size_t)BLOCK_UNIT,
                     5 * (size_t)BLOCK_UNIT);
}

static double vectors_of(size_t channels, const kiln_table_info* machine) {
  return (double)kiln_divide_up(channels, machine->lanes);
}

static double weight_cycles(double bytes, double reads, const kiln_table_info* machine) {
  const double l2_bytes = (double)machine->cpu.l2_bytes;
  if (bytes <= 2 * l2_bytes) return bytes / reread_bytes_per_cycle;
  // The last cache is shared, so weights begin to fall out of it long before they fill it.
  const double filled = bytes / (l2_bytes + (double)machine->cpu.l3_bytes);
  const double missed = filled < 0.35 ? 0 : filled > 0.7 ? 1 : (filled - 0.35) / 0.35;
  const double cached =
      bytes / cached_bytes_per_cycle + (reads - 1) * bytes / reread_bytes_per_cycle;
  return missed * reads * bytes / memory_bytes_per_cycle + (1 - missed) * cached;
}

bool kiln_conv_planes_beat_staging(const conv_layer* conv, const kiln_table_info* machine) {
  const size_t lanes = machine->lanes;
  const double stride = (double)conv->vertical.stride;
  const double rows = (double)conv->planned_rows;
  const double columns = (double)conv->planned_columns;
  const double per_vector = (double)conv->taps / 2 + cycles_per_sum;
  const double planar =
      (double)conv->output_channels *
      (cycles_per_plane + rows * (double)kiln_divide_up(conv->planned_columns, lanes) *
                              (per_vector + 5 * (stride - 1)));
  const double staged =
      vectors_of(conv->output_channels, machine) * rows * columns *
      (per_vector + (stride * stride + 1) * (double)lanes * cycles_per_transposed_float);
  return planar <= staged || conv->output_channels < 2 * lanes || conv->group_outputs > 1;
}

// `count` products of rows x k by k x output channels, with their weights streaming in meanwhile.
static double multiply_cycles(const conv_layer* conv, const kiln_table_info* machine, size_t rows,
                              double k, double count) {
  const kiln_kernel* gemm = conv->kernels[0];
  const size_t blocks = kiln_divide_up(rows, conv->plan.block);
  const size_t block = kiln_divide_up(rows, blocks);
  const double sums = (double)block / (double)kiln_divide_up(block, gemm->tile_rows) *
                      vectors_of(kiln_min(gemm->tile_columns, conv->output_channels), machine);
  const double stall = sums < sums_in_flight ? sums_in_flight / sums : 1;
  const double arithmetic = count * ((double)rows * vectors_of(conv->output_channels, machine) *
                                         (k / 2 * stall + cycles_per_sum) +
                                     (double)blocks * cycles_per_call);

  const double traffic = weight_cycles((double)conv->plan.packed_bytes, (double)blocks, machine);
  // Prefetching hides most of the shorter one.
  return arithmetic > traffic ? arithmetic + traffic / 5 : traffic + arithmetic / 5;
}

// One tile. Kernels of a fixed size skip the matrices' zeros and share sums; the general ones
// cannot.
static double transform_cycles(const kiln_table* table, const kiln_kernel* kernel, size_t size,
                               double vectors) {
  const bool general = kiln_table_find_operation(table, kernel->operation)->keys[0] == 0;
  const double per_element = general ? 2.0 * (double)size : 1.5 + 0.4 * (double)size;
  return cycles_per_call + (double)(size * size) * (cycles_per_pointer + vectors * per_element);
}

// On average, since a short last tile needs one fewer.
static double planes_along(size_t outputs, size_t tile, size_t size) {
  return (double)size - (outputs % tile != 0 ? 1 / (double)kiln_divide_up(outputs, tile) : 0);
}

static double ordinary_cost(const conv_layer* conv, const kiln_table* table, size_t rows,
                            size_t columns) {
  const kiln_table_info* machine = kiln_table_describe(table);
  const size_t tile = conv->plan.winograd_tile;
  if (tile == 0) {
    const size_t pixels = kiln_times(rows, columns);
    return multiply_cycles(conv, machine, pixels, (double)(conv->taps * conv->group_inputs), 1) +
           (double)pixels * (double)conv->taps * cycles_per_pointer;
  }
  const size_t size = tile + conv->vertical.kernel - 1;
  const size_t tiles = kiln_times(kiln_divide_up(rows, tile), kiln_divide_up(columns, tile));
  const double planes = planes_along(rows, tile, size) * planes_along(columns, tile, size);
  return multiply_cycles(conv, machine, tiles, (double)conv->input_channels, planes) +
         (double)tiles * (transform_cycles(table, conv->kernels[1], size,
                                           vectors_of(conv->input_channels, machine)) +
                          transform_cycles(table, conv->kernels[2], size,
                                           vectors_of(conv->output_channels, machine)));
}

static double scatter_cost(const conv_layer* conv, size_t rows, size_t columns) {
  const double inputs = (double)kiln_divide_up(rows, conv->vertical.stride) *
                        (double)kiln_divide_up(columns, conv->horizontal.stride);
  const size_t products = conv->taps * conv->output_channels;
  const double vectors = (double)kiln_divide_up(products, conv->lanes);
  return inputs * (vectors * ((double)conv->input_channels / 2 + cycles_per_sum) +
                   (double)products * cycles_per_scattered_float);
}

double kiln_conv_cost(const conv_layer* conv, const kiln_table* table, size_t rows,
                      size_t columns) {
  if (conv->method == &kiln_conv_scatter || conv->method == &kiln_conv_planar_scatter) {
    return scatter_cost(conv, rows, columns);
  }
  if (conv->phases == NULL) return ordinary_cost(conv, table, rows, columns);
  double cycles = 0;
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    if (conv->phases[shape].taps == 0) continue;
    cycles +=
        (double)kiln_conv_phase_count(conv, shape) *
        ordinary_cost(&conv->phases[shape], table, kiln_divide_up(rows, conv->vertical.stride),
                      kiln_divide_up(columns, conv->horizontal.stride));
  }
  return cycles;
}
