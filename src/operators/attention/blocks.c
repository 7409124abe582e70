// Attention, a band of queries and a block of keys at a time. plan.h has the picture.
#include "operators/attention/plan.h"
#include "support/parallel.h"

typedef struct {
  const attention_plan* plan;
  char* slot;
  size_t entry, key_head;
  kiln_range bands;
  size_t key_length;
  ptrdiff_t offset;  // the position of the first query
} attention_job;

typedef struct {
  size_t head;
  kiln_range rows;
  ptrdiff_t first, end;       // its first row sees these positions, which may not all exist
  size_t first_key, end_key;  // and some row these keys
  float* state;
} query_band;

static size_t existing_key(const attention_job* job, ptrdiff_t position) {
  return position < 0 ? 0 : kiln_min((size_t)position, job->key_length);
}

// The heads of a group take turns, so that the bands of a job see much the same keys.
static query_band band_of(const attention_job* job, size_t index) {
  const attention_plan* plan = job->plan;
  const size_t number = job->bands.first + index, row = number / plan->group * plan->band_rows;
  query_band band = {
      .head = job->key_head * plan->group + number % plan->group,
      .rows = {row, kiln_min(plan->band_rows, plan->rows - row)},
      .first = -(ptrdiff_t)plan->lanes,
      .end = (ptrdiff_t)job->key_length,
      .state = (float*)(job->slot + plan->states_at) + index * plan->state_rows * plan->lanes};
  if (plan->args.causal) band.end = job->offset + (ptrdiff_t)row * plan->slope + 1;
  if (plan->args.window != 0) band.first = band.end - (ptrdiff_t)plan->args.window;
  band.first_key = existing_key(job, band.first);
  band.end_key = existing_key(job, band.end + (ptrdiff_t)(band.rows.count - 1) * plan->slope);
  return band;
}

// Part of one head of an input, where it lies or else as a dense copy.
static const void* matrix_of(const attention_job* job, size_t tensor, size_t head, kiln_range rows,
                             kiln_range columns, size_t* stride) {
  const kiln_view* view = &job->plan->views[tensor];
  if (view->data == NULL || rows.count == 0 || columns.count == 0) return NULL;
  const char* first = kiln_head_element(view, job->entry, head, rows.first, columns.first);
  *stride = job->plan->is_copied[tensor] ? columns.count : (size_t)view->strides[AXIS_ROW];
  if (!job->plan->is_copied[tensor]) return first;
  char* copy = job->slot + job->plan->copy_at[tensor];
  const ptrdiff_t down = view->strides[AXIS_ROW], across = view->strides[AXIS_COLUMN];
  if (view->element_bytes == sizeof(float)) {  // a matrix that is packed as one panel is plain
    job->plan->panels->run(&(kiln_f32_panels_kernel_args){
        columns.count, rows.count, (const float*)first, across, down, columns.count, (float*)copy});
    return copy;
  }
  for (size_t row = 0; row < rows.count; row++) {
    for (size_t i = 0; i < columns.count; i++) {
      copy[row * columns.count + i] = first[(ptrdiff_t)row * down + (ptrdiff_t)i * across];
    }
  }
  return copy;
}

// What a block's bands have in common.
static attention_call call_for(const attention_job* job, kiln_range block) {
  const kiln_f32_attention_args* args = &job->plan->args;
  attention_call call = {.head_size = args->head_size,
                         .value_size = args->value_size,
                         .output_stride = (size_t)job->plan->views[OF_OUTPUT].strides[AXIS_ROW],
                         .slope = job->plan->slope,
                         .scale = args->scale,
                         .cap = args->softcap,
                         .fill = args->masked_score,
                         .empty = args->empty_output};
  call.key = matrix_of(job, OF_KEY, job->key_head, block, (kiln_range){0, args->head_size},
                       &call.key_stride);
  call.value = matrix_of(job, OF_VALUE, job->key_head, block, (kiln_range){0, args->value_size},
                         &call.value_stride);
  return call;
}

