// Checks a run's arguments, and hands its regions to the threads.
#ifndef KILN_OPERATORS_CONV_RUN_H
#define KILN_OPERATORS_CONV_RUN_H

#include "operators/conv/layer.h"

// The fields of kiln_f32_conv_args, for any type.
typedef struct {
  size_t batch, height, width;
  const void *input, *residual;
  void* output;
  size_t input_channel_stride, residual_channel_stride, output_channel_stride;
  void* workspace;
  size_t workspace_size;
  const kiln_threads* threads;
} conv_call;

#define CONV_CALL_OF(args)                                                                 \
  ((conv_call){(args).batch, (args).height, (args).width, (args).input, (args).residual,   \
               (args).output, (args).input_channel_stride, (args).residual_channel_stride, \
               (args).output_channel_stride, (args).workspace, (args).workspace_size,      \
               (args).threads})

kiln_status kiln_conv_output_size(const conv_layer* conv, size_t height, size_t width,
                                  size_t* output_height, size_t* output_width);
kiln_status kiln_conv_workspace_size(const conv_layer* conv, const conv_call* call, size_t* bytes);
kiln_status kiln_conv_run(const conv_layer* conv, const conv_call* call);

#endif  // KILN_OPERATORS_CONV_RUN_H
