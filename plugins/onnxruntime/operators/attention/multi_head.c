// MultiHeadAttention of com.microsoft.
#include <math.h>

#include "operators/attention/shared.h"

enum { QUERY, KEY, VALUE, BIAS, PADDING, SCORE_BIAS, PAST_KEY, PAST_VALUE };

void read_multi_head_attention(reader* from) {
  node* added = add_attention(from, OP_MULTI_HEAD_ATTENTION, PAST_VALUE + 1);
  const value *key = input_at(from, KEY), *padding = setting_at(from, PADDING);
  REQUIRE(key != NULL && input_at(from, VALUE) != NULL, "its keys and values are packed");
  REQUIRE(key->rank != HEAD_AXES || (!input_at(from, PAST_KEY) && from->output_count == 1),
          "it has a cache, and keys that are one");
  REQUIRE(!input_at(from, PAST_KEY) == !input_at(from, PAST_VALUE), "it has only half a past");
  REQUIRE(padding == NULL || padding->rank > 1, "its key_padding_mask may be a list of lengths");
  added->attention.heads = count_attribute(from, "num_heads");
  added->attention.keys_after = integer_attribute(from, "unidirectional", 0) == 1 ? 0 : -1;
  added->attention.masked_score = float_attribute(from, "mask_filter_value", -10000);
  REQUIRE(isfinite(added->attention.masked_score), "its mask_filter_value is not finite");
  added->outputs[0]->least_rank = 3;
}

static tensor sum_of(planner* planning, tensor a, tensor b) {
  if (a.storage == NULL || b.storage == NULL) return a.storage != NULL ? a : b;
  const tensor shape = broadcast_shape(&a, &b);
  const tensor sum = new_temporary(planning, &shape, dense_layout());
  emit_binary_to(planning, KILN_ADD, a, b, (chain){0}, sum);
  return sum;
}

// The bias is those of the query, the key and the value in a row. Keys and values that come with
// their heads apart have had theirs.
static tensor biased_heads(planner* planning, size_t index, const char* name) {
  tensor input = input_tensor(planning, index);
  const tensor bias = input_tensor(planning, BIAS);
  if (bias.storage != NULL && input.rank == 3) {
    const size_t first = index * input_tensor(planning, QUERY).sizes[2], count = input.sizes[2];
    REQUIRE(bias.rank == 1 && first + count <= bias.sizes[0],
            "the bias has shape %s, which is too short for the %s", text_of(&bias).text, name);
    input = sum_of(planning, input, sliced(bias, 0, first, count));
  }
  return split_heads(input, planning->node->attention.heads, name);
}

// From [batch][keys] or [batch][queries][keys] of integers, what is added to the scores.
static tensor padding_scores(planner* planning) {
  const tensor given = input_tensor(planning, PADDING);
  if (given.storage == NULL) return given;
  REQUIRE(given.rank == 2 || given.rank == 3, "key_padding_mask has shape %s",
          text_of(&given).text);
  const tensor shape = {.rank = HEAD_AXES,
                        .sizes = {given.sizes[0], 1, given.rank == 3 ? given.sizes[1] : 1,
                                  given.sizes[given.rank - 1]}};
  const integers mask = input_integers(planning, PADDING);
  const tensor scores = new_known(planning, &shape, dense_layout());
  for (size_t i = 0; i < mask.count; i++) {
    ((float*)scores.storage->known)[i] =
        mask.at[i] > 0 ? 0 : planning->node->attention.masked_score;
  }
  return scores;
}

static void emit_queries(planner* planning, attention_tensors all, size_t first, size_t count,
                         kiln_f32_attention_args settings) {
  tensor* mask = &all.additive_mask;
  if (mask->storage != NULL) {
    tensor scores = all.output;
    scores.sizes[SIZE] = all.key.sizes[LENGTH];
    *mask = sliced(broadcast_to(mask, &scores), LENGTH, first, count);
  }
  all.query = sliced(all.query, LENGTH, first, count);
  all.output = sliced(all.output, LENGTH, first, count);
  emit_attention(planning, &all, settings);
}

void lower_multi_head_attention(planner* planning, node* each) {
  const tensor past = input_tensor(planning, PAST_KEY);
  attention_tensors tensors = {.query = biased_heads(planning, QUERY, "query")};
  tensors.key = emit_growing_cache(planning, PRESENT_KEY, past, biased_heads(planning, KEY, "key"));
  tensors.value = emit_growing_cache(planning, PRESENT_VALUE, input_tensor(planning, PAST_VALUE),
                                     biased_heads(planning, VALUE, "value"));
  const tensor shape = attended_shape(&tensors);
  tensors.additive_mask =
      sum_of(planning, padding_scores(planning), input_tensor(planning, SCORE_BIAS));
  tensors.output = new_heads_output(planning, &shape, true);
  const kiln_f32_attention_args plain = {.scale = each->attention.scale};
  if (each->attention.keys_after != 0 || shape.sizes[LENGTH] == 0) {
    emit_attention(planning, &tensors, plain);
    return;
  }
  kiln_f32_attention_args causal = plain;
  causal.causal = true;
  causal.query_offsets =
      for_each_entry(planning, shape.sizes[BATCH], (ptrdiff_t)past.sizes[LENGTH]);
  // In ONNX Runtime the last query sees every key, even if there are more new keys than queries.
  const size_t queries = shape.sizes[LENGTH];
  const size_t last = tensors.key.sizes[LENGTH] > past.sizes[LENGTH] + queries;
  emit_queries(planning, tensors, 0, queries - last, causal);
  emit_queries(planning, tensors, queries - last, last, plain);
}
