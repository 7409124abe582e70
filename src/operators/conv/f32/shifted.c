// Direct convolution with the pixels of a row in the lanes, for layers whose channels or groups are
// too small to fill a vector. It takes any window, and either layout.
//
// A part of the input is copied into planes, with its padding. Each tap is then the same plane
// shifted by a constant, and rows run on into each other and into the next image. The sums that
// fall on the padding, marked x, are dropped:
//
//   0 0 0 0 0 0 a b c 0 0 d e f 0 0 0 0 0 0      a plane of 2 x 3, padded for 3 x 3 taps
//   A B C x x D E F                              its sums; tap (y, x) is shifted by 5 y + x
//
// With a stride, each phase of the input gets a plane of its own.
//
// A pointwise layer in NHWC needs no planes of input: the method "dot products" makes the same
// planes of sums straight from the pixels.
#include <string.h>

#include "operators/conv/f32/methods.h"
#include "operators/conv/move.h"

enum {
  MOST_WINDOW = 1 << 14,  // pixels that a window spans
  MOST_CHANNELS = 32,     // of a group, at once
  PART_FLOATS = 1 << 15,  // in all planes together, unless a large window needs more
  MOST_PART_FLOATS = 1 << 17,
  LEAST_PLANE = 512,
  MOST_PLANE = 4096,
  SUM_TERMS = 256  // longer sums are made in blocks, which keeps them accurate
};

static size_t phases_of(conv_axis axis) { return kiln_min(axis.stride, conv_reach(axis)); }

static size_t phase_count(const conv_layer* conv) {
  return kiln_times(phases_of(conv->vertical), phases_of(conv->horizontal));
}

static size_t window_floats(const conv_layer* conv) {
  return kiln_times(conv_halo(conv->vertical) + 1, conv_halo(conv->horizontal) + 1);
}

bool kiln_conv_suits_shifted(const conv_layer* conv) {
  return !conv_is_transposed(conv) &&
         kiln_times(window_floats(conv), phase_count(conv)) <= MOST_WINDOW;
}

// What is held at once. Several groups are taken only if they are whole, so that NHWC is read in
// cache lines. It depends on the layer alone, since `inputs` sets the order of the sums.
typedef struct {
  size_t groups, inputs, outputs;  // the last two are of one group
  size_t plane;                    // floats, with the padding
} shifted_limits;

static shifted_limits limits_of(const conv_layer* conv) {
  const size_t k = conv->group_inputs;
  const size_t n = conv->group_outputs;
  const size_t least = 9 * window_floats(conv);  // or the padding would be most of a plane
  const size_t channels =
      kiln_min(kiln_max(MOST_PART_FLOATS / (least * phase_count(conv)), 1), MOST_CHANNELS);
  shifted_limits limits = {1, kiln_min(k, channels), kiln_min(n, kiln_max(channels, 4))};
  if (limits.inputs == k && limits.outputs == n) {
    const size_t most = kiln_min(kiln_min(channels / k, 2 * channels / n), conv->groups);
    limits.groups = kiln_max(kiln_min(kiln_divide_up(KILN_LINE_FLOATS, kiln_min(k, n)), most), 1);
  }
  const size_t planes = limits.groups * (limits.inputs * phase_count(conv) + limits.outputs);
  limits.plane = kiln_max(kiln_min(PART_FLOATS / planes, MOST_PLANE), kiln_max(least, LEAST_PLANE));
  return limits;
}

conv_box kiln_conv_shifted_box(const conv_layer* conv, conv_box whole) {
  const size_t plane = limits_of(conv).plane;
  const size_t down = conv_halo(conv->vertical);
  const size_t across = conv_halo(conv->horizontal);
  const size_t widest = plane / (kiln_min(whole.rows, 3 * down + 1) + down) - across;
  // The widest of the nearly equal strips.
  const size_t columns = kiln_divide_up(whole.columns, kiln_divide_up(whole.columns, widest));
  const size_t rows = kiln_min(whole.rows, plane / (columns + across) - down);
  return (conv_box){rows, columns, whole.channels, plane / ((rows + down) * (columns + across))};
}

