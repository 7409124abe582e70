// Replaces a plan in float32 by one with weights of 16 bits: always if the caller's weights are of
// that size. Or by one that multiplies in bf16 or in parts of it, if that is allowed and faster.
#include <string.h>

#include "operators/conv/f32/cost.h"
#include "operators/conv/f32/half.h"
#include "operators/conv/f32/methods.h"
#include "operators/conv/staging.h"
#include "support/error.h"

// In the terms of cost.c, and fitted likewise.
static const double rounding_cycles = 3;   // for a vector of the input
static const double finishing_cycles = 3;  // for a vector of sums, which goes through memory
static const double waiting_cycles = 0.2;  // for a dot product in a tile of one vector
static const double least_speed_up =
    1.2;  // which the estimate must show, since it is often off by as much

// No CPU with AMX has been timed. These are well under what the tiles' instructions allow.
enum { TILES_GAIN_IN_BF16 = 4, TILES_GAIN_IN_BF16X3 = 2 };

static bool allows(kiln_precision precision, const conv_method* method) {
  if (method == &kiln_conv_bf16) return precision == KILN_PRECISION_BF16;
  return method != &kiln_conv_bf16x3 || precision != KILN_PRECISION_F32;
}

kiln_status kiln_conv_check_precision(const conv_request* request, const conv_layer* owner) {
  if (allows(request->mixed.precision, owner->method)) return KILN_OK;
  return KILN_INVALID("weights_of multiplies in %s, so precision must be %sKILN_PRECISION_BF16",
                      owner->method->name,
                      owner->method == &kiln_conv_bf16x3 ? "KILN_PRECISION_BF16X3 or " : "");
}

// `floats` is the same layer, as the planner of float32 left it.
static kiln_status prepare(conv_layer* conv, const conv_method* method, const kiln_table* table,
                           const conv_request* request, const conv_layer* floats) {
  const kiln_f32_conv_desc* desc = &request->desc;
  if (floats->axes_swapped) kiln_conv_swap_axes(conv);
  conv->row_unit = conv->column_unit = conv->repeats = 1;
  conv->lanes = floats->lanes;
  conv->cache_bytes = floats->cache_bytes;
  conv->weight_type = request->mixed.weight_type;
  conv->method = method;
  conv->plan = (kiln_conv2d_plan){.algorithm = KILN_CONV_DIRECT,
                                  .block = desc->block,
                                  .reason = "cost model",
                                  .method = method->name,
                                  .largest_winograd_tile = floats->plan.largest_winograd_tile};
  if (desc->block == 0) conv->plan.block = kiln_conv_best_block(conv);
  KILN_TRY(method->prepare(conv, table, NULL));
  return kiln_conv_prepare_staging(conv, table);
}

// It takes no other operation's choice, since being handed one for AMX asks for the tiles.
static bool is_pinned(const kiln_table* table, const kiln_kernel* kernel) {
  size_t index = 0;
  for (const kiln_operation* each = kiln_kernels.operations;
       strcmp(each->name, kernel->operation) != 0; each++) {
    index += each->kind_count;
  }
  const kiln_choice* choice = kiln_table_choice_at(table, index);
  return choice != NULL && choice->kernel == kernel && strcmp(choice->reason, "pin") == 0;
}

static bool is_on_tiles(const kiln_kernel* gemm) { return strcmp(gemm->isa, "amx") == 0; }

// On AMD's cores a dot product takes as long as a multiply-add, and does twice as much. On Intel's
// it takes four times as long. Arm's matrix product does four times as much, but has not been
// timed, and so counts as AMD's does.
static bool has_fast_dot(const kiln_table* table, const kiln_kernel* gemm) {
  if (strcmp(gemm->isa, "neonbf16") == 0) return true;
  const char* cpu_id = kiln_table_describe(table)->cpu_id;
  return strcmp(gemm->isa, "avx512bf16") == 0 && cpu_id != NULL && strstr(cpu_id, "AMD") != NULL;
}

