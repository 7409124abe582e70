// Pooling in NCHW. The rows of an image's output are counted through all its planes, and a piece
// takes several of them, or the same columns of several.
#include "operators/pool/planar_plan.h"

#include "support/error.h"
#include "support/parallel.h"
#include "support/sizes.h"

// ---- The first pass

// `rows` rows from `first_row` of each of `planes` planes. Each call of the kernel takes the rows
// of a band, or one row of each plane if those are more.
static void pool_planes_down(const kiln_planar_plan* plan, const float* input, size_t width,
                             size_t planes, kiln_range rows, float* buffer) {
  const kiln_pool_work* work = plan->work;
  const size_t input_row = work->x.size;
  const size_t input_strides[] = {work->y.stride * input_row, work->y.size * input_row};
  const size_t buffer_strides[] = {plan->pitch, rows.count * plan->pitch};
  for (size_t y = 0; y < rows.count;) {
    const kiln_window_run band = kiln_pool_run_at(&work->y, rows.first + y);
    const size_t counts[] = {kiln_min(band.outputs, rows.count - y), planes};
    const bool longer = counts[1] > counts[0];
    kiln_f32_pool_kernel_args down = kiln_pool_columns(work, band, input_row);
    down.rows = counts[longer];
    down.length = width;
    down.input_stride = input_strides[longer];
    down.output_stride = buffer_strides[longer];
    for (size_t i = 0; i < counts[!longer]; i++) {
      down.input = input + band.first * input_row + i * input_strides[!longer];
      down.output = buffer + y * plan->pitch + i * buffer_strides[!longer];
      kiln_pool_matrix(work, &down);
    }
    y += band.outputs;
  }
}

// The end of one plane, then whole planes, then the start of another.
static void pool_down(const kiln_planar_plan* plan, const float* plane, size_t width,
                      kiln_range rows, float* buffer) {
  const kiln_pool_axis* y = &plan->work->y;
  for (size_t done = 0; done < rows.count; rows.first = 0) {
    const size_t each = kiln_min(rows.count - done, y->outputs - rows.first);
    const size_t planes = each == y->outputs ? (rows.count - done) / each : 1;
    pool_planes_down(plan, plane, width, planes, (kiln_range){rows.first, each},
                     buffer + done * plan->pitch);
    done += planes * each;
    plane += planes * y->size * plan->work->x.size;
  }
}

// ---- The second pass. `piece` gives the rows, where they are read and written, and their strides.

static void slide(const kiln_planar_plan* plan, const kiln_pool_axis* axis,
                  const kiln_f32_pool_kernel_args* piece, float divisor) {
  kiln_f32_pool_kernel_args part = *piece;
  part.across = axis->dilation;
  for (size_t x = 0; x < axis->outputs; x += part.length) {
    const kiln_window_run run = kiln_pool_run_at(axis, x);
    part.length = run.outputs;
    part.step = run.outputs > 1 ? axis->stride : 1;
    part.window_width = run.taps;
    part.input = piece->input + run.first;
    part.output = piece->output + x;
    part.scale = 1 / (divisor * kiln_pool_divisor(plan->work, run));
    if (part.step == 1) {
      kiln_pool_matrix(plan->work, &part);
    } else {
      plan->strided->run(&part);
    }
  }
}

// The rows become the channels of NHWC. `pooled` may be what the piece reads.
static void transpose(const kiln_planar_plan* plan, const kiln_pool_axis* axis,
                      const kiln_f32_pool_kernel_args* piece, float* pooled) {
  _Alignas(KILN_CACHE_LINE) float pixels[KILN_POOL_BUFFER];
  kiln_copier_run(&plan->to_pixels, axis->size, piece->rows, piece->input, pixels);
  const kiln_f32_pool_kernel_args row = {.length = piece->rows,
                                         .window_height = 1,
                                         .input = pixels,
                                         .output = pooled,
                                         .input_stride = plan->rows,
                                         .output_stride = plan->rows};
  kiln_pool_pixels(plan->work, axis, &row, 1);
  kiln_copier_run(&plan->to_rows, piece->rows, axis->outputs, pooled, piece->output);
}

