#include "operators/conv/strips.h"

#include <kiln/conv.h>
#include <string.h>

enum {
  LEAST_BAND_PIXELS = 48,  // of any layer; with fewer, it would mostly be reading its weights
  LEAST_SHARE = 8          // times the rows that a thread computes only to get started
};

// ---- Planning

static bool takes_strips(const conv_layer* conv) {
  const bool is_staged =
      (conv->method->layout != conv->layout && !conv->method->takes_any_layout) ||
      conv->repeats != 1;
  return conv->layout == KILN_NHWC && !is_staged && !conv->axes_swapped &&
         conv->plan.winograd_tile == 0;
}

size_t kiln_conv_strips_gain(const conv_link* link, const conv_call* call) {
  const conv_layer* writer = link[0].conv;
  const conv_layer* reader = link[1].conv;
  if (!takes_strips(writer) || !takes_strips(reader)) return 0;
  // Layers with many weights spend so long on each value that its trip to memory is hidden.
  const size_t weight_bytes = kiln_plus(writer->plan.packed_bytes, reader->plan.packed_bytes);
  if (weight_bytes > writer->cache_bytes / 16) return 0;
  const size_t bytes = conv_link_bytes(link, call->batch) / kiln_thread_count(call->threads);
  return bytes > writer->cache_bytes / 2 ? bytes : 0;
}

// The input rows that so many output rows move on by, and those that neighbouring bands share.
static size_t new_inputs(conv_axis axis, size_t outputs) {
  return axis.transposed ? kiln_divide_up(outputs, axis.stride) : kiln_times(outputs, axis.stride);
}
static size_t shared_inputs(conv_axis axis) {
  const size_t overlap = conv_reach(axis) - kiln_min(conv_reach(axis), axis.stride);
  return axis.transposed ? kiln_divide_up(overlap, axis.stride) : overlap;
}

// All that one band reads and writes.
static size_t band_bytes(const conv_strips* strips, size_t band) {
  size_t bytes = 0;
  size_t shared = 0;
  for (size_t i = strips->count; i-- > 0;) {
    const conv_link* link = &strips->links[i];
    const size_t rows = kiln_min(kiln_plus(band, shared), link->rows.outputs);
    bytes = kiln_plus(bytes, kiln_plus(kiln_times(rows, conv_link_row_bytes(link)),
                                       link->conv->plan.packed_bytes));
    band = new_inputs(link->conv->vertical, band);
    shared = shared_inputs(link->conv->vertical);
  }
  const conv_layer* first = strips->links->conv;
  const size_t pixels = kiln_times(kiln_min(kiln_plus(band, shared), strips->links->rows.inputs),
                                   strips->links->columns.inputs);
  return kiln_plus(bytes, kiln_times3(pixels, first->input_channels, first->element->bytes));
}

// 0 if not even one unit of rows fits.
static size_t tallest_band(const conv_strips* strips, size_t share) {
  const conv_layer* last = strips->links[strips->count - 1].conv;
  const size_t room = last->cache_bytes / 8 * 5;
  size_t fits = 0;
  for (size_t fails = kiln_divide_up(share, last->row_unit) + 1; fails - fits > 1;) {
    const size_t units = (fits + fails) / 2;
    if (band_bytes(strips, units * last->row_unit) <= room) {
      fits = units;
    } else {
      fails = units;
    }
  }
  return fits * last->row_unit;
}

// Whether each layer has enough to do in a band, and in a thread's share of the image.
static bool is_worthwhile(const conv_strips* strips, size_t share) {
  size_t band = strips->band;
  size_t repeated = 0;  // rows that the share before has computed too
  for (size_t i = strips->count; i-- > 0;) {
    const conv_link* link = &strips->links[i];
    if (kiln_times(band, link->columns.outputs) < LEAST_BAND_PIXELS) return false;
    if (strips->shares > 1 && repeated > share / LEAST_SHARE) return false;
    const conv_axis axis = link->conv->vertical;
    band = new_inputs(axis, band);
    share = new_inputs(axis, share);
    repeated = kiln_plus(new_inputs(axis, repeated), shared_inputs(axis));
    if (i != 0 && band < shared_inputs(axis)) return false;  // more would be moved than made
  }
  return true;
}

