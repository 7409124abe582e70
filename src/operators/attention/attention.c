// Checks attention's arguments, and plans its bands, blocks and jobs.
#include <math.h>

#include "operators/attention/plan.h"
#include "support/parallel.h"
#include "support/sized.h"

enum {
  MOST_LENGTH = 1 << 28,  // so that sums of a few positions fit in 32 bits
  MOST_HEAD_SIZE = 1 << 16,
  STATE_BYTES = 1 << 18,  // of a job: with a block of keys and values, it stays in a small L2 cache
  STATE_STEP = 16,        // f32_attention's matrices have a multiple of so many rows
  GRAIN = 1 << 17,        // multiply-adds worth a thread
};

// ---- Checks

static kiln_status check_sizes(kiln_f32_attention_args* args) {
  if (args->key_heads == 0) args->key_heads = args->heads;
  if (args->value_size == 0) args->value_size = args->head_size;
  if (args->heads % args->key_heads != 0) {
    return KILN_INVALID("key_heads is %zu; it must divide the %zu heads", args->key_heads,
                        args->heads);
  }
  if (args->head_size == 0) return KILN_INVALID("head_size is 0; it must be at least 1");
  KILN_TRY(kiln_check_at_most("head_size", args->head_size, MOST_HEAD_SIZE));
  KILN_TRY(kiln_check_at_most("value_size", args->value_size, MOST_HEAD_SIZE));
  KILN_TRY(kiln_check_at_most("queries", args->queries, MOST_LENGTH));
  KILN_TRY(kiln_check_at_most("keys", args->keys, MOST_LENGTH));
  return kiln_check_at_most("window", args->window, MOST_LENGTH);
}

static kiln_status check_options(kiln_f32_attention_args* args) {
  if (!isfinite(args->scale)) return KILN_INVALID("scale is %g; it must be finite", args->scale);
  if (!isfinite(args->softcap) || args->softcap < 0) {
    return KILN_INVALID("softcap is %g; it must be finite, and not negative", args->softcap);
  }
  if (!args->causal && (args->window != 0 || args->query_offsets != NULL)) {
    return KILN_INVALID("%s is set; it needs causal", args->window ? "window" : "query_offsets");
  }
  if (args->scale == 0) args->scale = 1 / sqrtf((float)args->head_size);
  if (args->masked_score == 0) args->masked_score = -INFINITY;
  return KILN_OK;
}

// Gives it the four axes of the scores.
static kiln_status view_mask(kiln_view* view, kiln_shape shape,
                             const kiln_f32_attention_args* args) {
  static const char* const names[HEAD_AXES] = {"batch", "heads", "queries", "keys"};
  const size_t sizes[HEAD_AXES] = {args->batch, args->heads, args->queries, args->keys};
  if (view->data == NULL) return kiln_view_heads(view, 0, 0, 0, 1, NULL);
  if (shape.rank > HEAD_AXES) {
    return KILN_INVALID("%s_shape.rank is %zu; it must be at most 4", view->name, shape.rank);
  }
  KILN_TRY(kiln_view_shape(view, shape));
  ptrdiff_t strides[HEAD_AXES] = {0};
  for (size_t i = 0, axis = HEAD_AXES - shape.rank; i < shape.rank; i++, axis++) {
    if (shape.sizes[i] == 1) continue;
    strides[axis] = view->strides[i];
    if (shape.sizes[i] == sizes[axis]) continue;
    return KILN_INVALID("%s_shape.sizes[%zu] is %zu; it must be 1, or %zu as %s is", view->name, i,
                        shape.sizes[i], sizes[axis], names[axis]);
  }
  view->rank = HEAD_AXES;
  for (size_t axis = 0; axis < HEAD_AXES; axis++) {
    view->sizes[axis] = sizes[axis];
    view->strides[axis] = strides[axis];
  }
  if (args->keys == 0) view->count = 0;
  return KILN_OK;
}

