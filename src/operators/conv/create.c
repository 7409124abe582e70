// Checks a descriptor, has it planned, and packs the weights.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "operators/conv/planner.h"
#include "support/checks.h"
#include "support/layer.h"
#include "support/log.h"
#include "support/memory.h"

enum { MAX_WINDOW = 1 << 16, UNKNOWN_OUTPUT_SIZE = 28 };

static size_t one_if_zero(size_t value) { return value != 0 ? value : 1; }

static kiln_status check_sizes(const kiln_f32_conv2d_desc* desc) {
#define FIELD(name, least, most) {#name, desc->name, least, most}
  const struct {
    const char* name;
    size_t value, least, most;
  } fields[] = {FIELD(height, 0, CONV_MAX_SIZE),         FIELD(width, 0, CONV_MAX_SIZE),
                FIELD(input_channels, 1, CONV_MAX_SIZE), FIELD(output_channels, 1, CONV_MAX_SIZE),
                FIELD(kernel_height, 1, MAX_WINDOW),     FIELD(kernel_width, 1, MAX_WINDOW),
                FIELD(stride_height, 0, MAX_WINDOW),     FIELD(stride_width, 0, MAX_WINDOW),
                FIELD(dilation_height, 0, MAX_WINDOW),   FIELD(dilation_width, 0, MAX_WINDOW),
                FIELD(pad_top, 0, MAX_WINDOW),           FIELD(pad_left, 0, MAX_WINDOW),
                FIELD(pad_bottom, 0, MAX_WINDOW),        FIELD(pad_right, 0, MAX_WINDOW),
                FIELD(block, 0, KILN_LAYER_MAX_BLOCK)};
#undef FIELD
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
    if (fields[i].value < fields[i].least || fields[i].value > fields[i].most) {
      return KILN_INVALID("%s is %zu; it must be from %zu to %zu", fields[i].name, fields[i].value,
                          fields[i].least, fields[i].most);
    }
  }
  const size_t groups = one_if_zero(desc->groups);
  if (desc->input_channels % groups != 0 || desc->output_channels % groups != 0) {
    return KILN_INVALID(
        "groups is %zu; it must divide input_channels (%zu) and output_channels (%zu)", groups,
        desc->input_channels, desc->output_channels);
  }
  return KILN_OK;
}

static kiln_status check_choices(const kiln_f32_conv2d_desc* desc) {
  KILN_TRY(kiln_check_layout("layout", desc->layout));
  if ((unsigned)desc->weight_layout > KILN_OHWI) {
    return KILN_INVALID("weight_layout is %d; it must be KILN_OIHW or KILN_OHWI",
                        (int)desc->weight_layout);
  }
  if ((unsigned)desc->algorithm > KILN_CONV_WINOGRAD) {
    return KILN_INVALID(
        "algorithm is %d; it must be KILN_CONV_AUTO, KILN_CONV_DIRECT or KILN_CONV_WINOGRAD",
        (int)desc->algorithm);
  }
  if (desc->algorithm == KILN_CONV_DIRECT && desc->winograd_tile != 0) {
    return KILN_INVALID("winograd_tile is %zu; it must be 0 with KILN_CONV_DIRECT",
                        desc->winograd_tile);
  }
  return KILN_OK;
}

// The size to plan for is only a hint, so one that is unknown or too small is no error.
static size_t planned_outputs(conv_axis axis, size_t inputs) {
  return inputs == 0 ? UNKNOWN_OUTPUT_SIZE : one_if_zero(conv_outputs(axis, inputs));
}

