// Cuts planes into tiles, and runs a kernel over them. Read it from the bottom up.
//
// A tile is a band of rows by a strip of columns. The last band and the last strip move back to
// overlap the ones before, so that all tiles have one size:
//
//              strip 0   strip 1
//             +---------+------+--+------+
//     band 0  |         |      |//|      |      //  is computed twice
//             +---------+------+--+------+
//     band 1  |         |      |//|      |
//             +---------+------+--+------+
//                              strip 2
//
// Small planes are common, so the tiles are listed once and the list is run for every channel.
//
// A tile loads `reach` floats from each of `span` input rows. Rows of padding are skipped. Columns
// of padding are loaded all the same, from the ends of the neighbouring rows, and masked to zero.
// For the top left tile of a 3x3 window:
//
//             <---- reach ---->
//             . . . . . . . . .      `top` rows of padding
//             A # # # # # # # #      A  the anchor: the middle row of the first window
//             m # # # # # # # #      m  masked, as A is here: the end of the row above
//             m # # # # # # # #      #  the input
//
// Offsets to the left of a plane's first float wrap around, and come right again when added to.

// What the code here needs to know of a kernel.
typedef struct {
  size_t window, stride;
  size_t most_rows, width;  // of a tile's output
  size_t reach, mask_count;
  void (*make_masks)(vmask* masks, const float* inside);
  void (*const* heights)(const tile_job* job);  // for tiles of 1 to most_rows rows
  float* scratch;                               // room for a tile's input, and then its output
  vmask* masks;                                 // mask_count for each of MASK_SETS
} tile_kernel;

// Only strips near an edge meet padding, so the others share a set of masks. With an EDGE of 1:
//
//     strip   0  1  2  3  4  5
//     set     0  3  3  3  1  2
enum { EDGE = VF32_LANES == 1 ? 2 : 1, MASK_SETS = 2 * EDGE + 2, INNER_SET = MASK_SETS - 1 };
enum { MOST_TILES = 128 };           // in one list
enum { CACHED_FLOATS = 192 << 10 };  // of an input that the second-level cache may hold

typedef struct {
  const kiln_f32_dwconv_chw_kernel_args* args;
  const tile_kernel* kernel;
  size_t rows, span;  // of a tile's output and input
  size_t bands, strips;
  size_t first_right_strip;  // the first of those at the right edge with masks of their own
  size_t last_x, last_y;     // where the last strip and band start in the output
  // Floats from plane to plane if nothing lies between them, and otherwise 0. What lies between
  // rows or planes is not the caller's, and may not be touched even in passing.
  size_t dense_input, dense_output;
} tiling;

// The first output column of a strip.
KILN_INLINE size_t strip_x(const tiling* cut, size_t strip) {
  return kiln_smaller(strip * cut->kernel->width, cut->last_x);
}

// ---- Masks

KILN_INLINE size_t mask_set_of(const tiling* cut, size_t strip) {
  if (strip < EDGE) return strip;
  return strip < cut->first_right_strip ? INNER_SET : EDGE + strip - cut->first_right_strip;
}

KILN_INLINE void make_mask_sets(const tiling* cut) {
  const tile_kernel* kernel = cut->kernel;
  for (size_t set = 0; set < MASK_SETS; set++) {
    size_t strip = set < EDGE ? set : cut->first_right_strip + set - EDGE;
    if (set == INNER_SET) strip = EDGE;
    const size_t first_column = strip_x(cut, strip) * kernel->stride - cut->args->pad_left;
    for (size_t i = 0; i < kernel->reach; i++) {
      kernel->scratch[i] = first_column + i < cut->args->input_width ? 1.0f : 0.0f;
    }
    kernel->make_masks(kernel->masks + set * kernel->mask_count, kernel->scratch);
  }
}

// ---- Tiles

KILN_INLINE plane_tile tile_at(const tiling* cut, size_t band, size_t strip) {
  const kiln_f32_dwconv_chw_kernel_args* args = cut->args;
  const tile_kernel* kernel = cut->kernel;
  const size_t y = kiln_smaller(band * cut->rows, cut->last_y), x = strip_x(cut, strip);
  const size_t first = y * kernel->stride, end = first + cut->span;  // rows of the padded input
  const size_t anchor_row = first + kernel->window / 2 - args->pad_top;
  return (plane_tile){
      .input = anchor_row * args->input_row_stride + x * kernel->stride - args->pad_left,
      .output = y * args->output_row_stride + x,
      .masks = kernel->masks + mask_set_of(cut, strip) * kernel->mask_count,
      .top = (uint8_t)(args->pad_top - kiln_smaller(first, args->pad_top)),
      .bottom = (uint8_t)(end - kiln_smaller(end, args->pad_top + args->input_height))};
}

