#include "operators/conv/i8/arithmetic.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "support/memory.h"
#include "support/quantisation.h"
#include "support/sized.h"
#include "support/sizes.h"

enum { TYPICAL_PIXELS = 64 };  // in a block, for choosing kernels

static bool is_bytes(kiln_type type) { return type == KILN_I8 || type == KILN_U8; }

static kiln_status check_output(const kiln_i8_product* product, kiln_i8_clamp* clamp) {
  const kiln_type type = product->output.type;
  if (is_bytes(type)) {
    KILN_TRY(kiln_check_quantisation("output", product->output, true));
    return kiln_check_i8_clamp("clamp", type, product->clamp, clamp);
  }
  if (type != KILN_I32 && type != KILN_F32) {
    return KILN_INVALID("output.type is %d; it must be KILN_I8, KILN_U8, KILN_I32 or KILN_F32",
                        (int)type);
  }
  if (product->clamp != NULL || product->table != NULL || product->addition != NULL) {
    return KILN_INVALID("%s is set; it needs an output.type of KILN_I8 or KILN_U8",
                        product->clamp != NULL   ? "clamp"
                        : product->table != NULL ? "table"
                                                 : "addition");
  }
  if (type == KILN_I32 && product->float_bias != NULL) {
    return KILN_INVALID("float_bias is set; it must be NULL for an output.type of KILN_I32");
  }
  return KILN_OK;
}

static kiln_status read_zero_points(const kiln_i8_product* product, size_t channels,
                                    i8_arithmetic* arithmetic) {
  const kiln_i8_clamp range = kiln_i8_range(product->weight_type);
  arithmetic->weights_fit_i8 = true;
  for (size_t c = 0; c < channels; c++) {
    const size_t at = product->zero_point_per_channel ? c : 0;
    const int32_t zero = product->weight_zero_points != NULL ? product->weight_zero_points[at] : 0;
    if (zero < range.min || zero > range.max) {
      return KILN_INVALID("weight_zero_points[%zu] is %ld; for this type it must be from %d to %d",
                          at, (long)zero, (int)range.min, (int)range.max);
    }
    arithmetic->weight_zero_points[c] = zero;
    if (zero != range.min + 128) arithmetic->weights_fit_i8 = false;
  }
  return KILN_OK;
}

static kiln_status read_scale(const kiln_i8_product* product, size_t channel,
                              i8_arithmetic* arithmetic) {
  const size_t at = product->scale_per_channel ? channel : 0;
  const float weight_scale = product->weight_scales[at];
  if (!(weight_scale >= 0 && weight_scale <= FLT_MAX)) {
    return KILN_INVALID("weight_scales[%zu] is %g; it must be finite and at least 0", at,
                        (double)weight_scale);
  }
  const float unit = is_bytes(product->output.type) ? product->output.scale : 1;
  const float sum_scale = product->input.scale * weight_scale;
  arithmetic->scale[channel] = sum_scale / unit;
  if (!isfinite(arithmetic->scale[channel])) {
    return KILN_INVALID(
        "weight_scales[%zu] is %g; times input.scale, and over output.scale, it must stay finite",
        at, (double)weight_scale);
  }
  if (product->float_bias == NULL) return KILN_OK;
  arithmetic->float_bias[channel] = product->float_bias[channel] / unit;
  if (isfinite(arithmetic->float_bias[channel])) return KILN_OK;
  return KILN_INVALID("float_bias[%zu] is %g; it must be finite, and stay so over output.scale",
                      channel, (double)product->float_bias[channel]);
}

static kiln_status read_scales(const kiln_i8_product* product, size_t channels, size_t terms,
                               i8_arithmetic* arithmetic) {
  const float* weight_scales = product->weight_scales;
  KILN_REQUIRE(weight_scales);
  arithmetic->is_simple = is_bytes(product->output.type) && product->float_bias == NULL;
  for (size_t c = 0; c < channels; c++) {
    KILN_TRY(read_scale(product, c, arithmetic));
    const double largest = fabs((double)arithmetic->bias[c]) + (double)terms * 255 * 255;
    if (fmin(largest, 0x1p31) * arithmetic->scale[c] >= 0x1p30) arithmetic->is_simple = false;
  }
  return KILN_OK;
}

