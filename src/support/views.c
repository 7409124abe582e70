#include "support/views.h"

static size_t magnitude(ptrdiff_t stride) {
  return stride < 0 ? 0 - (size_t)stride : (size_t)stride;
}

// Bytes from the first element along an axis to the last.
static size_t reach(const kiln_view* view, size_t axis) {
  return kiln_times3(view->sizes[axis] - 1, magnitude(view->strides[axis]), view->element_bytes);
}

static kiln_status refuse_size(const kiln_view* view) {
  return kiln_check_buffer((kiln_buffer){view->name, view->data, SIZE_MAX});
}

kiln_status kiln_view_shape(kiln_view* view, kiln_shape shape) {
  if (shape.rank > KILN_MAX_RANK) {
    return KILN_INVALID("the rank of %s is %zu; it must be at most %d", view->name, shape.rank,
                        KILN_MAX_RANK);
  }
  if (shape.rank != 0 && shape.sizes == NULL) {
    return KILN_INVALID("the sizes of %s are NULL; a rank of %zu requires them", view->name,
                        shape.rank);
  }
  view->rank = shape.rank;
  view->count = 1;
  for (size_t axis = shape.rank; axis-- > 0;) {
    view->sizes[axis] = shape.sizes[axis];
    view->strides[axis] = shape.strides != NULL ? shape.strides[axis] : (ptrdiff_t)view->count;
    view->count = kiln_times(view->count, shape.sizes[axis]);
  }
  const size_t bytes = kiln_times(view->count, view->element_bytes);
  return kiln_max(bytes, kiln_view_extent(view).bytes) <= PTRDIFF_MAX ? KILN_OK : refuse_size(view);
}

kiln_status kiln_view_rows(kiln_view* view, size_t rows, size_t length, size_t stride) {
  if (stride != 0 && stride < length) {
    return KILN_INVALID("%s_stride is %zu; it must be 0, or at least the %zu values of a row",
                        view->name, stride, length);
  }
  if (stride > PTRDIFF_MAX) return refuse_size(view);
  const ptrdiff_t strides[] = {(ptrdiff_t)kiln_max(stride, length), 1};
  return kiln_view_shape(view, (kiln_shape){2, (const size_t[]){rows, length}, strides});
}

kiln_status kiln_view_images(kiln_view* view, kiln_layout layout, size_t batch, size_t pixels,
                             size_t channels, size_t channel_stride) {
  if (channel_stride != 0 && channel_stride < channels) {
    return KILN_INVALID("%s_channel_stride is %zu; it must be 0, or at least the %zu channels",
                        view->name, channel_stride, channels);
  }
  const size_t wide = kiln_max(channel_stride, channels);
  const size_t image = kiln_times(pixels, wide);
  if (batch != 0 && image > PTRDIFF_MAX) return refuse_size(view);
  const bool planar = layout == KILN_NCHW;
  const size_t sizes[] = {batch, planar ? channels : pixels, planar ? pixels : channels};
  const ptrdiff_t strides[] = {(ptrdiff_t)image, (ptrdiff_t)(planar ? pixels : wide), 1};
  return kiln_view_shape(view, (kiln_shape){3, sizes, strides});
}

kiln_buffer kiln_view_extent(const kiln_view* view) {
  if (view->count == 0) return (kiln_buffer){view->name, view->data, 0};
  uintptr_t lowest = (uintptr_t)view->data;
  size_t bytes = view->element_bytes;
  for (size_t axis = 0; axis < view->rank; axis++) {
    bytes = kiln_plus(bytes, reach(view, axis));
    if (view->strides[axis] < 0 && view->data != NULL) lowest -= reach(view, axis);
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return (kiln_buffer){view->name, (const void*)lowest, bytes};
}

kiln_status kiln_check_input(const kiln_view* view) {
  return view->count != 0 ? kiln_check_buffer(kiln_view_extent(view)) : KILN_OK;
}

kiln_status kiln_check_output(const kiln_view* view) {
  KILN_TRY(kiln_check_input(view));
  // Each axis must step over all that the axes with smaller strides cover.
  for (size_t axis = 0; axis < view->rank && view->count != 0; axis++) {
    size_t covered = 0;
    for (size_t other = 0; other < view->rank; other++) {
      if (other != axis && view->strides[other] <= view->strides[axis]) {
        covered += reach(view, other) / view->element_bytes;
      }
    }
    if (view->sizes[axis] == 1 || view->strides[axis] > (ptrdiff_t)covered) continue;
    return KILN_INVALID(
        "%s_strides[%zu] is %td; it must be positive, and give each element a place of its own",
        view->name, axis, view->strides[axis]);
  }
  return KILN_OK;
}

// If memory were cut into lines of `pitch` bytes, the width of the column that the view lies in.
static size_t column_width(const kiln_view* view, size_t pitch) {
  size_t width = view->element_bytes;
  for (size_t axis = 0; axis < view->rank; axis++) {
    const size_t step = magnitude(view->strides[axis]) * view->element_bytes;
    if (step % pitch != 0) width += reach(view, axis);
  }
  return width;
}

// Whether, with one of a's strides as the pitch, the two lie in separate columns:
//
//   |aaaa....bb..|
//   |aaaa....bb..|
static bool lie_side_by_side(const kiln_view* a, const kiln_view* b) {
  for (size_t axis = 0; axis < a->rank; axis++) {
    const size_t pitch = magnitude(a->strides[axis]) * a->element_bytes;
    if (pitch == 0 || a->sizes[axis] == 1) continue;
    const size_t a_start = (uintptr_t)kiln_view_extent(a).data % pitch;
    const size_t b_start = (uintptr_t)kiln_view_extent(b).data % pitch;
    const size_t gap = (b_start + pitch - a_start) % pitch;
    if (column_width(a, pitch) <= gap && column_width(b, pitch) <= pitch - gap) return true;
  }
  return false;
}

kiln_status kiln_check_views_apart(const kiln_view* a, const kiln_view* b) {
  const kiln_buffer a_extent = kiln_view_extent(a);
  const kiln_buffer b_extent = kiln_view_extent(b);
  if (!kiln_buffers_overlap(a_extent, b_extent)) return KILN_OK;
  if (lie_side_by_side(a, b) || lie_side_by_side(b, a)) return KILN_OK;
  return kiln_check_apart(a_extent, b_extent);
}

// Shapes are aligned at their last axes, and the stride of an axis of size 1 does not matter.
static bool are_same(const kiln_view* a, const kiln_view* b) {
  if (a->data != b->data || a->count != b->count) return false;
  if (a->element_bytes != b->element_bytes) return false;
  for (size_t back = 1; back <= kiln_min(a->rank, b->rank); back++) {
    const size_t size = a->sizes[a->rank - back];
    if (size != b->sizes[b->rank - back]) return false;
    if (size != 1 && a->strides[a->rank - back] != b->strides[b->rank - back]) return false;
  }
  return true;
}

kiln_status kiln_check_views_same_or_apart(const kiln_view* a, const kiln_view* b) {
  const kiln_status status = are_same(a, b) ? KILN_OK : kiln_check_views_apart(a, b);
  if (status != KILN_OK) kiln_error_append(", unless they are the same tensor");
  return status;
}

kiln_status kiln_check_residual(const kiln_view* residual, const kiln_view* output, bool is_last) {
  if (!is_last) return kiln_check_views_same_or_apart(residual, output);
  const kiln_status status = kiln_check_views_apart(residual, output);
  if (status != KILN_OK) kiln_error_append(", since residual_last is set");
  return status;
}
