// Whole operators, on one thread.
#include <kiln/kiln.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <span>

#include "build_facts.h"
#include "tune_layers_file.h"
#include "workloads.h"

namespace kiln_bench {
namespace {

void Quit(const char* message) {
  std::cerr << "error: " << message << '\n';
  std::exit(1);
}

void Require(kiln_status status) {
  if (status != KILN_OK) Quit(kiln_last_error());
}

// The operators below work on 64 channels of 56x56.
constexpr size_t kChannels = 64, kSide = 56, kPixels = kSide * kSide, kCount = kChannels * kPixels;

struct Operands {
  const kiln_table* table;
  kiln_layout layout;
  size_t outer, inner;
  const float *a, *b;
  float* output;
};

struct Operator {
  const char* name;
  const char* shape;
  double bytes;
  kiln_status (*run)(const Operands& x);
};

constexpr Operator kOperators[] = {
    {"scale", "64x56x56", 8 * kCount,
     [](const Operands& x) {
       const kiln_f32_scale_args args = {x.outer, kChannels, x.inner, x.a, x.b, x.b, x.output};
       return kiln_f32_scale(x.table, &args);
     }},
    {"image_to_tensor", "3x224x224", 15 * 224 * 224,
     [](const Operands& x) {
       const auto* pixels = reinterpret_cast<const uint8_t*>(x.a);
       const kiln_f32_image_to_tensor_args args = {pixels,         224,      224, 0,   KILN_BGR,
                                                   KILN_ORDER_RGB, x.layout, x.b, x.b, x.output};
       return kiln_f32_image_to_tensor(x.table, &args);
     }},
    {"add", "64x56x56", 12 * kCount,
     [](const Operands& x) {
       const kiln_f32_binary_args args = {
           KILN_ADD, KILN_OPERAND_TENSOR, x.outer, kChannels, x.inner, x.a, x.b, x.output};
       return kiln_f32_binary(x.table, &args);
     }},
    {"softmax", "64x56x56", 8 * kCount,
     [](const Operands& x) {
       const kiln_f32_softmax_args args = {x.outer, kChannels, x.inner, x.a, x.output};
       return kiln_f32_softmax(x.table, &args);
     }},
    {"max_pool_3x3s2", "64x56x56", 5 * kCount,
     [](const Operands& x) {
       kiln_f32_pool2d_args args = {KILN_POOL_MAX, x.layout, 1, kSide, kSide,
                                    kChannels,     3,        3, 2,     2};
       args.pad_top = args.pad_left = args.pad_bottom = args.pad_right = 1;
       args.input = x.a;
       args.output = x.output;
       return kiln_f32_pool2d(x.table, &args);
     }},
    {"global_average_pool", "64x56x56", 4 * kCount, [](const Operands& x) {
       const kiln_f32_global_average_pool_args args = {x.layout,  1,   kSide,   kSide,
                                                       kChannels, x.a, x.output};
       return kiln_f32_global_average_pool(x.table, &args);
     }}};

Call Prepare(const Operator& op, const kiln_table* table, kiln_layout layout) {
  const auto floats = Floats(3 * kCount + 512);
  const bool planar = layout == KILN_NCHW;
  float* start = floats.get();
  const Operands operands = {table,
                             layout,
                             planar ? 1 : kPixels,
                             planar ? kPixels : 1,
                             start,
                             start + kCount + 256,
                             start + 2 * kCount + 512};
  return {[floats, operands, &op] { Require(op.run(operands)); }, 0, op.bytes};
}

std::string Name(const char* op, const kiln_table* table, kiln_layout layout) {
  return std::string(op) + "__" + kiln_table_describe(table)->isa +
         (layout == KILN_NCHW ? "/nchw/" : "/nhwc/");
}

// The listed layers are padded so that the stride alone sets the size of the output.
size_t OutputPixels(const kiln_f32_conv2d_desc& layer) {
  return ((layer.height - 1) / layer.stride_height + 1) *
         ((layer.width - 1) / layer.stride_width + 1);
}

size_t WeightCount(const kiln_f32_conv2d_desc& layer) {
  return layer.output_channels * layer.input_channels / layer.groups * layer.kernel_height *
         layer.kernel_width;
}

// Operations are counted as for a direct convolution, so Winograd can pass the FMA peak.
double Flops(const kiln_f32_conv2d_desc& layer) {
  return 2.0 * static_cast<double>(OutputPixels(layer)) * static_cast<double>(WeightCount(layer));
}

Call Prepare(kiln_f32_conv2d_desc desc, const kiln_table* table) {
  static constexpr kiln_clamp kRelu = {0, INFINITY};
  const size_t inputs = desc.height * desc.width * desc.input_channels;
  const size_t outputs = OutputPixels(desc) * desc.output_channels;
  const auto weights = Floats(WeightCount(desc));
  desc.weights = desc.bias = weights.get();
  desc.clamp = &kRelu;
  kiln_f32_conv2d* made = nullptr;
  Require(kiln_f32_conv2d_create(table, &desc, &made));
  const std::shared_ptr<kiln_f32_conv2d> conv(made, kiln_f32_conv2d_destroy);
  const auto input = Floats(inputs);
  const auto output = Floats(outputs);
  kiln_f32_conv2d_args args = {1, desc.height, desc.width, input.get(), nullptr, output.get()};
  Require(kiln_f32_conv2d_workspace_size(made, &args, &args.workspace_size));
  const auto workspace = Floats(args.workspace_size / sizeof(float) + 1);
  args.workspace = workspace.get();
  return {
      [conv, input, output, workspace, args] { Require(kiln_f32_conv2d_run(conv.get(), &args)); },
      Flops(desc), 4.0 * static_cast<double>(inputs + outputs + WeightCount(desc))};
}

kiln_f32_conv2d_desc Describe(const kiln_layer& layer) {
  const kiln_window& w = layer.window;
  return {layer.layout,
          layer.height,
          layer.width,
          layer.input_channels,
          layer.output_channels,
          layer.groups,
          w.kernel_height,
          w.kernel_width,
          w.stride_height,
          w.stride_width,
          w.dilation_height,
          w.dilation_width,
          w.pad_top,
          w.pad_left,
          w.pad_bottom,
          w.pad_right};
}

void AddConvolutions(const kiln_table* table, std::vector<Workload>& workloads) {
  kiln_layers layers = {};
  if (!kiln_layers_load(&layers, KILN_LAYERS_FILE)) Quit(layers.error);
  for (const kiln_layer& listed : std::span(layers.shapes, layers.count)) {
    const kiln_f32_conv2d_desc layer = Describe(listed);
    // A narrow ISA would spend most of a second on each call of the largest layers.
    const double work = Flops(layer) / static_cast<double>(kiln_table_describe(table)->lanes);
    if (work > 5e8) continue;
    char shape[128];
    (void)std::snprintf(shape, sizeof shape, "%zux%zux%zu_to%zu_k%zus%zu%s", layer.input_channels,
                        layer.height, layer.width, layer.output_channels, layer.kernel_height,
                        layer.stride_height, layer.groups > 1 ? "_depthwise" : "");
    workloads.push_back({Name("conv2d", table, layer.layout) + shape, "operators", true, work < 3e7,
                         [=] { return Prepare(layer, table); }});
  }
  std::free(layers.shapes);
}

}  // namespace

void AddOperators(const kiln_table* table, std::vector<Workload>& workloads) {
  AddConvolutions(table, workloads);
  for (const Operator& op : kOperators) {
    for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
      workloads.push_back({Name(op.name, table, layout) + op.shape, "operators", true, true,
                           [=, &op] { return Prepare(op, table, layout); }});
    }
  }
}

}  // namespace kiln_bench
