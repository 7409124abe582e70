// What convolutions and the profiles that tune them must agree on.
#ifndef KILN_SUPPORT_LAYER_H
#define KILN_SUPPORT_LAYER_H

#include <kiln/conv2d.h>
#include <stdio.h>

#include "support/sizes.h"

enum { KILN_LAYER_NAME_BYTES = 256, KILN_LAYER_MAX_BLOCK = 1 << 16 };

// What KILN_LOG prints before "->", and the key of a layer in a profile.
static inline void kiln_layer_name(const kiln_f32_conv2d_desc* desc,
                                   char name[KILN_LAYER_NAME_BYTES]) {
  (void)snprintf(name, KILN_LAYER_NAME_BYTES,
                 "conv2d %s input=%zux%zu channels=%zux%zu groups=%zu kernel=%zux%zu "
                 "stride=%zux%zu dilation=%zux%zu pad=%zu,%zu,%zu,%zu",
                 desc->layout == KILN_NHWC ? "nhwc" : "nchw", desc->height, desc->width,
                 desc->input_channels, desc->output_channels, kiln_max(desc->groups, 1),
                 desc->kernel_height, desc->kernel_width, kiln_max(desc->stride_height, 1),
                 kiln_max(desc->stride_width, 1), kiln_max(desc->dilation_height, 1),
                 kiln_max(desc->dilation_width, 1), desc->pad_top, desc->pad_left, desc->pad_bottom,
                 desc->pad_right);
}

#endif  // KILN_SUPPORT_LAYER_H
