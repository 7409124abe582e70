// What convolutions and the profiles that tune them must agree on.
#ifndef KILN_SUPPORT_LAYER_H
#define KILN_SUPPORT_LAYER_H

#include <kiln/conv2d.h>
#include <kiln/shape.h>
#include <kiln/types.h>
#include <stdio.h>

#include "support/sizes.h"

enum {
  KILN_LAYER_NAME_BYTES = 256,
  KILN_LAYER_MAX_BLOCK = 1 << 16,
  KILN_LAYER_UNKNOWN_OUTPUTS = 28  // planned for, along an axis whose size is given as 0
};

// All that a plan is made for. Groups, strides and dilations are at least 1.
typedef struct {
  kiln_type type;
  kiln_layout layout;
  size_t height, width, input_channels, output_channels, groups;
  kiln_window window;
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
  }
  return NULL;
}

// What KILN_LOG prints before "->", and the key of a layer in a profile. Its first word gives the
// type and the operator, as in i8_conv2d. Float32 came first, and is a bare conv2d.
static inline void kiln_layer_key(const kiln_layer* layer, char key[KILN_LAYER_NAME_BYTES]) {
  const bool bare = layer->type == KILN_F32;
  const kiln_window* window = &layer->window;
  (void)snprintf(key, KILN_LAYER_NAME_BYTES,
                 "%s%sconv2d %s input=%zux%zu channels=%zux%zu groups=%zu kernel=%zux%zu "
                 "stride=%zux%zu dilation=%zux%zu pad=%zu,%zu,%zu,%zu",
                 bare ? "" : kiln_type_name(layer->type), bare ? "" : "_",
                 layer->layout == KILN_NHWC ? "nhwc" : "nchw", layer->height, layer->width,
                 layer->input_channels, layer->output_channels, layer->groups,
                 window->kernel_height, window->kernel_width, window->stride_height,
                 window->stride_width, window->dilation_height, window->dilation_width,
                 window->pad_top, window->pad_left, window->pad_bottom, window->pad_right);
}

// The key of a float32 descriptor.
static inline void kiln_layer_name(const kiln_f32_conv2d_desc* desc,
                                   char name[KILN_LAYER_NAME_BYTES]) {
  const kiln_window window = {desc->kernel_height,
                              desc->kernel_width,
                              kiln_max(desc->stride_height, 1),
                              kiln_max(desc->stride_width, 1),
                              kiln_max(desc->dilation_height, 1),
                              kiln_max(desc->dilation_width, 1),
                              desc->pad_top,
                              desc->pad_left,
                              desc->pad_bottom,
                              desc->pad_right};
  const kiln_layer layer = {KILN_F32,
                            desc->layout,
                            desc->height,
                            desc->width,
                            desc->input_channels,
                            desc->output_channels,
                            kiln_max(desc->groups, 1),
                            window};
  kiln_layer_key(&layer, name);
}

#endif  // KILN_SUPPORT_LAYER_H
