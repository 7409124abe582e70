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
  BLOCK_STEPS = 512,  // of k: so many equal terms are off by 8e-6 at most
  SHORT_STEPS = 160,  // so many roundings stay within 1e-5 even beside a much larger bias
};

// The size of a tile, and of the largest that its kernel has. These are constants.
typedef struct {
  size_t rows, vectors;
  size_t most_rows, most_vectors;
  bool masked;  // the ISA's trait
  bool halved;  // only the low half of the last vector is wanted
} tile_dims;

// Tiles are compiled for speed if they carry much of the work, and otherwise for size.
KILN_INLINE bool is_wide(tile_dims dims) {
  return dims.vectors == dims.most_vectors || (dims.vectors >= 3 && dims.most_rows > 2);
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
