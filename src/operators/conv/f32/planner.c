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
  DIRECT_METHODS = 5,
  MOST_DOT_TERMS = 1024,  // since their sums are not made in blocks
  MAX_CANDIDATES = 2 * KILN_WINOGRAD_MAX_SIZE + DIRECT_METHODS,
  TINY_IMAGE = 32,  // outputs; an image with fewer is as likely to come in a batch as alone
  LIKELY_BATCH = 32,
  SMALL_BLOCK = 24,  // Winograd tiles, whose scratch may stay in a nearer cache
  LARGEST_SPARE_SIZE = 14,
  SMALL_SPARE_BYTES = 64 << 10
};

void kiln_conv_copy_planned(conv_planned* to, const conv_planned* from) {
  *to = *from;
  to->layer.plan.kernels = to->layer.kernels;
  if (from->layer.phases != NULL) to->layer.phases = to->phases;
  if (from->layer.spare != NULL) to->layer.spare = &to->spare;
}

// A signal that lies in a column, or may, is computed as a row.
static bool stands_upright(const conv_layer* shape, const kiln_f32_conv_desc* desc) {
  const conv_axis v = shape->vertical;
  return shape->horizontal.kernel == 1 && (v.kernel > 1 || v.stride > shape->horizontal.stride) &&
         desc->width <= 1 && desc->height != 1;
}

// ---- The methods that a layer can have

// The one that takes any ordinary layer, in NHWC.
static const conv_method* general_method(const conv_layer* conv) {
  // From a cache line of outputs per input on, each group is better off as a GEMM of its own.
  if (conv->group_inputs == 1 && conv->groups > 1 && conv->group_outputs < KILN_LINE_FLOATS)
    return &kiln_conv_depthwise;
  return conv_is_pointwise(conv) ? &kiln_conv_pointwise : &kiln_conv_indirect;
}

// Fills in the methods other than Winograd, and returns how many. The most general is last.
static size_t list_direct_methods(const conv_layer* conv,
                                  const conv_method* methods[DIRECT_METHODS]) {
  const bool planar = conv->layout == KILN_NCHW;
  size_t count = 0;
  if (kiln_conv_suits_scatter(conv)) {
    methods[count++] = planar ? &kiln_conv_planar_scatter : &kiln_conv_scatter;
  }
  if (conv_is_transposed(conv)) {
    methods[count++] = &kiln_conv_transposed;
    return count;
  }
  const conv_method* general = general_method(conv);
  const bool is_product = general == &kiln_conv_pointwise && !planar && conv->groups == 1;
  if (!is_product && kiln_conv_suits_shifted(conv)) methods[count++] = &kiln_conv_shifted;
  // A linear layer, which is one column wide, has no workspace and so must get the plain GEMM.
  if (is_product && conv->planned_columns > 1 && conv->output_channels <= conv->lanes / 2 &&
      conv->input_channels <= MOST_DOT_TERMS) {
    methods[count++] = &kiln_conv_dots;
  }
  if (conv->group_inputs == 1 && (planar || conv->output_channels < conv->lanes / 2) &&
      kiln_conv_fits_planar_depthwise(conv)) {
    methods[count++] = &kiln_conv_planar_depthwise;
  }
  if (planar && general == &kiln_conv_pointwise) methods[count++] = &kiln_conv_planar_pointwise;
  if (planar && kiln_conv_suits_unfolded(conv)) methods[count++] = &kiln_conv_unfolded;
  methods[count++] = general;
  return count;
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
    if (v.dilation > 1 || h.dilation > 1) return "a transposed kernel with no dilation";
  }
  const kiln_window window = {v.kernel, h.kernel, v.stride, h.stride};
  const char* obstacle = kiln_winograd_obstacle(window, conv->groups, conv->input_channels);
  if (obstacle == NULL) *largest_tile = kiln_winograd_largest_tile(window);
  return obstacle;
}

// ---- Preparing one

typedef struct {
  const conv_method* method;
  kiln_layer_tuning choice;
  double costs[LIKELY_SIZES];
} plan_candidate;

typedef struct {
  conv_layer shape;
  const kiln_table* table;
  const kiln_f32_conv_desc* desc;
  conv_planned* planned;  // the latest candidate
  plan_candidate candidates[MAX_CANDIDATES];
  size_t count;
  size_t least_bytes;   // of the candidates that were over the cap; 0 if none was
  kiln_status refusal;  // of the latest candidate that failed, whose message stands
} plan_search;

static kiln_status prepare_method(conv_layer* conv, const conv_method* method,
                                  const kiln_table* table, kiln_layer_tuning choice) {
  conv->method = method;
  conv->plan.block = choice.block != 0 ? choice.block : kiln_conv_best_block(conv);
  return method->prepare(conv, table, choice.kernel);
}

