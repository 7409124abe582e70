// What the tests of 16-bit floats share.
#ifndef KILN_TEST_MIXED_H
#define KILN_TEST_MIXED_H

#include "harness/halves.h"
#include "support.h"

inline const kiln_f16_gemm_kernel* DotProductsOf(const kiln_table* table) {
  return kiln_select_f16_gemm(table, KILN_BF16, KILN_BF16, 1, 1, 1);
}

#define SKIP_WITHOUT_HALVES() \
  if (DotProductsOf(MakeTable({}).get()) == nullptr) GTEST_SKIP() << "this build leaves out f16"

// Its pin makes a layer multiply in bf16 wherever it may, even on a CPU where that is slower.
inline Table TableInBf16() {
  return MakeTable({.pins = DotProductsOf(MakeTable({}).get())->info.name});
}

inline bool MultipliesInBf16(const kiln_conv2d_plan* plan) {
  return std::strcmp(plan->method, "bf16") == 0;
}

// An operand as a layer multiplies it.
inline double Multiplied(double value, bool in_bf16) {
  return in_bf16 ? kiln_nearest_half(KILN_BF16, value) : value;
}

#endif  // KILN_TEST_MIXED_H
