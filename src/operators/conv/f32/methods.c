#include "operators/conv/f32/methods.h"

static const kiln_kernel* select_transpose(const kiln_table* table, size_t rows, size_t columns) {
  return (const kiln_kernel*)kiln_select_f32_transpose(table, rows, columns);
}

static void transpose(const kiln_kernel* kernel, size_t rows, size_t columns, const void* input,
                      size_t input_stride, void* output, size_t output_stride) {
  ((const kiln_f32_transpose_kernel*)kernel)
      ->run(&(kiln_f32_transpose_kernel_args){rows, columns, input, output, input_stride,
                                              output_stride});
}

const conv_element kiln_conv_f32 = {sizeof(float), select_transpose, transpose};

void kiln_conv_pack(const conv_layer* conv, conv_weights weights, size_t n, size_t taps, size_t k,
                    size_t panel, float* packed) {
  ((const kiln_f32_pack_kernel*)conv->pack)
      ->run(&(kiln_f32_pack_kernel_args){n, taps, k, weights.values, weights.n_stride,
                                         weights.tap_stride, weights.k_stride, panel, packed});
}

kiln_block kiln_conv_block(const conv_region* region, size_t y, kiln_range pixels,
                           kiln_range channels) {
  const conv_strides to = region->output_strides;
  const conv_strides from = region->residual_strides;
  const float* residual = region->residual;
  if (residual != NULL) residual += conv_offset(from, y, pixels.first, channels.first);
  float* output = (float*)region->output + conv_offset(to, y, pixels.first, channels.first);
  return (kiln_block){pixels.count, channels.count, output, residual, to.pixel, from.pixel};
}

conv_fusion kiln_conv_fusion(const conv_layer* conv, const conv_region* region) {
  const kiln_block block = kiln_conv_block(region, 0, (kiln_range){0, 1}, (kiln_range){0, 1});
  return (conv_fusion){kiln_epilogue_residual(conv->epilogue, &block),
                       kiln_epilogue_clamp(conv->epilogue, &block),
                       kiln_epilogue_has_pass(conv->epilogue, &block)};
}

void kiln_conv_finish(const conv_layer* conv, const conv_region* region, kiln_range rows,
                      kiln_range columns, kiln_range channels) {
  const conv_strides strides = region->output_strides;
  const size_t joined = strides.row == columns.count * strides.pixel ? rows.count : 1;
  const kiln_range pixels = {columns.first, joined * columns.count};
  for (size_t y = rows.first; y < rows.first + rows.count; y += joined) {
    kiln_block block = kiln_conv_block(region, y, pixels, channels);
    if (conv->method->layout == KILN_NCHW) {  // where a residual always has the output's strides
      block.rows = channels.count;
      block.length = pixels.count;
      block.output_stride = block.residual_stride = strides.channel;
    }
    kiln_epilogue_finish(conv->epilogue, &block);
  }
}

void kiln_conv_finish_all(const conv_layer* conv, const conv_region* region) {
  kiln_conv_finish(conv, region, (kiln_range){0, region->rows.outputs},
                   (kiln_range){0, region->columns.outputs}, (kiln_range){0, region->channels});
}
