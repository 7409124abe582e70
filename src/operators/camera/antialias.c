// Each output is a weighted mean of the pixels under a triangle, which reaches from the centre of
// the output before it to that of the next. Where an axis grows instead, that is bilinear sampling.
//
// Rows of the frame are summed first, since that reads bytes in order and leaves few floats.
#include <math.h>
#include <string.h>

#include "operators/camera/samplers.h"

enum { MOST_TAPS = 256, MOST_ROWS = 64 };  // a wider or taller window is summed in pieces

// The inputs under one output's triangle.
typedef struct {
  size_t first, count;
  double centre, peak, slope;  // a weight is peak - slope * its distance from the centre
} window;

// Half the triangle's base, in inputs.
static double radius_of(size_t outputs, size_t inputs) {
  return inputs > outputs ? (double)inputs / (double)outputs : 1;
}

// Input t covers t to t + 1. A triangle that an edge cuts off is raised, so that weights sum to 1.
static window window_of(size_t i, size_t outputs, size_t inputs) {
  const double radius = radius_of(outputs, inputs);
  const double centre = ((double)i + 0.5) * (double)inputs / (double)outputs;
  const size_t first = centre > radius ? (size_t)(centre - radius + 0.5) : 0;
  const size_t middle = (size_t)(centre + 0.5);
  const size_t end = kiln_min((size_t)(centre + radius + 0.499999), inputs);  // no weight of 0
  const double distances = (double)(middle - first) * (centre - (double)(first + middle) / 2) +
                           (double)(end - middle) * ((double)(middle + end) / 2 - centre);
  const double slope = 1 / ((double)(end - first) * radius - distances);
  return (window){first, end - first, centre, slope * radius, slope};
}

static float weight_of(const window* under, size_t tap) {
  const double distance = fabs((double)(under->first + tap) + 0.5 - under->centre);
  return tap < under->count ? (float)(under->peak - under->slope * distance) : 0;
}

// Lays out the strip's weights, from tap `done` of each window, as the kernel's manifest says. The
// last output is repeated up to a whole tile. Returns the taps in its window.
static size_t weigh_columns(const kiln_camera_plan* plan, antialias_strip* strip, size_t done) {
  const kiln_rectangle frame = plan->placement.frame;
  const size_t tile = plan->across->info.tile_columns;
  window under = {0};
  for (size_t i = 0; i < kiln_round_up(strip->width, tile); i++) {
    if (i < strip->width) under = window_of(strip->first + i, plan->columns, frame.width);
    const size_t start = frame.x + under.first + done;
    if (i == 0) strip->origin = start - start % 2;  // where a pair of chroma bytes begins
    strip->starts[i] = (uint32_t)(start - strip->origin);
    float* weights = strip->weights + (i - i % tile) * strip->taps + i % tile * tile;
    for (size_t tap = 0; tap < strip->taps; tap += tile) {
      for (size_t t = 0; t < tile; t++) weights[tap * tile + t] = weight_of(&under, done + tap + t);
    }
  }
  // Whole vectors are quickest, as far as the row goes. Taps beyond it weigh 0, but must be finite.
  const size_t reach =
      kiln_round_up(strip->starts[strip->width - 1] + strip->taps, KILN_LINE_FLOATS);
  strip->span = kiln_min(reach, plan->args->width - strip->origin);
  for (size_t c = 0; c < 3; c++) {
    memset(strip->sums[c] + strip->span, 0, (reach - strip->span) * sizeof(float));
  }
  return under.count;
}

size_t kiln_antialias_start(const kiln_camera_plan* plan, antialias_strip* strip, size_t first,
                            size_t most) {
  const size_t inputs = plan->placement.frame.width;
  const size_t tile = plan->across->info.tile_columns;
  const size_t taps = kiln_max(kiln_divide_up(2 * inputs, plan->columns), 2);
  strip->first = first;
  strip->in_pieces = taps > MOST_TAPS;
  strip->taps = kiln_round_up(kiln_min(taps, MOST_TAPS), tile);
  // As many outputs as there is room for: for their inputs in `sums`, and for their weights.
  const size_t steps =
      (size_t)((double)(CAMERA_LINE - strip->taps) / radius_of(plan->columns, inputs));
  size_t room = kiln_min(kiln_min(steps, ANTIALIAS_WEIGHTS / strip->taps), ANTIALIAS_COLUMNS);
  if (room > tile) room -= room % tile;
  strip->width = strip->in_pieces ? 1 : kiln_min(room, most);
  weigh_columns(plan, strip, 0);
  return strip->width;
}

