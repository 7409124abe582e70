#include <kiln/kernels.h>
#include <kiln/pool2d.h>

#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 32768,  // taps worth a thread
  MAX_SIZE = 1 << 24,
  MAX_WINDOW = 1 << 16
};

// Height or width. Positions count from the start of the padding.
typedef struct {
  size_t size, kernel, stride, dilation, before, after;
  size_t extent, outputs;
} pool_axis;

// Neighbouring outputs whose windows have the same shape.
typedef struct {
  size_t outputs;
  size_t first;        // the input under the first output's first tap
  size_t taps;         // within the input
  size_t padded_taps;  // within the input or its padding
} window_run;

static size_t taps_below(const pool_axis* axis, size_t start, size_t limit) {
  if (limit <= start) return 0;
  if (limit - start >= axis->extent) return axis->kernel;
  return kiln_divide_up(limit - start, axis->dilation);
}

static window_run run_at(const pool_axis* axis, size_t output) {
  const size_t start = output * axis->stride;
  const size_t end = axis->before + axis->size;
  const size_t skipped = taps_below(axis, start, axis->before);
  const size_t taps = taps_below(axis, start, end) - skipped;
  return (window_run){
      .outputs = taps == axis->kernel ? (end - start - axis->extent) / axis->stride + 1 : 1,
      .first = start + skipped * axis->dilation - axis->before,
      .taps = taps,
      .padded_taps = taps_below(axis, start, end + axis->after)};
}

// The fields of one axis, for errors.
typedef struct {
  const char *size, *kernel, *stride, *dilation, *before, *after;
} axis_names;

static kiln_status check_axis(const pool_axis* axis, const axis_names* names) {
  if (axis->kernel == 0) return KILN_INVALID("%s is 0; it must be at least 1", names->kernel);
  KILN_TRY(kiln_check_at_most(names->size, axis->size, MAX_SIZE));
  KILN_TRY(kiln_check_at_most(names->kernel, axis->kernel, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->stride, axis->stride, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->dilation, axis->dilation, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->before, axis->before, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->after, axis->after, MAX_WINDOW));
  if ((axis->kernel - 1) * axis->dilation < MAX_WINDOW) return KILN_OK;
  return KILN_INVALID("%s is %zu and %s is %zu; the window must span at most %d", names->kernel,
                      axis->kernel, names->dilation, axis->dilation, MAX_WINDOW);
}

// Fills in the extent and the outputs.
static kiln_status measure_axis(pool_axis* axis, const axis_names* names, bool ceil_mode) {
  KILN_TRY(check_axis(axis, names));
  if (axis->size == 0) return KILN_OK;
  axis->extent = (axis->kernel - 1) * axis->dilation + 1;
  const size_t padded = axis->before + axis->size + axis->after;
  const size_t reach = padded + (ceil_mode ? axis->stride - 1 : 0);
  if (reach < axis->extent) {
    return KILN_INVALID("%s is %zu, or %zu with padding; it must hold the window, which spans %zu",
                        names->size, axis->size, padded, axis->extent);
  }
  const size_t last = (reach - axis->extent) / axis->stride;
  axis->outputs = ceil_mode && last * axis->stride >= axis->before + axis->size ? last : last + 1;
  for (size_t output = 0; output < axis->outputs;) {
    const window_run run = run_at(axis, output);
    if (run.taps == 0) {
      return KILN_INVALID(
          "%s is %zu and %s is %zu, so window %zu holds only padding; it must hold some input",
          names->before, axis->before, names->after, axis->after, output);
    }
    output += run.outputs;
  }
  return KILN_OK;
}

typedef struct {
  const kiln_f32_pool2d_args* args;
  const kiln_f32_pool_kernel* kernel;
  pool_axis y, x;
  size_t pixel_floats;
} pool_work;

static kiln_status measure(const kiln_f32_pool2d_args* args, pool_work* work) {
  static const axis_names vertical = {"height",          "kernel_height", "stride_height",
                                      "dilation_height", "pad_top",       "pad_bottom"};
  static const axis_names horizontal = {"width",          "kernel_width", "stride_width",
                                        "dilation_width", "pad_left",     "pad_right"};
  work->y = (pool_axis){args->height,
                        args->kernel_height,
                        kiln_max(args->stride_height, 1),
                        kiln_max(args->dilation_height, 1),
                        args->pad_top,
                        args->pad_bottom};
  work->x = (pool_axis){args->width,
                        args->kernel_width,
                        kiln_max(args->stride_width, 1),
                        kiln_max(args->dilation_width, 1),
                        args->pad_left,
                        args->pad_right};
  KILN_TRY(measure_axis(&work->y, &vertical, args->ceil_mode));
  return measure_axis(&work->x, &horizontal, args->ceil_mode);
}

