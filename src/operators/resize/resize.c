#include <kiln/resize.h>

#include "operators/resize/tiles.h"
#include "support/sized.h"

typedef struct {
  const kiln_f32_resample_kernel* kernel;
  size_t input_width;
} resampler;

static void resample(const void* context, const kiln_resize_tile* tile) {
  const resampler* self = context;
  self->kernel->run(&(kiln_f32_resample_kernel_args){
      tile->channels, tile->height, tile->width, tile->rows, tile->columns, tile->input,
      tile->output, self->input_width, tile->input_row_stride, tile->output_row_stride,
      tile->input_channel_stride, tile->output_channel_stride});
}

kiln_status kiln_f32_resize2d(const kiln_table* table, const kiln_f32_resize2d_args* args) {
  kiln_f32_resize2d_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  kiln_resizing work = {&own, KILN_VIEW(own, input), KILN_VIEW(own, output), true};
  KILN_TRY(kiln_resizing_plan(&work));
  if (work.output.count == 0) return KILN_OK;
  const resampler self = {
      kiln_select_f32_resample(table, own.mode, work.planar ? KILN_NCHW : KILN_NHWC, own.channels,
                               own.output_height, own.output_width),
      own.width};
  if (self.kernel == NULL) return KILN_UNSUPPORTED;
  work.outside = &own.outside;
  work.resample = resample;
  work.context = &self;
  kiln_resizing_run(&work);
  return KILN_OK;
}
