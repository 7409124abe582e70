#include "operators/conv/staging.h"

#include <string.h>

static bool transposes(const kiln_f32_conv2d* conv) { return conv->layout != conv->method->layout; }

static size_t repeats(const kiln_f32_conv2d* conv) {
  return conv->method == &kiln_conv_depthwise ? conv->group_outputs : 1;
}

kiln_status kiln_conv_prepare_staging(kiln_f32_conv2d* conv, const kiln_table* table) {
  if (!transposes(conv)) return KILN_OK;
  conv->transpose = kiln_select_f32_transpose(table, conv->input_channels, conv->planned_columns);
  return kiln_conv_use(conv, conv->transpose, NULL) ? KILN_OK : KILN_UNSUPPORTED;
}

static size_t window_inputs(conv_axis axis, conv_extent image, size_t outputs) {
  return kiln_min(outputs * axis.stride - 1 + conv_reach(axis), image.inputs);
}

conv_window kiln_conv_window(const kiln_f32_conv2d* conv, const conv_region* image) {
  if (!transposes(conv) && repeats(conv) == 1) return (conv_window){0};
  // A window holds a block of the method's, and more while it fits in half of the cache.
  const size_t unit = conv->pixel_unit;
  const size_t staged_channels = conv->input_channels * repeats(conv);
  const size_t pixel_floats =
      kiln_plus(kiln_times3(staged_channels, conv->vertical.stride, conv->horizontal.stride),
                conv->output_channels);
  const size_t units = kiln_max(
      conv->plan.block, conv->cache_bytes / 2 / sizeof(float) / pixel_floats / (unit * unit));
  // Whole rows transpose fastest; the taller the window, the smaller the share of its overlap.
  const size_t across = kiln_divide_up(image->columns.outputs, unit);
  const size_t least_down = kiln_min(
      units, kiln_divide_up(2 * conv_reach(conv->vertical) - 1, unit * conv->vertical.stride));
  const size_t strips = kiln_divide_up(across, kiln_max(2 * units / least_down, 1));
  const size_t columns = kiln_divide_up(across, strips);
  conv_window window = {kiln_min(kiln_max(units / columns, least_down) * unit, image->rows.outputs),
                        kiln_min(columns * unit, image->columns.outputs)};
  const size_t input_pixels =
      kiln_times(window_inputs(conv->vertical, image->rows, window.rows),
                 window_inputs(conv->horizontal, image->columns, window.columns));
  const size_t output_pixels = transposes(conv) ? kiln_times(window.rows, window.columns) : 0;
  window.input_bytes =
      kiln_round_up(kiln_times3(input_pixels, staged_channels, sizeof(float)), KILN_CACHE_LINE);
  window.output_bytes = kiln_round_up(
      kiln_times3(output_pixels, conv->output_channels, sizeof(float)), KILN_CACHE_LINE);
  return window;
}

// A box of planes, and its dense NHWC copy.
typedef struct {
  size_t rows, columns, channels;
  conv_strides strides;
} planar_box;

static void interleave(const kiln_f32_conv2d* conv, planar_box box, const float* planes,
                       float* pixels) {
  const size_t rows = box.strides.row == box.columns ? box.rows : 1;
  for (size_t y = 0; y < box.rows && box.columns != 0; y += rows) {
    conv->transpose->run(&(kiln_f32_transpose_kernel_args){
        box.channels, rows * box.columns, planes + y * box.strides.row,
        pixels + y * box.columns * box.channels, box.strides.channel, box.channels});
  }
}

static void deinterleave(const kiln_f32_conv2d* conv, planar_box box, const float* pixels,
                         float* planes) {
  const size_t rows = box.strides.row == box.columns ? box.rows : 1;
  for (size_t y = 0; y < box.rows; y += rows) {
    conv->transpose->run(&(kiln_f32_transpose_kernel_args){
        rows * box.columns, box.channels, pixels + y * box.columns * box.channels,
        planes + y * box.strides.row, box.channels, box.strides.channel});
  }
}

// In place, from the end.
static void repeat_each(float* values, size_t count, size_t times) {
  while (count-- > 0) {
    const float value = values[count];
    for (size_t i = 0; i < times; i++) values[count * times + i] = value;
  }
}

static void run_window(const kiln_f32_conv2d* conv, const conv_region* region, float* input,
                       float* output, void* scratch) {
  const planar_box in = {region->rows.inputs, region->columns.inputs, conv->input_channels,
                         region->input_strides};
  const planar_box out = {region->rows.outputs, region->columns.outputs, region->channels,
                          region->output_strides};
  conv_region staged = *region;
  if (transposes(conv)) {
    interleave(conv, in, region->input, input);
    staged.output = output;
    staged.output_strides = (conv_strides){out.columns * out.channels, out.channels, 1};
    if (region->residual != NULL) {
      interleave(conv, out, region->residual, output);
      staged.residual = output;
    }
  } else {
    const size_t row_floats = in.columns * in.channels;
    for (size_t y = 0; y < in.rows; y++)
      memcpy(input + y * row_floats, region->input + y * in.strides.row,
             row_floats * sizeof(float));
  }
  if (repeats(conv) > 1) repeat_each(input, in.rows * in.columns * in.channels, repeats(conv));
  const size_t channels = in.channels * repeats(conv);
  staged.input = input;
  staged.input_strides = (conv_strides){in.columns * channels, channels, 1};
  conv->method->run(conv, &staged, scratch);
  if (transposes(conv)) deinterleave(conv, out, output, region->output);
}

void kiln_conv_run_staged(const kiln_f32_conv2d* conv, const conv_region* region,
                          conv_window window, void* scratch) {
  float* input = scratch;
  float* output = input + window.input_bytes / sizeof(float);
  const size_t bands = kiln_divide_up(region->rows.outputs, window.rows);
  const size_t strips = kiln_divide_up(region->columns.outputs, window.columns);
  for (size_t index = 0; index < bands * strips; index++) {
    const conv_region part = kiln_conv_part(
        conv, region,
        kiln_conv_share(region->rows.outputs, conv->pixel_unit, bands, index / strips),
        kiln_conv_share(region->columns.outputs, conv->pixel_unit, strips, index % strips),
        (conv_range){0, region->channels});
    run_window(conv, &part, input, output, output + window.output_bytes / sizeof(float));
  }
}
