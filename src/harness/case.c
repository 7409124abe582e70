#include "harness/case.h"

#include <kiln/table.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kiln_case_state* state_of(kiln_case* test) { return (kiln_case_state*)test; }

static void require(bool condition, const kiln_kernel* kernel, const char* rule) {
  if (condition) return;
  (void)fprintf(stderr, "kiln harness: %s: %s\n", kernel->name, rule);
  abort();
}

static uint32_t next_random(kiln_case* test) {
  uint64_t* random = &state_of(test)->random;
  *random = *random * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(*random >> 33);
}

static void* take(kiln_case* test, size_t bytes) {
  kiln_case_state* state = state_of(test);
  require(state->buffer_count < KILN_CASE_BUFFERS, test->kernel, "too many buffers in one case");
  // Timed buffers start at different cache lines, or loads would wait for unrelated stores.
  const size_t offset = test->timing ? state->buffer_count * 11 * 64 % 4096 : 0;
  kiln_guarded* memory = &state->buffers[state->buffer_count++];
  return (char*)kiln_guarded_take(memory, offset + bytes, state->at_end) + offset;
}

void* kiln_case_arguments(kiln_case* test, size_t bytes) {
  return state_of(test)->arguments = memset(take(test, bytes), 0, bytes);
}

uint8_t* kiln_case_bytes(kiln_case* test, size_t count) {
  uint8_t* bytes = take(test, count);
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)next_random(test);
  return bytes;
}

// Only floats are borrowed: other buffers may hold pointers that suit one kernel alone.
static float* take_or_borrow_floats(kiln_case* test, size_t count) {
  kiln_case_state* state = state_of(test);
  const size_t slot = state->buffer_count;
  if (state->lender && slot < KILN_CASE_BUFFERS && state->lender->floats[slot].start &&
      count <= state->lender->floats[slot].count) {
    return state->lender->floats[state->buffer_count++].start;
  }
  float* start = take(test, count * sizeof(float));
  state->floats[slot] = (kiln_loan){start, count};
  return start;
}

float* kiln_case_floats(kiln_case* test, size_t count) {
  float* floats = take_or_borrow_floats(test, count);
  for (size_t i = 0; i < count; i++) floats[i] = (float)next_random(test) * 0x1p-30f - 1.0f;
  return floats;
}

float* kiln_case_output(kiln_case* test, size_t count) {
  kiln_case_state* state = state_of(test);
  require(state->output == NULL, test->kernel, "a case has one output");
  state->output = kiln_case_floats(test, count);
  state->output_count = count;
  if (!test->timing) {
    state->expected = take(test, count * sizeof(kiln_expectation));
    for (size_t i = 0; i < count; i++)
      state->expected[i] = (kiln_expectation){state->output[i], -1};
  }
  return state->output;
}

void kiln_case_expect(kiln_case* test, size_t index, double value, double bound) {
  kiln_case_state* state = state_of(test);
  if (test->timing) return;
  require(index < state->output_count, test->kernel, "an expected element is outside the output");
  // A bound that is not finite comes from a planted value that the clamp then made exact.
  state->expected[index] = (kiln_expectation){value, isfinite(bound) ? fabs(bound) : 0};
  state->expected_count++;
}

void kiln_case_expect_sum(kiln_case* test, size_t index, kiln_sum sum, kiln_clamp clamp) {
  kiln_case_expect(test, index, kiln_clamped(sum.value, clamp), 1e-6 * sum.magnitude);
}

const float* kiln_case_residual(kiln_case* test) {
  const kiln_case_state* state = state_of(test);
  const size_t choice = kiln_case_pick(test, 4);
  if (choice < 2) return NULL;
  float* residual = choice == 2 ? state->output : kiln_case_floats(test, state->output_count);
  if (residual != state->output) kiln_case_spoil(test, residual, state->output_count);
  return residual;
}

size_t kiln_case_pick(kiln_case* test, size_t count) {
  return test->timing || count == 0 ? 0 : next_random(test) % count;
}

kiln_clamp kiln_case_clamp(kiln_case* test) {
  const kiln_clamp clamps[] = {
      {0, INFINITY}, {-INFINITY, INFINITY}, {-0.75f, 0.5f}, {-INFINITY, 0.25f}};
  return clamps[kiln_case_pick(test, sizeof clamps / sizeof *clamps)];
}

double kiln_clamped(double value, kiln_clamp clamp) {
  return value < clamp.min ? clamp.min : value > clamp.max ? clamp.max : value;
}

void kiln_case_spoil(kiln_case* test, float* values, size_t count) {
  if (count == 0 || kiln_case_pick(test, 4) != 1) return;
  const float specials[] = {NAN, INFINITY, -INFINITY};
  for (size_t i = 0; i < 3; i++) values[kiln_case_pick(test, count)] = specials[i];
  values[count - 1] = specials[kiln_case_pick(test, 3)];  // tails are where clamps get forgotten
}

void kiln_case_prepare(kiln_case_state* state, const size_t* shape) {
  memcpy(state->shape, shape, state->subject.operation->dimension_count * sizeof *shape);
  state->visible.kernel = state->subject.kernel;
  state->visible.keys = state->subject.operation->keys;
  state->visible.shape = state->shape;
  state->buffer_count = state->expected_count = state->output_count = 0;
  state->arguments = state->output = NULL;
  state->subject.harness->prepare(&state->visible);
  require(state->arguments && state->output, state->subject.kernel,
          "the harness must call kiln_case_arguments and kiln_case_output");
}

void kiln_case_release(kiln_case_state* state) {
  for (size_t i = 0; i < KILN_CASE_BUFFERS; i++) kiln_guarded_release(&state->buffers[i]);
}

static const kiln_harness* find_harness(const kiln_harness* harness, const char* signature) {
  for (; harness != NULL && harness->signature != NULL; harness++) {
    if (strcmp(harness->signature, signature) == 0) return harness;
  }
  return NULL;
}

kiln_subject kiln_subject_of(const kiln_table* table, const kiln_kernel* kernel,
                             const kiln_harness* outside) {
  kiln_subject subject = {kernel, kiln_table_find_operation(table, kernel->operation),
                          find_harness(outside, kernel->signature)};
  if (subject.harness == NULL) subject.harness = find_harness(kiln_harnesses, kernel->signature);
  require(subject.operation && subject.harness, kernel, "its operation or harness is missing");
  return subject;
}

kiln_case* kiln_case_create(kiln_subject subject, const size_t* shape) {
  return kiln_case_create_beside(subject, shape, NULL);
}

kiln_case* kiln_case_create_beside(kiln_subject subject, const size_t* shape,
                                   const kiln_case* lender) {
  kiln_case_state* state = calloc(1, sizeof *state);
  require(state != NULL, subject.kernel, "out of memory");
  state->subject = subject;
  state->lender = (const kiln_case_state*)lender;
  state->visible.timing = true;
  kiln_case_prepare(state, shape);
  return &state->visible;
}

void kiln_case_run(const kiln_case* test) {
  const kiln_case_state* state = (const kiln_case_state*)test;
  state->subject.harness->call(test->kernel, state->arguments);
}

void kiln_case_destroy(kiln_case* test) {
  if (test != NULL) kiln_case_release(state_of(test));
  free(test);
}
