// Runs the phases of a transposed convolution, a window at a time so that they share the cache.
//
// A phase's outputs are numbered by their position q, which is the input that the phase's first tap
// takes to them: output = q * stride + first tap * dilation - padding. Near the edges q may lie
// outside the input.
#include <string.h>

#include "operators/conv/phase_sets.h"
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

// Where any of some phases has an output.
static positions positions_of(phase_line line, kiln_range first_taps) {
  return (positions){position_from(line, first_taps.first + first_taps.count - 1, 0),
                     position_from(line, first_taps.first, line.extent.outputs)};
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
  const conv_region* region;
  phase_line down, across;
  kiln_range rows, columns;   // counted from each set's first position
  char *outputs, *residuals;  // buffers
  void* scratch;
} phase_window;

static positions in_window(phase_line line, kiln_range first_taps, kiln_range window) {
  const positions all = positions_of(line, first_taps);
  const ptrdiff_t begin = all.begin + (ptrdiff_t)window.first;
  return common(all, (positions){begin, begin + (ptrdiff_t)window.count});
}

// The part of a region's outputs that starts at a pixel and goes on in steps of the strides.
static void thin_out(const conv_layer* conv, conv_region* region, size_t y, size_t x) {
  region->output = conv_advance(conv, region->output, conv_offset(region->output_strides, y, x, 0));
  region->residual =
      conv_advance(conv, region->residual, conv_offset(region->residual_strides, y, x, 0));
  region->output_strides.row *= conv->vertical.stride;
  region->residual_strides.row *= conv->vertical.stride;
  region->output_strides.pixel *= conv->horizontal.stride;
  region->residual_strides.pixel *= conv->horizontal.stride;
}

// ---- Through a buffer, which holds [row][column][phase down][phase across][channel]

typedef struct {
  const conv_layer* conv;
  const phase_window* window;
  const phase_set* set;
  positions ys, xs;
  char* buffer;
  const void* tensor;
  conv_strides strides;  // of the tensor
  bool to_tensor;
} phase_copy;

// Copies columns `xs` of neighbouring phases, which must lie together in the tensor.
static void copy_phases(const phase_copy* copy, size_t down, kiln_range across, positions xs) {
  const phase_window* window = copy->window;
  const phase_set* set = copy->set;
  const positions ys = common(copy->ys, positions_of(window->down, (kiln_range){down, 1}));
  const size_t count = count_of(xs);
  if (count == 0) return;
  const size_t bytes = copy->conv->element->bytes;
  const size_t pixel_bytes = window->region->channels * bytes;
  const size_t buffer_step = set->down.count * set->across.count * pixel_bytes;
  const size_t tensor_step = window->across.axis.stride * copy->strides.pixel * bytes;
  const size_t phase =
      (down - set->down.first) * set->across.count + across.first - set->across.first;
  const size_t x = (size_t)output_at(window->across, across.first, xs.begin);
  for (ptrdiff_t q = ys.begin; q < ys.end; q++) {
    const size_t position =
        (size_t)(q - copy->ys.begin) * count_of(copy->xs) + (size_t)(xs.begin - copy->xs.begin);
    char* buffer = copy->buffer + position * buffer_step + phase * pixel_bytes;
    const size_t y = (size_t)output_at(window->down, down, q);
    char* tensor = conv_advance(copy->conv, copy->tensor, conv_offset(copy->strides, y, x, 0));
    const size_t length = across.count * pixel_bytes;
    if (copy->to_tensor) {
      kiln_conv_copy_pixels(count, length, buffer, buffer_step, tensor, tensor_step);
    } else {
      kiln_conv_copy_pixels(count, length, tensor, tensor_step, buffer, buffer_step);
    }
  }
}

static void copy_set(const phase_copy* copy) {
  const phase_line line = copy->window->across;
  const kiln_range down = copy->set->down;
  const kiln_range across = copy->set->across;
  // Where every phase has an output, those of one row go in one piece if the tensor is dense.
  positions inner = copy->xs;
  inner = common(inner, positions_of(line, (kiln_range){across.first, 1}));
  inner = common(inner, positions_of(line, (kiln_range){across.first + across.count - 1, 1}));
  if (count_of(inner) == 0 || copy->strides.pixel != copy->window->region->channels) {
    inner = (positions){copy->xs.end, copy->xs.end};
  }
  for (size_t y = down.first; y < down.first + down.count; y++) {
    copy_phases(copy, y, across, inner);
    for (kiln_range x = {across.first, 1}; x.first < across.first + across.count; x.first++) {
      const positions own = positions_of(line, x);
      copy_phases(copy, y, x, common(own, (positions){copy->xs.begin, inner.begin}));
      copy_phases(copy, y, x, common(own, (positions){inner.end, copy->xs.end}));
    }
  }
}

