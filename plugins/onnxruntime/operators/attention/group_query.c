// GroupQueryAttention of com.microsoft: causal attention over a cache, with rotary embedding.
#include <inttypes.h>

#include "operators/attention/shared.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_POSITIONS, TOTAL, COS, SIN, POSITIONS, BIAS };

void read_group_query_attention(reader* from) {
  static const char* const unquantised[] = {"NONE", NULL};
  node* added = add_attention(from, OP_GROUP_QUERY_ATTENTION, BIAS + 1);
  REQUIRE(setting_at(from, LAST_POSITIONS) && setting_at(from, TOTAL), "it lacks its lengths");
  REQUIRE(!input_at(from, KEY) == !input_at(from, VALUE) &&
              !input_at(from, PAST_KEY) == !input_at(from, PAST_VALUE),
          "it has keys without values");
  added->attention.heads = count_attribute(from, "num_heads");
  added->attention.key_heads = count_attribute(from, "kv_num_heads");
  added->attention.softcap = softcap_attribute(from);
  added->attention.interleaved = integer_attribute(from, "rotary_interleaved", 0) == 1;
  added->attention.turns = integer_attribute(from, "do_rotary", 0) == 1;
  REQUIRE(!added->attention.turns || (input_at(from, COS) && input_at(from, SIN)),
          "it lacks its cosines or sines");
  REQUIRE(!added->attention.turns || !input_at(from, POSITIONS), "it has position_ids");
  const int64_t window = integer_attribute(from, "local_window_size", -1);
  REQUIRE(window == -1 || window > 0, "its local_window_size is %" PRId64, window);
  added->attention.keys_before = window > 0 ? window - 1 : -1;
  REQUIRE(integer_attribute(from, "causal", 1) == 1, "it is not causal");
  REQUIRE(integer_attribute(from, "smooth_softmax", 0) != 1, "its softmax is smoothed");
  REQUIRE(integer_attribute(from, "sliding_window_cache", 0) == 0, "its cache slides");
  REQUIRE(integer_attribute(from, "qk_output", 0) == 0, "its scores are asked for");
  choice_attribute(from, "k_quant_type", unquantised);
  choice_attribute(from, "v_quant_type", unquantised);
  ignore_attribute(from, "qk_norm_epsilon");
  added->outputs[0]->least_rank = 3;
}

// With no key or value, the query holds the heads of all three.
static attention_tensors split_inputs(planner* planning, const node* each) {
  const size_t heads = each->attention.heads, key_heads = each->attention.key_heads;
  const tensor query = input_tensor(planning, QUERY);
  REQUIRE(query.rank == 3, "the query has shape %s, but must have 3 axes", text_of(&query).text);
  if (each->inputs[KEY] != NULL) {
    return (attention_tensors){split_heads(query, heads, "query"),
                               split_heads(input_tensor(planning, KEY), key_heads, "key"),
                               split_heads(input_tensor(planning, VALUE), key_heads, "value")};
  }
  const tensor all = split_heads(query, heads + 2 * key_heads, "packed query");
  return (attention_tensors){sliced(all, HEADS, 0, heads), sliced(all, HEADS, heads, key_heads),
                             sliced(all, HEADS, heads + key_heads, key_heads)};
}

typedef struct {
  size_t capacity;
  size_t* lengths;     // of each entry's keys, with the new ones
  ptrdiff_t* offsets;  // the position of its first query
  ptrdiff_t* kept;     // the keys that it has from the past
} cache_places;

// A first prompt starts at 0, and may end with padding. Later queries are the last of their entry.
static cache_places find_places(planner* planning, const attention_tensors* tensors) {
  const size_t batch = tensors->query.sizes[BATCH], fresh = tensors->key.sizes[LENGTH];
  const int64_t queries = (int64_t)tensors->query.sizes[LENGTH];
  REQUIRE(fresh == (size_t)queries || fresh == 0, "there are %" PRId64 " queries, but %zu new keys",
          queries, fresh);
  const integers lasts = input_integers(planning, LAST_POSITIONS);
  const integers total = input_integers(planning, TOTAL);
  REQUIRE(lasts.count == batch, "seqlens_k has %zu elements, for a batch of %zu", lasts.count,
          batch);
  REQUIRE(total.count == 1 && total.at[0] >= queries,
          "total_sequence_length must be one number, and at least the %" PRId64 " queries",
          queries);
  const size_t past = input_tensor(planning, PAST_KEY).sizes[LENGTH];
  const cache_places places = {(size_t)total.at[0] > past ? (size_t)total.at[0] : past,
                               TAKE(&planning->plan->memory, size_t, batch),
                               for_each_entry(planning, batch, 0),
                               for_each_entry(planning, batch, 0)};
  const bool is_first = total.at[0] == queries;
  for (size_t i = 0; i < batch; i++) {
    const int64_t length = lasts.at[i] + 1, least = is_first ? 0 : queries;
    REQUIRE(length >= least && (size_t)length <= places.capacity,
            "seqlens_k[%zu] is %" PRId64 "; it must be from %" PRId64 " to %zu", i, lasts.at[i],
            least - 1, places.capacity - 1);
    places.lengths[i] = (size_t)length;
    places.offsets[i] = is_first ? 0 : (ptrdiff_t)(length - queries);
    places.kept[i] = fresh == 0 ? (ptrdiff_t)length : places.offsets[i];
  }
  return places;
}

static tensor turned(planner* planning, tensor heads, const ptrdiff_t* offsets) {
  const tensor cos = input_tensor(planning, COS);
  const rotation turn = {cos, input_tensor(planning, SIN),
                         positions_from(planning, &heads, offsets), 2 * cos.sizes[1],
                         planning->node->attention.interleaved};
  const tensor output = new_temporary(planning, &heads, dense_layout());
  emit_rotary(planning, heads, &turn, output);
  return output;
}

void lower_group_query_attention(planner* planning, node* each) {
  attention_tensors tensors = split_inputs(planning, each);
  const tensor shape = attended_shape(&tensors);
  const cache_places places = find_places(planning, &tensors);
  if (each->attention.turns) {
    tensors.query = turned(planning, tensors.query, places.offsets);
    tensors.key = turned(planning, tensors.key, places.offsets);
  }
  tensors.key = emit_cache(planning, PRESENT_KEY, input_tensor(planning, PAST_KEY), tensors.key,
                           places.kept, places.capacity);
  tensors.value = emit_cache(planning, PRESENT_VALUE, input_tensor(planning, PAST_VALUE),
                             tensors.value, places.kept, places.capacity);
  tensors.additive_mask = input_tensor(planning, BIAS);
  if (each->inputs[BIAS] != NULL) keep_masked_keys(&tensors);
  tensors.output = new_heads_output(planning, &shape, true);
  const size_t before = (size_t)each->attention.keys_before;
  emit_attention(planning, &tensors,
                 (kiln_f32_attention_args){.scale = each->attention.scale,
                                           .softcap = each->attention.softcap,
                                           .key_lengths = places.lengths,
                                           .causal = true,
                                           .query_offsets = places.offsets,
                                           .window = before < places.capacity ? before + 1 : 0});
}
