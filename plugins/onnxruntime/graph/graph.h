// The plug-in's own form of a graph, which the passes rewrite. It knows no sizes but those that the
// model states: they come with each run (plan/plan.h).
#ifndef KILN_ORT_GRAPH_GRAPH_H
#define KILN_ORT_GRAPH_GRAPH_H

#include <kiln/conv.h>
#include <kiln/i8_conv.h>
#include <kiln/i8_linear.h>
#include <kiln/linear.h>
#include <kiln/pool2d.h>
#include <kiln/quantised_linear.h>
#include <kiln/reduce.h>
#include <kiln/resize.h>
#include <stdatomic.h>

#include "support/failure.h"
#include "support/pool.h"

typedef enum {
  TYPE_FLOAT,
  TYPE_INT8,  // these two are "bytes"
  TYPE_UINT8,
  TYPE_SUMS,   // the int32 that ConvInteger and MatMulInteger give, which only ONNX Runtime reads
  TYPE_INT64,  // these two are "integers": shapes and constants, held as int64_t
  TYPE_INT32,
  TYPE_BOOL,  // masks, which only ONNX Runtime makes
  TYPE_OTHER
} element_type;

enum { UNKNOWN_SIZE = -1 };

typedef struct node node;

typedef struct value {
  const char* name;
  size_t index;  // counts the graph's values from 0
  element_type type;
  size_t rank;  // 0 also stands for unknown, as it does in ONNX Runtime
  int64_t sizes[KILN_MAX_RANK];
  size_t least_rank;  // what is certain of an unknown rank

  bool is_constant;
  const void* data;         // a constant's elements; NULL once nothing reads them
  void** own_data;          // holds `data` if that is the graph's own, and not ONNX Runtime's
  const void* initializer;  // where ONNX Runtime had the elements while it compiled

  node* producer;
  size_t readers;   // the inputs of nodes, and the outputs of the graph, that are this value
  bool is_setting;  // its elements decide a plan, as those of Reshape's second input do
  struct value* older;
} value;

// What a node computes. Several of ONNX's operators may come to one of these.
typedef enum {
  OP_ACTIVATE,
  OP_ATTENTION,
  OP_BATCH_NORM,
  OP_BINARY,
  OP_CAST,
  OP_CONCAT,
  OP_CONV,
  OP_DEQUANTISE,
  OP_EXPAND,
  OP_FLATTEN,
  OP_GATHER,
  OP_GROUP_NORM,
  OP_GROUP_QUERY_ATTENTION,
  OP_LAYER_NORM,
  OP_LOOKUP,
  OP_MATMUL,
  OP_MULTI_HEAD_ATTENTION,
  OP_PAD,
  OP_POOL,
  OP_QUANTISE,
  OP_QUANTISED_LINEAR,
  OP_REDUCE,
  OP_RESHAPE,
  OP_RESIZE,
  OP_ROTARY,
  OP_SHAPE,
  OP_SLICE,
  OP_SOFTMAX,
  OP_SPELLED_ATTENTION,
  OP_SPLIT,
  OP_SQUEEZE,
  OP_TRANSPOSE,
  OP_UNMADE,  // its outputs never exist: only the import of their readers looks at it
  OP_UNSQUEEZE,
  OP_WHERE
} operation;

// The inputs of OP_CONV and OP_MATMUL, which are the layers, and the first of OP_QUANTISED_LINEAR.
enum { LAYER_INPUT, LAYER_WEIGHTS, LAYER_BIAS, LAYER_RESIDUAL, LAYER_INPUT_COUNT };

// The inputs of OP_SPELLED_ATTENTION. Its key is transposed.
enum {
  SPELLED_QUERY,
  SPELLED_KEY,
  SPELLED_VALUE,
  SPELLED_BOOLEAN_MASK,
  SPELLED_ADDITIVE_MASK,
  SPELLED_INPUT_COUNT
};

// Of OP_ROTARY and the kinds of attention, each of which has only some.
typedef struct {
  size_t heads, key_heads, rotary_size;
  int64_t keys_before, keys_after;  // that a query sees around its own position; -1 is all
  float scale, softcap, masked_score;
  bool turns, interleaved, is_microsofts;
  bool pads_mask;     // keys beyond the end of the mask are masked
  bool inverts_mask;  // true hides a key
} attention_settings;

typedef struct {
  size_t count;
  kiln_activation steps[KILN_MAX_ACTIVATIONS];
} chain;

typedef enum { PADS_GIVEN, PADS_SAME_UPPER, PADS_SAME_LOWER, PADS_NONE } auto_pad;

typedef struct {
  size_t axes;  // 1 or 2. One axis is the width, under a height of 1.
  kiln_window window;
  auto_pad auto_pad;
} sliding;

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP } pad_mode;

// The steps of a dynamically quantised product: see operators/dynamic_quantise.c.
typedef enum { UNMADE_BYTES, UNMADE_SUMS, UNMADE_FLOATS, UNMADE_SCALES } unmade_part;

// A scale and a zero point for each place along a node's `axis`, or one pair for the whole tensor.
typedef struct {
  kiln_type type;
  size_t channels;
  float* scales;
  int32_t* zero_points;
} quantiser;

typedef struct {
  uint8_t bytes[256];
} byte_map;

