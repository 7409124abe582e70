#include "graph/graph.h"

#include <string.h>

value* add_value(graph* to, element_type type) {
  value* added = TAKE(&to->memory, value, 1);
  *added = (value){.name = "", .index = to->value_count++, .type = type, .older = to->newest_value};
  return to->newest_value = added;
}

void copy_shape(value* to, const value* from) {
  to->rank = from->rank;
  to->least_rank = from->least_rank;
  memcpy(to->sizes, from->sizes, sizeof to->sizes);
}

value* add_value_like(graph* to, const value* shape, element_type type) {
  value* added = add_value(to, type);
  copy_shape(added, shape);
  return added;
}

static size_t bytes_of(const value* constant) {
  return (size_t)element_count(constant) * element_bytes(constant->type);
}

static void* give_own_data(graph* in, value* constant) {
  constant->own_data = pool_hold(&in->memory, deallocate);
  *constant->own_data = allocate(bytes_of(constant));
  constant->data = *constant->own_data;
  return *constant->own_data;
}

value* add_constant(graph* to, element_type type, size_t rank, const int64_t* sizes,
                    void** elements) {
  value* added = add_value(to, type);
  added->is_constant = true;
  added->rank = added->least_rank = rank;
  for (size_t i = 0; i < rank; i++) added->sizes[i] = sizes[i];
  *elements = memset(give_own_data(to, added), 0, bytes_of(added));
  return added;
}

value* add_float(graph* to, float number) {
  void* element;
  value* added = add_constant(to, TYPE_FLOAT, 0, NULL, &element);
  *(float*)element = number;
  return added;
}

value* add_integers(graph* to, const int64_t* numbers, size_t count) {
  void* elements;
  value* added = add_constant(to, TYPE_INT64, 1, &(int64_t){(int64_t)count}, &elements);
  memcpy(elements, numbers, count * sizeof *numbers);
  return added;
}

node* add_node(graph* to, operation op, size_t input_count, size_t output_count) {
  node* added = TAKE(&to->memory, node, 1);
  added->operation = op;
  added->inputs = TAKE(&to->memory, value*, input_count);
  added->outputs = TAKE(&to->memory, value*, output_count);
  added->input_count = input_count;
  added->output_count = output_count;
  *(to->last != NULL ? &to->last->next : &to->first) = added;
  return to->last = added;
}

node* insert_copy(graph* in, node* before, const node* original, value* input, value* output) {
  node* added = TAKE(&in->memory, node, 1);
  *added = *original;
  added->removed = false;
  added->inputs = TAKE(&in->memory, value*, 1);
  added->outputs = TAKE(&in->memory, value*, 1);
  set_input(added, 0, input);
  set_output(added, 0, output);
  added->next = before->next;
  if (in->last == before) in->last = added;
  return before->next = added;
}

static void lose_reader(value* input) {
  if (input == NULL || --input->readers > 0) return;
  if (input->own_data != NULL) {
    deallocate(*input->own_data);
    *input->own_data = NULL;
    input->data = NULL;
  }
  node* producer = input->producer;
  if (producer != NULL && producer->output_count == 1) remove_node(producer);
}

void remove_node(node* each) {
  each->removed = true;
  for (size_t i = 0; i < each->input_count; i++) set_input(each, i, NULL);
}

void set_input(node* reader, size_t index, value* input) {
  value* replaced = reader->inputs[index];
  if (input != NULL) input->readers++;
  reader->inputs[index] = input;
  lose_reader(replaced);
}

void set_output(node* producer, size_t index, value* output) {
  producer->outputs[index] = output;
  output->producer = producer;
}

void rewrite_node(graph* in, node* reader, operation op, size_t input_count, value* const* inputs) {
  value** replaced = reader->inputs;
  const size_t replaced_count = reader->input_count;
  reader->operation = op;
  reader->inputs = TAKE(&in->memory, value*, input_count);
  reader->input_count = input_count;
  for (size_t i = 0; i < input_count; i++) set_input(reader, i, inputs[i]);
  for (size_t i = 0; i < replaced_count; i++) lose_reader(replaced[i]);
}

void absorb(node* reader, node* producer) {
  const node replaced = *reader;
  producer->outputs[0]->producer = NULL;
  *reader = *producer;
  reader->next = replaced.next;
  set_output(reader, 0, replaced.outputs[0]);
  producer->removed = true;
  for (size_t i = 0; i < replaced.input_count; i++) lose_reader(replaced.inputs[i]);
}

node* any_sole_producer(const value* input) {
  node* producer = input->readers == 1 ? input->producer : NULL;
  return producer != NULL && producer->output_count == 1 ? producer : NULL;
}

node* producer_of(const value* input, operation op) {
  node* producer = input != NULL ? input->producer : NULL;
  return producer != NULL && producer->operation == op ? producer : NULL;
}

node* sole_producer(const value* input, operation op) {
  node* producer = producer_of(input, op);
  return producer != NULL && input->readers == 1 ? producer : NULL;
}

int64_t element_count(const value* of) {
  int64_t count = of->rank > 0 || of->is_constant ? 1 : UNKNOWN_SIZE;
  for (size_t i = 0; i < of->rank; i++) {
    if (of->sizes[i] < 0 || __builtin_mul_overflow(count, of->sizes[i], &count)) {
      return UNKNOWN_SIZE;
    }
  }
  return count;
}

size_t element_bytes(element_type type) {
  if (type == TYPE_INT8 || type == TYPE_UINT8 || type == TYPE_BOOL) return 1;
  return type == TYPE_FLOAT || type == TYPE_SUMS ? sizeof(float) : sizeof(int64_t);
}

size_t given_element_bytes(element_type type) {
  return type == TYPE_INT32 ? sizeof(int32_t) : element_bytes(type);
}

bool is_integer(const value* candidate) {
  return candidate->type == TYPE_INT64 || candidate->type == TYPE_INT32;
}

bool is_bytes(const value* candidate) {
  return candidate->type == TYPE_INT8 || candidate->type == TYPE_UINT8;
}

bool is_scalar_beside(const value* candidate, const value* beside, float* number) {
  if (!candidate->is_constant || candidate->type != TYPE_FLOAT || element_count(candidate) != 1 ||
      candidate->rank > beside->least_rank) {
    return false;
  }
  *number = *(const float*)candidate->data;
  return true;
}

float* writable_input(graph* in, node* reader, size_t index) {
  const value* present = reader->inputs[index];
  if (present->readers == 1 && present->own_data != NULL) return *present->own_data;
  void* elements;
  value* copy = add_constant(in, present->type, present->rank, present->sizes, &elements);
  memcpy(elements, present->data, bytes_of(present));
  set_input(reader, index, copy);
  return elements;
}

void release_input(node* reader, size_t index) { lose_reader(reader->inputs[index]); }

void keep_constants(graph* in) {
  for (value* each = in->newest_value; each != NULL; each = each->older) {
    if (!each->is_constant || each->own_data != NULL) continue;
    const void* lent = each->data;
    each->data = NULL;
    if (each->readers == 0) continue;
    void* own = give_own_data(in, each);
    if (bytes_of(each) > 0) memcpy(own, lent, bytes_of(each));
  }
}
