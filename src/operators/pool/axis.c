#include "operators/pool/axis.h"

#include "support/checks.h"

enum { MAX_SIZE = 1 << 24, MAX_WINDOW = 1 << 16 };

// A division can take longer than pooling a short run, and a wide one longer still.
static size_t quotient(size_t position, size_t step) {
  return step == 1 ? position : (uint32_t)position / (uint32_t)step;
}

static size_t taps_below(const kiln_pool_axis* axis, size_t start, size_t limit) {
  if (limit <= start) return 0;
  if (limit - start >= axis->extent) return axis->kernel;
  return quotient(limit - start - 1, axis->dilation) + 1;
}

kiln_window_run kiln_pool_run_at(const kiln_pool_axis* axis, size_t output) {
  const size_t start = output * axis->stride;
  const size_t end = axis->before + axis->size;
  const size_t skipped = taps_below(axis, start, axis->before);
  const size_t taps = taps_below(axis, start, end) - skipped;
  const size_t alike =
      taps == axis->kernel ? quotient(end - start - axis->extent, axis->stride) + 1 : 1;
  return (kiln_window_run){.outputs = kiln_min(alike, axis->outputs - output),
                           .first = start + skipped * axis->dilation - axis->before,
                           .taps = taps,
                           .padded_taps = taps_below(axis, start, end + axis->after)};
}

size_t kiln_pool_edges(const kiln_pool_axis* axis) {
  return kiln_min(
      kiln_divide_up(axis->before, axis->stride) + kiln_divide_up(axis->after, axis->stride),
      axis->outputs);
}

size_t kiln_pool_outputs_within(const kiln_pool_axis* axis, size_t span) {
  if (kiln_pool_padded_size(axis) <= span) return axis->outputs;
  if (axis->extent > span / 2 + axis->stride || axis->extent > span) return 0;
  return kiln_min((span - axis->extent) / axis->stride + 1, axis->outputs);
}

kiln_pool_axis kiln_pool_part(const kiln_pool_axis* axis, size_t first, size_t outputs,
                              size_t* first_input) {
  kiln_pool_axis part = *axis;
  part.outputs = kiln_min(outputs, axis->outputs - first);
  const size_t start = first * axis->stride;
  const size_t stop = start + (part.outputs - 1) * axis->stride + axis->extent;
  const size_t input_start = kiln_max(start, axis->before);
  const size_t input_stop = kiln_min(stop, axis->before + axis->size);
  part.before = input_start - start;
  part.size = input_stop - input_start;
  part.after = kiln_min(stop - input_stop, axis->after);
  *first_input = input_start - axis->before;
  return part;
}

// The fields of one axis, for errors.
typedef struct {
  const char *size, *kernel, *stride, *dilation, *before, *after;
} axis_names;

static kiln_status check_axis(const kiln_pool_axis* axis, const axis_names* names) {
  KILN_TRY(kiln_check_at_most(names->size, axis->size, MAX_SIZE));
  KILN_TRY(kiln_check_at_most(names->kernel, axis->kernel, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->stride, axis->stride, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->dilation, axis->dilation, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->before, axis->before, MAX_WINDOW));
  KILN_TRY(kiln_check_at_most(names->after, axis->after, MAX_WINDOW));
  if ((axis->kernel - 1) * axis->dilation < MAX_WINDOW) return KILN_OK;
  return KILN_INVALID("%s is %zu and %s is %zu; the window must span at most %d", names->kernel,
                      axis->kernel, names->dilation, axis->dilation, MAX_WINDOW);
}

// Fills in the extent and the outputs.
static kiln_status measure_axis(kiln_pool_axis* axis, const axis_names* names, bool ceil_mode) {
  KILN_TRY(check_axis(axis, names));
  if (axis->size == 0) return KILN_OK;
  axis->extent = (axis->kernel - 1) * axis->dilation + 1;
  const size_t padded = kiln_pool_padded_size(axis);
  const size_t reach = padded + (ceil_mode ? axis->stride - 1 : 0);
  if (reach < axis->extent) {
    return KILN_INVALID("%s is %zu, or %zu with padding; it must hold the window, which spans %zu",
                        names->size, axis->size, padded, axis->extent);
  }
  const size_t last = (reach - axis->extent) / axis->stride;
  axis->outputs = ceil_mode && last * axis->stride >= axis->before + axis->size ? last : last + 1;
  for (size_t output = 0; output < axis->outputs;) {
    const kiln_window_run run = kiln_pool_run_at(axis, output);
    if (run.taps == 0) {
      return KILN_INVALID(
          "%s is %zu and %s is %zu, so window %zu holds only padding; it must hold some input",
          names->before, axis->before, names->after, axis->after, output);
    }
    output += run.outputs;
  }
  return KILN_OK;
}

kiln_status kiln_pool_measure(const kiln_f32_pooling_args* args, kiln_pool_axis* y,
                              kiln_pool_axis* x) {
  static const axis_names vertical = {"height",          "kernel_height", "stride_height",
                                      "dilation_height", "pad_top",       "pad_bottom"};
  static const axis_names horizontal = {"width",          "kernel_width", "stride_width",
                                        "dilation_width", "pad_left",     "pad_right"};
  const kiln_window* window = &args->window;
  *y = (kiln_pool_axis){args->height,
                        kiln_max(window->kernel_height, 1),
                        kiln_max(window->stride_height, 1),
                        kiln_max(window->dilation_height, 1),
                        window->pad_top,
                        window->pad_bottom};
  *x = (kiln_pool_axis){args->width,
                        kiln_max(window->kernel_width, 1),
                        kiln_max(window->stride_width, 1),
                        kiln_max(window->dilation_width, 1),
                        window->pad_left,
                        window->pad_right};
  KILN_TRY(measure_axis(y, &vertical, args->ceil_mode));
  return measure_axis(x, &horizontal, args->ceil_mode);
}
