// The handle is a 1x1 convolution under another name, with a pixel for each row.
#include <kiln/i8_linear.h>

#include "operators/conv/i8/operator.h"
#include "operators/linear.h"
#include "support/sized.h"

static kiln_status read_desc(const kiln_i8_linear_desc* desc, kiln_i8_conv_desc* conv,
                             bool* inputs_first) {
  kiln_i8_linear_desc own;
  KILN_READ_SIZED(own, desc, product);
  *conv = (kiln_i8_conv_desc){.size = sizeof *conv,
                              .height = kiln_min(own.rows, LINEAR_MOST_PLANNED_ROWS),
                              .width = 1,
                              .input_channels = own.input_channels,
                              .output_channels = own.output_channels,
                              .weights = own.weights,
                              .weights_of = (const kiln_i8_conv*)own.weights_of,
                              .max_packed_bytes = own.max_packed_bytes,
                              .product = own.product};
  *inputs_first = own.inputs_first;
  return KILN_OK;
}

kiln_status kiln_i8_linear_packed_size(const kiln_table* table, const kiln_i8_linear_desc* desc,
                                       size_t* bytes) {
  kiln_i8_conv_desc conv;
  bool inputs_first;
  KILN_TRY(read_desc(desc, &conv, &inputs_first));
  return kiln_i8_conv_packed_size(table, &conv, bytes);
}

kiln_status kiln_i8_linear_create(const kiln_table* table, const kiln_i8_linear_desc* desc,
                                  kiln_i8_linear** layer) {
  KILN_REQUIRE(layer);
  *layer = NULL;
  kiln_i8_conv_desc conv;
  bool inputs_first;
  KILN_TRY(read_desc(desc, &conv, &inputs_first));
  kiln_i8_conv* made;
  KILN_TRY(kiln_i8_conv_create_from(table, &conv, inputs_first, &made));
  *layer = (kiln_i8_linear*)made;
  return KILN_OK;
}

const kiln_conv2d_plan* kiln_i8_linear_plan(const kiln_i8_linear* layer) {
  return kiln_i8_conv_plan((const kiln_i8_conv*)layer);
}

static kiln_status read_args(const kiln_i8_linear* layer, const kiln_i8_linear_args* args,
                             kiln_i8_conv_args* pixels) {
  KILN_REQUIRE(layer);
  kiln_i8_linear_args own;
  KILN_READ_SIZED(own, args, threads);
  const conv_layer* conv = kiln_i8_conv_layer((const kiln_i8_conv*)layer);
  KILN_TRY(kiln_linear_check_matrix((kiln_view){"input", own.input, 1}, own.rows,
                                    conv->input_channels, own.input_stride));
  KILN_TRY(kiln_linear_check_matrix((kiln_view){"output", own.output, conv->output_element->bytes},
                                    own.rows, conv->output_channels, own.output_stride));
  if (own.residual != NULL) {
    KILN_TRY(kiln_linear_check_matrix((kiln_view){"residual", own.residual, 1}, own.rows,
                                      conv->output_channels, own.residual_stride));
  }
  *pixels = (kiln_i8_conv_args){.size = sizeof *pixels,
                                .batch = own.rows,
                                .height = 1,
                                .width = 1,
                                .input = own.input,
                                .residual = own.residual,
                                .output = own.output,
                                .input_channel_stride = own.input_stride,
                                .residual_channel_stride = own.residual_stride,
                                .output_channel_stride = own.output_stride,
                                .workspace = own.workspace,
                                .workspace_size = own.workspace_size,
                                .threads = own.threads};
  return KILN_OK;
}

kiln_status kiln_i8_linear_workspace_size(const kiln_i8_linear* layer,
                                          const kiln_i8_linear_args* args, size_t* bytes) {
  kiln_i8_conv_args pixels;
  KILN_TRY(read_args(layer, args, &pixels));
  return kiln_i8_conv_workspace_size((const kiln_i8_conv*)layer, &pixels, bytes);
}

kiln_status kiln_i8_linear_run(const kiln_i8_linear* layer, const kiln_i8_linear_args* args) {
  kiln_i8_conv_args pixels;
  KILN_TRY(read_args(layer, args, &pixels));
  return kiln_i8_conv_run((const kiln_i8_conv*)layer, &pixels);
}

void kiln_i8_linear_destroy(kiln_i8_linear* layer) { kiln_i8_conv_destroy((kiln_i8_conv*)layer); }
