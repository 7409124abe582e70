// Cuts images into regions for threads.
#include "operators/conv/split.h"

// Multiplications that are worth waking a thread for, and that are worth a second job for it, which
// lets a thread that is ahead take over from one that was held up.
static const double job_work = 1 << 16;
static const double long_job_work = 1 << 28;

// The time of the largest region, in units of one channel of one pixel or tile. Threads that split
// the channels each read (or transform) all the input; those that split pixels, all the weights.
static double slowest_share(const kiln_f32_conv2d* conv, const conv_region* image,
                            conv_split split) {
  const size_t unit = conv->pixel_unit;
  const size_t rows = kiln_conv_share(image->rows.outputs, unit, split.rows, 0).count;
  const size_t columns = kiln_conv_share(image->columns.outputs, unit, split.columns, 0).count;
  const size_t channels =
      kiln_conv_share(image->channels, conv->channel_unit, split.channels, 0).count;
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  const double pixels = (double)kiln_divide_up(rows, tile) * (double)kiln_divide_up(columns, tile);
  const bool planes_apart = conv->method == &kiln_conv_planar_depthwise;
  const double input_cost = planes_apart ? 0 : 8;
  const double weight_cost = planes_apart                                  ? 64
                             : conv->plan.packed_bytes > conv->cache_bytes ? 4
                                                                           : 1;
  return (pixels + weight_cost) * ((double)channels + input_cost);
}

conv_split kiln_conv_split(const kiln_f32_conv2d* conv, const conv_region* image, size_t batch,
                           size_t threads) {
  conv_split best = {1, 1, 1};
  if (threads == 1 || batch % threads == 0 || batch >= 8 * threads) return best;
  const double work = (double)image->rows.outputs * (double)image->columns.outputs *
                      (double)image->channels * (double)(conv->taps * conv->group_inputs);
  size_t shares =
      work >= long_job_work * (double)threads && conv->plan.packed_bytes <= 4 * conv->cache_bytes
          ? 2 * threads
          : threads;
  while (shares > 1 && work < job_work * (double)shares) shares /= 2;

  const size_t row_units = kiln_divide_up(image->rows.outputs, conv->pixel_unit);
  const size_t column_units = kiln_divide_up(image->columns.outputs, conv->pixel_unit);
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
