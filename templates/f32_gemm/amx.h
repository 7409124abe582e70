// The products on AMX, by kiln/simd/amx/split.h. They read the same packed floats as the vector
// kernels, and make the same passes (panels.h), but in shorter blocks of k.
#ifdef KILN_SIMD_AMX_H
#include <kiln/simd/amx/split.h>

typedef struct {
  gemm_product whole;
  bool is_planar;         // b is a plain matrix, and the bias belongs to the rows
  amx_split_block block;  // only what all blocks share, and b at its start
} split_product;

KILN_NOINLINE void run_split_product(const split_product* product) {
  const gemm_product* whole = &product->whole;
  gemm_pass pass = before_passes(*whole);
  // Each block rounds the output once more, so a longer sum keeps the passes of the vector kernels.
  if (whole->k <= (size_t)SHORT_STEPS * AMX_SPLIT_STEPS) pass.block_steps = AMX_SPLIT_STEPS;
  amx_split_block block = product->block;
  block.rows = whole->m;
  amx_config callers;
  amx_borrow(&callers, AMX_ROW_BYTES);
  while (next_pass(&pass, AMX_PANEL)) {
    const float* bias = pass.first == 0 ? whole->bias : NULL;
    block.first_step = pass.first, block.steps = pass.steps, block.columns = pass.columns;
    block.b = product->block.b + pass.first * block.b_stride +
              pass.column * (product->is_planar ? 1 : whole->k);
    block.end =
        product->is_planar ? (amx_ending){pass.to, .row_bias = bias} : (amx_ending){pass.to, bias};
    block.end = amx_ending_at(block.end, 0, pass.column);
    (pass.steps <= AMX_SPLIT_STEPS ? amx_multiply_split : amx_multiply_split_long)(&block);
  }
  amx_give_back(&callers);
}

// A block that spans several pieces is copied.
KILN_NOINLINE void find_pieces(const void* source, amx_band* band) {
  const kiln_f32_igemm_kernel_args* args = source;
  const float* const* pieces =
      args->a + band->first_step / args->k * args->a_stride + band->first_row;
  size_t skipped = band->first_step % args->k;
  for (size_t done = 0; done < band->steps; skipped = 0, pieces += args->a_stride) {
    const size_t steps = kiln_smaller(args->k - skipped, band->steps - done);
    for (size_t i = 0; i < band->count; i++) {
      const float* piece = pieces[i] + args->a_offset + skipped;
      band->rows[i] = steps == band->steps ? piece : band->copy[i];
      for (size_t at = 0; steps != band->steps && at < steps; at += VF32_LANES) {
        const vtail tail = vtail_first(kiln_smaller(steps - at, VF32_LANES));
        vf32_store_tail(&band->copy[i][done + at], vf32_load_tail(piece + at, tail), tail);
      }
    }
    done += steps;
  }
}

#endif
