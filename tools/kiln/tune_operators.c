#include "tune_operators.h"

#include <kiln/conv.h>
#include <kiln/i8_conv.h>

// The fields that the descriptors of all types have, and likewise their arguments.
#define GEOMETRY_OF(layer)                                                                 \
  .layout = (layer)->layout, .height = (layer)->height, .width = (layer)->width,           \
  .input_channels = (layer)->input_channels, .output_channels = (layer)->output_channels,  \
  .groups = (layer)->groups, .window = (layer)->window, .transposed = (layer)->transposed, \
  .output_pad_bottom = (layer)->output_pad_bottom, .output_pad_right = (layer)->output_pad_right
#define ARGS_OF(type, operands)                                                                   \
  (type) {                                                                                        \
    .size = sizeof(type), .batch = 1, .height = (operands)->height, .width = (operands)->width,   \
    .input = (operands)->input, .output = (operands)->output, .workspace = (operands)->workspace, \
    .workspace_size = (operands)->workspace_size                                                  \
  }

static kiln_status f32_create(const kiln_table* table, const kiln_layer* layer,
                              const kiln_operands* operands, void** op) {
  const kiln_f32_conv_desc desc = {.size = sizeof desc,
                                   GEOMETRY_OF(layer),
                                   .weights = operands->weights,
                                   .bias = operands->bias};
  kiln_f32_conv* conv;
  const kiln_status status = kiln_f32_conv_create(table, &desc, &conv);
  *op = conv;
  return status;
}

static const kiln_conv2d_plan* f32_plan(const void* op) { return kiln_f32_conv_plan(op); }

static kiln_status f32_workspace_size(const void* op, const kiln_operands* operands,
                                      size_t* bytes) {
  return kiln_f32_conv_workspace_size(op, &ARGS_OF(kiln_f32_conv_args, operands), bytes);
}

static kiln_status f32_run(const void* op, const kiln_operands* operands) {
  return kiln_f32_conv_run(op, &ARGS_OF(kiln_f32_conv_args, operands));
}

static void f32_destroy(void* op) { kiln_f32_conv_destroy(op); }

// Bytes are uint8 and weights int8, as most models have them. No scale changes the speed.
static kiln_status i8_create(const kiln_table* table, const kiln_layer* layer,
                             const kiln_operands* operands, void** op) {
  const float weight_scale = 1e-3f;
  const kiln_i8_product product = {.size = sizeof product,
                                   .input = {KILN_U8, 1, 128},
                                   .weight_type = KILN_I8,
                                   .weight_scales = &weight_scale,
                                   .output = {KILN_U8, 1, 128}};
  const kiln_i8_conv_desc desc = {
      .size = sizeof desc, GEOMETRY_OF(layer), .weights = operands->weights, .product = &product};
  kiln_i8_conv* conv;
  const kiln_status status = kiln_i8_conv_create(table, &desc, &conv);
  *op = conv;
  return status;
}

static const kiln_conv2d_plan* i8_plan(const void* op) { return kiln_i8_conv_plan(op); }

static kiln_status i8_workspace_size(const void* op, const kiln_operands* operands, size_t* bytes) {
  return kiln_i8_conv_workspace_size(op, &ARGS_OF(kiln_i8_conv_args, operands), bytes);
}

static kiln_status i8_run(const void* op, const kiln_operands* operands) {
  return kiln_i8_conv_run(op, &ARGS_OF(kiln_i8_conv_args, operands));
}

static void i8_destroy(void* op) { kiln_i8_conv_destroy(op); }

static const kiln_tunable tunables[] = {
    // Its tolerance is twice the errors of two Winograd plans.
    {KILN_F32, KILN_F32, KILN_F32, 2e-4, f32_create, f32_plan, f32_workspace_size, f32_run,
     f32_destroy},
    {KILN_I8, KILN_I8, KILN_I32, 0, i8_create, i8_plan, i8_workspace_size, i8_run, i8_destroy}};

const kiln_tunable* kiln_tunable_for(const kiln_layer* layer) {
  for (size_t i = 0; i < sizeof tunables / sizeof *tunables; i++) {
    if (tunables[i].type == layer->type) return &tunables[i];
  }
  return NULL;
}
