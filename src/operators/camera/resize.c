// Walks down the picture in strips of columns. Each row of the frame that is needed is sampled once
// into a line of floats on the stack, and each row of the tensor blends two such lines.
#include <string.h>

#include "operators/camera/plan.h"
#include "support/parallel.h"
#include "support/sizes.h"

enum {
  GRAIN = 8192,                     // pixels worth a thread
  STRIP = 1024,                     // columns
  PLANE = STRIP + KILN_LINE_FLOATS  // keeps a line's planes out of each other's cache sets
};

// A position `weight` of the way from one pixel to the next.
typedef struct {
  size_t pixel;
  float weight;
} position;

// Where output i falls among the inputs, with centres at halves. It is exact up to the weight.
static position locate(size_t i, size_t outputs, size_t inputs) {
  const uint64_t centre = (2 * (uint64_t)i + 1) * inputs;
  if (centre < outputs) return (position){0, 0};
  const size_t pixel = (size_t)((centre - outputs) / (2 * outputs));
  const uint32_t rest = (uint32_t)((centre - outputs) % (2 * outputs));
  return (position){pixel, pixel + 1 < inputs ? (float)rest / (float)(2 * outputs) : 0};
}

typedef struct {
  _Alignas(KILN_CACHE_LINE) float lines[2][3][PLANE];
  uint32_t offsets[STRIP];
  float weights[STRIP];
  size_t held[2];  // the row of the frame in each line
  size_t width;
} strip;

static void locate_columns(const kiln_camera_plan* plan, size_t first, strip* columns) {
  const kiln_rectangle frame = plan->placement.frame;
  for (size_t i = 0; i < columns->width; i++) {
    position at = locate(first + i, plan->placement.tensor.width, frame.width);
    at.pixel += frame.x;
    // The kernel reads two pixels, so it takes a row's last as the second of them.
    if (at.pixel != 0 && at.pixel + 1 == plan->args->width) at = (position){at.pixel - 1, 1};
    columns->offsets[i] = (uint32_t)(at.pixel * plan->mapping.pixel_bytes);
    columns->weights[i] = at.weight;
  }
  columns->held[0] = columns->held[1] = SIZE_MAX;
}

// Points `planes` at a row of the frame, in the tensor's order. `next` is the row needed after it.
static void sample_row(const kiln_camera_plan* plan, strip* columns, size_t row, size_t next,
                       const float* planes[3]) {
  float(*line)[PLANE] = columns->lines[row % 2];
  const bool gray = plan->args->format == KILN_GRAY;
  for (size_t c = 0; c < 3; c++) planes[c] = line[gray ? 0 : plan->mapping.reverse ? 2 - c : c];
  if (columns->held[row % 2] == row) return;
  columns->held[row % 2] = row;

  kiln_f32_resize_row_kernel_args args = {
      .width = columns->width,
      .pixels = plan->args->pixels + row * plan->row_stride,
      .chroma = plan->chroma != NULL ? plan->chroma + row / 2 * plan->chroma_stride : NULL,
      .offsets = columns->offsets,
      .weights = columns->weights,
      .matrix = &plan->matrix,
      .output = (float*)line,
      .plane_stride = PLANE,
      .ahead = (next - row) * plan->row_stride};
  uint8_t pair[8] = {0};
  if (plan->args->width == 1) args.pixels = memcpy(pair, args.pixels, plan->mapping.pixel_bytes);
  plan->sample->run(&args);
}

static void blend_into(const kiln_camera_plan* plan, kiln_f32_resize_blend_kernel_args* blend,
                       size_t x, size_t y) {
  const size_t pixel_floats = plan->args->layout == KILN_NHWC ? plan->mapping.tensor_channels : 1;
  blend->output = plan->args->output + (y * plan->args->output_width + x) * pixel_floats;
  plan->blend->run(blend);
}

// `area` is in the tensor's coordinates, and at most a strip wide.
static void draw_picture(const kiln_camera_plan* plan, kiln_rectangle area, strip* columns,
                         kiln_f32_resize_blend_kernel_args* blend) {
  const kiln_rectangle frame = plan->placement.frame;
  const kiln_rectangle tensor = plan->placement.tensor;
  blend->width = columns->width = area.width;
  locate_columns(plan, area.x - tensor.x, columns);
  position next = locate(area.y - tensor.y, tensor.height, frame.height);
  for (size_t y = area.y; y < area.y + area.height; y++) {
    const size_t top = frame.y + next.pixel;
    blend->weight = next.weight;
    next = locate(y + 1 - tensor.y, tensor.height, frame.height);
    const size_t bottom = blend->weight != 0 ? top + 1 : top;
    const size_t after = kiln_max(frame.y + next.pixel, bottom + 1);
    sample_row(plan, columns, top, bottom != top ? bottom : after, blend->top);
    sample_row(plan, columns, bottom, after, blend->bottom);
    blend_into(plan, blend, area.x, y);
  }
}

// A bar is a picture of one colour.
static void draw_bar(const kiln_camera_plan* plan, kiln_rectangle area, strip* columns,
                     kiln_f32_resize_blend_kernel_args* blend) {
  blend->width = area.width;
  blend->weight = 0;
  for (size_t c = 0; c < 3; c++) {
    for (size_t i = 0; i < area.width; i++) columns->lines[0][c][i] = plan->fill[c];
    blend->top[c] = blend->bottom[c] = columns->lines[0][c];
  }
  for (size_t y = area.y; y < area.y + area.height; y++) blend_into(plan, blend, area.x, y);
}

// The share of `area` that goes with rows `begin` to `end` of `total`.
static kiln_rectangle band_of(kiln_rectangle area, size_t begin, size_t end, size_t total) {
  const size_t top = (size_t)((uint64_t)area.height * begin / total);
  const size_t bottom = (size_t)((uint64_t)area.height * end / total);
  return (kiln_rectangle){area.x, area.y + top, area.width, bottom - top};
}

// Each thread takes the same share of the picture and of every bar.
static void draw_band(const void* context, size_t begin, size_t end) {
  const kiln_camera_plan* plan = context;
  const size_t width = plan->args->output_width;
  const size_t height = plan->args->output_height;
  const kiln_rectangle picture = plan->placement.tensor;
  const size_t right = picture.x + picture.width;
  const size_t below = picture.y + picture.height;
  const kiln_rectangle areas[] = {picture,
                                  {0, 0, width, picture.y},
                                  {0, below, width, height - below},
                                  {0, picture.y, picture.x, picture.height},
                                  {right, picture.y, width - right, picture.height}};
  strip columns;
  kiln_f32_resize_blend_kernel_args blend = {.plane_stride = width * height};
  memcpy(blend.mean, plan->mean, sizeof blend.mean);
  memcpy(blend.scale, plan->scale, sizeof blend.scale);
  for (size_t i = 0; i < sizeof areas / sizeof *areas; i++) {
    const kiln_rectangle band = band_of(areas[i], begin, end, height);
    for (size_t x = 0; x < band.width && band.height != 0; x += STRIP) {
      const kiln_rectangle area = {band.x + x, band.y, kiln_min(band.width - x, STRIP),
                                   band.height};
      (i == 0 ? draw_picture : draw_bar)(plan, area, &columns, &blend);
    }
  }
}

void kiln_camera_resize(const kiln_camera_plan* plan) {
  kiln_parallel_ranges(plan->args->threads, plan->args->output_height,
                       kiln_divide_up(GRAIN, plan->args->output_width), draw_band, plan);
}
