#include <kiln/kernels.h>
#include <kiln/softmax.h>

#include "support/checks.h"
#include "support/parallel.h"

enum { GRAIN = 8192 };  // elements worth a thread

typedef struct {
  const kiln_f32_softmax_args* args;
  const kiln_f32_softmax_kernel* along_rows;
  const kiln_f32_softmax_columns_kernel* down_columns;
} softmax_work;

static void normalise_rows(const void* context, size_t begin, size_t end) {
  const softmax_work* work = context;
  const size_t channels = work->args->channels;
  work->along_rows->run(
      &(kiln_f32_softmax_kernel_args){.rows = end - begin,
                                      .length = channels,
                                      .input = work->args->input + begin * channels,
                                      .output = work->args->output + begin * channels});
}

static void normalise_columns(const void* context, size_t begin, size_t end) {
  const softmax_work* work = context;
  const size_t inner = work->args->inner;
  kiln_f32_softmax_columns_kernel_args part = {.rows = work->args->channels, .stride = inner};
  for (size_t at = begin; at < end; at += part.length) {
    const size_t offset = at / inner * part.rows * inner + at % inner;
    part.length = kiln_min(inner - at % inner, end - at);
    part.input = work->args->input + offset;
    part.output = work->args->output + offset;
    work->down_columns->run(&part);
  }
}

kiln_status kiln_f32_softmax(const kiln_table* table, const kiln_f32_softmax_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t count = kiln_times3(args->outer, args->channels, args->inner);
  if (count == 0) return kiln_empty_run("softmax", "outer, channels or inner");
  const kiln_buffer input = kiln_floats("input (outer x channels x inner)", args->input, count);
  const kiln_buffer output = kiln_floats("output", args->output, count);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_same_or_apart(input, output));

  softmax_work work = {.args = args};
  const size_t grain = kiln_divide_up(GRAIN, args->channels);
  if (args->inner == 1) {
    work.along_rows = kiln_select_f32_softmax(table, args->outer, args->channels);
    if (work.along_rows == NULL) return KILN_UNSUPPORTED;
    kiln_parallel_ranges(args->threads, args->outer, grain, normalise_rows, &work);
  } else {
    work.down_columns = kiln_select_f32_softmax_columns(table, args->channels, args->inner);
    if (work.down_columns == NULL) return KILN_UNSUPPORTED;
    // A narrow matrix stays whole, since a kernel may sum a part of one in another order.
    const size_t unit = kiln_min(args->inner, KILN_LINE_FLOATS);
    kiln_parallel_ranges(args->threads, args->outer * args->inner, kiln_round_up(grain, unit),
                         normalise_columns, &work);
  }
  return KILN_OK;
}
