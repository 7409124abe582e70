// Transposed convolution in NHWC. The methods of its phases do the arithmetic.
#include <string.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/phases.h"

// The planner has prepared the phases.
static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  (void)tuned;
  kiln_conv_join_phases(conv);
  conv->add = (const kiln_kernel*)kiln_select_f32_binary(
      table, KILN_ADD, false, conv->planned_columns, conv->output_channels);
  return conv->add != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

// The sum of an output that no tap reaches is its bias.
static void fill(const conv_layer* conv, const conv_region* gap, void* scratch) {
  (void)scratch;
  const conv_fusion fusion = kiln_conv_fusion(conv, gap);
  const conv_strides strides = gap->output_strides;
  for (size_t y = 0; y < gap->rows.outputs; y++) {
    ((const kiln_f32_binary_kernel*)conv->add)
        ->run(&(kiln_f32_binary_kernel_args){
            .rows = gap->columns.outputs,
            .length = gap->channels,
            .a = fusion.residual != NULL ? fusion.residual + y * strides.row : conv->padding,
            .a_stride = fusion.residual != NULL ? strides.pixel : 0,
            .b = conv_bias(conv, gap->first_channel),
            .output = (float*)gap->output + y * strides.row,
            .output_stride = strides.pixel,
            .clamp = fusion.clamp});
    if (!fusion.has_pass) continue;
    kiln_conv_finish(conv, gap, (kiln_range){y, 1}, (kiln_range){0, gap->columns.outputs},
                     (kiln_range){0, gap->channels});
  }
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  conv_layer layer = *conv;
  float biases[CONV_WIDE_PHASE_CHANNELS];
  const size_t width = kiln_conv_phase_width(conv);
  for (size_t i = 0; i < width && width > 1; i++) {
    memcpy(biases + i * conv->output_channels, conv->bias, conv->output_channels * sizeof(float));
    layer.bias = biases;
  }
  kiln_conv_run_phases(&layer, region, fill, scratch);
}

const conv_method kiln_conv_transposed = {"phases", KILN_NHWC, prepare, kiln_conv_pack_phases, run};
