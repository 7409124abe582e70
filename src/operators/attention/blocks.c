// Attention, a band of queries and a block of keys at a time. plan.h has the picture.
#include <math.h>
#include <string.h>

#include "operators/attention/plan.h"
#include "support/parallel.h"

static const kiln_clamp unbounded = {-INFINITY, INFINITY};

typedef struct {
  const attention_plan* plan;
  char* slot;
  size_t entry, key_head;
  kiln_range bands;
  size_t key_length;
  ptrdiff_t offset;  // the position of the first query
} attention_job;

typedef struct {
  size_t head, row, rows;
  ptrdiff_t first, end;       // its first row sees these positions, which may not all exist
  size_t first_key, end_key;  // and some row these keys
  float *largest, *sum, *output;
} query_band;

static size_t existing_key(const attention_job* job, ptrdiff_t position) {
  return position < 0 ? 0 : kiln_min((size_t)position, job->key_length);
}

// The heads of a group take turns, so that the bands of a job see much the same keys.
static query_band band_of(const attention_job* job, size_t index) {
  const attention_plan* plan = job->plan;
  const size_t number = job->bands.first + index, row = number / plan->group * plan->band_rows;
  query_band band = {.head = job->key_head * plan->group + number % plan->group,
                     .row = row,
                     .rows = kiln_min(plan->band_rows, plan->rows - row),
                     .first = -MOST_BAND_ROWS,
                     .end = (ptrdiff_t)job->key_length,
                     .largest = (float*)(job->slot + plan->largest_at) + index * plan->band_rows,
                     .sum = (float*)(job->slot + plan->sum_at) + index * plan->band_rows};
  if (plan->args.causal) band.end = job->offset + (ptrdiff_t)row * plan->slope + 1;
  if (plan->args.window != 0) band.first = band.end - (ptrdiff_t)plan->args.window;
  band.first_key = existing_key(job, band.first);
  band.end_key = existing_key(job, band.end + (ptrdiff_t)(band.rows - 1) * plan->slope);
  band.output = kiln_head_element(&plan->views[OF_OUTPUT], job->entry, band.head, row, 0);
  return band;
}

// The band's rows of the queries or of a mask, copied first if a kernel could not read them.
static const void* rows_of(const attention_job* job, const query_band* band, size_t tensor,
                           kiln_range columns, size_t* stride) {
  const kiln_view* view = &job->plan->views[tensor];
  if (view->data == NULL) return NULL;
  const char* first = kiln_head_element(view, job->entry, band->head, band->row, columns.first);
  *stride = kiln_is_matrix(view) ? (size_t)view->strides[AXIS_ROW] : columns.count;
  if (kiln_is_matrix(view)) return first;
  char* copy = job->slot + job->plan->copy_at[tensor];
  const ptrdiff_t down = view->strides[AXIS_ROW], across = view->strides[AXIS_COLUMN];
  if (view->element_bytes == sizeof(float)) {  // a matrix that is packed as one panel is plain
    job->plan->panels->run(&(kiln_f32_panels_kernel_args){
        columns.count, band->rows, (const float*)first, across, down, columns.count, (float*)copy});
    return copy;
  }
  for (size_t row = 0; row < band->rows; row++) {
    for (size_t i = 0; i < columns.count; i++) {
      copy[row * columns.count + i] = first[(ptrdiff_t)row * down + (ptrdiff_t)i * across];
    }
  }
  return copy;
}

static const float* block_of(const attention_job* job, size_t tensor, kiln_range block) {
  return kiln_head_element(&job->plan->views[tensor], job->entry, job->key_head, block.first, 0);
}

static void pack_block(const attention_job* job, kiln_range block) {
  const attention_plan* plan = job->plan;
  if (plan->scores.gemm != NULL) {
    const ptrdiff_t* strides = plan->views[OF_KEY].strides;
    plan->panels->run(&(kiln_f32_panels_kernel_args){
        block.count, plan->args.head_size, block_of(job, OF_KEY, block), strides[AXIS_ROW],
        strides[AXIS_COLUMN], plan->scores.gemm->info.tile_columns,
        (float*)(job->slot + plan->copy_at[OF_KEY])});
  }
  if (plan->values.gemm != NULL) {
    const ptrdiff_t* strides = plan->views[OF_VALUE].strides;
    plan->panels->run(&(kiln_f32_panels_kernel_args){
        plan->args.value_size, block.count, block_of(job, OF_VALUE, block), strides[AXIS_COLUMN],
        strides[AXIS_ROW], plan->values.gemm->info.tile_columns,
        (float*)(job->slot + plan->copy_at[OF_VALUE])});
  }
}

// Multiplies by the block of keys or of values, of which `p` may take only the first few.
static void multiply(const attention_job* job, size_t tensor, kiln_range block,
                     kiln_f32_matmul_kernel_args p) {
  const attention_plan* plan = job->plan;
  const attention_product* product = tensor == OF_KEY ? &plan->scores : &plan->values;
  if (product->in_place != NULL) {
    p.b = block_of(job, tensor, block);
    p.b_stride = (size_t)plan->views[tensor].strides[AXIS_ROW];
    product->in_place->run(&p);
    return;
  }
  const float* packed = (const float*)(job->slot + plan->copy_at[tensor]);
  const size_t depth = tensor == OF_KEY ? p.k : block.count;
  const size_t step = p.k == depth ? p.n : product->gemm->info.tile_columns;
  for (size_t column = 0; column < p.n; column += step) {
    product->gemm->run(&(kiln_f32_gemm_kernel_args){p.m, kiln_min(step, p.n - column), p.k, p.a,
                                                    p.a_stride, packed + column * depth, NULL,
                                                    p.residual != NULL ? p.residual + column : NULL,
                                                    p.output + column, p.output_stride, unbounded});
  }
}

