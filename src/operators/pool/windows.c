// A window is pooled either at once, or in two passes: down its columns into a buffer, and then
// along the buffer's rows. Neighbouring windows share the first pass, so 5x5 costs 10 taps, not 25.
#include "operators/pool/windows.h"

#include <kiln/kernels.h>
#include <math.h>

#include "support/parallel.h"
#include "support/sizes.h"

enum {
  GRAIN = 32768,  // taps worth a thread
  BUFFER_FLOATS = 4096,
  PASS_TAPS = 2  // what storing to the buffer costs
};

typedef struct {
  const kiln_f32_pooling_args* args;
  kiln_pool_axis y, x;
  bool planar;
  const kiln_f32_pool_kernel* kernel;
  const kiln_f32_pool_kernel* first_pass;  // NULL if windows are pooled at once
} pool_work;

static float divisor_of(const pool_work* work, kiln_window_run run) {
  return (float)(work->args->count_include_pad ? run.padded_taps : run.taps);
}

// Pools from left to right, with a call for each run of windows. `whole` has the first pixels of
// the input and the output, the height of the windows, and the share of that height in the scale.
static void pool_across(const pool_work* work, const kiln_pool_axis* axis,
                        const kiln_f32_pool_kernel_args* whole) {
  const size_t input_pixel = work->planar ? 1 : whole->input_stride;
  const size_t output_pixel = work->planar ? 1 : whole->output_stride;
  kiln_f32_pool_kernel_args part = *whole;
  part.across = axis->dilation * input_pixel;
  part.step = work->planar ? axis->stride : 1;
  if (!work->planar) part.input_stride *= axis->stride;
  for (size_t x = 0; x < axis->outputs;) {
    const kiln_window_run run = kiln_pool_run_at(axis, x);
    *(work->planar ? &part.length : &part.rows) = run.outputs;
    part.window_width = run.taps;
    part.input = whole->input + run.first * input_pixel;
    part.output = whole->output + x * output_pixel;
    part.scale = 1 / (whole->scale * divisor_of(work, run));
    work->kernel->run(&part);
    x += run.outputs;
  }
}

// The first pass of a band, still without its matrix. The kernel is quickest along a window's
// width, so it is told that the column is a row.
static kiln_f32_pool_kernel_args columns_of(const pool_work* work, kiln_window_run band,
                                            size_t input_row) {
  return (kiln_f32_pool_kernel_args){.step = 1,
                                     .window_height = 1,
                                     .window_width = band.taps,
                                     .across = work->y.dilation * input_row,
                                     .scale = 1 / divisor_of(work, band)};
}

// ---- NHWC: a row of the output at a time

// How many channels of a row of the input the buffer holds.
static size_t buffered_channels(const pool_work* work) {
  return BUFFER_FLOATS / work->x.size / (2 * KILN_LINE_FLOATS) * (2 * KILN_LINE_FLOATS);
}

static void pool_pixels_twice(const pool_work* work, kiln_window_run band,
                              const kiln_f32_pool_kernel_args* row) {
  _Alignas(KILN_CACHE_LINE) float buffer[BUFFER_FLOATS];
  const size_t most =
      row->length * work->x.size <= BUFFER_FLOATS ? row->length : buffered_channels(work);
  kiln_f32_pool_kernel_args down = columns_of(work, band, work->x.size * row->input_stride);
  down.rows = work->x.size;
  down.input_stride = row->input_stride;
  down.output = buffer;
  for (size_t c = 0; c < row->length; c += most) {
    down.length = down.output_stride = kiln_min(row->length - c, most);
    down.input = row->input + c;
    work->first_pass->run(&down);
    pool_across(work, &work->x,
                &(kiln_f32_pool_kernel_args){.length = down.length,
                                             .window_height = 1,
                                             .input = buffer,
                                             .output = row->output + c,
                                             .input_stride = down.length,
                                             .output_stride = row->output_stride,
                                             .scale = 1});
  }
}

// Rows count through all the images.
static void pool_interleaved(const void* context, size_t begin, size_t end) {
  const pool_work* work = context;
  const kiln_f32_pooling_args* args = work->args;
  const size_t input_row = work->x.size * args->input_channel_stride;
  for (size_t at = begin; at < end; at++) {
    const kiln_window_run band = kiln_pool_run_at(&work->y, at % work->y.outputs);
    const kiln_f32_pool_kernel_args row = {
        .length = args->channels,
        .window_height = band.taps,
        .down = work->y.dilation * input_row,
        .input = args->input + (at / work->y.outputs * work->y.size + band.first) * input_row,
        .output = args->output + at * work->x.outputs * args->output_channel_stride,
        .input_stride = args->input_channel_stride,
        .output_stride = args->output_channel_stride,
        .scale = divisor_of(work, band)};
    if (work->first_pass != NULL) {
      pool_pixels_twice(work, band, &row);
    } else {
      pool_across(work, &work->x, &row);
    }
  }
}

// ---- NCHW: some rows of one plane at a time, or several whole planes

typedef struct {
  size_t planes, first_row, rows;
  const float* input;  // the first plane
  float* output;       // the first row
} planar_piece;

static void pool_plane_once(const pool_work* work, const planar_piece* piece) {
  for (size_t y = 0; y < piece->rows;) {
    const kiln_window_run band = kiln_pool_run_at(&work->y, piece->first_row + y);
    pool_across(work, &work->x,
                &(kiln_f32_pool_kernel_args){.rows = kiln_min(band.outputs, piece->rows - y),
                                             .window_height = band.taps,
                                             .down = work->y.dilation * work->x.size,
                                             .input = piece->input + band.first * work->x.size,
                                             .output = piece->output + y * work->x.outputs,
                                             .input_stride = work->y.stride * work->x.size,
                                             .output_stride = work->x.outputs,
                                             .scale = divisor_of(work, band)});
    y += band.outputs;
  }
}

