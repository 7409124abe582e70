#include <kiln/i8_resize.h>

#include "operators/i8/requantiser.h"
#include "operators/resize/tiles.h"
#include "support/sized.h"

typedef struct {
  const kiln_i8_resample_kernel* kernel;
  kiln_requantiser requantiser;  // it has a kernel only for the nearest mode
} resampler;

static void resample(const void* context, const kiln_resize_tile* tile) {
  const resampler* self = context;
  for (size_t y = 0; y < tile->height; y++) {
    void* row = (char*)tile->output + y * tile->output_row_stride;
    self->kernel->run(&(kiln_i8_resample_kernel_args){
        tile->channels, 1, tile->width, tile->rows + y, tile->columns, tile->input, row,
        tile->input_row_stride, tile->output_row_stride, tile->input_channel_stride,
        tile->output_channel_stride, self->requantiser.from, self->requantiser.to});
    kiln_requantise_in_place(&self->requantiser, tile->width, tile->channels, row,
                             tile->output_channel_stride);
  }
}

// All but the tensors.
static kiln_f32_resize2d_args geometry_of(const kiln_i8_resize2d_args* args) {
  return (kiln_f32_resize2d_args){.mode = args->mode,
                                  .coordinates = args->coordinates,
                                  .rounding = args->rounding,
                                  .layout = KILN_NHWC,
                                  .batch = args->batch,
                                  .channels = args->channels,
                                  .height = args->height,
                                  .width = args->width,
                                  .output_height = args->output_height,
                                  .output_width = args->output_width,
                                  .scale_height = args->scale_height,
                                  .scale_width = args->scale_width,
                                  .crop_top = args->crop_top,
                                  .crop_left = args->crop_left,
                                  .crop_bottom = args->crop_bottom,
                                  .crop_right = args->crop_right,
                                  .input_channel_stride = args->input_channel_stride,
                                  .output_channel_stride = args->output_channel_stride,
                                  .threads = args->threads};
}

kiln_status kiln_i8_resize2d(const kiln_table* table, const kiln_i8_resize2d_args* args) {
  kiln_i8_resize2d_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  resampler self;
  KILN_TRY(
      kiln_requantiser_check(&self.requantiser, own.input_quantisation, own.output_quantisation));
  const kiln_f32_resize2d_args geometry = geometry_of(&own);
  kiln_resizing work = {&geometry, KILN_BYTE_VIEW(own, input), KILN_BYTE_VIEW(own, output)};
  KILN_TRY(kiln_resizing_plan(&work));
  if (work.output.count == 0) return KILN_OK;
  self.kernel =
      kiln_select_i8_resample(table, own.mode, own.channels, own.output_height, own.output_width);
  if (self.kernel == NULL) return KILN_UNSUPPORTED;
  if (own.mode == KILN_RESIZE_NEAREST)
    KILN_TRY(kiln_requantiser_select(&self.requantiser, table, own.output_width, own.channels));
  const uint8_t outside = (uint8_t)kiln_quantise_one(own.outside, own.output_quantisation);
  work.outside = &outside;
  work.resample = resample;
  work.context = &self;
  kiln_resizing_run(&work);
  return KILN_OK;
}
