#include <kiln/elementwise.h>
#include <kiln/kernels.h>

#include "operators/combiner.h"
#include "operators/rows.h"
#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 16384,        // elements worth a thread
  PATTERN_FLOATS = 512  // few interleaved channels are repeated to rows of up to this length
};

typedef struct {
  kiln_combiner combiner;
  kiln_f32_binary_kernel_args matrix;
  size_t period;  // if b has a value for each row, the rows after which it starts again; or else 0
} binary_work;

static void combine_range(const void* context, size_t begin, size_t end) {
  const binary_work* work = context;
  while (begin < end) {
    kiln_f32_binary_kernel_args part = work->matrix;
    const kiln_rows piece = kiln_next_rows(begin, end, part.length, work->period);
    part.rows = piece.rows;
    part.length = piece.length;
    part.a += begin;
    part.b += piece.operand;
    part.output += begin;
    kiln_combine(work->combiner, &part);
    begin += part.rows * part.length;
  }
}

static kiln_status check_choices(const kiln_f32_binary_args* args) {
  KILN_TRY(kiln_check_binary_op(args->op));
  if ((unsigned)args->operand > KILN_OPERAND_CHANNEL) {
    return KILN_INVALID(
        "operand is %d; it must be KILN_OPERAND_TENSOR, KILN_OPERAND_SCALAR or "
        "KILN_OPERAND_CHANNEL",
        (int)args->operand);
  }
  return kiln_check_threads(args->threads);
}

kiln_status kiln_f32_binary(const kiln_table* table, const kiln_f32_binary_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(check_choices(args));
  binary_work work = {.matrix = {.a = args->a, .b = args->b, .output = args->output}};
  KILN_TRY(kiln_check_clamp(args->clamp, &work.matrix.clamp));
  const size_t count = kiln_times3(args->outer, args->channels, args->inner);
  if (count == 0) return kiln_empty_run("binary", "outer, channels or inner");
  const size_t b_count = args->operand == KILN_OPERAND_TENSOR    ? count
                         : args->operand == KILN_OPERAND_CHANNEL ? args->channels
                                                                 : 1;
  const kiln_buffer a = kiln_floats("a (outer x channels x inner)", args->a, count);
  const kiln_buffer b = kiln_floats("b", args->b, b_count);
  const kiln_buffer output = kiln_floats("output", args->output, count);
  KILN_TRY(kiln_check_buffer(a));
  KILN_TRY(kiln_check_buffer(b));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_same_or_apart(a, output));
  KILN_TRY(kiln_check_same_or_apart(b, output));

  _Alignas(KILN_CACHE_LINE) float pattern[PATTERN_FLOATS];
  size_t length = b_count;
  if (b_count != count && (b_count == 1 || args->inner > 1)) {
    length = b_count == 1 ? count : args->inner;
    work.period = b_count;
    work.matrix.b_stride = 1;
  } else if (b_count <= PATTERN_FLOATS / KILN_LINE_FLOATS && count >= PATTERN_FLOATS) {
    while (2 * length <= PATTERN_FLOATS) length *= 2;  // ends as a whole number of cache lines
    work.matrix.b = kiln_repeated(args->b, b_count, pattern, length);
  }
  work.matrix.length = work.matrix.a_stride = work.matrix.output_stride = length;
  KILN_TRY(kiln_combiner_select(&work.combiner, table, args->op, work.period != 0, count / length,
                                length));
  kiln_parallel_ranges(args->threads, count, GRAIN, combine_range, &work);
  return KILN_OK;
}
