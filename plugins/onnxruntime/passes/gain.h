// Where Kiln is faster than ONNX Runtime, and where it is not. The default, claim=faster, takes
// only connected nodes that hold enough gain, and none that is slower.
#ifndef KILN_ORT_PASSES_GAIN_H
#define KILN_ORT_PASSES_GAIN_H

#include "graph/graph.h"

// Calling Kiln costs a few microseconds, which are as many products as this.
enum { LEAST_PRODUCTS = 1 << 16 };

// Roughly the products that the node makes in a run, if it is a layer on which Kiln gains.
double gainful_products(const node* candidate);

// NULL unless it is.
const char* why_slower(const node* candidate);

#endif  // KILN_ORT_PASSES_GAIN_H