// A slot holds the buffers, and then the methods' scratch. Gives where each buffer starts, and
// returns where they end.
static size_t place_buffers(const conv_strips* strips, size_t starts[KILN_MAX_CHAIN]) {
  size_t end = 0;
  size_t rows = strips->band;
  for (size_t i = strips->count - 1; i-- > 0;) {
    const conv_link* link = &strips->links[i];
    // At most that, whatever the rounding to whole units adds at either end.
    rows = kiln_conv_most_inputs(link[1].conv->vertical, rows) + 2 * (link->conv->row_unit - 1);
    rows = kiln_min(rows, link->rows.outputs);
    starts[i] = end;
    end =
        kiln_round_up(kiln_plus(end, kiln_times(rows, conv_link_row_bytes(link))), KILN_CACHE_LINE);
  }
  return end;
}

bool kiln_conv_plan_strips(conv_strips* strips, const conv_link* links, size_t count,
                           const conv_call* call) {
  const conv_link* last = &links[count - 1];
  const size_t threads = kiln_thread_count(call->threads);
  const bool images_suffice = call->batch % threads == 0 || call->batch >= 8 * threads;
  const size_t units = kiln_divide_up(last->rows.outputs, last->conv->row_unit);
  *strips = (conv_strips){links, count, .shares = images_suffice ? 1 : threads};
  if (strips->shares > units) return false;
  const size_t share =
      kiln_share(last->rows.outputs, last->conv->row_unit, strips->shares, 0).count;
  strips->band = tallest_band(strips, share);
  if (!is_worthwhile(strips, share)) return false;

  size_t scratch_bytes = 0;
  for (size_t i = 0; i < count; i++) {
    scratch_bytes = kiln_max(scratch_bytes, links[i].conv->scratch_bytes);
  }
  size_t starts[KILN_MAX_CHAIN];
  return kiln_workspace_plan(&strips->workspace,
                             kiln_min(threads, kiln_times(call->batch, strips->shares)),
                             kiln_plus(place_buffers(strips, starts), scratch_bytes)) == KILN_OK;
}

// ---- Running

// One thread's way down one image.
typedef struct {
  const conv_strips* strips;
  conv_region ends;  // the first layer's input, and the last one's residual and output
  char* buffers[KILN_MAX_CHAIN];
  kiln_range held[KILN_MAX_CHAIN];  // the rows in each
  void* scratch;
} strips_walk;

static conv_strides dense_output(const conv_link* link) {
  return conv_pixel_strides(link->columns.outputs, link->conv->output_channels);
}

static const void* provide(strips_walk* walk, size_t index, kiln_range rows);

// Computes some rows of a layer's output. `region` says where the first of them goes.
static void compute(strips_walk* walk, size_t index, kiln_range rows, conv_region region) {
  const conv_link* link = &walk->strips->links[index];
  const conv_layer* conv = link->conv;
  region.rows = link->rows;
  region.columns = link->columns;
  region.channels = conv->output_channels;
  region.images = 1;
  region.mostly_padding = kiln_conv_is_mostly_padding(conv, link->rows, link->columns);
  const size_t top = kiln_conv_narrow(&region.rows, conv->vertical, rows);
  if (index == 0) {
    region.input_strides = walk->ends.input_strides;
    region.input = conv_advance(conv, walk->ends.input, top * region.input_strides.row);
  } else {
    region.input_strides = dense_output(link - 1);
    region.input = provide(walk, index - 1, (kiln_range){top, region.rows.inputs});
  }
  if (conv_is_pointwise(conv)) {  // one long row, as in run.c
    region.columns.inputs = region.columns.outputs = rows.count * link->columns.outputs;
    region.rows.inputs = region.rows.outputs = 1;
  }
  conv->method->run(conv, &region, walk->scratch);
}

