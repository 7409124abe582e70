#if !defined(_WIN32) && !defined(__wasm__)
#define _DEFAULT_SOURCE  // for MAP_ANONYMOUS and strsignal

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness/system.h"

char* kiln_map_guarded(size_t bytes) {
  // qemu 7.2 wrongly faults on the masked-off lanes of an AVX2 load, so runs under it set this.
  const int access = getenv("KILN_READABLE_GUARDS") != NULL ? PROT_READ : PROT_NONE;
  char* all = mmap(NULL, KILN_GUARD_BYTES + bytes + KILN_GUARD_BYTES, access,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED || mprotect(all + KILN_GUARD_BYTES, bytes, PROT_READ | PROT_WRITE) != 0)
    return NULL;
  return all + KILN_GUARD_BYTES;
}

void kiln_unmap_guarded(char* start, size_t bytes) {
  munmap(start - KILN_GUARD_BYTES, KILN_GUARD_BYTES + bytes + KILN_GUARD_BYTES);
}

// Only a build that counts coverage has this; it writes out the counts, as exit() would.
#ifdef __ELF__
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the name is gcc's
__attribute__((weak)) void __gcov_exit(void);
#endif

// The child must not run the parent's exit handlers.
static _Noreturn void work_and_exit(void (*work)(void* state), void* state) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  work(state);
#ifdef __ELF__
  if (__gcov_exit != NULL) __gcov_exit();
#endif
  _exit(0);
}

static kiln_crash wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGSEGV || signal == SIGBUS) return (kiln_crash){KILN_STRAY_ACCESS};
  if (signal == SIGILL) return (kiln_crash){KILN_ILLEGAL_INSTRUCTION};
  return (kiln_crash){KILN_OTHER_CRASH, signal ? strsignal(signal) : "exited"};
}

// It runs in a child process, with which it shares the state.
kiln_crash kiln_run_surviving(void (*work)(void* state), void* state, size_t bytes) {
  void* shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return (kiln_crash){KILN_NOT_STARTED, strerror(errno)};
  memcpy(shared, state, bytes);
  (void)fflush(NULL);  // or a child that calls exit() would print it all again
  const pid_t child = fork();
  if (child == 0) work_and_exit(work, shared);
  const kiln_crash crash =
      child > 0 ? wait_for(child) : (kiln_crash){KILN_NOT_STARTED, strerror(errno)};
  memcpy(state, shared, bytes);
  munmap(shared, bytes);
  return crash;
}

double kiln_seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
#endif
