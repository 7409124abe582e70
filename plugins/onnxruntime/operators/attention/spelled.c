// Attention as exporters spell it out, once passes/recognise_attention.c has made it one node. Its
// operands broadcast as those of MatMul, Where and Add do.
#include <math.h>

#include "operators/attention/shared.h"

static tensor with_matrix(tensor batches, size_t rows, size_t columns) {
  batches.rank -= 2;
  append_axis(&batches, rows, 0);
  append_axis(&batches, columns, 0);
  return batches;
}

static size_t size_from_end(const tensor* of, size_t place) { return of->sizes[of->rank - place]; }

// The last four axes of one of the products that `shape` has before those.
static tensor last_axes(const tensor* of, const tensor* shape, size_t index) {
  if (of->storage == NULL) return *of;
  tensor part = {.storage = of->storage, .offset = of->offset};
  while (part.rank + of->rank < HEAD_AXES) append_axis(&part, 1, 0);
  const size_t outer = shape->rank > HEAD_AXES ? shape->rank - HEAD_AXES : 0;
  for (size_t i = outer; i < of->rank; i++) append_axis(&part, of->sizes[i], of->strides[i]);
  for (size_t i = outer; i-- > 0; index /= shape->sizes[i]) {
    part.offset += (ptrdiff_t)(index % shape->sizes[i]) * of->strides[i];
  }
  return part;
}

static kiln_status run_inversion(const step* self, const run_state* state) {
  const uint8_t* input = address_of(state, &self->inputs[0]);
  uint8_t* output = address_of(state, &self->output);
  const size_t count = count_of(&self->output);
  for (size_t i = 0; i < count; i++) output[i] = !input[i];
  return KILN_OK;
}

static tensor boolean_mask(planner* planning) {
  if (!planning->node->attention.inverts_mask) return input_tensor(planning, SPELLED_BOOLEAN_MASK);
  const tensor input = input_in_layout(planning, SPELLED_BOOLEAN_MASK, dense_layout());
  const tensor output = new_temporary_like(planning, &input);
  emit(planning, (step){.run = run_inversion, .inputs = {input}, .output = output});
  return output;
}

// Gives all the same leading axes, and turns the keys back. Returns the shape of the output.
static tensor broadcast_operands(planner* planning, attention_tensors* t) {
  const size_t size = size_from_end(&t->query, 1), keys = size_from_end(&t->value, 2);
  REQUIRE(size == size_from_end(&t->key, 2), "shapes %s and %s cannot be multiplied",
          text_of(&t->query).text, text_of(&t->key).text);
  const tensor rows = with_matrix(t->query, size_from_end(&t->query, 2), 1);
  const tensor columns = with_matrix(t->key, 1, size_from_end(&t->key, 1));
  tensor scores = broadcast_shape(&rows, &columns);
  scores = broadcast_shape(&scores, &t->boolean_mask);
  scores = broadcast_shape(&scores, &t->additive_mask);
  REQUIRE(size_from_end(&scores, 1) == keys, "shapes %s and %s cannot be multiplied",
          text_of(&scores).text, text_of(&t->value).text);
  const tensor batches = with_matrix(t->value, 1, 1);
  scores = broadcast_shape(&scores, &batches);

  if (size == 0) t->query = t->key = new_known(planning, &(tensor){.rank = 0}, dense_layout());
  const size_t queries = size_from_end(&scores, 2), value_size = size_from_end(&t->value, 1);
  const tensor query = with_matrix(scores, queries, size + (size == 0));
  const tensor key = with_matrix(scores, size + (size == 0), keys);
  const tensor values = with_matrix(scores, keys, value_size);
  t->query = broadcast_to(&t->query, &query);
  t->key = swapped(broadcast_to(&t->key, &key), key.rank - 2, key.rank - 1);
  t->value = broadcast_to(&t->value, &values);
  if (t->boolean_mask.storage != NULL) t->boolean_mask = broadcast_to(&t->boolean_mask, &scores);
  if (t->additive_mask.storage != NULL) t->additive_mask = broadcast_to(&t->additive_mask, &scores);
  return with_matrix(scores, queries, value_size);
}

void lower_spelled_attention(planner* planning, node* each) {
  attention_tensors all = {input_tensor(planning, SPELLED_QUERY),
                           input_tensor(planning, SPELLED_KEY),
                           input_tensor(planning, SPELLED_VALUE), boolean_mask(planning),
                           input_tensor(planning, SPELLED_ADDITIVE_MASK)};
  const tensor shape = broadcast_operands(planning, &all);
  // It lies as the queries do, so that joining its heads again moves nothing.
  layout order = with_innermost(layout_of(&all.query), shape.rank, shape.rank - 1);
  all.output = new_output(planning, &shape, order);
  // Softmax gives NaN for nothing but -INFINITY, but a product over no keys is 0.
  const kiln_f32_attention_args settings = {
      .scale = each->attention.scale,
      .masked_score = each->attention.masked_score,
      .empty_output = size_from_end(&all.value, 2) > 0 ? NAN : 0};
  const size_t outer = shape.rank > HEAD_AXES ? shape.rank - HEAD_AXES : 0;
  for (size_t i = 0; i < span_of(&shape, dense_layout(), 0, outer); i++) {
    const attention_tensors part = {
        last_axes(&all.query, &shape, i),         last_axes(&all.key, &shape, i),
        last_axes(&all.value, &shape, i),         last_axes(&all.boolean_mask, &shape, i),
        last_axes(&all.additive_mask, &shape, i), last_axes(&all.output, &shape, i)};
    emit_attention(planning, &part, settings);
  }
}
