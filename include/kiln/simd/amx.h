// AMX: eight tile registers of 16 rows by 64 bytes, and their products. Its vectors are those of
// avx512vnni, which every such CPU has. amx/ builds whole products from these instructions.
//
// A tile is named by a literal number from 0 to 7. The instructions are written out because gcc
// 12's intrinsics do not tell the compiler that they read memory, so stores before them can vanish.
#ifndef KILN_SIMD_AMX_H
#define KILN_SIMD_AMX_H

#include <kiln/simd/avx512vnni.h>

enum { AMX_ROWS = 16, AMX_ROW_BYTES = 64 };

// A palette of 0 means that no tile is in use.
typedef struct {
  uint8_t palette, start_row, reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
} amx_config;

// amx_dot_*(c, a, b): c[i][j] += the dot product of row i of a and column j of b. The elements of c
// are words of four bytes, and so is each step of the product: word s of a row of a meets word j of
// row s of b. In bf16 it rounds to the nearest and takes subnormal numbers for zero, in any mode.
#define AMX_ASM(att, intel, ...) __asm__ volatile("{" att "|" intel "}" ::__VA_ARGS__ : "memory")
#define AMX_DOT(name, c, a, b) \
  AMX_ASM(name " %%tmm" #b ", %%tmm" #a ", %%tmm" #c, name " tmm" #c ", tmm" #a ", tmm" #b, )

#define amx_load_config(config) AMX_ASM("ldtilecfg (%0)", "ldtilecfg [%0]", "r"(config))
#define amx_store_config(config) AMX_ASM("sttilecfg (%0)", "sttilecfg [%0]", "r"(config))
#define amx_release() __asm__ volatile("tilerelease" ::: "memory")
#define amx_zero(tile) AMX_ASM("tilezero %%tmm" #tile, "tilezero tmm" #tile, )
#define amx_load(tile, p, stride)                                                      \
  AMX_ASM("tileloadd (%0,%1), %%tmm" #tile, "tileloadd tmm" #tile ", [%0+%1]", "r"(p), \
          "r"((size_t)(stride)))
#define amx_store(tile, p, stride)                                                       \
  AMX_ASM("tilestored %%tmm" #tile ", (%0,%1)", "tilestored [%0+%1], tmm" #tile, "r"(p), \
          "r"((size_t)(stride)))
#define amx_dot_u8(c, a, b) AMX_DOT("tdpbusd", c, a, b)  // b is signed
#define amx_dot_i8(c, a, b) AMX_DOT("tdpbssd", c, a, b)
#define amx_dot_bf16(c, a, b) AMX_DOT("tdpbf16ps", c, a, b)

#endif  // KILN_SIMD_AMX_H
