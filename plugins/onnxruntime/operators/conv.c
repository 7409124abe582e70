// Conv and ConvTranspose.
#include <string.h>

#include "graph/chain.h"
#include "operators/operators.h"

static void read_output_padding(reader* from, node* added) {
  const sliding* slide = &added->conv.sliding;
  REQUIRE(slide->auto_pad == PADS_GIVEN, "it is transposed, and has an auto_pad");
  const value* list = integers_attribute(from, "output_padding");
  if (list == NULL) return;
  REQUIRE(element_count(list) == (int64_t)slide->axes, "its output_padding has another length");
  const size_t strides[] = {slide->window.stride_height, slide->window.stride_width};
  for (size_t i = 0; i < slide->axes; i++) {
    const size_t axis = 2 - slide->axes + i;
    added->conv.output_pads[axis] = (size_t)((const int64_t*)list->data)[i];
    REQUIRE(added->conv.output_pads[axis] < strides[axis], "its output_padding is out of range");
  }
}

void read_conv(reader* from) {
  value *weights = input_at(from, 1), *bias = input_at(from, 2);
  REQUIRE(weights != NULL && weights->rank > 2 && element_count(weights) > 0,
          "its weights are empty, or of no fixed shape");
  const size_t axes = weights->rank - 2;
  const value* kernel = integers_attribute(from, "kernel_shape");
  REQUIRE(kernel == NULL || (element_count(kernel) == (int64_t)axes &&
                             memcmp(kernel->data, weights->sizes + 2, axes * sizeof(int64_t)) == 0),
          "its kernel_shape is not that of its weights");
  const int64_t groups = integer_attribute(from, "group", 1);
  REQUIRE(groups > 0 && weights->sizes[0] % groups == 0, "its groups do not divide its weights");
  const int64_t channels = from->variant ? weights->sizes[1] * groups : weights->sizes[0];
  REQUIRE(bias == NULL || !bias->is_constant || element_count(bias) == channels,
          "its bias does not fit its weights");

  node* added = ADD_NODE(from, OP_CONV, input_at(from, 0), weights, bias, NULL);
  added->outputs[0]->least_rank = weights->rank;
  added->conv.sliding = read_sliding(from, axes, weights->sizes + 2);
  added->conv.groups = (size_t)groups;
  added->conv.transposed = from->variant;
  if (added->conv.transposed) read_output_padding(from, added);
}

// All but the weights and the bias.
static kiln_f32_conv_desc describe(const node* conv, size_t height, size_t width,
                                   const chain* activations) {
  const int64_t* sizes = conv->inputs[LAYER_WEIGHTS]->sizes;
  const size_t rows = (size_t)sizes[0], columns = (size_t)sizes[1] * conv->conv.groups;
  return (kiln_f32_conv_desc){.size = sizeof(kiln_f32_conv_desc),
                              .layout = conv->conv.is_planar ? KILN_NCHW : KILN_NHWC,
                              .height = height,
                              .width = width,
                              .input_channels = conv->conv.transposed ? rows : columns,
                              .output_channels = conv->conv.transposed ? columns : rows,
                              .groups = conv->conv.groups,
                              .window = window_for(&conv->conv.sliding, height, width),
                              .transposed = conv->conv.transposed,
                              .output_pad_bottom = conv->conv.output_pads[0],
                              .output_pad_right = conv->conv.output_pads[1],
                              .activations = activations_of(activations),
                              .residual_last = conv->residual_last};
}

static void destroy_conv(void* conv) { kiln_f32_conv_destroy(conv); }

static kiln_f32_conv* create(pool* owner, const node* conv, kiln_f32_conv_desc desc,
                             const options* chosen) {
  const value* bias = conv->inputs[LAYER_BIAS];
  desc.bias = bias != NULL ? bias->data : NULL;
  kiln_f32_conv** created = (void*)pool_hold(owner, destroy_conv);
  const kiln_mixed mixed = {sizeof mixed, chosen->precision};
  check_kiln(kiln_f32_conv_create_mixed(NULL, &desc, &mixed, created));
  return *created;
}

