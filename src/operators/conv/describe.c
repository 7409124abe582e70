#include "operators/conv/describe.h"

#include <stdio.h>
#include <string.h>

#include "support/checks.h"
#include "support/log.h"

enum { MAX_WINDOW = 1 << 16 };

static size_t one_if_zero(size_t value) { return value != 0 ? value : 1; }

static kiln_status check_sizes(const kiln_f32_conv_desc* desc) {
#define FIELD(name, least, most) {#name, desc->name, least, most}
#define WINDOW(name, least) {#name, desc->window.name, least, MAX_WINDOW}
  const struct {
    const char* name;
    size_t value, least, most;
  } fields[] = {FIELD(height, 0, CONV_MAX_SIZE),
                FIELD(width, 0, CONV_MAX_SIZE),
                FIELD(input_channels, 1, CONV_MAX_SIZE),
                FIELD(output_channels, 1, CONV_MAX_SIZE),
                WINDOW(kernel_height, 1),
                WINDOW(kernel_width, 1),
                WINDOW(stride_height, 0),
                WINDOW(stride_width, 0),
                WINDOW(dilation_height, 0),
                WINDOW(dilation_width, 0),
                WINDOW(pad_top, 0),
                WINDOW(pad_left, 0),
                WINDOW(pad_bottom, 0),
                WINDOW(pad_right, 0),
                FIELD(block, 0, KILN_LAYER_MAX_BLOCK),
                FIELD(output_pad_bottom, 0, MAX_WINDOW),
                FIELD(output_pad_right, 0, MAX_WINDOW)};
#undef WINDOW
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

static kiln_status check_choices(const kiln_f32_conv_desc* desc) {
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
  if (!desc->transposed && (desc->output_pad_bottom != 0 || desc->output_pad_right != 0)) {
    return KILN_INVALID(
        "output_pad_bottom and output_pad_right are %zu and %zu; they must be 0 unless transposed "
        "is set",
        desc->output_pad_bottom, desc->output_pad_right);
  }
  return KILN_OK;
}

// The size to plan for is only a hint, so one that is unknown, too small or too large is no error.
static size_t planned_outputs(conv_axis axis, size_t inputs) {
  if (inputs == 0)
    return axis.transposed ? KILN_LAYER_UNKNOWN_SIZE * axis.stride : KILN_LAYER_UNKNOWN_SIZE;
  return kiln_min(one_if_zero(kiln_conv_outputs(axis, inputs)), CONV_MAX_OUTPUTS);
}

kiln_status kiln_conv_describe(const kiln_f32_conv_desc* desc, const conv_element* element,
                               conv_layer* conv) {
  KILN_TRY(check_sizes(desc));
  KILN_TRY(check_choices(desc));
  const size_t groups = one_if_zero(desc->groups);
  const kiln_window w = desc->window;
  *conv = (conv_layer){
      .element = element,
      .output_element = element,
      .layout = desc->layout,
      .input_channels = desc->input_channels,
      .output_channels = desc->output_channels,
      .groups = groups,
      .group_inputs = desc->input_channels / groups,
      .group_outputs = desc->output_channels / groups,
      .taps = kiln_times(w.kernel_height, w.kernel_width),
      .vertical = {w.kernel_height, one_if_zero(w.stride_height), one_if_zero(w.dilation_height),
                   w.pad_top, w.pad_bottom, desc->transposed, desc->output_pad_bottom},
      .horizontal = {w.kernel_width, one_if_zero(w.stride_width), one_if_zero(w.dilation_width),
                     w.pad_left, w.pad_right, desc->transposed, desc->output_pad_right},
      .residual_last = desc->residual_last};
  KILN_TRY(kiln_check_at_most("kernel_height x dilation_height", conv_reach(conv->vertical),
                              CONV_MAX_SIZE));
  KILN_TRY(kiln_check_at_most("kernel_width x dilation_width", conv_reach(conv->horizontal),
                              CONV_MAX_SIZE));
  conv->planned_rows = planned_outputs(conv->vertical, desc->height);
  conv->planned_columns = planned_outputs(conv->horizontal, desc->width);
  return KILN_OK;
}

conv_weights kiln_conv_weights(const kiln_f32_conv_desc* desc, const conv_layer* conv,
                               bool inputs_first) {
  const size_t n = conv->group_outputs;
  const size_t k = conv->group_inputs;
  const size_t taps = conv->taps;
  const size_t group = n * taps * k;
  if (inputs_first) return (conv_weights){desc->weights, group, 1, 1, n};
  if (desc->weight_layout == KILN_OHWI) return (conv_weights){desc->weights, group, taps * k, k, 1};
  return desc->transposed ? (conv_weights){desc->weights, group, taps, 1, n * taps}
                          : (conv_weights){desc->weights, group, k * taps, 1, taps};
}

void kiln_conv_name(const kiln_f32_conv_desc* desc, kiln_type type,
                    char name[KILN_LAYER_NAME_BYTES]) {
  const kiln_layer layer = {.type = type,
                            .layout = desc->layout,
                            .transposed = desc->transposed,
                            .height = desc->height,
                            .width = desc->width,
                            .input_channels = desc->input_channels,
                            .output_channels = desc->output_channels,
                            .groups = desc->groups,
                            .window = desc->window,
                            .output_pad_bottom = desc->output_pad_bottom,
                            .output_pad_right = desc->output_pad_right};
  kiln_layer_key(&layer, name);
}

void kiln_conv_log_plan(const kiln_f32_conv_desc* desc, kiln_type type,
                        const kiln_conv2d_plan* plan) {
  if (!kiln_log_wanted()) return;
  char name[KILN_LAYER_NAME_BYTES];
  kiln_conv_name(desc, type, name);
  char kernels[CONV_MAX_KERNELS * 80] = "";
  for (const kiln_kernel* const* kernel = plan->kernels; *kernel != NULL; kernel++) {
    const size_t length = strlen(kernels);
    (void)snprintf(kernels + length, sizeof kernels - length, "%s%s", length ? "," : "",
                   (*kernel)->name);
  }
  (void)fprintf(stderr, "kiln: %s -> %s tile=%zu block=%zu kernels=%s bytes=%zu reason=%s\n", name,
                plan->algorithm == KILN_CONV_WINOGRAD ? "winograd" : "direct", plan->winograd_tile,
                plan->block, kernels, plan->packed_bytes, plan->reason);
}
