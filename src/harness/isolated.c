// Checks that survive a kernel's crash.
#include <stdio.h>

#include "harness/check.h"
#include "harness/system.h"

typedef struct {
  kiln_subject subject;
  const size_t* shape;
  kiln_progress progress;
} isolated_check;

static void run(void* state) {
  isolated_check* check = state;
  kiln_check_with_progress(check->subject, check->shape, &check->progress);
}

kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  isolated_check check = {subject, shape};
  const kiln_crash crash = kiln_run_surviving(run, &check, sizeof check);
  kiln_verdict* verdict = &check.progress.verdict;
  if (check.progress.finished) return *verdict;
  if (crash.kind == KILN_NOT_STARTED) {
    (void)snprintf(verdict->failure, sizeof verdict->failure, "cannot start the check: %s",
                   crash.words);
    return *verdict;
  }
  char other[96];
  const char* cause = crash.kind == KILN_STRAY_ACCESS ? "it touched memory outside its buffers, at "
                      : crash.kind == KILN_ILLEGAL_INSTRUCTION
                          ? "it ran an instruction that this CPU lacks, at "
                          : other;
  if (cause == other) (void)snprintf(other, sizeof other, "crashed: %s, at ", crash.words);
  kiln_fail_check(subject, &check.progress, cause, "");
  return *verdict;
}
