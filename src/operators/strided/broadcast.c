#include <kiln/elementwise.h>

#include "operators/combiner.h"
#include "operators/strided/combine.h"
#include "support/sized.h"
#include "support/views.h"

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

kiln_status kiln_f32_broadcast(const kiln_table* table, const kiln_f32_broadcast_args* args) {
  kiln_f32_broadcast_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_binary_op(own.op));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_epilogue epilogue;
  KILN_TRY(kiln_epilogue_prepare(&epilogue, table, own.activations, false));
  kiln_view a = KILN_VIEW(own, a), b = KILN_VIEW(own, b), output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_shape(&a, own.a_shape));
  KILN_TRY(kiln_view_shape(&b, own.b_shape));
  KILN_TRY(view_broadcast(&output, &a, &b, own.output_strides));
  if (output.count == 0) return kiln_empty_run("broadcast", "a size of a_shape or b_shape");
  KILN_TRY(kiln_check_input(&a));
  KILN_TRY(kiln_check_input(&b));
  KILN_TRY(kiln_check_output(&output));
  KILN_TRY(kiln_check_views_same_or_apart(&a, &output));
  KILN_TRY(kiln_check_views_same_or_apart(&b, &output));

  kiln_loops loops;
  loops.rank = 0;
  for (size_t back = 1; back <= output.rank; back++) {
    kiln_loops_add(&loops, (kiln_axis){size_from_last(&output, back),
                                       {stride_from_last(&output, back), stride_from_last(&a, back),
                                        stride_from_last(&b, back)}});
  }
  kiln_loops_merge(&loops);
  return kiln_combine_tensors(table, &own, &loops, &epilogue);
}
