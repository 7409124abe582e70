// RISC-V's vectors, on a CPU where they have 256 bits or more.
#ifndef KILN_SIMD_RVV256_H
#define KILN_SIMD_RVV256_H

#define VF32_LANES 8
#include <kiln/simd/rvv.h>

#endif  // KILN_SIMD_RVV256_H
