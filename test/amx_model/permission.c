// Linux's permission for tiles, in place of two calls that the linker wraps. KILN_MODEL_REFUSES
// makes it refuse, as an old kernel or a sandbox does. On a CPU that has AMX the real calls follow.
#define _GNU_SOURCE

#include <errno.h>
#include <kiln/detect.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "tiles.h"

enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, SIGNAL_FRAME_BYTES = 11952 };

static atomic_bool is_permitted;

bool model_is_permitted(void) { return atomic_load(&is_permitted); }

static int fail(int error) {
  errno = error;
  return -1;
}

static bool is_too_small(const stack_t* stack) {
  return !(stack->ss_flags & SS_DISABLE) && stack->ss_size < SIGNAL_FRAME_BYTES;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are the
// linker's.
long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
int __real_sigaltstack(const stack_t* stack, stack_t* earlier);

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number != SYS_arch_prctl || a != REQUEST_PERMISSION)
    return __real_syscall(number, a, b, c, d, e, f);
  if (b != TILE_DATA || getenv("KILN_MODEL_REFUSES") != NULL) return fail(EINVAL);
  stack_t stack;
  if (__real_sigaltstack(NULL, &stack) != 0 || is_too_small(&stack)) return fail(ENOSPC);
  if (kiln_cpuid_bit(7, 0, KILN_EDX, 24) && __real_syscall(number, a, b, c, d, e, f) != 0)
    return -1;
  atomic_store(&is_permitted, true);
  return 0;
}

int __wrap_sigaltstack(const stack_t* stack, stack_t* earlier) {
  if (stack != NULL && model_is_permitted() && is_too_small(stack)) return fail(ENOMEM);
  return __real_sigaltstack(stack, earlier);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
