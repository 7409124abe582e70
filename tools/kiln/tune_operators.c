#include "tune_operators.h"

kiln_f32_conv2d_desc kiln_layer_f32_desc(const kiln_layer* layer) {
  const kiln_window* window = &layer->window;
  return (kiln_f32_conv2d_desc){
      layer->layout,         layer->height,           layer->width,
      layer->input_channels, layer->output_channels,  layer->groups,
      window->kernel_height, window->kernel_width,    window->stride_height,
      window->stride_width,  window->dilation_height, window->dilation_width,
      window->pad_top,       window->pad_left,        window->pad_bottom,
      window->pad_right};
}

static kiln_status f32_create(const kiln_table* table, const kiln_layer* layer,
                              const kiln_operands* operands, void** op) {
  kiln_f32_conv2d_desc desc = kiln_layer_f32_desc(layer);
  desc.weights = operands->weights;
  desc.bias = operands->bias;
  kiln_f32_conv2d* conv;
  const kiln_status status = kiln_f32_conv2d_create(table, &desc, &conv);
  *op = conv;
  return status;
}

static kiln_f32_conv2d_args f32_args(const kiln_operands* operands) {
  return (kiln_f32_conv2d_args){.batch = 1,
                                .height = operands->height,
                                .width = operands->width,
                                .input = operands->input,
                                .output = operands->output,
                                .workspace = operands->workspace,
                                .workspace_size = operands->workspace_size};
}

static const kiln_conv2d_plan* f32_plan(const void* op) { return kiln_f32_conv2d_plan(op); }

static kiln_status f32_workspace_size(const void* op, const kiln_operands* operands,
                                      size_t* bytes) {
  const kiln_f32_conv2d_args args = f32_args(operands);
  return kiln_f32_conv2d_workspace_size(op, &args, bytes);
}

static kiln_status f32_run(const void* op, const kiln_operands* operands) {
  const kiln_f32_conv2d_args args = f32_args(operands);
  return kiln_f32_conv2d_run(op, &args);
}

static void f32_destroy(void* op) { kiln_f32_conv2d_destroy(op); }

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
