// What convolutions and the profiles that tune them must agree on.
#ifndef KILN_SUPPORT_LAYER_H
#define KILN_SUPPORT_LAYER_H

#include <kiln/shape.h>
#include <kiln/types.h>
#include <stdio.h>

#include "support/sizes.h"

enum {
  KILN_LAYER_NAME_BYTES = 320,
  KILN_LAYER_MAX_BLOCK = 1 << 16,
  KILN_LAYER_UNKNOWN_SIZE = 28  // stands for a size of 0: outputs, or inputs if transposed
};

// All that a plan is made for.
typedef struct {
  kiln_type type;
  kiln_layout layout;
  bool transposed;
  size_t height, width, input_channels, output_channels, groups;
  kiln_window window;
  size_t output_pad_bottom, output_pad_right;  // 0 unless transposed
} kiln_layer;

// As it starts the names of kernels and operators; NULL if there is no such type.
static inline const char* kiln_type_name(kiln_type type) {
  switch (type) {
    case KILN_F32:
      return "f32";
    case KILN_I8:
      return "i8";
    case KILN_U8:
      return "u8";
    case KILN_I16:
      return "i16";
    case KILN_I32:
      return "i32";
    case KILN_BF16:
      return "bf16";
    case KILN_F16:
      return "f16";
  }
  return NULL;
}

// What KILN_LOG prints before "->", and the key of a layer in a profile. Its first word gives the
// type and the operator, as in i8_transposed_conv2d. Float32 came first, and has no prefix.
static inline void kiln_layer_key(const kiln_layer* layer, char key[KILN_LAYER_NAME_BYTES]) {
  char output_pad[64] = "";
  if (layer->transposed) {
    (void)snprintf(output_pad, sizeof output_pad, " output_pad=%zu,%zu", layer->output_pad_bottom,
                   layer->output_pad_right);
  }
  const bool bare = layer->type == KILN_F32;
  const kiln_window* window = &layer->window;
  (void)snprintf(key, KILN_LAYER_NAME_BYTES,
                 "%s%s%sconv2d %s input=%zux%zu channels=%zux%zu groups=%zu kernel=%zux%zu "
                 "stride=%zux%zu dilation=%zux%zu pad=%zu,%zu,%zu,%zu%s",
                 bare ? "" : kiln_type_name(layer->type), bare ? "" : "_",
                 layer->transposed ? "transposed_" : "",
                 layer->layout == KILN_NHWC ? "nhwc" : "nchw", layer->height, layer->width,
                 layer->input_channels, layer->output_channels, kiln_max(layer->groups, 1),
                 window->kernel_height, window->kernel_width, kiln_max(window->stride_height, 1),
                 kiln_max(window->stride_width, 1), kiln_max(window->dilation_height, 1),
                 kiln_max(window->dilation_width, 1), window->pad_top, window->pad_left,
                 window->pad_bottom, window->pad_right, output_pad);
}

#endif  // KILN_SUPPORT_LAYER_H
