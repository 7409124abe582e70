// A reduction walks its input in the order of memory, whatever the order of its axes. If the axis
// of stride 1 is reduced, the kernels fold along rows; if it is kept, they fold down columns.
#include <kiln/reduce.h>
#include <math.h>

#include "operators/reduce/fold.h"
#include "support/parallel.h"
#include "support/sized.h"
#include "support/views.h"

enum { GRAIN = 32768 };  // inputs worth a thread

typedef struct {
  size_t size;
  ptrdiff_t stride;
  size_t output_stride;  // 0 for an axis that is reduced
} reduce_axis;

// By falling stride.
typedef struct {
  size_t rank;
  reduce_axis axes[KILN_MAX_RANK];
} axis_list;

// An axis of stride 0 wraps round to the largest key, and so goes outermost.
static size_t sort_key(reduce_axis axis) {
  return (size_t)(axis.stride < 0 ? -axis.stride : axis.stride) - 1;
}

static void insert(axis_list* list, reduce_axis axis) {
  size_t at = list->rank++;
  for (; at > 0 && sort_key(list->axes[at - 1]) < sort_key(axis); at--)
    list->axes[at] = list->axes[at - 1];
  list->axes[at] = axis;
}

// Joins each axis to the next, where it carries on from the end of that one in both tensors.
static void merge(axis_list* list) {
  size_t rank = 0;
  for (size_t i = 0; i < list->rank; i++) {
    reduce_axis axis = list->axes[i];
    if (rank != 0 && list->axes[rank - 1].stride == axis.stride * (ptrdiff_t)axis.size &&
        list->axes[rank - 1].output_stride == axis.output_stride * axis.size) {
      axis.size *= list->axes[--rank].size;
    }
    list->axes[rank++] = axis;
  }
  list->rank = rank;
}

static bool ends_in_unit_stride(const axis_list* list) {
  return list->rank != 0 && list->axes[list->rank - 1].stride == 1;
}

// Takes an axis off the list. Past its end, that is an axis of size 1.
static reduce_axis take(axis_list* list, size_t index) {
  if (index >= list->rank) return (reduce_axis){1, 0, 1};
  const reduce_axis axis = list->axes[index];
  for (list->rank--; index < list->rank; index++) list->axes[index] = list->axes[index + 1];
  return axis;
}

static reduce_axis take_last(axis_list* list) { return take(list, list->rank - 1); }

static reduce_axis take_longest(axis_list* list) {
  size_t longest = 0;
  for (size_t i = 1; i < list->rank; i++) {
    if (list->axes[i].size >= list->axes[longest].size) longest = i;
  }
  return take(list, longest);
}

// The outputs are [outer...][batch][inner], and a block is a part of the last two.
typedef struct {
  kiln_fold_plan plan;
  kiln_fold_axis repeat[KILN_MAX_RANK];
  kiln_f32_fold_kernel_args block;  // the first, which is as large as any
  axis_list outer;
  reduce_axis batch, inner;
  size_t batch_blocks, inner_blocks;
  const kiln_threads* threads_within;  // for the chunks of a block, where the blocks are too few
} reduce_work;

static void fold_and_scatter(const reduce_work* work, kiln_f32_fold_kernel_args block) {
  float staged[KILN_FOLD_RESULTS];
  float* output = block.output;
  block.output = staged;
  kiln_fold_run(&work->plan, &block, work->threads_within);
  for (size_t b = 0; b < block.batch; b++) {
    for (size_t i = 0; i < block.outputs; i++) {
      output[b * work->batch.output_stride + i * work->inner.output_stride] =
          staged[b * block.outputs + i];
    }
  }
}

static void advance(kiln_f32_fold_kernel_args* block, reduce_axis axis, size_t steps) {
  block->input += (ptrdiff_t)steps * axis.stride;
  block->output += steps * axis.output_stride;
}

static void reduce_blocks(const void* context, size_t begin, size_t end) {
  const reduce_work* work = context;
  for (size_t at = begin; at < end; at++) {
    kiln_f32_fold_kernel_args block = work->block;
    const size_t first_inner = at % work->inner_blocks * block.outputs;
    const size_t first_batch = at / work->inner_blocks % work->batch_blocks * block.batch;
    advance(&block, work->inner, first_inner);
    advance(&block, work->batch, first_batch);
    size_t index = at / work->inner_blocks / work->batch_blocks;
    for (size_t i = work->outer.rank; i-- > 0; index /= work->outer.axes[i].size) {
      advance(&block, work->outer.axes[i], index % work->outer.axes[i].size);
    }
    block.outputs = kiln_min(block.outputs, work->inner.size - first_inner);
    block.batch = kiln_min(block.batch, work->batch.size - first_batch);
    if (work->inner.output_stride == 1 &&
        (block.batch == 1 || work->batch.output_stride == block.outputs)) {
      kiln_fold_run(&work->plan, &block, work->threads_within);
    } else {
      fold_and_scatter(work, block);
    }
  }
}

