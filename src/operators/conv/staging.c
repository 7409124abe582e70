#include "operators/conv/staging.h"

#include <string.h>

enum {
  LEAST_CHANNELS = 32,  // in a window, so that whole squares are transposed
  SMALL_IMAGE = 64      // pixels; pointwise images with fewer are worth joining
};

static bool is_planar(const conv_layer* conv) { return conv->method->layout == KILN_NCHW; }

kiln_status kiln_conv_prepare_staging(conv_layer* conv, const kiln_table* table) {
  const bool transposes = conv->layout != conv->method->layout || conv->method->takes_any_layout;
  if (!transposes && !is_planar(conv) && conv->repeats == 1) return KILN_OK;
  kiln_conv_prepare_moves(conv, table);
  return !transposes || kiln_conv_use(conv, conv->transpose, NULL) ? KILN_OK : KILN_UNSUPPORTED;
}

// ---- The size of a window

static bool method_takes(const conv_layer* conv, conv_strides strides, size_t channels) {
  if (conv->method->takes_any_layout) return true;
  return is_planar(conv) ? strides.pixel == 1 : strides.channel == 1 || channels == 1;
}

bool kiln_conv_joins_images(const conv_layer* conv, size_t images, size_t pixels) {
  const bool copies_pay = conv->group_outputs >= LEAST_CHANNELS || pixels < conv->lanes;
  return conv_is_pointwise(conv) && !conv->method->takes_any_layout && images > 1 &&
         pixels < SMALL_IMAGE && copies_pay;
}

static bool joins(const conv_layer* conv, const conv_region* region) {
  return kiln_conv_joins_images(conv, region->images, region->columns.outputs);
}

// Whether a window holds only the input channels that its outputs read.
static bool cuts_channels(const conv_layer* conv) {
  return conv->groups > 1 && conv->layout == KILN_NCHW && !is_planar(conv);
}

// The most channels that are staged for so many output channels, which may start within a group.
static size_t staged_inputs(const conv_layer* conv, size_t outputs) {
  const size_t groups = kiln_divide_up(outputs, conv->group_outputs) +
                        (conv->channel_unit % conv->group_outputs != 0);
  return (cuts_channels(conv) ? kiln_min(groups, conv->groups) : conv->groups) *
         conv->group_inputs * conv->repeats;
}

// Whole planes of a few groups need no overlap between windows, and are read in order.
static size_t window_channels(const conv_layer* conv, const conv_region* images, size_t room) {
  if (!cuts_channels(conv)) return conv->output_channels;
  const size_t inputs = kiln_times(images->rows.inputs, images->columns.inputs);
  const size_t outputs = kiln_times(images->rows.outputs, images->columns.outputs);
  const size_t group = kiln_plus(kiln_times3(inputs, conv->group_inputs, conv->repeats),
                                 kiln_times(outputs, conv->group_outputs));
  const size_t groups = room / kiln_times(group, images->images);
  const size_t channels = kiln_max(kiln_times(groups, conv->group_outputs), LEAST_CHANNELS);
  return kiln_min(kiln_round_up(channels, conv->channel_unit), conv->output_channels);
}

// The inputs that a unit of outputs moves on by.
static size_t inputs_per_unit(conv_axis axis, size_t unit) {
  return axis.transposed ? unit / axis.stride : kiln_times(unit, axis.stride);
}