kiln_status kiln_f32_pool2d_output_size(const kiln_f32_pool2d_args* args, size_t* output_height,
                                        size_t* output_width) {
  KILN_REQUIRE(args);
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  pool_work work;
  KILN_TRY(measure(args, &work));
  *output_height = work.y.outputs;
  *output_width = work.x.outputs;
  return KILN_OK;
}

// A band of output rows whose windows have the same height. In NHWC it is a single row.
static void pool_band(const pool_work* work, window_run band, const float* input, float* output) {
  const size_t pixel = work->pixel_floats;
  const size_t input_row = work->x.size * pixel;
  const bool planar = pixel == 1;
  kiln_f32_pool_kernel_args part = {
      .step = planar ? work->x.stride : 1,
      .window_height = band.taps,
      .down = work->y.dilation * input_row,
      .across = work->x.dilation * pixel,
      .input_stride = planar ? work->y.stride * input_row : work->x.stride * pixel,
      .output_stride = planar ? work->x.outputs : pixel};
  for (size_t x = 0; x < work->x.outputs;) {
    const window_run run = run_at(&work->x, x);
    part.rows = planar ? band.outputs : run.outputs;
    part.length = planar ? run.outputs : pixel;
    part.window_width = run.taps;
    part.input = input + band.first * input_row + run.first * pixel;
    part.output = output + x * pixel;
    part.scale =
        1 / (work->args->count_include_pad ? (float)band.padded_taps * (float)run.padded_taps
                                           : (float)band.taps * (float)run.taps);
    work->kernel->run(&part);
    x += run.outputs;
  }
}

// Rows count through all the images, or in NCHW all the planes.
static void pool_rows(const void* context, size_t begin, size_t end) {
  const pool_work* work = context;
  const size_t pixel = work->pixel_floats;
  for (size_t row = begin; row < end;) {
    const size_t image = row / work->y.outputs;
    window_run band = run_at(&work->y, row % work->y.outputs);
    band.outputs = pixel == 1 ? kiln_min(band.outputs, end - row) : 1;
    pool_band(work, band, work->args->input + image * work->y.size * work->x.size * pixel,
              work->args->output + row * work->x.outputs * pixel);
    row += band.outputs;
  }
}

kiln_status kiln_f32_pool2d(const kiln_table* table, const kiln_f32_pool2d_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  if ((unsigned)args->pooling > KILN_POOL_AVERAGE) {
    return KILN_INVALID("pooling is %d; it must be KILN_POOL_MAX or KILN_POOL_AVERAGE",
                        (int)args->pooling);
  }
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  pool_work work = {.args = args, .pixel_floats = args->layout == KILN_NHWC ? args->channels : 1};
  KILN_TRY(measure(args, &work));
  const size_t planes = kiln_times(args->batch, args->channels);
  const size_t count = kiln_times3(planes, work.y.outputs, work.x.outputs);
  if (count == 0) return KILN_OK;
  const kiln_buffer input = kiln_floats("input (batch x height x width x channels)", args->input,
                                        kiln_times3(planes, args->height, args->width));
  const kiln_buffer output = kiln_floats("output", args->output, count);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_apart(input, output));

  const bool planar = work.pixel_floats == 1;
  work.kernel = kiln_select_f32_pool(
      table, args->pooling, planar ? work.x.stride : 1, planar ? work.y.outputs : work.x.outputs,
      planar ? work.x.outputs : args->channels, args->kernel_height, args->kernel_width);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  const size_t rows = (planar ? planes : args->batch) * work.y.outputs;
  const size_t taps = kiln_times3(count, args->kernel_height, args->kernel_width);
  const size_t grain = kiln_divide_up(rows, kiln_max(taps / GRAIN, 1));
  kiln_parallel_ranges(args->threads, rows, grain, pool_rows, &work);
  return KILN_OK;
}
