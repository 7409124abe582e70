// Plans and packs the phases of a transposed convolution.
#include "operators/conv/phases.h"

#include "operators/conv/phase_walk.h"
#include "operators/conv/staging.h"
#include "support/memory.h"

static size_t greatest_common_divisor(size_t a, size_t b) {
  while (b != 0) {
    const size_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

size_t kiln_conv_tap_period(conv_axis axis) {
  return axis.stride / greatest_common_divisor(axis.stride, axis.dilation);
}

// The first taps of the phases that have one tap more than the others, or of those others.
static kiln_range first_taps(conv_axis axis, bool longer) {
  const size_t period = kiln_conv_tap_period(axis);
  const size_t extra = axis.kernel % period;
  return longer ? (kiln_range){0, extra}
                : (kiln_range){extra, kiln_min(period, axis.kernel) - extra};
}

static conv_axis phase_axis(conv_axis axis, bool longer) {
  const size_t period = kiln_conv_tap_period(axis);
  const size_t taps = first_taps(axis, longer).count != 0 ? axis.kernel / period + longer : 0;
  const size_t dilation = taps > 1 ? axis.dilation / (axis.stride / period) : 1;
  // Each phase has a padding of its own, so the plan must allow for a whole window of it.
  return (conv_axis){taps, 1, dilation, taps * dilation, taps * dilation};
}

bool kiln_conv_phases_are_alike(conv_axis axis) { return first_taps(axis, true).count == 0; }

conv_axis kiln_conv_longest_phase(conv_axis axis) {
  return phase_axis(axis, !kiln_conv_phases_are_alike(axis));
}

static bool longer_down(size_t shape) { return shape / 2 == 0; }
static bool longer_across(size_t shape) { return shape % 2 == 0; }

size_t kiln_conv_phase_count(const conv_layer* conv, size_t shape) {
  return first_taps(conv->vertical, longer_down(shape)).count *
         first_taps(conv->horizontal, longer_across(shape)).count / kiln_conv_phase_width(conv);
}

void kiln_conv_describe_phases(conv_layer* conv) {
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    conv_layer* phase = &conv->phases[shape];
    *phase = *conv;
    phase->phases = NULL;
    phase->layout = KILN_NHWC;
    phase->vertical = phase_axis(conv->vertical, longer_down(shape));
    phase->horizontal = phase_axis(conv->horizontal, longer_across(shape));
    phase->taps = phase->vertical.kernel * phase->horizontal.kernel;
    phase->planned_rows = kiln_divide_up(conv->planned_rows, conv->vertical.stride);
    phase->planned_columns = kiln_divide_up(conv->planned_columns, conv->horizontal.stride);
  }
}

void kiln_conv_widen_phases(conv_layer* conv) {
  const conv_axis h = conv->horizontal;
  const size_t channels = conv->output_channels;
  const bool fills_tiles = channels % (4 * conv->lanes) == 0 && conv->plan.winograd_tile == 0;
  if (conv->groups > 1 || h.dilation > 1 || fills_tiles) return;
  const size_t sizes[] = {h.kernel, h.pad_before, h.pad_after, h.output_pad};
  size_t common = h.stride;
  for (size_t i = 0; i < 4; i++) common = greatest_common_divisor(common, sizes[i]);
  size_t width = kiln_max(CONV_WIDE_PHASE_CHANNELS / channels, 1);
  while (common % width != 0) width--;
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    conv->phases[shape].output_channels = conv->phases[shape].group_outputs = width * channels;
  }
}

static size_t packed_step(const conv_layer* phase) {
  return kiln_round_up(phase->plan.packed_bytes, KILN_CACHE_LINE);
}

size_t kiln_conv_phase_window(const conv_layer* conv) {
  // A block, and more while its input and the outputs of all phases fit in half of the cache.
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  const size_t elements =
      kiln_plus(tile * tile * conv->input_channels,
                kiln_times3(conv->row_unit, conv->column_unit, conv->output_channels));
  return kiln_max(conv->plan.block, conv->cache_bytes / 2 / conv->element->bytes / elements);
}

size_t kiln_conv_phase_buffer_pixels(const conv_layer* conv) {
  if (conv->plan.winograd_tile == 0)
    return conv->plan.has_blocks ? kiln_conv_phase_window(conv) : 0;
  const size_t tile = conv->plan.winograd_tile;
  const size_t block = kiln_times3(conv->plan.block, tile, conv->tiles_are_lines ? 1 : tile);
  return kiln_conv_phase_width(conv) > 1 ? block : 0;
}

size_t kiln_conv_phase_buffer_bytes(const conv_layer* conv) {
  return kiln_round_up(kiln_times3(kiln_conv_phase_buffer_pixels(conv),
                                   conv->phases->output_channels, conv->output_element->bytes),
                       KILN_CACHE_LINE);
}

