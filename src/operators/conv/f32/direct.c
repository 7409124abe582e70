// Direct convolution in NHWC: a GEMM over pixels, which finds its rows through pointers unless the
// convolution is pointwise.
#include <string.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/pointers.h"
#include "operators/gemm/driver.h"
#include "operators/gemm/packed.h"
#include "support/error.h"

typedef const void* gemm_selector(const conv_layer* conv, const kiln_table* table, size_t rows);

// A kernel that is made for one row would read all the weights again for each row of a larger run,
// so it gets a partner that can read the same packing, or else gives way to one.
static bool choose_kernels(conv_layer* conv, const kiln_table* table, gemm_selector* select,
                           const kiln_kernel* tuned) {
  const size_t planned = kiln_times(conv->planned_rows, conv->planned_columns);
  if (!kiln_conv_use(conv, select(conv, table, kiln_min(conv->plan.block, planned)), tuned)) {
    return false;
  }
  const kiln_kernel* chosen = conv->many_rows = conv->kernels[0];
  if (chosen->tile_rows > 1 || chosen == tuned) return true;
  // So few rows that it is no kernel for AMX, which would have to take the single rows too.
  enum { PARTNER_ROWS = 24 };
  conv->many_rows = select(conv, table, kiln_min(conv->plan.block, PARTNER_ROWS));
  if (conv->many_rows == NULL) return false;
  const bool agree = conv->many_rows->tile_columns == chosen->tile_columns &&
                     strcmp(conv->many_rows->isa, chosen->isa) == 0;
  if (!agree) conv->kernels[0] = NULL;
  return kiln_conv_use(conv, conv->many_rows, NULL);
}

