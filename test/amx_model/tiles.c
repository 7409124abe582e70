#define _POSIX_C_SOURCE 200809L

#include "tiles.h"

#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

enum { TILES = 8, ROWS = 16, WORDS = 16, ROW_BYTES = 4 * WORDS };

// Where the fields lie in the 64 bytes of a configuration.
enum { PALETTE = 0, START_ROW = 1, RESERVED = 2, BYTES_OF_TILES = 16, ROWS_OF_TILES = 48 };

static _Thread_local uint8_t config[64];
static _Thread_local uint32_t tiles[TILES][ROWS][WORDS];

static void require(bool condition, int fault, const char* rule) {
  if (condition) return;
  (void)fprintf(stderr, "AMX model: %s\n", rule);
  (void)signal(fault, SIG_DFL);
  (void)raise(fault);
  abort();
}

static size_t rows_of(int tile) { return config[ROWS_OF_TILES + tile]; }
static size_t bytes_of(int tile) {
  return config[BYTES_OF_TILES + 2 * tile] + 256u * config[BYTES_OF_TILES + 2 * tile + 1];
}

static void require_usable(int tile) {
  require(model_is_permitted(), SIGILL, "the process has no permission for tiles");
  require(config[PALETTE] != 0, SIGILL, "there is no configuration");
  require(tile >= 0 && tile < TILES && rows_of(tile) != 0, SIGILL, "the tile is not configured");
}

static void require_words(int tile) {
  require_usable(tile);
  require(bytes_of(tile) % 4 == 0, SIGILL, "a tile's rows are not whole words");
}

// ---- Configuration

void model_release(void) {
  memset(config, 0, sizeof config);
  memset(tiles, 0, sizeof tiles);
}

void model_load_config(const void* given) {
  model_release();
  if (*(const uint8_t*)given == 0) return;
  memcpy(config, given, sizeof config);
  require(config[PALETTE] == 1, SIGSEGV, "there is no such palette");
  for (size_t i = RESERVED; i < BYTES_OF_TILES; i++) {
    require(config[i] == 0, SIGSEGV, "a reserved byte is not 0");
  }
  for (int tile = 0; tile < 2 * TILES; tile++) {
    const bool fits =
        tile < TILES ? rows_of(tile) <= ROWS && bytes_of(tile) <= ROW_BYTES : rows_of(tile) == 0;
    require(fits && (rows_of(tile) == 0) == (bytes_of(tile) == 0), SIGSEGV,
            "the palette has no such tile");
  }
}

void model_store_config(void* to) { memcpy(to, config, sizeof config); }

// ---- Moves. They resume at the start row, which is how the hardware survives an interrupt.

void model_zero(int tile) {
  require_usable(tile);
  memset(tiles[tile], 0, sizeof tiles[tile]);
  config[START_ROW] = 0;
}

static size_t take_start_row(int tile) {
  require_words(tile);
  const size_t start = config[START_ROW];
  require(start < rows_of(tile), SIGILL, "the start row lies beyond the tile");
  config[START_ROW] = 0;
  return start;
}

void model_load(int tile, const void* first, size_t stride) {
  const size_t start = take_start_row(tile);
  memset(tiles[tile][start], 0, (ROWS - start) * ROW_BYTES);
  for (size_t row = start; row < rows_of(tile); row++) {
    memcpy(tiles[tile][row], (const char*)first + row * stride, bytes_of(tile));
  }
}

void model_store(int tile, void* first, size_t stride) {
  for (size_t row = take_start_row(tile); row < rows_of(tile); row++) {
    memcpy((char*)first + row * stride, tiles[tile][row], bytes_of(tile));
  }
}

// ---- Products. They work on whole rows, whose words past a tile's width are 0, and are never
// stored.

static void require_product(int c, int a, int b) {
  require_words(c), require_words(a), require_words(b);
  require(c != a && c != b && a != b, SIGILL, "a product names one tile twice");
  require(rows_of(c) == rows_of(a) && bytes_of(c) == bytes_of(b) && bytes_of(a) == 4 * rows_of(b),
          SIGILL, "the shapes of a product do not match");
  config[START_ROW] = 0;
}

static int32_t byte_of(uint32_t word, int place, bool is_signed) {
  const int32_t flip = is_signed ? 128 : 0;
  return ((int32_t)(word >> 8 * place & 0xFF) ^ flip) - flip;
}

void model_dot_bytes(int c, int a, int b, bool a_is_signed, bool b_is_signed) {
  require_product(c, a, b);
  for (size_t step = 0; step < rows_of(b); step++) {
    for (int place = 0; place < 4; place++) {
      int32_t column[WORDS];
      for (size_t j = 0; j < WORDS; j++) column[j] = byte_of(tiles[b][step][j], place, b_is_signed);
      for (size_t i = 0, rows = rows_of(c); i < rows; i++) {
        const int32_t factor = byte_of(tiles[a][i][step], place, a_is_signed);
        for (size_t j = 0; j < WORDS; j++) tiles[c][i][j] += (uint32_t)(factor * column[j]);
      }
    }
  }
}

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// The first halves of the words make one chain of multiply-adds, and the second halves another.
// Only then are the two added, and that sum added to c.
static __attribute__((noinline)) void add_bf16_products(int c, int a, int b) {
  for (size_t i = 0; i < rows_of(c); i++) {
    float firsts[WORDS] = {0}, seconds[WORDS] = {0};
    for (size_t step = 0, steps = rows_of(b); step < steps; step++) {
      const uint32_t word = tiles[a][i][step], *words = tiles[b][step];
#pragma GCC unroll 1  // so that it is vectorised instead
      for (size_t j = 0; j < WORDS; j++) {
        firsts[j] = fmaf(float_of(word << 16), float_of(words[j] << 16), firsts[j]);
        seconds[j] = fmaf(float_of(word & 0xFFFF0000), float_of(words[j] & 0xFFFF0000), seconds[j]);
      }
    }
    for (size_t j = 0; j < WORDS; j++)
      firsts[j] = float_of(tiles[c][i][j]) + (firsts[j] + seconds[j]);
    memcpy(tiles[c][i], firsts, sizeof firsts);
  }
}

// It rounds to the nearest, takes subnormal inputs and results for zero, and leaves MXCSR alone.
void model_dot_bf16(int c, int a, int b) {
  enum { SUBNORMALS_ARE_ZERO = 0x40 };
  require_product(c, a, b);
  const unsigned callers = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK | _MM_ROUND_NEAREST | _MM_FLUSH_ZERO_ON | SUBNORMALS_ARE_ZERO);
  add_bf16_products(c, a, b);
  _mm_setcsr(callers);
}
