// Armv8.6's matrix products of bytes, and its dot product of unsigned by signed ones. Its floats
// are those of its base.
#ifndef KILN_SIMD_I8MM_H
#define KILN_SIMD_I8MM_H

#define vi32_dot4(sum, u, s) vusdotq_s32(sum, u, vreinterpretq_s8_u8(s))

#include <kiln/simd/neon_matrix.h>
#include <kiln/simd/neondot.h>

// sum + the products of two rows and two columns of eight bytes, as neon_matrix.h lays them out.
// The columns are signed, and the rows unsigned unless the name says otherwise.
#define vi32_mmla(sum, rows, columns) vusmmlaq_s32(sum, rows, vreinterpretq_s8_u8(columns))
#define vi32_mmla_signed(sum, rows, columns) \
  vmmlaq_s32(sum, vreinterpretq_s8_u8(rows), vreinterpretq_s8_u8(columns))

#endif  // KILN_SIMD_I8MM_H
