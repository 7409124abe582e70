// Direct convolution in NHWC with weights of 16 bits. One method widens them and multiplies the
// input where it lies. The other rounds the input to bf16, a part at a time, and multiplies that.
#include "operators/conv/f32/half.h"

#include <string.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/pointers.h"
#include "support/error.h"

enum {
  MOST_PANEL = 64,           // as in the manifest
  WIDENING_BLOCK = 144,      // rows, whose pointers are on the stack
  MOST_COPY_BYTES = 1 << 24  // a wide dilation would otherwise ask for any amount
};

static const conv_element bf16_element = {sizeof(uint16_t)};

// The layer as its GEMM sees it.
static conv_layer multiplied_layer(const conv_layer* conv) {
  conv_layer seen = *conv;
  if (conv->method == &kiln_conv_bf16) seen.element = &bf16_element;
  return seen;
}

// A row of the product is several pieces of k elements, as pointers.h cuts it.
typedef struct {
  size_t count, taps, k;
  size_t packed_k;
} piece_shape;

static piece_shape pieces_of(const conv_layer* conv) {
  const conv_layer seen = multiplied_layer(conv);
  const size_t taps = kiln_conv_piece_pixels(&seen, conv->input_channels);
  const size_t k = taps * conv->input_channels;
  return (piece_shape){conv->taps / taps, taps, k,
                       kiln_round_up(k, kiln_kernel_k_group(conv->kernels[0]))};
}

static kiln_status prepare_gemm(conv_layer* conv, const kiln_table* table, kiln_type input_type,
                                kiln_type weight_type) {
  const size_t rows =
      kiln_min(conv->plan.block, kiln_times(conv->planned_rows, conv->planned_columns));
  const void* gemm =
      kiln_select_f16_gemm(table, input_type, weight_type, rows, conv->output_channels,
                           kiln_times(conv->taps, conv->input_channels));
  if (!kiln_conv_use(conv, gemm, NULL)) return KILN_UNSUPPORTED;
  const piece_shape pieces = pieces_of(conv);
  conv->many_rows = conv->kernels[0];
  conv->channel_unit = conv_panel(conv);
  conv->plan.has_blocks = true;
  conv->plan.packed_bytes =
      kiln_times3(kiln_round_up(conv->output_channels, conv_panel(conv)),
                  kiln_times(pieces.count, pieces.packed_k), sizeof(uint16_t));
  return KILN_OK;
}

// ---- Packing

static void convert_row(const kiln_kernel* kernel, size_t count, const void* input, void* output) {
  ((const kiln_f16_convert_kernel*)kernel)
      ->run(&(kiln_f16_convert_kernel_args){1, count, input, output});
}

// One weight of each of some output channels, in the GEMM's type.
static void gather(const conv_layer* conv, conv_weights weights, size_t offset, size_t count,
                   uint16_t halves[MOST_PANEL]) {
  float floats[MOST_PANEL];
  if (conv->weight_type == KILN_F32) {
    const float* first = (const float*)weights.values + offset;
    for (size_t j = 0; j < count; j++) floats[j] = first[j * weights.n_stride];
  } else {
    const uint16_t* first = (const uint16_t*)weights.values + offset;
    for (size_t j = 0; j < count; j++) halves[j] = first[j * weights.n_stride];
    if (conv->pack == NULL) return;
    convert_row(conv->pack, count, halves, floats);
  }
  convert_row(conv->kernels[1], count, floats, halves);
}

// Subnormal floats would be slow to multiply, and a subnormal bf16 widens to one.
static uint16_t flushed(uint16_t bf16) { return (bf16 & 0x7F80) != 0 ? bf16 : 0; }

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const piece_shape pieces = pieces_of(conv);
  const size_t panel = conv_panel(conv), group = kiln_kernel_k_group(conv->kernels[0]);
  const bool is_bf16 = kiln_kernel_weight_type(conv->kernels[0]) == KILN_BF16;
  uint16_t* packed = memset(conv->packed, 0, conv->plan.packed_bytes);
  for (size_t first = 0; first < conv->output_channels; first += panel) {
    const size_t count = kiln_min(conv->output_channels - first, panel);
    for (size_t piece = 0; piece < pieces.count; piece++, packed += pieces.packed_k * panel) {
      for (size_t i = 0; i < pieces.k; i++) {
        const size_t tap = piece * pieces.taps + i / conv->input_channels;
        uint16_t halves[MOST_PANEL];
        gather(conv, weights,
               first * weights.n_stride + tap * weights.tap_stride +
                   i % conv->input_channels * weights.k_stride,
               count, halves);
        uint16_t* row = packed + (i - i % group) * panel + i % group;
        for (size_t j = 0; j < count; j++)
          row[j * group] = is_bf16 ? flushed(halves[j]) : halves[j];
      }
    }
  }
  return KILN_OK;
}

// ---- Multiplying

static void multiply_block(const void* context, const kiln_gemm_block* block) {
  const indirect_product* product = context;
  const conv_layer* conv = product->conv;
  const conv_region* region = product->region;
  const piece_shape pieces = pieces_of(conv);
  if (block->starts_band) {
    kiln_conv_fill_table(conv, region, product->row, block->rows, product->table);
  }
  const kiln_block output = kiln_conv_block(region, product->row, block->rows, block->columns);
  const size_t channel = region->first_channel + block->columns.first;
  ((const kiln_f16_gemm_kernel*)conv->kernels[0])
      ->run(&(kiln_f16_gemm_kernel_args){
          .m = output.rows,
          .n = output.length,
          .k = pieces.k,
          .taps = pieces.count,
          .a = product->table,
          .a_stride = output.rows,
          .packed = (const uint16_t*)conv->packed + channel * pieces.count * pieces.packed_k,
          .bias = conv_bias(conv, channel),
          .residual = kiln_epilogue_residual(conv->epilogue, &output),
          .output = output.output,
          .output_stride = output.output_stride,
          .clamp = kiln_epilogue_clamp(conv->epilogue, &output)});
  kiln_epilogue_finish(conv->epilogue, &output);
}

