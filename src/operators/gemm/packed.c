#include "operators/gemm/packed.h"

#include "operators/gemm/part.h"

static void multiply_block(const void* context, const kiln_gemm_block* block) {
  const kiln_f32_packed_product* p = context;
  const kiln_block part = kiln_gemm_part(p->output, block);
  p->kernel->run(
      &(kiln_f32_gemm_kernel_args){.m = part.rows,
                                   .n = part.length,
                                   .k = p->k,
                                   .a = p->a + block->rows.first * p->a_stride,
                                   .a_stride = p->a_stride,
                                   .packed = p->packed + block->columns.first * p->k,
                                   .bias = p->bias != NULL ? p->bias + block->columns.first : NULL,
                                   .residual = kiln_epilogue_residual(p->epilogue, &part),
                                   .output = part.output,
                                   .output_stride = part.output_stride,
                                   .clamp = kiln_epilogue_clamp(p->epilogue, &part)});
  kiln_epilogue_finish(p->epilogue, &part);
}

void kiln_f32_multiply_packed(const kiln_f32_packed_product* product, const kiln_threads* threads) {
  const kiln_gemm_problem problem = {
      .products = 1,
      .m = product->output.rows,
      .n = product->output.length,
      .k = product->k,
      .tile_rows = product->kernel->info.tile_rows,
      .tile_columns = product->kernel->info.tile_columns,
      .b_bits = 32,
      .output_bits = 32,
      .source = KILN_B_PACKED,
      .has_pass = kiln_epilogue_has_pass(product->epilogue, &product->output),
      .cache_bytes = product->cache_bytes,
      .rows = product->rows_at_once};
  const kiln_gemm_plan plan = kiln_gemm_plan_for(&problem, threads);
  kiln_gemm_run(&plan, threads, multiply_block, product);
}
