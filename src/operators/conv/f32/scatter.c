// Layers with too few output channels to fill a vector. One GEMM multiplies each input pixel by
// every tap of every output channel, which does fill them, and the products are then added into
// the outputs that they belong to. The layer is transposed, or else has a stride of 1.

#include "operators/conv/f32/methods.h"
#include "operators/conv/staging.h"
#include "support/memory.h"

enum {
  MOST_PRODUCTS = 256,  // for each pixel of the input
  TURN_PIXELS = 192,    // whose products are turned into planes at once, in NHWC
  MOST_OVERLAP = 8,
  MOST_STRIDE = 16,
  LEAST_INPUTS = 8  // channels; with fewer, an ordinary layer is as fast by other methods
};

// The most inputs that neighbouring parts share, and so both multiply.
static size_t overlap(conv_axis axis) {
  if (conv_reach(axis) <= axis.stride && axis.pad_before % axis.stride == 0) return 0;
  return axis.stride > 1 ? kiln_divide_up(conv_reach(axis), axis.stride) : conv_reach(axis) - 1;
}

static bool suits(conv_axis axis) {
  return overlap(axis) <= MOST_OVERLAP && axis.stride <= (axis.transposed ? MOST_STRIDE : 1);
}

bool kiln_conv_suits_scatter(const conv_layer* conv) {
  return conv->output_channels <= conv->lanes / 2 &&
         (conv_is_transposed(conv) || conv->input_channels >= LEAST_INPUTS) && conv->groups == 1 &&
         (conv->taps > 1 || conv_is_transposed(conv)) &&
         conv->taps <= MOST_PRODUCTS / conv->output_channels && suits(conv->vertical) &&
         suits(conv->horizontal);
}

static bool is_planar(const conv_layer* conv) { return conv->layout == KILN_NCHW; }

// The products of a pixel, as [output channel][tap].
static size_t product_count(const conv_layer* conv) { return conv->output_channels * conv->taps; }

// In NHWC zeros fill up their last vector, since the GEMM is faster on whole ones.
static size_t padded_count(const conv_layer* conv) {
  const bool fills = conv->kernels[0]->tile_columns % conv->lanes == 0;
  return kiln_round_up(product_count(conv), fills ? conv->lanes : 1);
}

// So few products would leave most of a GEMM's tile idle. The kernels for few rows make them
// instead, if their sums are short, since those are not made in blocks.
bool kiln_conv_scatters_few_products(const conv_layer* conv) {
  return product_count(conv) <= (is_planar(conv) ? 4 : conv->lanes / 4) &&
         conv->input_channels <= 512;
}

static size_t panel_of(const conv_layer* conv) {
  return is_planar(conv) || kiln_conv_scatters_few_products(conv) ? 1
                                                                  : conv->kernels[0]->tile_columns;
}

// The pixels of the input that are multiplied at once.
static size_t part_pixels(const conv_layer* conv) {
  return product_count(conv) <= 32 ? 2048 : 1024;
}

// An odd number of cache lines, so that planes of products fall into different cache sets.
static size_t plane_floats(const conv_layer* conv) { return part_pixels(conv) + KILN_LINE_FLOATS; }

typedef struct {
  float *products, *sums, *scratch;  // `sums` is a row of one output channel
} scatter_memory;

static size_t row_floats(const conv_layer* conv) {
  return part_pixels(conv) * conv->horizontal.stride;
}

static scatter_memory divide(const conv_layer* conv, float* scratch) {
  float* sums = scratch + product_count(conv) * plane_floats(conv);
  return (scatter_memory){scratch, sums, sums + row_floats(conv)};
}

