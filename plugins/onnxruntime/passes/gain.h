// Where Kiln is faster than ONNX Runtime, and where it is not. The default, claim=faster, takes
// only connected nodes that hold a gain, and none that is slower.
#ifndef KILN_ORT_PASSES_GAIN_H
#define KILN_ORT_PASSES_GAIN_H

#include "graph/graph.h"

bool is_gain(const node* candidate);

// NULL unless it is.
const char* why_slower(const node* candidate);

#endif  // KILN_ORT_PASSES_GAIN_H
