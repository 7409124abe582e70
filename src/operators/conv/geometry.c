#include "operators/conv/geometry.h"

// The difference, or 0 if that would be negative.
static size_t excess(size_t a, size_t b) { return a - kiln_min(a, b); }

size_t kiln_conv_outputs(conv_axis axis, size_t inputs) {
  const size_t padding = axis.pad_before + axis.pad_after;
  if (axis.transposed) {
    const size_t full =
        kiln_plus(kiln_times(inputs - 1, axis.stride), conv_reach(axis) + axis.output_pad);
    return full == SIZE_MAX ? full : excess(full, padding);
  }
  const size_t padded = inputs + padding;
  return padded < conv_reach(axis) ? 0 : (padded - conv_reach(axis)) / axis.stride + 1;
}

size_t kiln_conv_most_inputs(conv_axis axis, size_t outputs) {
  return axis.transposed ? (outputs + conv_reach(axis)) / axis.stride + 2
                         : outputs * axis.stride - 1 + conv_reach(axis);
}

static size_t narrow_transposed(conv_extent* extent, conv_axis axis, kiln_range outputs) {
  const size_t start = outputs.first + extent->pad;  // before the padding is taken off
  const size_t earliest = kiln_divide_up(excess(start + 1, conv_reach(axis)), axis.stride);
  // A stride longer than the kernel leaves gaps. Outputs that start in one keep the input before.
  const size_t first = kiln_min(kiln_min(earliest, start / axis.stride), extent->inputs);
  const size_t last = kiln_min(kiln_divide_up(start + outputs.count, axis.stride), extent->inputs);
  *extent = (conv_extent){last - first, outputs.count, start - first * axis.stride};
  return last > first ? first : 0;
}

size_t kiln_conv_narrow(conv_extent* extent, conv_axis axis, kiln_range outputs) {
  if (axis.transposed) return narrow_transposed(extent, axis, outputs);
  const size_t start = outputs.first * axis.stride;  // in the padded input
  const size_t end = start + (outputs.count - 1) * axis.stride + conv_reach(axis);
  const size_t first = kiln_min(excess(start, extent->pad), extent->inputs);
  // The last outputs keep any inputs that the stride leaves over, so that whole rows stay dense.
  const bool is_last = outputs.first + outputs.count == extent->outputs;
  const size_t last = is_last ? extent->inputs : kiln_min(excess(end, extent->pad), extent->inputs);
  *extent = (conv_extent){last - first, outputs.count, excess(extent->pad, start)};
  return last > first ? first : 0;
}

kiln_range kiln_conv_outputs_inside(conv_axis axis, conv_extent extent, size_t tap) {
  const size_t offset = tap * axis.dilation;
  size_t first = excess(extent.pad, offset);
  size_t end = excess(extent.inputs + extent.pad, offset);
  if (axis.stride > 1) {
    first = kiln_divide_up(first, axis.stride);
    end = kiln_divide_up(end, axis.stride);
  }
  return (kiln_range){first, excess(kiln_min(end, extent.outputs), first)};
}

double kiln_conv_share_inside(conv_axis axis, conv_extent extent) {
  if (axis.transposed || (axis.pad_before | axis.pad_after) == 0) return 1;
  double inside = 0;
  for (size_t tap = 0; tap < axis.kernel; tap++) {
    inside += (double)kiln_conv_outputs_inside(axis, extent, tap).count;
  }
  return inside / ((double)axis.kernel * (double)extent.outputs);
}