// Whether a tile's loads stay inside the caller's memory.
KILN_INLINE bool loads_fit(const tiling* cut, const plane_tile* tile, size_t channel) {
  const kiln_f32_dwconv_chw_kernel_args* args = cut->args;
  const size_t stride = args->input_row_stride;
  const size_t rows_above = cut->kernel->window / 2 - tile->top;  // between the top and the anchor
  // Where its first and last rows start, plus pad_left so that neither is negative.
  const size_t first =
      channel * cut->dense_input + tile->input + args->pad_left - rows_above * stride;
  const size_t last = first + (cut->span - tile->top - tile->bottom - 1) * stride;
  const size_t end = (args->channels - 1) * cut->dense_input + args->input_height * stride;
  return stride == args->input_width && first >= args->pad_left && last + cut->kernel->reach <= end;
}

// Likewise its stores. In a plane narrower than a tile they spill into the rows below, which is
// harmless if those are the caller's and are written later.
KILN_INLINE bool stores_fit(const tiling* cut, const plane_tile* tile, size_t channel) {
  const kiln_f32_dwconv_chw_kernel_args* args = cut->args;
  const size_t width = args->output_width;
  if (width >= cut->kernel->width) return true;
  const size_t last = tile->output + (cut->rows - 1) * width;
  const size_t end =
      (args->channels - 1 - channel) * cut->dense_output + args->output_height * width;
  return args->output_row_stride == width && last + cut->kernel->width <= end;
}

// One tile of one plane, through the scratch memory wherever whole vectors would not fit.
KILN_NOINLINE void run_carefully(const tiling* cut, tile_job job, plane_tile tile, size_t strip,
                                 size_t channel) {
  const kiln_f32_dwconv_chw_kernel_args* args = cut->args;
  const tile_kernel* kernel = cut->kernel;
  const size_t reach = kernel->reach, half = kernel->window / 2;
  // Of the floats that it loads from a row, the first `left` are padding and `count` are input.
  const size_t start = strip_x(cut, strip) * kernel->stride;
  const size_t left = args->pad_left - kiln_smaller(start, args->pad_left);
  const size_t count = kiln_smaller(reach, args->pad_left + args->input_width - start) - left;
  const bool copy_in = count != reach && !loads_fit(cut, &tile, channel);
  const bool copy_out = !stores_fit(cut, &tile, channel);
  float* output = job.first.output + tile.output;

  if (copy_in) {
    memset(kernel->scratch, 0, cut->span * reach * sizeof(float));
    for (size_t row = tile.top; row < cut->span - tile.bottom; row++) {
      const size_t from = tile.input + left + (row - half) * args->input_row_stride;
      memcpy(kernel->scratch + row * reach + left, job.first.input + from, count * sizeof(float));
    }
    job.first.input = kernel->scratch;
    job.first.input_row_stride = reach;
    tile.input = half * reach;
  }
  if (copy_out) {
    job.first.output = kernel->scratch + cut->span * reach;
    job.output_row_stride = kernel->width;
    tile.output = 0;
  }
  job.tiles = &tile, job.tiles_end = &tile + 1;
  kernel->heights[cut->rows - 1](&job);
  for (size_t row = 0; copy_out && row < cut->rows; row++) {
    memcpy(output + row * args->output_row_stride, job.first.output + row * kernel->width,
           args->output_width * sizeof(float));
  }
}

// The part of a job for `count` channels from `channel` on.
KILN_INLINE tile_job some_channels(const tiling* cut, tile_job job, size_t channel, size_t count) {
  job.channels = count;
  job.first.input += channel * job.input_plane_stride;
  job.first.output += channel * job.output_plane_stride;
  job.first.weights += channel * cut->kernel->window * cut->kernel->window;
  job.first.bias += channel * job.bias_step;
  return job;
}

