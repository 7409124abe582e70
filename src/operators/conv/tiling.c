#include "operators/conv/tiling.h"

#include "support/winograd.h"

static conv_tile_axis cut_kernel(conv_axis axis, size_t tile, size_t taps) {
  const size_t span = kiln_times(axis.stride, taps);  // of the pieces that interleave
  const size_t whole = axis.kernel / span * axis.stride;
  const size_t rest = axis.kernel % span;
  return (conv_tile_axis){.tile = tile,
                          .taps = taps,
                          .size = tile + taps - 1,
                          .step = tile > 1 ? axis.dilation : 1,
                          .pieces = whole + kiln_min(rest, axis.stride),
                          .full = whole + rest - kiln_min(rest, span - axis.stride)};
}

conv_tiling kiln_conv_tiling(const conv_layer* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t tile = conv->plan.winograd_tile;
  const size_t down = kiln_winograd_taps(v.kernel, v.stride);
  const size_t across = kiln_winograd_taps(h.kernel, h.stride);
  if (kiln_winograd_is_square(down, across)) {
    return (conv_tiling){cut_kernel(v, tile, down), cut_kernel(h, tile, across)};
  }
  const size_t longer = kiln_max(down, across);
  const size_t most = KILN_WINOGRAD_MAX_SIZE + 1 - kiln_min(tile, KILN_WINOGRAD_MAX_SIZE - 1);
  const size_t taps = kiln_divide_up(longer, kiln_divide_up(longer, most));
  return down > across ? (conv_tiling){cut_kernel(v, tile, taps), cut_kernel(h, 1, 1)}
                       : (conv_tiling){cut_kernel(v, 1, 1), cut_kernel(h, tile, taps)};
}

kiln_range kiln_conv_plane_pieces(conv_tiling tiling, size_t row, size_t column) {
  const conv_tile_axis down = tiling.down;
  const conv_tile_axis across = tiling.across;
  size_t first = 0;
  size_t end = down.pieces * across.pieces;
  if (column == across.size - 1) {
    first = down.full * (across.pieces - across.full);
    end = first + down.pieces * across.full;
  }
  if (row == down.size - 1) end = kiln_min(end, down.full * across.pieces);
  return (kiln_range){first, end - first};
}

conv_tile_count kiln_conv_count_tiles(conv_tile_axis along, size_t outputs) {
  const size_t unit = along.tile * along.step;  // `step` tiles interleave to cover it
  const size_t tiles = outputs / unit * along.step;
  const size_t rest = outputs % unit;
  return (conv_tile_count){tiles + rest - kiln_min(rest, unit - along.step),
                           tiles + kiln_min(rest, along.step)};
}

conv_tile_order kiln_conv_order_tiles(conv_tiling tiling, const conv_region* region) {
  const conv_tile_count down = kiln_conv_count_tiles(tiling.down, region->rows.outputs);
  const conv_tile_count across = kiln_conv_count_tiles(tiling.across, region->columns.outputs);
  const size_t images = region->images;
  return (conv_tile_order){tiling,
                           down,
                           across,
                           images,
                           .right = images * down.whole * (across.count - across.whole),
                           .bottom = images * (down.count - down.whole) * across.count,
                           .count = images * down.count * across.count};
}

// Walks along an axis without dividing, which would take as long as a small tile does.
typedef struct {
  size_t index, turn, output;  // `turn` counts the tiles that interleave
} tile_cursor;

static tile_cursor cursor_at(conv_tile_axis along, size_t index) {
  const size_t turn = index % along.step;
  return (tile_cursor){index, turn, (index - turn) * along.tile + turn};
}

static tile_cursor next_tile(conv_tile_axis along, tile_cursor at) {
  if (at.turn + 1 < along.step) return (tile_cursor){at.index + 1, at.turn + 1, at.output + 1};
  return (tile_cursor){at.index + 1, 0, at.output + 1 + (along.tile - 1) * along.step};
}

// Lists a range of the tiles that lie in these rows and columns of tiles, image after image.
static void list_zone(conv_tiling tiling, kiln_range rows, kiln_range columns, kiln_range range,
                      conv_tile* tiles) {
  const tile_cursor top = cursor_at(tiling.down, rows.first);
  const tile_cursor left = cursor_at(tiling.across, columns.first);
  const size_t row = range.first / columns.count;
  size_t image = row / rows.count;
  tile_cursor y = cursor_at(tiling.down, rows.first + row % rows.count);
  tile_cursor x = cursor_at(tiling.across, columns.first + range.first % columns.count);
  for (size_t i = 0; i < range.count; i++) {
    tiles[i] = (conv_tile){image, y.output, x.output};
    x = next_tile(tiling.across, x);
    if (x.index < columns.first + columns.count) continue;
    x = left;
    y = next_tile(tiling.down, y);
    if (y.index < rows.first + rows.count) continue;
    y = top;
    image++;
  }
}

void kiln_conv_list_tiles(const conv_tile_order* order, kiln_range range, conv_tile* tiles) {
  const conv_tile_count down = order->down;
  const conv_tile_count across = order->across;
  const struct {
    kiln_range rows, columns;
  } zones[] = {{{0, down.whole}, {across.whole, across.count - across.whole}},
               {{0, down.whole}, {0, across.whole}},
               {{down.whole, down.count - down.whole}, {0, across.count}}};
  size_t start = 0;
  for (size_t i = 0; i < sizeof zones / sizeof *zones; i++) {
    const size_t size = order->images * zones[i].rows.count * zones[i].columns.count;
    const size_t first = kiln_max(range.first, start);
    const size_t end = kiln_min(range.first + range.count, start + size);
    if (first < end) {
      list_zone(order->tiling, zones[i].rows, zones[i].columns,
                (kiln_range){first - start, end - first}, tiles + (first - range.first));
    }
    start += size;
  }
}
