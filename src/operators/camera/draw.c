// Walks down the picture in strips of columns, and writes each row where its turn and flips put it.
// Everything between the frame and the tensor lies on the stack.
#include <string.h>

#include "operators/camera/samplers.h"
#include "support/parallel.h"

enum {
  GRAIN = 8192,  // pixels worth a thread
  TILE_ROWS = 16,
  TILE_COLUMNS = 256
};

typedef struct {
  union {
    bilinear_strip bilinear;
    antialias_strip antialias;
    float fill[3][CAMERA_PLANE];
  };
  kiln_f32_resize_blend_kernel_args blend;  // its width is the strip's
} strip;

static size_t start_strip(const kiln_camera_plan* plan, strip* work, size_t first, size_t most) {
  most = kiln_min(most, plan->columns - first);
  work->blend.width = plan->antialias ? kiln_antialias_start(plan, &work->antialias, first, most)
                                      : kiln_bilinear_start(plan, &work->bilinear, first, most);
  return work->blend.width;
}

static void sample_row(const kiln_camera_plan* plan, strip* work, size_t y) {
  if (plan->antialias) {
    kiln_antialias_row(plan, &work->antialias, y, &work->blend);
  } else {
    kiln_bilinear_row(plan, &work->bilinear, y, &work->blend);
  }
}

// Where the `count` from `first` begin among `total`, which are flipped if `flip`.
static size_t flipped(bool flip, size_t first, size_t count, size_t total) {
  return flip ? total - first - count : first;
}

static float* tensor_at(const kiln_camera_plan* plan, size_t x, size_t y) {
  const size_t pixel_floats = plan->args->layout == KILN_NHWC ? plan->mapping.tensor_channels : 1;
  return plan->args->output + (y * plan->args->output_width + x) * pixel_floats;
}

static void blend_into_tensor(const kiln_camera_plan* plan, strip* work, size_t x, size_t y) {
  work->blend.output = tensor_at(plan, x, y);
  work->blend.plane_stride = plan->args->output_width * plan->args->output_height;
  plan->blend->run(&work->blend);
}

static void draw_rows(const kiln_camera_plan* plan, kiln_range rows, strip* work) {
  const kiln_rectangle picture = plan->placement.tensor;
  for (size_t first = 0, width; first < plan->columns; first += width) {
    width = start_strip(plan, work, first, SIZE_MAX);
    const size_t x = picture.x + flipped(plan->flip_columns, first, width, plan->columns);
    for (size_t y = rows.first; y < rows.first + rows.count; y++) {
      sample_row(plan, work, y);
      blend_into_tensor(plan, work, x, picture.y + flipped(plan->flip_rows, y, 1, plan->rows));
    }
  }
}

// The tile is [row][channel][column]. Transposed whole, that is NHWC; by channel, NCHW.
static void transpose_into_tensor(const kiln_camera_plan* plan, const float* tile,
                                  kiln_rectangle area) {
  const kiln_f32_camera_to_tensor_args* args = plan->args;
  const size_t channels = plan->mapping.tensor_channels;
  const size_t planes = args->layout == KILN_NCHW ? channels : 1;
  for (size_t c = 0; c < planes; c++) {
    plan->transpose->run(&(kiln_f32_transpose_kernel_args){
        .rows = area.width * channels / planes,
        .columns = area.height,
        .input = tile + c * TILE_COLUMNS,
        .output = tensor_at(plan, area.x, area.y) + c * args->output_width * args->output_height,
        .input_stride = planes * TILE_COLUMNS,
        .output_stride = args->output_width * channels / planes});
  }
}

// A tile lands in one cache line of each of many rows, which no CPU foresees. So while it is
// filled, each of its rows asks for share `index` of the lines on its leading edge.
static void prefetch_share(const kiln_camera_plan* plan, kiln_rectangle area, size_t index) {
  const kiln_f32_camera_to_tensor_args* args = plan->args;
  const size_t channels = plan->mapping.tensor_channels;
  const size_t step =
      args->layout == KILN_NCHW ? args->output_width * args->output_height : area.width;
  const size_t edge = plan->flip_rows ? 0 : area.width - 1;
  for (size_t y = index; y < area.height; y += area.width) {
    const float* row = tensor_at(plan, area.x, area.y + y) + edge;
    for (size_t c = 0; c < channels; c++) __builtin_prefetch(row + c * step, 1, 2);
  }
}

