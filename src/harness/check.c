// Runs kernels against their harness's answer.
#include "harness/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness/case.h"
#include "harness/shapes.h"

typedef struct {
  kiln_case_state state;
  kiln_progress* progress;
} checker;

static void append(kiln_verdict* verdict, const char* text) {
  const size_t used = strlen(verdict->failure);
  (void)snprintf(verdict->failure + used, sizeof verdict->failure - used, "%s", text);
}

void kiln_fail_check(kiln_subject subject, kiln_progress* progress, const char* before,
                     const char* after) {
  kiln_verdict* verdict = &progress->verdict;
  verdict->passed = false;
  verdict->failure[0] = '\0';
  append(verdict, before);
  for (size_t i = 0; i < subject.operation->dimension_count; i++) {
    char size[96];
    (void)snprintf(size, sizeof size, "%s%s=%zu", i == 0 ? "" : " ",
                   subject.operation->dimensions[i], progress->shape[i]);
    append(verdict, size);
  }
  append(verdict, after);
}

// The error as a share of its bound; infinite for a wrong exact or special value.
static double error_share(double got, kiln_expectation expected) {
  if (got == expected.value || (isnan(got) && isnan(expected.value))) return 0;
  if (expected.bound <= 0 || !isfinite(got) || !isfinite(expected.value)) return INFINITY;
  return fabs(got - expected.value) / expected.bound;
}

static void fail_at(checker* check, size_t output, size_t index) {
  const kiln_case_result* result = &check->state.outputs[output];
  const kiln_expectation expected = result->expected[index];
  const char* const ordinals[KILN_CASE_OUTPUTS] = {"", "second ", "third ", "fourth "};
  const int digits = result->elements.type == KILN_F32 ? 9 : 10;
  char text[128];
  (void)snprintf(text, sizeof text, " %soutput[%zu] is %.*g, but must %s %.*g", ordinals[output],
                 index, digits, kiln_element_at(result->elements, index),
                 expected.bound < 0 ? "stay" : "be", digits, expected.value);
  kiln_fail_check(check->state.subject, check->progress, "", text);
}

static void compare_output(checker* check, size_t output) {
  const kiln_case_result result = check->state.outputs[output];
  kiln_verdict* verdict = &check->progress->verdict;
  if (result.elements.count != 0 && check->state.expected_count == 0) {
    kiln_fail_check(check->state.subject, check->progress, "the harness expects nothing, at ", "");
  }
  for (size_t i = 0; i < result.elements.count && verdict->passed; i++) {
    const double share = error_share(kiln_element_at(result.elements, i), result.expected[i]);
    if (share > verdict->worst) verdict->worst = share;
    if (!(share <= 1)) fail_at(check, output, i);
  }
}

static void check_shape(void* context, const size_t* shape, int runs) {
  checker* check = context;
  kiln_case_state* state = &check->state;
  kiln_verdict* verdict = &check->progress->verdict;
  for (int run = 0; run < runs && verdict->passed; run++) {
    memcpy(check->progress->shape, shape,
           state->subject.operation->dimension_count * sizeof *shape);
    state->at_end = run == 0;
    kiln_case_prepare(state, shape);
    kiln_case_run(&state->visible);
    verdict->cases++;
    for (size_t i = 0; i < state->output_count && verdict->passed; i++) compare_output(check, i);
  }
}

void kiln_check_with_progress(kiln_subject subject, const size_t* shape, kiln_progress* progress) {
  *progress = (kiln_progress){.verdict.passed = true};
  checker check = {.state.subject = subject, .progress = progress};
  if (shape != NULL) {
    check_shape(&check, shape, 2);
  } else {
    kiln_visit_shapes(subject, check_shape, &check);
  }
  kiln_case_release(&check.state);
  progress->finished = true;
}

kiln_verdict kiln_check_shape(kiln_subject subject, const size_t* shape) {
  kiln_progress progress;
  kiln_check_with_progress(subject, shape, &progress);
  return progress.verdict;
}

kiln_verdict kiln_check_kernel(kiln_subject subject) { return kiln_check_shape(subject, NULL); }
