// The caller's tensors where they may have gaps: strided shapes, rows, and slices of channels.
#ifndef KILN_SUPPORT_VIEWS_H
#define KILN_SUPPORT_VIEWS_H

#include <kiln/shape.h>

#include "support/checks.h"

typedef struct {
  const char* name;  // of the pointer's field, for errors
  const void* data;
  size_t element_bytes;
  size_t rank, sizes[KILN_MAX_RANK];
  ptrdiff_t strides[KILN_MAX_RANK];  // in elements
  size_t count;                      // of elements
} kiln_view;

// A view that still lacks its shape. Give it one with one of the next three functions, each of
// which refuses a shape whose offsets would overflow.
#define KILN_VIEW(args, field) \
  ((kiln_view){.name = #field, .data = (args).field, .element_bytes = sizeof *(args).field})
#define KILN_BYTE_VIEW(args, field) \
  ((kiln_view){.name = #field, .data = (args).field, .element_bytes = 1})

kiln_status kiln_view_shape(kiln_view* view, kiln_shape shape);

// [rows][length]. A stride of 0 is dense.
kiln_status kiln_view_rows(kiln_view* view, size_t rows, size_t length, size_t stride);

// [batch][pixels][channels] or [batch][channels][pixels], with the channel stride of kiln/shape.h.
kiln_status kiln_view_images(kiln_view* view, kiln_layout layout, size_t batch, size_t pixels,
                             size_t channels, size_t channel_stride);

// From its lowest byte to its highest, gaps included.
kiln_buffer kiln_view_extent(const kiln_view* view);

// It is not NULL, unless it is empty.
kiln_status kiln_check_input(const kiln_view* view);

// Likewise, and each element has a place of its own.
kiln_status kiln_check_output(const kiln_view* view);

// As kiln_check_apart() and kiln_check_same_or_apart(). Slices of one tensor that interleave count
// as apart.
kiln_status kiln_check_views_apart(const kiln_view* a, const kiln_view* b);
kiln_status kiln_check_views_same_or_apart(const kiln_view* a, const kiln_view* b);

// A residual may be the output itself, unless it is added after the activations.
kiln_status kiln_check_residual(const kiln_view* residual, const kiln_view* output, bool is_last);

#endif  // KILN_SUPPORT_VIEWS_H
