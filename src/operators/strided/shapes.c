#include "operators/strided/shapes.h"

enum { TILE_BYTES = 16384 };

// Axes are counted from the last, and those that a tensor lacks have a size of 1.
static size_t size_from_last(const kiln_view* view, size_t back) {
  return back <= view->rank ? view->sizes[view->rank - back] : 1;
}

static ptrdiff_t stride_from_last(const kiln_view* view, size_t back) {
  return size_from_last(view, back) != 1 ? view->strides[view->rank - back] : 0;
}

static kiln_status view_broadcast(kiln_view* output, const kiln_view* a, const kiln_view* b,
                                  const ptrdiff_t* strides) {
  const size_t rank = kiln_max(a->rank, b->rank);
  size_t sizes[KILN_MAX_RANK];
  for (size_t back = 1; back <= rank; back++) {
    const size_t a_size = size_from_last(a, back), b_size = size_from_last(b, back);
    if (a_size != b_size && a_size != 1 && b_size != 1) {
      return KILN_INVALID(
          "a_shape.sizes[%zu] is %zu and b_shape.sizes[%zu] is %zu; to broadcast, they must be "
          "equal or one must be 1",
          a->rank - back, a_size, b->rank - back, b_size);
    }
    sizes[rank - back] = a_size != 1 ? a_size : b_size;
  }
  return kiln_view_shape(output, (kiln_shape){rank, sizes, strides});
}

kiln_status kiln_broadcast_loops(kiln_view* a, kiln_shape a_shape, kiln_view* b, kiln_shape b_shape,
                                 kiln_view* output, const ptrdiff_t* output_strides,
                                 kiln_loops* loops) {
  KILN_TRY(kiln_view_shape(a, a_shape));
  KILN_TRY(kiln_view_shape(b, b_shape));
  KILN_TRY(view_broadcast(output, a, b, output_strides));
  if (output->count == 0) return KILN_OK;
  KILN_TRY(kiln_check_input(a));
  KILN_TRY(kiln_check_input(b));
  KILN_TRY(kiln_check_output(output));
  KILN_TRY(kiln_check_views_same_or_apart(a, output));
  KILN_TRY(kiln_check_views_same_or_apart(b, output));

  loops->rank = 0;
  for (size_t back = 1; back <= output->rank; back++) {
    kiln_loops_add(loops, (kiln_axis){size_from_last(output, back),
                                      {stride_from_last(output, back), stride_from_last(a, back),
                                       stride_from_last(b, back)}});
  }
  kiln_loops_merge(loops);
  return KILN_OK;
}

kiln_status kiln_matrix_tiling(kiln_view* input, kiln_view* output, kiln_matrix_sizes sizes,
                               kiln_tiling* tiling) {
  KILN_TRY(kiln_view_rows(input, sizes.rows, sizes.length, sizes.input_stride));
  KILN_TRY(kiln_view_rows(output, sizes.rows, sizes.length, sizes.output_stride));
  if (output->count == 0) return KILN_OK;
  KILN_TRY(kiln_check_input(input));
  KILN_TRY(kiln_check_output(output));
  KILN_TRY(kiln_check_views_same_or_apart(input, output));

  kiln_loops loops;
  loops.rank = 2;
  loops.axes[0] = (kiln_axis){sizes.length, {1, 1}};
  loops.axes[1] = (kiln_axis){sizes.rows, {output->strides[0], input->strides[0]}};
  kiln_loops_merge(&loops);
  const size_t tile = TILE_BYTES / output->element_bytes;
  kiln_tiling_plan(tiling, &loops, tile, tile);
  return KILN_OK;
}
