// The operators that give the same elements another shape or order. All are views, but for a
// Reshape that merges axes which do not lie together.
#include <inttypes.h>
#include <stdlib.h>

#include "operators/operators.h"

void read_reshape(reader* from) {
  REQUIRE(input_at(from, 1) != NULL, "it has no shape");
  node* added = ADD_NODE(from, OP_RESHAPE, input_at(from, 0), setting_at(from, 1));
  added->allow_zero = integer_attribute(from, "allowzero", 0) != 0;
  const int64_t rank = element_count(added->inputs[1]);
  REQUIRE(rank <= KILN_MAX_RANK, "its output has more than %d axes", KILN_MAX_RANK);
  added->outputs[0]->least_rank = rank > 0 ? (size_t)rank : 0;
}

// A chain of no activations.
void read_identity(reader* from) {
  node* added = ADD_NODE(from, OP_ACTIVATE, input_at(from, 0));
  added->outputs[0]->least_rank = added->inputs[0]->least_rank;
}

void read_flatten(reader* from) {
  ADD_NODE(from, OP_FLATTEN, input_at(from, 0))->axis = integer_attribute(from, "axis", 1);
}

void read_squeeze(reader* from) {
  ADD_NODE(from, (operation)from->variant, input_at(from, 0), integers_at(from, "axes", 1));
}

void read_expand(reader* from) {
  ADD_NODE(from, OP_EXPAND, input_at(from, 0), setting_at(from, 1));
}

void read_transpose(reader* from) {
  value* order = integers_attribute(from, "perm");
  node* added = ADD_NODE(from, OP_TRANSPOSE, input_at(from, 0), order);
  if (order != NULL) added->outputs[0]->least_rank = (size_t)element_count(order);
}

// A run of axes of one shape that holds the same elements as a run of the other's:
//
//   from  [2][3 4][20]     three groups. A group is a view if its axes in `from` lie one
//   to    [2][12][4 5]     within the other, as 3 and 4 do with strides of 4s and s.
typedef struct {
  size_t from_first, from_end, to_first, to_end;
  ptrdiff_t stride;  // of its innermost axis
  bool lies_together;
} axis_group;

static size_t group_axes(const tensor* from, const tensor* to, axis_group* groups) {
  size_t count = 0, i = 0, j = 0;
  while (i < from->rank || j < to->rank) {
    axis_group group = {.from_first = i, .to_first = j, .stride = 1, .lies_together = true};
    size_t from_count = 1, to_count = 1;
    do {
      if (i < from->rank && (from_count <= to_count || j == to->rank)) {
        const ptrdiff_t size = (ptrdiff_t)from->sizes[i], stride = from->strides[i];
        if (size > 1 && from_count > 1) group.lies_together &= group.stride == size * stride;
        if (size > 1) group.stride = stride;
        from_count *= from->sizes[i++];
      } else {
        to_count *= to->sizes[j++];
      }
    } while ((from_count != to_count || from_count == 1) && (i < from->rank || j < to->rank));
    group.from_end = i;
    group.to_end = j;
    groups[count++] = group;
  }
  return count;
}

static size_t least_stride(const tensor* of, const axis_group* group) {
  size_t least = SIZE_MAX;
  for (size_t i = group->from_first; i < group->from_end; i++) {
    const size_t stride = (size_t)llabs(of->strides[i]);
    if (of->sizes[i] > 1 && stride > 0 && stride < least) least = stride;
  }
  return least;
}

// A layout in which each group lies together, and the groups keep their present order. So a
// shuffle of channels stays NHWC.
static layout gathering_layout(const tensor* of, axis_group* groups, size_t count) {
  layout order = {.row_axes = 0};
  bool is_taken[2 * KILN_MAX_RANK] = {false};
  for (size_t place = 0; place < of->rank;) {
    size_t outer = count;
    for (size_t g = 0; g < count; g++) {
      if (is_taken[g]) continue;
      if (outer == count || least_stride(of, &groups[g]) > least_stride(of, &groups[outer])) {
        outer = g;
      }
    }
    is_taken[outer] = true;
    for (size_t i = groups[outer].from_first; i < groups[outer].from_end; i++) {
      order.axes[place++] = i;
    }
  }
  return order;
}

static tensor reshaped(planner* planning, tensor from, tensor to) {
  make_dense(&to, dense_layout());
  REQUIRE(count_of(&to) == count_of(&from), "shape %s cannot become %s", text_of(&from).text,
          text_of(&to).text);
  axis_group groups[2 * KILN_MAX_RANK];
  const size_t count = count_of(&from) > 0 ? group_axes(&from, &to, groups) : 0;
  for (size_t g = 0; g < count; g++) {
    if (!groups[g].lies_together) {
      return reshaped(planning, in_layout(planning, from, gathering_layout(&from, groups, count)),
                      to);
    }
    ptrdiff_t stride = groups[g].stride;
    for (size_t j = groups[g].to_end; j-- > groups[g].to_first;) {
      to.strides[j] = stride;
      stride *= (ptrdiff_t)to.sizes[j];
    }
  }
  to.storage = from.storage;
  to.offset = from.offset;
  return to;
}

