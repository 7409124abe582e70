#include <kiln/i8_elementwise.h>

#include "operators/strided/operands.h"
#include "operators/strided/shapes.h"
#include "support/quantisation.h"
#include "support/sized.h"

typedef struct {
  const kiln_i8_binary_kernel* kernel;
  kiln_quantisation a, b, output;
  kiln_i8_clamp clamp;
} combination;

static void combine_tile(const void* context, const kiln_operand_tile* tile) {
  const combination* how = context;
  how->kernel->run(&(kiln_i8_binary_kernel_args){
      tile->rows, tile->length, tile->a, tile->b, tile->output, tile->a_stride, tile->b_stride,
      tile->output_stride, how->a, how->b, how->output, how->clamp});
}

static kiln_status check_arithmetic(const kiln_i8_broadcast_args* args, kiln_i8_clamp* clamp) {
  if (args->op != KILN_ADD && args->op != KILN_SUBTRACT && args->op != KILN_MULTIPLY) {
    return KILN_INVALID("op is %d; it must be KILN_ADD, KILN_SUBTRACT or KILN_MULTIPLY",
                        (int)args->op);
  }
  KILN_TRY(kiln_check_quantisation("a_quantisation", args->a_quantisation, false));
  KILN_TRY(kiln_check_quantisation("b_quantisation", args->b_quantisation, false));
  KILN_TRY(kiln_check_quantisation("output_quantisation", args->output_quantisation, true));
  return kiln_check_i8_clamp("clamp", args->output_quantisation.type, args->clamp, clamp);
}

kiln_status kiln_i8_broadcast(const kiln_table* table, const kiln_i8_broadcast_args* args) {
  kiln_i8_broadcast_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  combination how = {.output = own.output_quantisation};
  KILN_TRY(check_arithmetic(&own, &how.clamp));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_view a = KILN_BYTE_VIEW(own, a), b = KILN_BYTE_VIEW(own, b);
  kiln_view output = KILN_BYTE_VIEW(own, output);
  kiln_loops loops;
  KILN_TRY(
      kiln_broadcast_loops(&a, own.a_shape, &b, own.b_shape, &output, own.output_strides, &loops));
  if (output.count == 0) return kiln_empty_run("i8_broadcast", "a size of a_shape or b_shape");

  kiln_operands operands;
  operands.element_bytes = 1;
  operands.a = own.a, operands.b = own.b, operands.output = own.output;
  KILN_TRY(kiln_operands_plan(&operands, table, &loops, own.op));
  how.a = operands.is_swapped ? own.b_quantisation : own.a_quantisation;
  how.b = operands.is_swapped ? own.a_quantisation : own.b_quantisation;
  how.kernel = kiln_select_i8_binary(table, own.op, operands.b_is_per_row, operands.tiling.rows,
                                     operands.tiling.length);
  if (how.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_operands_run(&operands, own.threads, combine_tile, &how);
  return KILN_OK;
}