static kiln_status view_tensors(kiln_view* views, const kiln_f32_attention_args* a) {
  views[OF_QUERY] = KILN_VIEW(*a, query);
  views[OF_KEY] = KILN_VIEW(*a, key);
  views[OF_VALUE] = KILN_VIEW(*a, value);
  views[OF_OUTPUT] = KILN_VIEW(*a, output);
  views[OF_BOOLEAN_MASK] = KILN_VIEW(*a, boolean_mask);
  views[OF_ADDITIVE_MASK] = KILN_VIEW(*a, additive_mask);
  KILN_TRY(kiln_view_heads(&views[OF_QUERY], a->batch, a->heads, a->queries, a->head_size,
                           a->query_strides));
  KILN_TRY(kiln_view_heads(&views[OF_KEY], a->batch, a->key_heads, a->keys, a->head_size,
                           a->key_strides));
  KILN_TRY(kiln_view_heads(&views[OF_VALUE], a->batch, a->key_heads, a->keys, a->value_size,
                           a->value_strides));
  KILN_TRY(kiln_view_heads(&views[OF_OUTPUT], a->batch, a->heads, a->queries, a->value_size,
                           a->output_strides));
  KILN_TRY(view_mask(&views[OF_BOOLEAN_MASK], a->boolean_mask_shape, a));
  return view_mask(&views[OF_ADDITIVE_MASK], a->additive_mask_shape, a);
}

static kiln_status check_tensors(const kiln_view* views) {
  KILN_TRY(kiln_check_output(&views[OF_OUTPUT]));
  KILN_TRY(kiln_check_dense_rows(&views[OF_OUTPUT]));
  for (size_t i = 0; i < OF_OUTPUT; i++) {
    KILN_TRY(kiln_check_input(&views[i]));
    KILN_TRY(kiln_check_views_apart(&views[i], &views[OF_OUTPUT]));
  }
  return KILN_OK;
}

// Jobs read these while others write, so they too must lie apart from all that is written.
static kiln_status check_entries(const kiln_f32_attention_args* args, const kiln_view* output,
                                 kiln_buffer* extents) {
  kiln_view lists[] = {KILN_VIEW(*args, key_lengths), KILN_VIEW(*args, query_offsets)};
  for (size_t i = 0; i < 2; i++) {
    KILN_TRY(kiln_view_rows(&lists[i], 1, args->batch, 0));
    KILN_TRY(kiln_check_views_apart(&lists[i], output));
    extents[i] = kiln_view_extent(&lists[i]);
  }
  for (size_t i = 0; i < args->batch; i++) {
    if (args->key_lengths != NULL && args->key_lengths[i] > args->keys) {
      return KILN_INVALID("key_lengths[%zu] is %zu; it must be at most keys, %zu", i,
                          args->key_lengths[i], args->keys);
    }
    const ptrdiff_t offset = args->query_offsets != NULL ? args->query_offsets[i] : 0;
    if (offset < -MOST_LENGTH || offset > MOST_LENGTH) {
      return KILN_INVALID("query_offsets[%zu] is %td; it must be within %d of 0", i, offset,
                          MOST_LENGTH);
    }
  }
  return KILN_OK;
}

// ---- Planning

// With one query, the heads that share their keys are the rows of one matrix.
static void arrange_rows(attention_plan* plan) {
  const size_t group = plan->args.heads / plan->args.key_heads;
  const bool joins_heads = plan->args.queries == 1;
  plan->group = joins_heads ? 1 : group;
  plan->rows = joins_heads ? group : plan->args.queries;
  plan->slope = !joins_heads;
  for (size_t i = 0; joins_heads && i < ATTENTION_TENSORS; i++) {
    if (i == OF_KEY || i == OF_VALUE) continue;
    ptrdiff_t* strides = plan->views[i].strides;
    strides[AXIS_ROW] = group > 1 ? strides[AXIS_HEAD] : 0;
    strides[AXIS_HEAD] = plan->args.key_heads > 1 ? strides[AXIS_HEAD] * (ptrdiff_t)group : 0;
  }
}

