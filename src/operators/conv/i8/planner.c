// Chooses the method and the block of a convolution on bytes. A few rules suffice, since there is
// one size of Winograd tile and one kernel for each ISA.
#include "operators/conv/i8/planner.h"

#include <string.h>

#include "operators/conv/i8/methods.h"
#include "operators/conv/staging.h"
#include "support/error.h"

enum {
  BLOCK_BYTES = 64 << 10,  // of inputs and outputs, which pay for setting a block up
  LEAST_PIXELS = 224,      // that pay for reading the weights once more
  MOST_PIXELS = 1024,
  LEAST_WINOGRAD_CHANNELS = 16,  // with fewer, the transforms cost what the products save
  WINOGRAD_TILES = 60
};

static size_t best_block(const conv_layer* conv) {
  if (conv->plan.winograd_tile != 0) return WINOGRAD_TILES;
  if (conv->method == &kiln_i8_conv_depthwise) return kiln_i8_depthwise_block(conv);
  const size_t pixels = BLOCK_BYTES / (2 * conv->group_inputs + conv->group_outputs);
  return kiln_min(kiln_max(pixels, LEAST_PIXELS), MOST_PIXELS);
}

static bool winograd_is_faster(const conv_layer* conv, const kiln_table* table) {
  const kiln_i8_gemm_kernel* gemm = kiln_i8_conv_select_gemm(conv, table);
  // A feature's dot product of bytes is faster than anything in int16.
  if (gemm == NULL || (kiln_kernel_weight_type(&gemm->info) == KILN_I8 &&
                       strcmp(gemm->info.isa, kiln_kernel_base(&gemm->info)) != 0)) {
    return false;
  }
  const size_t least_side = kiln_kernel_weight_type(&gemm->info) == KILN_I8 ? 8 : 4;
  return conv->input_channels >= LEAST_WINOGRAD_CHANNELS &&
         kiln_min(conv->planned_rows, conv->planned_columns) >= least_side;
}

static kiln_status prepare_method(conv_layer* conv, const kiln_table* table,
                                  kiln_layer_tuning choice) {
  const bool depthwise = i8_arithmetic_of(conv)->is_simple && kiln_i8_conv_suits_depthwise(conv);
  conv->method = choice.winograd_tile != 0 ? &kiln_i8_conv_winograd
                 : depthwise               ? &kiln_i8_conv_depthwise
                                           : &kiln_i8_conv_gemm;
  conv->plan.block = choice.block != 0 ? choice.block : best_block(conv);
  return conv->method->prepare(conv, table, choice.kernel);
}

static kiln_status prepare_phases(conv_planned* planned, const kiln_table* table,
                                  kiln_layer_tuning choice) {
  conv_layer* conv = &planned->layer;
  conv->phases = planned->phases;
  kiln_conv_describe_phases(conv);
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    if (conv->phases[shape].taps == 0) continue;
    conv->phases[shape].method = &kiln_i8_conv_gemm;
    conv->phases[shape].plan.block = choice.block != 0 ? choice.block : best_block(conv);
    KILN_TRY(kiln_i8_conv_gemm.prepare(&conv->phases[shape], table, choice.kernel));
  }
  conv->method = &kiln_i8_conv_transposed;
  return conv->method->prepare(conv, table, NULL);
}

static kiln_status prepare(const conv_layer* shape, const kiln_table* table, size_t cap,
                           kiln_layer_tuning choice, conv_planned* planned) {
  const kiln_table_info* machine = kiln_table_describe(table);
  conv_layer* conv = &planned->layer;
  *conv = *shape;
  conv->plan.algorithm = choice.winograd_tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
  conv->plan.winograd_tile = choice.winograd_tile;
  conv->row_unit = conv->column_unit = conv->channel_unit = conv->repeats = 1;
  conv->lanes = machine->lanes;
  conv->cache_bytes = machine->cpu.l2_bytes;
  KILN_TRY(conv_is_transposed(conv) ? prepare_phases(planned, table, choice)
                                    : prepare_method(conv, table, choice));
  conv->plan.method = conv->method->name;
  KILN_TRY(kiln_conv_prepare_staging(conv, table));
  if (cap == 0 || conv->plan.packed_bytes <= cap) return KILN_OK;
  return KILN_FAIL(KILN_UNSUPPORTED, "max_packed_bytes is %zu; the smallest plan allowed needs %zu",
                   cap, conv->plan.packed_bytes);
}

kiln_status kiln_i8_conv_choose(const conv_layer* shape, const kiln_table* table,
                                const kiln_f32_conv_desc* desc, const kiln_layer_tuning* tuning,
                                conv_planned* planned) {
  const char* obstacle = kiln_i8_winograd_obstacle(shape);
  const size_t largest_tile = obstacle == NULL ? 2 : 0;
  const bool needs_winograd = desc->algorithm == KILN_CONV_WINOGRAD || desc->winograd_tile != 0;
  if (desc->winograd_tile != 0 && desc->winograd_tile != 2) obstacle = "a winograd_tile of 2";
  if (needs_winograd && obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED, "algorithm or winograd_tile forces Winograd, which needs %s",
                     obstacle);
  }
  const size_t cap = desc->max_packed_bytes;
  const bool forced = needs_winograd || desc->algorithm != KILN_CONV_AUTO || desc->block != 0;
  const bool tuned = !forced && tuning != NULL && tuning->winograd_tile <= largest_tile &&
                     prepare(shape, table, cap, *tuning, planned) == KILN_OK;
  if (!tuned) {
    const bool winograd = needs_winograd || (desc->algorithm == KILN_CONV_AUTO &&
                                             obstacle == NULL && winograd_is_faster(shape, table));
    kiln_status status =
        prepare(shape, table, cap, (kiln_layer_tuning){winograd ? 2 : 0, desc->block}, planned);
    if (status != KILN_OK && winograd && !needs_winograd) {
      status = prepare(shape, table, cap, (kiln_layer_tuning){0, desc->block}, planned);
    }
    KILN_TRY(status);
  }
  planned->layer.plan.reason = forced ? "forced" : tuned ? "profile" : "cost model";
  planned->layer.plan.largest_winograd_tile = largest_tile;
  return KILN_OK;
}
