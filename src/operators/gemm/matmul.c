// The product of two run-time tensors. A few rows read b where it lies. For many, the GEMM of NCHW
// copies it a panel at a time as it goes, or else it is packed for the plain GEMM, a slab at a
// time. In each case, an `a` whose rows are not contiguous is copied.
#include <kiln/matmul.h>
#include <math.h>

#include "operators/gemm/matmul_shapes.h"
#include "operators/gemm/part.h"
#include "support/sized.h"
#include "support/workspace.h"

// Up to so many rows, packing b costs more than it saves.
enum { FEW_ROWS = 8, FEW_ROWS_TRANSPOSED = 4 };

typedef struct {
  kiln_f32_matmul_args args;
  matmul_shapes shapes;
  kiln_epilogue epilogue;
  const kiln_f32_panels_kernel* panels;
  const kiln_f32_gemm_kernel* gemm;  // one of these three multiplies
  const kiln_f32_gemm_chw_kernel* copying;
  const kiln_f32_matmul_kernel* in_place;
  size_t b_stride;  // for the last two
  kiln_gemm_plan plan;
  size_t band_stride;  // of the copy of a; 0 if there is none
  size_t slab_floats;  // a slot holds the packed slab of b, a spare panel, and then that copy
  kiln_workspace workspace;
} matmul_run;

// ---- Running

static const float* element(const float* data, const matmul_strides* strides, size_t row,
                            size_t column) {
  return data + (ptrdiff_t)row * strides->row + (ptrdiff_t)column * strides->column;
}

// Points `product` at the block's rows of a, or at a copy of them.
static void find_band(const matmul_run* run, const kiln_gemm_block* block, const float* a,
                      kiln_f32_matmul_kernel_args* product) {
  const matmul_strides* strides = &run->shapes.strides[MATMUL_A];
  product->a = element(a, strides, block->rows.first, block->depth.first);
  product->a_stride = (size_t)strides->row;
  if (run->band_stride == 0) return;
  float* band = (float*)kiln_workspace_slot(&run->workspace, block->slot) + run->slab_floats;
  if (block->starts_band) {  // a matrix that is packed as one panel is a plain matrix
    run->panels->run(&(kiln_f32_panels_kernel_args){block->depth.count, block->rows.count,
                                                    product->a, strides->column, strides->row,
                                                    run->band_stride, band});
  }
  product->a = band;
  product->a_stride = run->band_stride;
}

// The GEMM fetches one panel ahead, past the last one too. That takes longer than the arithmetic if
// the pages there have never been used, since the processor then looks for them anew each time.
static void touch_spare_panel(float* panel, size_t floats) {
  enum { PAGE_FLOATS = 1024 };
  for (size_t i = 0; i < floats; i += PAGE_FLOATS) panel[i] = 0;
  panel[floats - 1] = 0;
}

static void pack_and_multiply(const matmul_run* run, const kiln_gemm_block* block,
                              const kiln_f32_matmul_kernel_args* p) {
  const matmul_strides* strides = &run->shapes.strides[MATMUL_B];
  float* slab = kiln_workspace_slot(&run->workspace, block->slot);
  if (block->starts_slab) {
    const size_t panel = run->gemm->info.tile_columns;
    run->panels->run(&(kiln_f32_panels_kernel_args){block->slab_columns.count, p->k, p->b,
                                                    strides->column, strides->row, panel, slab});
    touch_spare_panel(slab + kiln_round_up(block->slab_columns.count, panel) * p->k, panel * p->k);
  }
  const float* packed = slab + (block->columns.first - block->slab_columns.first) * p->k;
  run->gemm->run(&(kiln_f32_gemm_kernel_args){p->m, p->n, p->k, p->a, p->a_stride, packed, p->bias,
                                              p->residual, p->output, p->output_stride, p->clamp});
}

static kiln_block output_of(const matmul_run* run, const ptrdiff_t offsets[MATMUL_TENSORS]) {
  const matmul_shapes* s = &run->shapes;
  const float* residual = run->args.residual;
  return (kiln_block){.rows = s->m,
                      .length = s->n,
                      .output = run->args.output + offsets[MATMUL_OUTPUT],
                      .residual = residual != NULL ? residual + offsets[MATMUL_RESIDUAL] : NULL,
                      .output_stride = (size_t)s->strides[MATMUL_OUTPUT].row,
                      .residual_stride = (size_t)s->strides[MATMUL_RESIDUAL].row};
}

