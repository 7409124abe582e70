#include "tune_trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNKNOWN_OUTPUT_SIZE = 28 };  // what the planner assumes for a size of 0
static const double max_floats = 1 << 27, max_flops = 2e11;
static const float tolerance = 2e-4f;  // of the largest output: twice two Winograd plans' errors
static const kiln_clamp no_clamp = {-INFINITY, INFINITY};

// Aligned to a cache line, as frameworks allocate their tensors.
static void* allocate_aligned(size_t bytes) { return aligned_alloc(64, (bytes / 64 + 1) * 64); }

static float* random_floats(size_t count) {
  static uint32_t state;
  float* floats = allocate_aligned(count * sizeof(float));
  for (size_t i = 0; floats != NULL && i < count; i++) {
    state = state * 1664525 + 1013904223;
    floats[i] = (float)(state >> 8) * 0x1p-23f - 1.0f;
  }
  return floats;
}

// Sets the input size to run, and returns the outputs. Doubles cannot overflow here.
static double outputs_along(size_t size, size_t kernel, size_t stride, size_t dilation, size_t pads,
                            double* inputs) {
  const double reach = (double)(kernel - 1) * (double)dilation + 1 - (double)pads;
  *inputs = size != 0 ? (double)size : fmax(1, (UNKNOWN_OUTPUT_SIZE - 1) * (double)stride + reach);
  return floor((*inputs - reach) / (double)stride) + 1;
}

const char* kiln_trial_open(kiln_trial* trial, const kiln_f32_conv2d_desc* shape) {
  *trial = (kiln_trial){*shape};
  kiln_layer_name(shape, trial->name);
  double height;
  double width;
  const double rows =
      outputs_along(shape->height, shape->kernel_height, shape->stride_height,
                    shape->dilation_height, shape->pad_top + shape->pad_bottom, &height);
  const double columns =
      outputs_along(shape->width, shape->kernel_width, shape->stride_width, shape->dilation_width,
                    shape->pad_left + shape->pad_right, &width);
  if (rows < 1 || columns < 1) return "its input is smaller than its kernel";
  const double inputs = height * width * (double)shape->input_channels;
  const double outputs = rows * columns * (double)shape->output_channels;
  const double weights = (double)shape->output_channels * (double)shape->input_channels /
                         (double)shape->groups * (double)shape->kernel_height *
                         (double)shape->kernel_width;
  trial->flops = 2 * rows * columns * weights;
  if (inputs + outputs + 8 * weights > max_floats || trial->flops > max_flops) {
    return "it is over the limit of 512 MiB or 200 GFLOP";
  }
  trial->outputs = (size_t)outputs;
  trial->desc.weights = random_floats((size_t)weights);
  trial->desc.bias = random_floats(shape->output_channels);
  trial->desc.clamp = &no_clamp;
  trial->args =
      (kiln_f32_conv2d_args){1, (size_t)height, (size_t)width, random_floats((size_t)inputs),
                             .output = allocate_aligned(trial->outputs * sizeof(float))};
  const bool whole =
      trial->desc.weights && trial->desc.bias && trial->args.input && trial->args.output;
  return whole ? NULL : "out of memory";
}

void kiln_trial_close(kiln_trial* trial) {
  free((void*)trial->desc.weights);
  free((void*)trial->desc.bias);
  free((void*)trial->args.input);
  free(trial->args.output);
  free(trial->args.workspace);
  free(trial->expected);
}

static bool output_agrees(kiln_trial* trial) {
  const float* output = trial->args.output;
  if (trial->expected == NULL) {
    trial->expected = kiln_tune_allocate(trial->outputs, sizeof(float));
    memcpy(trial->expected, output, trial->outputs * sizeof(float));
  }
  float largest = 0;
  float error = 0;
  for (size_t i = 0; i < trial->outputs; i++) {
    const float difference = fabsf(output[i] - trial->expected[i]);
    if (isnan(difference)) return false;
    if (difference > error) error = difference;
    if (fabsf(output[i]) > largest) largest = fabsf(output[i]);
  }
  return isfinite(error) && error <= tolerance * largest;
}

static const char* run_once(kiln_trial* trial, const kiln_f32_conv2d* conv) {
  kiln_f32_conv2d_args* args = &trial->args;
  size_t bytes;
  if (kiln_f32_conv2d_workspace_size(conv, args, &bytes) != KILN_OK) return kiln_last_error();
  if (bytes > args->workspace_size) {
    void* larger = allocate_aligned(bytes);
    if (larger == NULL) return "out of memory";
    free(args->workspace);
    args->workspace = larger;
    args->workspace_size = bytes;
  }
  memset(args->output, 0xFF, trial->outputs * sizeof(float));  // NaN
  if (kiln_f32_conv2d_run(conv, args) != KILN_OK) return kiln_last_error();
  return output_agrees(trial) ? NULL : "its output differs from that of the default plan";
}

// Depthwise kernels, and pointwise ones in NCHW, take whole planes.
static bool has_blocks(const kiln_f32_conv2d_desc* desc) {
  const bool depthwise = desc->groups > 1 && desc->groups == desc->input_channels;
  const size_t window = desc->kernel_height * desc->kernel_width;
  const bool pointwise = window == 1 && desc->stride_height == 1 && desc->stride_width == 1;
  return !depthwise && !(pointwise && desc->layout == KILN_NCHW);
}

const char* kiln_trial_enter(kiln_trial* trial, const kiln_table* table, kiln_entrant* entrant) {
  kiln_f32_conv2d* conv;
  if (kiln_f32_conv2d_create(table, &trial->desc, &conv) != KILN_OK) return kiln_last_error();
  const char* problem = run_once(trial, conv);
  if (problem != NULL) {
    kiln_f32_conv2d_destroy(conv);
    return problem;
  }
  const kiln_conv2d_plan* plan = kiln_f32_conv2d_plan(conv);
  const size_t block = has_blocks(&trial->desc) ? plan->block : 0;
  *entrant = (kiln_entrant){trial, conv, {plan->winograd_tile, block, plan->kernels[0]}};
  return NULL;
}

static void run(const void* context) {
  const kiln_entrant* entrant = context;
  (void)kiln_f32_conv2d_run(entrant->conv, &entrant->trial->args);  // it has succeeded before
}

void kiln_trial_race(kiln_entrant* entrants, size_t count, double budget) {
  kiln_runner* runners = kiln_tune_allocate(count, sizeof *runners);
  for (size_t i = 0; i < count; i++) runners[i] = (kiln_runner){run, &entrants[i]};
  kiln_race(runners, count, budget);
  for (size_t i = 0; i < count; i++) {
    entrants[i].seconds = runners[i].seconds;
    entrants[i].ratio = runners[i].ratio;
    entrants[i].noise = runners[i].noise;
  }
  free(runners);
}

void kiln_plan_spell(kiln_layer_tuning plan, char* text, size_t size) {
  char algorithm[40] = "direct";
  char block[32] = "";
  if (plan.winograd_tile)
    (void)snprintf(algorithm, sizeof algorithm, "winograd tile=%zu", plan.winograd_tile);
  if (plan.block) (void)snprintf(block, sizeof block, " block=%zu", plan.block);
  (void)snprintf(text, size, "%s%s%s%s", algorithm, block, plan.kernel ? " kernel=" : "",
                 plan.kernel ? plan.kernel->name : "");
}
