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

static void describe_failure(const kiln_case_state* state, size_t index, kiln_verdict* verdict) {
  const kiln_operation* operation = state->subject.operation;
  const kiln_expectation expected = state->expected[index];
  char* text = verdict->failure;
  const char* end = text + sizeof verdict->failure;
  for (size_t i = 0; i < operation->dimension_count; i++, text += strlen(text)) {
    (void)snprintf(text, end - text, "%s=%zu ", operation->dimensions[i], state->shape[i]);
  }
  (void)snprintf(text, end - text, "output[%zu] is %.9g, but must %s %.9g", index,
                 (double)state->output[index], expected.bound < 0 ? "stay" : "be", expected.value);
}

static void check_both_sides(kiln_case_state* state, const size_t* shape, kiln_verdict* verdict) {
  for (int side = 0; side < 2 && verdict->passed; side++) {
    state->at_end = side == 0;
    kiln_case_prepare(state, shape);
    kiln_case_run(&state->visible);
    verdict->cases++;
    if (state->expected_count == 0 && state->output_count != 0) {
      verdict->passed = false;
      (void)snprintf(verdict->failure, sizeof verdict->failure, "the harness expects nothing");
    }
    for (size_t i = 0; i < state->output_count && verdict->passed; i++) {
      verdict->worst = fmax(verdict->worst, error_share(state->output[i], state->expected[i]));
      verdict->passed = verdict->worst <= 1;
      if (!verdict->passed) describe_failure(state, i, verdict);
    }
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
