// What the three products share. Each cuts its output into panels of columns, and makes one pass
// down each panel, a tile of a few rows at a time. A tile's sums stay in registers until they end.
//
//                        b, one panel
//                      +------+
//                    k | #### |             the panel stays in cache through its pass
//           a          +------+
//     +-----------+    +------+------+---+
//     |           |    | tile |      |   |
//     | ######### |    | #### |      |   |  #### = bias + ######### * the panel
//     |           |    | tile |      |   |
//     +-----------+    +------+------+---+
//           k           pass 0 pass 1 pass 2, which is narrower
//
// Rounding errors grow with the length of a sum whose terms have one sign. So a long k is cut into
// blocks, each with a pass of its own, which starts from zero and takes the output so far as its
// residual. Only k decides the blocks, so a row gets the same bits in any company.
//
//     k    0 . . . . . . . . . 400 . . . . . . . 800 . . . . . . . 1200
//          + bias              + output          + output          + residual, clamp
//
// A residual that is the output itself cannot wait for that last step, and joins the first block.
#include <kiln/simd/tile.h>

enum {
  MOST_ROWS = 16,     // that the manifest allows
  MANY_ROWS = 96,     // over which a late panel costs little
  BLOCK_STEPS = 512,  // of k: so many equal terms are off by 8e-6 at most
  SHORT_STEPS = 160,  // so many roundings stay within 1e-5 even beside a much larger bias
};

// The size of a tile, and of the largest that its kernel has. These are constants.
typedef struct {
  size_t rows, vectors;
  size_t most_rows, most_vectors;
  bool masked;  // the ISA's trait
} tile_dims;

// Tiles are compiled for speed if they carry much of the work, and otherwise for size.
KILN_INLINE bool is_wide(tile_dims dims) {
  return dims.vectors == dims.most_vectors || dims.vectors >= 3;
}

// Memory to fetch while the multiply-adds run.
typedef struct {
  uintptr_t address;
  size_t step;  // bytes
} prefetcher;

// ---- Passes

typedef struct {
  size_t m, n, k;
  const float* bias;
  vf32_epilogue to;
} gemm_product;

typedef struct {
  size_t column, columns;  // of the output
  size_t first, steps;     // of k
  const float* b;          // a row for each of those steps, as wide as the largest tile
  prefetcher ahead;
  bool fetches_output;                  // each tile points `ahead` at the output of the next
  const float *early_bias, *late_bias;  // before the products or after them; NULL if not there
  vf32_epilogue to;                     // for the whole output
  gemm_product whole;
  size_t block_steps;
} gemm_pass;

// A pass of no work, which the first one follows.
KILN_INLINE gemm_pass before_passes(gemm_product whole) {
  size_t block_steps = whole.k;
  if (whole.k > BLOCK_STEPS) {  // nearly equal blocks, of whole rounds of the main loop
    const size_t blocks = (whole.k + BLOCK_STEPS - 1) / BLOCK_STEPS;
    block_steps = (whole.k + 4 * blocks - 1) / (4 * blocks) * 4;
  }
  gemm_pass pass;
  pass.column = pass.columns = pass.steps = 0, pass.first = whole.k, pass.fetches_output = false;
  pass.to = whole.to, pass.whole = whole, pass.block_steps = block_steps;
  return pass;
}

// The last step of a panel whose sums were made in blocks.
KILN_NOINLINE void add_residual(const gemm_pass* pass) {
  const kiln_clamp clamp = *pass->whole.to.clamp;  // a copy, which the stores cannot change
  vf32_epilogue to = {pass->whole.to.output, pass->whole.to.residual, .clamp = &clamp};
  for (size_t row = 0; row < pass->whole.m; row++) {
    for (size_t j = 0; j < pass->columns; j += VF32_LANES) {
      const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
      const size_t at = row * pass->to.stride + pass->column + j;
      to.partial = count < VF32_LANES, to.tail = vtail_first(count);
      vf32_finish(vf32_load_part(to.output + at, to.partial, to.tail), to, at);
    }
  }
}

// Moves on to the next block of k, or else to the next panel. False after the last.
KILN_INLINE bool next_pass(gemm_pass* pass, size_t width) {
  static const kiln_clamp no_clamp = {-INFINITY, INFINITY};
  const gemm_product* whole = &pass->whole;
  const bool residual_waits = whole->k > BLOCK_STEPS && whole->to.residual != NULL &&
                              whole->to.residual != whole->to.output;
  pass->first += pass->steps;
  if (pass->first == whole->k) {
    if (residual_waits) add_residual(pass);
    pass->first = 0, pass->column += pass->columns;
    pass->columns = kiln_smaller(whole->n - pass->column, width);
  }
  pass->steps = kiln_smaller(whole->k - pass->first, pass->block_steps);

  const bool starts = pass->first == 0, ends = pass->first + pass->steps == whole->k;
  pass->early_bias = whole->k <= SHORT_STEPS ? whole->bias : NULL;
  pass->late_bias = whole->k > SHORT_STEPS && starts ? whole->bias : NULL;
  pass->to.residual = !starts ? whole->to.output : residual_waits ? NULL : whole->to.residual;
  pass->to.clamp = ends && !residual_waits ? whole->to.clamp : &no_clamp;
  pass->to.skip_min = !(pass->to.clamp->min > -INFINITY);
  pass->to.skip_max = !(pass->to.clamp->max < INFINITY);
  return pass->columns != 0;
}

// Rows are shared out evenly, because a short last tile would wait on its few sums: with at most 6
// rows in a tile, 13 rows are 5 + 4 + 4 and not 6 + 6 + 1.
typedef struct {
  size_t first;  // row
  size_t tiles, rows;
  size_t taller;  // this many tiles, the first, have one row more
} row_split;

