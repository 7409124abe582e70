// What the passes and the operators ask about quantised values.
#ifndef KILN_ORT_GRAPH_QUANTISED_H
#define KILN_ORT_GRAPH_QUANTISED_H

#include "graph/graph.h"

// The node that dequantises bytes into `floats` with one scale and zero point, or NULL.
node* dequantiser_of(const value* floats);

// Of an OP_QUANTISE or OP_DEQUANTISE that has one scale and zero point.
kiln_quantisation quantisation_of(const node* each);

// Bytes that stand for themselves.
kiln_quantisation plain_bytes(const value* bytes);

bool same_quantisation(kiln_quantisation a, kiln_quantisation b);

// For a node whose output stands for what its input does.
void keep_quantisation(node* each, kiln_quantisation kept);

// Quantising keeps the order of numbers, so bytes can be clamped in place of them.
kiln_i8_clamp quantised_clamp(const chain* clamp, kiln_quantisation as);

// An element of a constant of bytes or integers.
int64_t element_at(const value* constant, size_t index);

// The output of an OP_DEQUANTISE whose input is a constant.
void dequantise_constant(const node* each, float* output);

bool is_identity_map(const byte_map* map);

#endif  // KILN_ORT_GRAPH_QUANTISED_H
