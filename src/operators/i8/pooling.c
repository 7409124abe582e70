#include <kiln/i8_pool.h>

#include "operators/i8/requantiser.h"
#include "operators/pool/axis.h"
#include "support/parallel.h"
#include "support/sized.h"
#include "support/views.h"

enum {
  GRAIN = 131072,      // taps worth a thread
  MAX_COUNT = 1 << 23  // bytes whose sum fits in 32 bits
};

typedef struct {
  kiln_i8_pooling_args args;  // neither channel stride is 0
  kiln_pool_axis y, x;
  size_t slices;  // of the channels, which threads share if rows are too few
  const kiln_i8_pool_kernel* kernel;
  kiln_requantiser requantiser;  // it has a kernel only for a maximum
} pool_work;

// Output row `at`, counted through all the images, with a call for each run of windows.
static void pool_row(const pool_work* work, size_t at, kiln_range channels) {
  const kiln_i8_pooling_args* args = &work->args;
  const size_t input_pixel = args->input_channel_stride, input_row = work->x.size * input_pixel;
  const kiln_window_run band = kiln_pool_run_at(&work->y, at % work->y.outputs);
  const char* input = (const char*)args->input + channels.first +
                      (at / work->y.outputs * work->y.size + band.first) * input_row;
  char* output =
      (char*)args->output + channels.first + at * work->x.outputs * args->output_channel_stride;
  kiln_i8_pool_kernel_args part = {.channels = channels.count,
                                   .window_height = band.taps,
                                   .down = work->y.dilation * input_row,
                                   .across = work->x.dilation * input_pixel,
                                   .input_stride = work->x.stride * input_pixel,
                                   .output_stride = args->output_channel_stride,
                                   .input_quantisation = args->input_quantisation,
                                   .output_quantisation = args->output_quantisation};
  for (size_t x = 0; x < work->x.outputs; x += part.pixels) {
    const kiln_window_run run = kiln_pool_run_at(&work->x, x);
    part.pixels = run.outputs;
    part.window_width = run.taps;
    part.input = input + run.first * input_pixel;
    part.output = output + x * part.output_stride;
    part.count = args->count_include_pad ? (float)band.padded_taps * (float)run.padded_taps
                                         : (float)band.taps * (float)run.taps;
    work->kernel->run(&part);
  }
  kiln_requantise_in_place(&work->requantiser, work->x.outputs, channels.count, output,
                           part.output_stride);
}

static void pool_rows(const void* context, size_t begin, size_t end) {
  const pool_work* work = context;
  for (size_t i = begin; i < end; i++) {
    pool_row(work, i / work->slices,
             kiln_share(work->args.channels, KILN_CACHE_LINE, work->slices, i % work->slices));
  }
}

static kiln_status check_tensors(const pool_work* work) {
  const kiln_i8_pooling_args* args = &work->args;
  kiln_view input = KILN_BYTE_VIEW(*args, input), output = KILN_BYTE_VIEW(*args, output);
  KILN_TRY(kiln_view_images(&input, KILN_NHWC, args->batch, kiln_times(args->height, args->width),
                            args->channels, args->input_channel_stride));
  KILN_TRY(kiln_view_images(&output, KILN_NHWC, args->batch,
                            kiln_times(work->y.outputs, work->x.outputs), args->channels,
                            args->output_channel_stride));
  KILN_TRY(kiln_check_input(&input));
  KILN_TRY(kiln_check_output(&output));
  return kiln_check_views_apart(&input, &output);
}