KILN_INLINE row_split split_rows(size_t first, size_t end, const size_t most_rows) {
  const size_t m = end - first, tiles = (m + most_rows - 1) / most_rows;
  return (row_split){.first = first, .tiles = tiles, .rows = m / tiles, .taller = m % tiles};
}

// ---- Prefetching

// The main loop moves a prefetcher on once in so many steps of k.
enum { PREFETCH_PERIOD = VF32_LANES >= 16 ? 4 : 2 };

// Each time it fetches as many floats as its tile is wide. A low tile of long vectors fetches a few
// times that, since its pass may have no other to share the work with.
KILN_INLINE void prefetch_in_step(prefetcher* ahead, tile_dims dims, const size_t step) {
  const size_t bytes = dims.vectors * sizeof(vf32), turn = step % PREFETCH_PERIOD;
  if (turn == 0 || (VF32_LANES >= 16 && (turn + 1) * dims.rows <= 8)) {
    KILN_UNROLLED
    for (size_t i = 0; i < bytes; i += 64) kiln_prefetch_far(ahead->address + turn * bytes + i);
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
KILN_INLINE void plan_fetching(gemm_pass* pass, const size_t width, size_t m, size_t tiles,
                               bool goes_on) {
  const bool last =
      pass->column + pass->columns == pass->whole.n && pass->first + pass->steps == pass->whole.k;
  pass->ahead = fetch_from(pass->b + pass->steps * width, width, tiles);
  const bool no_next = last && !goes_on;
  if (no_next) pass->ahead = (prefetcher){(uintptr_t)pass->b, 0};
  pass->fetches_output = (m >= MANY_ROWS || no_next) && pass->whole.k <= 128;
}

// Narrower vectors take long enough over a tile for the hardware to keep up.
KILN_INLINE void follow_output(prefetcher* ahead, const gemm_pass* pass, size_t row) {
  if (VF32_LANES < 16 || !pass->fetches_output) return;
  const size_t row_bytes = pass->to.stride * sizeof(float);
  *ahead = (prefetcher){(uintptr_t)(pass->to.output + pass->column) + row * row_bytes, row_bytes};
}

// ---- The inputs of a tile

// Points a[0], a[1]... at rows from `first` on. Returns the row after them.
KILN_INLINE const float* point_at_rows(const float** a, const size_t rows, const float* first,
                                       size_t stride) {
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++, first = kiln_opaque_offset(first, stride)) a[i] = first;
  return first;
}

// For a bias of columns: points the pass at a copy of its own part, padded to whole vectors.
KILN_INLINE void pad_bias(gemm_pass* pass, vf32* copy) {
  const float** bias = pass->early_bias ? &pass->early_bias : &pass->late_bias;
  if (*bias == NULL) return;
  for (size_t v = 0, j = 0; j < pass->columns; v++, j += VF32_LANES) {
    const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
    copy[v] = vf32_load_part(*bias + pass->column + j, count < VF32_LANES, vtail_first(count));
  }
  *bias = (const float*)copy;
}

KILN_INLINE void add_column_bias(vf32_row* c, tile_dims dims, const float* bias) {
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 part = vf32_load(bias + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) c[i][v] = vf32_add(c[i][v], part);
  }
}

// Gathers `columns` floats of each row of b into a panel with rows of `width`.
KILN_NOINLINE void copy_panel(float* panel, size_t width, const float* b, size_t stride,
                              size_t rows, size_t columns) {
  for (size_t j = 0; j < columns; j += VF32_LANES) {
    const size_t count = kiln_smaller(columns - j, VF32_LANES);
    for (size_t i = 0; i < rows; i++) {
      const vf32 part = vf32_load_part(b + i * stride + j, count < VF32_LANES, vtail_first(count));
      vf32_store(panel + i * width + j, part);
    }
  }
}

// ---- The output of a tile

// The slow way to finish a tile, for every size and any number of columns: a vector at a time.
KILN_NOINLINE void finish_from_memory(vf32_row* sums, size_t rows, const gemm_pass* pass,
                                      size_t offset) {
  vf32_epilogue to = pass->to;
  const kiln_clamp clamp = *to.clamp;  // a copy, which the stores cannot change
  to.clamp = &clamp, to.skip_min = to.skip_max = false;
  for (size_t v = 0, j = 0; j < pass->columns; v++, j += VF32_LANES) {
    const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
    to.partial = count < VF32_LANES, to.tail = vtail_first(count);
    for (size_t i = 0; i < rows; i++) vf32_finish(sums[i][v], to, offset + i * to.stride + j);
  }
}

// Adds the residual to the tile at `row`, clamps it and stores it.
KILN_INLINE void store_tile(vf32_row* c, tile_dims dims, const gemm_pass* pass, size_t row) {
  const size_t offset = row * pass->to.stride + pass->column;
  const size_t last_columns = pass->columns - (dims.vectors - 1) * VF32_LANES;
  const bool common = dims.vectors == dims.most_vectors || dims.rows + 1 >= dims.most_rows;
  if (KILN_LIKELY(common && (dims.masked || last_columns == VF32_LANES))) {
    vf32_epilogue to = pass->to;
    to.partial = dims.masked, to.tail = vtail_first(last_columns);
    vf32_finish_tile(c, dims.rows, dims.vectors, to, offset);
    return;
  }
  vf32_row sums[MOST_ROWS];  // a copy: given the address of c, the compiler would keep c in memory
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) sums[i][v] = c[i][v];
  }
  finish_from_memory(sums, dims.rows, pass, offset);
}
