// Cuts images into regions for threads.
#include "operators/conv/split.h"

// Multiplications that are worth waking a thread for, and that are worth a second job for it, which
// lets a thread that is ahead take over from one that was held up.
static const double job_work = 1 << 16;
static const double long_job_work = 1 << 28;

enum { BUNDLE_BLOCKS = 8 };

size_t kiln_conv_bundles(const conv_layer* conv, const conv_region* batch, size_t threads) {
  if (batch->images == 1) return 1;
  const size_t pixels = batch->rows.outputs * batch->columns.outputs;
  const size_t most = kiln_max(kiln_times(BUNDLE_BLOCKS, conv_block_pixels(conv)) / pixels, 1);
  return kiln_min(kiln_round_up(kiln_divide_up(batch->images, most), threads), batch->images);
}

// The time of the largest region, in units of one channel of one pixel or tile. Threads that split
// the channels each read (or transform) all the input; those that split pixels, all the weights.
static double slowest_share(const conv_layer* conv, const conv_region* image, conv_split split) {
  const size_t rows = kiln_share(image->rows.outputs, conv->row_unit, split.rows, 0).count;
  const size_t columns =
      kiln_share(image->columns.outputs, conv->column_unit, split.columns, 0).count;
  const size_t channels = kiln_share(image->channels, conv->channel_unit, split.channels, 0).count;
  // A unit that the edge cuts short takes nearly as long as a whole one.
  const bool tiled = conv->plan.winograd_tile != 0;
  const double pixels = (double)kiln_round_up(rows, tiled ? conv->row_unit : 1) *
                        (double)kiln_round_up(columns, tiled ? conv->column_unit : 1) /
                        (double)conv_tile_pixels(conv);
  const bool planes_apart = conv->planes_apart;
  const double input_cost = planes_apart ? 0 : 8;
  const double weight_cost = planes_apart                                  ? 64
                             : conv->plan.packed_bytes > conv->cache_bytes ? 4
                                                                           : 1;
  return (pixels + weight_cost) * ((double)channels + input_cost);
}

conv_split kiln_conv_split(const conv_layer* conv, const conv_region* image, size_t bundles,
                           size_t threads) {
  conv_split best = {1, 1, 1};
  if (threads == 1 || bundles % threads == 0 || bundles >= 8 * threads) return best;
  double work = (double)image->rows.outputs * (double)image->columns.outputs *
                (double)image->channels * (double)(conv->taps * conv->group_inputs);
  if (conv_is_transposed(conv)) {
    work /= (double)conv->vertical.stride * (double)conv->horizontal.stride;
  }
  size_t shares =
      work >= long_job_work * (double)threads && conv->plan.packed_bytes <= 4 * conv->cache_bytes
          ? 2 * threads
          : threads;
  while (shares > 1 && work < job_work * (double)shares) shares /= 2;

  const size_t row_units = kiln_divide_up(image->rows.outputs, conv->row_unit);
  const size_t column_units = kiln_divide_up(image->columns.outputs, conv->column_unit);
  const size_t channel_units = kiln_divide_up(image->channels, conv->channel_unit);
  double least = slowest_share(conv, image, best);
  for (size_t channels = 1; channels <= kiln_min(shares, channel_units); channels++) {
    const size_t rows = kiln_min(shares / channels, row_units);
    const conv_split split = {rows, kiln_min(shares / channels / rows, column_units), channels};
    const double time = slowest_share(conv, image, split);
    if (time < least) {
      best = split;
      least = time;
    }
  }
  return best;
}
