// What an operator's reader sees of one of the model's nodes, and how it adds nodes to the graph.
//
// A reader fails on whatever Kiln does not fully handle, and its message is the reason for leaving
// the node to ONNX Runtime. So is an attribute that the reader never asked for.
#ifndef KILN_ORT_GRAPH_READER_H
#define KILN_ORT_GRAPH_READER_H

#include "graph/graph.h"

typedef struct {
  graph* graph;
  const char *op_type, *name;
  int opset;    // that in which this form of the operator first appeared
  int variant;  // from the table of operators, for a reader that serves several
  size_t input_count, output_count, attribute_count;
  value **inputs, **outputs;
  const OrtOpAttr** attributes;  // each becomes NULL when it is read
} reader;

// NULL if it was left out.
value* input_at(const reader* from, size_t index);
value* output_at(const reader* from, size_t index);

// An input whose elements must be known before a run is planned.
value* setting_at(const reader* from, size_t index);

// Integers that older opsets give as an attribute, and newer ones as an input.
value* integers_at(reader* from, const char* attribute, size_t index);

int64_t integer_attribute(reader* from, const char* name, int64_t otherwise);
int64_t peek_integer_attribute(const reader* from, const char* name);  // 0 if absent; stays unread
float float_attribute(reader* from, const char* name, float otherwise);

// A constant that holds the list, or NULL.
value* integers_attribute(reader* from, const char* name);
value* floats_attribute(reader* from, const char* name);

// The index of its text among `choices`, which end with NULL. The first is the default.
int choice_attribute(reader* from, const char* name, const char* const* choices);

// For an attribute that has no bearing on the result.
void ignore_attribute(reader* from, const char* name);

void require_attributes_read(const reader* from);

// Adds a node with one new output. Those of the last node that a reader adds become the outputs of
// the model's node.
#define ADD_NODE(from, operation, ...)                                             \
  add_read_node(from, operation, sizeof((value*[]){__VA_ARGS__}) / sizeof(value*), \
                (value*[]){__VA_ARGS__})
node* add_read_node(reader* from, operation op, size_t input_count, value* const* inputs);

value* add_binary(reader* from, kiln_binary_op op, value* a, value* b);

#endif  // KILN_ORT_GRAPH_READER_H
