// Slice, Split, and Gather with one index. All are views.
#include <inttypes.h>

#include "operators/operators.h"

enum { STARTS = 1, ENDS, AXES, STEPS };

void read_slice(reader* from) {
  node* added = ADD_NODE(from, OP_SLICE, input_at(from, 0), integers_at(from, "starts", STARTS),
                         integers_at(from, "ends", ENDS), integers_at(from, "axes", AXES),
                         setting_at(from, STEPS));
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

static int64_t clamped(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
  if (index < 0) index += size;
  return index < lowest ? lowest : index > highest ? highest : index;
}

static tensor slice_axis(tensor view, size_t axis, int64_t start, int64_t end, int64_t by) {
  const int64_t size = (int64_t)view.sizes[axis];
  if (size == 0) return view;
  const bool is_forward = by > 0;
  // ONNX Runtime reads the largest integer as "to the end" in either direction.
  if (!is_forward && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;
  start = clamped(start, size, 0, is_forward ? size : size - 1);
  end = clamped(end, size, is_forward ? 0 : -1, is_forward ? size : size - 1);
  const int64_t distance = is_forward ? end - start : start - end;
  const int64_t stride = by > size || by < -size ? size : is_forward ? by : -by;
  view =
      sliced(view, axis, (size_t)start, distance > 0 ? (size_t)((distance - 1) / stride + 1) : 0);
  if (view.sizes[axis] > 1) view.strides[axis] *= by;
  return view;
}

void lower_slice(planner* planning, node* each) {
  (void)each;
  const integers starts = input_integers(planning, STARTS), ends = input_integers(planning, ENDS);
  const integers axes = input_integers(planning, AXES), steps = input_integers(planning, STEPS);
  REQUIRE(ends.count == starts.count && (axes.count == 0 || axes.count == starts.count) &&
              (steps.count == 0 || steps.count == starts.count),
          "its starts, ends, axes and steps differ in number");
  tensor view = input_tensor(planning, 0);
  for (size_t i = 0; i < starts.count; i++) {
    const int64_t by = steps.count > 0 ? steps.at[i] : 1;
    REQUIRE(by != 0, "a step is 0");
    view = slice_axis(view, axis_in(axes.count > 0 ? axes.at[i] : (int64_t)i, view.rank),
                      starts.at[i], ends.at[i], by);
  }
  set_output_view(planning, 0, view);
}

void read_split(reader* from) {
  node* added = ADD_NODE(from, OP_SPLIT, input_at(from, 0), integers_at(from, "split", 1));
  added->axis = integer_attribute(from, "axis", 0);
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
  const int64_t parts = integer_attribute(from, "num_outputs", 0);
  REQUIRE(parts == 0 || parts == (int64_t)from->output_count, "its num_outputs is wrong");
  added->last_part_may_be_short = parts > 0;
}

void lower_split(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const size_t axis = axis_in(each->axis, input.rank), size = input.sizes[axis];
  const size_t parts = each->output_count, even = (size + parts - 1) / parts;
  const integers lengths = input_integers(planning, 1);
  REQUIRE(lengths.count == 0 || lengths.count == parts, "it has %zu lengths for %zu outputs",
          lengths.count, parts);
  size_t start = 0;
  for (size_t i = 0; i < parts; i++) {
    const bool is_last = i + 1 == parts;
    const size_t length = lengths.count > 0                         ? (size_t)lengths.at[i]
                          : is_last && each->last_part_may_be_short ? size - start
                                                                    : even;
    REQUIRE(is_last ? length == size - start : length <= size - start,
            "its parts do not add up to axis %zu of shape %s", axis, text_of(&input).text);
    set_output_view(planning, i, sliced(input, axis, start, length));
    start += length;
  }
}

void read_gather(reader* from) {
  const value* indices = input_at(from, 1);
  REQUIRE(
      indices != NULL && indices->is_constant && element_count(indices) == 1 && indices->rank <= 1,
      "its indices are not one constant");
  ADD_NODE(from, OP_GATHER, input_at(from, 0), input_at(from, 1))->axis =
      integer_attribute(from, "axis", 0);
}

void lower_gather(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const size_t axis = axis_in(each->axis, input.rank);
  const int64_t index = input_integers(planning, 1).at[0], size = (int64_t)input.sizes[axis];
  REQUIRE(index >= -size && index < size, "index %" PRId64 " is outside axis %zu of shape %s",
          index, axis, text_of(&input).text);
  tensor view = sliced(input, axis, (size_t)(index < 0 ? index + size : index), 1);
  if (each->inputs[1]->rank == 0) {
    for (size_t i = axis; i + 1 < view.rank; i++) view = swapped(view, i, i + 1);
    view.rank--;
  }
  set_output_view(planning, 0, view);
}
