#include <string.h>

#include "operators/gemm/part.h"
#include "operators/linear.h"
#include "operators/quantised_linear/layer.h"
#include "support/memory.h"
#include "support/sized.h"
#include "support/workspace.h"

enum { MOST_CHANNELS = 1 << 24 };

// ---- Creation

static kiln_status check_channels(const char* name, size_t channels) {
  if (channels == 0) return KILN_INVALID("%s is 0; it must be at least 1", name);
  return kiln_check_at_most(name, channels, MOST_CHANNELS);
}

static kiln_status share_weights(const kiln_f32_quantised_linear_desc* desc,
                                 quantised_weights* into) {
  if (desc->weights != NULL) {
    return KILN_INVALID("weights and weights_of are both set; one must be NULL");
  }
  const quantised_weights* theirs = &desc->weights_of->weights;
  const char* different = theirs->k != into->k               ? "input_channels"
                          : theirs->n != into->n             ? "output_channels"
                          : theirs->format != into->format   ? "format"
                          : theirs->scaling != into->scaling ? "input_scaling"
                          : theirs->block != into->block     ? "block_size"
                                                             : NULL;
  if (different != NULL) return KILN_INVALID("weights_of has another %s", different);
  *into = *theirs;
  kiln_conv_share(into->packed);
  return KILN_OK;
}

// Whatever happens, release what it has packed.
static kiln_status make_weights(const kiln_table* table, const kiln_f32_quantised_linear_desc* desc,
                                quantised_weights* into) {
  *into = (quantised_weights){.k = desc->input_channels,
                              .n = desc->output_channels,
                              .block = desc->block_size,
                              .format = desc->format,
                              .scaling = desc->input_scaling};
  KILN_TRY(check_channels("input_channels", into->k));
  KILN_TRY(check_channels("output_channels", into->n));
  if ((unsigned)desc->format > KILN_WEIGHTS_U4) {
    return KILN_INVALID(
        "format is %d; it must be KILN_WEIGHTS_I8, KILN_WEIGHTS_U8 or KILN_WEIGHTS_U4",
        (int)desc->format);
  }
  if (desc->weights_of != NULL) return share_weights(desc, into);
  into->method = desc->format == KILN_WEIGHTS_U4 ? &kiln_nibble_weights : &kiln_byte_weights;
  KILN_TRY(into->method->pack(table, desc, into));
  kiln_log("quantised linear %zu -> %zu: %s", into->k, into->n, into->gemm->name);
  return KILN_OK;
}

kiln_status kiln_f32_quantised_linear_create(const kiln_table* table,
                                             const kiln_f32_quantised_linear_desc* desc,
                                             kiln_f32_quantised_linear** layer) {
  KILN_REQUIRE(layer);
  *layer = NULL;
  kiln_f32_quantised_linear_desc own;
  KILN_READ_SIZED(own, desc, residual_last);
  KILN_TRY(kiln_resolve_table(&table));
  kiln_epilogue epilogue;
  KILN_TRY(kiln_epilogue_prepare(&epilogue, table, own.activations, own.residual_last));

  quantised_weights weights;
  const kiln_status status = make_weights(table, &own, &weights);
  kiln_f32_quantised_linear* made = NULL;
  if (status == KILN_OK) {
    const size_t columns = padded_columns(&weights) + COLUMN_SLACK;
    made = kiln_allocate_zeroed(sizeof *made + columns * sizeof(float), "a layer");
  }
  if (made == NULL) {
    kiln_conv_release(weights.packed);
    return status != KILN_OK ? status : KILN_OUT_OF_MEMORY;
  }
  made->weights = weights;
  made->epilogue = epilogue;
  made->cache_bytes = kiln_table_describe(table)->cpu.l2_bytes;
  if (own.bias != NULL) memcpy(made->bias, own.bias, weights.n * sizeof(float));
  *layer = made;
  return KILN_OK;
}

void kiln_f32_quantised_linear_destroy(kiln_f32_quantised_linear* layer) {
  if (layer != NULL) kiln_conv_release(layer->weights.packed);
  kiln_free(layer);
}

// ---- Runs

enum { INPUT, RESIDUAL, OUTPUT, TENSORS };

typedef struct {
  kiln_f32_quantised_linear_args args;
  kiln_view views[TENSORS];
  quantised_run run;
  kiln_gemm_plan plan;
  kiln_workspace workspace;
} planned_run;

