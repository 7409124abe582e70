// A thread's floating-point mode: rounding, flushing to zero, and which exceptions trap.
#ifndef KILN_SUPPORT_FLOAT_MODE_H
#define KILN_SUPPORT_FLOAT_MODE_H

#include <stdint.h>

typedef uintptr_t kiln_float_mode;

// Where a register also records the exceptions that have happened, those bits are no part of the
// mode, and setting one leaves them alone. fesetenv() would take hundreds of cycles in every task.
#if defined(__x86_64__)
#include <xmmintrin.h>

enum { KILN_FLOAT_RECORDS = 0x3F };

static inline kiln_float_mode kiln_float_mode_get(void) {
  return _mm_getcsr() & ~(unsigned)KILN_FLOAT_RECORDS;
}
static inline void kiln_float_mode_set(kiln_float_mode mode) {
  _mm_setcsr((unsigned)mode | (_mm_getcsr() & KILN_FLOAT_RECORDS));
}

#elif defined(__aarch64__)

static inline kiln_float_mode kiln_float_mode_get(void) {
  uint64_t fpcr;
  __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
  return fpcr;
}
static inline void kiln_float_mode_set(kiln_float_mode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

#elif defined(__arm__) && defined(__ARM_FP)

#define KILN_FLOAT_RECORDS 0xF800009Fu

static inline uint32_t kiln_fpscr(void) {
  uint32_t fpscr;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr));
  return fpscr;
}
static inline kiln_float_mode kiln_float_mode_get(void) {
  return kiln_fpscr() & ~KILN_FLOAT_RECORDS;
}
static inline void kiln_float_mode_set(kiln_float_mode mode) {
  __asm__ volatile("vmsr fpscr, %0" : : "r"(mode | (kiln_fpscr() & KILN_FLOAT_RECORDS)) : "memory");
}

#else  // rounding is all that standard C can set
#include <fenv.h>

static inline kiln_float_mode kiln_float_mode_get(void) { return (kiln_float_mode)fegetround(); }
static inline void kiln_float_mode_set(kiln_float_mode mode) { (void)fesetround((int)mode); }
#endif

#endif  // KILN_SUPPORT_FLOAT_MODE_H