static kiln_status plan_few_rows(attention_plan* plan, const kiln_table* table) {
  const size_t rows = plan->rows, keys = plan->block_keys, size = plan->args.value_size;
  plan->band = NULL;
  plan->scores = kiln_select_f32_matmul(table, true, rows, keys, plan->args.head_size);
  plan->values = kiln_select_f32_matmul(table, false, rows, size, keys);
  plan->softmax = kiln_select_f32_softmax_running(table, rows, keys);
  plan->multiply = kiln_select_f32_binary(table, KILN_MULTIPLY, true, rows, size);
  plan->band_rows = plan->lanes = rows;
  plan->state_rows = 2;
  // An odd number of lines keeps the rows out of each other's cache sets.
  const size_t lines = kiln_divide_up(kiln_min(keys, plan->args.keys), KILN_LINE_FLOATS) | 1;
  plan->scores_stride = lines * KILN_LINE_FLOATS;
  const bool has_all = plan->scores != NULL && plan->values != NULL && plan->softmax != NULL &&
                       plan->multiply != NULL;
  return has_all ? KILN_OK : KILN_UNSUPPORTED;
}

// Bands are about equal, in whole lines: 64 rows are 32 + 32, since 48 + 16 would be slower.
static void plan_bands(attention_plan* plan) {
  plan->lanes = plan->band->info.tile_columns;
  const size_t even = kiln_divide_up(plan->rows, kiln_divide_up(plan->rows, plan->lanes));
  plan->band_rows = kiln_min(kiln_round_up(even, KILN_LINE_FLOATS), plan->lanes);
  plan->query_rows = kiln_round_up(plan->args.head_size, STATE_STEP);
  plan->state_rows = 2 + plan->query_rows + kiln_round_up(plan->args.value_size, STATE_STEP);
}

static kiln_status choose_method(attention_plan* plan, const kiln_table* table) {
  const kiln_f32_attention_args* args = &plan->args;
  plan->block_keys = args->head_size + args->value_size <= 256 ? 384 : 192;
  plan->panels = kiln_select_f32_panels(table, args->head_size, plan->block_keys);
  plan->band = kiln_select_f32_attention(table, plan->rows, plan->block_keys, args->head_size);
  if (plan->panels == NULL || plan->band == NULL) return KILN_UNSUPPORTED;
  // On AVX-512, eight rows fill only half a vector.
  if (plan->rows <= (plan->band->info.tile_columns >= 48 ? FEW_ROWS : FEW_ROWS / 2)) {
    KILN_TRY(plan_few_rows(plan, table));
  } else {
    plan_bands(plan);
  }
  plan->bands = kiln_divide_up(plan->rows, plan->band_rows) * plan->group;
  return KILN_OK;
}

// Each job fetches the keys again, so there are only so many as keep the threads evenly busy.
static size_t choose_jobs(attention_plan* plan) {
  const kiln_f32_attention_args* args = &plan->args;
  const size_t heads = args->batch * args->key_heads;
  const size_t rows = kiln_times(heads, kiln_max(plan->rows * plan->group, 4));
  const size_t work = kiln_times3(rows, args->keys, args->head_size + args->value_size);
  if (args->threads != NULL) plan->threads = *args->threads;
  const size_t threads = kiln_min(kiln_thread_count(args->threads), 1 + work / GRAIN);
  plan->threads.count = threads;
  const size_t wanted = heads % threads == 0 ? 1 : kiln_divide_up(4 * threads, heads);
  const size_t states = kiln_divide_up(STATE_BYTES, plan->state_rows * plan->lanes * sizeof(float));
  const size_t needed = kiln_divide_up(plan->bands, states);
  plan->jobs = kiln_min(kiln_max(wanted, needed), plan->bands);
  return kiln_min(threads, heads * plan->jobs);
}

// Rows that lie whole pages apart compete for a few sets of each cache, which a copy of keys or
// values mends if several bands read it.
static bool needs_copy(const attention_plan* plan, size_t tensor) {
  enum { PAGE_FLOATS = 1024 };
  const kiln_view* view = &plan->views[tensor];
  const ptrdiff_t stride = view->strides[AXIS_ROW];
  if (!kiln_has_dense_rows(view) || stride < 0) return true;
  return tensor >= OF_KEY && plan->bands > 2 && stride != 0 && stride % PAGE_FLOATS == 0;
}

