// Runs the phases of a transposed convolution, a window at a time so that they share the cache.
//
// A phase's outputs are numbered by their position q, which is the input that the phase's first tap
// takes to them: output = q * stride + first tap * dilation - padding. Near the edges q may lie
// outside the input.
#include "operators/conv/phase_walk.h"
#include "operators/conv/phases.h"
#include "operators/conv/staging.h"

// A GEMM writes in place one row of a phase at a time, and reads its weights for each. Rows shorter
// than this are better joined in a buffer; the first applies if the weights stay in the cache.
enum { SHORT_ROW_CACHED = 12, SHORT_ROW = 48 };

typedef struct {
  ptrdiff_t begin, end;
} positions;

static size_t count_of(positions qs) { return qs.end > qs.begin ? (size_t)(qs.end - qs.begin) : 0; }

static positions common(positions a, positions b) {
  return (positions){a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

// One axis of a region.
typedef struct {
  conv_axis axis;
  conv_extent extent;
} phase_line;

static ptrdiff_t output_at(phase_line line, size_t first_tap, ptrdiff_t q) {
  return q * (ptrdiff_t)line.axis.stride + (ptrdiff_t)(first_tap * line.axis.dilation) -
         (ptrdiff_t)line.extent.pad;
}

// The first position of a phase whose output is at least this one.
static ptrdiff_t position_from(phase_line line, size_t first_tap, size_t output) {
  const ptrdiff_t stride = (ptrdiff_t)line.axis.stride;
  const ptrdiff_t distance = (ptrdiff_t)output - output_at(line, first_tap, 0);
  return distance > 0 ? (distance + stride - 1) / stride : distance / stride;
}

// A phase's positions in a window, which is counted from the phase's first.
static positions in_window(phase_line line, size_t first_tap, kiln_range window) {
  const ptrdiff_t begin = position_from(line, first_tap, 0) + (ptrdiff_t)window.first;
  return common((positions){begin, begin + (ptrdiff_t)window.count},
                (positions){begin, position_from(line, first_tap, line.extent.outputs)});
}

// The extent of the ordinary convolution that makes some positions, and its first input. It gets no
// input that it does not need, since that would change the rounding of a Winograd tile.
static size_t narrow_to(conv_extent* extent, conv_axis phase, positions qs) {
  const ptrdiff_t start = qs.begin - (ptrdiff_t)(conv_reach(phase) - 1);
  const positions inputs =
      common((positions){start, qs.end}, (positions){0, (ptrdiff_t)extent->inputs});
  *extent = (conv_extent){count_of(inputs), count_of(qs), start < 0 ? (size_t)-start : 0};
  return extent->inputs != 0 ? (size_t)inputs.begin : 0;
}

typedef struct {
  const conv_layer* conv;
  const conv_region* region;
  phase_line down, across;
  kiln_range rows, columns;
  char *outputs, *residuals;  // buffers
  void* scratch;
  kiln_range members;  // of a wide phase, whose outputs are wanted
} phase_window;

// The part of a region's outputs that starts at a pixel and goes on in steps of the strides.
static void thin_out(const conv_layer* conv, conv_region* region, size_t y, size_t x) {
  region->output =
      conv_advance_output(conv, region->output, conv_offset(region->output_strides, y, x, 0));
  region->residual =
      conv_advance(conv, region->residual, conv_offset(region->residual_strides, y, x, 0));
  region->output_strides.row *= conv->vertical.stride;
  region->residual_strides.row *= conv->vertical.stride;
  region->output_strides.pixel *= conv->horizontal.stride;
  region->residual_strides.pixel *= conv->horizontal.stride;
}

// Between a buffer and a tensor. Their `channel` strides lead from one member to the next.
static void copy_outputs(const phase_window* window, const conv_region* part, const void* from,
                         conv_strides from_strides, void* to, conv_strides to_strides) {
  const conv_layer* conv = window->conv;
  const size_t bytes = conv->output_element->bytes;
  for (size_t y = 0; y < part->rows.outputs; y++) {
    for (size_t i = 0; i < window->members.count; i++) {
      kiln_conv_copy_pixels(part->columns.outputs, window->region->channels * bytes,
                            conv_advance_output(conv, from, conv_offset(from_strides, y, 0, i)),
                            from_strides.pixel * bytes,
                            conv_advance_output(conv, to, conv_offset(to_strides, y, 0, i)),
                            to_strides.pixel * bytes);
    }
  }
}

// Whether a tensor has gaps within the pixels of a wide phase.
static bool splits_pixels(const conv_layer* conv, const conv_region* region) {
  const size_t dense = conv->output_channels;
  return kiln_conv_phase_width(conv) > 1 &&
         (region->output_strides.pixel != dense ||
          (region->residual != NULL && region->residual_strides.pixel != dense));
}

static bool has_short_rows(const conv_layer* layer, const conv_region* part) {
  if (!layer->plan.has_blocks || layer->plan.winograd_tile != 0) return false;
  const bool cached = layer->plan.packed_bytes <= layer->cache_bytes / 2;
  return part->rows.outputs > 1 && part->columns.outputs < (cached ? SHORT_ROW_CACHED : SHORT_ROW);
}

static void run_buffered(const conv_layer* layer, const conv_region* part, void* context) {
  const phase_window* window = context;
  const conv_layer* conv = window->conv;
  conv_strides dense = conv_pixel_strides(part->columns.outputs, part->channels);
  conv_region buffered = *part;
  buffered.output = window->outputs;
  buffered.output_strides = buffered.residual_strides = dense;
  conv_strides output = part->output_strides;
  conv_strides residual = part->residual_strides;
  dense.channel = conv->output_channels;
  output.channel = window->region->output_strides.pixel;
  residual.channel = window->region->residual_strides.pixel;
  const size_t skipped = window->members.first * dense.channel * conv->output_element->bytes;
  if (part->residual != NULL) {
    copy_outputs(window, part, part->residual, residual, window->residuals + skipped, dense);
    buffered.residual = window->residuals;
  }
  layer->method->run(layer, &buffered, window->scratch);
  copy_outputs(window, part, window->outputs + skipped, dense, part->output, output);
}

// The most outputs of a part that the buffers take at once, in whole tiles.
static conv_box buffer_box(const conv_layer* conv, const conv_layer* layer,
                           const conv_region* part) {
  const size_t tiles = kiln_conv_phase_buffer_pixels(conv) / layer->row_unit / layer->column_unit;
  const size_t across = kiln_min(kiln_divide_up(part->columns.outputs, layer->column_unit), tiles);
  return (conv_box){tiles / across * layer->row_unit, across * layer->column_unit, part->channels};
}

static bool are_same(positions a, positions b) { return a.begin == b.begin && a.end == b.end; }

// The members of a wide phase have the same positions, unless the layer shares the weights of one
// with other padding. Then those that agree are computed together, and the rest is thrown away.
static void run_phase(const conv_layer* conv, const conv_phase* phase, void* context) {
  phase_window* window = context;
  const conv_layer* layer = &phase->layer;
  const size_t width = kiln_conv_phase_width(conv);
  const positions ys = in_window(window->down, phase->first_tap_down, window->rows);
  for (size_t first = 0, end = 1; first < width; first = end++) {
    const size_t tap = phase->first_tap_across;
    const positions xs = in_window(window->across, tap + first, window->columns);
    while (end < width && are_same(xs, in_window(window->across, tap + end, window->columns)))
      end++;
    if (count_of(ys) == 0 || count_of(xs) == 0) continue;
    window->members = (kiln_range){first, end - first};
    conv_region part = *window->region;
    const size_t top = narrow_to(&part.rows, layer->vertical, ys);
    const size_t left = narrow_to(&part.columns, layer->horizontal, xs);
    part.input = conv_advance(conv, part.input, conv_offset(part.input_strides, top, left, 0));
    part.channels *= width;
    thin_out(conv, &part, (size_t)output_at(window->down, phase->first_tap_down, ys.begin),
             (size_t)output_at(window->across, tap + first, xs.begin));
    if (end - first < width || splits_pixels(conv, window->region) ||
        has_short_rows(layer, &part)) {
      kiln_conv_for_each_part(layer, &part, buffer_box(conv, layer, &part), run_buffered, window);
    } else {
      layer->method->run(layer, &part, window->scratch);
    }
  }
}

// ---- Gaps

static bool has_gaps(conv_axis axis) {
  return kiln_min(axis.kernel, kiln_conv_tap_period(axis)) < axis.stride;
}

static bool is_reached(phase_line line, size_t output) {
  const size_t phase = (output + line.extent.pad) % line.axis.stride;
  for (size_t tap = 0; tap < kiln_min(line.axis.kernel, line.axis.stride); tap++) {
    if (tap * line.axis.dilation % line.axis.stride == phase) return true;
  }
  return false;
}

static void fill_gaps(const conv_layer* conv, const phase_window* window, conv_work* fill) {
  const size_t height = window->down.extent.outputs;
  const size_t width = window->across.extent.outputs;
  for (size_t y = 0; y < kiln_min(conv->vertical.stride, height); y++) {
    const bool row_is_reached = is_reached(window->down, y);
    for (size_t x = 0; x < kiln_min(conv->horizontal.stride, width); x++) {
      if (row_is_reached && is_reached(window->across, x)) continue;
      conv_region gap = *window->region;
      gap.rows = (conv_extent){0, kiln_divide_up(height - y, conv->vertical.stride)};
      gap.columns = (conv_extent){0, kiln_divide_up(width - x, conv->horizontal.stride)};
      thin_out(conv, &gap, y, x);
      fill(conv, &gap, NULL);
    }
  }
}

void kiln_conv_run_phases(const conv_layer* conv, const conv_region* region, conv_work* fill,
                          void* scratch) {
  const size_t buffer_bytes = kiln_conv_phase_buffer_bytes(conv);
  phase_window window = {
      conv, region, {conv->vertical, region->rows}, {conv->horizontal, region->columns}};
  if (scratch != NULL) {
    window.outputs = scratch;
    window.residuals = window.outputs + buffer_bytes;
    window.scratch = window.residuals + buffer_bytes;
  }
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  const size_t height = kiln_divide_up(region->rows.outputs, conv->vertical.stride);
  const size_t width = kiln_divide_up(region->columns.outputs, conv->horizontal.stride);
  const size_t units = kiln_conv_phase_window(conv);
  const size_t across = kiln_divide_up(width, tile);
  const size_t strips = kiln_divide_up(across, units);
  const size_t bands = kiln_divide_up(height, units / kiln_divide_up(across, strips) * tile);
  for (size_t band = 0; band < bands; band++) {
    window.rows = kiln_share(height, tile, bands, band);
    for (size_t strip = 0; strip < strips; strip++) {
      window.columns = kiln_share(width, tile, strips, strip);
      kiln_conv_for_each_phase(conv, run_phase, &window);
    }
  }
  if (has_gaps(conv->vertical) || has_gaps(conv->horizontal)) fill_gaps(conv, &window, fill);
}
