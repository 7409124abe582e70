#include "tune_trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/case.h"
#include "harness/race.h"
#include "tune_session.h"

static const double max_bytes = 1 << 29, max_flops = 2e11;

// Aligned to a cache line, as frameworks allocate their tensors. The byte before says by how much.
static void* allocate_aligned(size_t bytes) {
  uint8_t* block = malloc(bytes + 64);
  if (block == NULL) return NULL;
  const uint8_t shift = (uint8_t)(64 - (uintptr_t)block % 64);
  block[shift - 1] = shift;
  return block + shift;
}

static void free_aligned(void* memory) {
  if (memory != NULL) free((uint8_t*)memory - ((uint8_t*)memory)[-1]);
}

static uint32_t random_bits(void) {
  static uint32_t state;
  state = state * 1664525 + 1013904223;
  return state >> 8;
}

// Floats lie from -1 to 1; integers take any value.
static void* random_elements(kiln_type type, size_t count) {
  const size_t bytes = count * kiln_type_bytes(type);
  void* elements = allocate_aligned(bytes);
  if (elements == NULL) return NULL;
  if (type == KILN_F32) {
    for (size_t i = 0; i < count; i++) ((float*)elements)[i] = (float)random_bits() * 0x1p-23f - 1;
  } else {
    for (size_t i = 0; i < bytes; i++) ((uint8_t*)elements)[i] = (uint8_t)(random_bits() >> 16);
  }
  return elements;
}

// The sizes to run along one axis. Doubles cannot overflow here.
typedef struct {
  double inputs, outputs;
} axis_sizes;

static axis_sizes sizes_along(bool transposed, size_t size, size_t kernel, size_t stride,
                              size_t dilation, size_t pads, size_t output_pad) {
  const double step = (double)stride;
  const double reach = (double)(kernel - 1) * (double)dilation + 1 - (double)pads;
  if (transposed) {
    const double inputs = size != 0 ? (double)size : KILN_LAYER_UNKNOWN_SIZE;
    return (axis_sizes){inputs, (inputs - 1) * step + reach + (double)output_pad};
  }
  const double inputs =
      size != 0 ? (double)size : fmax(1, (KILN_LAYER_UNKNOWN_SIZE - 1) * step + reach);
  return (axis_sizes){inputs, floor((inputs - reach) / step) + 1};
}

const char* kiln_trial_open(kiln_trial* trial, const kiln_layer* layer) {
  const kiln_tunable* tunable = kiln_tunable_for(layer);
  *trial = (kiln_trial){*layer, .tunable = tunable};
  kiln_layer_key(layer, trial->name);
  if (tunable == NULL) return "this Kiln has no convolution of that type";
  const kiln_window* window = &layer->window;
  const axis_sizes rows = sizes_along(
      layer->transposed, layer->height, window->kernel_height, window->stride_height,
      window->dilation_height, window->pad_top + window->pad_bottom, layer->output_pad_bottom);
  const axis_sizes columns = sizes_along(
      layer->transposed, layer->width, window->kernel_width, window->stride_width,
      window->dilation_width, window->pad_left + window->pad_right, layer->output_pad_right);
  if (rows.outputs < 1 || columns.outputs < 1) {
    return layer->transposed ? "its padding leaves no output"
                             : "its input is smaller than its kernel";
  }
  const double inputs = rows.inputs * columns.inputs * (double)layer->input_channels;
  const double outputs = rows.outputs * columns.outputs * (double)layer->output_channels;
  const double weights = (double)layer->output_channels * (double)layer->input_channels /
                         (double)layer->groups * (double)window->kernel_height *
                         (double)window->kernel_width;
  const double windows =
      layer->transposed ? rows.inputs * columns.inputs : rows.outputs * columns.outputs;
  trial->flops = 2 * windows * weights;
  // Several plans keep their packed weights at once.
  const double bytes = (inputs + outputs) * (double)kiln_type_bytes(tunable->type) +
                       8 * weights * (double)kiln_type_bytes(tunable->weight_type);
  if (bytes > max_bytes || trial->flops > max_flops) {
    return "it is over the limit of 512 MiB or 200 GFLOP";
  }
  trial->outputs = (size_t)outputs;
  kiln_operands* operands = &trial->operands;
  *operands = (kiln_operands){(size_t)rows.inputs, (size_t)columns.inputs};
  operands->weights = random_elements(tunable->weight_type, (size_t)weights);
  operands->bias = random_elements(tunable->bias_type, layer->output_channels);
  operands->input = random_elements(tunable->type, (size_t)inputs);
  operands->output = allocate_aligned(trial->outputs * kiln_type_bytes(tunable->type));
  const bool whole = operands->weights && operands->bias && operands->input && operands->output;
  return whole ? NULL : "out of memory";
}

