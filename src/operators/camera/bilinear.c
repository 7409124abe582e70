// Each row of the frame that is needed is sampled once into a line of floats, and each row of the
// picture blends two such lines.
#include <string.h>

#include "operators/camera/samplers.h"

// A position `weight` of the way from one pixel to the next.
typedef struct {
  size_t pixel;
  float weight;
} position;

// Where output i falls among the inputs, with centres at halves. It is exact up to the weight.
static position locate(size_t i, size_t outputs, size_t inputs) {
  const int64_t steps = 2 * (int64_t)outputs;  // to a pixel
  const int64_t centre = (2 * (int64_t)i + 1) * (int64_t)inputs - (int64_t)outputs;
  if (centre < 0) return (position){0, 0};
  // Doubles hold these exactly, and divide several times faster than 64-bit integers on older CPUs.
  const int32_t whole = (int32_t)((double)centre / (double)steps);
  const int32_t rest = (int32_t)(centre - whole * steps);
  const size_t pixel = (size_t)whole;
  return (position){pixel, pixel + 1 < inputs ? (float)rest / (float)steps : 0};
}

size_t kiln_bilinear_start(const kiln_camera_plan* plan, bilinear_strip* strip, size_t first,
                           size_t most) {
  const kiln_rectangle frame = plan->placement.frame;
  strip->width = kiln_min(most, CAMERA_LINE);
  for (size_t i = 0; i < strip->width; i++) {
    position at = locate(first + i, plan->columns, frame.width);
    at.pixel += frame.x;
    // The kernel reads two pixels, so it takes a row's last as the second of them.
    if (at.pixel != 0 && at.pixel + 1 == plan->args->width) at = (position){at.pixel - 1, 1};
    strip->offsets[i] = (uint32_t)(at.pixel * plan->mapping.pixel_bytes);
    strip->weights[i] = at.weight;
  }
  strip->held[0] = strip->held[1] = SIZE_MAX;
  return strip->width;
}

// Points `planes` at a row of the frame, in the tensor's order. `next` is the row needed after it.
static void sample_row(const kiln_camera_plan* plan, bilinear_strip* strip, size_t row, size_t next,
                       const float* planes[3]) {
  float(*line)[CAMERA_PLANE] = strip->lines[row % 2];
  for (size_t c = 0; c < 3; c++) planes[c] = line[camera_plane_of(plan, c)];
  if (strip->held[row % 2] == row) return;
  strip->held[row % 2] = row;

  kiln_f32_resize_row_kernel_args args = {
      .width = strip->width,
      .pixels = plan->args->pixels + row * plan->row_stride,
      .chroma = plan->chroma != NULL ? plan->chroma + row / 2 * plan->chroma_stride : NULL,
      .offsets = strip->offsets,
      .weights = strip->weights,
      .matrix = &plan->matrix,
      .output = (float*)line,
      .plane_stride = CAMERA_PLANE,
      .ahead = (next - row) * plan->row_stride};
  uint8_t pair[8] = {0};
  if (plan->args->width == 1) args.pixels = memcpy(pair, args.pixels, plan->mapping.pixel_bytes);
  plan->sample->run(&args);
  for (size_t c = 0; c < camera_planes(plan); c++) camera_flip(plan, line[c], strip->width);
}

void kiln_bilinear_row(const kiln_camera_plan* plan, bilinear_strip* strip, size_t y,
                       kiln_f32_resize_blend_kernel_args* blend) {
  const kiln_rectangle frame = plan->placement.frame;
  const position at = locate(y, plan->rows, frame.height);
  const size_t top = frame.y + at.pixel;
  const size_t bottom = at.weight != 0 ? top + 1 : top;
  const size_t after =
      kiln_max(frame.y + locate(y + 1, plan->rows, frame.height).pixel, bottom + 1);
  blend->weight = at.weight;
  sample_row(plan, strip, top, bottom != top ? bottom : after, blend->top);
  sample_row(plan, strip, bottom, after, blend->bottom);
}
