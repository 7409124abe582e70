// Lists the ways to compute a convolution, and takes the cheapest that the caller allows.
#include "operators/conv/f32/planner.h"

#include "operators/conv/f32/cost.h"
#include "operators/conv/staging.h"
#include "support/error.h"
#include "support/winograd.h"

// A layer whose size is unknown is judged at each of these heights and widths.
static const size_t likely_sizes[] = {7, 14, 28, 56, 112};

enum {
  LIKELY_SIZES = sizeof likely_sizes / sizeof *likely_sizes,
  MAX_CANDIDATES = KILN_WINOGRAD_MAX_SIZE
};

void kiln_conv_copy_planned(conv_planned* to, const conv_planned* from) {
  *to = *from;
  to->layer.plan.kernels = to->layer.kernels;
  if (from->layer.phases != NULL) to->layer.phases = to->phases;
}

static bool scatters(const conv_layer* conv) {
  return conv->plan.winograd_tile == 0 && !conv->keeps_old_sums && kiln_conv_suits_scatter(conv);
}

static const conv_method* direct_method(const conv_layer* conv, const kiln_table_info* machine) {
  const bool planar = conv->layout == KILN_NCHW;
  if (scatters(conv)) return planar ? &kiln_conv_planar_scatter : &kiln_conv_scatter;
  if (conv->group_inputs == 1 && planar && kiln_conv_fits_planar_depthwise(conv) &&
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
static const char* winograd_obstacle(const conv_layer* conv, size_t* largest_tile) {
  conv_axis v = conv->vertical;
  conv_axis h = conv->horizontal;
  *largest_tile = 0;
  if (conv_is_transposed(conv)) {
    const bool alike = kiln_conv_phases_are_alike(v) && kiln_conv_phases_are_alike(h);
    v = kiln_conv_longest_phase(v);
    h = kiln_conv_longest_phase(h);
    if (!alike) return "a transposed kernel (kernel_height, kernel_width) that its strides divide";
  }
  const kiln_window window = {v.kernel, h.kernel, v.stride, h.stride, v.dilation, h.dilation};
  *largest_tile = kiln_winograd_largest_tile(window, conv->groups);
  const char* obstacle = kiln_winograd_obstacle(window, conv->groups);
  if (obstacle == NULL || !conv_is_transposed(conv)) return obstacle;
  return "groups of 1, and phases (kernel / stride) that are square, undilated and 2x2 to 7x7";
}

static kiln_status prepare_method(conv_layer* conv, const kiln_table* table,
                                  kiln_layer_tuning choice) {
  const kiln_table_info* machine = kiln_table_describe(table);
  conv->method = choice.winograd_tile != 0 ? &kiln_conv_winograd : direct_method(conv, machine);
  conv->plan.block = choice.block != 0 ? choice.block : kiln_conv_best_block(conv, machine);
  return conv->method->prepare(conv, table, choice.kernel);
}

static kiln_status prepare_phases(conv_planned* planned, const kiln_table* table,
                                  kiln_layer_tuning choice) {
  conv_layer* conv = &planned->layer;
  conv->phases = planned->phases;
  kiln_conv_describe_phases(conv);
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    if (conv->phases[shape].taps != 0)
      KILN_TRY(prepare_method(&conv->phases[shape], table, choice));
  }
  conv->method = &kiln_conv_transposed;
  return conv->method->prepare(conv, table, NULL);
}

typedef struct {
  kiln_layer_tuning choice;
  double costs[LIKELY_SIZES];
} plan_candidate;

typedef struct {
  const conv_layer* shape;
  const kiln_table* table;
  const kiln_f32_conv_desc* desc;
  conv_planned* planned;  // the latest candidate
  plan_candidate candidates[MAX_CANDIDATES];
  size_t count;
  kiln_status refusal;  // of the latest candidate that failed, whose message stands
} plan_search;

static kiln_status prepare(const plan_search* search, kiln_layer_tuning choice) {
  const kiln_table_info* machine = kiln_table_describe(search->table);
  conv_layer* conv = &search->planned->layer;
  *conv = *search->shape;
  conv->plan.algorithm = choice.winograd_tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
  conv->plan.winograd_tile = choice.winograd_tile;
  conv->row_unit = conv->column_unit = conv->channel_unit = conv->repeats = 1;
  conv->lanes = machine->lanes;
  conv->cache_bytes = machine->cpu.l2_bytes;
  KILN_TRY(conv_is_transposed(conv) && !scatters(conv)
               ? prepare_phases(search->planned, search->table, choice)
               : prepare_method(conv, search->table, choice));
  conv->plan.method = conv->method->name;
  KILN_TRY(kiln_conv_prepare_staging(conv, search->table));
  const size_t cap = search->desc->max_packed_bytes;
  if (cap != 0 && conv->plan.packed_bytes > cap) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "max_packed_bytes is %zu; the smallest plan allowed needs %zu", cap,
                     conv->plan.packed_bytes);
  }
  return KILN_OK;
}

