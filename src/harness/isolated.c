// Checks that survive a kernel's crash.
#define _DEFAULT_SOURCE  // for MAP_ANONYMOUS and strsignal

#include "harness/check.h"

#ifdef __wasm__  // WASI has no processes
kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  return shape != NULL ? kiln_check_shape(subject, shape) : kiln_check_kernel(subject);
}
#else
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Only a build that counts coverage has this; it writes out the counts, as exit() would.
#ifdef __ELF__
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the name is gcc's
__attribute__((weak)) void __gcov_exit(void);
#endif

// The child must not run the parent's exit handlers.
static _Noreturn void check_and_exit(kiln_subject subject, const size_t* shape,
                                     kiln_progress* progress) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  kiln_check_with_progress(subject, shape, progress);
#ifdef __ELF__
  if (__gcov_exit != NULL) __gcov_exit();
#endif
  _exit(0);
}

static kiln_verdict cannot_start(void) {
  kiln_verdict verdict = {.passed = false};
  (void)snprintf(verdict.failure, sizeof verdict.failure, "cannot start the check: %s",
                 strerror(errno));
  return verdict;
}

static void explain_crash(kiln_subject subject, int status, kiln_progress* progress) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  char cause[96];
  if (signal == SIGSEGV || signal == SIGBUS) {
    (void)snprintf(cause, sizeof cause, "it touched memory outside its buffers, at ");
  } else if (signal == SIGILL) {
    (void)snprintf(cause, sizeof cause, "it ran an instruction that this CPU lacks, at ");
  } else {
    (void)snprintf(cause, sizeof cause, "crashed: %s, at ", signal ? strsignal(signal) : "exited");
  }
  kiln_fail_check(subject, progress, cause, "");
}

kiln_verdict kiln_check_isolated(kiln_subject subject, const size_t* shape) {
  // Shared with the child, so that the shape on which it crashed outlives it.
  kiln_progress* progress =
      mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED) return cannot_start();
  (void)fflush(NULL);  // or a child that calls exit() would print it all again
  const pid_t child = fork();
  if (child == 0) check_and_exit(subject, shape, progress);
  if (child > 0) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (!progress->finished) explain_crash(subject, status, progress);
  }
  const kiln_verdict verdict = child > 0 ? progress->verdict : cannot_start();
  munmap(progress, sizeof *progress);
  return verdict;
}
#endif
