// How Winograd covers a convolution with tiles, whatever its stride and dilation.
//
// F(m, r) needs r taps and m outputs that move along the input in equal steps. So a tile takes
// outputs that are one dilation apart, and the kernel is cut into pieces whose taps are one stride
// apart. Each piece has a tile of input of its own, which counts as further input channels:
//
//   7 taps, stride 2    a b c d e f g   ->   a c e g  and  b d f 0
//   7 taps, m = 5       a b c d e f g   ->   a b c d  and  e f g 0     as m + r is at most 9
//
// An axis along which nothing is transformed has m = 1 and a piece for each tap.
//
// The last plane along an axis holds only the last tap, and feeds only the last output. Pieces that
// end in a zero and tiles that the edge cuts short therefore need none, and both are put in an
// order that lets a plane's GEMM leave them out.
#ifndef KILN_OPERATORS_CONV_TILING_H
#define KILN_OPERATORS_CONV_TILING_H

#include "operators/conv/layer.h"

typedef struct {
  size_t tile, taps, size;  // m, r and m + r - 1
  size_t step;              // from one output of a tile to the next
  size_t pieces, full;      // the first `full` pieces end in a true tap
} conv_tile_axis;

typedef struct {
  conv_tile_axis down, across;
} conv_tiling;

// For the layer's winograd_tile.
conv_tiling kiln_conv_tiling(const conv_layer* conv);

static inline size_t conv_planes(conv_tiling tiling) {
  return tiling.down.size * tiling.across.size;
}

static inline size_t conv_pieces(conv_tiling tiling) {
  return kiln_times(tiling.down.pieces, tiling.across.pieces);
}

// ---- Pieces

// Start from zeros.
typedef struct {
  size_t index, phase, first_tap;
} conv_piece;

static inline conv_piece conv_next_piece(conv_piece piece, conv_axis axis, conv_tile_axis along) {
  if (piece.phase + 1 < axis.stride) {
    return (conv_piece){piece.index + 1, piece.phase + 1, piece.first_tap + 1};
  }
  return (conv_piece){piece.index + 1, 0, piece.first_tap + 1 + (along.taps - 1) * axis.stride};
}

// Its place among the pieces: first those that are full only downwards, then both ways, then only
// across, then neither.
static inline size_t conv_piece_slot(conv_tiling tiling, size_t down, size_t across) {
  const size_t full = tiling.across.full;
  const size_t rest = tiling.across.pieces - full;
  if (across < full) return tiling.down.full * rest + down * full + across;
  return (down < tiling.down.full ? 0 : tiling.down.pieces * full) + down * rest + across - full;
}

// The slots whose weights are not all zero in the plane of this row and column.
kiln_range kiln_conv_plane_pieces(conv_tiling tiling, size_t row, size_t column);

// ---- Tiles

// Along an axis, tiles are numbered by their first output, so that the short ones come last.
typedef struct {
  size_t whole, count;
} conv_tile_count;

conv_tile_count kiln_conv_count_tiles(conv_tile_axis along, size_t outputs);

// A region's tiles, through all its images: first those that only the right edge cuts short, then
// the whole ones, then those at the bottom.
typedef struct {
  conv_tiling tiling;
  conv_tile_count down, across;
  size_t images;
  size_t right, bottom, count;
} conv_tile_order;

conv_tile_order kiln_conv_order_tiles(conv_tiling tiling, const conv_region* region);

typedef struct {
  size_t image, top, left;  // of its first output
} conv_tile;

// Lists a range of the tiles.
void kiln_conv_list_tiles(const conv_tile_order* order, kiln_range range, conv_tile* tiles);

#endif  // KILN_OPERATORS_CONV_TILING_H
