// Direct convolution in NHWC: a GEMM whose rows are the windows of the outputs. It reads a copy of
// the input (window.h), unless each window is one pixel that is already of the kernel's type.
//
// Without dilation, a row of the window is one run of memory. It is multiplied as one piece, so
// three input channels waste next to nothing.
#include <string.h>

#include "operators/conv/i8/weights.h"
#include "operators/conv/i8/window.h"
#include "support/error.h"
#include "support/memory.h"

const kiln_i8_gemm_kernel* kiln_i8_conv_select_gemm(const conv_layer* conv,
                                                    const kiln_table* table) {
  const size_t m = kiln_times(conv->planned_rows, conv->planned_columns);
  const size_t n = conv->group_outputs;
  const size_t k = kiln_times(conv->taps, conv->group_inputs);
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  return kiln_i8_select_gemm(table, arithmetic->input.type, arithmetic->weights_fit_i8,
                             arithmetic->weights_are_small, m, n, k);
}

// A bundle is the groups that one product computes. Narrow groups share a vector, with weights of
// zero between them.
typedef struct {
  kiln_type type;  // of the rows
  size_t inputs, outputs;
  size_t pieces, piece_taps, k;
  size_t column_bytes, bundle_bytes;  // packed
} product_shape;

static size_t groups_in_bundle(const conv_layer* conv) {
  size_t groups = kiln_max(kiln_min(conv->lanes / conv->group_outputs, conv->groups), 1);
  while (conv->groups % groups != 0) groups--;
  return groups;
}

static product_shape shape_of(const conv_layer* conv) {
  const kiln_kernel* kernel = conv->kernels[0];
  const size_t groups = conv->groups > 1 ? groups_in_bundle(conv) : 1;
  const bool by_rows = conv->horizontal.dilation == 1;
  product_shape shape = {.type = kiln_i8_gemm_row_type(kernel),
                         .inputs = groups * conv->group_inputs,
                         .outputs = groups * conv->group_outputs,
                         .pieces = by_rows ? conv->vertical.kernel : conv->taps,
                         .piece_taps = by_rows ? conv->horizontal.kernel : 1};
  shape.k = kiln_round_up(kiln_times(shape.piece_taps, shape.inputs), kiln_kernel_k_group(kernel));
  shape.column_bytes = kiln_times3(shape.pieces, shape.k, kiln_type_bytes(shape.type));
  shape.bundle_bytes =
      kiln_times(kiln_round_up(shape.outputs, kernel->tile_columns), shape.column_bytes);
  return shape;
}

// The packed weights of a channel's panel. After the last come the totals of each channel's
// weights.
static char* weights_from(const conv_layer* conv, const product_shape* shape, size_t channel) {
  return (char*)conv->packed + channel / shape->outputs * shape->bundle_bytes +
         channel % shape->outputs * shape->column_bytes;
}

static uint32_t* totals_of(const conv_layer* conv, const product_shape* shape) {
  return (uint32_t*)weights_from(conv, shape, conv->output_channels);
}

// What the parts of a region share. Scratch holds this, and then what it points to.
typedef struct {
  _Alignas(KILN_CACHE_LINE) product_shape shape;
  const int32_t* bias;
  const char* packed;  // from the region's first channel on
  size_t first_input;
  size_t *row_starts, *piece_starts;
  void* copy;
} region_state;

static size_t bias_bytes(const conv_layer* conv) {
  return kiln_round_up((conv->output_channels + I8_CHANNEL_SLACK) * sizeof(int32_t),
                       KILN_CACHE_LINE);
}

static size_t starts_bytes(const conv_layer* conv, const product_shape* shape) {
  return kiln_round_up(kiln_times(kiln_plus(conv->plan.block, shape->pieces), sizeof(size_t)),
                       KILN_CACHE_LINE);
}

static bool multiplies_any_bytes(const kiln_kernel* kernel) {
  return kernel != NULL &&
         (strcmp(kernel->operation, "u8_gemm") == 0 || strcmp(kernel->operation, "i8_gemm") == 0);
}