static kiln_status describe(const kiln_f32_conv2d_desc* desc, kiln_f32_conv2d* conv) {
  KILN_TRY(check_sizes(desc));
  KILN_TRY(check_choices(desc));
  const size_t groups = one_if_zero(desc->groups);
  *conv = (kiln_f32_conv2d){
      .layout = desc->layout,
      .input_channels = desc->input_channels,
      .output_channels = desc->output_channels,
      .groups = groups,
      .group_inputs = desc->input_channels / groups,
      .group_outputs = desc->output_channels / groups,
      .taps = kiln_times(desc->kernel_height, desc->kernel_width),
      .vertical = {desc->kernel_height, one_if_zero(desc->stride_height),
                   one_if_zero(desc->dilation_height), desc->pad_top, desc->pad_bottom},
      .horizontal = {desc->kernel_width, one_if_zero(desc->stride_width),
                     one_if_zero(desc->dilation_width), desc->pad_left, desc->pad_right}};
  KILN_TRY(kiln_check_at_most("kernel_height x dilation_height", conv_reach(conv->vertical),
                              CONV_MAX_SIZE));
  KILN_TRY(kiln_check_at_most("kernel_width x dilation_width", conv_reach(conv->horizontal),
                              CONV_MAX_SIZE));
  conv->planned_rows = planned_outputs(conv->vertical, desc->height);
  conv->planned_columns = planned_outputs(conv->horizontal, desc->width);
  KILN_TRY(kiln_check_clamp(desc->clamp, &conv->clamp));
  return kiln_check_buffer(
      kiln_floats("weights", desc->weights,
                  kiln_times3(conv->output_channels, conv->group_inputs, conv->taps)));
}

static void log_plan(const char* layer, const kiln_conv2d_plan* plan) {
  char kernels[CONV_MAX_KERNELS * 80] = "";
  for (const kiln_kernel* const* kernel = plan->kernels; *kernel != NULL; kernel++) {
    const size_t length = strlen(kernels);
    (void)snprintf(kernels + length, sizeof kernels - length, "%s%s", length ? "," : "",
                   (*kernel)->name);
  }
  (void)fprintf(stderr, "kiln: %s -> %s tile=%zu block=%zu kernels=%s bytes=%zu reason=%s\n", layer,
                plan->algorithm == KILN_CONV_WINOGRAD ? "winograd" : "direct", plan->winograd_tile,
                plan->block, kernels, plan->packed_bytes, plan->reason);
}

static kiln_status pack(kiln_f32_conv2d* conv, const kiln_f32_conv2d_desc* desc) {
  conv->packed = kiln_allocate(conv->plan.packed_bytes, "packed weights");
  if (conv->packed == NULL) return KILN_OUT_OF_MEMORY;
  conv->bias = kiln_allocate_zeroed(conv->output_channels * sizeof(float), "the bias");
  if (conv->bias == NULL) return KILN_OUT_OF_MEMORY;
  conv->zeros = kiln_allocate_zeroed(kiln_max(conv->input_channels, CONV_SHORT_ROW) * sizeof(float),
                                     "padding");
  if (conv->zeros == NULL) return KILN_OUT_OF_MEMORY;
  if (desc->bias != NULL) memcpy(conv->bias, desc->bias, conv->output_channels * sizeof(float));
  const bool taps_last = desc->weight_layout == KILN_OIHW;
  conv->method->pack(
      conv, (conv_weights){desc->weights, conv->taps * conv->group_inputs,
                           taps_last ? 1 : conv->group_inputs, taps_last ? conv->taps : 1});
  return KILN_OK;
}

kiln_status kiln_f32_conv2d_create(const kiln_table* table, const kiln_f32_conv2d_desc* desc,
                                   kiln_f32_conv2d** conv) {
  KILN_REQUIRE(conv);
  *conv = NULL;
  KILN_REQUIRE(desc);
  KILN_TRY(kiln_resolve_table(&table));
  kiln_f32_conv2d planned;
  KILN_TRY(describe(desc, &planned));
  char layer[KILN_LAYER_NAME_BYTES];
  kiln_layer_name(desc, layer);
  KILN_TRY(kiln_conv_plan(&planned, table, desc, kiln_table_find_layer(table, layer)));

  kiln_f32_conv2d* made = kiln_allocate(sizeof *made, "the operator");
  if (made == NULL) return KILN_OUT_OF_MEMORY;
  *made = planned;
  made->plan.kernels = made->kernels;
  const kiln_status status = pack(made, desc);
  if (status != KILN_OK) {
    kiln_f32_conv2d_destroy(made);
    return status;
  }
  if (kiln_log_wanted()) log_plan(layer, &made->plan);
  *conv = made;
  return KILN_OK;
}

const kiln_conv2d_plan* kiln_f32_conv2d_plan(const kiln_f32_conv2d* conv) {
  return conv != NULL ? &conv->plan : NULL;
}

void kiln_f32_conv2d_destroy(kiln_f32_conv2d* conv) {
  if (conv == NULL) return;
  free(conv->packed);
  free(conv->bias);
  free(conv->zeros);
  free(conv);
}