// Another layer that has packed the same weights for the same work, as the heads of a detector do.
static const kiln_f32_conv* twin_of(const graph* in, const node* conv) {
  FOR_EACH_NODE(other, in) {
    if (other->operation == OP_CONV && other->conv.packed != NULL &&
        other->inputs[LAYER_WEIGHTS] == conv->inputs[LAYER_WEIGHTS] &&
        other->conv.groups == conv->conv.groups && !other->conv.transposed &&
        !conv->conv.transposed &&
        memcmp(&other->conv.sliding.window, &conv->conv.sliding.window, sizeof(kiln_window)) == 0) {
      return other->conv.packed;
    }
  }
  return NULL;
}

// Packs once, for the first size that is seen. The operator then serves every size.
static void pack(graph* in, node* conv, const options* chosen, size_t height, size_t width) {
  kiln_f32_conv_desc desc = describe(conv, height, width, &conv->activations);
  desc.weights_of = twin_of(in, conv);
  if (desc.weights_of == NULL && !chosen->winograd) desc.algorithm = KILN_CONV_DIRECT;
  if (conv->product != NULL) {
    pack_byte_conv(in, conv, &desc);
  } else {
    if (desc.weights_of == NULL) desc.weights = conv->inputs[LAYER_WEIGHTS]->data;
    conv->conv.packed = create(&in->memory, conv, desc, chosen);
  }
  conv->conv.packed_window = desc.window;
  release_input(conv, LAYER_WEIGHTS);
}

void pack_conv(graph* in, node* each, const options* chosen) {
  const value* input = each->inputs[LAYER_INPUT];
  const size_t axes = each->conv.sliding.axes;
  if (input->rank != 2 + axes) return;
  const int64_t height = axes == 2 ? input->sizes[2] : 1, width = input->sizes[1 + axes];
  if (height > 0 && width > 0) pack(in, each, chosen, (size_t)height, (size_t)width);
}

static kiln_f32_conv_args arguments(const step* self, const run_state* state) {
  return CONV_ARGUMENTS(kiln_f32_conv_args, self, state);
}

static kiln_status run_packed(const step* self, const run_state* state) {
  const kiln_f32_conv_args args = arguments(self, state);
  return kiln_f32_conv_chain_run(self->convs, &args);
}

// Weights that come with each run are packed for that run.
static kiln_status run_unpacked(const step* self, const run_state* state) {
  kiln_f32_conv_args args = arguments(self, state);
  args.workspace = NULL;
  args.workspace_size = 0;
  kiln_f32_conv_desc desc = describe(self->node, args.height, args.width, &self->activations);
  desc.weights = address_of(state, &self->inputs[LAYER_WEIGHTS]);
  desc.bias = address_of(state, &self->inputs[LAYER_BIAS]);
  desc.algorithm = KILN_CONV_DIRECT;
  kiln_f32_conv* conv;
  kiln_status status = kiln_f32_conv_create(NULL, &desc, &conv);
  if (status != KILN_OK) return status;
  status = kiln_f32_conv_run(conv, &args);
  kiln_f32_conv_destroy(conv);
  return status;
}

static size_t output_size(const kiln_f32_conv_desc* desc, size_t size, size_t kernel, size_t stride,
                          size_t dilation, size_t pads, size_t output_pad) {
  const size_t extent = (kernel - 1) * dilation + 1;
  const size_t reach = desc->transposed ? (size - 1) * stride + extent + output_pad : size + pads;
  REQUIRE(size > 0 && (desc->transposed ? reach > pads : reach >= extent),
          "an input of %zu by %zu is too small for the kernel and its padding", desc->height,
          desc->width);
  return desc->transposed ? reach - pads : (reach - extent) / stride + 1;
}

static images output_of(const kiln_f32_conv_desc* desc, images input) {
  REQUIRE(input.channels == desc->input_channels,
          "the input has %zu channels, but the weights take %zu", input.channels,
          desc->input_channels);
  const kiln_window* w = &desc->window;
  return (images){
      input.batch, desc->output_channels,
      output_size(desc, input.height, w->kernel_height, w->stride_height, w->dilation_height,
                  w->pad_top + w->pad_bottom, desc->output_pad_bottom),
      output_size(desc, input.width, w->kernel_width, w->stride_width, w->dilation_width,
                  w->pad_left + w->pad_right, desc->output_pad_right)};
}

