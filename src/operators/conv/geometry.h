// Where a convolution's windows lie, along one axis at a time.
#ifndef KILN_OPERATORS_CONV_GEOMETRY_H
#define KILN_OPERATORS_CONV_GEOMETRY_H

#include "support/parallel.h"
#include "support/sizes.h"

// Tap t joins input i and output o where
//
//   i + pad_before = o * stride + t * dilation
//   o + pad_before = i * stride + t * dilation   if transposed
typedef struct {
  size_t kernel, stride, dilation, pad_before, pad_after;
  bool transposed;
  size_t output_pad;  // further outputs at the end, if transposed
} conv_axis;

// A stretch of an axis, which is a small convolution of its own.
typedef struct {
  size_t inputs, outputs;
  size_t pad;  // in place of the axis's pad_before
} conv_extent;

static inline size_t conv_reach(conv_axis axis) {
  return kiln_plus(kiln_times(axis.kernel - 1, axis.dilation), 1);
}

// The whole strides by which a window reaches beyond its first tap.
static inline size_t conv_halo(conv_axis axis) { return (conv_reach(axis) - 1) / axis.stride; }

// What at least one input gives: 0 if that is nothing, and SIZE_MAX on overflow.
size_t kiln_conv_outputs(conv_axis axis, size_t inputs);

// The most inputs that kiln_conv_narrow() leaves for so many outputs.
size_t kiln_conv_most_inputs(conv_axis axis, size_t outputs);

// Narrows an extent to a range of its outputs, and returns the first input that they need.
size_t kiln_conv_narrow(conv_extent* extent, conv_axis axis, kiln_range outputs);

// The outputs of an ordinary convolution for which a tap meets the input, and not the padding.
kiln_range kiln_conv_outputs_inside(conv_axis axis, conv_extent extent, size_t tap);

// The share of all taps of all outputs that meet the input.
double kiln_conv_share_inside(conv_axis axis, conv_extent extent);

#endif  // KILN_OPERATORS_CONV_GEOMETRY_H