// Not inlined, so that only a quarter turn needs the tile's stack.
__attribute__((noinline)) static void draw_rows_as_columns(const kiln_camera_plan* plan,
                                                           kiln_range rows, strip* work) {
  _Alignas(KILN_CACHE_LINE) float tile[TILE_ROWS * 3 * TILE_COLUMNS];
  const kiln_rectangle picture = plan->placement.tensor;
  const size_t end = rows.first + rows.count;
  work->blend.plane_stride = TILE_COLUMNS;
  for (size_t first = 0, width; first < plan->columns; first += width) {
    width = start_strip(plan, work, first, TILE_COLUMNS);
    for (size_t y = rows.first; y < end; y += TILE_ROWS) {
      const size_t count = kiln_min(end - y, TILE_ROWS);
      const kiln_rectangle area = {
          picture.x + flipped(plan->flip_rows, y, count, plan->rows),
          picture.y + flipped(plan->flip_columns, first, width, plan->columns), count, width};
      for (size_t i = 0; i < count; i++) {
        prefetch_share(plan, area, i);
        sample_row(plan, work, y + i);
        const size_t slot = flipped(plan->flip_rows, i, 1, count);
        work->blend.output = tile + slot * plan->mapping.tensor_channels * TILE_COLUMNS;
        plan->blend_planes->run(&work->blend);
      }
      transpose_into_tensor(plan, tile, area);
    }
  }
}

// A bar is a picture of one colour.
static void draw_bar(const kiln_camera_plan* plan, kiln_rectangle bar, kiln_range rows,
                     strip* work) {
  work->blend.weight = 0;
  for (size_t x = 0; x < bar.width && rows.count != 0; x += CAMERA_LINE) {
    work->blend.width = kiln_min(bar.width - x, CAMERA_LINE);
    for (size_t c = 0; c < 3; c++) {
      for (size_t i = 0; i < work->blend.width; i++) work->fill[c][i] = plan->fill[c];
      work->blend.top[c] = work->blend.bottom[c] = work->fill[c];
    }
    for (size_t y = rows.first; y < rows.first + rows.count; y++) {
      blend_into_tensor(plan, work, bar.x + x, bar.y + y);
    }
  }
}

// The share of `rows` that goes with `begin` to `end` of `total`.
static kiln_range band_of(size_t rows, size_t begin, size_t end, size_t total) {
  const size_t top = (size_t)((uint64_t)rows * begin / total);
  return (kiln_range){top, (size_t)((uint64_t)rows * end / total) - top};
}

// The tensor's length along the frame's columns, which is what threads divide.
static size_t shared_length(const kiln_camera_plan* plan) {
  return plan->transposed ? plan->args->output_width : plan->args->output_height;
}

// Each thread takes the same share of the picture and of every bar.
static void draw_band(const void* context, size_t begin, size_t end) {
  const kiln_camera_plan* plan = context;
  strip work;
  memcpy(work.blend.mean, plan->mean, sizeof work.blend.mean);
  memcpy(work.blend.scale, plan->scale, sizeof work.blend.scale);
  const kiln_range rows = band_of(plan->rows, begin, end, shared_length(plan));
  if (rows.count != 0) (plan->transposed ? draw_rows_as_columns : draw_rows)(plan, rows, &work);

  const size_t width = plan->args->output_width;
  const kiln_rectangle picture = plan->placement.tensor;
  const size_t right = picture.x + picture.width;
  const size_t below = picture.y + picture.height;
  const kiln_rectangle bars[] = {{0, 0, width, picture.y},
                                 {0, below, width, plan->args->output_height - below},
                                 {0, picture.y, picture.x, picture.height},
                                 {right, picture.y, width - right, picture.height}};
  for (size_t i = 0; i < sizeof bars / sizeof *bars; i++) {
    draw_bar(plan, bars[i], band_of(bars[i].height, begin, end, shared_length(plan)), &work);
  }
}

void kiln_camera_draw(const kiln_camera_plan* plan) {
  // With antialiasing, the work is in reading every pixel of the frame.
  const kiln_rectangle frame = plan->placement.frame;
  const size_t breadth = plan->transposed ? plan->args->output_height : plan->args->output_width;
  const size_t read = plan->antialias ? kiln_times(frame.width, frame.height) / plan->rows : 0;
  kiln_parallel_ranges(plan->args->threads, shared_length(plan),
                       kiln_divide_up(GRAIN, kiln_max(breadth, read)), draw_band, plan);
}
