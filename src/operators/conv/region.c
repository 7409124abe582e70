#include "operators/conv/conv.h"

// Narrows an extent to a range of outputs, and returns the first input that they need.
static size_t narrow(conv_extent* extent, conv_axis axis, conv_range outputs) {
  const size_t start = outputs.first * axis.stride;  // in the padded input
  const size_t end = start + (outputs.count - 1) * axis.stride + conv_reach(axis);
  const size_t first = kiln_min(start - kiln_min(start, extent->pad), extent->inputs);
  // The last outputs keep any inputs that the stride leaves over, so that whole rows stay dense.
  const bool is_last = outputs.first + outputs.count == extent->outputs;
  const size_t last =
      is_last ? extent->inputs : kiln_min(end - kiln_min(end, extent->pad), extent->inputs);
  *extent = (conv_extent){last - first, outputs.count, extent->pad - kiln_min(start, extent->pad)};
  return last > first ? first : 0;
}

conv_region kiln_conv_part(const kiln_f32_conv2d* conv, const conv_region* whole, conv_range rows,
                           conv_range columns, conv_range channels) {
  conv_region part = *whole;
  part.input += narrow(&part.rows, conv->vertical, rows) * part.input_strides.row;
  part.input += narrow(&part.columns, conv->horizontal, columns) * part.input_strides.pixel;
  const conv_strides strides = part.output_strides;
  const size_t offset =
      rows.first * strides.row + columns.first * strides.pixel + channels.first * strides.channel;
  part.output += offset;
  if (part.residual != NULL) part.residual += offset;
  part.first_channel += channels.first;
  part.channels = channels.count;
  return part;
}

conv_range kiln_conv_share(size_t size, size_t unit, size_t shares, size_t index) {
  if (shares == 1) return (conv_range){0, size};
  const size_t units = kiln_divide_up(size, unit);
  const size_t each = units / shares;
  const size_t larger = units % shares;
  const size_t first = (index * each + kiln_min(index, larger)) * unit;
  return (conv_range){first, kiln_min((each + (index < larger)) * unit, size - first)};
}
