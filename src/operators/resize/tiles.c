#include "operators/resize/tiles.h"

#include <math.h>
#include <string.h>

#include "support/parallel.h"

enum {
  GRAIN = 32768,  // outputs worth a thread
  TILE_ROWS = 256,
  MAX_SIZE = 1 << 24  // floats count exactly up to here
};

static void* advance(const kiln_resizing* work, const void* data, size_t elements) {
  return (char*)data + elements * work->output.element_bytes;
}

// Overwrites the outputs of a tile that a crop puts outside the input.
static void fill_outside(const kiln_resizing* work, const kiln_resize_tile* tile, size_t top,
                         size_t left) {
  bool beside[KILN_RESAMPLE_COLUMNS];
  bool any_beside = false;
  for (size_t x = 0; x < tile->width; x++) {
    beside[x] = kiln_resize_is_outside(&work->x, left + x);
    any_beside |= beside[x];
  }
  const size_t pixel_step = work->planar ? 1 : tile->output_channel_stride;
  const size_t channel_step = work->planar ? tile->output_channel_stride : 1;
  for (size_t y = 0; y < tile->height; y++) {
    const bool whole_row = kiln_resize_is_outside(&work->y, top + y);
    for (size_t x = 0; x < tile->width && (whole_row || any_beside); x++) {
      if (!whole_row && !beside[x]) continue;
      const size_t pixel = y * tile->output_row_stride + x * pixel_step;
      for (size_t c = 0; c < tile->channels; c++) {
        void* element = advance(work, tile->output, pixel + c * channel_step);
        if (work->output.element_bytes == 1) {  // a constant size needs no call
          memcpy(element, work->outside, 1);
        } else {
          memcpy(element, work->outside, sizeof(float));
        }
      }
    }
  }
}

// Output rows `first` to `end` - 1 of the channels of `tile`, whose output points at row 0.
static void resize_tiles(const kiln_resizing* work, kiln_resize_tile tile, size_t first,
                         size_t end) {
  kiln_sample rows[TILE_ROWS];
  kiln_sample columns[KILN_RESAMPLE_COLUMNS];
  void* image = tile.output;
  tile.rows = rows;
  tile.columns = columns;
  for (size_t left = 0; left < work->x.outputs; left += tile.width) {
    tile.width = kiln_min(work->x.outputs - left, KILN_RESAMPLE_COLUMNS);
    kiln_resize_samples(&work->x, left, tile.width, columns);
    for (size_t top = first; top < end; top += tile.height) {
      tile.height = kiln_min(end - top, TILE_ROWS);
      kiln_resize_samples(&work->y, top, tile.height, rows);
      tile.output = advance(
          work, image,
          top * tile.output_row_stride + left * (work->planar ? 1 : tile.output_channel_stride));
      work->resample(work->context, &tile);
      if (work->args->coordinates == KILN_TF_CROP_AND_RESIZE) fill_outside(work, &tile, top, left);
    }
  }
}

// Rows count through all the images, or in NCHW all the planes. Whole planes share their samples.
static void resize_rows(const void* context, size_t begin, size_t end) {
  const kiln_resizing* work = context;
  const kiln_f32_resize2d_args* args = work->args;
  const size_t height = work->y.outputs;
  const size_t planes = work->planar ? args->channels : 1;
  for (size_t at = begin; at < end;) {
    const size_t image = at / height / planes;
    const size_t plane = at / height % planes;
    const size_t rows = kiln_min(height - at % height, end - at);
    const size_t taken = rows == height ? kiln_min((end - at) / height, planes - plane) : 1;
    kiln_resize_tile tile = work->first;
    tile.channels = work->planar ? taken : args->channels;
    tile.input =
        advance(work, tile.input,
                image * (size_t)work->input.strides[0] + plane * tile.input_channel_stride);
    tile.output =
        advance(work, tile.output,
                image * (size_t)work->output.strides[0] + plane * tile.output_channel_stride);
    resize_tiles(work, tile, at % height, at % height + rows);
    at += taken * rows;
  }
}

static kiln_status check_enum(const char* name, int value, int last, const char* type) {
  if (value >= 0 && value <= last) return KILN_OK;
  return KILN_INVALID("%s is %d; it must be a %s", name, value, type);
}