static size_t reserve(size_t* used, size_t rows, size_t columns, size_t element_bytes) {
  const size_t start = *used;
  *used += kiln_round_up(rows * columns * element_bytes, KILN_CACHE_LINE);
  return start;
}

static kiln_status plan_workspace(attention_plan* plan, size_t slots) {
  const kiln_f32_attention_args* args = &plan->args;
  const size_t keys = kiln_min(plan->block_keys, args->keys);
  size_t used = 0;
  for (size_t i = 0; i < OF_OUTPUT; i++) {
    const kiln_view* view = &plan->views[i];
    const bool is_mask = i == OF_BOOLEAN_MASK || i == OF_ADDITIVE_MASK;
    plan->is_copied[i] = needs_copy(plan, i);
    const size_t rows = !plan->is_copied[i] ? 0 : i < OF_KEY ? plan->band_rows : keys;
    plan->copy_at[i] =
        reserve(&used, rows, is_mask ? keys : view->sizes[AXIS_COLUMN], view->element_bytes);
  }
  plan->scores_at = reserve(&used, plan->band_rows, plan->scores_stride, sizeof(float));
  plan->states_at = reserve(&used, kiln_divide_up(plan->bands, plan->jobs) * plan->state_rows,
                            plan->lanes, sizeof(float));
  return kiln_workspace_plan(&plan->workspace, slots, used);
}

static bool is_empty(const kiln_f32_attention_args* args) {
  return args->batch == 0 || args->heads == 0 || args->queries == 0;
}

// Works out all that follows from the shapes. `views` are the tensors as the caller gave them.
static kiln_status make_plan(attention_plan* plan, kiln_view* views, const kiln_table* table,
                             const kiln_f32_attention_args* args) {
  KILN_READ_SIZED(plan->args, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  if (is_empty(&plan->args)) return KILN_OK;
  KILN_TRY(check_sizes(&plan->args));
  KILN_TRY(check_options(&plan->args));
  KILN_TRY(view_tensors(views, &plan->args));
  for (size_t i = 0; i < ATTENTION_TENSORS; i++) plan->views[i] = views[i];
  arrange_rows(plan);
  KILN_TRY(choose_method(plan, table));
  return plan_workspace(plan, choose_jobs(plan));
}

kiln_status kiln_f32_attention_workspace_size(const kiln_table* table,
                                              const kiln_f32_attention_args* args, size_t* bytes) {
  KILN_REQUIRE(bytes);
  attention_plan plan = {0};
  kiln_view views[ATTENTION_TENSORS];
  KILN_TRY(make_plan(&plan, views, table, args));
  *bytes = plan.workspace.bytes;
  return KILN_OK;
}

kiln_status kiln_f32_attention(const kiln_table* table, const kiln_f32_attention_args* args) {
  attention_plan plan = {0};
  kiln_view views[ATTENTION_TENSORS];
  KILN_TRY(make_plan(&plan, views, table, args));
  KILN_TRY(kiln_check_threads(plan.args.threads));
  if (is_empty(&plan.args)) return kiln_empty_run("attention", "batch, heads or queries");
  KILN_TRY(check_tensors(views));
  kiln_buffer extents[ATTENTION_TENSORS + 2];
  KILN_TRY(check_entries(&plan.args, &views[OF_OUTPUT], extents + ATTENTION_TENSORS));
  for (size_t i = 0; i < ATTENTION_TENSORS; i++) extents[i] = kiln_view_extent(&views[i]);
  KILN_TRY(kiln_workspace_acquire(&plan.workspace, plan.args.workspace, plan.args.workspace_size,
                                  extents, ATTENTION_TENSORS + 2));
  kiln_attention_run(&plan);
  kiln_workspace_release(&plan.workspace);
  return KILN_OK;
}
