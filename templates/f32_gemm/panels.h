// What the three products share. Each cuts its output into panels of columns, and makes one pass
// down each panel, a tile of a few rows at a time. A tile's sums stay in registers for all of k.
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
#include <kiln/simd/tile.h>

enum { MOST_ROWS = 16 };  // that the manifest allows

// The size of a tile, and of the largest that its kernel has. These are constants.
typedef struct {
  size_t rows, vectors;
  size_t most_rows, most_vectors;
} tile_dims;

// Memory to fetch while the multiply-adds run.
typedef struct {
  uintptr_t address;
  size_t step;  // bytes
} prefetcher;

typedef struct {
  size_t column, columns;  // of the output
  const float* b;          // k rows, each as wide as the largest tile
  prefetcher ahead;
  vf32_epilogue to;                           // for the whole output
  _Alignas(vf32) float bias[8 * VF32_LANES];  // of the columns, padded with zeros to whole vectors
} gemm_pass;

KILN_INLINE vf32_epilogue epilogue_of(float* output, const float* residual, size_t stride,
                                      const kiln_clamp* clamp) {
  return (vf32_epilogue){.output = output,
                         .residual = residual,
                         .stride = stride,
                         .clamp = clamp,
                         .skip_min = !(clamp->min > -INFINITY),
                         .skip_max = !(clamp->max < INFINITY)};
}

// Rows are shared out evenly, because a short last tile would wait on its few sums: with at most 6
// rows in a tile, 13 rows are 5 + 4 + 4 and not 6 + 6 + 1.
typedef struct {
  size_t tiles, rows;
  size_t taller;  // this many tiles, the first, have one row more
} row_split;

KILN_INLINE row_split split_rows(size_t m, const size_t most_rows) {
  const size_t tiles = (m + most_rows - 1) / most_rows;
  return (row_split){.tiles = tiles, .rows = m / tiles, .taller = m % tiles};
}

// ---- Prefetching

// Prefetches in every four steps of k: one for each 8 columns of the panel.
KILN_INLINE size_t prefetch_count(const size_t width) { return width < 8 ? 1 : width / 8; }

// They are spread over the four steps.
KILN_INLINE void prefetch_after_step(prefetcher* ahead, const size_t step, const size_t width) {
  const size_t count = prefetch_count(width);
  KILN_UNROLLED
  for (size_t i = 0; i < count; i++) {
    if (i % 4 != step) continue;
    kiln_prefetch_far(ahead->address);
    ahead->address += ahead->step;
    KILN_OPAQUE(ahead->address);
  }
}

// The tiles of a pass share the fetching of the next packed panel: while one of them reads four
// rows of this panel, it fetches its share of four rows of the next.
KILN_INLINE prefetcher next_panel(const float* panel, const size_t width, row_split split) {
  const size_t four_rows = 4 * width * sizeof(float);
  return (prefetcher){(uintptr_t)panel, four_rows / prefetch_count(width) / split.tiles + 1};
}

// ---- The inputs of a tile

// Points a[0], a[1]... at rows from `first` on. Returns the row after them.
KILN_INLINE const float* point_at_rows(const float** a, const size_t rows, const float* first,
                                       size_t stride) {
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++, first = kiln_opaque_offset(first, stride)) a[i] = first;
  return first;
}

// Sets the bias of a pass from the kernel's, which may be NULL.
KILN_INLINE void pad_bias(gemm_pass* pass, const float* bias) {
  for (size_t j = 0; j < pass->columns; j += VF32_LANES) {
    const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
    const bool partial = count < VF32_LANES;
    vf32 part = vf32_zero();
    if (bias) part = vf32_load_part(bias + pass->column + j, partial, vtail_first(count));
    vf32_store(pass->bias + j, part);
  }
}

// Gathers `columns` floats of each row of b into a panel with rows of `width`.
KILN_INLINE void copy_panel(float* panel, const size_t width, const float* b, size_t stride,
                            size_t rows, size_t columns) {
  if (columns == width) {
    for (size_t i = 0; i < rows; i++) {
      KILN_UNROLLED
      for (size_t j = 0; j < width; j += VF32_LANES) {
        vf32_store(panel + i * width + j, vf32_load(b + i * stride + j));
      }
    }
    return;
  }
  for (size_t j = 0; j < columns; j += VF32_LANES) {
    const vtail tail = vtail_first(kiln_smaller(columns - j, VF32_LANES));
    for (size_t i = 0; i < rows; i++) {
      vf32_store(panel + i * width + j, vf32_load_tail(b + i * stride + j, tail));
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
  // Tiles that are both narrow and short are rare, and not worth the code of their own stores.
  const bool common = dims.vectors == dims.most_vectors || dims.rows + 1 >= dims.most_rows;
  if (KILN_LIKELY(common && pass->columns == dims.vectors * VF32_LANES)) {
    vf32_epilogue to = pass->to;
    to.partial = false;  // as a constant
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