// The first block of the depth adds the bias and the residual, the others add to what it left, and
// the last applies the activations.
static void multiply_block(const void* context, const kiln_gemm_block* block) {
  const matmul_run* run = context;
  const matmul_shapes* s = &run->shapes;
  ptrdiff_t offsets[MATMUL_TENSORS];
  kiln_matmul_offsets(s, block->product, offsets);
  const kiln_block part = kiln_gemm_part(output_of(run, offsets), block);
  const bool is_first = block->depth.first == 0;
  const bool is_last = block->depth.first + block->depth.count == s->k;
  kiln_f32_matmul_kernel_args product = {
      .m = part.rows,
      .n = part.length,
      .k = block->depth.count,
      .b = element(s->b + offsets[MATMUL_B], &s->strides[MATMUL_B], block->depth.first,
                   block->columns.first),
      .b_stride = run->b_stride,
      .bias = is_first && run->args.bias != NULL ? run->args.bias + block->columns.first : NULL,
      .residual = is_first ? kiln_epilogue_residual(&run->epilogue, &part) : part.output,
      .output = part.output,
      .output_stride = part.output_stride,
      .clamp =
          is_last ? kiln_epilogue_clamp(&run->epilogue, &part) : (kiln_clamp){-INFINITY, INFINITY}};
  find_band(run, block, s->a + offsets[MATMUL_A], &product);
  if (run->in_place != NULL) {
    run->in_place->run(&product);
  } else if (run->copying != NULL) {
    run->copying->run(&(kiln_f32_gemm_chw_kernel_args){
        product.m, product.n, product.k, product.a, product.b, product.a_stride, product.b_stride,
        kiln_workspace_slot(&run->workspace, block->slot), NULL, product.residual, product.output,
        product.output_stride, product.clamp});
  } else {
    pack_and_multiply(run, block, &product);
  }
  if (is_last && run->plan.problem.has_pass) kiln_epilogue_finish(&run->epilogue, &part);
}

// ---- Planning

// It looks at the whole product and never at a thread's share, so that threads change no bit.
static const kiln_kernel* choose_kernel(matmul_run* run, const kiln_table* table) {
  const matmul_shapes* s = &run->shapes;
  const matmul_strides* b = &s->strides[MATMUL_B];
  const bool has_rows = b->column == 1 && b->row >= 0;
  const bool by_rows = has_rows && s->m <= FEW_ROWS;
  const bool by_dots = b->row == 1 && b->column >= 0 && s->m <= FEW_ROWS_TRANSPOSED;
  if (!by_rows && !by_dots && has_rows && run->args.bias == NULL) {  // its bias is for each row
    run->b_stride = (size_t)b->row;
    run->copying = kiln_select_f32_gemm_chw(table, s->m, s->n, s->k);
    return (const kiln_kernel*)run->copying;
  }
  if (!by_rows && !by_dots) {
    run->gemm = kiln_select_f32_gemm(table, s->m, s->n, s->k);
    return (const kiln_kernel*)run->gemm;
  }
  const bool transposed = by_dots && !(by_rows && s->n > s->k);
  run->b_stride = (size_t)(transposed ? b->column : b->row);
  run->in_place = kiln_select_f32_matmul(table, transposed, s->m, s->n, s->k);
  return (const kiln_kernel*)run->in_place;
}

static bool has_pass(const matmul_run* run) {
  const kiln_block block = {.residual = run->args.residual,
                            .output_stride = (size_t)run->shapes.strides[MATMUL_OUTPUT].row,
                            .residual_stride = (size_t)run->shapes.strides[MATMUL_RESIDUAL].row};
  return kiln_epilogue_has_pass(&run->epilogue, &block);
}