// A window holds a block of the method's, and more while it fits in half of the cache.
static conv_box window_box(const conv_layer* conv, const conv_region* images) {
  const conv_axis v = conv->vertical;
  const size_t room = conv->cache_bytes / 2 / conv->element->bytes;
  const size_t channels = window_channels(conv, images, room);
  const size_t unit_pixels = kiln_times(conv->row_unit, conv->column_unit);
  const size_t unit_elements =
      kiln_plus(kiln_times3(staged_inputs(conv, channels), inputs_per_unit(v, conv->row_unit),
                            inputs_per_unit(conv->horizontal, conv->column_unit)),
                kiln_times(channels, unit_pixels));
  const size_t units =
      kiln_max(kiln_divide_up(conv_block_pixels(conv), unit_pixels), room / unit_elements);
  // Whole rows transpose fastest; the taller the window, the smaller the share of its overlap.
  const size_t across = kiln_divide_up(images->columns.outputs, conv->column_unit);
  const size_t down = kiln_divide_up(images->rows.outputs, conv->row_unit);
  const size_t unit_reach = v.transposed ? conv->row_unit : kiln_times(conv->row_unit, v.stride);
  const size_t least_down =
      kiln_min(kiln_min(units, down), kiln_divide_up(2 * conv_reach(v) - 1, unit_reach));
  const size_t strips = kiln_divide_up(across, kiln_max(2 * units / least_down, 1));
  const size_t columns = kiln_divide_up(across, strips);
  const size_t rows = kiln_max(units / columns, least_down);
  // The tiles of a small image are not full, so units would overrate its size.
  const size_t pixels = kiln_times(images->rows.outputs, images->columns.outputs);
  const size_t whole = kiln_max(rows / down, kiln_times3(rows, columns, unit_pixels) / 2 / pixels);
  return (conv_box){kiln_min(kiln_times(rows, conv->row_unit), images->rows.outputs),
                    kiln_min(columns * conv->column_unit, images->columns.outputs), channels,
                    strips == 1 && rows >= down ? kiln_min(whole, images->images) : 1};
}

static size_t line_bytes(const conv_element* element, size_t elements) {
  return kiln_round_up(kiln_times(elements, element->bytes), KILN_CACHE_LINE);
}

// The input of a region is addressed from channel 0, even if a window starts at a later one. This
// margin before the window keeps that address inside the workspace.
static size_t margin_bytes(const conv_layer* conv) {
  return cuts_channels(conv) ? line_bytes(conv->element, conv->input_channels * conv->repeats) : 0;
}

conv_window kiln_conv_window(const conv_layer* conv, const conv_region* images) {
  const bool joined = joins(conv, images);
  const bool input = joined || conv->repeats > 1 ||
                     !method_takes(conv, images->input_strides, conv->input_channels);
  const bool output =
      joined || !method_takes(conv, images->output_strides, images->channels) ||
      (images->residual != NULL && !method_takes(conv, images->residual_strides, images->channels));
  if (!input && !output) return (conv_window){0};
  const conv_box box = window_box(conv, images);
  conv_window window = {box};
  if (input) {
    const size_t pixels = kiln_times3(
        box.images, kiln_min(kiln_conv_most_inputs(conv->vertical, box.rows), images->rows.inputs),
        kiln_min(kiln_conv_most_inputs(conv->horizontal, box.columns), images->columns.inputs));
    window.input_bytes =
        kiln_plus(margin_bytes(conv),
                  line_bytes(conv->element, kiln_times(pixels, staged_inputs(conv, box.channels))));
  }
  if (output) {
    window.output_bytes = line_bytes(conv->output_element,
                                     kiln_times3(box.images * box.rows, box.columns, box.channels));
    if (conv->residual_last && images->residual != NULL)
      window.residual_bytes = window.output_bytes;
  }
  return window;
}

// ---- Running

// Dense, in the method's layout. Either way the pixels of all images follow one another.
static conv_strides staged_strides(const conv_layer* conv, conv_box box) {
  const size_t pixels = box.rows * box.columns;
  if (is_planar(conv)) return (conv_strides){box.columns, 1, box.images * pixels, pixels};
  return (conv_strides){box.columns * box.channels, box.channels, 1, pixels * box.channels};
}

// In place, from the end.
static void repeat_each(char* values, size_t count, size_t bytes, size_t times) {
  while (count-- > 0) {
    uint64_t value;
    memcpy(&value, values + count * bytes, bytes);
    for (size_t i = 0; i < times; i++) memcpy(values + (count * times + i) * bytes, &value, bytes);
  }
}

