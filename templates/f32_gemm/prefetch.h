// What a pass fetches while its multiply-adds run. None of it changes a result.

enum { MANY_ROWS = 96 };  // over which the wait for a cold panel is spread thin

// The main loop moves a prefetcher on once in so many steps of k. A pass of at least as many tiles
// therefore fetches every line of the next panel.
enum { PREFETCH_PERIOD = 2 };

// Each time it fetches as many floats as its tile is wide. A pass of a single row moves on by more
// than that, so its kernel spreads two fetches a step over the whole distance.
KILN_INLINE void prefetch_in_step(prefetcher* ahead, tile_dims dims, const size_t step) {
  const size_t bytes = dims.vectors * sizeof(vf32), turn = step % PREFETCH_PERIOD;
  if (VF32_LANES >= 16 && dims.most_rows == 1) {
    KILN_UNROLLED
    for (size_t i = 0; i < 2; i++) {
      kiln_prefetch_far(ahead->address);
      ahead->address += (ahead->step + 3) / 4;
      KILN_OPAQUE(ahead->address);
    }
    return;
  }
  if (turn == 0) {
    KILN_UNROLLED
    for (size_t i = 0; i < bytes; i += 64) kiln_prefetch_far(ahead->address + i);
  }
  if (turn + 1 < PREFETCH_PERIOD) return;
  ahead->address += ahead->step;
  KILN_OPAQUE(ahead->address);
}

// Spreads the fetching of memory over a pass, at the rate of so many floats in so many steps.
KILN_INLINE prefetcher fetch_from(const float* first, size_t floats, size_t steps) {
  return (prefetcher){(uintptr_t)first, PREFETCH_PERIOD * floats * sizeof(float) / steps + 1};
}

// Has a pass over packed panels fetch the next one. With a short k it fetches its own output
// instead, if it has many rows or there is no next. `goes_on` says that more panels are likely to
// follow the last: fetching from a page that was never touched is slow.
KILN_INLINE void plan_fetching(gemm_pass* pass, const size_t width, size_t tiles, bool goes_on) {
  const bool last =
      pass->column + pass->columns == pass->whole.n && pass->first + pass->steps == pass->whole.k;
  pass->ahead = fetch_from(pass->b + pass->steps * width, width, tiles);
  const bool no_next = last && !goes_on;
  if (no_next) pass->ahead = (prefetcher){(uintptr_t)pass->b, 0};
  pass->fetches_output = (pass->whole.m >= MANY_ROWS || no_next) && pass->whole.k <= 128;
}

// The first pass is the one that finds `a` cold. That matters most if `a` has many rows, and they
// are longer than the pass's rows of output.
KILN_INLINE void consider_fetching_a(gemm_pass* pass, const float* a, size_t stride,
                                     row_split split) {
  const size_t m = pass->whole.m, k = pass->whole.k;
  const bool is_first = pass->column == 0 && pass->first == 0, dense = stride <= 2 * k;
  if (!is_first || !dense || m < MANY_ROWS || k <= pass->columns) return;
  pass->ahead = fetch_from(a + (split.rows + 1) * stride, m * stride, split.tiles * pass->steps);
  pass->fetches_output = false;
}

// Narrower vectors take long enough over a tile for the hardware to keep up.
KILN_INLINE void follow_output(prefetcher* ahead, const gemm_pass* pass, size_t row) {
  if (VF32_LANES < 16 || !pass->fetches_output) return;
  const size_t row_bytes = pass->to.stride * sizeof(float);
  *ahead = (prefetcher){(uintptr_t)(pass->to.output + pass->column) + row * row_bytes, row_bytes};
}
