#include <kiln/kernels.h>
#include <kiln/pool2d.h>

#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 32768,  // inputs worth a thread
  LONG_SIDE = 512,
  PIECE_CHANNELS = 1024
};

typedef struct {
  const kiln_f32_global_average_pool_args* args;
  size_t pixels;
  const kiln_f32_mean_kernel* planar;
  const kiln_f32_pool_kernel* interleaved;
} global_work;

static void average_planes(const void* context, size_t begin, size_t end) {
  const global_work* work = context;
  work->planar->run(&(kiln_f32_mean_kernel_args){.rows = end - begin,
                                                 .length = work->pixels,
                                                 .input = work->args->input + begin * work->pixels,
                                                 .output = work->args->output + begin});
}

// The kernel's error grows with the window's height plus its width, so a long, thin image is folded
// into rows of LONG_SIDE pixels. The pixels left over are a second window.
static void average_channels(const void* context, size_t begin, size_t end) {
  const global_work* work = context;
  const kiln_f32_global_average_pool_args* args = work->args;
  const size_t channels = args->channels;
  const bool thin = kiln_max(args->height, args->width) > LONG_SIDE &&
                    kiln_min(args->height, args->width) < LONG_SIDE;
  const size_t width = thin ? LONG_SIDE : args->width;
  kiln_f32_pool_kernel_args part = {.rows = 1,
                                    .step = 1,
                                    .window_height = work->pixels / width,
                                    .window_width = width,
                                    .down = width * channels,
                                    .across = channels,
                                    .scale = 1 / (float)work->pixels};
  const size_t left_over = work->pixels % width;
  for (size_t at = begin; at < end; at += part.length) {
    part.length = kiln_min(kiln_min(channels - at % channels, end - at), PIECE_CHANNELS);
    part.input = args->input + at / channels * work->pixels * channels + at % channels;
    part.output = args->output + at;
    work->interleaved->run(&part);
    if (left_over == 0) continue;
    float shares[PIECE_CHANNELS];
    kiln_f32_pool_kernel_args rest = part;
    rest.input += part.window_height * part.down;
    rest.window_height = 1;
    rest.window_width = left_over;
    rest.output = shares;
    work->interleaved->run(&rest);
    for (size_t c = 0; c < part.length; c++) part.output[c] += shares[c];
  }
}

kiln_status kiln_f32_global_average_pool(const kiln_table* table,
                                         const kiln_f32_global_average_pool_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t means = kiln_times(args->batch, args->channels);
  if (means == 0) return KILN_OK;
  global_work work = {.args = args, .pixels = kiln_times(args->height, args->width)};
  if (work.pixels == 0) {
    return KILN_INVALID("height is %zu and width is %zu; a mean needs at least one pixel",
                        args->height, args->width);
  }
  const kiln_buffer input = kiln_floats("input (batch x height x width x channels)", args->input,
                                        kiln_times(means, work.pixels));
  const kiln_buffer output = kiln_floats("output", args->output, means);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_apart(input, output));

  const size_t grain = kiln_divide_up(GRAIN, work.pixels);
  if (args->layout == KILN_NCHW || args->channels == 1) {
    work.planar = kiln_select_f32_mean(table, means, work.pixels);
    if (work.planar == NULL) return KILN_UNSUPPORTED;
    kiln_parallel_ranges(args->threads, means, grain, average_planes, &work);
  } else {
    work.interleaved = kiln_select_f32_pool(table, KILN_POOL_AVERAGE, 1, 1, args->channels,
                                            args->height, args->width);
    if (work.interleaved == NULL) return KILN_UNSUPPORTED;
    kiln_parallel_ranges(args->threads, means, kiln_round_up(grain, KILN_LINE_FLOATS),
                         average_channels, &work);
  }
  return KILN_OK;
}
