// Many models are trained or published in bf16 or f16, and exported in float32. A product of few
// rows waits for its weights, so it is nearly twice as fast if they go back to 16 bits.
#include <kiln/convert.h>
#include <kiln/kernels.h>
#include <string.h>

#include "operators/operators.h"

enum {
  CHUNK = 1024,
  LEAST_WEIGHTS = 1 << 15,  // fewer stay in the nearest caches
  LEAST_COLUMNS = 16,       // of a tile; the ISAs that have narrower ones are slow to widen
  MOST_ROWS = 16            // more wait for arithmetic
};

static bool convert(kiln_type from, kiln_type to, size_t count, const void* input, void* output) {
  const kiln_convert_args args = {sizeof args, from, to, count, input, output};
  return kiln_convert(NULL, &args) == KILN_OK;
}

static bool fit_exactly(const float* weights, size_t count, kiln_type type) {
  for (size_t first = 0; first < count; first += CHUNK) {
    const size_t length = count - first < CHUNK ? count - first : CHUNK;
    uint16_t halves[CHUNK];
    float again[CHUNK];
    if (!convert(KILN_F32, type, length, weights + first, halves) ||
        !convert(type, KILN_F32, length, halves, again) ||
        memcmp(again, weights + first, length * sizeof(float)) != 0) {
      return false;
    }
  }
  return true;
}

static bool widens_quickly(kiln_type type) {
  const kiln_f16_gemm_kernel* gemm = kiln_select_f16_gemm(NULL, KILN_F32, type, 1, 1, 1);
  return gemm != NULL && gemm->info.tile_columns >= LEAST_COLUMNS;
}

void narrow_weights(kiln_f32_linear_desc* desc, kiln_mixed* mixed) {
  static const kiln_type types[] = {KILN_BF16, KILN_F16};
  const size_t count = desc->input_channels * desc->output_channels;
  if (count < LEAST_WEIGHTS || desc->rows > MOST_ROWS) return;
  for (size_t i = 0; i < sizeof types / sizeof *types && desc->weights != NULL; i++) {
    if (!widens_quickly(types[i]) || !fit_exactly(desc->weights, count, types[i])) continue;
    uint16_t* halves = allocate(count * sizeof *halves);
    convert(KILN_F32, types[i], count, desc->weights, halves);
    mixed->weight_type = types[i];
    mixed->weights = halves;
    desc->weights = NULL;
  }
}
