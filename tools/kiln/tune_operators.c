#include "tune_operators.h"

#include <kiln/conv.h>

static kiln_status f32_create(const kiln_table* table, const kiln_layer* layer,
                              const kiln_operands* operands, void** op) {
  const kiln_f32_conv_desc desc = {.size = sizeof desc,
                                   .layout = layer->layout,
                                   .height = layer->height,
                                   .width = layer->width,
                                   .input_channels = layer->input_channels,
                                   .output_channels = layer->output_channels,
                                   .groups = layer->groups,
                                   .window = layer->window,
                                   .transposed = layer->transposed,
                                   .output_pad_bottom = layer->output_pad_bottom,
                                   .output_pad_right = layer->output_pad_right,
                                   .weights = operands->weights,
                                   .bias = operands->bias};
  kiln_f32_conv* conv;
  const kiln_status status = kiln_f32_conv_create(table, &desc, &conv);
  *op = conv;
  return status;
}

static kiln_f32_conv_args f32_args(const kiln_operands* operands) {
  return (kiln_f32_conv_args){.size = sizeof(kiln_f32_conv_args),
                              .batch = 1,
                              .height = operands->height,
                              .width = operands->width,
                              .input = operands->input,
                              .output = operands->output,
                              .workspace = operands->workspace,
                              .workspace_size = operands->workspace_size};
}

static const kiln_conv2d_plan* f32_plan(const void* op) { return kiln_f32_conv_plan(op); }

static kiln_status f32_workspace_size(const void* op, const kiln_operands* operands,
                                      size_t* bytes) {
  const kiln_f32_conv_args args = f32_args(operands);
  return kiln_f32_conv_workspace_size(op, &args, bytes);
}

static kiln_status f32_run(const void* op, const kiln_operands* operands) {
  const kiln_f32_conv_args args = f32_args(operands);
  return kiln_f32_conv_run(op, &args);
}

static void f32_destroy(void* op) { kiln_f32_conv_destroy(op); }

static const kiln_tunable tunables[] = {
    // Its tolerance is twice the errors of two Winograd plans.
    {KILN_F32, KILN_F32, KILN_F32, 2e-4, f32_create, f32_plan, f32_workspace_size, f32_run,
     f32_destroy}};

const kiln_tunable* kiln_tunable_for(const kiln_layer* layer) {
  for (size_t i = 0; i < sizeof tunables / sizeof *tunables; i++) {
    if (tunables[i].type == layer->type) return &tunables[i];
  }
  return NULL;
}
