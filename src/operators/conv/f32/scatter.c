// Layers with too few output channels to fill a vector. One GEMM multiplies each input pixel by
// every tap of every output channel, which does fill them, and the products are then added into
// the outputs that they belong to. The layer is transposed, or else has a stride of 1.
#include <stdlib.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/staging.h"
#include "support/memory.h"

enum {
  PART_PIXELS = 1024,   // of the input, multiplied at once
  MOST_PRODUCTS = 128,  // for each of them
  MOST_OVERLAP = 8,
  MOST_STRIDE = 16,
  LEAST_INPUTS = 8  // channels; with fewer, an ordinary layer is as fast by other methods
};

// The most inputs that neighbouring parts share, and so both multiply.
static size_t overlap(conv_axis axis) {
  return axis.stride > 1 ? kiln_divide_up(conv_reach(axis), axis.stride) : conv_reach(axis) - 1;
}

static bool suits(conv_axis axis) {
  return overlap(axis) <= MOST_OVERLAP && axis.stride <= (axis.transposed ? MOST_STRIDE : 1);
}

bool kiln_conv_suits_scatter(const conv_layer* conv) {
  return conv->output_channels <= conv->lanes / 2 &&
         (conv_is_transposed(conv) || conv->input_channels >= LEAST_INPUTS) && conv->groups == 1 &&
         conv->taps > 1 && conv->taps <= MOST_PRODUCTS / conv->output_channels &&
         suits(conv->vertical) && suits(conv->horizontal);
}

static bool is_planar(const conv_layer* conv) { return conv->layout == KILN_NCHW; }

// The products of a pixel, as [output channel][tap]. In NHWC zeros fill up the last vector.
static size_t product_count(const conv_layer* conv) {
  const size_t panel = conv->kernels[0]->tile_columns;
  const bool fills = !is_planar(conv) && panel % conv->lanes == 0;
  return kiln_round_up(conv->output_channels * conv->taps, fills ? conv->lanes : 1);
}

static size_t panel_of(const conv_layer* conv) {
  return is_planar(conv) ? 1 : conv->kernels[0]->tile_columns;
}

// An odd number of cache lines, so that planes of products fall into different cache sets.
enum { PLANE_FLOATS = PART_PIXELS + KILN_LINE_FLOATS };

typedef struct {
  float *products, *sums, *panel;  // `sums` is a row of one output channel
} scatter_memory;

static size_t row_floats(const conv_layer* conv) { return PART_PIXELS * conv->horizontal.stride; }

static scatter_memory divide(const conv_layer* conv, float* scratch) {
  float* sums = scratch + product_count(conv) * PLANE_FLOATS;
  return (scatter_memory){scratch, sums, sums + row_floats(conv)};
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const size_t n = conv->output_channels * conv->taps;
  const size_t k = conv->input_channels;
  const void* gemm = is_planar(conv)
                         ? (const void*)kiln_select_f32_gemm_chw(table, n, PART_PIXELS, k)
                         : kiln_select_f32_gemm(table, PART_PIXELS, n, k);
  conv->pack = (const kiln_kernel*)kiln_select_f32_pack(table, n, k);
  if (!kiln_conv_use(conv, gemm, tuned) || conv->pack == NULL) return KILN_UNSUPPORTED;
  conv->row_unit = conv->vertical.stride;
  conv->column_unit = conv->horizontal.stride;
  conv->channel_unit = conv->output_channels;
  conv->plan.packed_bytes = kiln_times3(kiln_round_up(n, panel_of(conv)), k, sizeof(float));
  const size_t panel_floats = is_planar(conv) ? kiln_times(k, conv->kernels[0]->tile_columns) : 0;
  conv->scratch_bytes =
      kiln_times(kiln_plus(product_count(conv) * PLANE_FLOATS + row_floats(conv), panel_floats),
                 sizeof(float));
  return KILN_OK;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const size_t n = conv->output_channels * conv->taps;
  const size_t k = conv->input_channels;
  float* rows = kiln_allocate(n * k * sizeof(float), "a copy of the weights");
  if (rows == NULL) return KILN_OUT_OF_MEMORY;
  for (size_t row = 0; row < n; row++) {
    const float* from = (const float*)weights.values + row / conv->taps * weights.n_stride +
                        row % conv->taps * weights.tap_stride;
    for (size_t i = 0; i < k; i++) rows[row * k + i] = from[i * weights.k_stride];
  }
  kiln_conv_pack(conv, (conv_weights){rows, .n_stride = k, .k_stride = 1}, n, 1, k, panel_of(conv),
                 conv->packed);
  free(rows);
  return KILN_OK;
}