typedef struct {
  size_t offset_bytes, input_floats, sum_floats;
} shifted_sizes;

static shifted_sizes sizes_of(const conv_layer* conv, shifted_limits limits) {
  // The kernel works in whole tiles, and planes are staggered.
  const size_t plane =
      kiln_round_up(limits.plane + conv_panel(conv), KILN_LINE_FLOATS) + KILN_LINE_FLOATS;
  return (shifted_sizes){
      kiln_round_up(limits.inputs * conv->taps * sizeof(size_t), KILN_CACHE_LINE),
      limits.groups * limits.inputs * phase_count(conv) * plane,
      limits.groups * limits.outputs * plane};
}

static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  const shifted_limits limits = limits_of(conv);
  const void* kernel = conv->method == &kiln_conv_dots
                           ? (const void*)kiln_select_f32_matmul(table, true, limits.outputs,
                                                                 limits.plane, conv->group_inputs)
                           : kiln_select_f32_igemm_chw(table, limits.outputs, limits.plane,
                                                       limits.inputs * conv->taps);
  conv->pack = (const kiln_kernel*)kiln_select_f32_pack(table, conv->output_channels, conv->taps);
  conv->add = (const kiln_kernel*)kiln_select_f32_binary(table, KILN_ADD, false, limits.outputs,
                                                         limits.plane);
  if (!kiln_conv_use(conv, kernel, tuned) || conv->pack == NULL || conv->add == NULL) {
    return KILN_UNSUPPORTED;
  }
  conv->folds_batches = true;
  conv->channel_unit = conv->groups == 1 ? limits.outputs : limits.groups * conv->group_outputs;
  conv->plan.packed_bytes =
      kiln_times3(conv->output_channels, conv->group_inputs * conv->taps, sizeof(float));
  const shifted_sizes sizes = sizes_of(conv, limits);
  conv->scratch_bytes =
      sizes.offset_bytes + (sizes.input_floats + 2 * sizes.sum_floats) * sizeof(float);
  return KILN_OK;
}

// As [output channel][input channel of the group][tap].
static kiln_status pack(const conv_layer* conv, conv_weights weights) {
  const conv_weights taps_last = {weights.values, 0, weights.n_stride, weights.k_stride,
                                  weights.tap_stride};
  kiln_conv_pack(conv, taps_last, conv->output_channels, conv->group_inputs, conv->taps, 1,
                 conv->packed);
  return KILN_OK;
}

typedef struct {
  const conv_layer* conv;
  shifted_limits limits;
  size_t* offsets;  // of each tap of each input channel
  float *inputs, *sums, *residuals;
  // Of the part in hand.
  const conv_region* part;
  conv_strides strides;  // of the sums and of each phase's planes
  size_t length;         // of the sums of one channel, in whole tiles
  size_t staged;         // the first of the channels that `inputs` holds, or SIZE_MAX
} shifted_work;

static void find_offsets(const shifted_work* work) {
  const conv_layer* conv = work->conv;
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  size_t* offset = work->offsets;
  for (size_t y = 0; y < conv_reach(v); y += v.dilation) {
    for (size_t x = 0; x < conv_reach(h); x += h.dilation) {
      const size_t phase = y % v.stride * phases_of(h) + x % h.stride;
      *offset++ = conv_offset(work->strides, y / v.stride, x / h.stride, phase);
    }
  }
  const size_t channel = phase_count(conv) * work->strides.channel;
  for (size_t i = conv->taps; i < work->limits.inputs * conv->taps; i++) {
    work->offsets[i] = work->offsets[i - conv->taps] + channel;
  }
}

// The places along a phase's plane that hold input.
static kiln_range filled(conv_axis axis, conv_extent extent, size_t phase) {
  extent.outputs += conv_halo(axis);
  return kiln_conv_outputs_inside((conv_axis){.stride = axis.stride, .dilation = 1}, extent, phase);
}