// Each method costs what a direct convolution in float32 does with its kernel and its weights.
// Faster products count as fewer input channels, and in bf16 the rounding comes on top.
static double cost_of(const conv_layer* conv, const kiln_table* table) {
  const conv_box size = {conv->planned_rows, conv->planned_columns, conv->output_channels, 1};
  if (allows(KILN_PRECISION_F32, conv->method) && conv->method != &kiln_conv_widening) {
    return kiln_conv_cost(conv, table, size);
  }
  conv_layer direct = *conv;
  direct.method = conv_is_pointwise(conv) ? &kiln_conv_pointwise : &kiln_conv_indirect;
  if (conv->method == &kiln_conv_widening) return kiln_conv_cost(&direct, table, size);
  if (conv->method == &kiln_conv_bf16x3) {
    direct.group_inputs = kiln_divide_up(conv->group_inputs, TILES_GAIN_IN_BF16X3);
    return kiln_conv_cost(&direct, table, size);
  }
  direct.group_inputs =
      kiln_divide_up(conv->group_inputs, is_on_tiles(conv->kernels[0]) ? TILES_GAIN_IN_BF16 : 2);
  const double inputs = (double)kiln_conv_most_inputs(conv->vertical, size.rows) *
                        (double)kiln_conv_most_inputs(conv->horizontal, size.columns) *
                        (double)conv->input_channels;
  const size_t vectors = kiln_divide_up(conv->output_channels, conv->lanes);
  const double sums = (double)size.rows * (double)size.columns * (double)vectors;
  const double waits = vectors == 1 ? (double)conv->taps * (double)direct.group_inputs : 0;
  return kiln_conv_cost(&direct, table, size) + inputs / (double)conv->lanes * rounding_cycles +
         sums * (finishing_cycles + waits * waiting_cycles);
}

static bool may_take(const conv_layer* shape, const conv_request* request,
                     const conv_method* method) {
  const kiln_f32_conv_desc* desc = &request->desc;
  return allows(request->mixed.precision, method) && shape->groups == 1 &&
         !conv_is_transposed(shape) && desc->algorithm != KILN_CONV_WINOGRAD &&
         desc->winograd_tile == 0;
}

static bool fits_cap(const conv_layer* conv, const kiln_f32_conv_desc* desc) {
  return desc->max_packed_bytes == 0 || conv->plan.packed_bytes <= desc->max_packed_bytes;
}

// Replaces the plan by one of a lower precision, if that is pinned or faster.
static void consider(const conv_layer* shape, const kiln_table* table, const conv_request* request,
                     const conv_method* method, conv_layer* chosen) {
  conv_layer lower = *shape;
  if (!may_take(shape, request, method) ||
      prepare(&lower, method, table, request, chosen) != KILN_OK ||
      !fits_cap(&lower, &request->desc)) {
    return;
  }
  const kiln_kernel* gemm = lower.kernels[0];
  if (is_pinned(table, gemm)) {
    lower.plan.reason = "forced";
    *chosen = lower;
  } else if ((is_on_tiles(gemm) || has_fast_dot(table, gemm)) &&
             cost_of(&lower, table) * least_speed_up < cost_of(chosen, table)) {
    *chosen = lower;
  }
}

kiln_status kiln_conv_plan_request(const conv_layer* shape, const kiln_table* table,
                                   const conv_request* request, const kiln_layer_tuning* tuning,
                                   conv_planned* planned) {
  const bool is_half = request->mixed.weight_type != KILN_F32;
  kiln_f32_conv_desc desc = request->desc;
  if (is_half) desc.max_packed_bytes = 0;
  KILN_TRY(kiln_conv_plan(shape, table, &desc, tuning, planned));
  conv_layer* chosen = &planned->layer;
  if (is_half) {
    conv_layer widening = *shape;
    KILN_TRY(prepare(&widening, &kiln_conv_widening, table, request, chosen));
    *chosen = widening;
  }
  if (!is_half) consider(shape, table, request, &kiln_conv_bf16x3, chosen);
  consider(shape, table, request, &kiln_conv_bf16, chosen);
  if (fits_cap(chosen, &request->desc)) return KILN_OK;
  return KILN_FAIL(KILN_UNSUPPORTED, "max_packed_bytes is %zu; the smallest plan allowed needs %zu",
                   request->desc.max_packed_bytes, chosen->plan.packed_bytes);
}
