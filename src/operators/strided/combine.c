#include "operators/strided/combine.h"

#include <math.h>

#include "operators/combiner.h"
#include "operators/strided/operands.h"

typedef struct {
  const kiln_epilogue* epilogue;
  kiln_combiner combiner;
  bool adds_with_activation;  // b is the residual of the first pass, which is then the only kernel
} combine_work;

static void combine_tile(const void* context, const kiln_operand_tile* tile) {
  const combine_work* work = context;
  if (work->adds_with_activation) {
    kiln_passes_run(
        &work->epilogue->rest,
        &(kiln_f32_activate_kernel_args){tile->rows, tile->length, tile->a, tile->b, tile->output,
                                         tile->a_stride, tile->b_stride, tile->output_stride});
    return;
  }
  kiln_combine(work->combiner,
               &(kiln_f32_binary_kernel_args){tile->rows, tile->length, tile->a, tile->b,
                                              tile->output, tile->a_stride, tile->b_stride,
                                              tile->output_stride, work->epilogue->clamp});
  kiln_epilogue_finish(work->epilogue, &(kiln_block){tile->rows, tile->length, tile->output,
                                                     .output_stride = tile->output_stride});
}

kiln_status kiln_combine_tensors(const kiln_table* table, const kiln_f32_broadcast_args* args,
                                 kiln_loops* loops, const kiln_epilogue* epilogue) {
  kiln_operands operands;
  operands.element_bytes = sizeof(float);
  operands.a = args->a, operands.b = args->b, operands.output = args->output;
  KILN_TRY(kiln_operands_plan(&operands, table, loops, args->op));

  combine_work work = {.epilogue = epilogue};
  const bool clamps = epilogue->clamp.min != -INFINITY || epilogue->clamp.max != INFINITY;
  work.adds_with_activation =
      args->op == KILN_ADD && !operands.b_is_per_row && !clamps && epilogue->rest.count != 0;
  KILN_TRY(kiln_combiner_select(&work.combiner, table, args->op, operands.b_is_per_row,
                                operands.tiling.rows, operands.tiling.length));
  kiln_operands_run(&operands, args->threads, combine_tile, &work);
  return KILN_OK;
}