static void stage_inputs(shifted_work* work, kiln_range channels) {
  if (work->staged == channels.first) return;
  work->staged = channels.first;
  const conv_layer* conv = work->conv;
  const conv_region* part = work->part;
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  conv_strides from = part->input_strides;
  from.row *= v.stride;
  from.pixel *= h.stride;
  conv_strides to = work->strides;
  to.channel *= phase_count(conv);
  for (size_t y = 0; y < phases_of(v); y++) {
    const kiln_range rows = filled(v, part->rows, y);
    for (size_t x = 0; x < phases_of(h) && rows.count != 0; x++) {
      const kiln_range columns = filled(h, part->columns, x);
      if (columns.count == 0) continue;
      const size_t first =
          conv_offset(part->input_strides, rows.first * v.stride + y - part->rows.pad,
                      columns.first * h.stride + x - part->columns.pad, channels.first);
      const size_t at = conv_offset(work->strides, rows.first, columns.first, y * phases_of(h) + x);
      kiln_conv_move(conv, (conv_box){rows.count, columns.count, channels.count, part->images},
                     (const float*)part->input + first, from, work->inputs + at, to);
    }
  }
}

// Adds some staged inputs of each group to the sums of its outputs. Both ranges are of one group.
static void multiply(const shifted_work* work, kiln_range groups, kiln_range inputs,
                     kiln_range outputs, kiln_clamp clamp) {
  const conv_layer* conv = work->conv;
  const size_t depth = conv->group_inputs * conv->taps;
  const size_t start = inputs.first * conv->taps;
  const size_t terms = inputs.count * conv->taps;
  const size_t plane = work->strides.channel;
  for (size_t group = 0; group < groups.count; group++) {
    const size_t channel = (groups.first + group) * conv->group_outputs + outputs.first;
    float* sums = work->sums + group * outputs.count * plane;
    for (size_t done = 0; done < terms; done += SUM_TERMS) {
      const size_t k = kiln_min(terms - done, SUM_TERMS);
      const bool is_first = start + done == 0;
      ((const kiln_f32_igemm_chw_kernel*)conv->kernels[0])
          ->run(&(kiln_f32_igemm_chw_kernel_args){
              .m = outputs.count,
              .n = work->length,
              .k = k,
              .a = (const float*)conv->packed + channel * depth + start + done,
              .a_stride = depth,
              .b = work->inputs + group * inputs.count * phase_count(conv) * plane,
              .offsets = work->offsets + done,
              .bias = is_first ? conv_bias(conv, channel) : NULL,
              .residual = is_first ? NULL : sums,
              .output = sums,
              .output_stride = plane,
              .clamp = start + done + k == depth ? clamp : CONV_NO_CLAMP});
    }
  }
}

static void sum_shifted(shifted_work* work, kiln_range groups, kiln_range outputs,
                        kiln_clamp clamp) {
  const size_t k = work->conv->group_inputs;
  for (size_t first = 0; first < k; first += work->limits.inputs) {
    const kiln_range inputs = {first, kiln_min(work->limits.inputs, k - first)};
    stage_inputs(work, (kiln_range){groups.first * k + first, groups.count * inputs.count});
    multiply(work, groups, inputs, outputs, clamp);
  }
}

// The layer has one group, and run.c presents its images as one long row.
static void sum_dots(const shifted_work* work, kiln_range outputs, kiln_clamp clamp) {
  const conv_layer* conv = work->conv;
  const size_t k = conv->input_channels;
  const size_t plane = work->strides.channel;
  for (size_t c = 0; c < outputs.count; c++) {
    const float bias = *conv_bias(conv, outputs.first + c);
    for (size_t i = 0; i < work->length; i++) work->sums[c * plane + i] = bias;
  }
  ((const kiln_f32_matmul_kernel*)conv->kernels[0])
      ->run(&(kiln_f32_matmul_kernel_args){outputs.count, work->part->columns.outputs, k,
                                           (const float*)conv->packed + outputs.first * k,
                                           work->part->input, k, work->part->input_strides.pixel,
                                           NULL, work->sums, work->sums, plane, clamp});
}