static kiln_status view_matrix(kiln_view* view, size_t rows, size_t length, size_t* stride) {
  KILN_TRY(kiln_linear_check_matrix(*view, rows, length, *stride));
  if (*stride == 0) *stride = length;
  return kiln_view_rows(view, rows, length, *stride);
}

static kiln_status plan_run(planned_run* into, const kiln_f32_quantised_linear* layer,
                            const kiln_f32_quantised_linear_args* args) {
  KILN_REQUIRE(layer);
  kiln_f32_quantised_linear_args own;
  KILN_READ_SIZED(own, args, threads);
  const quantised_weights* weights = &layer->weights;
  kiln_view* views = into->views;
  views[INPUT] = KILN_VIEW(own, input);
  views[RESIDUAL] = KILN_VIEW(own, residual);
  views[OUTPUT] = KILN_VIEW(own, output);
  if (own.residual == NULL) own.residual_stride = 0;
  KILN_TRY(view_matrix(&views[INPUT], own.rows, weights->k, &own.input_stride));
  KILN_TRY(view_matrix(&views[OUTPUT], own.rows, weights->n, &own.output_stride));
  KILN_TRY(view_matrix(&views[RESIDUAL], own.rows, weights->n, &own.residual_stride));
  into->args = own;
  into->workspace.bytes = 0;
  if (own.rows == 0) return KILN_OK;

  const kiln_block output = {own.rows,     weights->n,        own.output,
                             own.residual, own.output_stride, own.residual_stride};
  const kiln_gemm_problem problem = {.products = 1,
                                     .m = own.rows,
                                     .n = weights->n,
                                     .k = weights->k,
                                     .tile_rows = weights->gemm->tile_rows,
                                     .tile_columns = weights->gemm->tile_columns,
                                     .b_bits = weights->method->weight_bits,
                                     .output_bits = 32,
                                     .source = KILN_B_PACKED,
                                     .has_pass = kiln_epilogue_has_pass(&layer->epilogue, &output),
                                     .cache_bytes = layer->cache_bytes};
  into->plan = kiln_gemm_plan_for(&problem, own.threads);
  into->run = (quantised_run){layer, own.input, own.input_stride, output, {0, 0}, into->plan.rows};
  return kiln_workspace_plan(&into->workspace, into->plan.slots,
                             weights->method->scratch_bytes(weights, into->plan.rows));
}

kiln_status kiln_f32_quantised_linear_workspace_size(const kiln_f32_quantised_linear* layer,
                                                     const kiln_f32_quantised_linear_args* args,
                                                     size_t* bytes) {
  KILN_REQUIRE(bytes);
  planned_run planned;
  KILN_TRY(plan_run(&planned, layer, args));
  *bytes = planned.workspace.bytes;
  return KILN_OK;
}

static void multiply_block(const void* context, const kiln_gemm_block* block) {
  const planned_run* planned = context;
  const kiln_f32_quantised_linear* layer = planned->run.layer;
  const kiln_block part = kiln_gemm_part(planned->run.output, block);
  layer->weights.method->multiply(&planned->run, block, &part,
                                  kiln_workspace_slot(&planned->workspace, block->slot));
  kiln_epilogue_finish(&layer->epilogue, &part);
}

kiln_status kiln_f32_quantised_linear_run(const kiln_f32_quantised_linear* layer,
                                          const kiln_f32_quantised_linear_args* args) {
  planned_run planned;
  KILN_TRY(plan_run(&planned, layer, args));
  const kiln_threads* threads = planned.args.threads;
  KILN_TRY(kiln_check_threads(threads));
  if (planned.args.rows == 0) return kiln_empty_run("quantised linear", "rows");
  const kiln_view* views = planned.views;
  KILN_TRY(kiln_check_input(&views[INPUT]));
  KILN_TRY(kiln_check_output(&views[OUTPUT]));
  KILN_TRY(kiln_check_views_apart(&views[INPUT], &views[OUTPUT]));
  KILN_TRY(kiln_check_residual(&views[RESIDUAL], &views[OUTPUT], layer->epilogue.residual_last));

  kiln_buffer tensors[TENSORS];
  for (size_t i = 0; i < TENSORS; i++) tensors[i] = kiln_view_extent(&views[i]);
  KILN_TRY(kiln_workspace_acquire(&planned.workspace, planned.args.workspace,
                                  planned.args.workspace_size, tensors, TENSORS));
  if (layer->weights.method->begin != NULL) layer->weights.method->begin(&planned.run, threads);
  kiln_gemm_run(&planned.plan, threads, multiply_block, &planned);
  kiln_workspace_release(&planned.workspace);
  return KILN_OK;
}
