// Where on floats. It is here to mask attention's scores, which take it over where they can.
#include "operators/operators.h"

void read_where(reader* from) {
  node* added = ADD_NODE(from, OP_WHERE, input_at(from, 0), input_at(from, 1), input_at(from, 2));
  for (size_t i = 0; i < added->input_count; i++) {
    const size_t rank = added->inputs[i]->least_rank;
    if (rank > added->outputs[0]->least_rank) added->outputs[0]->least_rank = rank;
  }
}

static const void* row_of(const run_state* state, const tensor* of, size_t row) {
  tensor first = *of;
  for (size_t i = of->rank - 1; i-- > 0; row /= of->sizes[i]) {
    first.offset += (ptrdiff_t)(row % of->sizes[i]) * of->strides[i];
  }
  return address_of(state, &first);
}

static kiln_status run_where(const step* self, const run_state* state) {
  const tensor* inputs = self->inputs;
  const size_t last = inputs[0].rank - 1, length = inputs[0].sizes[last];
  const size_t rows = count_of(&inputs[0]) / length;
  const ptrdiff_t steps[] = {inputs[0].strides[last], inputs[1].strides[last],
                             inputs[2].strides[last]};
  float* output = address_of(state, &self->output);
  for (size_t row = 0; row < rows; row++) {
    const uint8_t* conditions = row_of(state, &inputs[0], row);
    const float *yes = row_of(state, &inputs[1], row), *no = row_of(state, &inputs[2], row);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)length; i++) {
      const float both[] = {no[i * steps[2]], yes[i * steps[1]]};  // no branch to mispredict
      *output++ = both[conditions[i * steps[0]] != 0];
    }
  }
  return KILN_OK;
}

void lower_where(planner* planning, node* each) {
  step added = {.run = run_where};
  tensor shape = {.rank = 0};
  for (size_t i = 0; i < each->input_count; i++) {
    added.inputs[i] = input_tensor(planning, i);
    shape = broadcast_shape(&shape, &added.inputs[i]);
  }
  added.output = new_output(planning, &shape, dense_layout());
  if (shape.rank == 0) append_axis(&shape, 1, 0);
  for (size_t i = 0; i < each->input_count; i++) {
    added.inputs[i] = broadcast_to(&added.inputs[i], &shape);
  }
  emit(planning, added);
}
