// The calls of a convolution on bytes. conv.c works out its geometry.
#include <string.h>

#include "operators/byte_layer.h"
#include "operators/operators.h"

static void destroy_conv(void* conv) { kiln_i8_conv_destroy(conv); }

// The first operator packs the weights, and any later one shares them.
static kiln_i8_conv* create(pool* owner, const node* conv, const kiln_f32_conv_desc* geometry,
                            bool adds_apart) {
  const kiln_i8_conv* packed = conv->conv.packed_bytes;
  const kiln_i8_conv_desc desc = {
      .size = sizeof desc,
      .layout = geometry->layout,
      .height = geometry->height,
      .width = geometry->width,
      .input_channels = geometry->input_channels,
      .output_channels = geometry->output_channels,
      .groups = geometry->groups,
      .window = geometry->window,
      .transposed = geometry->transposed,
      .output_pad_bottom = geometry->output_pad_bottom,
      .output_pad_right = geometry->output_pad_right,
      .weights = packed == NULL ? conv->inputs[LAYER_WEIGHTS]->data : NULL,
      .weights_of = packed,
      .product = whole_product(owner, conv, adds_apart),
      .algorithm = geometry->algorithm};
  kiln_i8_conv** created = (void*)pool_hold(owner, destroy_conv);
  check_kiln(kiln_i8_conv_create(NULL, &desc, created));
  return *created;
}

void pack_byte_conv(graph* in, node* conv, const kiln_f32_conv_desc* geometry) {
  conv->conv.packed_bytes = create(&in->memory, conv, geometry, false);
}

static kiln_status run(const step* self, const run_state* state) {
  return kiln_i8_conv_run(self->byte_conv, &CONV_ARGUMENTS(kiln_i8_conv_args, self, state));
}

void give_byte_conv(planner* planning, step* added, const kiln_f32_conv_desc* geometry,
                    bool adds_apart) {
  const node* conv = planning->node;
  added->run = run;
  added->byte_conv = conv->conv.packed_bytes;
  if (adds_apart ||
      memcmp(&geometry->window, &conv->conv.packed_window, sizeof(kiln_window)) != 0) {
    added->byte_conv = create(&planning->plan->memory, conv, geometry, adds_apart);
  }
  size_t bytes;
  check_kiln(kiln_i8_conv_workspace_size(
      added->byte_conv, &CONV_ARGUMENTS(kiln_i8_conv_args, added, &planning->sizing), &bytes));
  need_workspace(planning, bytes);
}