// Sorts the axes of the input into those that the kernel, the plan and the blocks step through.
static void arrange(reduce_work* work, const kiln_view* input, uint32_t axes) {
  axis_list* kept = &work->outer;
  axis_list reduced;
  kept->rank = reduced.rank = 0;
  size_t outputs = 1;
  for (size_t i = input->rank; i-- > 0;) {
    reduce_axis axis = {input->sizes[i], input->strides[i], (axes >> i & 1) ? 0 : outputs};
    if (axis.size == 1) continue;
    if (axis.output_stride != 0) {
      outputs *= axis.size;
    } else if (axis.stride < 0) {  // the terms may as well be read forwards
      advance(&work->block, axis, axis.size - 1);
      axis.stride = -axis.stride;
    }
    insert(axis.output_stride != 0 ? kept : &reduced, axis);
  }
  merge(kept);
  merge(&reduced);

  const bool along_rows = ends_in_unit_stride(&reduced);
  const reduce_axis terms = along_rows ? take_last(&reduced) : take_longest(&reduced);
  work->inner = along_rows || ends_in_unit_stride(kept) ? take_last(kept) : take(kept, SIZE_MAX);
  work->batch = take_last(kept);
  for (size_t i = 0; i < reduced.rank; i++) {
    work->repeat[i] = (kiln_fold_axis){reduced.axes[i].size, reduced.axes[i].stride};
  }
  work->plan = (kiln_fold_plan){.along_rows = along_rows,
                                .terms = terms.size,
                                .repeat = work->repeat,
                                .repeat_rank = reduced.rank};
  work->block.terms = terms.size;
  work->block.stride = along_rows ? work->inner.stride : terms.stride;
  work->block.batch_stride = work->batch.stride;
}

static kiln_status reduce(const kiln_table* table, const kiln_f32_reduce_args* args,
                          const kiln_view* input, size_t outputs) {
  const size_t terms = input->count / outputs;
  reduce_work work;
  work.block = (kiln_f32_fold_kernel_args){
      .input = args->input,
      .output = args->output,
      .divisor = args->reduction == KILN_REDUCE_MEAN ? (float)terms : 1};
  arrange(&work, input, args->axes);
  work.plan.fold = args->reduction == KILN_REDUCE_MAX ? KILN_FOLD_MAX : KILN_FOLD_SUM;
  KILN_TRY(kiln_fold_prepare(&work.plan, table, work.inner.size));

  // Blocks are small enough to share out, but columns are read fastest in wide ones.
  const size_t wanted =
      kiln_min(kiln_round_up(kiln_divide_up(GRAIN, terms), KILN_LINE_FLOATS), KILN_FOLD_RESULTS);
  work.block.outputs = kiln_min(work.inner.size, work.plan.along_rows ? wanted : KILN_FOLD_RESULTS);
  work.block.batch = kiln_min(work.batch.size, kiln_max(wanted / work.inner.size, 1));
  work.inner_blocks = kiln_divide_up(work.inner.size, work.block.outputs);
  work.batch_blocks = kiln_divide_up(work.batch.size, work.block.batch);
  size_t blocks = work.inner_blocks * work.batch_blocks;
  for (size_t i = 0; i < work.outer.rank; i++) blocks *= work.outer.axes[i].size;
  const bool few = blocks < kiln_min(kiln_thread_count(args->threads), work.plan.chunks);
  work.threads_within = few ? args->threads : NULL;
  const size_t grain = kiln_divide_up(GRAIN, work.block.batch * work.block.outputs * terms);
  kiln_parallel_ranges(few ? NULL : args->threads, blocks, grain, reduce_blocks, &work);
  return KILN_OK;
}

kiln_status kiln_f32_reduce(const kiln_table* table, const kiln_f32_reduce_args* args) {
  kiln_f32_reduce_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  if ((unsigned)own.reduction > KILN_REDUCE_MAX) {
    return KILN_INVALID("reduction is %d; it must be KILN_REDUCE_SUM, _MEAN or _MAX",
                        (int)own.reduction);
  }
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_view input = KILN_VIEW(own, input);
  KILN_TRY(kiln_view_shape(&input, own.shape));
  if (own.axes >> input.rank != 0) {
    return KILN_INVALID("axes is 0x%lx; it must name only the %zu axes of input",
                        (unsigned long)own.axes, input.rank);
  }
  size_t outputs = 1;
  for (size_t i = 0; i < input.rank; i++) {
    if ((own.axes >> i & 1) == 0) outputs = kiln_times(outputs, input.sizes[i]);
  }
  if (outputs == 0) return kiln_empty_run("reduce", "a size of shape");
  kiln_view output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_shape(&output, (kiln_shape){1, &outputs}));
  KILN_TRY(kiln_check_input(&input));
  KILN_TRY(kiln_check_input(&output));  // being dense, it needs no more
  KILN_TRY(kiln_check_views_apart(&input, &output));
  if (input.count != 0) return reduce(table, &own, &input, outputs);

  const float of_nothing[] = {
      [KILN_REDUCE_SUM] = 0, [KILN_REDUCE_MEAN] = NAN, [KILN_REDUCE_MAX] = -INFINITY};
  for (size_t i = 0; i < outputs; i++) own.output[i] = of_nothing[own.reduction];
  return KILN_OK;
}
