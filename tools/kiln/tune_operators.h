// The operators whose layers `kiln tune` can time. Nothing else in the tuner knows their types.
#ifndef KILN_CLI_TUNE_OPERATORS_H
#define KILN_CLI_TUNE_OPERATORS_H

#include <kiln/conv2d.h>

#include "support/layer.h"

// One image, and the memory that every plan works in.
typedef struct {
  size_t height, width;
  void *weights, *bias, *input, *output, *workspace;
  size_t workspace_size;
} kiln_operands;

typedef struct {
  kiln_type type;  // of its layers' keys, inputs and outputs
  kiln_type weight_type, bias_type;
  double tolerance;  // between two plans, as a share of the largest output
  kiln_status (*create)(const kiln_table* table, const kiln_layer* layer,
                        const kiln_operands* operands, void** op);
  const kiln_conv2d_plan* (*plan)(const void* op);
  kiln_status (*workspace_size)(const void* op, const kiln_operands* operands, size_t* bytes);
  kiln_status (*run)(const void* op, const kiln_operands* operands);
  void (*destroy)(void* op);
} kiln_tunable;

// NULL if Kiln has no operator for the layer's type.
const kiln_tunable* kiln_tunable_for(const kiln_layer* layer);

#endif  // KILN_CLI_TUNE_OPERATORS_H