static kiln_status plan_workspace(matmul_run* run) {
  const kiln_gemm_plan* plan = &run->plan;
  const matmul_strides* a = &run->shapes.strides[MATMUL_A];
  const size_t panel = plan->problem.tile_columns;
  const size_t columns = panel + (run->gemm ? kiln_round_up(plan->slab_columns, panel) : 0);
  run->slab_floats = run->in_place ? 0 : kiln_round_up(columns * plan->depth, KILN_LINE_FLOATS);
  // An odd number of lines keeps the rows of the copy out of each other's cache sets.
  const size_t lines = kiln_divide_up(plan->depth, KILN_LINE_FLOATS) | 1;
  run->band_stride = a->column == 1 && a->row >= 0 ? 0 : lines * KILN_LINE_FLOATS;
  const size_t floats = run->slab_floats + plan->rows * run->band_stride;
  return kiln_workspace_plan(&run->workspace, plan->slots, floats * sizeof(float));
}

// Works out all that follows from the shapes. An empty run has no products.
static kiln_status plan_run(matmul_run* run, const kiln_table* table,
                            const kiln_f32_matmul_args* args) {
  KILN_READ_SIZED(run->args, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(
      kiln_epilogue_prepare(&run->epilogue, table, run->args.activations, run->args.residual_last));
  const matmul_shapes* s = &run->shapes;
  KILN_TRY(kiln_matmul_shapes(&run->args, &run->shapes));
  if (s->products == 0) return KILN_OK;

  const kiln_kernel* kernel = choose_kernel(run, table);
  run->panels = kiln_select_f32_panels(table, s->n, s->k);
  if (kernel == NULL || run->panels == NULL) return KILN_UNSUPPORTED;
  const kiln_gemm_problem problem = {.products = s->products,
                                     .m = s->m,
                                     .n = s->n,
                                     .k = s->k,
                                     .tile_rows = run->in_place ? s->m : kernel->tile_rows,
                                     .tile_columns = kernel->tile_columns,
                                     .b_bits = 32,
                                     .output_bits = 32,
                                     .source = run->gemm != NULL ? KILN_B_TO_PACK : KILN_B_IN_PLACE,
                                     .has_pass = has_pass(run),
                                     .cache_bytes = kiln_table_describe(table)->cpu.l2_bytes};
  run->plan = kiln_gemm_plan_for(&problem, run->args.threads);
  return plan_workspace(run);
}

kiln_status kiln_f32_matmul_workspace_size(const kiln_table* table,
                                           const kiln_f32_matmul_args* args, size_t* bytes) {
  KILN_REQUIRE(bytes);
  matmul_run run = {0};
  KILN_TRY(plan_run(&run, table, args));
  *bytes = run.workspace.bytes;
  return KILN_OK;
}

static kiln_status check_tensors(const matmul_run* run, const kiln_view* bias) {
  const kiln_view* views = run->shapes.views;
  const kiln_view* output = &views[MATMUL_OUTPUT];
  KILN_TRY(kiln_check_input(&views[MATMUL_A]));
  KILN_TRY(kiln_check_input(&views[MATMUL_B]));
  KILN_TRY(kiln_check_output(output));
  KILN_TRY(kiln_check_views_apart(&views[MATMUL_A], output));
  KILN_TRY(kiln_check_views_apart(&views[MATMUL_B], output));
  KILN_TRY(kiln_check_views_apart(bias, output));
  return kiln_check_residual(&views[MATMUL_RESIDUAL], output, run->args.residual_last);
}

kiln_status kiln_f32_matmul(const kiln_table* table, const kiln_f32_matmul_args* args) {
  matmul_run run = {0};
  KILN_TRY(plan_run(&run, table, args));
  KILN_TRY(kiln_check_threads(run.args.threads));
  if (run.shapes.products == 0) return kiln_empty_run("matmul", "a size of a_shape or b_shape");
  kiln_view bias = KILN_VIEW(run.args, bias);
  KILN_TRY(kiln_view_rows(&bias, 1, run.shapes.n, 0));
  KILN_TRY(check_tensors(&run, &bias));

  kiln_buffer tensors[MATMUL_TENSORS + 1] = {kiln_view_extent(&bias)};
  for (size_t i = 0; i < MATMUL_TENSORS; i++) {
    tensors[i + 1] = kiln_view_extent(&run.shapes.views[i]);
  }
  KILN_TRY(kiln_workspace_acquire(&run.workspace, run.args.workspace, run.args.workspace_size,
                                  tensors, MATMUL_TENSORS + 1));
  kiln_gemm_run(&run.plan, run.args.threads, multiply_block, &run);
  kiln_workspace_release(&run.workspace);
  return KILN_OK;
}