// The fields of one axis, for errors.
typedef struct {
  const char *size, *outputs, *scale, *crop_start, *crop_end;
} axis_names;

// Also fills in a scale of 0.
static kiln_status check_axis(kiln_resize_axis* axis, const axis_names* names) {
  KILN_TRY(kiln_check_at_most(names->size, axis->size, MAX_SIZE));
  KILN_TRY(kiln_check_at_most(names->outputs, axis->outputs, MAX_SIZE));
  if (!isfinite(axis->scale) || axis->scale < 0) {
    return KILN_INVALID("%s is %g; it must be 0, or finite and positive", names->scale,
                        (double)axis->scale);
  }
  if (axis->args->coordinates == KILN_TF_CROP_AND_RESIZE &&
      !(isfinite(axis->crop_start) && isfinite(axis->crop_end))) {
    return KILN_INVALID("%s is %g and %s is %g; they must be finite", names->crop_start,
                        (double)axis->crop_start, names->crop_end, (double)axis->crop_end);
  }
  if (axis->size == 0 && axis->outputs != 0) {
    return KILN_INVALID("%s is 0 and %s is %zu; there is nothing to sample", names->size,
                        names->outputs, axis->outputs);
  }
  if (axis->scale == 0 && axis->size != 0) axis->scale = (float)axis->outputs / (float)axis->size;
  return KILN_OK;
}

static kiln_status check_options(const kiln_f32_resize2d_args* args, kiln_resizing* work) {
  static const axis_names vertical = {"height", "output_height", "scale_height", "crop_top",
                                      "crop_bottom"};
  static const axis_names horizontal = {"width", "output_width", "scale_width", "crop_left",
                                        "crop_right"};
  KILN_TRY(check_enum("mode", (int)args->mode, KILN_RESIZE_LINEAR, "kiln_resize_mode"));
  KILN_TRY(check_enum("coordinates", (int)args->coordinates, KILN_TF_CROP_AND_RESIZE,
                      "kiln_resize_coordinates"));
  KILN_TRY(check_enum("rounding", (int)args->rounding, KILN_ROUND_CEIL, "kiln_resize_rounding"));
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  work->y =
      (kiln_resize_axis){args,           args->height,     args->output_height, args->scale_height,
                         args->crop_top, args->crop_bottom};
  work->x = (kiln_resize_axis){
      args, args->width, args->output_width, args->scale_width, args->crop_left, args->crop_right};
  KILN_TRY(check_axis(&work->y, &vertical));
  return check_axis(&work->x, &horizontal);
}

kiln_status kiln_resizing_plan(kiln_resizing* work) {
  const kiln_f32_resize2d_args* args = work->args;
  KILN_TRY(check_options(args, work));
  const size_t outputs = kiln_times(args->output_height, args->output_width);
  if (kiln_times3(args->batch, args->channels, outputs) == 0)
    return kiln_empty_run("resize2d", "batch, channels, output_height or output_width");
  kiln_view *input = &work->input, *output = &work->output;
  KILN_TRY(kiln_view_images(input, args->layout, args->batch, kiln_times(args->height, args->width),
                            args->channels, args->input_channel_stride));
  KILN_TRY(kiln_view_images(output, args->layout, args->batch, outputs, args->channels,
                            args->output_channel_stride));
  KILN_TRY(kiln_check_input(input));
  KILN_TRY(kiln_check_output(output));
  KILN_TRY(kiln_check_views_apart(input, output));

  const bool interleaved = args->layout == KILN_NHWC;
  const size_t input_step = (size_t)input->strides[1], output_step = (size_t)output->strides[1];
  work->first =
      (kiln_resize_tile){.input = input->data,
                         .output = (void*)output->data,
                         .input_row_stride = args->width * (interleaved ? input_step : 1),
                         .output_row_stride = args->output_width * (interleaved ? output_step : 1),
                         .input_channel_stride = input_step,
                         .output_channel_stride = output_step};
  work->planar = !interleaved || (work->has_planar_kernel && input_step == 1 && output_step == 1);
  return KILN_OK;
}

void kiln_resizing_run(const kiln_resizing* work) {
  const size_t row = work->x.outputs * (work->planar ? 1 : work->args->channels);
  kiln_parallel_ranges(work->args->threads, work->output.count / row, kiln_divide_up(GRAIN, row),
                       resize_rows, work);
}
