// RotaryEmbedding, as ONNX and com.microsoft define it.
#include <inttypes.h>

#include "operators/attention/shared.h"

enum { INPUT, COS, SIN, POSITIONS };

// The variant says whether it is Microsoft's, whose positions come second.
void read_rotary(reader* from) {
  const size_t cos = from->variant ? 2 : 1;
  node* added = ADD_NODE(from, OP_ROTARY, input_at(from, 0), input_at(from, cos),
                         input_at(from, cos + 1), setting_at(from, from->variant ? 1 : 3));
  added->attention.is_microsofts = from->variant;
  added->attention.heads = count_attribute(from, "num_heads");
  added->attention.rotary_size = count_attribute(from, "rotary_embedding_dim");
  added->attention.interleaved = integer_attribute(from, "interleaved", 0) != 0;
  REQUIRE(integer_attribute(from, "is_packed_batching", 0) == 0, "its batch is packed");
  REQUIRE(float_attribute(from, "scale", 1) == 1, "it has a scale");
  added->outputs[0]->least_rank = added->inputs[INPUT]->least_rank;
}

static kiln_status run_rotary(const step* self, const run_state* state) {
  const tensor *input = &self->inputs[INPUT], *cos = &self->inputs[COS];
  return kiln_f32_rotary(
      NULL, &(kiln_f32_rotary_args){.size = sizeof(kiln_f32_rotary_args),
                                    .batch = input->sizes[BATCH],
                                    .heads = input->sizes[HEADS],
                                    .length = input->sizes[LENGTH],
                                    .head_size = input->sizes[SIZE],
                                    .rotary_size = self->rotary.size,
                                    .interleaved = self->rotary.interleaved,
                                    .input = address_of(state, input),
                                    .output = address_of(state, &self->output),
                                    .input_strides = input->strides,
                                    .output_strides = self->output.strides,
                                    .cos = address_of(state, cos),
                                    .sin = address_of(state, &self->inputs[SIN]),
                                    .positions = span_of(cos, dense_layout(), 0, cos->rank - 1),
                                    .position_ids = address_of(state, &self->inputs[POSITIONS]),
                                    .threads = state->threads});
}

void emit_rotary(planner* planning, tensor input, const rotation* turn, tensor output) {
  const tensor* cos = &turn->cos;
  REQUIRE(cos->rank >= 2 && same_sizes(cos, &turn->sin) && turn->size > 0 &&
              cos->sizes[cos->rank - 1] >= turn->size / 2,
          "the cosines have shape %s and the sines %s, but %zu values of a head turn",
          text_of(cos).text, text_of(&turn->sin).text, turn->size);
  if (input.strides[SIZE] != 1) input = in_layout(planning, input, dense_layout());
  emit(planning, (step){.run = run_rotary,
                        .inputs = {input, in_layout(planning, turn->cos, dense_layout()),
                                   in_layout(planning, turn->sin, dense_layout()),
                                   in_layout(planning, turn->positions, dense_layout())},
                        .output = output,
                        .rotary = {turn->size, turn->interleaved}});
}

static tensor tokens_of(const tensor* heads) {
  return (tensor){.rank = 2, .sizes = {heads->sizes[BATCH], heads->sizes[LENGTH]}};
}

tensor positions_from(planner* planning, const tensor* heads, const ptrdiff_t* firsts) {
  const tensor shape = tokens_of(heads), positions = new_known_integers(planning, &shape);
  int64_t* next = positions.storage->known;
  for (size_t entry = 0; entry < shape.sizes[0]; entry++) {
    for (size_t i = 0; i < shape.sizes[1]; i++) *next++ = (int64_t)firsts[entry] + (int64_t)i;
  }
  return positions;
}

// Without positions, the tables have a row for each token. Microsoft's may give only the first.
static void find_positions(planner* planning, const tensor* input, rotation* turn) {
  const tensor given = input_tensor(planning, POSITIONS);
  tensor shape = tokens_of(input);
  ptrdiff_t* firsts = for_each_entry(planning, shape.sizes[0], 0);
  if (given.storage == NULL) {
    for (size_t i = 0; i < shape.sizes[0]; i++) firsts[i] = (ptrdiff_t)(i * shape.sizes[1]);
    append_axis(&shape, turn->size / 2, 0);
    turn->cos = broadcast_to(&turn->cos, &shape);
    turn->sin = broadcast_to(&turn->sin, &shape);
  } else if (planning->node->attention.is_microsofts && given.rank < 2 && count_of(&given) == 1) {
    const int64_t first = input_integers(planning, POSITIONS).at[0];
    REQUIRE(first >= 0 && first <= INT32_MAX, "the first position is %" PRId64, first);
    for (size_t i = 0; i < shape.sizes[0]; i++) firsts[i] = (ptrdiff_t)first;
  } else {
    turn->positions = broadcast_to(&given, &shape);
    return;
  }
  turn->positions = positions_from(planning, input, firsts);
}

void lower_rotary(planner* planning, node* each) {
  const tensor given = input_tensor(planning, INPUT);
  rotation turn = {.cos = input_tensor(planning, COS),
                   .sin = input_tensor(planning, SIN),
                   .interleaved = each->attention.interleaved};
  const size_t columns = turn.cos.rank > 0 ? turn.cos.sizes[turn.cos.rank - 1] : 0;
  size_t heads = each->attention.heads;
  if (heads == 0 && columns > 0) heads = given.sizes[2] / (2 * columns);
  const tensor input = split_heads(given, heads, "input");
  turn.size = each->attention.rotary_size != 0 ? each->attention.rotary_size : input.sizes[SIZE];
  REQUIRE(2 * columns == turn.size ||
              (each->attention.is_microsofts && 2 * columns == input.sizes[SIZE]),
          "the cosines have shape %s, but %zu values of a head turn", text_of(&turn.cos).text,
          turn.size);
  find_positions(planning, &input, &turn);
  emit_rotary(planning, input, &turn, new_heads_output(planning, &input, given.rank == 3));
}