static kiln_status prepare_phases(conv_planned* planned, const kiln_table* table,
                                  kiln_layer_tuning choice) {
  conv_layer* conv = &planned->layer;
  conv->phases = planned->phases;
  kiln_conv_describe_phases(conv);
  kiln_conv_widen_phases(conv);
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    conv_layer* phase = &conv->phases[shape];
    if (phase->taps == 0) continue;
    const bool winograd = choice.winograd_tile != 0;
    KILN_TRY(prepare_method(phase, winograd ? &kiln_conv_winograd : general_method(phase), table,
                            choice));
    conv->tiles_are_lines = phase->tiles_are_lines;
  }
  conv->method = &kiln_conv_transposed;
  return conv->method->prepare(conv, table, NULL);
}

static kiln_status prepare(const plan_search* search, const plan_candidate* candidate) {
  const kiln_layer_tuning choice = candidate->choice;
  conv_layer* conv = &search->planned->layer;
  *conv = search->shape;
  conv->plan.algorithm = choice.winograd_tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
  conv->plan.winograd_tile = choice.winograd_tile;
  KILN_TRY(candidate->method == &kiln_conv_transposed
               ? prepare_phases(search->planned, search->table, choice)
               : prepare_method(conv, candidate->method, search->table, choice));
  conv->plan.method = conv->method->name;
  return kiln_conv_prepare_staging(conv, search->table);
}

// ---- Choosing

static size_t outputs_to_judge(conv_axis axis, size_t inputs, size_t planned, size_t index) {
  if (inputs != 0) return planned;
  return axis.transposed ? likely_sizes[index] * axis.stride : likely_sizes[index];
}

static conv_box size_to_judge(const plan_search* search, size_t index) {
  const conv_layer* conv = &search->shape;
  const size_t height = conv->axes_swapped ? search->desc->width : search->desc->height;
  const size_t width = conv->axes_swapped ? search->desc->height : search->desc->width;
  const size_t rows = outputs_to_judge(conv->vertical, height, conv->planned_rows, index);
  const size_t columns = outputs_to_judge(conv->horizontal, width, conv->planned_columns, index);
  const bool in_batch = index == LIKELY_SIZES - 1 && kiln_times(rows, columns) < TINY_IMAGE;
  return (conv_box){rows, columns, conv->output_channels, in_batch ? LIKELY_BATCH : 1};
}

static void consider(plan_search* search, const conv_method* method, kiln_layer_tuning choice) {
  plan_candidate* candidate = &search->candidates[search->count];
  *candidate = (plan_candidate){method, choice};
  const kiln_status status = prepare(search, candidate);
  if (status != KILN_OK) {
    search->refusal = status;
    return;
  }
  const conv_layer* conv = &search->planned->layer;
  const size_t bytes = conv->plan.packed_bytes;
  if (search->desc->max_packed_bytes != 0 && bytes > search->desc->max_packed_bytes) {
    if (search->least_bytes == 0 || bytes < search->least_bytes) search->least_bytes = bytes;
    return;
  }
  // A profile picks one of the direct methods by naming its kernel.
  const bool is_named = choice.kernel != NULL && conv->kernels[0] == choice.kernel;
  for (size_t i = 0; i < LIKELY_SIZES; i++) {
    candidate->costs[i] =
        is_named ? 1 : kiln_conv_cost(conv, search->table, size_to_judge(search, i));
  }
  search->count++;
}

