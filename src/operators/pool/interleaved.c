// Pooling in NHWC, a row of the output at a time.
#include "operators/pool/work.h"
#include "support/parallel.h"
#include "support/sizes.h"

enum {
  PASS_TAPS = 2,       // what storing to the buffer costs
  CALL_TAPS = 30,      // and a call of the kernel for one pixel
  CHANNEL_BLOCK = 32,  // the buffer takes all the channels, or a multiple of this
};

typedef struct {
  const kiln_pool_work* work;
  size_t channels, outputs;  // whose inputs the buffer holds; 0 outputs: windows are pooled at once
  bool pads;                 // the buffer holds the padding, so that the edges need no calls
} interleaved_plan;

void kiln_pool_pixels(const kiln_pool_work* work, const kiln_pool_axis* axis,
                      const kiln_f32_pool_kernel_args* row, float divisor) {
  kiln_f32_pool_kernel_args part = *row;
  part.step = 1;
  part.across = axis->dilation * row->input_stride;
  part.input_stride *= axis->stride;
  for (size_t x = 0; x < axis->outputs; x += part.rows) {
    const kiln_window_run run = kiln_pool_run_at(axis, x);
    part.rows = run.outputs;
    part.window_width = run.taps;
    part.input = row->input + run.first * row->input_stride;
    part.output = row->output + x * row->output_stride;
    part.scale = 1 / (divisor * kiln_pool_divisor(work, run));
    kiln_pool_matrix(work, &part);
  }
}

// Not inlined, so that its buffer takes no stack where windows are pooled at once.
__attribute__((noinline)) static void pool_twice(const interleaved_plan* plan, kiln_window_run band,
                                                 const kiln_f32_pool_kernel_args* row) {
  const kiln_pool_work* work = plan->work;
  _Alignas(KILN_CACHE_LINE) float buffer[KILN_POOL_BUFFER];
  kiln_f32_pool_kernel_args down = kiln_pool_columns(work, band, work->x.size * row->input_stride);
  down.input_stride = row->input_stride;
  for (size_t x = 0; x < work->x.outputs; x += plan->outputs) {
    size_t column;
    const kiln_pool_axis part = kiln_pool_part(&work->x, x, plan->outputs, &column);
    kiln_pool_axis buffered = part;
    if (plan->pads) {
      buffered.size = kiln_pool_padded_size(&part);
      buffered.before = buffered.after = 0;
    }
    down.rows = part.size;
    for (size_t c = 0; c < row->length; c += plan->channels) {
      down.length = down.output_stride = kiln_min(row->length - c, plan->channels);
      down.input = row->input + column * row->input_stride + c;
      down.output = buffer + (part.before - buffered.before) * down.length;
      if (plan->pads) {
        kiln_pool_pad(work, buffer, part.before * down.length);
        kiln_pool_pad(work, down.output + part.size * down.length, part.after * down.length);
      }
      kiln_pool_matrix(work, &down);
      const kiln_f32_pool_kernel_args across = {.length = down.length,
                                                .window_height = 1,
                                                .input = buffer,
                                                .output = row->output + x * row->output_stride + c,
                                                .input_stride = down.length,
                                                .output_stride = row->output_stride};
      kiln_pool_pixels(work, &buffered, &across, 1);
    }
  }
}

// Rows count through all the images.
static void pool_rows(const void* context, size_t begin, size_t end) {
  const interleaved_plan* plan = context;
  const kiln_pool_work* work = plan->work;
  const kiln_f32_pooling_args* args = &work->args;
  const size_t input_row = work->x.size * args->input_channel_stride;
  size_t image = begin / work->y.outputs;
  size_t y = begin % work->y.outputs;
  for (size_t at = begin; at < end; at++) {
    const kiln_window_run band = kiln_pool_run_at(&work->y, y);
    const kiln_f32_pool_kernel_args row = {
        .length = args->channels,
        .window_height = band.taps,
        .down = work->y.dilation * input_row,
        .input = args->input + (image * work->y.size + band.first) * input_row,
        .output = args->output + at * work->x.outputs * args->output_channel_stride,
        .input_stride = args->input_channel_stride,
        .output_stride = args->output_channel_stride};
    if (plan->outputs != 0) {
      pool_twice(plan, band, &row);
    } else {
      kiln_pool_pixels(work, &work->x, &row, kiln_pool_divisor(work, band));
    }
    if (++y < work->y.outputs) continue;
    y = 0;
    image++;
  }
}

void kiln_pool_image(const kiln_pool_work* work) {
  pool_rows(&(interleaved_plan){.work = work}, 0, work->y.outputs);
}

static bool two_passes_pay(const kiln_pool_work* work, bool pads) {
  // Vectors for each pixel. Neighbours share one if they have few channels, but not at a stride.
  const double packed = (double)work->args.channels / (double)work->lanes;
  const double apart = (double)kiln_divide_up(work->args.channels, work->lanes);
  const double height = (double)work->y.kernel;
  const double across =
      (double)work->x.kernel * (double)work->x.outputs * (work->x.stride == 1 ? packed : apart);
  const double down = (height + PASS_TAPS) * (double)work->x.size * packed + CALL_TAPS;
  const double saved_calls = pads ? (double)kiln_pool_edges(&work->x) : 0;
  return down + across < height * across + saved_calls * CALL_TAPS;
}

void kiln_pool_interleaved(const kiln_pool_work* work) {
  const kiln_f32_pooling_args* args = &work->args;
  // With more channels, a call for one pixel has enough to do.
  const bool few_channels = args->channels < work->kernel->info.tile_columns;
  interleaved_plan plan = {.work = work, .pads = few_channels && kiln_pool_can_pad(work)};
  if (two_passes_pay(work, plan.pads)) {
    const size_t fitting = KILN_POOL_BUFFER / kiln_pool_padded_size(&work->x);
    const size_t blocks = kiln_max(fitting / CHANNEL_BLOCK, 1);
    plan.channels =
        kiln_min(args->channels, fitting < args->channels ? blocks * CHANNEL_BLOCK : fitting);
    plan.outputs = kiln_pool_outputs_within(&work->x, KILN_POOL_BUFFER / plan.channels);
  }
  const size_t row_taps =
      kiln_times3(work->x.outputs * args->channels, work->y.kernel, work->x.kernel);
  kiln_parallel_ranges(args->threads, args->batch * work->y.outputs,
                       kiln_divide_up(KILN_POOL_GRAIN, row_taps), pool_rows, &plan);
}
