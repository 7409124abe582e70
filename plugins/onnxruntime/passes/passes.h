// The rewrites of a region, in the order in which they run. None depends on a run's sizes.
#ifndef KILN_ORT_PASSES_PASSES_H
#define KILN_ORT_PASSES_PASSES_H

#include "graph/graph.h"

// Arithmetic with one constant number becomes an activation, and activations in a row one node.
void simplify(graph* region);

// What exporters spell out becomes one node: SiLU, hardswish, GELU, layer and RMS normalisation.
void recognise(graph* region);

// Likewise attention.
void recognise_attention(graph* region);

// What lies between a dequantising and a quantising node runs on bytes.
void quantise(graph* region);

// Padding, batch normalisation, and constant scales and biases move into the layer beside them.
void fold(graph* region);

// Residuals, activations and lookups move into the node before them.
void fuse(graph* region);

// A region with little work in convolutions stays in NCHW.
void choose_layout(graph* region);

// If `reader` is an activation that follows another, it takes over the work of both.
void join_activations(node* reader);

// If `scaled` is only factor * x, returns x. Otherwise it is its own x, with a factor of 1.
value* without_factor(value* scaled, float* factor);

#endif  // KILN_ORT_PASSES_PASSES_H
