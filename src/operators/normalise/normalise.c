// Normalisation takes a block of sets at a time: it measures them, and then writes them while they
// are still in the cache.
#include <kiln/normalise.h>
#include <math.h>

#include "operators/epilogue.h"
#include "operators/normalise/statistics.h"
#include "operators/rows.h"
#include "support/parallel.h"
#include "support/sized.h"
#include "support/views.h"

enum {
  MANY_PIXELS = 256,    // enough to repay repeating the statistics of a few channels
  GRAIN = 16384,        // elements worth a thread
  CACHED_FLOATS = 4096  // the first-level cache holds this many with ease
};

typedef struct {
  const void* args;
  kiln_sets sets;
  size_t count, block;  // sets in an image, and in a block
  kiln_standardising form;
  const kiln_f32_standardise_kernel* kernel;
  kiln_epilogue epilogue;
  const kiln_threads* threads_within;  // for the work of a block, where the blocks are too few
} norm_work;

// ---- Writing a matrix, in pieces that stay in the cache for the activations

typedef struct {
  const norm_work* work;
  kiln_f32_standardise_kernel_args piece;  // the first, which is as large as any
  size_t rows, length;
} matrix_work;

static const float* advanced(const float* optional, size_t count) {
  return optional != NULL ? optional + count : NULL;
}

static void write_pieces(const void* context, size_t begin, size_t end) {
  const matrix_work* matrix = context;
  const norm_work* work = matrix->work;
  const size_t across = kiln_divide_up(matrix->length, matrix->piece.length);
  for (size_t at = begin; at < end; at++) {
    kiln_f32_standardise_kernel_args piece = matrix->piece;
    const size_t row = at / across * piece.rows;
    const size_t column = at % across * piece.length;
    const size_t line = work->form == KILN_STANDARDISE_COLUMNS ? column : row;
    piece.rows = kiln_min(piece.rows, matrix->rows - row);
    piece.length = kiln_min(piece.length, matrix->length - column);
    piece.input += row * piece.input_stride + column;
    piece.output += row * piece.output_stride + column;
    piece.pivots += line;
    piece.gains += line;
    piece.offsets += line;
    piece.scale = advanced(piece.scale, column);
    piece.bias = advanced(piece.bias, column);
    const kiln_block block = {.rows = piece.rows,
                              .length = piece.length,
                              .output = piece.output,
                              .output_stride = piece.output_stride};
    piece.clamp = kiln_epilogue_clamp(&work->epilogue, &block);
    work->kernel->run(&piece);
    kiln_epilogue_finish(&work->epilogue, &block);
  }
}

static void write_matrix(const norm_work* work, kiln_f32_standardise_kernel_args whole,
                         const kiln_statistics* lines) {
  matrix_work matrix = {work, whole, whole.rows, whole.length};
  matrix.piece.pivots = lines->pivots;
  matrix.piece.gains = lines->gains;
  matrix.piece.offsets = lines->offsets;
  matrix.piece.length = kiln_min(whole.length, CACHED_FLOATS);
  matrix.piece.rows =
      kiln_round_up(CACHED_FLOATS / matrix.piece.length, work->kernel->info.tile_rows);
  const size_t pieces = kiln_divide_up(whole.rows, matrix.piece.rows) *
                        kiln_divide_up(whole.length, matrix.piece.length);
  kiln_parallel_ranges(work->threads_within, pieces, GRAIN / CACHED_FLOATS, write_pieces, &matrix);
}

// ---- What the operators share

static kiln_status check_epsilon(float epsilon) {
  if (isfinite(epsilon) && epsilon >= 0) return KILN_OK;
  return KILN_INVALID("epsilon is %g; it must be finite, and not negative", (double)epsilon);
}

static kiln_status check_tensors(const kiln_view* input, const kiln_view* output, kiln_view scale,
                                 kiln_view bias, size_t weights) {
  KILN_TRY(kiln_check_input(input));
  KILN_TRY(kiln_check_output(output));
  KILN_TRY(kiln_check_views_same_or_apart(input, output));
  KILN_TRY(kiln_view_shape(&scale, (kiln_shape){1, &weights}));
  KILN_TRY(kiln_view_shape(&bias, (kiln_shape){1, &weights}));
  KILN_TRY(kiln_check_views_apart(&scale, output));
  return kiln_check_views_apart(&bias, output);
}

