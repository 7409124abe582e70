// Whole operators, on one thread.
#include <kiln/kiln.h>

#include <cstdlib>
#include <iostream>

#include "workloads.h"

namespace kiln_bench {
namespace {

void Require(kiln_status status) {
  if (status == KILN_OK) return;
  std::cerr << "error: " << kiln_last_error() << '\n';
  std::exit(1);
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

}  // namespace

void AddOperators(const kiln_table* table, std::vector<Workload>& workloads) {
  for (const Operator& op : kOperators) {
    for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
      workloads.push_back({Name(op.name, table, layout) + op.shape, "operators", true, true,
                           [=, &op] { return Prepare(op, table, layout); }});
    }
  }
}

}  // namespace kiln_bench