// A layer's line in a profile does not say whether its input is signed, and staging turns either
// type into the other. So the line's ISA holds for both.
static const void* select_for_line(const conv_layer* conv, const kiln_table* table,
                                   const kiln_kernel* tuned) {
  const kiln_kernel* selected = (const kiln_kernel*)kiln_i8_conv_select_gemm(conv, table);
  const bool either_serves = multiplies_any_bytes(selected) && multiplies_any_bytes(tuned);
  return either_serves && strcmp(selected->isa, tuned->isa) != 0 ? tuned : selected;
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  if (!kiln_conv_use(conv, select_for_line(conv, table, tuned), tuned)) return KILN_UNSUPPORTED;
  const product_shape shape = shape_of(conv);
  const void* stage =
      kiln_select_i8_stage(table, kiln_type_bytes(shape.type), conv->plan.block, shape.inputs);
  if (!kiln_conv_use(conv, stage, NULL)) return KILN_UNSUPPORTED;
  const size_t bundles = conv->output_channels / shape.outputs;
  conv->channel_unit = bundles == 1 ? conv->kernels[0]->tile_columns : shape.outputs;
  conv->plan.has_blocks = true;
  conv->plan.packed_bytes =
      kiln_plus(kiln_times(bundles, shape.bundle_bytes), conv->output_channels * sizeof(uint32_t));
  conv->scratch_bytes =
      kiln_plus(kiln_plus(sizeof(region_state) + bias_bytes(conv), starts_bytes(conv, &shape)),
                kiln_i8_window_bytes(conv, shape.type, shape.inputs, conv->plan.block));
  return KILN_OK;
}

// ---- Packing

// Spreads a channel's weights over the pieces of its bundle.
static void spread(const conv_layer* conv, const product_shape* shape, size_t channel,
                   const int16_t* line, int16_t* column) {
  const size_t k = conv->group_inputs;
  memset(column, 0, shape->pieces * shape->k * sizeof *column);
  column += channel % shape->outputs / conv->group_outputs * k;
  for (size_t piece = 0; piece < shape->pieces; piece++) {
    for (size_t tap = 0; tap < shape->piece_taps; tap++, line += k) {
      memcpy(column + piece * shape->k + tap * shape->inputs, line, k * sizeof *line);
    }
  }
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const product_shape shape = shape_of(conv);
  const size_t count = conv->taps * conv->group_inputs;
  const size_t depth = shape.pieces * shape.k;
  int16_t* line = kiln_allocate((count + depth) * sizeof *line, "the weights of a channel");
  if (line == NULL) return KILN_OUT_OF_MEMORY;
  memset(conv->packed, 0, conv->plan.packed_bytes);
  for (size_t channel = 0; channel < conv->output_channels; channel++) {
    kiln_i8_gather_weights(conv, weights, channel, line);
    const i8_weight_totals totals = kiln_i8_total_weights(line, count);
    totals_of(conv, &shape)[channel] = (uint32_t)(totals.positive + totals.negative);
    spread(conv, &shape, channel, line, line + count);
    const size_t column = channel % shape.outputs % conv->kernels[0]->tile_columns;
    kiln_i8_pack_column(conv->kernels[0], line + count, depth,
                        weights_from(conv, &shape, channel - column), column);
  }
  kiln_free(line);
  return KILN_OK;
}

// ---- Running

static bool reads_in_place(const conv_layer* conv, const conv_region* part,
                           const product_shape* shape) {
  const conv_extent rows = part->rows;
  const conv_extent columns = part->columns;
  return conv->taps == 1 && shape->type == i8_arithmetic_of(conv)->input.type &&
         shape->k == shape->inputs && rows.pad == 0 && columns.pad == 0 &&
         (rows.outputs - 1) * conv->vertical.stride < rows.inputs &&
         (columns.outputs - 1) * conv->horizontal.stride < columns.inputs;
}

static i8_window window_of(const conv_layer* conv, const conv_region* part,
                           const region_state* state, size_t bundle) {
  const product_shape* shape = &state->shape;
  const kiln_range inputs = {state->first_input + bundle * shape->inputs, shape->inputs};
  if (reads_in_place(conv, part, shape)) {
    return (i8_window){(const char*)part->input + inputs.first,
                       {conv->vertical.stride * part->input_strides.row},
                       {conv->horizontal.stride * part->input_strides.pixel}};
  }
  const i8_staging staging = {(const kiln_i8_stage_kernel*)conv->kernels[1], shape->type, inputs};
  return kiln_i8_window_copy(conv, part, staging, state->copy);
}

