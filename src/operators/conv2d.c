// The handle is a kiln_f32_conv under another name.
#include <kiln/conv2d.h>

#include "operators/conv/f32/operator.h"
#include "support/error.h"

kiln_status kiln_f32_conv2d_create(const kiln_table* table, const kiln_f32_conv2d_desc* desc,
                                   kiln_f32_conv2d** conv) {
  KILN_REQUIRE(conv);
  *conv = NULL;
  KILN_REQUIRE(desc);
  const conv_request request = {
      .desc = {.layout = desc->layout,
               .height = desc->height,
               .width = desc->width,
               .input_channels = desc->input_channels,
               .output_channels = desc->output_channels,
               .groups = desc->groups,
               .window = {desc->kernel_height, desc->kernel_width, desc->stride_height,
                          desc->stride_width, desc->dilation_height, desc->dilation_width,
                          desc->pad_top, desc->pad_left, desc->pad_bottom, desc->pad_right},
               .weights = desc->weights,
               .bias = desc->bias,
               .weight_layout = desc->weight_layout,
               .max_packed_bytes = desc->max_packed_bytes,
               .algorithm = desc->algorithm,
               .winograd_tile = desc->winograd_tile,
               .block = desc->block},
      .is_conv2d = true,
      .clamp = desc->clamp};
  kiln_f32_conv* made;
  KILN_TRY(kiln_conv_create(table, &request, &made));
  *conv = (kiln_f32_conv2d*)made;
  return KILN_OK;
}

const kiln_conv2d_plan* kiln_f32_conv2d_plan(const kiln_f32_conv2d* conv) {
  return kiln_f32_conv_plan((const kiln_f32_conv*)conv);
}

kiln_status kiln_f32_conv2d_output_size(const kiln_f32_conv2d* conv, size_t height, size_t width,
                                        size_t* output_height, size_t* output_width) {
  return kiln_f32_conv_output_size((const kiln_f32_conv*)conv, height, width, output_height,
                                   output_width);
}

static const kiln_f32_conv_args* widen(const kiln_f32_conv2d_args* args, kiln_f32_conv_args* wide) {
  if (args == NULL) return NULL;
  *wide = (kiln_f32_conv_args){.size = sizeof *wide,
                               .batch = args->batch,
                               .height = args->height,
                               .width = args->width,
                               .input = args->input,
                               .residual = args->residual,
                               .output = args->output,
                               .workspace = args->workspace,
                               .workspace_size = args->workspace_size,
                               .threads = args->threads};
  return wide;
}

kiln_status kiln_f32_conv2d_workspace_size(const kiln_f32_conv2d* conv,
                                           const kiln_f32_conv2d_args* args, size_t* bytes) {
  kiln_f32_conv_args wide;
  return kiln_f32_conv_workspace_size((const kiln_f32_conv*)conv, widen(args, &wide), bytes);
}

kiln_status kiln_f32_conv2d_run(const kiln_f32_conv2d* conv, const kiln_f32_conv2d_args* args) {
  kiln_f32_conv_args wide;
  return kiln_f32_conv_run((const kiln_f32_conv*)conv, widen(args, &wide));
}

void kiln_f32_conv2d_destroy(kiln_f32_conv2d* conv) { kiln_f32_conv_destroy((kiln_f32_conv*)conv); }
