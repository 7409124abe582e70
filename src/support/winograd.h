// Which convolutions Winograd can compute, for the planner and for the profiles that overrule it.
#ifndef KILN_SUPPORT_WINOGRAD_H
#define KILN_SUPPORT_WINOGRAD_H

#include <kiln/kernels/f32_winograd.h>
#include <kiln/shape.h>

// NULL if it can, and otherwise what it needs.
static inline const char* kiln_winograd_obstacle(kiln_window window, size_t groups) {
  const size_t kernel = window.kernel_height;
  if (kernel != window.kernel_width || kernel < 2 || kernel >= KILN_WINOGRAD_MAX_SIZE) {
    return "a square kernel (kernel_height, kernel_width) from 2x2 to 7x7";
  }
  if (window.stride_height > 1 || window.stride_width > 1) {
    return "stride_height and stride_width of 1";
  }
  if (window.dilation_height > 1 || window.dilation_width > 1) {
    return "dilation_height and dilation_width of 1";
  }
  return groups > 1 ? "groups of 1" : NULL;
}

// The largest m of F(m, r); 0 if it cannot.
static inline size_t kiln_winograd_largest_tile(kiln_window window, size_t groups) {
  if (kiln_winograd_obstacle(window, groups) != NULL) return 0;
  return KILN_WINOGRAD_MAX_SIZE + 1 - window.kernel_height;
}

#endif  // KILN_SUPPORT_WINOGRAD_H
