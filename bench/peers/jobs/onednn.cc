// oneDNN's convolution, in a layout of its own: reordering is not timed.
#include <dnnl.hpp>
#include <map>
#include <stdexcept>
#include <vector>

#include "job.h"

namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

memory::desc tensor(const std::vector<size_t>& sizes, Type type, Tag tag) {
  return {memory::dims(sizes.begin(), sizes.end()), type, tag};
}

// With `scales` it is a QuantisedConvolution, whose bias has been made floats.
Job convolution(const Convolution& layer, Tag tag, const float* scales = nullptr) {
  const Type image_type = scales != nullptr ? Type::u8 : Type::f32;
  const Type weight_type = scales != nullptr ? Type::s8 : Type::f32;
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  static dnnl::stream stream(engine);
  const std::vector<size_t> input = {1, layer.input_channels, layer.height, layer.width};
  const std::vector<size_t> output = {1, layer.output_channels, layer.output_height,
                                      layer.output_width};
  const std::vector<size_t> bias = {layer.output_channels};
  std::vector<size_t> weights = {layer.output_channels / layer.groups,
                                 layer.input_channels / layer.groups, layer.kernel, layer.kernel};
  if (layer.groups > 1) weights.insert(weights.begin(), layer.groups);
  const memory::dims strides(2, static_cast<memory::dim>(layer.stride));
  const memory::dims padding(2, static_cast<memory::dim>(layer.kernel / 2));

  dnnl::post_ops relu;
  relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  if (scales == nullptr) attributes.set_post_ops(relu);  // uint8 needs none
  if (scales != nullptr) attributes.set_scales_mask(DNNL_ARG_WEIGHTS, layer.groups > 1 ? 3 : 1);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // The blocked kernels read a first layer's few channels from planes.
  const Tag input_tag = layer.input_channels < 4 && tag != Tag::any ? Tag::nchw : tag;
  const dnnl::convolution_forward::primitive_desc plan(
      engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto,
      tensor(input, image_type, input_tag), tensor(weights, weight_type, Tag::any),
      tensor(bias, Type::f32, Tag::x), tensor(output, image_type, tag), strides, padding, padding,
      attributes);
  if (std::string(plan.impl_info_str()).starts_with("ref")) {
    throw std::runtime_error("only a reference implementation takes this layout");
  }

  const auto reordered = [](const float* data, const memory::desc& from, const memory::desc& to) {
    memory given(from, engine, const_cast<float*>(data));
    memory result(to, engine);
    dnnl::reorder(given, result).execute(stream, given, result);
    return result;
  };
  const Tag plain = layer.nchw ? Tag::nchw : Tag::nhwc;
  const Tag plain_weights = layer.groups > 1 ? Tag::goihw : Tag::oihw;
  std::map<int, memory> tensors = {
      {DNNL_ARG_SRC, reordered(layer.input, tensor(input, image_type, plain), plan.src_desc())},
      {DNNL_ARG_WEIGHTS,
       reordered(layer.weights, tensor(weights, weight_type, plain_weights), plan.weights_desc())},
      {DNNL_ARG_BIAS, reordered(layer.bias, plan.bias_desc(), plan.bias_desc())},
      {DNNL_ARG_DST, memory(plan.dst_desc(), engine)},
      {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), engine)}};
  if (scales != nullptr) {
    tensors[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] =
        reordered(scales, plan.bias_desc(), plan.bias_desc());
  }
  std::vector<dnnl_exec_arg_t> args;  // the C++ execute() would build these in every call
  args.reserve(tensors.size());
  for (const auto& [role, tensor] : tensors) args.push_back({role, tensor.get()});

  return {
      [args, primitive = dnnl::convolution_forward(plan)] {
        dnnl_primitive_execute(primitive.get(), stream.get(), static_cast<int>(args.size()),
                               args.data());
      },
      plan.impl_info_str(),
      [tensors, to = memory(tensor(output, image_type, plain), engine, layer.output)]() mutable {
        memory from = tensors.at(DNNL_ARG_DST);
        dnnl::reorder(from, to).execute(stream, from, to);
      }};
}

}  // namespace

extern "C" {

// `block` is the channels in a block of the layout; 0 lets oneDNN choose one.
Job* onednn_convolution_job(const Convolution* layer, size_t block) {
  const std::map<size_t, Tag> tags = {{0, Tag::any}, {8, Tag::nChw8c}, {16, Tag::nChw16c}};
  return new_job([&] { return convolution(*layer, tags.at(block)); });
}

Job* onednn_i8_convolution_job(const QuantisedConvolution* quantised) {
  Convolution layer = quantised->layer;
  std::vector<float> bias(layer.output_channels);
  for (size_t c = 0; c < bias.size(); c++) {
    bias[c] =
        static_cast<float>(reinterpret_cast<const int32_t*>(layer.bias)[c]) * quantised->scales[c];
  }
  layer.bias = bias.data();
  return new_job([&] { return convolution(layer, Tag::any, quantised->scales); });
}

Job* onednn_about_job() {
  const dnnl_version_t* version = dnnl_version();
  return new Job{[] {}, std::to_string(version->major) + "." + std::to_string(version->minor) +
                            "." + std::to_string(version->patch)};
}
}
