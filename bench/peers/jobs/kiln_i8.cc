// Kiln's convolution on bytes.
#include <kiln/i8_conv.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "job.h"

namespace {

Job convolution(const QuantisedConvolution& quantised) {
  const Convolution& layer = quantised.layer;
  const kiln_i8_product product = {.size = sizeof product,
                                   .input = {KILN_U8, 1, 0},
                                   .weight_type = KILN_I8,
                                   .weight_scales = quantised.scales,
                                   .scale_per_channel = true,
                                   .bias = reinterpret_cast<const int32_t*>(layer.bias),
                                   .output = {KILN_U8, 1, 0}};
  const size_t pad = layer.kernel / 2;
  const kiln_i8_conv_desc desc = {
      .size = sizeof desc,
      .height = layer.height,
      .width = layer.width,
      .input_channels = layer.input_channels,
      .output_channels = layer.output_channels,
      .groups = layer.groups,
      .window = {layer.kernel, layer.kernel, layer.stride, layer.stride, 1, 1, pad, pad, pad, pad},
      .weights = layer.weights,
      .product = &product};
  kiln_i8_conv* created = nullptr;
  kiln_i8_conv_args args = {sizeof args, 1, layer.height, layer.width, layer.input};
  args.output = layer.output;
  if (kiln_i8_conv_create(nullptr, &desc, &created) != KILN_OK) {
    throw std::runtime_error(kiln_last_error());
  }
  const std::shared_ptr<kiln_i8_conv> conv(created, kiln_i8_conv_destroy);
  kiln_i8_conv_workspace_size(created, &args, &args.workspace_size);
  const auto workspace = std::make_shared<std::vector<char>>(args.workspace_size);
  args.workspace = workspace->data();
  return {[conv, args, workspace] { kiln_i8_conv_run(conv.get(), &args); },
          kiln_i8_conv_plan(created)->method};
}

}  // namespace

extern "C" Job* kiln_i8_convolution_job(const QuantisedConvolution* layer) {
  return new_job([&] { return convolution(*layer); });
}