static kiln_status prepare_gemm(conv_layer* conv, const kiln_table* table, gemm_selector* select,
                                const kiln_kernel* tuned) {
  if (!choose_kernels(conv, table, select, tuned)) return KILN_UNSUPPORTED;
  conv->pack =
      (const kiln_kernel*)kiln_select_f32_pack(table, conv->group_outputs, conv->group_inputs);
  conv->channel_unit = conv->groups == 1 ? conv_panel(conv) : conv->group_outputs;
  conv->plan.has_blocks = true;
  conv->plan.packed_bytes = kiln_times3(kiln_round_up(conv->group_outputs, conv_panel(conv)),
                                        conv->taps * conv->input_channels, sizeof(float));
  return conv->pack != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// The packed weights from an output channel on.
static float* weights_from(const conv_layer* conv, size_t channel) {
  return (float*)conv->packed + conv_packed_column(conv, channel) * conv->taps * conv->group_inputs;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const float* values = weights.values;
  for (size_t group = 0; group < conv->groups; group++) {
    weights.values = values + group * weights.group_stride;
    kiln_conv_pack(conv, weights, conv->group_outputs, conv->taps, conv->group_inputs,
                   conv_panel(conv), weights_from(conv, group * conv->group_outputs));
  }
  return KILN_OK;
}

static size_t first_input(const conv_layer* conv, size_t channel) {
  return channel / conv->group_outputs * conv->group_inputs;
}

// ---- Pointwise

static const void* select_gemm(const conv_layer* conv, const kiln_table* table, size_t rows) {
  return kiln_select_f32_gemm(table, rows, conv->group_outputs, conv->group_inputs);
}

static kiln_status prepare_pointwise(conv_layer* conv, const kiln_table* table,
                                     const kiln_kernel* tuned) {
  return prepare_gemm(conv, table, select_gemm, tuned);
}

// run.c presents a pointwise image as one long row.
static void run_pointwise(const conv_layer* conv, const conv_region* region, void* scratch) {
  (void)scratch;
  const size_t pixels = region->columns.outputs;
  const size_t n = kiln_min(region->channels, conv->group_outputs);
  // Groups share cache lines, so they take turns on each block of pixels.
  const size_t turn = conv->groups > 1 ? conv->plan.block : pixels;
  for (size_t x = 0; x < pixels; x += turn) {
    for (size_t c = 0; c < region->channels; c += n) {
      const size_t channel = region->first_channel + c;
      const size_t at = conv_offset(region->input_strides, 0, x, first_input(conv, channel));
      const kiln_f32_packed_product product = {
          .kernel = conv_kernel_for(conv, pixels),
          .k = conv->group_inputs,
          .a = (const float*)region->input + at,
          .a_stride = region->input_strides.pixel,
          .packed = weights_from(conv, channel),
          .bias = conv_bias(conv, channel),
          .output = kiln_conv_block(region, 0, (kiln_range){x, kiln_min(turn, pixels - x)},
                                    (kiln_range){c, n}),
          .epilogue = conv->epilogue,
          .cache_bytes = conv->cache_bytes,
          .rows_at_once = conv->plan.block};
      kiln_f32_multiply_packed(&product, NULL);
    }
  }
}

const conv_method kiln_conv_pointwise = {"pointwise", KILN_NHWC, prepare_pointwise, pack,
                                         run_pointwise};

// ---- Indirect

static const void* select_igemm(const conv_layer* conv, const kiln_table* table, size_t rows) {
  const size_t merged = kiln_conv_piece_pixels(conv, conv->input_channels);
  return kiln_select_f32_igemm(table, rows, conv->group_outputs, merged * conv->group_inputs);
}

static kiln_status prepare_pointers(conv_layer* conv, const kiln_table* table,
                                    gemm_selector* select, const kiln_kernel* tuned) {
  KILN_TRY(prepare_gemm(conv, table, select, tuned));
  conv->scratch_bytes = kiln_conv_table_bytes(conv, conv->plan.block);
  conv->folds_batches = true;
  return KILN_OK;
}

static kiln_status prepare_indirect(conv_layer* conv, const kiln_table* table,
                                    const kiln_kernel* tuned) {
  KILN_TRY(prepare_pointers(conv, table, select_igemm, tuned));
  kiln_conv_prepare_tap_by_tap(conv, table);
  return KILN_OK;
}

static void multiply_pieces(const void* context, const kiln_gemm_block* block) {
  const indirect_product* product = context;
  const conv_layer* conv = product->conv;
  const conv_region* region = product->region;
  if (block->starts_band) {
    kiln_conv_fill_table(conv, region, product->row, block->rows, product->table);
  }
  const void* igemm = conv_kernel_for(conv, block->rows.count);
  const size_t merged = kiln_conv_piece_pixels(conv, region->input_strides.pixel);
  const kiln_block output = kiln_conv_block(region, product->row, block->rows, block->columns);
  const float* residual = kiln_epilogue_residual(conv->epilogue, &output);
  kiln_f32_igemm_kernel_args args = {.m = output.rows,
                                     .n = kiln_min(output.length, conv->group_outputs),
                                     .k = merged * conv->group_inputs,
                                     .taps = conv->taps / merged,
                                     .a = (const float* const*)product->table,
                                     .a_stride = output.rows,
                                     .output_stride = output.output_stride,
                                     .clamp = kiln_epilogue_clamp(conv->epilogue, &output)};
  for (size_t c = 0; c < output.length; c += args.n) {
    const size_t channel = region->first_channel + block->columns.first + c;
    args.a_offset = first_input(conv, channel);
    args.packed = weights_from(conv, channel);
    args.bias = conv_bias(conv, channel);
    args.residual = residual != NULL ? residual + c : NULL;
    args.output = output.output + c;
    if (conv->method == &kiln_conv_bf16x3) {
      ((const kiln_f32_igemm_bf16x3_kernel*)igemm)->run(&(kiln_f32_igemm_bf16x3_kernel_args){args});
    } else {
      ((const kiln_f32_igemm_kernel*)igemm)->run(&args);
    }
  }
  kiln_epilogue_finish(conv->epilogue, &output);
}

// Where the output's rows follow one another in memory, blocks run on from one into the next.
void kiln_conv_multiply_indirect(const conv_layer* conv, const conv_region* region,
                                 size_t weight_bits, kiln_gemm_multiply* multiply,
                                 const void** table) {
  const size_t rows = conv_joined_rows(region);
  const kiln_gemm_problem problem = {
      .products = 1,
      .m = rows * region->columns.outputs,
      .n = region->channels,
      .k = conv->taps * conv->group_inputs,
      .tile_rows = kiln_min(conv->many_rows->tile_rows, conv->plan.block),
      .tile_columns = conv->channel_unit,
      .b_bits = weight_bits,
      .output_bits = 32,
      .source = KILN_B_PACKED,
      .has_pass = kiln_conv_fusion(conv, region).has_pass,
      .cache_bytes = conv->cache_bytes,
      .rows = conv->plan.block};
  const kiln_gemm_plan plan = kiln_gemm_plan_for(&problem, NULL);
  const size_t images = kiln_divide_up(rows, region->rows.outputs);
  for (size_t first = 0; first < region->images; first += images) {
    const conv_region joined = kiln_conv_images(conv, region, (kiln_range){first, images});
    indirect_product product = {conv, &joined, 0, table};
    for (; product.row < region->rows.outputs; product.row += rows) {
      kiln_gemm_run(&plan, NULL, multiply, &product);
    }
  }
}

static void run_indirect(const conv_layer* conv, const conv_region* region, void* scratch) {
  if (region->mostly_padding && conv->add != NULL) {
    kiln_conv_run_tap_by_tap(conv, region, scratch);
  } else {
    kiln_conv_multiply_indirect(conv, region, 32, multiply_pieces, (const void**)scratch);
  }
}

const conv_method kiln_conv_indirect = {"indirect", KILN_NHWC, prepare_indirect, pack,
                                        run_indirect};

// ---- The same with three products of bf16 parts

static const void* select_bf16x3(const conv_layer* conv, const kiln_table* table, size_t rows) {
  const size_t planned = kiln_times(conv->planned_rows, conv->planned_columns);
  return kiln_select_f32_igemm_bf16x3(table, kiln_min(rows, planned), conv->group_outputs,
                                      kiln_times(conv->taps, conv->group_inputs));
}

static kiln_status prepare_bf16x3(conv_layer* conv, const kiln_table* table,
                                  const kiln_kernel* tuned) {
  return prepare_pointers(conv, table, select_bf16x3, tuned);
}

const conv_method kiln_conv_bf16x3 = {"bf16x3", KILN_NHWC, prepare_bf16x3, pack, run_indirect};
