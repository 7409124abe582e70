// ONNX's own Attention, from opset 23.
#include <inttypes.h>

#include "operators/attention/shared.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

void read_attention(reader* from) {
  enum { AS_INPUTS = 0, FLOAT = 1, DOUBLE = 11 };
  node* added = add_attention(from, OP_ATTENTION, KEY_LENGTHS + 1);
  REQUIRE(!input_at(from, MASK) || !is_integer(input_at(from, MASK)), "its mask is of integers");
  REQUIRE(!input_at(from, PAST_KEY) == !input_at(from, PAST_VALUE), "it has only half a past");
  REQUIRE(!setting_at(from, KEY_LENGTHS) || !input_at(from, PAST_KEY), "it has two kinds of cache");
  added->attention.heads = count_attribute(from, "q_num_heads");
  added->attention.key_heads = count_attribute(from, "kv_num_heads");
  added->attention.softcap = softcap_attribute(from);
  added->attention.keys_before = integer_attribute(from, "left_window_size", -1);
  added->attention.keys_after = integer_attribute(from, "right_window_size", -1);
  REQUIRE(added->attention.keys_before >= -1 && added->attention.keys_after >= -1,
          "a side of its window is below -1");
  if (integer_attribute(from, "is_causal", 0) != 0) added->attention.keys_after = 0;
  added->attention.pads_mask = from->opset >= 24;
  const int64_t precision = integer_attribute(from, "softmax_precision", AS_INPUTS);
  REQUIRE(precision == AS_INPUTS || precision == FLOAT || precision == DOUBLE,
          "its softmax_precision is %" PRId64, precision);
  ignore_attribute(from, "qk_matmul_output_mode");
  added->outputs[0]->least_rank = added->inputs[QUERY]->least_rank;
}

// Kiln's window ends at a query's position. One that reaches further moves that position on.
static void set_window(const node* each, size_t span, size_t batch, ptrdiff_t* offsets,
                       kiln_f32_attention_args* settings) {
  const uint64_t before = (uint64_t)each->attention.keys_before;
  const uint64_t after = (uint64_t)each->attention.keys_after;
  if (before >= span && after >= span) return;
  const size_t reach = after < span ? (size_t)after : span;
  for (size_t i = 0; i < batch; i++) offsets[i] += (ptrdiff_t)reach;
  settings->causal = true;
  settings->query_offsets = offsets;
  settings->window = before < span ? (size_t)before + 1 + reach : 0;
}

// The queries of each entry are its last positions. `seen` of the `keys` are left by the mask.
static const size_t* find_lengths(planner* planning, const tensor* query, size_t keys, size_t seen,
                                  ptrdiff_t* offsets) {
  const integers given = input_integers(planning, KEY_LENGTHS);
  REQUIRE(given.count == query->sizes[BATCH],
          "nonpad_kv_seqlen has %zu elements, for a batch of %zu", given.count,
          query->sizes[BATCH]);
  size_t* lengths = TAKE(&planning->plan->memory, size_t, given.count);
  for (size_t i = 0; i < given.count; i++) {
    REQUIRE((uint64_t)given.at[i] <= keys,
            "nonpad_kv_seqlen[%zu] is %" PRId64 "; it must be from 0 to %zu", i, given.at[i], keys);
    lengths[i] = (size_t)given.at[i] < seen ? (size_t)given.at[i] : seen;
    offsets[i] = (ptrdiff_t)given.at[i] - (ptrdiff_t)query->sizes[LENGTH];
  }
  return lengths;
}

void lower_attention(planner* planning, node* each) {
  const tensor query = input_tensor(planning, QUERY), past = input_tensor(planning, PAST_KEY);
  const size_t key_heads = each->attention.key_heads;
  const tensor key = split_heads(input_tensor(planning, KEY), key_heads, "key");
  const tensor values = split_heads(input_tensor(planning, VALUE), key_heads, "value");
  attention_tensors tensors = {.query = split_heads(query, each->attention.heads, "query")};
  tensors.key = emit_growing_cache(planning, PRESENT_KEY, past, key);
  tensors.value =
      emit_growing_cache(planning, PRESENT_VALUE, input_tensor(planning, PAST_VALUE), values);
  const tensor shape = attended_shape(&tensors);
  const size_t batch = shape.sizes[BATCH], keys = tensors.key.sizes[LENGTH];
  if (each->inputs[MASK] != NULL) {
    const bool is_boolean = each->inputs[MASK]->type == TYPE_BOOL;
    *(is_boolean ? &tensors.boolean_mask : &tensors.additive_mask) = input_tensor(planning, MASK);
    if (each->attention.pads_mask) keep_masked_keys(&tensors);
  }

  kiln_f32_attention_args settings = {.scale = each->attention.scale,
                                      .softcap = each->attention.softcap};
  ptrdiff_t* offsets = for_each_entry(planning, batch, (ptrdiff_t)past.sizes[LENGTH]);
  if (each->inputs[KEY_LENGTHS] != NULL) {
    settings.key_lengths = find_lengths(planning, &shape, keys, tensors.key.sizes[LENGTH], offsets);
  }
  set_window(each, keys + shape.sizes[LENGTH], batch, offsets, &settings);
  tensors.output = new_heads_output(planning, &shape, query.rank == 3);
  emit_attention(planning, &tensors, settings);
}
