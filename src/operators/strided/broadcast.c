#include <kiln/elementwise.h>

#include "operators/combiner.h"
#include "operators/strided/combine.h"
#include "operators/strided/shapes.h"
#include "support/sized.h"

kiln_status kiln_f32_broadcast(const kiln_table* table, const kiln_f32_broadcast_args* args) {
  kiln_f32_broadcast_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_binary_op(own.op));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_epilogue epilogue;
  KILN_TRY(kiln_epilogue_prepare(&epilogue, table, own.activations, false));
  kiln_view a = KILN_VIEW(own, a), b = KILN_VIEW(own, b), output = KILN_VIEW(own, output);
  kiln_loops loops;
  KILN_TRY(
      kiln_broadcast_loops(&a, own.a_shape, &b, own.b_shape, &output, own.output_strides, &loops));
  if (output.count == 0) return kiln_empty_run("broadcast", "a size of a_shape or b_shape");
  return kiln_combine_tensors(table, &own, &loops, &epilogue);
}