static void sum_rows(const kiln_camera_plan* plan, antialias_strip* strip, const window* rows) {
  const size_t left = strip->origin * plan->mapping.pixel_bytes;
  for (size_t done = 0; done < rows->count; done += MOST_ROWS) {
    const size_t count = kiln_min(rows->count - done, MOST_ROWS);
    const size_t row = plan->placement.frame.y + rows->first + done;
    float weights[MOST_ROWS];
    for (size_t i = 0; i < count; i++) weights[i] = weight_of(rows, done + i);
    plan->down->run(&(kiln_f32_resize_down_kernel_args){
        .width = strip->span,
        .rows = count,
        .pixels = plan->args->pixels + row * plan->row_stride + left,
        .chroma = plan->chroma != NULL ? plan->chroma + row / 2 * plan->chroma_stride + left : NULL,
        .row_stride = plan->row_stride,
        .chroma_stride = plan->chroma_stride,
        .odd_row = row % 2 == 1,
        .add = done != 0,
        .weights = weights,
        .matrix = &plan->matrix,
        .output = (float*)strip->sums,
        .plane_stride = CAMERA_PLANE,
        .ahead = (count / 2 + 1) * plan->row_stride});
  }
}

// Outputs `first` to `end`, which are multiples of the kernel's tile.
static void sum_across(const kiln_camera_plan* plan, antialias_strip* strip, size_t plane,
                       size_t first, size_t end) {
  if (first == end) return;
  plan->across->run(
      &(kiln_f32_resize_across_kernel_args){.width = end - first,
                                            .taps = strip->taps,
                                            .input = strip->sums[plane],
                                            .starts = strip->starts + first,
                                            .weights = strip->weights + first * strip->taps,
                                            .output = strip->line[plane] + first});
}

// Where a row is halved, all windows have the same weights but those that the frame's edges cut.
static void sum_columns(const kiln_camera_plan* plan, antialias_strip* strip, size_t plane) {
  const size_t tile = plan->across->info.tile_columns;
  size_t done = 0;
  if (plan->halve != NULL) {
    const size_t step = kiln_max(plan->halve->info.tile_columns, tile);
    const size_t first = strip->first == 0 ? tile : 0;
    const size_t end = strip->width - (strip->first + strip->width == plan->columns);
    if (end >= first + step) {
      done = end - (end - first) % step;
      sum_across(plan, strip, plane, 0, first);
      plan->halve->run(&(kiln_f32_resize_halve_kernel_args){
          done - first, strip->sums[plane] + strip->starts[first], strip->line[plane] + first});
    }
  }
  sum_across(plan, strip, plane, done, kiln_round_up(strip->width, tile));
}

static void sum_in_pieces(const kiln_camera_plan* plan, antialias_strip* strip,
                          const window* rows) {
  double totals[3] = {0};
  for (size_t done = 0, taps = 1; done < taps; done += strip->taps) {
    taps = weigh_columns(plan, strip, done);
    sum_rows(plan, strip, rows);
    for (size_t c = 0; c < camera_planes(plan); c++) {
      sum_columns(plan, strip, c);
      totals[c] += strip->line[c][0];
    }
  }
  for (size_t c = 0; c < 3; c++) strip->line[c][0] = (float)totals[c];
}

void kiln_antialias_row(const kiln_camera_plan* plan, antialias_strip* strip, size_t y,
                        kiln_f32_resize_blend_kernel_args* blend) {
  const window rows = window_of(y, plan->rows, plan->placement.frame.height);
  if (strip->in_pieces) {
    sum_in_pieces(plan, strip, &rows);
  } else {
    sum_rows(plan, strip, &rows);
    for (size_t c = 0; c < camera_planes(plan); c++) {
      sum_columns(plan, strip, c);
      camera_flip(plan, strip->line[c], strip->width);
    }
  }
  blend->weight = 0;
  for (size_t c = 0; c < 3; c++) {
    blend->top[c] = blend->bottom[c] = strip->line[camera_plane_of(plan, c)];
  }
}