// A band that sees no key at all has one call without any, in the job's last block.
static void attend(const attention_job* job, const query_band* band, kiln_range block,
                   bool is_last_block, attention_call call) {
  const attention_plan* plan = job->plan;
  const size_t first = kiln_max(band->first_key, block.first);
  const size_t end = kiln_min(band->end_key, block.first + block.count);
  const bool is_blind = band->first_key == band->end_key;
  if (is_blind ? !is_last_block : first >= end) return;
  const kiln_range keys = {first, is_blind ? 0 : end - first};
  const bool starts = is_blind || first == band->first_key;
  const bool ends = is_blind || end == band->end_key;

  call.queries = band->rows.count, call.keys = keys.count;
  call.first = band->first - (ptrdiff_t)first, call.end = band->end - (ptrdiff_t)first;
  if (!is_blind) {
    call.key += (first - block.first) * call.key_stride;
    call.value += (first - block.first) * call.value_stride;
  }
  call.keep = matrix_of(job, OF_BOOLEAN_MASK, band->head, band->rows, keys, &call.keep_stride);
  call.add = matrix_of(job, OF_ADDITIVE_MASK, band->head, band->rows, keys, &call.add_stride);
  if (starts || plan->band == NULL) {
    call.query = matrix_of(job, OF_QUERY, band->head, band->rows, (kiln_range){0, call.head_size},
                           &call.query_stride);
  }
  call.output =
      kiln_head_element(&plan->views[OF_OUTPUT], job->entry, band->head, band->rows.first, 0);
  call.largest = band->state, call.sum = band->state + plan->lanes;
  if (plan->band == NULL) {
    kiln_attend_few_rows(plan, &call, (float*)(job->slot + plan->scores_at), starts, ends);
    return;
  }
  if (!ends) call.output = NULL;
  call.scaled_queries = call.sum + plan->lanes;
  call.totals = call.scaled_queries + plan->query_rows * plan->lanes;
  plan->band->run(&call);
}

// Later queries see more keys, so their jobs go first.
static attention_job job_at(const attention_plan* plan, size_t slot, size_t index) {
  const kiln_f32_attention_args* args = &plan->args;
  const size_t head = index / plan->jobs, entry = head / args->key_heads;
  const size_t length = args->key_lengths != NULL ? args->key_lengths[entry] : args->keys;
  return (attention_job){
      .plan = plan,
      .slot = plan->workspace.slots + slot * plan->workspace.slot_bytes,  // never empty
      .entry = entry,
      .key_head = head % args->key_heads,
      .bands = kiln_share(plan->bands, 1, plan->jobs, plan->jobs - 1 - index % plan->jobs),
      .key_length = length,
      .offset = args->query_offsets != NULL ? args->query_offsets[entry]
                                            : (ptrdiff_t)length - (ptrdiff_t)args->queries};
}

static void run_job(const void* context, size_t slot, size_t index) {
  const attention_plan* plan = context;
  const attention_job job = job_at(plan, slot, index);
  const size_t first_key = band_of(&job, 0).first_key;
  const size_t end_key = band_of(&job, job.bands.count - 1).end_key;
  size_t key = first_key - first_key % plan->block_keys;
  do {
    const kiln_range block = {key, kiln_min(plan->block_keys, end_key - key)};
    const attention_call call = call_for(&job, block);
    key += block.count;
    for (size_t i = 0; i < job.bands.count; i++) {
      const query_band band = band_of(&job, i);
      attend(&job, &band, block, key == end_key, call);
    }
  } while (key < end_key);
}

void kiln_attention_run(const attention_plan* plan) {
  const size_t jobs = plan->args.batch * plan->args.key_heads * plan->jobs;
  kiln_parallel_jobs(&plan->threads, jobs, run_job, plan);
}
