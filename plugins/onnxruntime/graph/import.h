// Turns ONNX Runtime's graph into the plug-in's own.
#ifndef KILN_ORT_GRAPH_IMPORT_H
#define KILN_ORT_GRAPH_IMPORT_H

#include "graph/reader.h"

typedef struct {
  const char* op_type;
  void (*read)(reader* from);
  int variant;
  bool takes_integers;  // it also serves in the arithmetic of shapes
  bool takes_bytes;
  bool takes_booleans;
  bool has_optional_outputs;  // its reader deals with those beyond the first
  bool is_microsofts;         // its domain is com.microsoft
  // In place of `read`, if an input comes from OP_UNMADE. It checks the types itself.
  void (*read_unmade)(reader* from);
} onnx_operator;

typedef struct {
  graph* graph;
  pool* scratch;                   // for what is needed only while importing
  const onnx_operator* operators;  // they end with one that has no op_type
  // Whether weights that a caller could override count as constants.
  bool trusts_defaults;

  size_t node_count;
  const OrtNode** nodes;  // producers come before their readers
  size_t slot_count;
  const char** names;  // a hash table
  value** values;      // in the same slots; NULL for one that has not been imported
} importer;

// Fills in the second part of `import`.
void begin_import(importer* import, const OrtGraph* source);

// Fails, with the reason, on a node that Kiln does not fully handle.
void import_node(importer* import, const OrtNode* source);

// Its place in `names` and `values`.
size_t slot_of(const importer* import, const OrtValueInfo* source);

// The same for each call with one name. NULL for NULL.
value* import_value(importer* import, const OrtValueInfo* source);

// Imports all of a region. Its inputs and outputs are those of `fused`, the node that replaces it.
void import_region(importer* import, const OrtGraph* source, const OrtNode* fused);

typedef struct {
  size_t count;
  const OrtValueInfo** at;  // NULL for one that was left out
} value_list;

value_list inputs_of(pool* owner, const OrtNode* source);
value_list outputs_of(pool* owner, const OrtNode* source);
value_list implicit_inputs_of(pool* owner, const OrtNode* source);  // what its subgraphs read

const char* op_type_of(const OrtNode* source);

// Its name, or that of its first output if it has none.
const char* label_of(pool* owner, const OrtNode* source);

#endif  // KILN_ORT_GRAPH_IMPORT_H
