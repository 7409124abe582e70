// Turns a layer on dequantised tensors into one on their bytes.
#ifndef KILN_ORT_OPERATORS_BYTE_LAYER_H
#define KILN_ORT_OPERATORS_BYTE_LAYER_H

#include "graph/graph.h"

// NULL if it can be done.
const char* why_not_on_bytes(const node* layer);

// Gives the layer a `product`, whose output is still floats.
void put_layer_on_bytes(graph* in, node* layer);

// Makes a constant the bias of such a layer, if it has none and the constant has one finite number
// for each channel.
bool give_bias(graph* in, node* layer, const value* bias);

// The layer's product, with the addition of its residual unless that is done apart.
const kiln_i8_product* whole_product(pool* owner, const node* layer, bool adds_apart);

#endif  // KILN_ORT_OPERATORS_BYTE_LAYER_H