static size_t output_stride(const attention_plan* plan) {
  return (size_t)plan->views[OF_OUTPUT].strides[AXIS_ROW];
}

static void scale_output(const attention_plan* plan, const query_band* band, const float* factors) {
  plan->multiply->run(&(kiln_f32_binary_kernel_args){
      band->rows, plan->args.value_size, band->output, factors, band->output, output_stride(plan),
      1, output_stride(plan), unbounded});
}

static void weigh_scores(const attention_job* job, const query_band* band, kiln_range keys,
                         float* decay) {
  const attention_plan* plan = job->plan;
  const kiln_f32_attention_args* args = &plan->args;
  kiln_f32_softmax_running_kernel_args step = {.rows = band->rows,
                                               .length = keys.count,
                                               .scores = (float*)(job->slot + plan->scores_at),
                                               .scores_stride = plan->scores_stride,
                                               .first = band->first - (ptrdiff_t)keys.first,
                                               .end = band->end - (ptrdiff_t)keys.first,
                                               .slope = plan->slope,
                                               .gain = args->scale,
                                               .cap = args->softcap,
                                               .fill = args->masked_score,
                                               .rate = 1,
                                               .largest = band->largest,
                                               .sum = band->sum};
  step.decay = decay;
  step.keep = rows_of(job, band, OF_BOOLEAN_MASK, keys, &step.keep_stride);
  step.add = rows_of(job, band, OF_ADDITIVE_MASK, keys, &step.add_stride);
  if (!step.keep && !step.add && step.cap == 0 && args->scale > 1e-30f && args->scale < 1) {
    step.gain = 1;
    step.rate = args->scale;
  }
  plan->softmax->run(&step);
}

// Adds the block's weighted values to the band's output, which is not yet divided by the sums.
static void attend(const attention_job* job, const query_band* band, kiln_range block) {
  const attention_plan* plan = job->plan;
  const kiln_range keys = {block.first, kiln_min(block.count, band->end_key - block.first)};
  const bool is_first = band->first_key >= block.first;
  float* scores = (float*)(job->slot + plan->scores_at);
  for (size_t row = 0; is_first && row < band->rows; row++) band->largest[row] = -INFINITY;

  kiln_f32_matmul_kernel_args product = {.m = band->rows,
                                         .n = keys.count,
                                         .k = plan->args.head_size,
                                         .output = scores,
                                         .output_stride = plan->scores_stride,
                                         .clamp = unbounded};
  product.a = rows_of(job, band, OF_QUERY, (kiln_range){0, product.k}, &product.a_stride);
  multiply(job, OF_KEY, block, product);
  float decay[MOST_BAND_ROWS];
  weigh_scores(job, band, keys, decay);
  if (!is_first) scale_output(plan, band, decay);
  multiply(job, OF_VALUE, block,
           (kiln_f32_matmul_kernel_args){.m = band->rows,
                                         .n = plan->args.value_size,
                                         .k = keys.count,
                                         .a = scores,
                                         .a_stride = plan->scores_stride,
                                         .residual = is_first ? NULL : band->output,
                                         .output = band->output,
                                         .output_stride = output_stride(plan),
                                         .clamp = unbounded});
}

static void finish(const attention_plan* plan, const query_band* band) {
  float factors[MOST_BAND_ROWS];
  for (size_t row = 0; row < band->rows; row++) {
    factors[row] = 1 / (band->sum[row] + (float)(band->sum[row] == 0));
  }
  for (size_t row = 0; row < band->rows; row++) {
    if (band->sum[row] != 0) continue;
    float* output = band->output + row * output_stride(plan);
    for (size_t i = 0; i < plan->args.value_size; i++) output[i] = plan->args.empty_output;
  }
  scale_output(plan, band, factors);
}

// Later queries see more keys, so their jobs go first.
static attention_job job_at(const attention_plan* plan, size_t slot, size_t index) {
  const kiln_f32_attention_args* args = &plan->args;
  const size_t head = index / plan->jobs, entry = head / args->key_heads;
  const size_t length = args->key_lengths != NULL ? args->key_lengths[entry] : args->keys;
  return (attention_job){
      .plan = plan,
      .slot = kiln_workspace_slot(&plan->workspace, slot),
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
  memset(job.slot + plan->sum_at, 0, job.bands.count * plan->band_rows * sizeof(float));
  // A job without keys takes one empty block, in which its bands finish.
  size_t key = first_key - first_key % plan->block_keys;
  do {
    const kiln_range block = {key, kiln_min(plan->block_keys, end_key - key)};
    key += block.count;
    if (block.count != 0) pack_block(&job, block);
    for (size_t i = 0; i < job.bands.count; i++) {
      const query_band band = band_of(&job, i);
      if (kiln_max(band.first_key, block.first) < kiln_min(band.end_key, key)) {
        attend(&job, &band, block);
      }
      if (key == end_key) finish(plan, &band);
    }
  } while (key < end_key);
}

void kiln_attention_run(const attention_plan* plan) {
  const size_t jobs = plan->args.batch * plan->args.key_heads * plan->jobs;
  kiln_parallel_jobs(&plan->threads, jobs, run_job, plan);
}