static size_t padded_size(const kiln_pool_axis* axis) {
  return axis->before + axis->size + axis->after;
}

// The buffer is [planes][rows][padded width], and its padding is filled in already.
static void pool_planes_twice(const pool_work* work, const planar_piece* piece, float* buffer) {
  const size_t width = work->x.size;
  const size_t pitch = padded_size(&work->x);
  // Each call of the first pass takes the rows of a band, or one row of each plane if those are
  // more.
  const size_t input_strides[] = {work->y.stride * width, work->y.size * width};
  const size_t buffer_strides[] = {pitch, piece->rows * pitch};
  for (size_t y = 0; y < piece->rows;) {
    const kiln_window_run band = kiln_pool_run_at(&work->y, piece->first_row + y);
    const size_t counts[] = {kiln_min(band.outputs, piece->rows - y), piece->planes};
    const bool longer = counts[1] > counts[0];
    kiln_f32_pool_kernel_args down = columns_of(work, band, width);
    down.rows = counts[longer];
    down.length = width;
    down.input_stride = input_strides[longer];
    down.output_stride = buffer_strides[longer];
    for (size_t i = 0; i < counts[!longer]; i++) {
      down.input = piece->input + band.first * width + i * input_strides[!longer];
      down.output = buffer + y * pitch + work->x.before + i * buffer_strides[!longer];
      work->first_pass->run(&down);
    }
    y += band.outputs;
  }
  // Where padding may count as input, the windows at the edges need no calls of their own.
  kiln_pool_axis across = work->x;
  if (work->args->pooling == KILN_POOL_MAX || work->args->count_include_pad) {
    across.size = pitch;
    across.before = across.after = 0;
  }
  pool_across(work, &across,
              &(kiln_f32_pool_kernel_args){.rows = piece->planes * piece->rows,
                                           .window_height = 1,
                                           .input = buffer + across.before,
                                           .output = piece->output,
                                           .input_stride = pitch,
                                           .output_stride = across.outputs,
                                           .scale = 1});
}

// Rows count through all the planes.
static void pool_planar(const void* context, size_t begin, size_t end) {
  const pool_work* work = context;
  const kiln_f32_pooling_args* args = work->args;
  const size_t height = work->y.outputs;
  _Alignas(KILN_CACHE_LINE) float buffer[BUFFER_FLOATS];
  size_t most = height;
  if (work->first_pass != NULL) {
    const size_t pitch = padded_size(&work->x);
    most = kiln_min(BUFFER_FLOATS / pitch, end - begin);
    const float padding = args->pooling == KILN_POOL_MAX ? -INFINITY : 0;
    for (size_t i = 0; i < most * pitch && pitch != work->x.size; i++) buffer[i] = padding;
  }
  for (size_t at = begin; at < end;) {
    const size_t image = at / height / args->channels;
    const size_t channel = at / height % args->channels;
    const size_t rows = kiln_min(most, end - at);
    planar_piece piece = {1, at % height, kiln_min(rows, height - at % height)};
    if (piece.rows == height) piece.planes = kiln_min(rows / height, args->channels - channel);
    piece.input =
        args->input + (image * args->input_channel_stride + channel) * work->y.size * work->x.size;
    piece.output = args->output +
                   ((image * args->output_channel_stride + channel) * height + piece.first_row) *
                       work->x.outputs;
    if (work->first_pass != NULL) {
      pool_planes_twice(work, &piece, buffer);
    } else {
      pool_plane_once(work, &piece);
    }
    at += piece.planes * piece.rows;
  }
}

static bool two_passes_pay(const pool_work* work) {
  const kiln_pool_axis* x = &work->x;
  if (work->planar) return padded_size(x) <= BUFFER_FLOATS && work->y.kernel > 1;
  if (work->args->channels * x->size > BUFFER_FLOATS && buffered_channels(work) == 0) return false;
  const double once = (double)work->y.kernel * (double)x->kernel * (double)x->outputs;
  return (double)(work->y.kernel + PASS_TAPS) * (double)x->size +
             (double)x->kernel * (double)x->outputs <
         once;
}

kiln_status kiln_pool_windows(const kiln_table* table, const kiln_f32_pooling_args* args,
                              const kiln_pool_axis* y, const kiln_pool_axis* x) {
  const bool planar = args->layout == KILN_NCHW ||
                      (args->input_channel_stride == 1 && args->output_channel_stride == 1);
  pool_work work = {args, *y, *x, planar};
  const size_t matrix_rows = planar ? y->outputs : x->outputs;
  const size_t length = planar ? x->outputs : args->channels;
  work.kernel = kiln_select_f32_pool(table, args->pooling, planar ? x->stride : 1, matrix_rows,
                                     length, y->kernel, x->kernel);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  if (two_passes_pay(&work)) {
    work.first_pass =
        kiln_select_f32_pool(table, args->pooling, 1, matrix_rows, length, 1, y->kernel);
    if (work.first_pass == NULL) return KILN_UNSUPPORTED;
  }
  const size_t rows = args->batch * (planar ? args->channels : 1) * y->outputs;
  const size_t row_taps =
      kiln_times3(x->outputs * (planar ? 1 : args->channels), y->kernel, x->kernel);
  kiln_parallel_ranges(args->threads, rows, kiln_divide_up(GRAIN, row_taps),
                       planar ? pool_planar : pool_interleaved, &work);
  return KILN_OK;
}