static kiln_status read_addition(const kiln_i8_product* product, kiln_i8_binary_kernel_args* add) {
  add->a_quantisation = product->table != NULL ? product->table_output : product->output;
  add->b_quantisation = product->addition->residual;
  add->output_quantisation = product->addition->sum;
  KILN_TRY(kiln_check_quantisation("table_output", add->a_quantisation, false));
  KILN_TRY(kiln_check_quantisation("addition->residual", add->b_quantisation, false));
  KILN_TRY(kiln_check_quantisation("addition->sum", add->output_quantisation, true));
  return kiln_check_i8_clamp("addition->clamp", add->output_quantisation.type,
                             product->addition->clamp, &add->clamp);
}

static kiln_status prepare_passes(const kiln_table* table, const kiln_i8_product* product,
                                  size_t channels, i8_arithmetic* arithmetic) {
  const kiln_type made = product->output.type == KILN_F32 ? KILN_F32 : KILN_I8;
  arithmetic->rescale = kiln_select_i8_rescale(table, made, TYPICAL_PIXELS, channels);
  if (arithmetic->rescale == NULL) return KILN_UNSUPPORTED;
  arithmetic->has_table = product->table != NULL;
  if (arithmetic->has_table) {
    memcpy(arithmetic->table, product->table, sizeof arithmetic->table);
    arithmetic->lookup = kiln_select_i8_lookup(table, TYPICAL_PIXELS, channels);
    if (arithmetic->lookup == NULL) return KILN_UNSUPPORTED;
  }
  arithmetic->has_addition = product->addition != NULL;
  if (!arithmetic->has_addition) return KILN_OK;
  KILN_TRY(read_addition(product, &arithmetic->addition));
  arithmetic->add = kiln_select_i8_binary(table, KILN_ADD, false, TYPICAL_PIXELS, channels);
  return arithmetic->add != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// The four arrays share one allocation.
static kiln_status allocate_arrays(size_t channels, i8_arithmetic* arithmetic) {
  const size_t length = kiln_round_up(channels + I8_CHANNEL_SLACK, KILN_LINE_FLOATS);
  arithmetic->bias = kiln_allocate_zeroed(4 * length * sizeof(int32_t), "the bias and scales");
  if (arithmetic->bias == NULL) return KILN_OUT_OF_MEMORY;
  arithmetic->weight_zero_points = arithmetic->bias + length;
  arithmetic->scale = (float*)(arithmetic->bias + 2 * length);
  arithmetic->float_bias = arithmetic->scale + length;
  return KILN_OK;
}

kiln_status kiln_i8_arithmetic_make(const kiln_table* table, const kiln_i8_product* product,
                                    size_t channels, size_t terms, i8_arithmetic* arithmetic) {
  kiln_i8_product own;
  KILN_READ_SIZED(own, product, addition);
  const bool raw = own.output.type == KILN_I32;
  if (raw) own.input.scale = 1;
  *arithmetic = (i8_arithmetic){own.input, own.output, own.weight_type};
  KILN_TRY(kiln_check_quantisation("input", own.input, false));
  if (!is_bytes(own.weight_type)) {
    return KILN_INVALID("weight_type is %d; it must be KILN_I8 or KILN_U8", (int)own.weight_type);
  }
  KILN_TRY(check_output(&own, &arithmetic->clamp));
  KILN_TRY(allocate_arrays(channels, arithmetic));
  if (own.bias != NULL) memcpy(arithmetic->bias, own.bias, channels * sizeof *own.bias);
  KILN_TRY(read_zero_points(&own, channels, arithmetic));
  if (raw) return KILN_OK;
  KILN_TRY(read_scales(&own, channels, terms, arithmetic));
  return prepare_passes(table, &own, channels, arithmetic);
}

void kiln_i8_arithmetic_free(i8_arithmetic* arithmetic) { kiln_free(arithmetic->bias); }

kiln_status kiln_i8_check_sums(const i8_arithmetic* arithmetic, const i8_weight_totals* totals,
                               size_t channels) {
  const kiln_i8_clamp range = kiln_i8_range(arithmetic->input.type);
  const int64_t low = range.min - arithmetic->input.zero_point;
  const int64_t high = range.max - arithmetic->input.zero_point;
  for (size_t c = 0; c < channels; c++) {
    const int64_t most = arithmetic->bias[c] + totals[c].positive * high + totals[c].negative * low;
    const int64_t least =
        arithmetic->bias[c] + totals[c].positive * low + totals[c].negative * high;
    if (least >= INT32_MIN && most <= INT32_MAX) continue;
    return KILN_INVALID(
        "weights and bias of output channel %zu could sum to %lld; every sum must fit in int32", c,
        (long long)(most > INT32_MAX ? most : least));
  }
  return KILN_OK;
}
