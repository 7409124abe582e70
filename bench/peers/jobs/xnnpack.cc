// XNNPACK's convolution. It reads past its input, so native.py pads every tensor.
#include <cpuinfo.h>
#include <xnnpack.h>

#include <cmath>
#include <memory>
#include <stdexcept>
#include <vector>

#include "job.h"

namespace {

void check(xnn_status status) {
  if (status != xnn_status_success) {
    throw std::runtime_error("XNNPACK's status is " + std::to_string(status));
  }
}

std::vector<float> ohwi_weights(const Convolution& layer) {
  const size_t channels = layer.input_channels / layer.groups;
  const size_t taps = layer.kernel * layer.kernel;
  std::vector<float> weights;
  for (size_t filter = 0; filter < layer.output_channels; filter++) {
    for (size_t tap = 0; tap < taps; tap++) {
      for (size_t channel = 0; channel < channels; channel++) {
        weights.push_back(layer.weights[(filter * channels + channel) * taps + tap]);
      }
    }
  }
  return weights;
}

Job convolution(const Convolution& layer) {
  const auto create =
      layer.nchw ? xnn_create_convolution2d_nchw_f32 : xnn_create_convolution2d_nhwc_f32;
  const auto setup =
      layer.nchw ? xnn_setup_convolution2d_nchw_f32 : xnn_setup_convolution2d_nhwc_f32;
  const size_t pad = layer.kernel / 2;
  xnn_operator_t created = nullptr;
  check(xnn_initialize(nullptr));
  check(create(pad, pad, pad, pad, layer.kernel, layer.kernel, layer.stride, layer.stride, 1, 1,
               layer.groups, layer.input_channels / layer.groups,
               layer.output_channels / layer.groups, layer.input_channels, layer.output_channels,
               ohwi_weights(layer).data(), layer.bias, 0, INFINITY, 0, &created));
  const std::shared_ptr<xnn_operator> conv(created, xnn_delete_operator);
  check(setup(created, 1, layer.height, layer.width, layer.input, layer.output, nullptr));
  return {[conv] { xnn_run_operator(conv.get(), nullptr); }};
}

}  // namespace

extern "C" {

Job* xnnpack_convolution_job(const Convolution* layer) {
  return new_job([=] { return convolution(*layer); });
}

// XNNPACK has no switch for its ISA, but believes what cpuinfo tells it at its first use.
void xnnpack_hide_avx512() {
#if CPUINFO_ARCH_X86_64
  cpuinfo_initialize();
  cpuinfo_isa.avx512f = false;
#endif
}
}
