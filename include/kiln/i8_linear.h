// A fully connected layer on int8 or uint8, with the arithmetic of kiln/i8_product.h.
#ifndef KILN_I8_LINEAR_H
#define KILN_I8_LINEAR_H

#include <kiln/conv2d.h>
#include <kiln/i8_product.h>

// Immutable once created: any number of threads may run it at once, on any number of rows.
typedef struct kiln_i8_linear kiln_i8_linear;

typedef struct {
  size_t size;
  size_t rows;  // the number to plan for (0: unknown); a run may use any other
  size_t input_channels, output_channels;
  const void* weights;  // [output_channels][input_channels], of product->weight_type; copied
  bool inputs_first;    // the weights are [input_channels][output_channels], as in ONNX's MatMul
  const kiln_i8_linear* weights_of;  // in place of `weights`: see kiln/i8_conv.h
  size_t max_packed_bytes;           // cap on the memory for packed weights; 0 is no cap
  const kiln_i8_product* product;
} kiln_i8_linear_desc;

typedef struct {
  size_t size;
  size_t rows;
  const void* input;     // [rows][input_channels]
  const void* residual;  // if the product has an addition; may be the same tensor as output
  void* output;          // [rows][output_channels]
  size_t input_stride, residual_stride, output_stride;  // in elements; 0 for a dense matrix
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_i8_linear_args;

KILN_API kiln_status kiln_i8_linear_packed_size(const kiln_table* table,
                                                const kiln_i8_linear_desc* desc, size_t* bytes);
KILN_API kiln_status kiln_i8_linear_create(const kiln_table* table, const kiln_i8_linear_desc* desc,
                                           kiln_i8_linear** layer);
KILN_API const kiln_conv2d_plan* kiln_i8_linear_plan(const kiln_i8_linear* layer);
// Reads no tensor: only the rows, the strides and the thread count. The answer may be 0.
KILN_API kiln_status kiln_i8_linear_workspace_size(const kiln_i8_linear* layer,
                                                   const kiln_i8_linear_args* args, size_t* bytes);
KILN_API kiln_status kiln_i8_linear_run(const kiln_i8_linear* layer,
                                        const kiln_i8_linear_args* args);
KILN_API void kiln_i8_linear_destroy(kiln_i8_linear* layer);

#endif  // KILN_I8_LINEAR_H
