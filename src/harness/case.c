#include "harness/case.h"

#include <kiln/table.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/random.h"

static kiln_case_state* state_of(kiln_case* test) { return (kiln_case_state*)test; }

static void require(bool condition, const kiln_kernel* kernel, const char* rule) {
  if (condition) return;
  (void)fprintf(stderr, "kiln harness: %s: %s\n", kernel->name, rule);
  abort();
}

static uint32_t next_random(kiln_case* test) { return kiln_next_random(&state_of(test)->random); }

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

// Bytes from kiln_case_bytes() and 32-bit integers are never borrowed: they may hold pointers or
// offsets that suit one kernel alone.
static void* take_or_borrow(kiln_case* test, kiln_type type, size_t count) {
  kiln_case_state* state = state_of(test);
  const size_t slot = state->buffer_count;
  if (state->lender && slot < KILN_CASE_BUFFERS && type != KILN_I32) {
    const kiln_elements loan = state->lender->loans[slot];
    if (loan.start && loan.type == type && count <= loan.count) {
      state->buffer_count++;
      return loan.start;
    }
  }
  void* start = take(test, count * kiln_type_bytes(type));
  state->loans[slot] = (kiln_elements){type, start, count};
  return start;
}

// The bits of an integer. One in eight is the lowest or highest of its type, where sums overflow.
static uint32_t random_integer(kiln_case* test, kiln_type type) {
  const uint32_t sign = type == KILN_U8 ? 0 : 1u << (8 * kiln_type_bytes(type) - 1);
  const size_t choice = kiln_case_pick(test, 16);
  if (choice == 1 || choice == 2) return choice == 1 ? sign : sign - 1;
  const uint32_t high = next_random(test) << 16;
  return high ^ next_random(test);
}

// The bits of a 16-bit float, of either sign and from 1/256 up to 1 in size.
static uint32_t random_half(kiln_case* test, kiln_type type) {
  const int bits = kiln_half_mantissa_bits(type);
  const uint32_t random = next_random(test), one = (uint32_t)kiln_half_bias(type) << bits;
  return (random & 0x8000) | (one - 1 - random % (8u << bits));
}

void* kiln_case_input(kiln_case* test, kiln_type type, size_t count) {
  if (type == KILN_F32) return kiln_case_floats(test, count);
  const size_t bytes = kiln_type_bytes(type);
  require(bytes != 0, test->kernel, "a buffer's type is not a kiln_type");
  void* start = take_or_borrow(test, type, count);
  for (size_t i = 0; i < count; i++) {
    const uint32_t bits = (kiln_is_half(type) ? random_half : random_integer)(test, type);
    if (bytes == 1) ((uint8_t*)start)[i] = (uint8_t)bits;
    if (bytes == 2) ((uint16_t*)start)[i] = (uint16_t)bits;
    if (bytes == 4) ((uint32_t*)start)[i] = bits;
  }
  return start;
}

float* kiln_case_floats(kiln_case* test, size_t count) {
  float* floats = take_or_borrow(test, KILN_F32, count);
  for (size_t i = 0; i < count; i++) floats[i] = (float)next_random(test) * 0x1p-30f - 1.0f;
  return floats;
}

void* kiln_case_output_of(kiln_case* test, kiln_type type, size_t count) {
  kiln_case_state* state = state_of(test);
  require(state->output_count < KILN_CASE_OUTPUTS, test->kernel, "too many outputs in one case");
  const kiln_elements elements = {type, kiln_case_input(test, type, count), count};
  kiln_expectation* expected = NULL;
  if (!test->timing) {
    expected = take(test, count * sizeof *expected);
    for (size_t i = 0; i < count; i++)
      expected[i] = (kiln_expectation){kiln_element_at(elements, i), -1};
  }
  state->outputs[state->output_count++] = (kiln_case_result){elements, expected};
  return elements.start;
}

float* kiln_case_output(kiln_case* test, size_t count) {
  return kiln_case_output_of(test, KILN_F32, count);
}

static void expect(kiln_case* test, size_t output, size_t index, double value, double bound) {
  kiln_case_state* state = state_of(test);
  if (test->timing) return;
  const kiln_case_result* result = &state->outputs[output];
  require(output < state->output_count && index < result->elements.count, test->kernel,
          "an expected element is outside the output");
  // A bound that is not finite comes from a planted value that the clamp then made exact.
  const bool exact = result->elements.type != KILN_F32 || !isfinite(bound);
  result->expected[index] = (kiln_expectation){value, exact ? 0 : fabs(bound)};
  state->expected_count++;
}

void kiln_case_expect(kiln_case* test, size_t index, double value, double bound) {
  expect(test, 0, index, value, bound);
}

void kiln_case_expect_at(kiln_case* test, const void* element, double value, double bound) {
  const kiln_case_state* state = state_of(test);
  for (size_t output = 0; output < state->output_count; output++) {
    const kiln_elements elements = state->outputs[output].elements;
    // An element ahead of the start wraps round to a huge index.
    const size_t index =
        ((uintptr_t)element - (uintptr_t)elements.start) / kiln_type_bytes(elements.type);
    if (index < elements.count) {
      expect(test, output, index, value, bound);
      return;
    }
  }
  require(false, test->kernel, "an expected element is outside every output");
}

void kiln_case_expect_sum(kiln_case* test, size_t index, kiln_sum sum, kiln_clamp clamp) {
  kiln_case_expect(test, index, kiln_clamped(sum.value, clamp), 1e-6 * sum.magnitude);
}

const float* kiln_case_residual(kiln_case* test) {
  const kiln_case_state* state = state_of(test);
  const kiln_elements output = state->outputs[0].elements;
  require(state->output_count != 0 && output.type == KILN_F32, test->kernel,
          "a residual needs an output of floats");
  const size_t choice = kiln_case_pick(test, 4);
  if (choice < 2) return NULL;
  if (choice == 2) return output.start;
  float* residual = kiln_case_floats(test, output.count);
  kiln_case_spoil(test, residual, output.count);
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
  state->arguments = NULL;
  state->subject.harness->prepare(&state->visible);
  require(state->arguments && state->output_count != 0, state->subject.kernel,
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

bool kiln_has_harness(const kiln_kernel* kernel, const kiln_harness* outside) {
  return find_harness(outside, kernel->signature) ||
         find_harness(kiln_harnesses, kernel->signature);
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
