// Runs kernels against their harness's answer.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness/case.h"

// The error as a share of its bound; infinite for a wrong exact or special value.
static double error_share(double got, kiln_expectation expected) {
  if (got == expected.value || (isnan(got) && isnan(expected.value))) return 0;
  if (expected.bound <= 0 || !isfinite(got) || !isfinite(expected.value)) return INFINITY;
  return fabs(got - expected.value) / expected.bound;
}

static void describe_failure(const kiln_case_state* state, size_t output, size_t index,
                             kiln_verdict* verdict) {
  const kiln_operation* operation = state->subject.operation;
  const kiln_case_result* result = &state->outputs[output];
  const kiln_expectation expected = result->expected[index];
  const char* const ordinals[KILN_CASE_OUTPUTS] = {"", "second ", "third ", "fourth "};
  const int digits = result->elements.type == KILN_F32 ? 9 : 10;
  char* text = verdict->failure;
  const char* end = text + sizeof verdict->failure;
  for (size_t i = 0; i < operation->dimension_count; i++, text += strlen(text)) {
    (void)snprintf(text, end - text, "%s=%zu ", operation->dimensions[i], state->shape[i]);
  }
  (void)snprintf(text, end - text, "%soutput[%zu] is %.*g, but must %s %.*g", ordinals[output],
                 index, digits, kiln_element_at(result->elements, index),
                 expected.bound < 0 ? "stay" : "be", digits, expected.value);
}

static void compare_outputs(const kiln_case_state* state, kiln_verdict* verdict) {
  size_t elements = 0;
  for (size_t output = 0; output < state->output_count; output++) {
    elements += state->outputs[output].elements.count;
  }
  if (state->expected_count == 0 && elements != 0) {
    verdict->passed = false;
    (void)snprintf(verdict->failure, sizeof verdict->failure, "the harness expects nothing");
  }
  for (size_t output = 0; output < state->output_count; output++) {
    const kiln_case_result* result = &state->outputs[output];
    for (size_t i = 0; i < result->elements.count && verdict->passed; i++) {
      const double share = error_share(kiln_element_at(result->elements, i), result->expected[i]);
      if (share > verdict->worst) verdict->worst = share;
      verdict->passed = share <= 1;
      if (!verdict->passed) describe_failure(state, output, i, verdict);
    }
  }
}

static void check_both_sides(kiln_case_state* state, const size_t* shape, kiln_verdict* verdict) {
  for (int side = 0; side < 2 && verdict->passed; side++) {
    state->at_end = side == 0;
    kiln_case_prepare(state, shape);
    kiln_case_run(&state->visible);
    verdict->cases++;
    compare_outputs(state, verdict);
  }
}

kiln_verdict kiln_check_shape(kiln_subject subject, const size_t* shape) {
  kiln_case_state state = {.subject = subject};
  kiln_verdict verdict = {.passed = true};
  check_both_sides(&state, shape, &verdict);
  kiln_case_release(&state);
  return verdict;
}

kiln_verdict kiln_check_kernel(kiln_subject subject) {
  kiln_case_state state = {.subject = subject};
  kiln_verdict verdict = {.passed = true};
  const size_t dimensions = subject.operation->dimension_count;
  const size_t(*ranges)[2] = subject.harness->ranges;
  for (size_t swept = 0; swept < dimensions; swept++) {
    for (size_t value = ranges[swept][0]; value <= ranges[swept][1]; value++) {
      size_t shape[KILN_MAX_DIMENSIONS] = {0};
      for (size_t i = 0; i < dimensions; i++) {
        shape[i] = ranges[i][0] + kiln_case_pick(&state.visible, ranges[i][1] - ranges[i][0] + 1);
      }
      shape[swept] = value;
      check_both_sides(&state, shape, &verdict);
    }
  }
  kiln_case_release(&state);
  return verdict;
}