static size_t outputs_to_judge(conv_axis axis, size_t inputs, size_t planned, size_t index) {
  if (inputs != 0) return planned;
  return axis.transposed ? likely_sizes[index] * axis.stride : likely_sizes[index];
}

static void consider(plan_search* search, kiln_layer_tuning choice) {
  const kiln_status status = prepare(search, choice);
  if (status != KILN_OK) {
    search->refusal = status;
    return;
  }
  const conv_layer* conv = &search->planned->layer;
  plan_candidate* candidate = &search->candidates[search->count++];
  candidate->choice = choice;
  for (size_t i = 0; i < LIKELY_SIZES; i++) {
    candidate->costs[i] = kiln_conv_cost(
        conv, search->table,
        outputs_to_judge(conv->vertical, search->desc->height, conv->planned_rows, i),
        outputs_to_judge(conv->horizontal, search->desc->width, conv->planned_columns, i));
  }
}

// How many times slower than another candidate it is, at the size that suits it least.
static double worst_loss(const plan_search* search, const plan_candidate* candidate) {
  double worst = 1;
  for (size_t other = 0; other < search->count; other++) {
    for (size_t i = 0; i < LIKELY_SIZES; i++) {
      const double loss = candidate->costs[i] / search->candidates[other].costs[i];
      if (loss > worst) worst = loss;
    }
  }
  return worst;
}

static kiln_layer_tuning safest_choice(const plan_search* search) {
  const plan_candidate* best = search->candidates;
  for (size_t i = 1; i < search->count; i++) {
    const plan_candidate* candidate = &search->candidates[i];
    if (worst_loss(search, candidate) < worst_loss(search, best)) best = candidate;
  }
  return best->choice;
}

kiln_status kiln_conv_plan(const conv_layer* shape, const kiln_table* table,
                           const kiln_f32_conv_desc* desc, const kiln_layer_tuning* tuning,
                           conv_planned* planned) {
  size_t largest_tile;
  const char* obstacle = winograd_obstacle(shape, &largest_tile);
  const bool needs_winograd = desc->algorithm == KILN_CONV_WINOGRAD || desc->winograd_tile != 0;
  if (needs_winograd && obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED, "algorithm or winograd_tile forces Winograd, which needs %s",
                     obstacle);
  }
  const bool forced = needs_winograd || desc->algorithm != KILN_CONV_AUTO || desc->block != 0;
  const char* reason = forced ? "forced" : "cost model";
  plan_search search = {shape, table, desc, planned, .refusal = KILN_UNSUPPORTED};
  if (tuning != NULL && !forced && tuning->winograd_tile <= largest_tile)
    consider(&search, *tuning);
  if (search.count != 0) {
    reason = "profile";
  } else if (desc->winograd_tile != 0) {
    consider(&search, (kiln_layer_tuning){desc->winograd_tile, desc->block});
  } else {
    // Largest first, so that the last refusal is that of the plan with the smallest needs.
    for (size_t tile = desc->algorithm != KILN_CONV_DIRECT ? largest_tile : 0; tile >= 2; tile--) {
      consider(&search, (kiln_layer_tuning){tile, desc->block});
    }
    if (!needs_winograd) consider(&search, (kiln_layer_tuning){0, desc->block});
  }
  if (search.count == 0) return search.refusal;
  KILN_TRY(prepare(&search, safest_choice(&search)));
  planned->layer.plan.reason = reason;
  planned->layer.plan.largest_winograd_tile = largest_tile;
  return KILN_OK;
}

