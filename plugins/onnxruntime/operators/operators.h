// ONNX's operators. Each has a reader, which turns the model's node into the graph's, and each
// operation has a lowering, which turns that into steps once the shapes are known.
#ifndef KILN_ORT_OPERATORS_OPERATORS_H
#define KILN_ORT_OPERATORS_OPERATORS_H

#include "graph/import.h"
#include "plan/planner.h"

extern const onnx_operator onnx_operators[];
void lower_node(planner* planning, node* each);

// elementwise.c
value* add_activation(reader* from, value* input, kiln_activation function);
void read_unary(reader* from);
void read_relu(reader* from);
void read_negation(reader* from);
void read_reciprocal(reader* from);
void read_clip(reader* from);
void read_binary(reader* from);
void lower_activate(planner* planning, node* each);
void lower_lookup(planner* planning, node* each);
void lower_binary(planner* planning, node* each);
void emit_binary(planner* planning, kiln_binary_op op, tensor a, tensor b, chain activations);
void emit_binary_to(planner* planning, kiln_binary_op op, tensor a, tensor b, chain activations,
                    tensor output);

// where.c
void read_where(reader* from);
void lower_where(planner* planning, node* each);

// attention/
void read_attention(reader* from);
void read_group_query_attention(reader* from);
void read_multi_head_attention(reader* from);
void read_rotary(reader* from);
void lower_attention(planner* planning, node* each);
void lower_group_query_attention(planner* planning, node* each);
void lower_multi_head_attention(planner* planning, node* each);
void lower_spelled_attention(planner* planning, node* each);
void lower_rotary(planner* planning, node* each);

// conv.c
void read_conv(reader* from);
void lower_conv(planner* planning, node* each);
// Packs the weights now if the model states the size of the image, and else leaves it to a plan.
void pack_conv(graph* in, node* each, const options* chosen);

// matmul.c
void read_matmul(reader* from);
void read_gemm(reader* from);
void read_fused_matmul(reader* from);
void lower_matmul(planner* planning, node* each);
void pack_matmul(graph* in, node* each, const options* chosen);

// half_weights.c: moves a layer's weights from `desc` to `mixed`, as a copy in 16 bits for the
// caller to deallocate, if that changes none of them and saves time.
void narrow_weights(kiln_f32_linear_desc* desc, kiln_mixed* mixed);

// layer.c: what those two share
bool is_layer(const node* candidate);
bool has_constant_weights(const node* candidate);

// A layer's weights as [groups][before][channels of a group][after], where the first and third
// together count its output channels.
typedef struct {
  size_t groups, before, channels, after;
} weight_order;
weight_order order_of(const node* layer);
size_t channels_of(const node* layer);

// The sizes of a fully connected layer's output. Fails if the input does not fit its weights.
tensor linear_shape(tensor input, size_t input_channels, size_t output_channels);

// A layer takes its residual along only if their sizes are the same. Otherwise it fills a
// temporary tensor, and finish_layer() adds the two with broadcasting.
typedef struct {
  tensor output, residual;
  chain activations;
  bool adds_apart;
} layer_ending;
layer_ending begin_layer(planner* planning, const tensor* shape, layout order);
void finish_layer(planner* planning, const layer_ending* ending);

// The elements from row to row of a layer's tensor, whose channels are `axis`. It is 0, which
// Kiln reads as dense, for a tensor that is absent or NCHW.
size_t layer_stride(const tensor* of, int64_t axis);

// A step's tensors as Kiln's arguments, whose fields have the same names for floats and for bytes.
#define CONV_ARGUMENTS(type, self, state)                                                       \
  (type) {                                                                                      \
    .size = sizeof(type), .batch = (self)->inputs[0].sizes[0],                                  \
    .height = (self)->inputs[0].rank == 4 ? (self)->inputs[0].sizes[2] : 1,                     \
    .width = (self)->inputs[0].sizes[(self)->inputs[0].rank - 1], LAYER_ADDRESSES(self, state), \
    .input_channel_stride = layer_stride(&(self)->inputs[LAYER_INPUT], 1),                      \
    .residual_channel_stride = layer_stride(&(self)->inputs[LAYER_RESIDUAL], 1),                \
    .output_channel_stride = layer_stride(&(self)->output, 1), .workspace = (state)->arena,     \
    .workspace_size = (state)->workspace_bytes                                                  \
  }
#define LINEAR_ARGUMENTS(type, self, state)                                                       \
  (type) {                                                                                        \
    .size = sizeof(type),                                                                         \
    .rows = span_of(&(self)->output, dense_layout(), 0, (self)->output.rank - 1),                 \
    LAYER_ADDRESSES(self, state), .input_stride = layer_stride(&(self)->inputs[LAYER_INPUT], -1), \
    .residual_stride = layer_stride(&(self)->inputs[LAYER_RESIDUAL], -1),                         \
    .output_stride = layer_stride(&(self)->output, -1)                                            \
  }
