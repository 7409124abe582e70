// Lists the ways to compute a convolution, and takes the cheapest that the caller allows.
#include "operators/conv/planner.h"

#include <math.h>
#include <string.h>

#include "operators/conv/cost.h"
#include "operators/conv/staging.h"
#include "support/error.h"

bool kiln_conv_use(kiln_f32_conv2d* conv, const void* selected, const kiln_kernel* tuned) {
  const kiln_kernel* kernel = selected;  // the first member of every typed row
  if (kernel == NULL) return false;
  if (tuned != NULL && strcmp(tuned->operation, kernel->operation) == 0) kernel = tuned;
  size_t count = 0;
  while (conv->kernels[count] != NULL) count++;
  conv->kernels[count] = kernel;
  return true;
}

static bool fits_planar_depthwise(const kiln_f32_conv2d* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t most_pad =
      kiln_max(kiln_max(v.pad_before, v.pad_after), kiln_max(h.pad_before, h.pad_after));
  return (v.kernel == 3 || v.kernel == 5) && h.kernel == v.kernel && v.stride <= 2 &&
         h.stride == v.stride && v.dilation == 1 && h.dilation == 1 && most_pad <= v.kernel / 2;
}

static const conv_method* direct_method(const kiln_f32_conv2d* conv,
                                        const kiln_table_info* machine) {
  const bool planar = conv->layout == KILN_NCHW;
  if (conv->group_inputs == 1 && planar && fits_planar_depthwise(conv) &&
      kiln_conv_planes_beat_staging(conv, machine))
    return &kiln_conv_planar_depthwise;
  // From a cache line of outputs per input on, each group is better off as a GEMM of its own.
  if (conv->group_inputs == 1 && conv->groups > 1 && conv->group_outputs < KILN_LINE_FLOATS)
    return &kiln_conv_depthwise;
  if (!conv_is_pointwise(conv)) return &kiln_conv_indirect;
  const bool one_pixel = conv->planned_rows == 1 && conv->planned_columns == 1;
  return planar && !one_pixel ? &kiln_conv_planar_pointwise : &kiln_conv_pointwise;
}

// NULL if Winograd can compute the convolution, and otherwise what it needs.
static const char* winograd_obstacle(const kiln_f32_conv2d* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  if (v.kernel != h.kernel || v.kernel < 2 || v.kernel >= KILN_WINOGRAD_MAX_SIZE) {
    return "a square kernel (kernel_height, kernel_width) from 2x2 to 7x7";
  }
  if (v.stride != 1 || h.stride != 1) return "stride_height and stride_width of 1";
  if (v.dilation != 1 || h.dilation != 1) return "dilation_height and dilation_width of 1";
  return conv->groups != 1 ? "groups of 1" : NULL;
}

typedef struct {
  const kiln_f32_conv2d* shape;
  const kiln_table* table;
  size_t max_packed_bytes;
  kiln_f32_conv2d best;
  double best_cost;
  kiln_status refusal;  // of the latest candidate that failed, whose message stands
} plan_search;

static kiln_status prepare(const plan_search* search, kiln_layer_tuning choice,
                           kiln_f32_conv2d* conv) {
  const kiln_table_info* machine = kiln_table_describe(search->table);
  conv->method = choice.winograd_tile != 0 ? &kiln_conv_winograd : direct_method(conv, machine);
  conv->plan.algorithm = choice.winograd_tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
  conv->plan.winograd_tile = choice.winograd_tile;
  conv->plan.block = choice.block != 0 ? choice.block : kiln_conv_best_block(conv, machine);
  conv->pixel_unit = conv->channel_unit = 1;
  conv->lanes = machine->lanes;
  conv->cache_bytes = machine->cpu.l2_bytes;
  KILN_TRY(conv->method->prepare(conv, search->table, choice.kernel));
  KILN_TRY(kiln_conv_prepare_staging(conv, search->table));
  if (search->max_packed_bytes != 0 && conv->plan.packed_bytes > search->max_packed_bytes) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "max_packed_bytes is %zu; the smallest plan allowed needs %zu",
                     search->max_packed_bytes, conv->plan.packed_bytes);
  }
  return KILN_OK;
}

static void consider(plan_search* search, kiln_layer_tuning choice, const char* reason) {
  kiln_f32_conv2d candidate = *search->shape;
  const kiln_status status = prepare(search, choice, &candidate);
  if (status != KILN_OK) {
    search->refusal = status;
    return;
  }
  const double cost = kiln_conv_cost(&candidate, search->table);
  if (cost < search->best_cost) {
    search->best = candidate;
    search->best.plan.reason = reason;
    search->best_cost = cost;
  }
}

kiln_status kiln_conv_plan(kiln_f32_conv2d* conv, const kiln_table* table,
                           const kiln_f32_conv2d_desc* desc, const kiln_layer_tuning* tuning) {
  const char* obstacle = winograd_obstacle(conv);
  const bool needs_winograd = desc->algorithm == KILN_CONV_WINOGRAD || desc->winograd_tile != 0;
  if (needs_winograd && obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED, "algorithm or winograd_tile forces Winograd, which needs %s",
                     obstacle);
  }
  const bool forced = needs_winograd || desc->algorithm != KILN_CONV_AUTO || desc->block != 0;
  const char* reason = forced ? "forced" : "cost model";
  plan_search search = {conv, table, desc->max_packed_bytes, .best_cost = INFINITY,
                        .refusal = KILN_UNSUPPORTED};
  if (desc->winograd_tile != 0) {
    consider(&search, (kiln_layer_tuning){desc->winograd_tile, desc->block}, reason);
  } else {
    if (tuning != NULL && !forced && (tuning->winograd_tile == 0 || obstacle == NULL))
      consider(&search, *tuning, "profile");
    if (search.best.method == NULL) {
      // Largest first, so that the last refusal is that of the plan with the smallest needs.
      const bool may_winograd = obstacle == NULL && desc->algorithm != KILN_CONV_DIRECT;
      for (size_t tile = may_winograd ? KILN_WINOGRAD_MAX_SIZE + 1 - conv->vertical.kernel : 0;
           tile >= 2; tile--) {
        consider(&search, (kiln_layer_tuning){tile, desc->block}, reason);
      }
      if (!needs_winograd) consider(&search, (kiln_layer_tuning){0, desc->block}, reason);
    }
  }
  if (search.best.method == NULL) return search.refusal;
  *conv = search.best;
  return KILN_OK;
}
