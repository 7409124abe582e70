// Checks that survive a kernel's crash.
#define _POSIX_C_SOURCE 200809L  // for strsignal

#include "harness/race.h"

static kiln_verdict check(kiln_subject subject, const size_t* shape) {
  return shape != NULL ? kiln_check_shape(subject, shape) : kiln_check_kernel(subject);
}

#ifdef __wasm__
kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  return check(subject, shape);  // WASI has no processes
}
#else
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static kiln_verdict failed(const char* what, const char* cause) {
  kiln_verdict verdict = {.passed = false};
  (void)snprintf(verdict.failure, sizeof verdict.failure, "%s: %s", what, cause);
  return verdict;
}

kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  int ends[2];
  if (pipe(ends) != 0) return failed("cannot start the check", strerror(errno));
  const pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const kiln_verdict verdict = check(subject, shape);
    _exit(write(ends[1], &verdict, sizeof verdict) != sizeof verdict);
  }
  kiln_verdict verdict = failed("cannot start the check", strerror(errno));
  close(ends[1]);
  if (child > 0) {
    const bool answered = read(ends[0], &verdict, sizeof verdict) == sizeof verdict;
    int status = 0;
    waitpid(child, &status, 0);
    if (!answered) {
      verdict = failed("crashed", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exited");
    }
  }
  close(ends[0]);
  return verdict;
}
#endif