static void run_buffered(phase_copy copy, conv_region part) {
  const phase_window* window = copy.window;
  const conv_region* region = window->region;
  part.channels *= copy.set->down.count * copy.set->across.count;
  part.output = window->outputs;
  part.output_strides = part.residual_strides =
      conv_pixel_strides(part.columns.outputs, part.channels);
  if (region->residual != NULL) {
    part.residual = copy.buffer = window->residuals;
    // Merged phases have a few outputs beyond the edges, which get no residual.
    memset(copy.buffer, 0, part.rows.outputs * part.output_strides.row * copy.conv->element->bytes);
    copy.tensor = region->residual;
    copy.strides = region->residual_strides;
    copy_set(&copy);
  }
  copy.set->layer.method->run(&copy.set->layer, &part, window->scratch);
  copy.buffer = window->outputs;
  copy.tensor = region->output;
  copy.strides = region->output_strides;
  copy.to_tensor = true;
  copy_set(&copy);
}

// ---- Windows

static bool needs_buffer(const phase_set* set, const conv_region* part) {
  const conv_layer* layer = &set->layer;
  if (set->down.count * set->across.count > 1) return true;
  if (!layer->plan.has_blocks || layer->plan.winograd_tile != 0) return false;
  const bool cached = layer->plan.packed_bytes <= layer->cache_bytes / 2;
  return part->rows.outputs > 1 && part->columns.outputs < (cached ? SHORT_ROW_CACHED : SHORT_ROW);
}

static void run_set(const conv_layer* conv, const phase_set* set, void* context) {
  const phase_window* window = context;
  const positions ys = in_window(window->down, set->down, window->rows);
  const positions xs = in_window(window->across, set->across, window->columns);
  if (count_of(ys) == 0 || count_of(xs) == 0) return;
  conv_region part = *window->region;
  const size_t top = narrow_to(&part.rows, set->layer.vertical, ys);
  const size_t left = narrow_to(&part.columns, set->layer.horizontal, xs);
  part.input = conv_advance(conv, part.input, conv_offset(part.input_strides, top, left, 0));
  if (needs_buffer(set, &part)) {
    run_buffered((phase_copy){conv, window, set, ys, xs}, part);
    return;
  }
  thin_out(conv, &part, (size_t)output_at(window->down, set->down.first, ys.begin),
           (size_t)output_at(window->across, set->across.first, xs.begin));
  set->layer.method->run(&set->layer, &part, window->scratch);
}

// The most positions that a set has along a line.
static size_t most_positions(const conv_layer* conv, phase_line line) {
  const bool merged = kiln_conv_most_phase_channels(conv) > conv->output_channels;
  const size_t spread = merged ? kiln_min(line.axis.kernel, line.axis.stride) - 1 : 0;
  return kiln_divide_up(line.extent.outputs + spread, line.axis.stride);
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
      region, {conv->vertical, region->rows}, {conv->horizontal, region->columns}};
  if (scratch != NULL) {
    window.outputs = scratch;
    window.residuals = window.outputs + buffer_bytes;
    window.scratch = window.residuals + buffer_bytes;
  }
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  const size_t height = most_positions(conv, window.down);
  const size_t width = most_positions(conv, window.across);
  const size_t units = kiln_conv_phase_window(conv);
  const size_t across = kiln_divide_up(width, tile);
  const size_t strips = kiln_divide_up(across, units);
  const size_t bands = kiln_divide_up(height, units / kiln_divide_up(across, strips) * tile);
  for (size_t band = 0; band < bands; band++) {
    window.rows = kiln_share(height, tile, bands, band);
    for (size_t strip = 0; strip < strips; strip++) {
      window.columns = kiln_share(width, tile, strips, strip);
      kiln_conv_for_each_phase(conv, run_set, &window);
    }
  }
  if (has_gaps(conv->vertical) || has_gaps(conv->horizontal)) fill_gaps(conv, &window, fill);
}
