#include <kiln/copy.h>
#include <kiln/softmax.h>
#include <kiln/table.h>

#include "operators/strided/copier.h"
#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 8192,     // elements worth a thread
  FEW_COLUMNS = 8,  // up to so many would leave too many lanes idle
  BUFFER = 4096     // floats
};

typedef struct {
  const kiln_table* table;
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

static bool is_narrow(const kiln_table* table, const kiln_f32_softmax_args* args) {
  return args->inner <= FEW_COLUMNS && args->inner % kiln_table_describe(table)->lanes != 0 &&
         args->channels * args->inner <= BUFFER && kiln_can_copy(table);
}

// Turns the columns of several narrow matrices into rows, and back. The copies cannot fail, since
// the tensors have been checked and the kernels are there.
static void normalise_transposed(const void* context, size_t begin, size_t end) {
  const softmax_work* work = context;
  const kiln_f32_softmax_args* args = work->args;
  const size_t matrix = args->channels * args->inner;
  const ptrdiff_t strides[] = {(ptrdiff_t)matrix, 1, (ptrdiff_t)args->inner};
  _Alignas(KILN_CACHE_LINE) float rows[BUFFER];
  for (size_t at = begin; at < end; at += BUFFER / matrix) {
    const size_t sizes[] = {kiln_min(end - at, BUFFER / matrix), args->inner, args->channels};
    (void)kiln_copy(work->table, &(kiln_copy_args){sizeof(kiln_copy_args),
                                                   sizeof(float),
                                                   args->input + at * matrix,
                                                   {3, sizes, strides},
                                                   rows});
    work->along_rows->run(
        &(kiln_f32_softmax_kernel_args){sizes[0] * args->inner, args->channels, rows, rows});
    (void)kiln_copy(work->table, &(kiln_copy_args){sizeof(kiln_copy_args),
                                                   sizeof(float),
                                                   rows,
                                                   {3, sizes},
                                                   args->output + at * matrix,
                                                   strides});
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

  softmax_work work = {table, args};
  const size_t grain = kiln_divide_up(GRAIN, args->channels);
  if (args->inner == 1 || is_narrow(table, args)) {
    work.along_rows = kiln_select_f32_softmax(table, args->outer * args->inner, args->channels);
    if (work.along_rows == NULL) return KILN_UNSUPPORTED;
    kiln_parallel_ranges(args->threads, args->outer, kiln_divide_up(grain, args->inner),
                         args->inner == 1 ? normalise_rows : normalise_transposed, &work);
  } else {
    work.down_columns = kiln_select_f32_softmax_columns(table, args->channels, args->inner);
    if (work.down_columns == NULL) return KILN_UNSUPPORTED;
    kiln_parallel_ranges(args->threads, args->outer * args->inner,
                         kiln_round_up(grain, KILN_LINE_FLOATS), normalise_columns, &work);
  }
  return KILN_OK;
}