// A list of tiles, for every channel. Usually only the first and last planes need care, and one
// call computes all those between.
KILN_NOINLINE void run_tiles(const tiling* cut, tile_job job, size_t first_strip) {
  const size_t channels = cut->args->channels, stride = cut->kernel->stride;
  // No tile loads from before the first, moved to the left edge, or after the last, moved to the
  // right edge.
  const plane_tile* last = job.tiles_end - 1;
  plane_tile lowest = *job.tiles, highest = *last;
  lowest.input -= strip_x(cut, first_strip) * stride;
  highest.input += (cut->last_x - last->output % cut->args->output_row_stride) * stride;
  size_t end = channels;  // of those whose tiles all end inside the caller's memory
  while (end > 0 && !(loads_fit(cut, &highest, end - 1) && stores_fit(cut, last, end - 1))) end--;

  for (size_t channel = 0; channel < channels;) {
    const bool fits = channel < end && loads_fit(cut, &lowest, channel);
    const tile_job part = some_channels(cut, job, channel, fits ? end - channel : 1);
    if (fits) {
      cut->kernel->heights[cut->rows - 1](&part);
    } else {
      size_t strip = first_strip;
      for (const plane_tile* tile = job.tiles; tile != job.tiles_end; tile++) {
        run_carefully(cut, part, *tile, strip, channel);
        if (++strip == cut->strips) strip = 0;
      }
    }
    channel += part.channels;
  }
}

// ---- Planes

// The height of tile that does the least work, counting a band's set-up as two rows.
KILN_INLINE size_t best_rows(size_t height, size_t most) {
  size_t best = 1, least = 3 * height;
  for (size_t rows = 2; rows <= kiln_smaller(height, most); rows++) {
    const size_t work = (height + rows - 1) / rows * (rows + 2);
    if (work <= least) best = rows, least = work;
  }
  return best;
}

KILN_INLINE tiling cut_planes(const kiln_f32_dwconv_chw_kernel_args* args,
                              const tile_kernel* kernel) {
  const size_t rows = best_rows(args->output_height, kernel->most_rows);
  const size_t bands = (args->output_height + rows - 1) / rows;
  const size_t strips = (args->output_width + kernel->width - 1) / kernel->width;
  const size_t input_plane = args->input_height * args->input_width;
  const size_t output_plane = args->output_height * args->output_width;
  // With a second list of tiles, a store that spilled into the next plane would spoil finished
  // rows.
  const bool one_list = bands <= MOST_TILES;
  return (tiling){
      .args = args,
      .kernel = kernel,
      .rows = rows,
      .span = (rows - 1) * kernel->stride + kernel->window,
      .bands = bands,
      .strips = strips,
      .first_right_strip = strips - kiln_smaller(strips, EDGE + 1),
      .last_x = args->output_width - kiln_smaller(args->output_width, kernel->width),
      .last_y = args->output_height - rows,
      .dense_input = args->input_plane_stride == input_plane ? input_plane : 0,
      .dense_output = args->output_plane_stride == output_plane && one_list ? output_plane : 0};
}

KILN_NOINLINE void convolve_planes(const kiln_f32_dwconv_chw_kernel_args* args,
                                   const tile_kernel* kernel) {
  const tiling cut = cut_planes(args, kernel);
  make_mask_sets(&cut);

  static const float no_bias = 0.0f;
  const size_t band_bytes = cut.rows * kernel->stride * args->input_row_stride * sizeof(float);
  const bool is_far = args->channels * cut.dense_input > CACHED_FLOATS;
  plane_tile tiles[MOST_TILES];
  tile_job job = {.tiles = tiles,
                  .first = {.input = args->input,
                            .weights = args->weights,
                            .bias = args->bias ? args->bias : &no_bias,
                            .output = args->output,
                            .input_row_stride = args->input_row_stride},
                  .input_plane_stride = args->input_plane_stride,
                  .output_plane_stride = args->output_plane_stride,
                  .output_row_stride = args->output_row_stride,
                  .bias_step = args->bias != NULL,
                  .ahead_step = band_bytes / cut.strips,
                  .prefetch = cut.strips > 2 || is_far,
                  .skip_max = !(args->clamp.max < INFINITY),
                  .clamp = args->clamp};
  for (size_t band = 0, strip = 0; band < cut.bands;) {
    const size_t first_strip = strip;
    job.ahead = (band + 1) * band_bytes + strip * job.ahead_step + 1024;
    size_t count = 0;
    for (; count < MOST_TILES && band < cut.bands; count++) {
      tiles[count] = tile_at(&cut, band, strip);
      if (++strip == cut.strips) strip = 0, band++;
    }
    job.tiles_end = tiles + count;
    run_tiles(&cut, job, first_strip);
  }
}