static void consider_methods(plan_search* search, kiln_layer_tuning choice) {
  if (choice.winograd_tile != 0) {
    const bool transposed = conv_is_transposed(&search->shape);
    const conv_method* method = transposed ? &kiln_conv_transposed : &kiln_conv_winograd;
    consider(search, method, choice);
    if (choice.block != 0) return;
    choice.block = SMALL_BLOCK;
    consider(search, method, choice);
    return;
  }
  const conv_method* methods[DIRECT_METHODS];
  const size_t count = list_direct_methods(&search->shape, methods);
  for (size_t i = 0; i < count; i++) consider(search, methods[i], choice);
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

static const plan_candidate* safest_candidate(const plan_search* search) {
  const plan_candidate* best = search->candidates;
  for (size_t i = 1; i < search->count; i++) {
    const plan_candidate* candidate = &search->candidates[i];
    if (worst_loss(search, candidate) < worst_loss(search, best)) best = candidate;
  }
  return best;
}

// Winograd and shifted planes can be many times too slow on an image that is far smaller than they
// were planned for. So a layer keeps the general method too, if its weights add little.
static void add_spare(const plan_search* search) {
  conv_layer* conv = &search->planned->layer;
  conv_layer* spare = &search->planned->spare;
  if (conv->method != &kiln_conv_winograd && conv->method != &kiln_conv_shifted) return;
  *spare = search->shape;
  if (prepare_method(spare, general_method(spare), search->table, (kiln_layer_tuning){0}) !=
          KILN_OK ||
      kiln_conv_prepare_staging(spare, search->table) != KILN_OK) {
    return;
  }
  const kiln_f32_conv_desc* desc = search->desc;
  const size_t planned = kiln_times(desc->height, desc->width);
  const size_t own = kiln_round_up(conv->plan.packed_bytes, KILN_CACHE_LINE);
  const size_t bytes = kiln_plus(own, spare->plan.packed_bytes);
  if (spare->plan.packed_bytes > kiln_max(own / 5 * (planned == 0 ? 2 : 1), SMALL_SPARE_BYTES) ||
      (desc->max_packed_bytes != 0 && bytes > desc->max_packed_bytes)) {
    return;
  }
  for (size_t side = 1; side <= LARGEST_SPARE_SIZE && (planned == 0 || side * side < planned);
       side++) {
    const conv_box size = {kiln_conv_outputs(conv->vertical, side),
                           kiln_conv_outputs(conv->horizontal, side), conv->output_channels, 1};
    if (size.rows == 0 || size.columns == 0) continue;
    if (kiln_conv_cost(spare, search->table, size) < kiln_conv_cost(conv, search->table, size)) {
      conv->spare_pixels = side * side;
    }
  }
  if (conv->spare_pixels == 0) return;
  conv->spare = spare;
  conv->plan.packed_bytes = bytes;
  kiln_conv_use(conv, spare->kernels[0], NULL);
}

static kiln_status check_forced_winograd(const kiln_f32_conv_desc* desc, const char* obstacle,
                                         size_t largest_tile) {
  if (obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED, "algorithm or winograd_tile forces Winograd, which needs %s",
                     obstacle);
  }
  if (desc->winograd_tile != 1 && desc->winograd_tile <= largest_tile) return KILN_OK;
  return KILN_FAIL(KILN_UNSUPPORTED,
                   "winograd_tile is %zu; for this kernel it must be from 2 to %zu",
                   desc->winograd_tile, largest_tile);
}

kiln_status kiln_conv_plan(const conv_layer* shape, const kiln_table* table,
                           const kiln_f32_conv_desc* desc, const kiln_layer_tuning* tuning,
                           conv_planned* planned) {
  size_t largest_tile;
  const char* obstacle = winograd_obstacle(shape, &largest_tile);
  const bool needs_winograd = desc->algorithm == KILN_CONV_WINOGRAD || desc->winograd_tile != 0;
  if (needs_winograd) KILN_TRY(check_forced_winograd(desc, obstacle, largest_tile));
  const bool forced = needs_winograd || desc->algorithm != KILN_CONV_AUTO || desc->block != 0;
  const char* reason = forced ? "forced" : "cost model";

  plan_search search = {*shape, table, desc, planned, .refusal = KILN_UNSUPPORTED};
  conv_layer* conv = &search.shape;
  conv->row_unit = conv->column_unit = conv->channel_unit = conv->repeats = 1;
  conv->lanes = kiln_table_describe(table)->lanes;
  conv->cache_bytes = kiln_table_describe(table)->cpu.l2_bytes;
  if (stands_upright(conv, desc)) kiln_conv_swap_axes(conv);

  if (tuning != NULL && !forced && tuning->winograd_tile <= largest_tile)
    consider_methods(&search, *tuning);
  const bool is_tuned = search.count != 0;
  if (is_tuned) {
    reason = "profile";
  } else if (desc->winograd_tile != 0) {
    consider_methods(&search, (kiln_layer_tuning){desc->winograd_tile, desc->block});
  } else {
    for (size_t tile = desc->algorithm != KILN_CONV_DIRECT ? largest_tile : 0; tile >= 2; tile--) {
      consider_methods(&search, (kiln_layer_tuning){tile, desc->block});
    }
    if (!needs_winograd) consider_methods(&search, (kiln_layer_tuning){0, desc->block});
  }
  if (search.count == 0 && search.least_bytes != 0) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "max_packed_bytes is %zu; the smallest plan allowed needs %zu",
                     desc->max_packed_bytes, search.least_bytes);
  }
  if (search.count == 0) return search.refusal;
  KILN_TRY(prepare(&search, safest_candidate(&search)));
  if (!forced && !is_tuned) add_spare(&search);
  planned->layer.plan.reason = reason;
  planned->layer.plan.largest_winograd_tile = largest_tile;
  return KILN_OK;
}