static void fold(const kiln_planar_plan* plan, const kiln_pool_axis* axis,
                 const kiln_f32_pool_kernel_args* piece) {
  float column[KILN_POOL_MOST_ROWS];
  for (size_t x = 0; x < axis->outputs; x++) {
    const kiln_window_run run = kiln_pool_run_at(axis, x);
    plan->fold->run(&(kiln_f32_fold_kernel_args){.batch = 1,
                                                 .outputs = piece->rows,
                                                 .terms = run.taps,
                                                 .input = piece->input + run.first,
                                                 .stride = (ptrdiff_t)piece->input_stride,
                                                 .output = column,
                                                 .divisor = kiln_pool_divisor(plan->work, run)});
    for (size_t i = 0; i < piece->rows; i++)
      piece->output[i * piece->output_stride + x] = column[i];
  }
}

// ---- Both

// Outputs from `x` on, of rows that start in `plane` and whose first is written at `output`.
static void pool_piece(const kiln_planar_plan* plan, const float* plane, kiln_range rows, size_t x,
                       float* output, float* buffer) {
  const kiln_pool_work* work = plan->work;
  size_t column;
  kiln_pool_axis axis = kiln_pool_part(&work->x, x, plan->outputs, &column);
  kiln_f32_pool_kernel_args piece = {.rows = rows.count,
                                     .window_height = 1,
                                     .input = buffer,
                                     .output = output + x,
                                     .input_stride = plan->pitch,
                                     .output_stride = work->x.outputs};
  float divisor = 1;
  if (plan->method == KILN_POOL_PADDED) {
    pool_down(plan, plane, axis.size, rows, buffer + axis.before);
    axis.size = plan->pitch;
    axis.before = axis.after = 0;
  } else if (plan->has_first_pass) {
    pool_down(plan, plane + column, axis.size, rows, buffer);
  } else {
    const kiln_window_run band = kiln_pool_run_at(&work->y, rows.first);
    piece.input = plane + band.first * work->x.size + column;
    piece.window_height = band.taps;
    piece.down = work->y.dilation * work->x.size;
    divisor = kiln_pool_divisor(work, band);
  }
  if (plan->method == KILN_POOL_TRANSPOSE) {
    transpose(plan, &axis, &piece, buffer);
  } else if (plan->method == KILN_POOL_FOLD) {
    fold(plan, &axis, &piece);
  } else {
    slide(plan, &axis, &piece, divisor);
  }
}

// Here rows count through all the images too.
static void pool_rows(const void* context, size_t begin, size_t end) {
  const kiln_planar_plan* plan = context;
  const kiln_pool_work* work = plan->work;
  const kiln_f32_pooling_args* args = &work->args;
  const size_t height = work->y.outputs;
  const size_t image_rows = args->channels * height;
  _Alignas(KILN_CACHE_LINE) float buffer[KILN_POOL_BUFFER];
  if (plan->method == KILN_POOL_PADDED) {
    kiln_pool_pad(work, buffer, kiln_min(plan->rows, end - begin) * plan->pitch);
  }
  for (size_t at = begin; at < end;) {
    const size_t image = at / image_rows;
    const size_t row = at % image_rows;
    const kiln_range rows = {row % height,
                             kiln_min(kiln_min(plan->rows, end - at), image_rows - row)};
    const float* plane = args->input + (image * args->input_channel_stride + row / height) *
                                           work->y.size * work->x.size;
    float* output =
        args->output + (image * args->output_channel_stride * height + row) * work->x.outputs;
    for (size_t x = 0; x < work->x.outputs; x += plan->outputs)
      pool_piece(plan, plane, rows, x, output, buffer);
    at += rows.count;
  }
}

kiln_status kiln_pool_planar(const kiln_table* table, const kiln_pool_work* work) {
  kiln_planar_plan plan;
  KILN_TRY(kiln_planar_plan_prepare(&plan, table, work));
  kiln_pool_work joined = *work;
  kiln_pool_join_images(&joined.args);
  plan.work = &joined;
  const size_t row_taps = kiln_times3(work->x.outputs, work->y.kernel, work->x.kernel);
  const size_t grain = kiln_round_up(kiln_divide_up(KILN_POOL_GRAIN, row_taps), plan.rows);
  kiln_parallel_ranges(work->args.threads, work->args.batch * work->args.channels * work->y.outputs,
                       grain, pool_rows, &plan);
  return KILN_OK;
}
