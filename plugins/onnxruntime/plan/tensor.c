#include "plan/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/failure.h"

layout dense_layout(void) {
  layout order = {.row_axes = 0};
  for (size_t i = 0; i < KILN_MAX_RANK; i++) order.axes[i] = i;
  return order;
}

layout rows_layout(size_t rank) {
  layout order = dense_layout();
  order.row_axes = rank > 0 ? rank - 1 : 0;
  return order;
}

layout with_innermost(layout order, size_t rank, size_t axis) {
  size_t kept = 0;
  for (size_t i = 0; i < rank; i++) {
    if (order.axes[i] != axis) order.axes[kept++] = order.axes[i];
  }
  order.axes[kept] = axis;
  order.row_axes = kept;
  return order;
}

layout channels_last_layout(size_t rank) { return with_innermost(dense_layout(), rank, 1); }

static bool moves(const tensor* of, size_t axis) {
  return of->sizes[axis] > 1 && of->strides[axis] != 0;
}

// Sorts the axes by stride. Those along which nothing moves keep their places.
layout layout_of(const tensor* of) {
  layout order = dense_layout();
  order.row_axes = ANY_STRIDES;
  for (size_t i = 0; i < of->rank; i++) {
    for (size_t j = i + 1; j < of->rank; j++) {
      const size_t outer = order.axes[i], inner = order.axes[j];
      if (moves(of, outer) && moves(of, inner) &&
          llabs(of->strides[inner]) > llabs(of->strides[outer])) {
        order.axes[i] = inner;
        order.axes[j] = outer;
      }
    }
  }
  return order;
}

size_t row_stride(const tensor* of, layout order) {
  if (order.row_axes == ANY_STRIDES) return 1;
  const size_t length = span_of(of, order, order.row_axes, of->rank);
  if (count_of(of) == 0) return length > 0 ? length : 1;
  ptrdiff_t expected = 1, stride = 0;
  for (size_t i = of->rank; i-- > 0;) {
    const size_t axis = order.axes[i];
    if (of->sizes[axis] == 1) continue;
    if (i < order.row_axes && stride == 0) {  // the one place where there may be a gap
      if (of->strides[axis] < expected) return 0;
      expected = stride = of->strides[axis];
    }
    if (of->strides[axis] != expected) return 0;
    expected *= (ptrdiff_t)of->sizes[axis];
  }
  return stride > 0 ? (size_t)stride : length;
}

size_t span_of(const tensor* of, layout order, size_t first, size_t end) {
  size_t product = 1;
  for (size_t i = first; i < end; i++) product *= of->sizes[order.axes[i]];
  return product;
}

spans spans_around(const tensor* of, layout order, size_t axis) {
  size_t place = 0;
  while (order.axes[place] != axis) place++;
  return (spans){span_of(of, order, 0, place), of->sizes[axis],
                 span_of(of, order, place + 1, of->rank)};
}

size_t count_of(const tensor* of) {
  size_t product = 1;
  for (size_t i = 0; i < of->rank; i++) product *= of->sizes[i];
  return product;
}

bool same_sizes(const tensor* a, const tensor* b) {
  bool same = a->rank == b->rank;
  for (size_t i = 0; same && i < a->rank; i++) same = a->sizes[i] == b->sizes[i];
  return same;
}

bool same_strides(const tensor* a, const tensor* b) {
  bool same = a->rank == b->rank;
  for (size_t i = 0; same && i < a->rank; i++) {
    same = a->strides[i] == b->strides[i] || (a->sizes[i] == 1 && b->sizes[i] == 1);
  }
  return same;
}

void make_dense(tensor* shape, layout order) {
  ptrdiff_t stride = 1;
  for (size_t i = shape->rank; i-- > 0;) {
    const size_t axis = order.axes[i], size = shape->sizes[axis];
    shape->strides[axis] = stride;
    // The margin keeps sums of such sizes, in bytes, from overflowing.
    if (__builtin_mul_overflow(stride, size > 0 ? size : 1, &stride) || stride > PTRDIFF_MAX / 32) {
      fail(ORT_FAIL, "out of memory: a tensor of shape %s is too large", text_of(shape).text);
    }
  }
  shape->offset = 0;
}

tensor sliced(tensor whole, size_t axis, size_t start, size_t length) {
  if (length > 0) whole.offset += (ptrdiff_t)start * whole.strides[axis];
  whole.sizes[axis] = length;
  return whole;
}

tensor swapped(tensor whole, size_t axis, size_t other_axis) {
  const tensor before = whole;
  whole.sizes[axis] = before.sizes[other_axis];
  whole.strides[axis] = before.strides[other_axis];
  whole.sizes[other_axis] = before.sizes[axis];
  whole.strides[other_axis] = before.strides[axis];
  return whole;
}

tensor broadcast_shape(const tensor* a, const tensor* b) {
  const tensor* shorter = a->rank < b->rank ? a : b;
  tensor shape = shorter == a ? *b : *a;
  for (size_t i = 0; i < shorter->rank; i++) {
    size_t* size = &shape.sizes[shape.rank - shorter->rank + i];
    if (*size == 1) *size = shorter->sizes[i];
    REQUIRE(shorter->sizes[i] == 1 || shorter->sizes[i] == *size,
            "shapes %s and %s cannot be broadcast together", text_of(a).text, text_of(b).text);
  }
  make_dense(&shape, dense_layout());
  return shape;
}

tensor broadcast_to(const tensor* from, const tensor* shape) {
  tensor view = *shape;
  const tensor both = broadcast_shape(from, shape);
  REQUIRE(same_sizes(&both, shape), "shape %s cannot be broadcast to %s", text_of(from).text,
          text_of(shape).text);
  view.storage = from->storage;
  view.offset = from->offset;
  const size_t added = shape->rank - from->rank;
  for (size_t i = 0; i < view.rank; i++) {
    const bool is_repeated = i < added || from->sizes[i - added] != view.sizes[i];
    view.strides[i] = is_repeated ? 0 : from->strides[i - added];
  }
  return view;
}

size_t axis_in(int64_t axis, size_t rank) {
  REQUIRE(axis >= -(int64_t)rank && axis < (int64_t)rank,
          "there is no axis %" PRId64 " in a tensor of rank %zu", axis, rank);
  return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}

void append_axis(tensor* to, size_t size, ptrdiff_t stride) {
  REQUIRE(to->rank < KILN_MAX_RANK, "a tensor has more than %d axes", KILN_MAX_RANK);
  to->sizes[to->rank] = size;
  to->strides[to->rank++] = stride;
}

shape_text text_of(const tensor* of) {
  shape_text shape = {"["};
  size_t length = 1;
  for (size_t i = 0; i < of->rank; i++) {
    length += snprintf(shape.text + length, sizeof shape.text - length, i ? ", %zu" : "%zu",
                       of->sizes[i]);
  }
  shape.text[length] = ']';
  return shape;
}
