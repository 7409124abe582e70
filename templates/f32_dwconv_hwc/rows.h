// Cuts the output into spans, row by row, and runs a kernel's code on each.

// The two parts of a span, for one number of pixels.
typedef struct {
  void (*whole_tiles)(const window_span* span);
  void (*single_vectors)(const window_span* span);
} span_code;

// The taps of a window that fall inside the input, and the position of the first (0 if none does).
//
//     padded input   . . # # # # #       pad = 2
//     taps             0   1   2         start = 1, dilation = 2
//                          ^             first = 1, end = 3, position = 1
typedef struct {
  size_t first, end, position;
} tap_range;

KILN_INLINE tap_range taps_inside(size_t start, size_t pad, size_t dilation, size_t taps,
                                  size_t size) {
  tap_range range = {0, taps, 0};
  while (range.first < taps && start + range.first * dilation < pad) range.first++;
  while (range.end > range.first && start + (range.end - 1) * dilation >= pad + size) range.end--;
  if (range.first < range.end) range.position = start + range.first * dilation - pad;
  return range;
}

// Sets the span's `left` and `right` for the outputs from x on. Returns the input column that its
// tiles count from: the middle of the first window, or for any width that window's tap `left`.
KILN_INLINE size_t find_columns(const kiln_f32_dwconv_hwc_kernel_args* args, tile_dims dims,
                                window_span* span, size_t x, size_t pixels) {
  if (dims.window == 0) {
    const size_t start = x * span->stride, reach = (pixels - 1) * span->stride;
    const size_t pad = args->pad_left, taps = span->kernel_width, width = span->input_width;
    const tap_range first = taps_inside(start, pad, span->dilation, taps, width);
    const tap_range last =
        dims.pixels == 1 ? first : taps_inside(start + reach, pad, span->dilation, taps, width);
    span->left = last.first, span->right = first.end;
    span->inner_columns = span->input_width - kiln_smaller(reach, span->input_width);
    return span->column = start + span->left * span->dilation - args->pad_left;
  }
  const size_t start = x * dims.stride, end = start + (pixels - 1) * dims.stride + dims.window;
  span->left = args->pad_left - kiln_smaller(start, args->pad_left);
  span->right = end - kiln_smaller(end, args->pad_left + args->input_width);
  return start + dims.window / 2 - args->pad_left;
}

// How many channels to take through all the rows at once. With fewer, the rows under a window stay
// in the first-level cache until the next output row reads them again. But an image that does not
// fit in the second level is read fastest from one end to the other.
KILN_INLINE size_t channels_at_once(const kiln_f32_dwconv_hwc_kernel_args* args,
                                    const size_t panel) {
  enum { LEAST_RUN = 64, NEAR_FLOATS = 6 << 10, CACHED_FLOATS = 192 << 10 };
  const size_t held = (args->kernel_height + 1) * args->input_width;  // pixels, with the output's
  size_t run = (LEAST_RUN + panel - 1) / panel * panel;
  const bool cached = args->input_height * args->input_width * args->channels <= CACHED_FLOATS;
  if (!cached || held > 2 * NEAR_FLOATS / run) return args->channels;
  while (run < args->channels && held * 2 * run <= NEAR_FLOATS) run *= 2;
  return run;
}

KILN_INLINE void convolve_rows(const kiln_f32_dwconv_hwc_kernel_args* args, const tile_dims dims,
                               const span_code* sizes) {
  const size_t panel = dims.vectors * VF32_LANES, run = channels_at_once(args, panel);
  // A row's pixels are shared out evenly, because a short last tile would wait on its few sums.
  const size_t tiles = (args->output_width + dims.pixels - 1) / dims.pixels;
  const size_t narrow = args->output_width / tiles, wider = args->output_width % tiles;
  window_span span = {.row_step = args->dilation_height * args->input_row_stride,
                      .column_step = args->dilation_width * args->input_pixel_stride,
                      .panel = panel,
                      .taps = args->kernel_height * args->kernel_width,
                      .kernel_width = args->kernel_width,
                      .bias = args->bias,
                      .to = {args->output, args->residual, args->output_pixel_stride, &args->clamp,
                             .skip_max = !(args->clamp.max < INFINITY)},
                      .stride = args->stride_width,
                      .dilation = args->dilation_width,
                      .input_width = args->input_width,
                      .pixel_step = args->stride_width * args->input_pixel_stride};

  for (span.first = 0; span.first < args->channels; span.first = span.end) {
    span.end = kiln_smaller(span.first + run, args->channels);
    span.middle = span.end - span.end % panel;
    const bool has_whole = span.middle != span.first, has_rest = span.middle != span.end;
    for (size_t y = 0; y < args->output_height; y++) {
      const tap_range rows =
          taps_inside(y * args->stride_height, args->pad_top, args->dilation_height,
                      args->kernel_height, args->input_height);
      const float* input_row = args->input + rows.position * args->input_row_stride;
      span.rows = rows.end - rows.first;
      span.first_tap = rows.first * args->kernel_width;
      span.weights = args->packed + span.first_tap * panel;
      for (size_t tile = 0, x = 0; tile < tiles; tile++) {
        const size_t pixels = narrow + (tile < wider);
        const size_t column = find_columns(args, dims, &span, x, pixels);
        span.input = kiln_opaque_offset(input_row, column * args->input_pixel_stride);
        span.output = y * args->output_row_stride + x * args->output_pixel_stride;
        if (has_whole) sizes[pixels - 1].whole_tiles(&span);
        if (panel > 1 && has_rest) sizes[pixels - 1].single_vectors(&span);
        x += pixels;
      }
    }
  }
}
