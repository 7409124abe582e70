#include "graph/import.h"

#include <string.h>

// A later opset may change an operator's meaning in ways that no attribute shows.
enum { NEWEST_OPSET = 28 };

typedef OrtStatus* (*list_counter)(const OrtNode*, size_t*);
typedef OrtStatus* (*list_getter)(const OrtNode*, const OrtValueInfo**, size_t);

static value_list list_of(pool* owner, const OrtNode* source, list_counter count, list_getter get) {
  value_list list;
  check_ort(count(source, &list.count));
  list.at = TAKE(owner, const OrtValueInfo*, list.count);
  check_ort(get(source, list.at, list.count));
  return list;
}

value_list inputs_of(pool* owner, const OrtNode* source) {
  return list_of(owner, source, ort->Node_GetNumInputs, ort->Node_GetInputs);
}

value_list outputs_of(pool* owner, const OrtNode* source) {
  return list_of(owner, source, ort->Node_GetNumOutputs, ort->Node_GetOutputs);
}

value_list implicit_inputs_of(pool* owner, const OrtNode* source) {
  return list_of(owner, source, ort->Node_GetNumImplicitInputs, ort->Node_GetImplicitInputs);
}

const char* op_type_of(const OrtNode* source) {
  const char* op_type;
  check_ort(ort->Node_GetOperatorType(source, &op_type));
  return op_type;
}

const char* label_of(pool* owner, const OrtNode* source) {
  const char* name;
  check_ort(ort->Node_GetName(source, &name));
  const value_list outputs = outputs_of(owner, source);
  if (name[0] == '\0' && outputs.count > 0 && outputs.at[0] != NULL) {
    check_ort(ort->GetValueInfoName(outputs.at[0], &name));
  }
  return name;
}

void begin_import(importer* import, const OrtGraph* source) {
  check_ort(ort->Graph_GetNumNodes(source, &import->node_count));
  import->nodes = TAKE(import->scratch, const OrtNode*, import->node_count);
  check_ort(ort->Graph_GetNodes(source, import->nodes, import->node_count));

  size_t names = 1;
  for (size_t i = 0; i < import->node_count; i++) {
    const OrtNode* each = import->nodes[i];
    names += inputs_of(import->scratch, each).count + outputs_of(import->scratch, each).count +
             implicit_inputs_of(import->scratch, each).count;
  }
  import->slot_count = 2 * names;
  import->names = TAKE(import->scratch, const char*, import->slot_count);
  import->values = TAKE(import->scratch, value*, import->slot_count);
}

size_t slot_of(const importer* import, const OrtValueInfo* source) {
  const char* name;
  check_ort(ort->GetValueInfoName(source, &name));
  size_t hash = 0;
  for (const char* c = name; *c != '\0'; c++) hash = (hash + (unsigned char)*c) * 1000003;
  size_t slot = hash % import->slot_count;
  while (import->names[slot] != NULL && strcmp(import->names[slot], name) != 0) {
    slot = (slot + 1) % import->slot_count;
  }
  import->names[slot] = name;
  return slot;
}

// What is no tensor, or has too many axes, is of TYPE_OTHER.
static void read_tensor_type(value* into, const OrtTensorTypeAndShapeInfo* shape) {
  ONNXTensorElementDataType type;
  size_t rank;
  check_ort(ort->GetTensorElementType(shape, &type));
  check_ort(ort->GetDimensionsCount(shape, &rank));
  if (rank > KILN_MAX_RANK) return;
  check_ort(ort->GetDimensions(shape, into->sizes, rank));
  into->rank = into->least_rank = rank;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) into->type = TYPE_FLOAT;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8) into->type = TYPE_INT8;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8) into->type = TYPE_UINT8;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) into->type = TYPE_INT64;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32) into->type = TYPE_INT32;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL) into->type = TYPE_BOOL;
}

static void read_type(value* into, const OrtValueInfo* source) {
  const OrtTypeInfo* type = NULL;
  const OrtTensorTypeAndShapeInfo* shape = NULL;
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  ort->ReleaseStatus(ort->GetValueInfoTypeInfo(source, &type));  // a value may have none
  if (type != NULL) check_ort(ort->GetOnnxTypeFromTypeInfo(type, &kind));
  if (kind == ONNX_TYPE_TENSOR) check_ort(ort->CastTypeInfoToTensorInfo(type, &shape));
  if (shape != NULL) read_tensor_type(into, shape);
}

static void release_shape(void* shape) { ort->ReleaseTensorTypeAndShapeInfo(shape); }

static void read_constant(importer* import, value* into, const OrtValueInfo* source) {
  bool is_constant, has_default;
  check_ort(ort->ValueInfo_IsConstantInitializer(source, &is_constant));
  check_ort(ort->ValueInfo_IsOptionalGraphInput(source, &has_default));
  if (!is_constant && !(has_default && import->trusts_defaults)) return;
  const OrtValue* initializer = NULL;
  check_ort(ort->ValueInfo_GetInitializerValue(source, &initializer));
  REQUIRE(initializer != NULL, "the elements of %s cannot be read", into->name);

  OrtTensorTypeAndShapeInfo** shape = (void*)pool_hold(import->scratch, release_shape);
  check_ort(ort->GetTensorTypeAndShape(initializer, shape));
  read_tensor_type(into, *shape);
  check_ort(ort->GetTensorData(initializer, &into->data));
  into->initializer = into->data;
  into->is_constant = true;
  if (into->type == TYPE_INT32) {
    const int64_t count = element_count(into);
    int64_t* wide = TAKE(import->scratch, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++) wide[i] = ((const int32_t*)into->data)[i];
    into->data = wide;
  }
}

