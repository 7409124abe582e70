#include "operators/conv/i8/window.h"

#include <string.h>

// What staging takes from each input. Widening has room to take the whole zero point.
static int32_t offset_of(const conv_layer* conv, kiln_type type) {
  const kiln_quantisation input = i8_arithmetic_of(conv)->input;
  if (type == KILN_I16) return input.zero_point;
  if (type == input.type) return 0;
  return input.type == KILN_U8 ? 128 : -128;
}

int32_t kiln_i8_window_zero_point(const conv_layer* conv, kiln_type type) {
  return i8_arithmetic_of(conv)->input.zero_point - offset_of(conv, type);
}

static size_t span_of(conv_axis axis, size_t outputs) {
  return kiln_plus(kiln_times(outputs - 1, axis.stride), conv_reach(axis));
}

// A stride that passes the reach leaves gaps, and then the windows are the shorter copy.
static size_t most_copied(conv_axis axis, size_t outputs) {
  axis.stride = kiln_min(axis.stride, conv_reach(axis));
  return span_of(axis, outputs);
}

// Of all parts with so many outputs, one row or one column has the largest span.
size_t kiln_i8_window_bytes(const conv_layer* conv, kiln_type type, size_t channels,
                            size_t outputs) {
  const size_t row = kiln_times(conv_reach(conv->vertical), most_copied(conv->horizontal, outputs));
  const size_t column =
      kiln_times(most_copied(conv->vertical, outputs), conv_reach(conv->horizontal));
  const size_t pixels = kiln_min(kiln_max(row, column), kiln_times(conv->taps, outputs));
  const size_t bytes = kiln_times3(pixels, channels, kiln_type_bytes(type));
  return kiln_round_up(kiln_plus(bytes, KILN_CACHE_LINE), KILN_CACHE_LINE);
}

// One axis of the copy: `strands` rows of `count` pixels, interleaved. Pixel i of strand s is input
// i * stride + s * dilation - padding.
typedef struct {
  conv_axis axis;
  conv_extent extent;
  size_t strands;
  i8_steps steps;  // in pixels
} copied_axis;

static copied_axis lay_out_axis(conv_axis axis, conv_extent extent) {
  const size_t span = span_of(axis, extent.outputs);
  if (span > axis.kernel * extent.outputs) {
    return (copied_axis){axis, extent, axis.kernel, {axis.kernel, 1}};
  }
  extent.outputs = span;
  return (copied_axis){{1, 1, 1}, extent, 1, {axis.stride, axis.dilation}};
}

static size_t length_of(copied_axis line) { return line.strands * line.extent.outputs; }

static bool meets_padding(copied_axis line) {
  const size_t last = (line.extent.outputs - 1) * line.axis.stride + conv_reach(line.axis) - 1;
  return line.extent.pad != 0 || last >= line.extent.inputs;
}

// The pixels of a strand that are not padding.
typedef struct {
  size_t count, from, to;
} strand_run;

static strand_run run_of(copied_axis line, size_t strand) {
  const kiln_range inside = kiln_conv_outputs_inside(line.axis, line.extent, strand);
  return (strand_run){
      inside.count, inside.first * line.axis.stride + strand * line.axis.dilation - line.extent.pad,
      inside.first * line.strands + strand};
}

i8_window kiln_i8_window_copy(const conv_layer* conv, const conv_region* part, i8_staging staging,
                              void* memory) {
  const copied_axis down = lay_out_axis(conv->vertical, part->rows);
  const copied_axis across = lay_out_axis(conv->horizontal, part->columns);
  const conv_strides from = part->input_strides;
  const conv_strides to = conv_pixel_strides(length_of(across), staging.channels.count);
  const size_t bytes = kiln_type_bytes(staging.type);
  if (meets_padding(down) || meets_padding(across)) {
    memset(memory, kiln_i8_window_zero_point(conv, staging.type), length_of(down) * to.row * bytes);
  }

  kiln_i8_stage_kernel_args args = {.length = to.pixel,
                                    .input_type = i8_arithmetic_of(conv)->input.type,
                                    .offset = offset_of(conv, staging.type),
                                    .input_stride = across.axis.stride * from.pixel,
                                    .output_stride = across.strands * to.pixel};
  const bool pixels_join = args.input_stride == to.pixel && args.output_stride == to.pixel;
  for (size_t x_strand = 0; x_strand < across.strands; x_strand++) {
    const strand_run xs = run_of(across, x_strand);
    args.rows = pixels_join ? 1 : xs.count;
    if (pixels_join) args.length = xs.count * to.pixel;
    for (size_t y_strand = 0; y_strand < down.strands && xs.count != 0; y_strand++) {
      const strand_run ys = run_of(down, y_strand);
      for (size_t y = 0; y < ys.count; y++) {
        args.input = (const char*)part->input + staging.channels.first +
                     conv_offset(from, ys.from + y * down.axis.stride, xs.from, 0);
        args.output = (char*)memory + conv_offset(to, ys.to + y * down.strands, xs.to, 0) * bytes;
        staging.kernel->run(&args);
      }
    }
  }
  return (i8_window){memory,
                     {down.steps.output * to.row, down.steps.tap * to.row},
                     {across.steps.output * to.pixel, across.steps.tap * to.pixel}};
}
