// The handle is a 1x1 convolution under another name.
#include <kiln/fully_connected.h>

#include "support/error.h"
#include "support/sizes.h"

enum { LARGEST_PLANNED_BATCH = 1 << 20 };  // beyond it the plan stays the same

kiln_status kiln_f32_fully_connected_create(const kiln_table* table,
                                            const kiln_f32_fully_connected_desc* desc,
                                            kiln_f32_fully_connected** layer) {
  KILN_REQUIRE(layer);
  *layer = NULL;
  KILN_REQUIRE(desc);
  const kiln_f32_conv2d_desc pointwise = {
      .height = kiln_min(kiln_max(desc->batch, 1), LARGEST_PLANNED_BATCH),
      .width = 1,
      .input_channels = desc->input_channels,
      .output_channels = desc->output_channels,
      .kernel_height = 1,
      .kernel_width = 1,
      .weights = desc->weights,
      .bias = desc->bias,
      .clamp = desc->clamp};
  kiln_f32_conv2d* conv;
  KILN_TRY(kiln_f32_conv2d_create(table, &pointwise, &conv));
  *layer = (kiln_f32_fully_connected*)conv;
  return KILN_OK;
}

const kiln_conv2d_plan* kiln_f32_fully_connected_plan(const kiln_f32_fully_connected* layer) {
  return kiln_f32_conv2d_plan((const kiln_f32_conv2d*)layer);
}

kiln_status kiln_f32_fully_connected_run(const kiln_f32_fully_connected* layer,
                                         const kiln_f32_fully_connected_args* args) {
  KILN_REQUIRE(layer);
  KILN_REQUIRE(args);
  const kiln_f32_conv2d_args pixels = {.batch = args->batch,
                                       .height = 1,
                                       .width = 1,
                                       .input = args->input,
                                       .residual = args->residual,
                                       .output = args->output,
                                       .threads = args->threads};
  return kiln_f32_conv2d_run((const kiln_f32_conv2d*)layer, &pixels);
}

void kiln_f32_fully_connected_destroy(kiln_f32_fully_connected* layer) {
  kiln_f32_conv2d_destroy((kiln_f32_conv2d*)layer);
}
