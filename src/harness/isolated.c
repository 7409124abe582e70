// Checks that survive a kernel's crash.
#include <stdio.h>

#include "harness/system.h"

kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  kiln_progress progress = {0};
  const kiln_crash crash = kiln_check_surviving(subject, shape, &progress);
  kiln_verdict* verdict = &progress.verdict;
  if (progress.finished) return *verdict;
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
  kiln_fail_check(subject, &progress, cause, "");
  return *verdict;
}
