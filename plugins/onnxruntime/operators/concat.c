// Concat. Wherever it can, the node that makes a part writes it straight into the whole.
#include "operators/operators.h"

void read_concat(reader* from) {
  node* added = add_read_node(from, OP_CONCAT, from->input_count, from->inputs);
  added->axis = integer_attribute(from, "axis", 0);
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

// It lies as its largest part does. An empty part may have any shape, as in ONNX Runtime.
static tensor joined_shape(planner* planning, const node* each, size_t* axis) {
  tensor whole = input_tensor(planning, 0);
  for (size_t i = 1; i < each->input_count; i++) {
    const tensor part = input_tensor(planning, i);
    if (count_of(&part) > count_of(&whole)) whole = part;
  }
  const tensor largest = whole;
  *axis = axis_in(each->axis, whole.rank);
  whole.sizes[*axis] = 0;
  for (size_t i = 0; i < each->input_count; i++) {
    const tensor part = input_tensor(planning, i);
    const tensor expected = sliced(largest, *axis, 0, part.sizes[*axis]);
    if (same_sizes(&part, &expected)) {
      whole.sizes[*axis] += part.sizes[*axis];
    } else {
      REQUIRE(count_of(&part) == 0, "shapes %s and %s cannot be joined along axis %zu",
              text_of(&largest).text, text_of(&part).text, *axis);
    }
  }
  make_dense(&whole, layout_of(&largest));
  return whole;
}

static bool is_same_view(const tensor* a, const tensor* b) {
  return a->storage == b->storage && a->offset == b->offset && same_sizes(a, b) &&
         same_strides(a, b);
}

// Whether the parts from `first` on are all of `made`, in order: it alone, or what Split cut it to.
static bool parts_make_up(planner* planning, size_t first, size_t axis, const tensor* made) {
  if (axis >= made->rank) return false;
  size_t start = 0;
  for (size_t i = first; i < planning->node->input_count && start < made->sizes[axis]; i++) {
    const tensor part = input_tensor(planning, i);
    const tensor expected = sliced(*made, axis, start, part.sizes[axis]);
    if (!is_same_view(&part, &expected)) return false;
    start += part.sizes[axis];
  }
  return start > 0 && start == made->sizes[axis];
}

static void find_home(planner* planning, size_t index, size_t axis, size_t start) {
  const value* maker = input_tensor(planning, index).storage->made_for;
  if (maker == NULL) return;
  home* belongs = &planning->homes[maker->index];
  // A Concat within a Concat along another axis would leave gaps along two axes.
  const bool crosses = belongs->shape.rank > 0 && belongs->joined_axis != axis;
  if (belongs->whole == NULL && !crosses &&
      parts_make_up(planning, index, axis, &planning->values[maker->index].tensor)) {
    belongs->whole = planning->node->outputs[0];
    belongs->axis = axis;
    belongs->start = start;
  }
}

void lower_concat(planner* planning, node* each) {
  size_t axis, start = 0;
  const tensor shape = joined_shape(planning, each, &axis);
  const tensor whole = new_output(planning, &shape, layout_of(&shape));
  const bool finds_homes = planning->is_rehearsal && !is_integer(each->outputs[0]);
  if (finds_homes) {
    planning->homes[each->outputs[0]->index] = (home){.shape = shape, .joined_axis = axis};
  }
  for (size_t i = 0; i < each->input_count; i++) {
    const tensor part = input_tensor(planning, i);
    if (count_of(&part) == 0) continue;
    if (finds_homes) find_home(planning, i, axis, start);
    const tensor place = sliced(whole, axis, start, part.sizes[axis]);
    if (!is_same_view(&part, &place)) emit_copy(planning, part, place);
    start += part.sizes[axis];
  }
}
