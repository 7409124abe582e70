#define _POSIX_C_SOURCE 200809L
#include "network.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { CACHE_LINE = 64, MAX_SIZE = 1 << 14, MAX_KERNEL = 15 };

static const char out_of_memory[] = "out of memory";
static const char ends_early[] = "the file ends before its last layer or label";

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static bool within(size_t value, size_t most) { return value >= 1 && value <= most; }
static bool same_shape(shape a, shape b) { return a.side == b.side && a.channels == b.channels; }

static void* allocate_lines(size_t bytes) {
  return aligned_alloc(CACHE_LINE, (bytes / CACHE_LINE + 1) * CACHE_LINE);
}

// Records that a buffer now holds `tensor`, and makes it large enough.
static void hold(network* net, shape* held, size_t buffer, shape tensor) {
  const size_t bytes = tensor.side * tensor.side * tensor.channels * sizeof(float);
  net->buffer_bytes[buffer] = larger(net->buffer_bytes[buffer], bytes);
  held[buffer] = tensor;
}

// A checksum finds damage, but not a wrong exporter: believe no number until it fits the rest.
static const char* find_shapes(layer* step, const shape* held) {
  const layer_record* record = &step->record;
  if (record->kind > LAYER_FULLY_CONNECTED || !within(record->output_channels, MAX_SIZE) ||
      !within(record->groups, MAX_SIZE) || !within(record->kernel, MAX_KERNEL) ||
      record->kernel % 2 == 0 || !within(record->stride, MAX_KERNEL)) {
    return "a layer has an unknown kind or an impossible size";
  }
  if (record->input >= BUFFER_COUNT || record->residual >= BUFFER_COUNT ||
      !within(record->output, BUFFER_COUNT - 1) || record->output == record->input ||
      held[record->input].side == 0) {
    return "a layer names a buffer that it cannot use";
  }
  step->input = held[record->input];
  step->output = (shape){(step->input.side - 1) / record->stride + 1, record->output_channels};
  if (record->kind == LAYER_GLOBAL_POOL) step->output.side = 1;

  const bool pools = record->kind == LAYER_MAX_POOL || record->kind == LAYER_GLOBAL_POOL;
  if ((pools && step->input.channels != step->output.channels) ||
      (record->kind == LAYER_FULLY_CONNECTED &&
       step->input.side * record->kernel * record->groups != 1) ||
      (record->residual && !same_shape(held[record->residual], step->output))) {
    return "a layer's shape does not fit its inputs";
  }
  return NULL;
}

static kiln_f32_conv_args conv_args(const network* net, const layer* step) {
  return (kiln_f32_conv_args){
      .size = sizeof(kiln_f32_conv_args),
      .batch = 1,
      .height = step->input.side,
      .width = step->input.side,
      .input = net->buffers[step->record.input],
      .residual = step->record.residual ? net->buffers[step->record.residual] : NULL,
      .output = net->buffers[step->record.output],
      .workspace = net->workspace,
      .workspace_size = net->workspace_bytes,
      .threads = net->threads};
}

static kiln_window window_of(const layer_record* record) {
  kiln_window window = {0};
  window.kernel_height = window.kernel_width = record->kernel;
  window.stride_height = window.stride_width = record->stride;
  window.pad_top = window.pad_left = window.pad_bottom = window.pad_right = record->kernel / 2;
  return window;
}

static kiln_status create_conv(network* net, layer* step, const float* weights, const float* bias) {
  const layer_record* record = &step->record;
  const kiln_activation clamp = {KILN_CLAMP, record->clamp.min, record->clamp.max};
  const kiln_f32_conv_desc desc = {.size = sizeof desc,
                                   .layout = KILN_NHWC,
                                   .height = step->input.side,
                                   .width = step->input.side,
                                   .input_channels = step->input.channels,
                                   .output_channels = step->output.channels,
                                   .groups = record->groups,
                                   .window = window_of(record),
                                   .weights = weights,
                                   .bias = bias,
                                   .activations = {1, &clamp},
                                   .algorithm = net->algorithm};
  kiln_status status = kiln_f32_conv_create(NULL, &desc, &step->conv);
  if (status != KILN_OK) return status;
  step->plan = kiln_f32_conv_plan(step->conv);

  const kiln_f32_conv_args args = conv_args(net, step);
  size_t bytes = 0;
  status = kiln_f32_conv_workspace_size(step->conv, &args, &bytes);
  net->workspace_bytes = larger(net->workspace_bytes, bytes);
  return status;
}

static kiln_status create_linear(layer* step, const float* weights, const float* bias) {
  const kiln_activation clamp = {KILN_CLAMP, step->record.clamp.min, step->record.clamp.max};
  const kiln_f32_linear_desc desc = {.size = sizeof desc,
                                     .rows = 1,
                                     .input_channels = step->input.channels,
                                     .output_channels = step->output.channels,
                                     .weights = weights,
                                     .bias = bias,
                                     .activations = {1, &clamp}};
  const kiln_status status = kiln_f32_linear_create(NULL, &desc, &step->linear);
  if (status == KILN_OK) step->plan = kiln_f32_linear_plan(step->linear);
  return status;
}

