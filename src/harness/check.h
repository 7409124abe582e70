// Checks whose progress can be seen from outside, and checks that survive a kernel's crash.
#ifndef KILN_HARNESS_CHECK_H
#define KILN_HARNESS_CHECK_H

#include <kiln/harness.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  kiln_verdict verdict;
  size_t shape[KILN_MAX_DIMENSIONS];  // the one that is being checked
  bool finished;
} kiln_progress;

// kiln_check_shape(), or kiln_check_kernel() if `shape` is NULL. Keeps `progress` up to date.
void kiln_check_with_progress(kiln_subject subject, const size_t* shape, kiln_progress* progress);

// Fails the verdict, with a reason that is `before`, the shape in progress, and `after`.
void kiln_fail_check(kiln_subject subject, kiln_progress* progress, const char* before,
                     const char* after);

// The same check in a process or thread of its own, so that a crash is one more way to fail.
kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape);

#ifdef __cplusplus
}
#endif

#endif  // KILN_HARNESS_CHECK_H