// Gives a call its rows: so many rows of the output's pixels.
static void point_at_windows(const conv_layer* conv, const region_state* state, i8_window window,
                             size_t rows, size_t width, kiln_i8_gemm_kernel_args* args) {
  size_t* start = state->piece_starts;
  for (size_t y = 0; y < conv->vertical.kernel; y++) {
    for (size_t x = 0; x < conv->horizontal.kernel; x += state->shape.piece_taps) {
      *start++ = y * window.down.tap + x * window.across.tap;
    }
  }
  args->piece_starts = state->piece_starts;
  args->m = rows * width;
  args->a_stride = window.across.output;
  if (rows == 1 || window.down.output == width * window.across.output) return;
  args->row_starts = start = state->row_starts;
  for (size_t y = 0; y < rows; y++) {
    for (size_t x = 0; x < width; x++) *start++ = y * window.down.output + x * window.across.output;
  }
}

static void multiply_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  const region_state* state = scratch;
  const product_shape* shape = &state->shape;
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  const conv_strides to = part->output_strides;
  const size_t width = part->columns.outputs;
  const size_t rows = to.row == width * to.pixel ? part->rows.outputs : 1;
  const size_t output_bytes = arithmetic->is_simple ? 1 : sizeof(int32_t);
  kiln_i8_gemm_kernel_args args = {.n = kiln_min(part->channels, shape->outputs),
                                   .k = shape->k,
                                   .pieces = shape->pieces,
                                   .zero_point = arithmetic->output.zero_point,
                                   .min = arithmetic->clamp.min,
                                   .max = arithmetic->clamp.max,
                                   .output_stride = to.pixel};
  for (size_t c = 0, bundle = 0; c < part->channels; c += args.n, bundle++) {
    const size_t channel = part->first_channel + c;
    const i8_window window = window_of(conv, part, state, bundle);
    if (c == 0) point_at_windows(conv, state, window, rows, width, &args);
    args.packed = state->packed + bundle * shape->bundle_bytes;
    args.bias = state->bias + channel;
    args.scale = arithmetic->is_simple ? arithmetic->scale + channel : NULL;
    for (size_t y = 0; y < part->rows.outputs; y += rows) {
      args.a = (const char*)window.values + y * window.down.output * kiln_type_bytes(shape->type);
      args.output = (char*)part->output + (y * to.row + c) * output_bytes;
      ((const kiln_i8_gemm_kernel*)conv->kernels[0])->run(&args);
    }
  }
}

// The kernel multiplies inputs that still hold their zero point, so the bias takes its share off.
// Sums may wrap round on the way, and still come out right.
static const int32_t* correct_bias(const conv_layer* conv, const conv_region* region,
                                   const product_shape* shape, int32_t* corrected) {
  const int32_t* bias = i8_arithmetic_of(conv)->bias;
  const uint32_t zero_point = (uint32_t)kiln_i8_window_zero_point(conv, shape->type);
  if (zero_point == 0) return bias;
  const uint32_t* totals = totals_of(conv, shape);
  const size_t end = region->first_channel + region->channels;
  for (size_t c = region->first_channel; c < end; c++) {
    corrected[c] = (int32_t)((uint32_t)bias[c] - zero_point * totals[c]);
  }
  memset(corrected + end, 0, I8_CHANNEL_SLACK * sizeof *corrected);
  return corrected;
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  region_state* state = conv_advance(conv, scratch, kiln_i8_conv_buffer_bytes(conv));
  char* bias = (char*)(state + 1);
  state->shape = shape_of(conv);
  state->bias = correct_bias(conv, region, &state->shape, (int32_t*)bias);
  state->packed = weights_from(conv, &state->shape, region->first_channel);
  state->first_input = region->first_channel / state->shape.outputs * state->shape.inputs;
  state->row_starts = (size_t*)(bias + bias_bytes(conv));
  state->piece_starts = state->row_starts + conv->plan.block;
  state->copy = (char*)state->row_starts + starts_bytes(conv, &state->shape);
  kiln_i8_conv_run_parts(conv, region, multiply_part, scratch);
}

const conv_method kiln_i8_conv_gemm = {"gemm", KILN_NHWC, prepare, pack, run};