// Slides a layer's buffer down until it holds these rows, and returns the first of them.
static const void* provide(strips_walk* walk, size_t index, kiln_range rows) {
  char* buffer = walk->buffers[index];
  if (rows.count == 0) return buffer;  // the reader sees only padding
  const conv_link* link = &walk->strips->links[index];
  const size_t row_bytes = conv_link_row_bytes(link);
  const size_t unit = link->conv->row_unit;
  const size_t first = rows.first - rows.first % unit;
  const size_t end = kiln_min(kiln_round_up(rows.first + rows.count, unit), link->rows.outputs);

  const kiln_range held = walk->held[index];
  const size_t kept = kiln_max(kiln_min(held.first + held.count, end), first) - first;
  if (kept != 0) memmove(buffer, buffer + (first - held.first) * row_bytes, kept * row_bytes);
  walk->held[index] = (kiln_range){first, end - first};
  if (first + kept != end) {
    compute(walk, index, (kiln_range){first + kept, end - first - kept},
            (conv_region){.output = buffer + kept * row_bytes,
                          .residual_strides = dense_output(link),
                          .output_strides = dense_output(link)});
  }
  return buffer + (rows.first - first) * row_bytes;
}

typedef struct {
  const conv_strips* strips;
  const conv_call* call;
  kiln_workspace workspace;
} strips_run;

static conv_strides strides_of(size_t width, size_t channels, size_t channel_stride) {
  return conv_pixel_strides(width, channel_stride != 0 ? channel_stride : channels);
}

static strips_walk begin_walk(const strips_run* run, size_t slot, size_t image) {
  const conv_call* call = run->call;
  const conv_link* first = run->strips->links;
  const conv_link* last = &first[run->strips->count - 1];
  const size_t width = last->columns.outputs;
  const size_t inputs = first->conv->input_channels;
  const size_t outputs = last->conv->output_channels;
  strips_walk walk = {
      run->strips,
      {.input_strides = strides_of(call->width, inputs, call->input_channel_stride),
       .residual_strides = strides_of(width, outputs, call->residual_channel_stride),
       .output_strides = strides_of(width, outputs, call->output_channel_stride)}};
  walk.ends.input =
      conv_advance(first->conv, call->input, image * call->height * walk.ends.input_strides.row);
  char* memory = kiln_workspace_slot(&run->workspace, slot);
  size_t starts[KILN_MAX_CHAIN];
  walk.scratch = memory + place_buffers(run->strips, starts);
  for (size_t i = 0; i + 1 < run->strips->count; i++) walk.buffers[i] = memory + starts[i];
  return walk;
}

static void run_share(const void* context, size_t slot, size_t index) {
  const strips_run* run = context;
  const conv_strips* strips = run->strips;
  const conv_link* last = &strips->links[strips->count - 1];
  const conv_layer* conv = last->conv;
  const size_t image = index / strips->shares;
  strips_walk walk = begin_walk(run, slot, image);
  const kiln_range share =
      kiln_share(last->rows.outputs, conv->row_unit, strips->shares, index % strips->shares);
  const size_t bands = kiln_divide_up(share.count, strips->band);
  for (size_t band = 0; band < bands; band++) {
    kiln_range rows = kiln_share(share.count, conv->row_unit, bands, band);
    rows.first += share.first;
    const size_t row = image * last->rows.outputs + rows.first;
    conv_region to = walk.ends;
    to.residual = conv_advance(conv, run->call->residual, row * to.residual_strides.row);
    to.output = conv_advance(conv, run->call->output, row * to.output_strides.row);
    compute(&walk, strips->count - 1, rows, to);
  }
}

kiln_status kiln_conv_run_strips(const conv_strips* strips, const conv_call* call) {
  strips_run run = {strips, call, strips->workspace};
  KILN_TRY(kiln_workspace_acquire(&run.workspace, call->workspace, call->workspace_size, NULL, 0));
  kiln_parallel_jobs(call->threads, call->batch * strips->shares, run_share, &run);
  kiln_workspace_release(&run.workspace);
  return KILN_OK;
}
