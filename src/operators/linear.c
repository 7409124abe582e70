// The handle is a 1x1 convolution under another name, with a pixel for each row.
#include <kiln/linear.h>

#include "operators/conv/f32/operator.h"
#include "operators/linear.h"
#include "support/sized.h"

static kiln_status read_desc(const kiln_f32_linear_desc* desc, conv_request* request) {
  kiln_f32_linear_desc own;
  KILN_READ_SIZED(own, desc, residual_last);
  *request = (conv_request){.desc = {.height = kiln_min(own.rows, LINEAR_MOST_PLANNED_ROWS),
                                     .width = 1,
                                     .input_channels = own.input_channels,
                                     .output_channels = own.output_channels,
                                     .window = {.kernel_height = 1, .kernel_width = 1},
                                     .weights = own.weights,
                                     .bias = own.bias,
                                     .weights_of = (const kiln_f32_conv*)own.weights_of,
                                     .max_packed_bytes = own.max_packed_bytes,
                                     .activations = own.activations,
                                     .residual_last = own.residual_last},
                            .inputs_first = own.inputs_first};
  return KILN_OK;
}

kiln_status kiln_f32_linear_packed_size(const kiln_table* table, const kiln_f32_linear_desc* desc,
                                        size_t* bytes) {
  KILN_REQUIRE(bytes);
  conv_request request;
  KILN_TRY(read_desc(desc, &request));
  return kiln_conv_packed_size(table, &request, bytes);
}

kiln_status kiln_f32_linear_create_mixed(const kiln_table* table, const kiln_f32_linear_desc* desc,
                                         const kiln_mixed* mixed, kiln_f32_linear** layer) {
  KILN_REQUIRE(layer);
  *layer = NULL;
  conv_request request;
  KILN_TRY(read_desc(desc, &request));
  KILN_TRY(kiln_conv_read_mixed(mixed, &request));
  kiln_f32_conv* conv;
  KILN_TRY(kiln_conv_create(table, &request, &conv));
  *layer = (kiln_f32_linear*)conv;
  return KILN_OK;
}

kiln_status kiln_f32_linear_create(const kiln_table* table, const kiln_f32_linear_desc* desc,
                                   kiln_f32_linear** layer) {
  return kiln_f32_linear_create_mixed(table, desc, &(kiln_mixed){sizeof(kiln_mixed)}, layer);
}

const kiln_conv2d_plan* kiln_f32_linear_plan(const kiln_f32_linear* layer) {
  return kiln_f32_conv_plan((const kiln_f32_conv*)layer);
}

kiln_status kiln_linear_check_matrix(kiln_view view, size_t rows, size_t length, size_t stride) {
  if (kiln_times3(rows, length, view.element_bytes) > PTRDIFF_MAX) {
    return KILN_INVALID("rows is %zu; the size of %s overflows", rows, view.name);
  }
  return stride != 0 ? kiln_view_rows(&view, rows, length, stride) : KILN_OK;
}

static kiln_status read_args(const kiln_f32_linear* layer, const kiln_f32_linear_args* args,
                             kiln_f32_conv_args* pixels) {
  KILN_REQUIRE(layer);
  kiln_f32_linear_args own;
  KILN_READ_SIZED(own, args, threads);
  const conv_channels channels = kiln_conv_channels((const kiln_f32_conv*)layer);
  KILN_TRY(
      kiln_linear_check_matrix(KILN_VIEW(own, input), own.rows, channels.inputs, own.input_stride));
  KILN_TRY(kiln_linear_check_matrix(KILN_VIEW(own, output), own.rows, channels.outputs,
                                    own.output_stride));
  if (own.residual != NULL) {
    KILN_TRY(kiln_linear_check_matrix(KILN_VIEW(own, residual), own.rows, channels.outputs,
                                      own.residual_stride));
  }
  *pixels = (kiln_f32_conv_args){.size = sizeof *pixels,
                                 .batch = own.rows,
                                 .height = 1,
                                 .width = 1,
                                 .input = own.input,
                                 .residual = own.residual,
                                 .output = own.output,
                                 .input_channel_stride = own.input_stride,
                                 .residual_channel_stride = own.residual_stride,
                                 .output_channel_stride = own.output_stride,
                                 .threads = own.threads};
  return KILN_OK;
}

kiln_status kiln_f32_linear_workspace_size(const kiln_f32_linear* layer,
                                           const kiln_f32_linear_args* args, size_t* bytes) {
  kiln_f32_conv_args pixels;
  KILN_TRY(read_args(layer, args, &pixels));
  return kiln_f32_conv_workspace_size((const kiln_f32_conv*)layer, &pixels, bytes);
}

kiln_status kiln_f32_linear_run_with(const kiln_f32_linear* layer, const kiln_f32_linear_args* args,
                                     void* workspace, size_t workspace_size) {
  kiln_f32_conv_args pixels;
  KILN_TRY(read_args(layer, args, &pixels));
  pixels.workspace = workspace;
  pixels.workspace_size = workspace_size;
  return kiln_f32_conv_run((const kiln_f32_conv*)layer, &pixels);
}

kiln_status kiln_f32_linear_run(const kiln_f32_linear* layer, const kiln_f32_linear_args* args) {
  return kiln_f32_linear_run_with(layer, args, NULL, 0);
}

void kiln_f32_linear_destroy(kiln_f32_linear* layer) {
  kiln_f32_conv_destroy((kiln_f32_conv*)layer);
}