// ---- Shared weights

static kiln_status check_same_shape(const conv_layer* a, const conv_layer* b) {
#define FIELD(name, member) {name, (size_t)a->member, (size_t)b->member}
  const struct {
    const char* name;
    size_t value, required;
  } fields[] = {FIELD("layout", layout),
                FIELD("transposed", vertical.transposed),
                FIELD("input_channels", input_channels),
                FIELD("output_channels", output_channels),
                FIELD("groups", groups),
                FIELD("kernel_height", vertical.kernel),
                FIELD("kernel_width", horizontal.kernel),
                FIELD("stride_height", vertical.stride),
                FIELD("stride_width", horizontal.stride),
                FIELD("dilation_height", vertical.dilation),
                FIELD("dilation_width", horizontal.dilation)};
#undef FIELD
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
    if (fields[i].value == fields[i].required) continue;
    return KILN_INVALID("%s is %zu; it must be %zu, as in weights_of", fields[i].name,
                        fields[i].value, fields[i].required);
  }
  return KILN_OK;
}

// NULL if the owner's kernels can take another layer's padding, and otherwise what they can.
static const char* padding_obstacle(const conv_layer* owner, const conv_layer* shape) {
  const conv_method* method = owner->method;
  if (method == &kiln_conv_pointwise || method == &kiln_conv_planar_pointwise) {
    return conv_is_pointwise(shape) ? NULL : "none";
  }
  const bool too_wide = method == &kiln_conv_planar_depthwise
                            ? !kiln_conv_fits_planar_depthwise(shape)
                            : method == &kiln_conv_depthwise &&
                                  kiln_conv_fits_fixed_depthwise(owner) &&
                                  !kiln_conv_fits_fixed_depthwise(shape);
  return too_wide ? "at most half the kernel" : NULL;
}

kiln_status kiln_conv_plan_like(const conv_layer* shape, const kiln_f32_conv_desc* desc,
                                const conv_planned* owner, conv_planned* planned) {
  KILN_TRY(check_same_shape(shape, &owner->layer));
  const kiln_conv2d_plan* plan = &owner->layer.plan;
  if ((desc->algorithm != KILN_CONV_AUTO && desc->algorithm != plan->algorithm) ||
      (desc->winograd_tile != 0 && desc->winograd_tile != plan->winograd_tile) ||
      (desc->block != 0 && desc->block != plan->block)) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "algorithm, winograd_tile or block forces another plan than that of "
                     "weights_of, which is %s with a tile of %zu and a block of %zu",
                     plan->method, plan->winograd_tile, plan->block);
  }
  const char* obstacle = padding_obstacle(&owner->layer, shape);
  if (obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "the padding is %zu,%zu,%zu,%zu; weights_of is packed for %s kernels, which "
                     "take %s",
                     shape->vertical.pad_before, shape->horizontal.pad_before,
                     shape->vertical.pad_after, shape->horizontal.pad_after, plan->method,
                     obstacle);
  }
  kiln_conv_copy_planned(planned, owner);
  planned->layer.vertical = shape->vertical;
  planned->layer.horizontal = shape->horizontal;
  planned->layer.residual_last = shape->residual_last;
  planned->layer.plan.reason = "shared";
  return KILN_OK;
}
