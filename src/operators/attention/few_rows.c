// What f32_attention does, for a few queries: keys fill the lanes of the first product, and a
// value's columns those of the second. The output itself holds the totals.
#include <math.h>

#include "operators/attention/plan.h"

static const kiln_clamp unbounded = {-INFINITY, INFINITY};

static void scale_output(const attention_plan* plan, const attention_call* call,
                         const float* factors) {
  plan->multiply->run(&(kiln_f32_binary_kernel_args){call->queries, call->value_size, call->output,
                                                     factors, call->output, call->output_stride, 1,
                                                     call->output_stride, unbounded});
}

static void weigh_scores(const attention_plan* plan, const attention_call* call, float* scores,
                         float* decay) {
  // The scale can then wait for the exponential, which saves a pass.
  const bool is_plain =
      !call->keep && !call->add && call->cap == 0 && call->scale > 1e-30f && call->scale < 1;
  kiln_f32_softmax_running_kernel_args step = {.rows = call->queries,
                                               .length = call->keys,
                                               .keep = call->keep,
                                               .add = call->add,
                                               .scores_stride = plan->scores_stride,
                                               .keep_stride = call->keep_stride,
                                               .add_stride = call->add_stride,
                                               .first = call->first,
                                               .end = call->end,
                                               .slope = call->slope,
                                               .gain = is_plain ? 1 : call->scale,
                                               .cap = call->cap,
                                               .fill = call->fill,
                                               .rate = is_plain ? call->scale : 1,
                                               .largest = call->largest,
                                               .sum = call->sum};
  step.scores = scores, step.decay = decay;
  plan->softmax->run(&step);
}

static void add_block(const attention_plan* plan, const attention_call* call, float* scores,
                      bool starts) {
  plan->scores->run(&(kiln_f32_matmul_kernel_args){
      call->queries, call->keys, call->head_size, call->query, call->key, call->query_stride,
      call->key_stride, NULL, NULL, scores, plan->scores_stride, unbounded});
  float decay[FEW_ROWS];
  weigh_scores(plan, call, scores, decay);
  if (!starts) scale_output(plan, call, decay);
  plan->values->run(&(kiln_f32_matmul_kernel_args){
      call->queries, call->value_size, call->keys, scores, call->value, plan->scores_stride,
      call->value_stride, NULL, starts ? NULL : call->output, call->output, call->output_stride,
      unbounded});
}

static void finish(const attention_plan* plan, const attention_call* call) {
  float factors[FEW_ROWS];
  for (size_t row = 0; row < call->queries; row++) {
    factors[row] = 1 / (call->sum[row] + (float)(call->sum[row] == 0));
    if (call->sum[row] != 0) continue;
    float* output = call->output + row * call->output_stride;
    for (size_t i = 0; i < call->value_size; i++) output[i] = call->empty;
  }
  scale_output(plan, call, factors);
}

void kiln_attend_few_rows(const attention_plan* plan, const attention_call* call, float* scores,
                          bool starts, bool ends) {
  for (size_t row = 0; starts && row < call->queries; row++) {
    call->largest[row] = -INFINITY, call->sum[row] = 0;
  }
  if (call->keys != 0) add_block(plan, call, scores, starts);
  if (ends) finish(plan, call);
}
