// Armv8.2's byte dot products. Its floats are those of its base.
#ifndef KILN_SIMD_NEONDOT_H
#define KILN_SIMD_NEONDOT_H

#include <kiln/simd/neonfma.h>

#endif  // KILN_SIMD_NEONDOT_H