// Makes some outputs of each group, finishes them while they are planes, and moves them out.
static void make_outputs(shifted_work* work, kiln_range groups, kiln_range outputs) {
  const conv_layer* conv = work->conv;
  const conv_region* part = work->part;
  const size_t plane = work->strides.channel;
  const conv_box box = {part->rows.outputs, part->columns.outputs, groups.count * outputs.count,
                        part->images};
  const kiln_block block = {box.channels, work->length,
                            work->sums,   part->residual != NULL ? work->residuals : NULL,
                            plane,        plane};
  const float* residual = kiln_epilogue_residual(conv->epilogue, &block);
  const kiln_clamp clamp = kiln_epilogue_clamp(conv->epilogue, &block);
  if (conv->method == &kiln_conv_dots) {
    sum_dots(work, outputs, residual != NULL ? CONV_NO_CLAMP : clamp);
  } else {
    sum_shifted(work, groups, outputs, residual != NULL ? CONV_NO_CLAMP : clamp);
  }
  const size_t channel = groups.first * conv->group_outputs + outputs.first - part->first_channel;
  if (part->residual != NULL) {
    kiln_conv_move(conv, box,
                   (const float*)part->residual + channel * part->residual_strides.channel,
                   part->residual_strides, work->residuals, work->strides);
  }
  if (residual != NULL) {
    ((const kiln_f32_binary_kernel*)conv->add)
        ->run(&(kiln_f32_binary_kernel_args){block.rows, block.length, work->sums, residual,
                                             work->sums, plane, plane, plane, clamp});
  }
  kiln_epilogue_finish(conv->epilogue, &block);
  kiln_conv_move(conv, box, work->sums, work->strides,
                 (float*)part->output + channel * part->output_strides.channel,
                 part->output_strides);
}

static void lay_out_part(shifted_work* work, const conv_region* part) {
  const conv_layer* conv = work->conv;
  const shifted_limits limits = work->limits;
  const size_t pitch = part->columns.outputs + conv_halo(conv->horizontal);
  const size_t image = (part->rows.outputs + conv_halo(conv->vertical)) * pitch;
  const size_t last = (part->images - 1) * image + (part->rows.outputs - 1) * pitch;
  const size_t plane = conv_staggered(part->images * image + conv_panel(conv));
  work->part = part;
  work->strides = (conv_strides){pitch, 1, plane, image};
  work->length = kiln_round_up(last + part->columns.outputs, conv_panel(conv));
  work->staged = SIZE_MAX;
  if (part->residual != NULL) {
    memset(work->residuals, 0, limits.groups * limits.outputs * plane * sizeof(float));
  }
  if (conv->method == &kiln_conv_dots) return;
  find_offsets(work);
  // Every channel leaves the same places alone, so one clearing makes all their padding.
  memset(work->inputs, 0,
         limits.groups * limits.inputs * phase_count(conv) * plane * sizeof(float));
}

static void run_part(const conv_layer* conv, const conv_region* part, void* context) {
  shifted_work* work = context;
  lay_out_part(work, part);
  const kiln_range groups = conv_groups_of(conv, part);
  const size_t first = part->first_channel % conv->group_outputs;
  const size_t count = part->channels / groups.count;
  for (size_t group = 0; group < groups.count; group += work->limits.groups) {
    for (size_t c = 0; c < count; c += work->limits.outputs) {
      make_outputs(
          work,
          (kiln_range){groups.first + group, kiln_min(work->limits.groups, groups.count - group)},
          (kiln_range){first + c, kiln_min(work->limits.outputs, count - c)});
    }
  }
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  shifted_work work = {conv, limits_of(conv), scratch};
  const shifted_sizes sizes = sizes_of(conv, work.limits);
  work.inputs = (float*)scratch + sizes.offset_bytes / sizeof(float);
  work.sums = work.inputs + sizes.input_floats;
  work.residuals = work.sums + sizes.sum_floats;
  kiln_conv_for_each_part(conv, region, kiln_conv_shifted_box(conv, conv_box_of(region)), run_part,
                          &work);
}

const conv_method kiln_conv_shifted = {"shifted planes",        KILN_NCHW, prepare, pack, run,
                                       .takes_any_layout = true};
const conv_method kiln_conv_dots = {"dot products", KILN_NHWC, prepare,
                                    pack,           run,       .takes_any_layout = true};
