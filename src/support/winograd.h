// Which convolutions Winograd can compute, for the planner and for the profiles that overrule it.
#ifndef KILN_SUPPORT_WINOGRAD_H
#define KILN_SUPPORT_WINOGRAD_H

#include <kiln/kernels/f32_winograd.h>
#include <kiln/shape.h>

#include "support/sizes.h"

// The taps that lie whole strides apart along an axis, which Winograd takes as one kernel.
static inline size_t kiln_winograd_taps(size_t kernel, size_t stride) {
  return kiln_divide_up(kernel, kiln_max(stride, 1));
}

// Whether its tiles are squares. If not, they are lines along the axis with more taps.
static inline bool kiln_winograd_is_square(size_t taps_down, size_t taps_across) {
  return taps_down == taps_across && taps_down < KILN_WINOGRAD_MAX_SIZE;
}

// NULL if it can, and otherwise what it needs.
static inline const char* kiln_winograd_obstacle(kiln_window window, size_t groups,
                                                 size_t input_channels) {
  if (kiln_winograd_taps(window.kernel_height, window.stride_height) < 2 &&
      kiln_winograd_taps(window.kernel_width, window.stride_width) < 2) {
    return "a kernel (kernel_height or kernel_width) that is longer than its stride";
  }
  return groups > 1 && groups == input_channels ? "groups of more than one input channel" : NULL;
}

// The largest m of F(m, r), if there is no obstacle. A line's kernel is cut up to suit any tile.
static inline size_t kiln_winograd_largest_tile(kiln_window window) {
  const size_t down = kiln_winograd_taps(window.kernel_height, window.stride_height);
  const size_t across = kiln_winograd_taps(window.kernel_width, window.stride_width);
  return KILN_WINOGRAD_MAX_SIZE + 1 - (kiln_winograd_is_square(down, across) ? down : 2);
}

#endif  // KILN_SUPPORT_WINOGRAD_H