static const void* select_product(const conv_layer* conv, const kiln_table* table) {
  const size_t n = product_count(conv);
  const size_t k = conv->input_channels;
  if (kiln_conv_scatters_few_products(conv))
    return kiln_select_f32_matmul(table, !is_planar(conv), n, part_pixels(conv), k);
  if (is_planar(conv)) return kiln_select_f32_gemm_chw(table, n, part_pixels(conv), k);
  return kiln_select_f32_gemm(table, TURN_PIXELS, n, k);
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const size_t n = product_count(conv);
  const size_t k = conv->input_channels;
  conv->pack = (const kiln_kernel*)kiln_select_f32_pack(table, n, k);
  if (!kiln_conv_use(conv, select_product(conv, table), tuned) || conv->pack == NULL)
    return KILN_UNSUPPORTED;
  if (!is_planar(conv) && !kiln_conv_scatters_few_products(conv)) {
    conv->transpose = conv->element->select_transpose(table, TURN_PIXELS, n);
    if (!kiln_conv_use(conv, conv->transpose, NULL)) return KILN_UNSUPPORTED;
  }
  conv->row_unit = conv->vertical.stride;
  conv->column_unit = conv->horizontal.stride;
  conv->channel_unit = conv->output_channels;
  conv->plan.packed_bytes = kiln_times3(kiln_round_up(n, panel_of(conv)), k, sizeof(float));
  const size_t gemm_floats = is_planar(conv) ? kiln_times(k, conv->kernels[0]->tile_columns)
                                             : TURN_PIXELS * padded_count(conv);
  conv->scratch_bytes =
      kiln_times(kiln_plus(n * plane_floats(conv) + row_floats(conv), gemm_floats), sizeof(float));
  return KILN_OK;
}

static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const size_t n = product_count(conv);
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
  kiln_free(rows);
  return KILN_OK;
}

// Makes the products of `count` pixels that follow one another, in a plane for each.
static void multiply_pixels(const conv_layer* conv, const float* input, conv_strides from,
                            size_t count, float* planes, float* scratch) {
  const size_t n = product_count(conv);
  const size_t k = conv->input_channels;
  if (kiln_conv_scatters_few_products(conv)) {
    const size_t stride = is_planar(conv) ? from.channel : from.pixel;
    ((const kiln_f32_matmul_kernel*)conv->kernels[0])
        ->run(&(kiln_f32_matmul_kernel_args){n, count, k, conv->packed, input, k, stride,
                                             .output = planes, .output_stride = plane_floats(conv),
                                             .clamp = CONV_NO_CLAMP});
    return;
  }
  if (is_planar(conv)) {
    ((const kiln_f32_gemm_chw_kernel*)conv->kernels[0])
        ->run(&(kiln_f32_gemm_chw_kernel_args){
            n, count, k, conv->packed, input, k, from.channel, scratch, .output = planes,
            .output_stride = plane_floats(conv), .clamp = CONV_NO_CLAMP});
    return;
  }
  const size_t width = padded_count(conv);
  for (size_t first = 0; first < count; first += TURN_PIXELS) {
    const size_t pixels = kiln_min(count - first, TURN_PIXELS);
    ((const kiln_f32_gemm_kernel*)conv->kernels[0])
        ->run(&(kiln_f32_gemm_kernel_args){pixels, width, k, input + first * from.pixel, from.pixel,
                                           conv->packed, .output = scratch, .output_stride = width,
                                           .clamp = CONV_NO_CLAMP});
    conv->element->transpose(conv->transpose, pixels, n, scratch, width, planes + first,
                             plane_floats(conv));
  }
}

static void multiply(const conv_layer* conv, const conv_region* part, scatter_memory memory) {
  const size_t width = part->columns.inputs;
  const conv_strides from = part->input_strides;
  const size_t rows = from.row == width * from.pixel ? part->rows.inputs : 1;
  for (size_t y = 0; y < part->rows.inputs && width != 0; y += rows) {
    multiply_pixels(conv, (const float*)part->input + y * from.row, from, rows * width,
                    memory.products + y * width, memory.scratch);
  }
}

// The output that a tap takes the first input to, which may lie outside the extent.
static ptrdiff_t first_output(conv_axis axis, conv_extent extent, size_t tap) {
  const ptrdiff_t shift = (ptrdiff_t)(tap * axis.dilation) - (ptrdiff_t)extent.pad;
  return axis.transposed ? shift : -shift;
}

// A row of sums is sorted by phase, so that the products of one tap go to neighbours, which the
// compiler adds as vectors. With a stride of 2:
//
//   outputs   0 2 4 6 8 | 1 3 5 7 9
typedef struct {
  size_t phase_length;
  struct {
    size_t first_input, first_sum, count;
  } taps[MOST_PRODUCTS];  // of one row of the kernel
} row_plan;

static void plan_row(conv_axis axis, conv_extent columns, row_plan* plan) {
  const size_t stride = axis.stride;
  plan->phase_length = kiln_divide_up(columns.outputs, stride);
  for (size_t tap = 0; tap < axis.kernel; tap++) {
    const ptrdiff_t first = first_output(axis, columns, tap);
    const size_t skipped = first < 0 ? kiln_divide_up((size_t)-first, stride) : 0;
    const size_t x = (size_t)first + skipped * stride;
    const bool lands = skipped < columns.inputs && x < columns.outputs;
    plan->taps[tap].first_input = skipped;
    plan->taps[tap].first_sum = x % stride * plan->phase_length + x / stride;
    plan->taps[tap].count =
        lands ? kiln_min(columns.inputs - skipped, kiln_divide_up(columns.outputs - x, stride)) : 0;
  }
}