// Everything after the axes are measured.
static kiln_status pool(const kiln_table* table, pool_work* work) {
  kiln_i8_pooling_args* args = &work->args;
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_requantiser_check(&work->requantiser, args->input_quantisation,
                                  args->output_quantisation));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t rows = kiln_times(args->batch, work->y.outputs);
  if (kiln_times3(rows, work->x.outputs, args->channels) == 0)
    return kiln_empty_run("i8_pooling", "batch, channels, height or width");
  const size_t taps = kiln_times(work->y.kernel, work->x.kernel);
  if (args->pooling == KILN_POOL_AVERAGE && taps > MAX_COUNT) {
    return KILN_INVALID(
        "the height and width of an average are %zu and %zu; it must have at most %d elements",
        work->y.kernel, work->x.kernel, MAX_COUNT);
  }
  KILN_TRY(check_tensors(work));
  args->input_channel_stride = kiln_max(args->input_channel_stride, args->channels);
  args->output_channel_stride = kiln_max(args->output_channel_stride, args->channels);

  work->kernel = kiln_select_i8_pool(table, args->pooling, work->x.outputs, args->channels,
                                     work->y.kernel, work->x.kernel);
  if (work->kernel == NULL) return KILN_UNSUPPORTED;
  if (args->pooling == KILN_POOL_MAX)
    KILN_TRY(kiln_requantiser_select(&work->requantiser, table, work->x.outputs, args->channels));
  work->slices = kiln_min(kiln_divide_up(kiln_thread_count(args->threads), rows),
                          kiln_divide_up(args->channels, KILN_CACHE_LINE));
  const size_t slice_taps = kiln_times3(work->x.outputs, args->channels / work->slices, taps);
  kiln_parallel_ranges(args->threads, rows * work->slices, kiln_divide_up(GRAIN, slice_taps),
                       pool_rows, work);
  return KILN_OK;
}

static kiln_status read_windows(const kiln_i8_pooling_args* args, pool_work* work) {
  KILN_READ_SIZED(work->args, args, threads);
  const kiln_f32_pooling_args geometry = {.height = work->args.height,
                                          .width = work->args.width,
                                          .window = work->args.window,
                                          .ceil_mode = work->args.ceil_mode};
  return kiln_pool_measure(&geometry, &work->y, &work->x);
}

kiln_status kiln_i8_pooling_output_size(const kiln_i8_pooling_args* args, size_t* output_height,
                                        size_t* output_width) {
  pool_work work;
  KILN_TRY(read_windows(args, &work));
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  *output_height = work.y.outputs;
  *output_width = work.x.outputs;
  return KILN_OK;
}

kiln_status kiln_i8_pooling(const kiln_table* table, const kiln_i8_pooling_args* args) {
  pool_work work;
  KILN_TRY(read_windows(args, &work));
  if ((unsigned)work.args.pooling > KILN_POOL_AVERAGE) {
    return KILN_INVALID("pooling is %d; it must be KILN_POOL_MAX or KILN_POOL_AVERAGE",
                        (int)work.args.pooling);
  }
  return pool(table, &work);
}

static kiln_pool_axis whole_axis(size_t size) {
  return (kiln_pool_axis){
      .size = size, .kernel = size, .stride = 1, .dilation = 1, .extent = size, .outputs = 1};
}

kiln_status kiln_i8_global_average_pool(const kiln_table* table,
                                        const kiln_i8_global_average_pool_args* args) {
  kiln_i8_global_average_pool_args own;
  KILN_READ_SIZED(own, args, threads);
  if (own.batch != 0 && own.channels != 0 && (own.height == 0 || own.width == 0)) {
    return KILN_INVALID("height is %zu and width is %zu; an average needs at least one pixel",
                        own.height, own.width);
  }
  pool_work work = {.args = {.pooling = KILN_POOL_AVERAGE,
                             .batch = own.batch,
                             .height = own.height,
                             .width = own.width,
                             .channels = own.channels,
                             .input = own.input,
                             .output = own.output,
                             .input_channel_stride = own.input_channel_stride,
                             .output_channel_stride = own.output_channel_stride,
                             .input_quantisation = own.input_quantisation,
                             .output_quantisation = own.output_quantisation,
                             .threads = own.threads},
                    .y = whole_axis(own.height),
                    .x = whole_axis(own.width)};
  return pool(table, &work);
}
