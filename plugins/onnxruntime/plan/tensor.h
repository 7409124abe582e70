// Tensors as views: sizes and strides over a storage. Their axes are always in ONNX's order, so
// "NHWC" is only a matter of strides, and a transposition or a slice moves nothing.
#ifndef KILN_ORT_PLAN_TENSOR_H
#define KILN_ORT_PLAN_TENSOR_H

#include <kiln/shape.h>

typedef struct storage storage;

typedef struct {
  storage* storage;
  ptrdiff_t offset;  // in elements, as the strides are
  size_t rank, sizes[KILN_MAX_RANK];
  ptrdiff_t strides[KILN_MAX_RANK];
} tensor;

// A way to lie in memory: as a matrix whose rows are dense, and may have gaps between them.
//
//   axes      the axes, from the outermost in memory to the innermost
//   row_axes  how many of those count the rows. With 0 there is one row, and so no gap.
//
// NHWC with a channel stride is {{0, 2, 3, 1}, 3}.
typedef struct {
  size_t axes[KILN_MAX_RANK];
  size_t row_axes;
} layout;

// For row_axes: whatever the strides are, they will do.
#define ANY_STRIDES SIZE_MAX

layout dense_layout(void);
layout rows_layout(size_t rank);  // of a matrix whose columns are the last axis
layout channels_last_layout(size_t rank);

// The order in which the axes lie now, with ANY_STRIDES.
layout layout_of(const tensor* of);

// Moves an axis to the innermost place.
layout with_innermost(layout order, size_t rank, size_t axis);

// The elements from row to row if the tensor lies that way, and otherwise 0.
size_t row_stride(const tensor* of, layout order);

// The product of the sizes at places first to end - 1 of the order.
size_t span_of(const tensor* of, layout order, size_t first, size_t end);

// A dense tensor as [outer][channels][inner], where `axis` is the channels.
typedef struct {
  size_t outer, channels, inner;
} spans;
spans spans_around(const tensor* of, layout order, size_t axis);

size_t count_of(const tensor* of);
bool same_sizes(const tensor* a, const tensor* b);
bool same_strides(const tensor* a, const tensor* b);

// Gives `shape` the strides of a dense tensor in that order. Fails if it is too large to address.
void make_dense(tensor* shape, layout order);

tensor sliced(tensor whole, size_t axis, size_t start, size_t length);
tensor swapped(tensor whole, size_t axis, size_t other_axis);

// The sizes to which NumPy's rule broadcasts both. Fails if there are none.
tensor broadcast_shape(const tensor* a, const tensor* b);
tensor broadcast_to(const tensor* from, const tensor* shape);

// An axis that may count from the end, as an index. Fails if there is no such axis.
size_t axis_in(int64_t axis, size_t rank);

void append_axis(tensor* to, size_t size, ptrdiff_t stride);

static inline kiln_shape kiln_shape_of(const tensor* of) {
  return (kiln_shape){of->rank, of->sizes, of->strides};
}

// As "[1, 3, 224, 224]", for messages.
typedef struct {
  char text[KILN_MAX_RANK * 22 + 3];
} shape_text;
shape_text text_of(const tensor* of);

#endif  // KILN_ORT_PLAN_TENSOR_H
