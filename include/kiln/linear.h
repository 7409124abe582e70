// A fully connected layer: a matrix product with weights that are packed once.
#ifndef KILN_LINEAR_H
#define KILN_LINEAR_H

#include <kiln/conv2d.h>
#include <kiln/elementwise.h>

// Immutable once created: any number of threads may run it at once, on any number of rows.
typedef struct kiln_f32_linear kiln_f32_linear;

typedef struct {
  size_t size;
  size_t rows;  // the number to plan for (0: unknown); a run may use any other
  size_t input_channels, output_channels;
  const float* weights;  // [output_channels][input_channels], as in PyTorch; copied
  bool inputs_first;     // the weights are [input_channels][output_channels], as in ONNX's MatMul
  const float* bias;     // optional; copied
  // In place of `weights`: a layer whose packed weights this one shares. Either may be destroyed
  // first.
  const kiln_f32_linear* weights_of;
  size_t max_packed_bytes;  // cap on the memory for packed weights; 0 is no cap
  kiln_activations activations;
  bool residual_last;  // the residual is added after the activations, and not before them
} kiln_f32_linear_desc;

// output = activations(input * weights + bias + residual)
typedef struct {
  size_t size;
  size_t rows;
  const float* input;     // [rows][input_channels]
  const float* residual;  // optional; may be the same tensor as output, unless it is added last
  float* output;          // [rows][output_channels]
  size_t input_stride, residual_stride, output_stride;  // from row to row; 0 for a dense matrix
  const kiln_threads* threads;
} kiln_f32_linear_args;

KILN_API kiln_status kiln_f32_linear_packed_size(const kiln_table* table,
                                                 const kiln_f32_linear_desc* desc, size_t* bytes);
KILN_API kiln_status kiln_f32_linear_create(const kiln_table* table,
                                            const kiln_f32_linear_desc* desc,
                                            kiln_f32_linear** layer);
KILN_API const kiln_conv2d_plan* kiln_f32_linear_plan(const kiln_f32_linear* layer);
// Gives the same bits for any number of threads and rows. Allocates nothing, unless the layer was
// allowed a lower precision: see kiln/mixed.h.
KILN_API kiln_status kiln_f32_linear_run(const kiln_f32_linear* layer,
                                         const kiln_f32_linear_args* args);
KILN_API void kiln_f32_linear_destroy(kiln_f32_linear* layer);

#endif  // KILN_LINEAR_H
