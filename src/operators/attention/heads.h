// Tensors of [batch][heads][length][size], which attention and rotary embedding share.
#ifndef KILN_OPERATORS_ATTENTION_HEADS_H
#define KILN_OPERATORS_ATTENTION_HEADS_H

#include "support/views.h"

enum { AXIS_BATCH, AXIS_HEAD, AXIS_ROW, AXIS_COLUMN, HEAD_AXES };

static inline kiln_status kiln_view_heads(kiln_view* view, size_t batch, size_t heads, size_t rows,
                                          size_t columns, const ptrdiff_t* strides) {
  const size_t sizes[HEAD_AXES] = {batch, heads, rows, columns};
  return kiln_view_shape(view, (kiln_shape){HEAD_AXES, sizes, strides});
}

static inline bool kiln_has_dense_rows(const kiln_view* view) {
  return view->strides[AXIS_COLUMN] == 1 || view->sizes[AXIS_COLUMN] == 1;
}

static inline kiln_status kiln_check_dense_rows(const kiln_view* view) {
  if (view->count == 0 || kiln_has_dense_rows(view)) return KILN_OK;
  return KILN_INVALID("%s_strides[3] is %td; it must be 1", view->name, view->strides[AXIS_COLUMN]);
}

static inline void* kiln_head_element(const kiln_view* view, size_t batch, size_t head, size_t row,
                                      size_t column) {
  const ptrdiff_t* strides = view->strides;
  const ptrdiff_t offset =
      (ptrdiff_t)batch * strides[AXIS_BATCH] + (ptrdiff_t)head * strides[AXIS_HEAD] +
      (ptrdiff_t)row * strides[AXIS_ROW] + (ptrdiff_t)column * strides[AXIS_COLUMN];
  return (char*)view->data + offset * (ptrdiff_t)view->element_bytes;
}

#endif  // KILN_OPERATORS_ATTENTION_HEADS_H