// Returns where the products lie: its `channel` is the step from one of a pixel's to the next.
static conv_strides multiply(const conv_layer* conv, const conv_region* part,
                             scatter_memory memory) {
  const size_t width = part->columns.inputs;
  const size_t n = product_count(conv);
  const size_t k = conv->input_channels;
  const conv_strides from = part->input_strides;
  const conv_strides to =
      is_planar(conv) ? (conv_strides){width, 1, PLANE_FLOATS} : conv_pixel_strides(width, n);
  const size_t rows = from.row == width * from.pixel ? part->rows.inputs : 1;
  for (size_t y = 0; y < part->rows.inputs && width != 0; y += rows) {
    const float* input = (const float*)part->input + y * from.row;
    float* output = memory.products + y * to.row;
    if (is_planar(conv)) {
      ((const kiln_f32_gemm_chw_kernel*)conv->kernels[0])
          ->run(&(kiln_f32_gemm_chw_kernel_args){
              n, rows * width, k, conv->packed, input, k, from.channel, memory.panel,
              .output = output, .output_stride = to.channel, .clamp = CONV_NO_CLAMP});
    } else {
      ((const kiln_f32_gemm_kernel*)conv->kernels[0])
          ->run(&(kiln_f32_gemm_kernel_args){rows * width, n, k, input, from.pixel, conv->packed,
                                             .output = output, .output_stride = n,
                                             .clamp = CONV_NO_CLAMP});
    }
  }
  return to;
}

// The output that a tap takes the first input to, which may lie outside the extent.
static ptrdiff_t first_output(conv_axis axis, conv_extent extent, size_t tap) {
  const ptrdiff_t shift = (ptrdiff_t)(tap * axis.dilation) - (ptrdiff_t)extent.pad;
  return axis.transposed ? shift : -shift;
}

// Adds a row of one tap's products to the sums of a row of one output channel.
static void add_tap(const conv_layer* conv, conv_extent columns, size_t tap,
                    const float* restrict products, size_t step, float* restrict sums) {
  const size_t stride = conv->horizontal.stride;
  const ptrdiff_t first = first_output(conv->horizontal, columns, tap);
  const size_t skipped = first < 0 ? kiln_divide_up((size_t)-first, stride) : 0;
  const size_t x = (size_t)first + skipped * stride;
  if (skipped >= columns.inputs || x >= columns.outputs) return;
  const size_t count =
      kiln_min(columns.inputs - skipped, kiln_divide_up(columns.outputs - x, stride));
  products += skipped * step;
  sums += x;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) sums[i * stride] += products[i * step];
}

static void sum_row(const conv_layer* conv, const conv_region* part, size_t y, size_t channel,
                    scatter_memory memory, conv_strides strides) {
  const float bias = *conv_bias(conv, channel);
  for (size_t x = 0; x < part->columns.outputs; x++) memory.sums[x] = bias;
  const conv_axis v = conv->vertical;
  for (size_t ky = 0; ky < v.kernel; ky++) {
    const ptrdiff_t distance = (ptrdiff_t)y - first_output(v, part->rows, ky);
    const size_t row = (size_t)distance / v.stride;
    if (distance < 0 || (size_t)distance % v.stride != 0 || row >= part->rows.inputs) continue;
    for (size_t kx = 0; kx < conv->horizontal.kernel; kx++) {
      const size_t product = channel * conv->taps + ky * conv->horizontal.kernel + kx;
      add_tap(conv, part->columns, kx, memory.products + conv_offset(strides, row, 0, product),
              strides.pixel, memory.sums);
    }
  }
}

static void store_row(float* restrict sums, size_t count, const float* residual, kiln_clamp clamp,
                      float* output, size_t step) {
  for (size_t x = 0; x < count && residual != NULL; x++) sums[x] += residual[x * step];
  if (clamp.min > -INFINITY || clamp.max < INFINITY) {
    for (size_t x = 0; x < count; x++) {
      const float raised = sums[x] < clamp.min ? clamp.min : sums[x];  // NaN passes through
      sums[x] = raised > clamp.max ? clamp.max : raised;
    }
  }
  kiln_conv_copy_pixels(count, sizeof *sums, sums, sizeof *sums, output, step * sizeof *output);
}

static void run_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  const scatter_memory memory = divide(conv, scratch);
  const conv_strides strides = multiply(conv, part, memory);
  const conv_fusion fusion = kiln_conv_fusion(conv, part);
  for (size_t y = 0; y < part->rows.outputs; y++) {
    for (size_t channel = 0; channel < part->channels; channel++) {
      sum_row(conv, part, y, channel, memory, strides);
      const size_t at = conv_offset(part->output_strides, y, 0, channel);
      store_row(memory.sums, part->columns.outputs,
                fusion.residual != NULL ? fusion.residual + at : NULL, fusion.clamp,
                (float*)part->output + at, part->output_strides.pixel);
    }
  }
  if (fusion.has_pass) kiln_conv_finish_all(conv, part);
}

// A part is at least four times as tall as its overlap.
static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t columns = PART_PIXELS / (4 * overlap(v) + 1);
  const size_t rows = PART_PIXELS / kiln_max(kiln_min(columns, region->columns.inputs), 1);
  const conv_box box = {(rows - overlap(v)) * v.stride, (columns - overlap(h)) * h.stride,
                        region->channels};
  kiln_conv_for_each_part(conv, region, box, run_part, scratch);
}

const conv_method kiln_conv_scatter = {"scatter", KILN_NHWC, prepare, pack, run};
const conv_method kiln_conv_planar_scatter = {"planar scatter", KILN_NCHW, prepare, pack, run};