void kiln_trial_close(kiln_trial* trial) {
  free_aligned(trial->operands.weights);
  free_aligned(trial->operands.bias);
  free_aligned(trial->operands.input);
  free_aligned(trial->operands.output);
  free_aligned(trial->operands.workspace);
  free(trial->expected);
}

static bool output_agrees(const kiln_trial* trial) {
  const kiln_elements output = {trial->tunable->type, trial->operands.output};
  const kiln_elements expected = {trial->tunable->type, trial->expected};
  double largest = 0;
  double error = 0;
  for (size_t i = 0; i < trial->outputs; i++) {
    const double value = kiln_element_at(output, i);
    const double difference = fabs(value - kiln_element_at(expected, i));
    if (isnan(difference)) return false;
    if (difference > error) error = difference;
    if (fabs(value) > largest) largest = fabs(value);
  }
  return isfinite(error) && error <= trial->tunable->tolerance * largest;
}

static const char* run_once(kiln_trial* trial, const void* op) {
  const kiln_tunable* tunable = trial->tunable;
  kiln_operands* operands = &trial->operands;
  size_t bytes;
  if (tunable->workspace_size(op, operands, &bytes) != KILN_OK) return kiln_last_error();
  if (bytes > operands->workspace_size) {
    void* larger = allocate_aligned(bytes);
    if (larger == NULL) return "out of memory";
    free_aligned(operands->workspace);
    operands->workspace = larger;
    operands->workspace_size = bytes;
  }
  const size_t output_bytes = trial->outputs * kiln_type_bytes(tunable->type);
  memset(operands->output, 0xFF, output_bytes);  // in floats, NaN
  if (tunable->run(op, operands) != KILN_OK) return kiln_last_error();
  if (trial->expected == NULL) {
    trial->expected = kiln_tune_allocate(output_bytes, 1);
    memcpy(trial->expected, operands->output, output_bytes);
    trial->largest_winograd_tile = tunable->plan(op)->largest_winograd_tile;
  }
  return output_agrees(trial) ? NULL : "its output differs from that of the default plan";
}

const char* kiln_trial_enter(kiln_trial* trial, const kiln_table* table, kiln_entrant* entrant) {
  const kiln_tunable* tunable = trial->tunable;
  void* op;
  if (tunable->create(table, &trial->layer, &trial->operands, &op) != KILN_OK) {
    return kiln_last_error();
  }
  const char* problem = run_once(trial, op);
  if (problem != NULL) {
    tunable->destroy(op);
    return problem;
  }
  const kiln_conv2d_plan* plan = tunable->plan(op);
  const size_t block = plan->has_blocks ? plan->block : 0;
  *entrant = (kiln_entrant){trial, op, {plan->winograd_tile, block, plan->kernels[0]}};
  return NULL;
}

void kiln_trial_withdraw(const kiln_entrant* entrant) {
  if (entrant->op != NULL) entrant->trial->tunable->destroy(entrant->op);
}

static void run(const void* context) {
  const kiln_entrant* entrant = context;
  const kiln_trial* trial = entrant->trial;
  (void)trial->tunable->run(entrant->op, &trial->operands);  // it has succeeded before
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
