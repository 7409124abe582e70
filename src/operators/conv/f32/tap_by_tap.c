// The indirect GEMM for images whose windows are mostly padding: tiny ones, or those that a
// dilation outreaches. Each tap multiplies only the pixels for which it meets the input, and its
// products are added to their sums.
#include <string.h>

#include "operators/conv/f32/methods.h"

enum { LEAST_INPUTS = 16 };  // of a group; with fewer, adding would cost more than skipping saves

static size_t sum_floats(const conv_layer* conv) {
  return kiln_round_up(conv->plan.block * conv_panel(conv), KILN_LINE_FLOATS);
}

void kiln_conv_prepare_tap_by_tap(conv_layer* conv, const kiln_table* table) {
  if (conv->group_inputs < LEAST_INPUTS) return;
  conv->add = (const kiln_kernel*)kiln_select_f32_binary(table, KILN_ADD, false, conv->plan.block,
                                                         conv_panel(conv));
  conv->scratch_bytes = kiln_max(conv->scratch_bytes, 2 * sum_floats(conv) * sizeof(float) +
                                                          conv->plan.block * sizeof(float*));
}

typedef struct {
  float *sums, *products;  // [image][row][column][width]
  const float** pixels;
  size_t width;  // the channels of a pixel, in whole vectors
} tap_memory;

static void add(const conv_layer* conv, kiln_f32_binary_kernel_args args) {
  ((const kiln_f32_binary_kernel*)conv->add)->run(&args);
}

static void add_tap(const conv_layer* conv, const conv_region* part, size_t ky, size_t kx,
                    tap_memory memory) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const kiln_range ys = kiln_conv_outputs_inside(v, part->rows, ky);
  const kiln_range xs = kiln_conv_outputs_inside(h, part->columns, kx);
  if (ys.count == 0 || xs.count == 0) return;
  const size_t k = conv->group_inputs;
  const conv_strides from = part->input_strides;
  const float* first = (const float*)part->input +
                       conv_offset(from, ys.first * v.stride + ky * v.dilation - part->rows.pad,
                                   xs.first * h.stride + kx * h.dilation - part->columns.pad,
                                   part->first_channel / conv->group_outputs * k);
  size_t count = 0;
  for (size_t image = 0; image < part->images; image++) {
    for (size_t y = 0; y < ys.count; y++) {
      const float* row = first + image * from.image + y * v.stride * from.row;
      for (size_t x = 0; x < xs.count; x++)
        memory.pixels[count++] = row + x * h.stride * from.pixel;
    }
  }
  const size_t column = conv_packed_column(conv, part->first_channel);
  ((const kiln_f32_igemm_kernel*)conv_kernel_for(conv, count))
      ->run(&(kiln_f32_igemm_kernel_args){
          .m = count,
          .n = memory.width,
          .k = k,
          .taps = 1,
          .a = memory.pixels,
          .packed = (const float*)conv->packed +
                    (column * conv->taps + (ky * h.kernel + kx) * conv_panel(conv)) * k,
          .output = memory.products,
          .output_stride = memory.width,
          .clamp = CONV_NO_CLAMP});

  const size_t length = xs.count * memory.width;
  const size_t row = part->columns.outputs * memory.width;
  for (size_t y = 0; y < ys.count; y++) {  // one call for this row of every image
    float* sums = memory.sums + (ys.first + y) * row + xs.first * memory.width;
    const size_t image = part->rows.outputs * row;
    add(conv,
        (kiln_f32_binary_kernel_args){part->images, length, sums, memory.products + y * length,
                                      sums, image, ys.count * length, image, CONV_NO_CLAMP});
  }
}

// The part has at most a panel of channels.
static void run_part(const conv_layer* conv, const conv_region* part, void* scratch) {
  float* sums = scratch;
  const size_t width = kiln_min(kiln_round_up(part->channels, conv->lanes), conv_panel(conv));
  const tap_memory memory = {sums, sums + sum_floats(conv),
                             (const float**)(sums + 2 * sum_floats(conv)), width};
  const size_t columns = part->columns.outputs;
  const size_t pixels = part->images * part->rows.outputs * columns;
  memset(sums, 0, pixels * width * sizeof(float));
  for (size_t ky = 0; ky < conv->vertical.kernel; ky++) {
    for (size_t kx = 0; kx < conv->horizontal.kernel; kx++) add_tap(conv, part, ky, kx, memory);
  }
  add(conv, (kiln_f32_binary_kernel_args){pixels, part->channels, sums,
                                          conv_bias(conv, part->first_channel), sums, width, 0,
                                          width, CONV_NO_CLAMP});
  const size_t joined = conv_joined_rows(part);
  for (size_t y = 0; y < part->images * part->rows.outputs; y += joined) {
    const conv_region image = kiln_conv_images(conv, part, (kiln_range){y / part->rows.outputs, 1});
    const kiln_block block =
        kiln_conv_block(&image, y % part->rows.outputs, (kiln_range){0, joined * columns},
                        (kiln_range){0, part->channels});
    const float* residual = kiln_epilogue_residual(conv->epilogue, &block);
    add(conv, (kiln_f32_binary_kernel_args){
                  block.rows, block.length, sums + y * columns * width,
                  residual != NULL ? residual : conv->padding, block.output, width,
                  residual != NULL ? block.output_stride : 0, block.output_stride,
                  kiln_epilogue_clamp(conv->epilogue, &block)});
    kiln_epilogue_finish(conv->epilogue, &block);
  }
}

void kiln_conv_run_tap_by_tap(const conv_layer* conv, const conv_region* region, void* scratch) {
  const size_t columns = kiln_min(region->columns.outputs, conv->plan.block);
  const size_t rows = kiln_min(region->rows.outputs, conv->plan.block / columns);
  const conv_box box = {rows, columns, conv_panel(conv), conv->plan.block / (rows * columns)};
  for (size_t c = 0; c < region->channels; c += conv->group_outputs) {
    const conv_region group =
        kiln_conv_part(conv, region, (kiln_range){0, region->rows.outputs},
                       (kiln_range){0, region->columns.outputs},
                       (kiln_range){c, kiln_min(conv->group_outputs, region->channels - c)});
    kiln_conv_for_each_part(conv, &group, box, run_part, scratch);
  }
}
