// What the operators of attention share. Their tensors are [batch][heads][length][size].
#ifndef KILN_ORT_OPERATORS_ATTENTION_SHARED_H
#define KILN_ORT_OPERATORS_ATTENTION_SHARED_H

#include "operators/operators.h"

enum { BATCH, HEADS, LENGTH, SIZE, HEAD_AXES };
enum { PRESENT_KEY = 1, PRESENT_VALUE };  // the outputs after the first

typedef struct {
  tensor query, key, value, boolean_mask, additive_mask, output;  // a mask may be absent
} attention_tensors;

// Adds a node with the first `input_count` inputs, which must be all that it has, and its scale.
node* add_attention(reader* from, operation op, size_t input_count);
size_t count_attribute(reader* from, const char* name);  // 0 if absent
float softcap_attribute(reader* from);

// A view of [batch][length][heads * size]. One that has four axes stays as it is.
tensor split_heads(tensor joined, size_t heads, const char* name);

// Room for the node's first output, with the sizes of `shape`. If `is_joined`, what the next nodes
// see is [batch][length][heads * size].
tensor new_heads_output(planner* planning, const tensor* shape, bool is_joined);

// A cache of `capacity` places, which in entry b holds kept[b] places of `past`, then `fresh`, then
// zeros. It is the node's output `index`, if the node has that.
tensor emit_cache(planner* planning, size_t index, tensor past, tensor fresh, const ptrdiff_t* kept,
                  size_t capacity);

// The same for all of `past`, which may be absent.
tensor emit_growing_cache(planner* planning, size_t index, tensor past, tensor fresh);

// `number` for each entry of the batch, in memory that lasts as long as the plan.
ptrdiff_t* for_each_entry(planner* planning, size_t batch, ptrdiff_t number);

// The sizes of the output. Fails unless the query, the key and the value fit together.
tensor attended_shape(const attention_tensors* tensors);

// Drops the keys and values that lie beyond the end of the one mask.
void keep_masked_keys(attention_tensors* tensors);

// `settings` holds all but the tensors and their sizes.
void emit_attention(planner* planning, const attention_tensors* tensors,
                    kiln_f32_attention_args settings);

// `cos` and `sin` have a row for each position, and `positions` is [batch][length].
typedef struct {
  tensor cos, sin, positions;
  size_t size;
  bool interleaved;
} rotation;
void emit_rotary(planner* planning, tensor input, const rotation* turn, tensor output);

// Positions that count up from firsts[b] in entry b.
tensor positions_from(planner* planning, const tensor* heads, const ptrdiff_t* firsts);

#endif  // KILN_ORT_OPERATORS_ATTENTION_SHARED_H
