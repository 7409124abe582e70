// Where the windows of a pooling lie along the height or the width.
#ifndef KILN_OPERATORS_POOL_AXIS_H
#define KILN_OPERATORS_POOL_AXIS_H

#include <kiln/pool2d.h>

// Positions count from the start of the padding.
typedef struct {
  size_t size, kernel, stride, dilation, before, after;
  size_t extent, outputs;
} kiln_pool_axis;

// Checks the size of the image and the window, and describes both axes.
kiln_status kiln_pool_measure(const kiln_f32_pooling_args* args, kiln_pool_axis* y,
                              kiln_pool_axis* x);

// Neighbouring outputs whose windows have the same shape.
typedef struct {
  size_t outputs;
  size_t first;        // the input under the first output's first tap
  size_t taps;         // within the input
  size_t padded_taps;  // within the input or its padding
} kiln_window_run;

// The run that starts at `output`.
kiln_window_run kiln_pool_run_at(const kiln_pool_axis* axis, size_t output);

static inline size_t kiln_pool_padded_size(const kiln_pool_axis* axis) {
  return axis->before + axis->size + axis->after;
}

// About how many windows meet padding.
size_t kiln_pool_edges(const kiln_pool_axis* axis);

// How many neighbouring windows lie within `span` positions. 0 if the axis has to be cut up, and
// the parts would overlap by more than half.
size_t kiln_pool_outputs_within(const kiln_pool_axis* axis, size_t span);

// At most `outputs` outputs from `first`, as an axis of their own that starts at `*first_input`.
kiln_pool_axis kiln_pool_part(const kiln_pool_axis* axis, size_t first, size_t outputs,
                              size_t* first_input);

#endif  // KILN_OPERATORS_POOL_AXIS_H