// Kiln copies what it packs, so only one layer's plain weights are in memory at a time.
static const char* load_weights(network* net, layer* step, FILE* file) {
  const layer_record* record = &step->record;
  const size_t filter = step->input.channels / record->groups * record->kernel * record->kernel;
  const size_t filters = step->output.channels;
  float* weights = calloc(filters, (filter + 1) * sizeof(float));
  if (!weights) return out_of_memory;
  const char* problem = ends_early;
  if (fread(weights, (filter + 1) * sizeof(float), filters, file) == filters) {
    const float* bias = weights + filters * filter;
    const double start = seconds_now();
    const kiln_status status = record->kind == LAYER_CONV ? create_conv(net, step, weights, bias)
                                                          : create_linear(step, weights, bias);
    net->create_seconds += seconds_now() - start;
    problem = status == KILN_OK ? NULL : kiln_last_error();
  }
  free(weights);
  return problem;
}

static const char* load_layer(network* net, layer* step, shape* held, FILE* file) {
  if (fread(&step->record, sizeof step->record, 1, file) != 1) return ends_early;
  step->seconds = INFINITY;
  const char* problem = find_shapes(step, held);
  if (problem) return problem;
  hold(net, held, step->record.output, step->output);
  const bool weighted =
      step->record.kind == LAYER_CONV || step->record.kind == LAYER_FULLY_CONNECTED;
  return weighted ? load_weights(net, step, file) : NULL;
}

static const char* load_records(network* net, FILE* file) {
  const network_record* record = &net->record;
  if (fread(&net->record, sizeof *record, 1, file) != 1) return ends_early;
  if (!within(record->side, MAX_SIZE) || !within(record->layer_count, MAX_SIZE) ||
      !within(record->class_count, MAX_SIZE)) {
    return "the network has an impossible size";
  }
  net->layers = calloc(record->layer_count, sizeof(layer));
  net->labels = calloc(record->class_count, LABEL_BYTES);
  if (!net->layers || !net->labels) return out_of_memory;

  shape held[BUFFER_COUNT] = {0};
  hold(net, held, 0, (shape){record->side, 3});
  for (size_t i = 0; i < record->layer_count; i++) {
    const char* problem = load_layer(net, &net->layers[i], held, file);
    if (problem) return problem;
  }
  if (!same_shape(net->layers[record->layer_count - 1].output, (shape){1, record->class_count})) {
    return "the last layer does not give one logit for each class";
  }
  const size_t labels = fread(net->labels, LABEL_BYTES, record->class_count, file);
  return labels == record->class_count ? NULL : ends_early;
}

const char* network_load(network* net, const char* path) {
  const char* problem = NULL;
  FILE* file = weights_file_open(path, &problem);
  if (!file) return problem;
  problem = load_records(net, file);
  fclose(file);
  if (problem) return problem;

  for (size_t i = 0; i < BUFFER_COUNT; i++) {
    net->buffers[i] = allocate_lines(net->buffer_bytes[i]);
    if (!net->buffers[i]) return out_of_memory;
  }
  net->logits = net->buffers[net->layers[net->record.layer_count - 1].record.output];
  net->workspace = allocate_lines(net->workspace_bytes);
  return net->workspace ? NULL : out_of_memory;
}

static kiln_status run_layer(const network* net, const layer* step) {
  const kiln_f32_conv_args conv = conv_args(net, step);
  switch (step->record.kind) {
    case LAYER_CONV:
      return kiln_f32_conv_run(step->conv, &conv);
    case LAYER_MAX_POOL: {
      kiln_f32_pool2d_args args = {.pooling = KILN_POOL_MAX,
                                   .batch = 1,
                                   .height = conv.height,
                                   .width = conv.width,
                                   .channels = step->input.channels,
                                   .input = conv.input,
                                   .output = conv.output,
                                   .threads = net->threads};
      args.kernel_height = args.kernel_width = step->record.kernel;
      args.stride_height = args.stride_width = step->record.stride;
      args.pad_top = args.pad_left = args.pad_bottom = args.pad_right = step->record.kernel / 2;
      return kiln_f32_pool2d(NULL, &args);
    }
    case LAYER_GLOBAL_POOL: {
      const kiln_f32_global_average_pool_args args = {.batch = 1,
                                                      .height = conv.height,
                                                      .width = conv.width,
                                                      .channels = step->input.channels,
                                                      .input = conv.input,
                                                      .output = conv.output,
                                                      .threads = net->threads};
      return kiln_f32_global_average_pool(NULL, &args);
    }
    default: {
      const kiln_f32_linear_args args = {.size = sizeof args,
                                         .rows = 1,
                                         .input = conv.input,
                                         .residual = conv.residual,
                                         .output = conv.output,
                                         .threads = net->threads};
      return kiln_f32_linear_run(step->linear, &args);
    }
  }
}

const char* network_run(network* net) {
  for (size_t i = 0; i < net->record.layer_count; i++) {
    layer* step = &net->layers[i];
    const double start = seconds_now();
    if (run_layer(net, step) != KILN_OK) return kiln_last_error();
    step->seconds = fmin(step->seconds, seconds_now() - start);
  }
  return NULL;
}

void network_free(network* net) {
  for (size_t i = 0; net->layers && i < net->record.layer_count; i++) {
    kiln_f32_conv_destroy(net->layers[i].conv);
    kiln_f32_linear_destroy(net->layers[i].linear);
  }
  for (size_t i = 0; i < BUFFER_COUNT; i++) free(net->buffers[i]);
  free(net->layers);
  free(net->labels);
  free(net->workspace);
}
