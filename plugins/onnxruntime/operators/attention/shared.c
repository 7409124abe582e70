#include "operators/attention/shared.h"

#include <inttypes.h>
#include <math.h>

node* add_attention(reader* from, operation op, size_t input_count) {
  value** inputs = TAKE(&from->graph->memory, value*, input_count);
  for (size_t i = 0; i < from->input_count; i++) {
    REQUIRE(i < input_count || from->inputs[i] == NULL, "it has input %zu", i);
    if (i < input_count) inputs[i] = from->inputs[i];
  }
  REQUIRE(from->output_count <= PRESENT_VALUE + 1, "its scores are asked for");
  for (size_t i = 0; i < from->output_count; i++) {
    REQUIRE(from->outputs[i] != NULL, "an output is left out");
  }
  node* added = add_read_node(from, op, input_count, inputs);
  added->attention.scale = float_attribute(from, "scale", 0);
  REQUIRE(isfinite(added->attention.scale), "its scale is not finite");
  return added;
}

size_t count_attribute(reader* from, const char* name) {
  const int64_t count = integer_attribute(from, name, 0);
  REQUIRE(count >= 0 && count <= INT32_MAX, "its %s is %" PRId64, name, count);
  return (size_t)count;
}

float softcap_attribute(reader* from) {
  const float softcap = float_attribute(from, "softcap", 0);
  REQUIRE(softcap >= 0 && isfinite(softcap), "its softcap is %g", softcap);
  return softcap;
}

tensor split_heads(tensor joined, size_t heads, const char* name) {
  if (joined.rank == HEAD_AXES) return joined;
  REQUIRE(joined.rank == 3 && heads > 0 && joined.sizes[2] % heads == 0,
          "the %s has shape %s, which cannot be split into %zu heads", name, text_of(&joined).text,
          heads);
  const size_t size = joined.sizes[2] / heads;
  append_axis(&joined, size, joined.strides[2]);
  joined.sizes[2] = heads;
  joined.strides[2] *= (ptrdiff_t)size;
  return swapped(joined, 1, 2);
}

tensor new_heads_output(planner* planning, const tensor* shape, bool is_joined) {
  if (!is_joined) return new_output(planning, shape, rows_layout(HEAD_AXES));
  const size_t* sizes = shape->sizes;
  const tensor joined = {.rank = 3,
                         .sizes = {sizes[BATCH], sizes[LENGTH], sizes[HEADS] * sizes[SIZE]}};
  return split_heads(new_output(planning, &joined, rows_layout(3)), sizes[HEADS], "output");
}

ptrdiff_t* for_each_entry(planner* planning, size_t batch, ptrdiff_t number) {
  ptrdiff_t* numbers = TAKE(&planning->plan->memory, ptrdiff_t, batch);
  for (size_t i = 0; i < batch; i++) numbers[i] = number;
  return numbers;
}

tensor attended_shape(const attention_tensors* tensors) {
  const size_t *q = tensors->query.sizes, *k = tensors->key.sizes, *v = tensors->value.sizes;
  REQUIRE(q[BATCH] == k[BATCH] && k[BATCH] == v[BATCH] && k[HEADS] == v[HEADS] && k[HEADS] > 0 &&
              k[LENGTH] == v[LENGTH] && q[SIZE] == k[SIZE],
          "as [batch, heads, length, size], query %s, key %s and value %s do not fit together",
          text_of(&tensors->query).text, text_of(&tensors->key).text,
          text_of(&tensors->value).text);
  return (tensor){.rank = HEAD_AXES, .sizes = {q[BATCH], q[HEADS], q[LENGTH], v[SIZE]}};
}

void keep_masked_keys(attention_tensors* tensors) {
  const bool is_boolean = tensors->boolean_mask.storage != NULL;
  const tensor* mask = is_boolean ? &tensors->boolean_mask : &tensors->additive_mask;
  if (mask->rank == 0 || mask->sizes[mask->rank - 1] >= tensors->key.sizes[LENGTH]) return;
  tensors->key.sizes[LENGTH] = tensors->value.sizes[LENGTH] = mask->sizes[mask->rank - 1];
}

static kiln_f32_attention_args arguments(const step* self, const run_state* state) {
  const tensor *query = &self->inputs[0], *key = &self->inputs[1], *values = &self->inputs[2];
  kiln_f32_attention_args args = *self->attention;
  args.query = address_of(state, query);
  args.key = address_of(state, key);
  args.value = address_of(state, values);
  args.boolean_mask = address_of(state, &self->inputs[3]);
  args.additive_mask = address_of(state, &self->inputs[4]);
  args.output = address_of(state, &self->output);
  args.query_strides = query->strides;
  args.key_strides = key->strides;
  args.value_strides = values->strides;
  args.boolean_mask_shape = kiln_shape_of(&self->inputs[3]);
  args.additive_mask_shape = kiln_shape_of(&self->inputs[4]);
  args.output_strides = self->output.strides;
  args.workspace = state->arena;
  args.workspace_size = state->workspace_bytes;
  args.threads = state->threads;
  return args;
}

static kiln_status run_attention(const step* self, const run_state* state) {
  const kiln_f32_attention_args args = arguments(self, state);
  return kiln_f32_attention(NULL, &args);
}

void emit_attention(planner* planning, const attention_tensors* tensors,
                    kiln_f32_attention_args settings) {
  if (count_of(&tensors->output) == 0) return;
  settings.size = sizeof settings;
  settings.batch = tensors->query.sizes[BATCH];
  settings.heads = tensors->query.sizes[HEADS];
  settings.queries = tensors->query.sizes[LENGTH];
  settings.head_size = tensors->query.sizes[SIZE];
  settings.key_heads = tensors->key.sizes[HEADS];
  settings.keys = tensors->key.sizes[LENGTH];
  settings.value_size = tensors->value.sizes[SIZE];
  kiln_f32_attention_args* kept = TAKE(&planning->plan->memory, kiln_f32_attention_args, 1);
  *kept = settings;
  const step added = {.run = run_attention,
                      .inputs = {tensors->query, tensors->key, tensors->value,
                                 tensors->boolean_mask, tensors->additive_mask},
                      .output = tensors->output,
                      .attention = kept};
  const kiln_f32_attention_args args = arguments(&added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_f32_attention_workspace_size(NULL, &args, &bytes));
  need_workspace(planning, bytes);
  emit(planning, added);
}
