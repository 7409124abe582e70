#include "operators/resize/coordinates.h"

// ONNX's formulas. A place on the border between two pixels goes one way or the other by its last
// bit, so each has the precision and the order of operations that ONNX Runtime gives it.
static float place_of(const kiln_resize_axis* axis, size_t output) {
  const float x = (float)output;
  const float size = (float)axis->size;
  const float outputs = (float)axis->outputs;
  const float scale = axis->scale;
  switch (axis->args->coordinates) {
    case KILN_HALF_PIXEL:
      return (x + 0.5f) / scale - 0.5f;
    case KILN_HALF_PIXEL_SYMMETRIC:
      return (float)(size / 2 * (1 - outputs / (scale * size)) + (x + 0.5) / scale - 0.5);
    case KILN_PYTORCH_HALF_PIXEL:
      return outputs > 1 ? (x + 0.5f) / scale - 0.5f : 0;
    case KILN_ALIGN_CORNERS:
      return outputs > 1 ? x * (size - 1) / (outputs - 1) : 0;
    case KILN_ASYMMETRIC:
      return x / scale;
    case KILN_TF_HALF_PIXEL_FOR_NN:
      return (x + 0.5f) / scale;
    default:
      if (outputs == 1) return (float)(0.5 * (axis->crop_start + axis->crop_end) * (size - 1));
      return axis->crop_start * (size - 1) +
             x * (axis->crop_end - axis->crop_start) * (size - 1) / (outputs - 1);
  }
}

// A place this near the middle is a tie that rounding has moved, as it is for ONNX Runtime.
static const float TIE = 1e-6f;

static bool rounds_up(kiln_resize_rounding rounding, float fraction) {
  switch (rounding) {
    case KILN_ROUND_PREFER_FLOOR:
      return fraction - 0.5f > TIE;
    case KILN_ROUND_PREFER_CEIL:
      return 0.5f - fraction <= TIE;
    default:
      return rounding == KILN_ROUND_CEIL && fraction > 0;
  }
}

static kiln_sample sample_at(const kiln_resize_axis* axis, size_t output) {
  const float last = (float)(axis->size - 1);
  float place = place_of(axis, output);
  place = place > 0 ? place : 0;  // NaN too, which an absurd scale or crop can give
  place = place < last ? place : last;
  const uint32_t below = (uint32_t)place;
  const float fraction = place - (float)below;
  if (axis->args->mode == KILN_RESIZE_NEAREST) {
    const uint32_t nearest = below + rounds_up(axis->args->rounding, fraction);
    return (kiln_sample){nearest, nearest, 0};
  }
  // On a pixel, two halves of it: a weight of 0 would make NaN of an infinite neighbour.
  return fraction > 0 ? (kiln_sample){below, below + 1, fraction}
                      : (kiln_sample){below, below, 0.5f};
}

void kiln_resize_samples(const kiln_resize_axis* axis, size_t first, size_t count,
                         kiln_sample* samples) {
  const kiln_resize_axis own = *axis;  // a copy that stores cannot alias
  for (size_t i = 0; i < count; i++) samples[i] = sample_at(&own, first + i);
}

bool kiln_resize_is_outside(const kiln_resize_axis* axis, size_t output) {
  const float place = place_of(axis, output);
  return axis->args->coordinates == KILN_TF_CROP_AND_RESIZE &&
         (place < 0 || place > (float)(axis->size - 1));
}
