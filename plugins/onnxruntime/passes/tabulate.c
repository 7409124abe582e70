#include "passes/tabulate.h"

#include "graph/chain.h"
#include "graph/quantised.h"

// The search ends after so many nodes, since paths that part and meet again are walked twice.
enum { BYTES = 256, MOST_NODES = 64 };

// What a value is for each byte of the source. Bytes are held as the numbers that they are.
typedef struct {
  float at[BYTES];
} column;

typedef struct {
  const kiln_table* scalar;
  const value* source;
  size_t nodes_left;
} search;

static float number_of(uint8_t byte, const value* typed) {
  return typed->type == TYPE_INT8 ? (float)(int8_t)byte : (float)byte;
}

static uint8_t byte_of(float number) { return (uint8_t)(int)number; }

static bool evaluate(search* within, const value* wanted, column* result);

static bool evaluate_binary(search* within, const node* each, column* result) {
  column other;
  if (!evaluate(within, each->inputs[1], &other)) return false;
  const kiln_shape shape = {1, &(size_t){BYTES}};
  check_kiln(kiln_f32_broadcast(within->scalar,
                                &(kiln_f32_broadcast_args){.size = sizeof(kiln_f32_broadcast_args),
                                                           .op = each->binary,
                                                           .a = result->at,
                                                           .b = other.at,
                                                           .a_shape = shape,
                                                           .b_shape = shape,
                                                           .output = result->at}));
  return true;
}

// Turns the column of the node's first input into that of its output.
static bool apply(search* within, const node* each, column* result) {
  switch (each->operation) {
    case OP_ACTIVATE:
      check_kiln(kiln_f32_activate(
          within->scalar,
          &(kiln_f32_activate_args){.size = sizeof(kiln_f32_activate_args),
                                    .activations = activations_of(&each->activations),
                                    .rows = 1,
                                    .length = BYTES,
                                    .input = result->at,
                                    .output = result->at}));
      return true;
    case OP_BINARY:
      return !is_bytes(each->inputs[0]) && evaluate_binary(within, each, result);
    case OP_DEQUANTISE:
      for (float* x = result->at; x < result->at + BYTES; x++) {
        *x = (*x - (float)each->quantiser.zero_points[0]) * each->quantiser.scales[0];
      }
      return each->quantiser.channels == 1;
    case OP_LOOKUP:
      for (float* x = result->at; x < result->at + BYTES; x++) {
        *x = number_of(each->map->bytes[byte_of(*x)], each->outputs[0]);
      }
      return true;
    default:
      return false;
  }
}

static bool is_elementwise(const node* each) {
  return each != NULL && (each->operation == OP_ACTIVATE || each->operation == OP_BINARY ||
                          each->operation == OP_DEQUANTISE || each->operation == OP_LOOKUP);
}

static bool evaluate(search* within, const value* wanted, column* result) {
  if (wanted == within->source) {
    for (size_t byte = 0; byte < BYTES; byte++) result->at[byte] = number_of((uint8_t)byte, wanted);
    return true;
  }
  if (wanted->is_constant) {
    if (element_count(wanted) != 1 || wanted->rank > within->source->least_rank) return false;
    const float number =
        wanted->type == TYPE_FLOAT ? *(const float*)wanted->data : (float)element_at(wanted, 0);
    for (size_t byte = 0; byte < BYTES; byte++) result->at[byte] = number;
    return true;
  }
  const node* producer = wanted->producer;
  if (!is_elementwise(producer) || within->nodes_left == 0) return false;
  within->nodes_left--;
  return evaluate(within, producer->inputs[0], result) && apply(within, producer, result);
}

static bool is_fixed(const value* candidate) {
  const node* dequantiser = producer_of(candidate, OP_DEQUANTISE);
  return (dequantiser != NULL ? dequantiser->inputs[0] : candidate)->is_constant;
}

// The nearest bytes that `of` is computed from, or NULL.
static value* bytes_behind(const value* of) {
  for (size_t steps = 0; steps < MOST_NODES && is_elementwise(of->producer); steps++) {
    const node* producer = of->producer;
    value* input =
        producer->inputs[producer->operation == OP_BINARY && is_fixed(producer->inputs[0])];
    if (is_bytes(input)) return input;
    of = input;
  }
  return NULL;
}

static void join_lookups(node* each) {
  for (node* before; (before = sole_producer(each->inputs[0], OP_LOOKUP)) != NULL;) {
    const byte_map second = *each->map;
    for (size_t byte = 0; byte < BYTES; byte++) {
      each->map->bytes[byte] = second.bytes[before->map->bytes[byte]];
    }
    set_input(each, 0, before->inputs[0]);
  }
}

bool tabulate(graph* region, const kiln_table* scalar, node* quantising) {
  column floats;
  value* source = bytes_behind(quantising->inputs[0]);
  // In x * sigmoid(x) the nearest bytes may be the sigmoid's, which do not decide x.
  while (source != NULL &&
         !evaluate(&(search){scalar, source, MOST_NODES}, quantising->inputs[0], &floats)) {
    source = producer_of(source, OP_LOOKUP) != NULL ? bytes_behind(source) : NULL;
  }
  if (source == NULL) return false;

  const quantiser own = quantising->quantiser;
  quantising->map = TAKE(&region->memory, byte_map, 1);
  check_kiln(kiln_quantise(scalar, &(kiln_quantise_args){.size = sizeof(kiln_quantise_args),
                                                         .type = own.type,
                                                         .outer = 1,
                                                         .channels = 1,
                                                         .inner = BYTES,
                                                         .input = floats.at,
                                                         .scale = own.scales,
                                                         .zero_point = own.zero_points,
                                                         .output = quantising->map->bytes}));
  rewrite_node(region, quantising, OP_LOOKUP, 1, &source);
  quantising->op_type = "lookup";
  join_lookups(quantising);
  return true;
}