value* import_value(importer* import, const OrtValueInfo* source) {
  if (source == NULL) return NULL;
  const size_t slot = slot_of(import, source);
  if (import->values[slot] == NULL) {
    value* added = add_value(import->graph, TYPE_OTHER);
    added->name = pool_copy_text(&import->graph->memory, import->names[slot]);
    read_type(added, source);
    if (added->type != TYPE_OTHER) read_constant(import, added, source);
    import->values[slot] = added;
  }
  return import->values[slot];
}

static value** import_values(importer* import, pool* owner, value_list list) {
  value** values = TAKE(owner, value*, list.count);
  for (size_t i = 0; i < list.count; i++) values[i] = import_value(import, list.at[i]);
  return values;
}

static const onnx_operator* find_operator(const importer* import, const OrtNode* source) {
  const char *domain, *op_type = op_type_of(source);
  check_ort(ort->Node_GetDomain(source, &domain));
  if (domain[0] == '\0') domain = "ai.onnx";
  bool is_name_known = false;
  for (const onnx_operator* each = import->operators; each->op_type != NULL; each++) {
    if (strcmp(each->op_type, op_type) != 0) continue;
    if (strcmp(domain, each->is_microsofts ? "com.microsoft" : "ai.onnx") == 0) return each;
    is_name_known = true;
  }
  REQUIRE(is_name_known, "Kiln has no such operator");
  fail(ORT_NOT_IMPLEMENTED, "its domain is %s", domain);
}

static bool is_data_for(const value* candidate, const onnx_operator* known) {
  return candidate->type == TYPE_FLOAT || (is_bytes(candidate) && known->takes_bytes);
}

static void require_types(const reader* from, const onnx_operator* known) {
  for (size_t i = 0; i < from->input_count; i++) {
    const value* input = from->inputs[i];
    REQUIRE(input == NULL || is_integer(input) || is_data_for(input, known) ||
                (input->type == TYPE_BOOL && known->takes_booleans),
            "an input is of a type that Kiln does not take here, or has more than %d axes",
            KILN_MAX_RANK);
  }
  REQUIRE(from->output_count > 0 && (from->output_count == 1 || known->has_optional_outputs ||
                                     !strcmp(from->op_type, "Split")),
          "more than its first output is asked for");
  for (size_t i = 0; i < from->output_count; i++) {
    const value* output = from->outputs[i];
    if (output == NULL && i > 0 && known->has_optional_outputs) continue;
    REQUIRE(output != NULL, "an output is left out");
    REQUIRE(is_data_for(output, known) || (is_integer(output) && known->takes_integers),
            "its output is of a type that Kiln does not give here, or has more than %d axes",
            KILN_MAX_RANK);
  }
}

static bool reads_unmade(const reader* from) {
  for (size_t i = 0; i < from->input_count; i++) {
    if (producer_of(from->inputs[i], OP_UNMADE) != NULL) return true;
  }
  return false;
}

void import_node(importer* import, const OrtNode* source) {
  const onnx_operator* known = find_operator(import, source);
  const value_list inputs = inputs_of(import->scratch, source);
  value_list outputs = outputs_of(import->scratch, source);
  while (outputs.count > 1 && outputs.at[outputs.count - 1] == NULL) outputs.count--;
  reader from = {.graph = import->graph,
                 .op_type = known->op_type,
                 .name = pool_copy_text(&import->graph->memory, label_of(import->scratch, source)),
                 .variant = known->variant,
                 .input_count = inputs.count,
                 .output_count = outputs.count,
                 .inputs = import_values(import, import->scratch, inputs),
                 .outputs = import_values(import, import->scratch, outputs)};
  check_ort(ort->Node_GetSinceVersion(source, &from.opset));
  REQUIRE(from.opset <= NEWEST_OPSET, "its opset, %d, is newer than Kiln", from.opset);
  void (*read)(reader*) = reads_unmade(&from) ? known->read_unmade : known->read;
  REQUIRE(read != NULL, "it reads a step of dynamic quantisation");
  if (read == known->read) require_types(&from, known);
  check_ort(ort->Node_GetNumAttributes(source, &from.attribute_count));
  from.attributes = TAKE(import->scratch, const OrtOpAttr*, from.attribute_count);
  check_ort(ort->Node_GetAttributes(source, from.attributes, from.attribute_count));

  read(&from);
  require_attributes_read(&from);
  node* last = import->graph->last;
  const value* inferred = last->outputs[0];
  for (size_t i = 0; i < from.output_count; i++) {
    set_output(last, i, from.outputs[i]);
    if (from.outputs[i]->rank == 0) copy_shape(from.outputs[i], inferred);
  }
}

void import_region(importer* import, const OrtGraph* source, const OrtNode* fused) {
  begin_import(import, source);
  for (size_t i = 0; i < import->node_count; i++) import_node(import, import->nodes[i]);

  graph* into = import->graph;
  const value_list inputs = inputs_of(import->scratch, fused);
  const value_list outputs = outputs_of(import->scratch, fused);
  into->inputs = import_values(import, &into->memory, inputs);
  into->outputs = import_values(import, &into->memory, outputs);
  into->input_count = inputs.count;
  into->output_count = outputs.count;
  for (size_t i = 0; i < inputs.count; i++)
    into->inputs[i]->is_setting |= is_integer(into->inputs[i]);
  for (size_t i = 0; i < outputs.count; i++) into->outputs[i]->readers++;
  FOR_EACH_NODE(each, into) {
    if (each->operation == OP_UNMADE) remove_node(each);
  }
}
