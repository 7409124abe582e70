// The arithmetic of shapes. Exporters put it between layers for every dynamic size, and would cut a
// region there. It is done while planning, and costs a run nothing.
#include "operators/operators.h"

void read_shape(reader* from) {
  node* added = ADD_NODE(from, OP_SHAPE, input_at(from, 0));
  REQUIRE(!is_integer(added->inputs[0]), "its input is made of integers");
  added->axis = integer_attribute(from, "start", 0);
  added->end_axis = integer_attribute(from, "end", KILN_MAX_RANK);
}

static size_t clamped_axis(int64_t axis, size_t rank) {
  if (axis < 0) axis += (int64_t)rank;
  return axis<0 ? 0 : axis>(int64_t) rank ? rank : (size_t)axis;
}

static int64_t* new_integers(planner* planning, const tensor* shape) {
  return new_output(planning, shape, dense_layout()).storage->known;
}

void lower_shape(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const size_t first = clamped_axis(each->axis, input.rank);
  const size_t end = clamped_axis(each->end_axis, input.rank);
  int64_t* sizes =
      new_integers(planning, &(tensor){.rank = 1, .sizes = {end > first ? end - first : 0}});
  for (size_t i = first; i < end; i++) sizes[i - first] = (int64_t)input.sizes[i];
}

void read_cast(reader* from) {
  const node* added = ADD_NODE(from, OP_CAST, input_at(from, 0));
  REQUIRE(is_integer(added->inputs[0]) && is_integer(from->outputs[0]),
          "it is not from one integer type to another");
  ignore_cast_attributes(from);
}

// The output's type says what `to` is, and the others are for floats of eight bits.
void ignore_cast_attributes(reader* from) {
  ignore_attribute(from, "to");
  ignore_attribute(from, "saturate");
  ignore_attribute(from, "round_mode");
}

static int64_t wrapped(uint64_t bits, const value* output) {
  return output->type == TYPE_INT32 ? (int32_t)bits : (int64_t)bits;
}

void lower_cast(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const integers from = input_integers(planning, 0);
  int64_t* to = new_integers(planning, &input);
  for (size_t i = 0; i < from.count; i++) to[i] = wrapped((uint64_t)from.at[i], each->outputs[0]);
}

static uint64_t calculate(kiln_binary_op op, int64_t a, int64_t b) {
  switch (op) {
    case KILN_ADD:
      return (uint64_t)a + (uint64_t)b;
    case KILN_SUBTRACT:
      return (uint64_t)a - (uint64_t)b;
    case KILN_MULTIPLY:
      return (uint64_t)a * (uint64_t)b;
    default:
      REQUIRE(b != 0, "it divides an integer by 0");
      return b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
  }
}

void lower_integer_binary(planner* planning, node* each) {
  const tensor a = input_tensor(planning, 0), b = input_tensor(planning, 1);
  const tensor shape = broadcast_shape(&a, &b);
  const int64_t* left = known_elements(planning, broadcast_to(&a, &shape));
  const int64_t* right = known_elements(planning, broadcast_to(&b, &shape));
  int64_t* results = new_integers(planning, &shape);
  for (size_t i = 0; i < count_of(&shape); i++) {
    results[i] = wrapped(calculate(each->binary, left[i], right[i]), each->outputs[0]);
  }
}
