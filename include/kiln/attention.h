// Scaled dot-product attention, and the rotary embedding of its queries and keys.
//
// The tensors here are [batch][heads][length][size], with four strides in that order, or NULL for
// a dense one. So [batch][length][heads][size], and the parts of a packed QKV, need no copy. An
// input may have any strides. An output's last stride must be 1.
#ifndef KILN_ATTENTION_H
#define KILN_ATTENTION_H

#include <kiln/shape.h>

// output = softmax(scores) * value, where the score of each query and key is, in this order:
//
//   scale * (query . key)
//   softcap * tanh(score / softcap)    if softcap is set
//   masked_score                       where boolean_mask is 0
//   score + additive_mask
//
// The softmax runs over the keys that a query sees: those below its entry's key length and, if
// `causal`, not after its own position. Keys and values from the key length on are never read, so a
// cache is a tensor of `keys` places, of which key_lengths are filled. Any other value must be
// finite even if it is masked, since its weight of 0 may be multiplied with it.
//
// The workspace does not grow with the lengths. A size of 0 in batch, heads or queries is a no-op.
typedef struct {
  size_t size;
  size_t batch, heads, queries, keys, head_size;
  size_t key_heads;    // of key and value, each for heads / key_heads heads in a row; 0 means heads
  size_t value_size;   // 0 means head_size
  const float* query;  // [batch][heads][queries][head_size]
  const float* key;    // [batch][key_heads][keys][head_size]
  const float* value;  // [batch][key_heads][keys][value_size]
  float* output;       // [batch][heads][queries][value_size]; it overlaps no input
  const ptrdiff_t *query_strides, *key_strides, *value_strides, *output_strides;
  float scale;    // finite; 0 means 1 / sqrt(head_size)
  float softcap;  // finite, and not negative

  // Both are optional, and are broadcast to [batch][heads][queries][keys] as in NumPy.
  const uint8_t* boolean_mask;
  const float* additive_mask;
  kiln_shape boolean_mask_shape, additive_mask_shape;
  float masked_score;  // 0 means -INFINITY
  float empty_output;  // for a query that sees no key, or only scores of -INFINITY

  const size_t* key_lengths;  // one for each entry of the batch, up to `keys`; NULL means `keys`
  bool causal;
  // These two need `causal`. Query i of entry b is at position query_offsets[b] + i among the keys.
  // With NULL the queries are the last positions: the offset is the key length less `queries`.
  const ptrdiff_t* query_offsets;
  size_t window;  // a query sees at most so many positions, which end with its own; 0 is no limit

  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_f32_attention_args;

// Reads no tensor, key length or offset.
KILN_API kiln_status kiln_f32_attention_workspace_size(const kiln_table* table,
                                                       const kiln_f32_attention_args* args,
                                                       size_t* bytes);
KILN_API kiln_status kiln_f32_attention(const kiln_table* table,
                                        const kiln_f32_attention_args* args);

// Turns pairs of each head's values by the angles of its token's position, as ONNX's
// RotaryEmbedding does: (x, y) becomes (x * cos - y * sin, x * sin + y * cos).
typedef struct {
  size_t size;
  size_t batch, heads, length, head_size;
  size_t rotary_size;  // even: so many of a head's values turn, the rest are copied; 0 means all
  bool interleaved;    // pair i is values 2 * i and 2 * i + 1, and not i and rotary_size / 2 + i
  const float* input;  // its last stride must be 1 too
  float* output;       // may be the same tensor as input
  const ptrdiff_t *input_strides, *output_strides;
  const float *cos, *sin;  // [positions][rotary_size / 2]
  size_t positions;
  // [batch][length], each below `positions`. With NULL, token i is at first_position + i.
  const int64_t* position_ids;
  size_t first_position;
  const kiln_threads* threads;
} kiln_f32_rotary_args;

KILN_API kiln_status kiln_f32_rotary(const kiln_table* table, const kiln_f32_rotary_args* args);

#endif  // KILN_ATTENTION_H
