#include "operators/conv/staging.h"

#include <string.h>

static bool transposes(const conv_layer* conv) { return conv->layout != conv->method->layout; }

kiln_status kiln_conv_prepare_staging(conv_layer* conv, const kiln_table* table) {
  if (!transposes(conv)) return KILN_OK;
  conv->transpose =
      conv->element->select_transpose(table, conv->input_channels, conv->planned_columns);
  return kiln_conv_use(conv, conv->transpose, NULL) ? KILN_OK : KILN_UNSUPPORTED;
}

// The inputs that a unit of outputs moves on by.
static size_t inputs_per_unit(conv_axis axis, size_t unit) {
  return axis.transposed ? unit / axis.stride : unit * axis.stride;
}

static size_t line_bytes(const conv_layer* conv, size_t pixels, size_t channels) {
  return kiln_round_up(kiln_times3(pixels, channels, conv->element->bytes), KILN_CACHE_LINE);
}

conv_window kiln_conv_window(const conv_layer* conv, const conv_region* image) {
  if (!transposes(conv) && conv->repeats == 1) return (conv_window){0};
  // A window holds a block of the method's, and more while it fits in half of the cache.
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t staged_channels = conv->input_channels * conv->repeats;
  const size_t unit_elements =
      kiln_plus(kiln_times3(staged_channels, inputs_per_unit(v, conv->row_unit),
                            inputs_per_unit(h, conv->column_unit)),
                kiln_times3(conv->output_channels, conv->row_unit, conv->column_unit));
  const size_t units =
      kiln_max(conv->plan.block, conv->cache_bytes / 2 / conv->element->bytes / unit_elements);
  // Whole rows transpose fastest; the taller the window, the smaller the share of its overlap.
  const size_t across = kiln_divide_up(image->columns.outputs, conv->column_unit);
  const size_t unit_reach = v.transposed ? conv->row_unit : conv->row_unit * v.stride;
  const size_t least_down = kiln_min(units, kiln_divide_up(2 * conv_reach(v) - 1, unit_reach));
  const size_t strips = kiln_divide_up(across, kiln_max(2 * units / least_down, 1));
  const size_t columns = kiln_divide_up(across, strips);
  const size_t rows = kiln_max(units / columns, least_down);
  conv_window window = {kiln_min(kiln_times(rows, conv->row_unit), image->rows.outputs),
                        kiln_min(columns * conv->column_unit, image->columns.outputs)};

  const size_t input_pixels =
      kiln_times(kiln_min(kiln_conv_most_inputs(v, window.rows), image->rows.inputs),
                 kiln_min(kiln_conv_most_inputs(h, window.columns), image->columns.inputs));
  window.input_bytes = line_bytes(conv, input_pixels, staged_channels);
  if (!transposes(conv)) return window;
  window.output_bytes =
      line_bytes(conv, kiln_times(window.rows, window.columns), conv->output_channels);
  if (conv->residual_last && image->residual != NULL) window.residual_bytes = window.output_bytes;
  return window;
}

// A box of planes, and its dense NHWC copy.
typedef struct {
  size_t rows, columns, channels;
  conv_strides strides;
} planar_box;

static void interleave(const conv_layer* conv, planar_box box, const void* planes, void* pixels) {
  const size_t rows = box.strides.row == box.columns ? box.rows : 1;
  for (size_t y = 0; y < box.rows && box.columns != 0; y += rows) {
    conv->element->transpose(conv->transpose, box.channels, rows * box.columns,
                             conv_advance(conv, planes, y * box.strides.row), box.strides.channel,
                             conv_advance(conv, pixels, y * box.columns * box.channels),
                             box.channels);
  }
}

static void deinterleave(const conv_layer* conv, planar_box box, const void* pixels, void* planes) {
  const size_t rows = box.strides.row == box.columns ? box.rows : 1;
  for (size_t y = 0; y < box.rows; y += rows) {
    conv->element->transpose(conv->transpose, rows * box.columns, box.channels,
                             conv_advance(conv, pixels, y * box.columns * box.channels),
                             box.channels, conv_advance(conv, planes, y * box.strides.row),
                             box.strides.channel);
  }
}

// These two are inlined for the commonest size, where a call of memcpy would be most of the work.
static inline void copy_each(size_t count, size_t bytes, const char* from, size_t from_step,
                             char* to, size_t to_step) {
  for (size_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

// In place, from the end.
static inline void repeat_each(char* values, size_t count, size_t bytes, size_t times) {
  while (count-- > 0) {
    uint64_t value;
    memcpy(&value, values + count * bytes, bytes);
    for (size_t i = 0; i < times; i++) memcpy(values + (count * times + i) * bytes, &value, bytes);
  }
}

void kiln_conv_copy_pixels(size_t count, size_t bytes, const void* from, size_t from_step, void* to,
                           size_t to_step) {
  if (from_step == bytes && to_step == bytes) {
    memcpy(to, from, count * bytes);
  } else if (bytes == 4) {
    copy_each(count, 4, from, from_step, to, to_step);
  } else {
    copy_each(count, bytes, from, from_step, to, to_step);
  }
}

static void stage_input(const conv_layer* conv, const conv_region* region, char* staged) {
  const planar_box box = {region->rows.inputs, region->columns.inputs, conv->input_channels,
                          region->input_strides};
  const size_t bytes = conv->element->bytes;
  const size_t pixel_bytes = box.channels * bytes;
  if (transposes(conv)) {
    interleave(conv, box, region->input, staged);
  } else {
    for (size_t y = 0; y < box.rows; y++) {
      kiln_conv_copy_pixels(
          box.columns, pixel_bytes, conv_advance(conv, region->input, y * box.strides.row),
          box.strides.pixel * bytes, staged + y * box.columns * pixel_bytes, pixel_bytes);
    }
  }
  if (conv->repeats == 1) return;
  const size_t count = box.rows * box.columns * box.channels;
  if (bytes == 4) {
    repeat_each(staged, count, 4, conv->repeats);
  } else {
    repeat_each(staged, count, bytes, conv->repeats);
  }
}

typedef struct {
  char *input, *output, *residual, *scratch;
} window_memory;

static void run_window(const conv_layer* conv, const conv_region* region, void* context) {
  const window_memory* memory = context;
  conv_region staged = *region;
  stage_input(conv, region, memory->input);
  staged.input = memory->input;
  staged.input_strides =
      conv_pixel_strides(region->columns.inputs, conv->input_channels * conv->repeats);
  if (!transposes(conv)) {
    conv->method->run(conv, &staged, memory->scratch);
    return;
  }
  // The planes of a residual are as far apart as the output's, whatever their channel strides.
  const planar_box box = {region->rows.outputs, region->columns.outputs, region->channels,
                          region->output_strides};
  staged.output = memory->output;
  staged.output_strides = staged.residual_strides = conv_pixel_strides(box.columns, box.channels);
  if (region->residual != NULL) {
    interleave(conv, box, region->residual, memory->residual);
    staged.residual = memory->residual;
  }
  conv->method->run(conv, &staged, memory->scratch);
  deinterleave(conv, box, memory->output, region->output);
}

void kiln_conv_run_staged(const conv_layer* conv, const conv_region* region, conv_window window,
                          void* scratch) {
  char* input = scratch;
  char* output = input + window.input_bytes;
  // A residual with no bytes of its own is added in place.
  window_memory memory = {input, output, output + window.residual_bytes,
                          input + conv_window_bytes(window)};
  kiln_conv_for_each_part(conv, region, (conv_box){window.rows, window.columns, region->channels},
                          run_window, &memory);
}