#define LAYER_ADDRESSES(self, state)                              \
  .input = address_of(state, &(self)->inputs[LAYER_INPUT]),       \
  .residual = address_of(state, &(self)->inputs[LAYER_RESIDUAL]), \
  .output = address_of(state, &(self)->output), .threads = (state)->threads

// byte_conv.c and byte_matmul.c: the same layers, once they have a `product`
void pack_byte_conv(graph* in, node* conv, const kiln_f32_conv_desc* geometry);
void give_byte_conv(planner* planning, step* added, const kiln_f32_conv_desc* geometry,
                    bool adds_apart);
void pack_byte_linear(graph* in, node* layer, const kiln_f32_linear_desc* geometry);
void give_byte_linear(planner* planning, step* added, const kiln_f32_linear_desc* geometry,
                      bool adds_apart);
void emit_byte_matmul(planner* planning, const tensor* shape);

// quantised_linear.c, and the readers that come to it: matmul_nbits.c and dynamic_quantise.c
void pack_quantised_linear(graph* in, node* each);
void lower_quantised_linear(planner* planning, node* each);
void read_matmul_nbits(reader* from);
void read_dynamic_matmul(reader* from);
void read_dynamic_quantise(reader* from);
void read_dynamic_to_float(reader* from);
void read_dynamic_sums(reader* from);
void read_dynamic_cast(reader* from);
void read_dynamic_mul(reader* from);

// sliding.c: what convolution and pooling share
sliding read_sliding(reader* from, size_t axes, const int64_t* kernel_sizes);
typedef struct {
  size_t batch, channels, height, width;
} images;
images images_of(const tensor* of, size_t axes);
tensor image_shape(images sizes, size_t axes);
kiln_window window_for(const sliding* slide, size_t height, size_t width);

// pool.c, resize.c and reduce.c
void read_pool(reader* from);
void lower_pool(planner* planning, node* each);
void read_resize(reader* from);
void lower_resize(planner* planning, node* each);
void read_reduce(reader* from);
void read_global_pool(reader* from);
void read_softmax(reader* from);
void lower_reduce(planner* planning, node* each);
void lower_softmax(planner* planning, node* each);

// normalise.c
void read_batch_norm(reader* from);
void read_group_norm(reader* from);
void read_layer_norm(reader* from);
void add_layer_norm(reader* from, value* input, value* scale, value* bias, float default_epsilon);
void lower_batch_norm(planner* planning, node* each);
void lower_group_norm(planner* planning, node* each);
void lower_layer_norm(planner* planning, node* each);
// From scale, bias, mean and variance: a factor for each channel, and then a term for each.
enum { BATCH_NORM_PARAMETERS = 4 };
void batch_norm_coefficients(const float* const* parameters, float epsilon, size_t channels,
                             float* coefficients);

// fusions.c
void read_skip_layer_norm(reader* from);
void read_bias_gelu(reader* from);
void read_quick_gelu(reader* from);

// reshape.c
void read_reshape(reader* from);
void read_identity(reader* from);
void read_flatten(reader* from);
void read_squeeze(reader* from);
void read_expand(reader* from);
void read_transpose(reader* from);
void lower_reshape(planner* planning, node* each);
void lower_flatten(planner* planning, node* each);
void lower_squeeze(planner* planning, node* each);
void lower_unsqueeze(planner* planning, node* each);
void lower_expand(planner* planning, node* each);
void lower_transpose(planner* planning, node* each);

// slice.c, concat.c and pad.c
void read_slice(reader* from);
void read_split(reader* from);
void read_gather(reader* from);
void lower_slice(planner* planning, node* each);
void lower_split(planner* planning, node* each);
void lower_gather(planner* planning, node* each);
void read_concat(reader* from);
void lower_concat(planner* planning, node* each);
void read_pad(reader* from);
void lower_pad(planner* planning, node* each);

// quantise.c
void read_quantise(reader* from);
void read_dequantise(reader* from);
void lower_quantiser(planner* planning, node* each);
// A scale that is NULL is 1, and a zero point 0. The axis counts only if they are lists.
value* add_quantise(reader* from, value* floats, const value* scale, const value* zero_point,
                    int64_t axis);
value* add_dequantise(reader* from, value* bytes, const value* scale, const value* zero_point,
                      int64_t axis);

// qlinear.c: the operators that hold their own scales
void read_qlinear_layer(reader* from);
void read_integer_layer(reader* from);
void read_integer_to_float(reader* from);
void read_qgemm(reader* from);
void read_qlinear_binary(reader* from);
void read_qlinear_unary(reader* from);
void read_qlinear_pool(reader* from);
void read_qlinear_softmax(reader* from);
void read_qlinear_concat(reader* from);

// integers.c: the arithmetic of shapes, which is done while planning
void read_shape(reader* from);
void read_cast(reader* from);
void ignore_cast_attributes(reader* from);
void lower_shape(planner* planning, node* each);
void lower_cast(planner* planning, node* each);
void lower_integer_binary(planner* planning, node* each);

#endif  // KILN_ORT_OPERATORS_OPERATORS_H
