// The layer from floats to floats whose weights are quantised. Several of ONNX's operators come to
// it.
#ifndef KILN_ORT_OPERATORS_QUANTISED_LINEAR_H
#define KILN_ORT_OPERATORS_QUANTISED_LINEAR_H

#include "graph/reader.h"

// The last two are optional.
typedef struct {
  value *weights, *scales, *zero_points, *bias;
} quantised_arrays;

// `form` is the layer's descriptor without its arrays. It fails unless those are constants, and the
// scales finite. The caller checks the sizes of all but the bias.
void add_quantised_linear(reader* from, value* input, kiln_f32_quantised_linear_desc form,
                          quantised_arrays arrays);

#endif  // KILN_ORT_OPERATORS_QUANTISED_LINEAR_H