typedef struct {
  _Atomic uint64_t runs, nanoseconds;
} stopwatch;

struct node {
  operation operation;
  const char *op_type, *name;  // as in the model
  size_t input_count, output_count;
  value **inputs, **outputs;  // an input that was left out is NULL
  bool removed;
  node* next;

  chain activations;   // applied to the result; for OP_ACTIVATE they are all that it does
  bool residual_last;  // a layer's residual is added after them
  int64_t axis;
  float epsilon;
  // For a node that computes on bytes: what they stand for. On a layer this describes the addition
  // of its residual, and `product` the rest.
  struct {
    kiln_quantisation inputs[2], output;
    kiln_i8_clamp clamp;  // of a binary operator's output
  } quantised;
  kiln_i8_product* product;
  union {
    kiln_binary_op binary;
    struct {
      sliding sliding;
      size_t groups, output_pads[2];
      bool transposed, is_planar;
      kiln_f32_conv* packed;
      kiln_i8_conv* packed_bytes;
      kiln_window packed_window;
    } conv;
    struct {
      bool transpose_a, transpose_b, takes_only_matrices;
      kiln_f32_linear* packed;
      kiln_i8_linear* packed_bytes;
    } matmul;
    struct {
      kiln_f32_quantised_linear_desc form;  // without its arrays and activations
      kiln_f32_quantised_linear* packed;
    } quantised_linear;
    struct {
      sliding sliding;
      kiln_pooling pooling;
      bool ceil_mode, count_include_pad;
    } pool;
    struct {
      kiln_reduction reduction;
      bool keep_axes, none_is_identity, over_pixels;
    } reduce;
    struct {
      kiln_resize_mode mode;
      kiln_resize_coordinates coordinates;
      kiln_resize_rounding rounding;
      bool before_opset_11;
    } resize;
    struct {
      bool rms, one_axis;  // otherwise it runs from `axis` to the last one
    } layer_norm;
    attention_settings attention;
    quantiser quantiser;          // of OP_QUANTISE and OP_DEQUANTISE
    byte_map* map;                // of OP_LOOKUP
    size_t groups;                // of OP_GROUP_NORM; 0 is one for each channel
    unmade_part unmade;           // of OP_UNMADE
    pad_mode pad_mode;            // of OP_PAD
    bool softmax_flattens;        // as before opset 13: it runs from `axis` to the last one
    bool allow_zero;              // of OP_RESHAPE
    bool last_part_may_be_short;  // of OP_SPLIT
    int64_t end_axis;             // of OP_SHAPE
  };

  stopwatch own_time, copy_time;
};

typedef struct {
  pool memory;
  node *first, *last;  // producers come before their readers
  value* newest_value;
  size_t value_count;
  size_t input_count, output_count;
  value **inputs, **outputs;  // in the order of ONNX Runtime's call
} graph;

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name to declare
#define FOR_EACH_NODE(each, graph)                           \
  for (node* each = (graph)->first; each; each = each->next) \
    if (!each->removed)
// NOLINTEND(bugprone-macro-parentheses)

value* add_value(graph* to, element_type type);

// Its elements are zero, for the caller to write through *elements.
value* add_constant(graph* to, element_type type, size_t rank, const int64_t* sizes,
                    void** elements);
value* add_float(graph* to, float number);
value* add_integers(graph* to, const int64_t* numbers, size_t count);

// Appends a node whose inputs and outputs are still NULL.
node* add_node(graph* to, operation op, size_t input_count, size_t output_count);

// Adds a copy of a node with one input and one output, right after `before`.
node* insert_copy(graph* in, node* before, const node* original, value* input, value* output);

void copy_shape(value* to, const value* from);
value* add_value_like(graph* to, const value* shape, element_type type);

// These keep `readers` right, and remove the nodes that nothing reads any longer.
void set_input(node* reader, size_t index, value* input);
void set_output(node* producer, size_t index, value* output);
void remove_node(node* each);

// Makes `reader` another operation. `inputs` may be its present ones.
void rewrite_node(graph* in, node* reader, operation op, size_t input_count, value* const* inputs);

// Moves `producer`, which only `reader` reads, into the place of `reader`, and gives it that
// output.
void absorb(node* reader, node* producer);

// The node that makes `input`, if it is of that operation and, for sole_producer(), has no other
// reader. Otherwise NULL. any_sole_producer() takes any operation that has one output.
node* any_sole_producer(const value* input);
node* producer_of(const value* input, operation op);
node* sole_producer(const value* input, operation op);

// The number of elements, or UNKNOWN_SIZE.
int64_t element_count(const value* of);
size_t element_bytes(element_type type);
size_t given_element_bytes(element_type type);  // as ONNX Runtime holds it
bool is_integer(const value* candidate);
bool is_bytes(const value* candidate);

// Whether `candidate` is one constant float, which cannot broadcast `beside` to a higher rank.
bool is_scalar_beside(const value* candidate, const value* beside, float* number);

// The elements of a constant input, in a form that this node alone reads and may change.
float* writable_input(graph* in, node* reader, size_t index);

// Says that the elements of this input have been packed, and can go if nothing else reads them.
void release_input(node* reader, size_t index);

// Copies the constants that are still ONNX Runtime's, which lends them only while it compiles.
void keep_constants(graph* in);

#endif  // KILN_ORT_GRAPH_GRAPH_H
