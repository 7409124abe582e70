// The entry points of pooling, and their checks.
#include <kiln/pool2d.h>
#include <kiln/table.h>

#include "operators/pool/windows.h"
#include "support/sized.h"
#include "support/views.h"

kiln_status kiln_f32_pooling_output_size(const kiln_f32_pooling_args* args, size_t* output_height,
                                         size_t* output_width) {
  kiln_f32_pooling_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  kiln_pool_axis y;
  kiln_pool_axis x;
  KILN_TRY(kiln_pool_measure(&own, &y, &x));
  *output_height = y.outputs;
  *output_width = x.outputs;
  return KILN_OK;
}

kiln_status kiln_f32_pooling(const kiln_table* table, const kiln_f32_pooling_args* args) {
  kiln_f32_pooling_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  if ((unsigned)own.pooling > KILN_POOL_AVERAGE) {
    return KILN_INVALID("pooling is %d; it must be KILN_POOL_MAX or KILN_POOL_AVERAGE",
                        (int)own.pooling);
  }
  KILN_TRY(kiln_check_layout("layout", own.layout));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_pool_axis y;
  kiln_pool_axis x;
  KILN_TRY(kiln_pool_measure(&own, &y, &x));
  const size_t outputs = kiln_times(y.outputs, x.outputs);
  if (kiln_times3(own.batch, own.channels, outputs) == 0)
    return kiln_empty_run("pooling", "batch, channels, height or width");
  kiln_view input = KILN_VIEW(own, input);
  kiln_view output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_images(&input, own.layout, own.batch, kiln_times(own.height, own.width),
                            own.channels, own.input_channel_stride));
  KILN_TRY(kiln_view_images(&output, own.layout, own.batch, outputs, own.channels,
                            own.output_channel_stride));
  KILN_TRY(kiln_check_input(&input));
  KILN_TRY(kiln_check_output(&output));
  KILN_TRY(kiln_check_views_apart(&input, &output));
  own.input_channel_stride = kiln_max(own.input_channel_stride, own.channels);
  own.output_channel_stride = kiln_max(own.output_channel_stride, own.channels);
  return kiln_pool_windows(table, &own, &y, &x);
}

// Unlike a kiln_window, the dense form has no default for the size of its kernel.
static kiln_status read_dense(const kiln_f32_pool2d_args* args, kiln_f32_pooling_args* own) {
  KILN_REQUIRE(args);
  if (args->kernel_height == 0 || args->kernel_width == 0) {
    return KILN_INVALID("%s is 0; it must be at least 1",
                        args->kernel_height == 0 ? "kernel_height" : "kernel_width");
  }
  *own = (kiln_f32_pooling_args){
      .size = sizeof *own,
      .pooling = args->pooling,
      .layout = args->layout,
      .batch = args->batch,
      .height = args->height,
      .width = args->width,
      .channels = args->channels,
      .window = {args->kernel_height, args->kernel_width, args->stride_height, args->stride_width,
                 args->dilation_height, args->dilation_width, args->pad_top, args->pad_left,
                 args->pad_bottom, args->pad_right},
      .ceil_mode = args->ceil_mode,
      .count_include_pad = args->count_include_pad,
      .input = args->input,
      .output = args->output,
      .threads = args->threads};
  return KILN_OK;
}

kiln_status kiln_f32_pool2d_output_size(const kiln_f32_pool2d_args* args, size_t* output_height,
                                        size_t* output_width) {
  kiln_f32_pooling_args own;
  KILN_TRY(read_dense(args, &own));
  return kiln_f32_pooling_output_size(&own, output_height, output_width);
}

kiln_status kiln_f32_pool2d(const kiln_table* table, const kiln_f32_pool2d_args* args) {
  kiln_f32_pooling_args own;
  KILN_TRY(read_dense(args, &own));
  return kiln_f32_pooling(table, &own);
}