static void give_weights(planner* planning, step* added, size_t output_channels) {
  const value* declared = planning->node->inputs[LAYER_WEIGHTS];
  const tensor weights = input_in_layout(planning, LAYER_WEIGHTS, dense_layout());
  const tensor bias = input_in_layout(planning, LAYER_BIAS, dense_layout());
  bool fits = weights.rank == declared->rank &&
              (bias.storage == NULL || count_of(&bias) == output_channels);
  for (size_t i = 0; fits && i < weights.rank; i++) {
    fits = (int64_t)weights.sizes[i] == declared->sizes[i];
  }
  REQUIRE(fits, "the weights, of shape %s, or the bias are not as the model states",
          text_of(&weights).text);
  added->run = run_unpacked;
  added->inputs[LAYER_WEIGHTS] = weights;
  added->inputs[LAYER_BIAS] = bias;
}

// Whether Kiln would run a convolution and the next in strips. If not, the tensor between them is
// better off in the arena, whose memory is reused.
static bool strips_pay(const planner* planning, const step* before, const kiln_f32_conv* first,
                       const kiln_f32_conv* second) {
  const tensor* input = &planning->values[before->node->inputs[LAYER_INPUT]->index].tensor;
  const images sizes = images_of(input, input->rank - 2);
  const kiln_f32_conv_args args = {.size = sizeof args,
                                   .batch = sizes.batch,
                                   .height = sizes.height,
                                   .width = sizes.width,
                                   .threads = planning->sizing.threads};
  size_t bytes;
  check_kiln(kiln_f32_conv_chain_workspace_size((const kiln_f32_conv*[]){first, second, NULL},
                                                &args, &bytes));
  return bytes < count_of(&before->output) * sizeof(float);
}

// If the step before is a convolution whose output only this one reads, the two may become a chain.
static void join_chain(planner* planning, step* added) {
  const value* between = planning->node->inputs[LAYER_INPUT];
  const step* before = latest_step(planning);
  if (before == NULL || before->run != run_packed || before->node != between->producer ||
      between->readers != 1 || before->inputs[LAYER_RESIDUAL].storage != NULL) {
    return;
  }
  size_t count = 1;
  while (before->convs[count] != NULL) count++;
  if (count == KILN_MAX_CHAIN ||
      !strips_pay(planning, before, before->convs[count - 1], added->convs[0])) {
    return;
  }
  added->convs[count] = added->convs[0];
  for (size_t i = 0; i < count; i++) added->convs[i] = before->convs[i];
  added->inputs[LAYER_INPUT] = before->inputs[LAYER_INPUT];
  withdraw_latest_step(planning);
}

// This size may need other padding, or other activations, over the same packed weights.
static void give_operator(planner* planning, step* added, kiln_f32_conv_desc desc) {
  node* conv = planning->node;
  added->run = run_packed;
  added->convs[0] = conv->conv.packed;
  if (added->activations.count != conv->activations.count ||
      memcmp(&desc.window, &conv->conv.packed_window, sizeof desc.window) != 0) {
    desc.weights_of = conv->conv.packed;
    desc.activations = activations_of(&added->activations);
    added->convs[0] = create(&planning->plan->memory, conv, desc, planning->options);
  }
  join_chain(planning, added);
  const kiln_f32_conv_args args = arguments(added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_f32_conv_chain_workspace_size(added->convs, &args, &bytes));
  need_workspace(planning, bytes);
}

void lower_conv(planner* planning, node* each) {
  const size_t axes = each->conv.sliding.axes;
  const tensor given = input_tensor(planning, LAYER_INPUT);
  const images sizes = images_of(&given, axes);
  const kiln_f32_conv_desc desc = describe(each, sizes.height, sizes.width, &each->activations);
  const tensor shape = image_shape(output_of(&desc, sizes), axes);
  const layout order = each->conv.is_planar ? dense_layout() : channels_last_layout(shape.rank);
  const tensor input = input_in_layout(planning, LAYER_INPUT, order);
  const layer_ending ending = begin_layer(planning, &shape, order);
  step added = {.inputs = {[LAYER_INPUT] = input, [LAYER_RESIDUAL] = ending.residual},
                .output = ending.output,
                .activations = ending.activations,
                .convs = {NULL}};
  if (has_constant_weights(each) && each->conv.packed == NULL && each->conv.packed_bytes == NULL) {
    pack(planning->graph, each, planning->options, desc.height, desc.width);
  }
  if (each->product != NULL) {
    give_byte_conv(planning, &added, &desc, ending.adds_apart);
  } else if (has_constant_weights(each)) {
    give_operator(planning, &added, desc);
  } else {
    give_weights(planning, &added, desc.output_channels);
  }
  emit(planning, added);
  finish_layer(planning, &ending);
}
