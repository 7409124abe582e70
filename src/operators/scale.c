#include <kiln/kernels.h>
#include <kiln/scale.h>

#include "operators/rows.h"
#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 16384,         // elements worth a thread
  PATTERN_FLOATS = 1024  // few interleaved channels are repeated to rows of about this length
};

typedef struct {
  const kiln_f32_scale_kernel* kernel;
  kiln_f32_scale_kernel_args matrix;
  size_t channels;  // of a planar tensor, whose rows cycle through them; otherwise 0
} scale_work;

static const float* advanced(const float* optional, size_t count) {
  return optional != NULL ? optional + count : NULL;
}

static void scale_range(const void* context, size_t begin, size_t end) {
  const scale_work* work = context;
  while (begin < end) {
    kiln_f32_scale_kernel_args part = work->matrix;
    const kiln_rows piece = kiln_next_rows(begin, end, part.length, work->channels);
    part.rows = piece.rows;
    part.length = piece.length;
    part.input += begin;
    part.output += begin;
    part.scale = advanced(part.scale, piece.operand);
    part.bias = advanced(part.bias, piece.operand);
    work->kernel->run(&part);
    begin += part.rows * part.length;
  }
}

kiln_status kiln_f32_scale(const kiln_table* table, const kiln_f32_scale_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  scale_work work = {
      .matrix = {
          .input = args->input, .scale = args->scale, .bias = args->bias, .output = args->output}};
  KILN_TRY(kiln_check_clamp(args->clamp, &work.matrix.clamp));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t channels = args->channels;
  const size_t count = kiln_times3(args->outer, channels, args->inner);
  if (count == 0) return kiln_empty_run("scale", "outer, channels or inner");
  const kiln_buffer input = kiln_floats("input (outer x channels x inner)", args->input, count);
  const kiln_buffer output = kiln_floats("output", args->output, count);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_same_or_apart(input, output));
  KILN_TRY(kiln_check_apart(kiln_floats("scale", args->scale, channels), output));
  KILN_TRY(kiln_check_apart(kiln_floats("bias", args->bias, channels), output));

  _Alignas(KILN_CACHE_LINE) float patterns[2][PATTERN_FLOATS];
  if (channels == 1 || args->inner > 1) {
    work.channels = channels;
    work.matrix.length = channels == 1 ? count : args->inner;
  } else if (channels <= PATTERN_FLOATS / 2 && count >= GRAIN) {
    size_t repeats = PATTERN_FLOATS / channels;
    if (repeats >= KILN_LINE_FLOATS) repeats -= repeats % KILN_LINE_FLOATS;
    work.matrix.length = repeats * channels;
    work.matrix.scale = kiln_repeated(args->scale, channels, patterns[0], work.matrix.length);
    work.matrix.bias = kiln_repeated(args->bias, channels, patterns[1], work.matrix.length);
  } else {
    work.matrix.length = channels;
  }
  // In place every line is in the cache already, so the tensor counts as small.
  const size_t length = args->input == args->output ? 1 : work.matrix.length;
  work.kernel = kiln_select_f32_scale(table, work.channels != 0 ? KILN_NCHW : KILN_NHWC,
                                      count / work.matrix.length, length);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_parallel_ranges(args->threads, count, GRAIN, scale_range, &work);
  return KILN_OK;
}