// Chooses the kernels, and runs `blocks` on all the blocks of all the images.
static kiln_status normalise(const kiln_table* table, norm_work* work, size_t images,
                             const kiln_threads* threads,
                             void (*blocks)(const void* context, size_t begin, size_t end)) {
  const kiln_sets* sets = &work->sets;
  KILN_TRY(kiln_sets_prepare(&work->sets, table, work->count));
  // Columns are read fastest in wide blocks, and rows are folded a vector of them at a time.
  size_t block = KILN_MAX_SETS;
  if (sets->height == 1) block = kiln_max(CACHED_FLOATS / sets->width, 1);
  if (block > 2) block = kiln_round_up(block, 8);
  work->block = kiln_min(kiln_min(block, KILN_MAX_SETS), work->count);
  work->kernel =
      sets->height == 1
          ? kiln_select_f32_standardise(table, work->form, work->block, sets->width)
          : kiln_select_f32_standardise(table, work->form, sets->height, work->block * sets->width);
  if (work->kernel == NULL) return KILN_UNSUPPORTED;
  const size_t count = images * kiln_divide_up(work->count, work->block);
  const size_t floats = work->block * sets->width * sets->height;
  const bool few = count < kiln_min(kiln_thread_count(threads), floats / GRAIN);
  work->threads_within = few ? threads : NULL;
  kiln_parallel_ranges(few ? NULL : threads, count, kiln_divide_up(GRAIN, floats), blocks, work);
  return KILN_OK;
}

// ---- Layer and RMS normalisation

static void normalise_rows(const void* context, size_t begin, size_t end) {
  const norm_work* work = context;
  const kiln_f32_layer_norm_args* args = work->args;
  for (size_t row = begin * work->block; row < kiln_min(end * work->block, args->rows);
       row += work->block) {
    const kiln_f32_standardise_kernel_args rows = {
        .rows = kiln_min(args->rows - row, work->block),
        .length = args->length,
        .input = args->input + row * args->input_stride,
        .output = args->output + row * args->output_stride,
        .input_stride = args->input_stride,
        .output_stride = args->output_stride,
        .scale = args->scale,
        .bias = args->bias};
    kiln_statistics statistics;
    kiln_sets_measure(&work->sets, rows.input, rows.rows, &statistics, work->threads_within);
    write_matrix(work, rows, &statistics);
  }
}

kiln_status kiln_f32_layer_norm(const kiln_table* table, const kiln_f32_layer_norm_args* args) {
  kiln_f32_layer_norm_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(check_epsilon(own.epsilon));
  KILN_TRY(kiln_check_threads(own.threads));
  if (own.rows == 0 || own.length == 0) return kiln_empty_run("layer_norm", "rows or length");
  kiln_view input = KILN_VIEW(own, input);
  kiln_view output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_rows(&input, own.rows, own.length, own.input_stride));
  KILN_TRY(kiln_view_rows(&output, own.rows, own.length, own.output_stride));
  KILN_TRY(check_tensors(&input, &output, KILN_VIEW(own, scale), KILN_VIEW(own, bias), own.length));

  own.input_stride = kiln_max(own.input_stride, own.length);
  own.output_stride = kiln_max(own.output_stride, own.length);
  norm_work work = {.args = &own,
                    .sets = {own.length, 1, own.input_stride, own.rms, own.epsilon},
                    .count = own.rows,
                    .form = KILN_STANDARDISE_LAYER};
  return normalise(table, &work, 1, own.threads, normalise_rows);
}

// ---- Instance and group normalisation

// Gives each of `count` channels its group's statistics, with its own scale and bias worked in.
// `first` counts from the first channel of `groups`, which is channel `base` of the image.
static void weigh_channels(const kiln_f32_group_norm_args* args, const kiln_statistics* groups,
                           size_t base, size_t first, size_t count, kiln_statistics* channels) {
  const size_t width = args->channels / args->groups;
  kiln_spread_sets(groups->pivots, width, first, count, channels->pivots);
  kiln_spread_sets(groups->gains, width, first, count, channels->gains);
  kiln_spread_sets(groups->offsets, width, first, count, channels->offsets);
  for (size_t i = 0; i < count && args->scale != NULL; i++) {
    channels->gains[i] *= args->scale[base + first + i];
    channels->offsets[i] *= args->scale[base + first + i];
  }
  for (size_t i = 0; i < count && args->bias != NULL; i++)
    channels->offsets[i] += args->bias[base + first + i];
}

