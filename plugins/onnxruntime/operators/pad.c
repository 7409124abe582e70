// Pad, as copies: one for the middle, and one for each piece of the borders.
#include "operators/operators.h"

enum { PADS = 1, FILL, AXES };

void read_pad(reader* from) {
  value* fill = input_at(from, FILL);
  if (fill == NULL) fill = add_float(from->graph, float_attribute(from, "value", 0));
  REQUIRE(!fill->is_constant || element_count(fill) == 1, "its constant_value is not one number");
  node* added = ADD_NODE(from, OP_PAD, input_at(from, 0), integers_at(from, "pads", PADS), fill,
                         setting_at(from, AXES));
  REQUIRE(added->inputs[PADS] != NULL, "it has no pads");
  added->pad_mode = (pad_mode)choice_attribute(
      from, "mode", (const char*[]){"constant", "edge", "reflect", "wrap", NULL});
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

// Neighbours in the output that come from evenly spaced elements of the input.
typedef struct {
  int64_t start, step, length;
} stretch;

// The one that begins at `at`, which counts from the input's first element and may lie outside it.
static stretch stretch_at(pad_mode mode, int64_t at, int64_t size) {
  if (at >= 0 && at < size) return (stretch){at, 1, size - at};
  if (mode == PAD_CONSTANT || mode == PAD_EDGE || size == 1) {
    return at < 0 ? (stretch){0, 0, -at} : (stretch){size - 1, 0, INT64_MAX};
  }
  const int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
  const int64_t phase = (at % period + period) % period;
  if (mode == PAD_WRAP || phase < size - 1) return (stretch){phase, 1, size - phase};
  return (stretch){period - phase, -1, period - phase};
}

// `from` and `to` agree in the axes before `axis`.
static void pad_from_axis(planner* planning, tensor from, tensor to, const int64_t* before,
                          size_t axis) {
  if (axis == to.rank) {
    emit_copy(planning, from, to);
    return;
  }
  const pad_mode mode = planning->node->pad_mode;
  const int64_t size = (int64_t)from.sizes[axis], padded = (int64_t)to.sizes[axis];
  for (int64_t done = 0; done < padded;) {
    const int64_t at = done - before[axis];
    const stretch piece = stretch_at(mode, at, size);
    const size_t length = (size_t)(piece.length < padded - done ? piece.length : padded - done);
    const tensor target = sliced(to, axis, (size_t)done, length);
    if (mode == PAD_CONSTANT && (at < 0 || at >= size)) {
      tensor fill = input_tensor(planning, FILL);
      REQUIRE(count_of(&fill) == 1, "its constant_value is not one number");
      fill.rank = 0;
      emit_copy(planning, broadcast_to(&fill, &target), target);
    } else {
      tensor source = sliced(from, axis, (size_t)piece.start, length);
      source.strides[axis] *= piece.step;
      pad_from_axis(planning, source, target, before, axis + 1);
    }
    done += (int64_t)length;
  }
}

void lower_pad(planner* planning, node* each) {
  enum { MOST_PADDING = 1 << 30 };
  tensor input = input_tensor(planning, 0), shape = input;
  const layout order = layout_of(&input);
  const integers pads = input_integers(planning, PADS), axes = input_integers(planning, AXES);
  const size_t count = each->inputs[AXES] != NULL ? axes.count : input.rank;
  REQUIRE(pads.count == 2 * count, "it has %zu pads for %zu axes", pads.count, count);
  int64_t before[KILN_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    const size_t axis = axes.count > 0 ? axis_in(axes.at[i], input.rank) : i;
    const int64_t first = pads.at[i], last = pads.at[count + i], size = (int64_t)input.sizes[axis];
    REQUIRE(first > -MOST_PADDING && first < MOST_PADDING && last > -MOST_PADDING &&
                last < MOST_PADDING && size + first + last >= 0,
            "its pads are out of range for shape %s", text_of(&input).text);
    // Negative pads cut first, and the borders repeat what is left.
    const int64_t cut = first < 0 ? -first : 0, kept = size - cut - (last < 0 ? -last : 0);
    input = sliced(input, axis, (size_t)cut, kept > 0 ? (size_t)kept : 0);
    before[axis] = first + cut;
    shape.sizes[axis] = (size_t)(size + first + last);
  }
  const tensor output = new_output(planning, &shape, order);
  if (count_of(&output) == 0) return;
  REQUIRE(each->pad_mode == PAD_CONSTANT || count_of(&input) > 0, "there is nothing to repeat");
  pad_from_axis(planning, input, output, before, 0);
}