void lower_reshape(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const integers sizes = input_integers(planning, 1);
  tensor shape = {.rank = 0};
  size_t* inferred = NULL;
  for (size_t i = 0; i < sizes.count; i++) {
    const bool is_kept = sizes.at[i] == 0 && !each->allow_zero;
    REQUIRE(is_kept ? i < input.rank : sizes.at[i] >= (inferred == NULL ? -1 : 0),
            "size %zu of the new shape cannot be %" PRId64, i, sizes.at[i]);
    append_axis(&shape, is_kept ? input.sizes[i] : sizes.at[i] < 0 ? 1 : (size_t)sizes.at[i], 0);
    if (sizes.at[i] < 0) inferred = &shape.sizes[i];
  }
  make_dense(&shape, dense_layout());
  if (inferred != NULL) {
    // Sizes of 0 that both shapes have say nothing about the one that is missing.
    const bool skips_zeros = count_of(&shape) == 0;
    size_t given = 1, wanted = 1;
    for (size_t i = 0; i < shape.rank; i++) given *= shape.sizes[i] > 0 ? shape.sizes[i] : 1;
    for (size_t i = 0; i < input.rank; i++) {
      wanted *= input.sizes[i] == 0 && skips_zeros ? 1 : input.sizes[i];
    }
    *inferred = wanted / given;
  }
  set_output_view(planning, 0, reshaped(planning, input, shape));
}

void lower_flatten(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const size_t axis =
      each->axis == (int64_t)input.rank ? input.rank : axis_in(each->axis, input.rank);
  const tensor shape = {.rank = 2,
                        .sizes = {span_of(&input, dense_layout(), 0, axis),
                                  span_of(&input, dense_layout(), axis, input.rank)}};
  set_output_view(planning, 0, reshaped(planning, input, shape));
}

static uint32_t bits_of(integers axes, size_t rank) {
  uint32_t bits = 0;
  for (size_t i = 0; i < axes.count; i++) bits |= 1u << axis_in(axes.at[i], rank);
  return bits;
}

static tensor without_axes(tensor of) {
  of.rank = 0;
  return of;
}

void lower_squeeze(planner* planning, node* each) {
  (void)each;
  const tensor input = input_tensor(planning, 0);
  const uint32_t named = bits_of(input_integers(planning, 1), input.rank);
  tensor view = without_axes(input);
  for (size_t i = 0; i < input.rank; i++) {
    if (named != 0 ? !(named >> i & 1) : input.sizes[i] != 1) {
      append_axis(&view, input.sizes[i], input.strides[i]);
    } else {
      REQUIRE(input.sizes[i] == 1, "axis %zu of shape %s is not 1", i, text_of(&input).text);
    }
  }
  set_output_view(planning, 0, view);
}

void lower_unsqueeze(planner* planning, node* each) {
  (void)each;
  const tensor input = input_tensor(planning, 0);
  const integers axes = input_integers(planning, 1);
  const size_t rank = input.rank + axes.count;
  REQUIRE(rank <= KILN_MAX_RANK, "the output has more than %d axes", KILN_MAX_RANK);
  const uint32_t added = bits_of(axes, rank);
  REQUIRE((size_t)__builtin_popcount(added) == axes.count, "an axis is named twice");
  tensor view = without_axes(input);
  for (size_t i = 0, kept = 0; i < rank; i++) {
    if (added >> i & 1) {
      append_axis(&view, 1, 1);
    } else {
      append_axis(&view, input.sizes[kept], input.strides[kept]);
      kept++;
    }
  }
  set_output_view(planning, 0, view);
}

void lower_expand(planner* planning, node* each) {
  (void)each;
  const tensor input = input_tensor(planning, 0);
  const integers sizes = input_integers(planning, 1);
  tensor wanted = {.rank = 0};
  for (size_t i = 0; i < sizes.count; i++) {
    REQUIRE(sizes.at[i] >= 0, "size %zu of the new shape is negative", i);
    append_axis(&wanted, (size_t)sizes.at[i], 0);
  }
  const tensor shape = broadcast_shape(&input, &wanted);
  set_output_view(planning, 0, broadcast_to(&input, &shape));
}

void lower_transpose(planner* planning, node* each) {
  const tensor input = input_tensor(planning, 0);
  const integers order = input_integers(planning, 1);
  REQUIRE(each->inputs[1] == NULL ||
              (order.count == input.rank && bits_of(order, input.rank) + 1 == 1u << input.rank),
          "its perm is no order for the axes of shape %s", text_of(&input).text);
  tensor view = without_axes(input);
  for (size_t i = 0; i < input.rank; i++) {
    const size_t axis = order.count > 0 ? axis_in(order.at[i], input.rank) : input.rank - 1 - i;
    append_axis(&view, input.sizes[axis], input.strides[axis]);
  }
  set_output_view(planning, 0, view);
}
