// What the `detect` expression of a feature may call, in any module. Each of these answers false
// where it cannot ask, so that the feature is absent.
#ifndef KILN_DETECT_H
#define KILN_DETECT_H

#include <kiln/base.h>

#ifdef __x86_64__
#include <cpuid.h>

enum { KILN_EAX, KILN_EBX, KILN_ECX, KILN_EDX };

// A bit of one register of CPUID.
static inline bool kiln_cpuid_bit(unsigned leaf, unsigned subleaf, int word, int bit) {
  unsigned words[4];
  if (!__get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3])) return false;
  return (words[word] >> bit & 1) != 0;
}

// Whether the OS saves all these bits of XCR0 when it switches threads. A base level's detection
// covers its own registers, so only a feature that brings more of them has to ask.
static inline bool kiln_os_saves(uint32_t state) {
  if (!kiln_cpuid_bit(1, 0, KILN_ECX, 27)) return false;  // OSXSAVE: without it XGETBV faults
  uint32_t saved;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (saved & state) == state;
}
#endif

// A bit of Linux's AT_HWCAP (word 1) or AT_HWCAP2 (word 2).
#ifdef __linux__
#include <sys/auxv.h>

static inline bool kiln_hwcap_bit(int word, int bit) {
  return (getauxval(word == 1 ? AT_HWCAP : AT_HWCAP2) >> bit & 1) != 0;
}
#else
#define kiln_hwcap_bit(word, bit) false
#endif

// The length of the calling thread's SVE vectors; 0 without them. A new thread has its creator's.
#if defined(__aarch64__) && defined(__linux__)
static inline size_t kiln_sve_bits(void) {
  if (!kiln_hwcap_bit(1, 22)) return 0;  // HWCAP_SVE
  register size_t bytes __asm__("x0");
  __asm__ volatile(".inst 0x0420E3E0" : "=r"(bytes));  // cntb x0, for any assembler
  return 8 * bytes;
}
#else
#define kiln_sve_bits() ((size_t)0)
#endif

// The length of RISC-V's vector registers; 0 without version 1.0 of them. Some kernels report the
// draft 0.7 as V too, but that refuses this setting, and so answers 0.
#ifdef __riscv
static inline size_t kiln_rvv_bits(void) {
  if (!kiln_hwcap_bit(1, 'V' - 'A')) return 0;
  size_t bytes;
  // vsetvli bytes, zero, e8, m1, ta, ma, for any assembler
  __asm__ volatile(".insn i 0x57, 7, %0, x0, 0xC0" : "=r"(bytes));
  return 8 * bytes;
}
#endif

#endif  // KILN_DETECT_H
