#include <kiln/kernels.h>
#include <kiln/softmax.h>
#include <string.h>

#include "operators/strided/copier.h"
#include "support/checks.h"
#include "support/parallel.h"

enum {
  GRAIN = 8192,  // elements worth a thread
  BUFFER = 4096  // floats
};

typedef struct {
  const kiln_f32_softmax_args* args;
  const kiln_f32_softmax_kernel* along_rows;
  const kiln_f32_softmax_columns_kernel* down_columns;
  size_t together;  // small matrices that are turned at once
  kiln_copier to_lanes, from_lanes;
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

// A small matrix with few columns cannot fill the lanes. So many are transposed, which gives each
// a lane of its own, and makes one wide matrix of them.
static void normalise_small(const void* context, size_t begin, size_t end) {
  const softmax_work* work = context;
  const size_t size = work->args->channels * work->args->inner;
  const size_t length = work->args->inner * work->together;
  _Alignas(KILN_CACHE_LINE) float buffer[BUFFER];
  for (size_t at = begin; at < end; at += work->together) {
    const size_t count = kiln_min(end - at, work->together);
    if (count < work->together) memset(buffer, 0, size * work->together * sizeof(float));
    kiln_copier_run(&work->to_lanes, size, count, work->args->input + at * size, buffer);
    work->down_columns->run(&(kiln_f32_softmax_columns_kernel_args){work->args->channels, length,
                                                                    length, buffer, buffer});
    kiln_copier_run(&work->from_lanes, count, size, buffer, work->args->output + at * size);
  }
}

static kiln_status run_small(const kiln_table* table, softmax_work* work, size_t size) {
  const size_t together = work->together = (size <= BUFFER / 64 ? 4 : 1) * KILN_LINE_FLOATS;
  work->to_lanes = (kiln_copier){sizeof(float), {1, (ptrdiff_t)size}, {(ptrdiff_t)together, 1}};
  work->from_lanes = (kiln_copier){sizeof(float), {1, (ptrdiff_t)together}, {(ptrdiff_t)size, 1}};
  KILN_TRY(kiln_copier_select(&work->to_lanes, table, size, together));
  KILN_TRY(kiln_copier_select(&work->from_lanes, table, together, size));
  kiln_parallel_ranges(work->args->threads, work->args->outer,
                       kiln_round_up(GRAIN / size, together), normalise_small, work);
  return KILN_OK;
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
    const size_t size = args->channels * args->inner;
    if (args->inner < kiln_table_describe(table)->lanes && size <= BUFFER / KILN_LINE_FLOATS &&
        kiln_can_copy(table)) {
      return run_small(table, &work, size);
    }
    // A narrow matrix stays whole, since a kernel may sum a part of one in another order.
    const size_t unit = kiln_min(args->inner, KILN_LINE_FLOATS);
    kiln_parallel_ranges(args->threads, args->outer * args->inner, kiln_round_up(grain, unit),
                         normalise_columns, &work);
  }
  return KILN_OK;
}