// The same for values of four bytes, in stores of 16. A store may spill into the place of the value
// before, which is written later.
static void repeat_words(char* values, size_t count, size_t times) {
  typedef uint32_t words __attribute__((vector_size(16)));
  uint32_t last[2];
  for (; times == 2 && count >= 2; count -= 2) {
    memcpy(last, values + 4 * (count - 2), 8);
    memcpy(values + 8 * (count - 2), &(words){last[0], last[0], last[1], last[1]}, 16);
  }
  for (; count >= 2; count--) {
    memcpy(last, values + 4 * (count - 1), 4);
    const words copies = {last[0], last[0], last[0], last[0]};
    for (size_t done = 0; done < times; done += 4) {
      memcpy(values + 4 * (count * times - done - 4), &copies, 16);
    }
  }
  repeat_each(values, count, 4, times);
}

static void stage_input(const conv_layer* conv, conv_region* region, char* memory) {
  const kiln_range groups =
      cuts_channels(conv) ? conv_groups_of(conv, region) : (kiln_range){0, conv->groups};
  const size_t first = groups.first * conv->group_inputs;
  char* staged = memory + margin_bytes(conv);
  const size_t bytes = conv->element->bytes;
  conv_box box = {region->rows.inputs, region->columns.inputs, groups.count * conv->group_inputs,
                  region->images};
  kiln_conv_move(conv, box,
                 conv_advance(conv, region->input, first * region->input_strides.channel),
                 region->input_strides, staged, staged_strides(conv, box));
  const size_t count = conv->repeats > 1 ? box.images * box.rows * box.columns * box.channels : 0;
  if (bytes == 4) {
    repeat_words(staged, count, conv->repeats);
  } else {
    repeat_each(staged, count, bytes, conv->repeats);
  }
  box.channels *= conv->repeats;
  region->input = staged - first * conv->repeats * bytes;
  region->input_strides = staged_strides(conv, box);
}

static void run_method(const conv_layer* conv, const conv_region* region, void* scratch) {
  if (conv->folds_batches || region->images == 1) {
    conv->method->run(conv, region, scratch);
    return;
  }
  for (size_t index = 0; index < region->images; index++) {
    const conv_region image = kiln_conv_images(conv, region, (kiln_range){index, 1});
    conv->method->run(conv, &image, scratch);
  }
}

typedef struct {
  char *input, *output, *residual;  // NULL if the tensor stays in place
  char* scratch;
} window_memory;

static void run_window(const conv_layer* conv, const conv_region* region, void* context) {
  const window_memory* memory = context;
  const conv_box box = conv_box_of(region);
  const conv_strides strides = staged_strides(conv, box);
  conv_region staged = *region;
  if (memory->input != NULL) stage_input(conv, &staged, memory->input);
  if (memory->output != NULL) {
    staged.output = memory->output;
    staged.output_strides = staged.residual_strides = strides;
  }
  if (memory->output != NULL && region->residual != NULL) {
    kiln_conv_move(conv, box, region->residual, region->residual_strides, memory->residual,
                   strides);
    staged.residual = memory->residual;
  }
  if (memory->input != NULL && memory->output != NULL && joins(conv, region)) {
    staged.columns.inputs = staged.columns.outputs = box.images * box.columns;
    staged.images = 1;
  }
  run_method(conv, &staged, memory->scratch);
  if (memory->output == NULL) return;
  kiln_conv_move_outputs(conv, box, memory->output, strides, region->output,
                         region->output_strides);
}

void kiln_conv_run_staged(const conv_layer* conv, const conv_region* region, conv_window window,
                          void* scratch) {
  if (window.box.rows == 0) {
    run_method(conv, region, scratch);
    return;
  }
  char* output = (char*)scratch + window.input_bytes;
  // A residual with no bytes of its own is added in place.
  window_memory memory = {window.input_bytes != 0 ? scratch : NULL,
                          window.output_bytes != 0 ? output : NULL, output + window.residual_bytes,
                          (char*)scratch + conv_window_bytes(window)};
  kiln_conv_for_each_part(conv, region, window.box, run_window, &memory);
}
