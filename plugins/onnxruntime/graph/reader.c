#include "graph/reader.h"

#include <string.h>

value* input_at(const reader* from, size_t index) {
  return index < from->input_count ? from->inputs[index] : NULL;
}

value* output_at(const reader* from, size_t index) {
  return index < from->output_count ? from->outputs[index] : NULL;
}

value* setting_at(const reader* from, size_t index) {
  value* input = input_at(from, index);
  if (input != NULL) input->is_setting = true;
  return input;
}

static const char* name_of(const OrtOpAttr* attribute) {
  const char* name;
  check_ort(ort->OpAttr_GetName(attribute, &name));
  return name;
}

static const OrtOpAttr** find_attribute(const reader* from, const char* name) {
  for (size_t i = 0; i < from->attribute_count; i++) {
    const OrtOpAttr* attribute = from->attributes[i];
    if (attribute != NULL && strcmp(name_of(attribute), name) == 0) return &from->attributes[i];
  }
  return NULL;
}

static const OrtOpAttr* take_attribute(reader* from, const char* name) {
  const OrtOpAttr** place = find_attribute(from, name);
  if (place == NULL) return NULL;
  const OrtOpAttr* attribute = *place;
  *place = NULL;
  return attribute;
}

static void read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type, void* to, size_t bytes) {
  size_t needed;
  if (attribute != NULL) check_ort(ort->ReadOpAttr(attribute, type, to, bytes, &needed));
}

int64_t integer_attribute(reader* from, const char* name, int64_t otherwise) {
  read_attribute(take_attribute(from, name), ORT_OP_ATTR_INT, &otherwise, sizeof otherwise);
  return otherwise;
}

int64_t peek_integer_attribute(const reader* from, const char* name) {
  const OrtOpAttr** place = find_attribute(from, name);
  int64_t number = 0;
  if (place != NULL) read_attribute(*place, ORT_OP_ATTR_INT, &number, sizeof number);
  return number;
}

float float_attribute(reader* from, const char* name, float otherwise) {
  read_attribute(take_attribute(from, name), ORT_OP_ATTR_FLOAT, &otherwise, sizeof otherwise);
  return otherwise;
}

static value* list_attribute(reader* from, const char* name, OrtOpAttrType list,
                             element_type type) {
  const OrtOpAttr* attribute = take_attribute(from, name);
  if (attribute == NULL) return NULL;
  size_t bytes = 0;
  ort->ReleaseStatus(ort->ReadOpAttr(attribute, list, NULL, 0, &bytes));  // asks for the size
  void* elements;
  const int64_t count = (int64_t)(bytes / element_bytes(type));
  value* constant = add_constant(from->graph, type, 1, &count, &elements);
  read_attribute(attribute, list, elements, bytes);
  return constant;
}

value* integers_attribute(reader* from, const char* name) {
  return list_attribute(from, name, ORT_OP_ATTR_INTS, TYPE_INT64);
}

value* floats_attribute(reader* from, const char* name) {
  return list_attribute(from, name, ORT_OP_ATTR_FLOATS, TYPE_FLOAT);
}

value* integers_at(reader* from, const char* attribute, size_t index) {
  value* listed = integers_attribute(from, attribute);
  return listed != NULL ? listed : setting_at(from, index);
}

int choice_attribute(reader* from, const char* name, const char* const* choices) {
  char text[64] = "";
  read_attribute(take_attribute(from, name), ORT_OP_ATTR_STRING, text, sizeof text - 1);
  if (text[0] == '\0') return 0;
  for (int i = 0; choices[i] != NULL; i++) {
    if (strcmp(text, choices[i]) == 0) return i;
  }
  fail(ORT_NOT_IMPLEMENTED, "its %s is %s", name, text);
}

void ignore_attribute(reader* from, const char* name) { take_attribute(from, name); }

void require_attributes_read(const reader* from) {
  for (size_t i = 0; i < from->attribute_count; i++) {
    REQUIRE(from->attributes[i] == NULL, "it has the attribute %s", name_of(from->attributes[i]));
  }
}

node* add_read_node(reader* from, operation op, size_t input_count, value* const* inputs) {
  REQUIRE(input_count > 0 && inputs[0] != NULL, "it has no input");
  node* added = add_node(from->graph, op, input_count, from->output_count);
  added->op_type = from->op_type;
  added->name = from->name;
  for (size_t i = 0; i < input_count; i++) set_input(added, i, inputs[i]);
  set_output(added, 0, add_value(from->graph, from->outputs[0]->type));
  return added;
}

value* add_binary(reader* from, kiln_binary_op op, value* a, value* b) {
  REQUIRE(a != NULL && b != NULL, "it lacks an input");
  REQUIRE(a->type == b->type, "its inputs differ in type");
  node* added = ADD_NODE(from, OP_BINARY, a, b);
  added->binary = op;
  added->outputs[0]->least_rank = a->least_rank > b->least_rank ? a->least_rank : b->least_rank;
  return added->outputs[0];
}
