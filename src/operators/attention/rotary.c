#include <inttypes.h>
#include <kiln/attention.h>
#include <kiln/kernels/f32_rotary.h>
#include <kiln/table.h>
#include <string.h>

#include "operators/attention/heads.h"
#include "support/parallel.h"
#include "support/sized.h"

enum { GRAIN = 16384 };  // elements worth a thread

typedef struct {
  kiln_f32_rotary_args args;
  kiln_view input, output;
  const kiln_f32_rotary_kernel* kernel;
} rotary_work;

// The heads of a token share its angles, and so are the rows of one call.
static void turn_tokens(const void* context, size_t begin, size_t end) {
  const rotary_work* work = context;
  const kiln_f32_rotary_args* args = &work->args;
  const size_t pairs = args->rotary_size / 2, rest = args->head_size - args->rotary_size;
  for (size_t token = begin; token < end; token++) {
    const size_t entry = token / args->length, row = token % args->length;
    const size_t position =
        args->position_ids != NULL ? (size_t)args->position_ids[token] : args->first_position + row;
    work->kernel->run(&(kiln_f32_rotary_kernel_args){
        args->heads, pairs, kiln_head_element(&work->input, entry, 0, row, 0),
        args->cos + position * pairs, args->sin + position * pairs,
        kiln_head_element(&work->output, entry, 0, row, 0), work->input.strides[AXIS_HEAD],
        work->output.strides[AXIS_HEAD]});
    if (rest == 0 || args->input == args->output) continue;
    for (size_t head = 0; head < args->heads; head++) {
      memcpy(kiln_head_element(&work->output, entry, head, row, args->rotary_size),
             kiln_head_element(&work->input, entry, head, row, args->rotary_size),
             rest * sizeof(float));
    }
  }
}

static kiln_status check_positions(const kiln_f32_rotary_args* args, const kiln_view* output) {
  if (args->position_ids == NULL) {
    if (kiln_plus(args->first_position, args->length) <= args->positions) return KILN_OK;
    return KILN_INVALID("first_position is %zu and length %zu; there are only %zu positions",
                        args->first_position, args->length, args->positions);
  }
  if (args->first_position != 0) {
    return KILN_INVALID("first_position is %zu; with position_ids it must be 0",
                        args->first_position);
  }
  kiln_view ids = KILN_VIEW(*args, position_ids);
  KILN_TRY(kiln_view_rows(&ids, args->batch, args->length, 0));
  KILN_TRY(kiln_check_views_apart(&ids, output));
  for (size_t i = 0; i < ids.count; i++) {
    if ((uint64_t)args->position_ids[i] < args->positions) continue;
    return KILN_INVALID("position_ids[%zu] is %" PRId64 "; there are only %zu positions, from 0", i,
                        args->position_ids[i], args->positions);
  }
  return KILN_OK;
}

static kiln_status check_tensors(const rotary_work* work) {
  const kiln_f32_rotary_args* args = &work->args;
  KILN_TRY(kiln_check_input(&work->input));
  KILN_TRY(kiln_check_output(&work->output));
  KILN_TRY(kiln_check_dense_rows(&work->input));
  KILN_TRY(kiln_check_dense_rows(&work->output));
  KILN_TRY(kiln_check_views_same_or_apart(&work->input, &work->output));
  kiln_view tables[] = {KILN_VIEW(*args, cos), KILN_VIEW(*args, sin)};
  for (kiln_view* table = tables; table < tables + 2; table++) {
    KILN_TRY(kiln_view_rows(table, args->positions, args->rotary_size / 2, 0));
    KILN_TRY(kiln_check_input(table));
    KILN_TRY(kiln_check_views_apart(table, &work->output));
  }
  return check_positions(args, &work->output);
}

kiln_status kiln_f32_rotary(const kiln_table* table, const kiln_f32_rotary_args* args) {
  rotary_work work;
  KILN_READ_SIZED(work.args, args, threads);
  kiln_f32_rotary_args* own = &work.args;
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(own->threads));
  work.input = KILN_VIEW(*own, input);
  work.output = KILN_VIEW(*own, output);
  KILN_TRY(kiln_view_heads(&work.input, own->batch, own->heads, own->length, own->head_size,
                           own->input_strides));
  KILN_TRY(kiln_view_heads(&work.output, own->batch, own->heads, own->length, own->head_size,
                           own->output_strides));
  if (work.output.count == 0) return kiln_empty_run("rotary", "batch, heads, length or head_size");
  if (own->rotary_size == 0) own->rotary_size = own->head_size;
  if (own->rotary_size % 2 != 0 || own->rotary_size > own->head_size) {
    return KILN_INVALID("rotary_size comes to %zu; it must be even, and at most head_size, %zu",
                        own->rotary_size, own->head_size);
  }
  KILN_TRY(check_tensors(&work));

  work.kernel = kiln_select_f32_rotary(table, own->interleaved, own->heads, own->rotary_size / 2);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_parallel_ranges(own->threads, own->batch * own->length,
                       kiln_divide_up(GRAIN, own->heads * own->head_size), turn_tokens, &work);
  return KILN_OK;
}