static void add(float* restrict sums, const float* restrict products, size_t count) {
  for (size_t i = 0; i < count; i++) sums[i] += products[i];
}

static void sum_row(const conv_layer* conv, const conv_region* part, const row_plan* plan, size_t y,
                    size_t channel, scatter_memory memory) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const float bias = *conv_bias(conv, channel);
  for (size_t i = 0; i < plan->phase_length * h.stride; i++) memory.sums[i] = bias;
  for (size_t ky = 0; ky < v.kernel; ky++) {
    const ptrdiff_t distance = (ptrdiff_t)y - first_output(v, part->rows, ky);
    const size_t row = (size_t)distance / v.stride;
    if (distance < 0 || (size_t)distance % v.stride != 0 || row >= part->rows.inputs) continue;
    const float* products = memory.products + row * part->columns.inputs +
                            (channel * conv->taps + ky * h.kernel) * plane_floats(conv);
    for (size_t kx = 0; kx < h.kernel; kx++) {
      if (plan->taps[kx].count == 0) continue;
      add(memory.sums + plan->taps[kx].first_sum,
          products + kx * plane_floats(conv) + plan->taps[kx].first_input, plan->taps[kx].count);
    }
  }
}

static void clamp_sums(float* sums, size_t count, kiln_clamp clamp) {
  if (clamp.min == -INFINITY && clamp.max == INFINITY) return;
  for (size_t i = 0; i < count; i++) {
    const float raised = sums[i] < clamp.min ? clamp.min : sums[i];  // NaN passes through
    sums[i] = raised > clamp.max ? clamp.max : raised;
  }
}

// Finishes a row of sums, and puts it back in the order of the outputs, which lie `step` apart.
static void store_row(float* restrict sums, size_t width, size_t stride, const float* residual,
                      kiln_clamp clamp, float* restrict output, size_t step) {
  const size_t length = kiln_divide_up(width, stride);
  for (size_t phase = 0; phase < stride && residual != NULL; phase++) {
    float* sum = sums + phase * length;
    for (size_t x = phase; x < width; x += stride) *sum++ += residual[x * step];
  }
  clamp_sums(sums, length * stride, clamp);
  if (stride == 2 && step == 1) {  // the usual case, which the compiler does with vectors
    for (size_t i = 0; i < width / 2; i++) {
      output[2 * i] = sums[i];
      output[2 * i + 1] = sums[length + i];
    }
    if (width % 2 != 0) output[width - 1] = sums[length - 1];
    return;
  }
  for (size_t phase = 0; phase < kiln_min(stride, width); phase++) {
    const bool is_short = phase + (length - 1) * stride >= width;
    kiln_conv_copy_pixels(length - is_short, sizeof *sums, sums + phase * length, sizeof *sums,
                          output + phase * step, stride * step * sizeof *output);
  }
}

static void run_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  const scatter_memory memory = divide(conv, scratch);
  multiply(conv, part, memory);
  row_plan plan;
  plan_row(conv->horizontal, part->columns, &plan);
  const conv_fusion fusion = kiln_conv_fusion(conv, part);
  for (size_t y = 0; y < part->rows.outputs; y++) {
    for (size_t channel = 0; channel < part->channels; channel++) {
      sum_row(conv, part, &plan, y, channel, memory);
      const size_t at = conv_offset(part->output_strides, y, 0, channel);
      store_row(memory.sums, part->columns.outputs, conv->horizontal.stride,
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
  const size_t columns = part_pixels(conv) / (4 * overlap(v) + 1);
  const size_t rows = part_pixels(conv) / kiln_max(kiln_min(columns, region->columns.inputs), 1);
  const conv_box box = {(rows - overlap(v)) * v.stride, (columns - overlap(h)) * h.stride,
                        region->channels};
  kiln_conv_for_each_part(conv, region, box, run_part, scratch);
}

const conv_method kiln_conv_scatter = {"scatter", KILN_NHWC, prepare, pack, run};
const conv_method kiln_conv_planar_scatter = {"planar scatter", KILN_NCHW, prepare, pack, run};