void kiln_conv_join_phases(conv_layer* conv) {
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  conv->row_unit = tile * conv->vertical.stride;
  conv->column_unit = tile * conv->horizontal.stride;
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    const conv_layer* phase = &conv->phases[shape];
    if (phase->taps == 0) continue;
    for (size_t i = 0; phase->kernels[i] != NULL; i++) kiln_conv_use(conv, phase->kernels[i], NULL);
    conv->plan.block = phase->plan.block;
    conv->plan.has_blocks = phase->plan.has_blocks;
    conv->plan.packed_bytes =
        kiln_plus(conv->plan.packed_bytes,
                  kiln_times(kiln_conv_phase_count(conv, shape), packed_step(phase)));
    // The least common multiple, since the shapes may have different kernels.
    conv->channel_unit *=
        phase->channel_unit / greatest_common_divisor(conv->channel_unit, phase->channel_unit);
    conv->repeats = phase->repeats;
    conv->scratch_bytes = kiln_max(conv->scratch_bytes, phase->scratch_bytes);
  }
  if (kiln_conv_phase_width(conv) > 1) conv->channel_unit = conv->output_channels;
  // One buffer for outputs, and one for a residual.
  conv->scratch_bytes =
      kiln_plus(conv->scratch_bytes, kiln_times(2, kiln_conv_phase_buffer_bytes(conv)));
}

void kiln_conv_for_each_phase(const conv_layer* conv, phase_visitor* visit, void* context) {
  char* packed = conv->packed;
  const size_t width = kiln_conv_phase_width(conv);
  for (size_t shape = 0; shape < CONV_PHASE_SHAPES; shape++) {
    if (conv->phases[shape].taps == 0) continue;
    const kiln_range down = first_taps(conv->vertical, longer_down(shape));
    const kiln_range across = first_taps(conv->horizontal, longer_across(shape));
    conv_phase phase = {.layer = conv->phases[shape]};
    phase.layer.bias = conv->bias;
    phase.layer.padding = conv->padding;
    phase.layer.epilogue = conv->epilogue;
    for (size_t index = 0; index < down.count * across.count; index += width) {
      phase.first_tap_down = down.first + index / across.count;
      phase.first_tap_across = across.first + index % across.count;
      phase.layer.packed = packed;
      visit(conv, &phase, context);
      packed += packed_step(&phase.layer);
    }
  }
}

// ---- Packing

typedef struct {
  conv_weights weights;
  void* gathered;  // [tap][input channel of the group][output channel]
  kiln_status status;
} phase_packing;

// Copies one of the caller's taps, as [input channel of the group][output channel of the phase].
static void gather_tap(const conv_layer* conv, conv_weights weights, size_t tap, void* to) {
  const size_t bytes = conv->element->bytes;
  const size_t channels = conv->phases->output_channels;
  for (size_t k = 0; k < conv->group_inputs; k++) {
    for (size_t group = 0; group < conv->groups; group++) {
      const size_t at =
          group * weights.group_stride + k * weights.k_stride + tap * weights.tap_stride;
      kiln_conv_copy_pixels(conv->group_outputs, bytes, conv_advance(conv, weights.values, at),
                            weights.n_stride * bytes,
                            conv_advance(conv, to, k * channels + group * conv->group_outputs),
                            bytes);
    }
  }
}

static void pack_phase(const conv_layer* conv, const conv_phase* phase, void* context) {
  phase_packing* packing = context;
  if (packing->status != KILN_OK) return;
  const conv_layer* layer = &phase->layer;
  const size_t width = layer->horizontal.kernel;
  const size_t channels = layer->output_channels;
  const size_t tap_stride = conv->group_inputs * channels;
  for (size_t tap = 0; tap < layer->taps; tap++) {
    const size_t reversed = layer->taps - 1 - tap;
    const size_t y =
        phase->first_tap_down + reversed / width * kiln_conv_tap_period(conv->vertical);
    const size_t x =
        phase->first_tap_across + reversed % width * kiln_conv_tap_period(conv->horizontal);
    for (size_t i = 0; i < kiln_conv_phase_width(conv); i++) {
      gather_tap(
          conv, packing->weights, y * conv->horizontal.kernel + x + i,
          conv_advance(conv, packing->gathered, tap * tap_stride + i * conv->output_channels));
    }
  }
  packing->status = layer->method->pack(
      layer, (conv_weights){packing->gathered, layer->group_outputs, 1, tap_stride, channels});
}

kiln_status kiln_conv_pack_phases(const conv_layer* conv, conv_weights weights) {
  const size_t taps = kiln_conv_longest_phase(conv->vertical).kernel *
                      kiln_conv_longest_phase(conv->horizontal).kernel;
  const size_t bytes =
      taps * conv->group_inputs * conv->phases->output_channels * conv->element->bytes;
  phase_packing packing = {weights, kiln_allocate(bytes, "the weights of a phase")};
  if (packing.gathered == NULL) return KILN_OUT_OF_MEMORY;
  kiln_conv_for_each_phase(conv, pack_phase, &packing);
  kiln_free(packing.gathered);
  return packing.status;
}