// `channels` has room for a wide row's.
static void write_pixels(const norm_work* work, kiln_f32_standardise_kernel_args pixels,
                         kiln_statistics* channels) {
  const size_t length = pixels.length;
  if (pixels.rows >= MANY_PIXELS && pixels.input_stride == pixels.output_stride &&
      kiln_is_narrow(length, (ptrdiff_t)pixels.input_stride)) {
    kiln_f32_standardise_kernel_args wide = pixels;
    wide.rows /= KILN_WIDENING;
    wide.length = wide.input_stride = wide.output_stride = KILN_WIDENING * length;
    kiln_repeated(channels->pivots, length, channels->pivots, wide.length);
    kiln_repeated(channels->gains, length, channels->gains, wide.length);
    kiln_repeated(channels->offsets, length, channels->offsets, wide.length);
    write_matrix(work, wide, channels);
    pixels.rows %= KILN_WIDENING;
    pixels.input += wide.rows * wide.length;
    pixels.output += wide.rows * wide.length;
  }
  write_matrix(work, pixels, channels);
}

static void normalise_groups(const void* context, size_t begin, size_t end) {
  const norm_work* work = context;
  const kiln_f32_group_norm_args* args = work->args;
  const bool planar = work->form == KILN_STANDARDISE_ROWS;
  const size_t channel_step = planar ? args->pixels : 1;
  const size_t width = args->channels / args->groups;
  const size_t per_image = kiln_divide_up(args->groups, work->block);
  for (size_t at = begin; at < end; at++) {
    const size_t image_pixels = at / per_image * args->pixels;
    const size_t group = at % per_image * work->block;
    const size_t count = kiln_min(args->groups - group, work->block);
    const size_t base = group * width;
    const float* input =
        args->input + image_pixels * args->input_channel_stride + base * channel_step;
    float* output = args->output + image_pixels * args->output_channel_stride + base * channel_step;
    kiln_statistics groups;
    kiln_sets_measure(&work->sets, input, count, &groups, work->threads_within);
    for (size_t first = 0; first < count * width; first += KILN_MAX_SETS) {
      const size_t taken = kiln_min(count * width - first, KILN_MAX_SETS);
      kiln_statistics channels;
      weigh_channels(args, &groups, base, first, taken, &channels);
      const kiln_f32_standardise_kernel_args matrix = {
          .rows = planar ? taken : args->pixels,
          .length = planar ? args->pixels : taken,
          .input = input + first * channel_step,
          .output = output + first * channel_step,
          .input_stride = planar ? args->pixels : args->input_channel_stride,
          .output_stride = planar ? args->pixels : args->output_channel_stride};
      if (planar) {
        write_matrix(work, matrix, &channels);
      } else {
        write_pixels(work, matrix, &channels);
      }
    }
  }
}

kiln_status kiln_f32_group_norm(const kiln_table* table, const kiln_f32_group_norm_args* args) {
  kiln_f32_group_norm_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_layout("layout", own.layout));
  KILN_TRY(check_epsilon(own.epsilon));
  KILN_TRY(kiln_check_threads(own.threads));
  if (own.groups != 0 && own.channels % own.groups != 0) {
    return KILN_INVALID("groups is %zu; it must be 0, or divide the %zu channels", own.groups,
                        own.channels);
  }
  norm_work work = {.args = &own};
  KILN_TRY(kiln_epilogue_prepare(&work.epilogue, table, own.activations, false));
  if (own.batch == 0 || own.channels == 0 || own.pixels == 0)
    return kiln_empty_run("group_norm", "batch, channels or pixels");
  kiln_view input = KILN_VIEW(own, input);
  kiln_view output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_images(&input, own.layout, own.batch, own.pixels, own.channels,
                            own.input_channel_stride));
  KILN_TRY(kiln_view_images(&output, own.layout, own.batch, own.pixels, own.channels,
                            own.output_channel_stride));
  KILN_TRY(
      check_tensors(&input, &output, KILN_VIEW(own, scale), KILN_VIEW(own, bias), own.channels));

  own.input_channel_stride = kiln_max(own.input_channel_stride, own.channels);
  own.output_channel_stride = kiln_max(own.output_channel_stride, own.channels);
  work.count = own.groups = own.groups != 0 ? own.groups : own.channels;
  // With one pixel or one channel, both layouts are the same memory: take the one with longer rows.
  const bool single = own.input_channel_stride == 1 && own.output_channel_stride == 1;
  const bool planar = own.pixels > 1 && (own.layout == KILN_NCHW || single);
  work.form = planar ? KILN_STANDARDISE_ROWS : KILN_STANDARDISE_COLUMNS;
  const size_t width = own.channels / own.groups * (planar ? own.pixels : 1);
  const size_t height = planar ? 1 : own.pixels;
  work.sets = (kiln_sets){width, height, height == 1 ? width : own.input_channel_stride, false,
                          own.epsilon};
  return normalise(table, &work, own.batch, own.threads, normalise_groups);
}