// The region's input is of the GEMM's type. Its images, if several, must have joined rows: a step
// from one to the next would take the residual for that type too.
static void multiply(const conv_layer* conv, const conv_region* region, const void** table) {
  const conv_layer seen = multiplied_layer(conv);
  kiln_conv_multiply_indirect(&seen, region, 16, multiply_block, table);
}

// ---- Widening the weights

static kiln_status prepare_widening(conv_layer* conv, const kiln_table* table,
                                    const kiln_kernel* tuned) {
  (void)tuned;
  conv->plan.block = WIDENING_BLOCK;
  return prepare_gemm(conv, table, KILN_F32, conv->weight_type);
}

static void run_widening(const conv_layer* conv, const conv_region* region, void* scratch) {
  (void)scratch;
  const void* table[WIDENING_BLOCK];
  multiply(conv, region, table);
}

const conv_method kiln_conv_widening = {"widening", KILN_NHWC, prepare_widening, pack,
                                        run_widening};

// ---- Rounding the input

// Scratch holds the copy, which has room for a block in one row at least, and then the table.
static size_t copy_bytes(const conv_layer* conv) {
  const size_t row = kiln_times(kiln_conv_most_inputs(conv->vertical, 1),
                                kiln_conv_most_inputs(conv->horizontal, conv->plan.block));
  const size_t bytes = kiln_times3(row, conv->input_channels, sizeof(uint16_t));
  return kiln_round_up(kiln_max(bytes, conv->cache_bytes / 4), KILN_CACHE_LINE);
}

static kiln_status prepare_bf16(conv_layer* conv, const kiln_table* table,
                                const kiln_kernel* tuned) {
  (void)tuned;
  KILN_TRY(prepare_gemm(conv, table, KILN_BF16, KILN_BF16));
  const size_t length = conv->input_channels;
  if (copy_bytes(conv) > MOST_COPY_BYTES ||
      !kiln_conv_use(conv, kiln_select_f16_convert(table, KILN_F32, KILN_BF16, 1, length), NULL)) {
    return KILN_UNSUPPORTED;
  }
  if (conv->weight_type == KILN_F16) {
    conv->pack = (const kiln_kernel*)kiln_select_f16_convert(table, KILN_F16, KILN_F32, 1, length);
  }
  const conv_layer seen = multiplied_layer(conv);
  conv->scratch_bytes = kiln_plus(copy_bytes(conv), kiln_conv_table_bytes(&seen, conv->plan.block));
  conv->folds_batches = true;
  return KILN_OK;
}

static void round_input(const conv_layer* conv, conv_region* part, uint16_t* copy) {
  const size_t rows = part->rows.inputs, columns = part->columns.inputs;
  const conv_strides from = part->input_strides;
  conv_strides to = conv_pixel_strides(columns, conv->input_channels);
  to.image = rows * to.row;
  const bool pixels_join = from.pixel == to.pixel;
  kiln_f16_convert_kernel_args args = {.rows = pixels_join ? 1 : columns,
                                       .length = pixels_join ? to.row : to.pixel,
                                       .input_stride = from.pixel,
                                       .output_stride = to.pixel};
  for (size_t image = 0; image < part->images && columns != 0; image++) {
    for (size_t y = 0; y < rows; y++) {
      args.input = (const float*)part->input + image * from.image + y * from.row;
      args.output = copy + image * to.image + y * to.row;
      ((const kiln_f16_convert_kernel*)conv->kernels[1])->run(&args);
    }
  }
  part->input = copy;
  part->input_strides = to;
}

static void multiply_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  conv_region rounded = *part;
  round_input(conv, &rounded, scratch);
  multiply(conv, &rounded, (const void**)((char*)scratch + copy_bytes(conv)));
}

// The most outputs along an axis whose inputs are no more than `room`.
static size_t outputs_within(conv_axis axis, conv_extent extent, size_t room) {
  return extent.inputs <= room ? extent.outputs : (room + 1 - conv_reach(axis)) / axis.stride;
}

// A part is as wide as fits the copy, then as tall, and then has as many images.
static void run_bf16(const conv_layer* conv, const conv_region* region, void* scratch) {
  const size_t pixels = copy_bytes(conv) / sizeof(uint16_t) / conv->input_channels;
  const size_t least_height =
      kiln_min(kiln_conv_most_inputs(conv->vertical, 1), region->rows.inputs);
  const size_t width = kiln_min(pixels / kiln_max(least_height, 1), region->columns.inputs);
  const size_t height = pixels / kiln_max(width, 1);
  conv_box box = {outputs_within(conv->vertical, region->rows, height),
                  outputs_within(conv->horizontal, region->columns, width), region->channels, 1};
  if (width == region->columns.inputs &&
      conv_joined_rows(region) == region->images * region->rows.outputs) {
    box.images = height / kiln_max(region->rows.inputs, 1);
  }
  kiln_conv_for_each_part(conv, region, box, multiply_part, scratch);
}

const conv_method kiln_conv_bf16 = {"bf16", KILN_NHWC, prepare_bf16, pack, run_bf16};
