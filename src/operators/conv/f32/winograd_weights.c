#include "operators/conv/f32/winograd_weights.h"

#include <string.h>

#include "operators/conv/move.h"
#include "support/memory.h"

static size_t depth_of(const conv_layer* conv, conv_tiling tiling) {
  return kiln_times(conv_pieces(tiling), conv->group_inputs);
}

size_t kiln_conv_weight_plane(const conv_layer* conv, conv_tiling tiling) {
  return conv_staggered(
      kiln_times(conv_packed_column(conv, conv->output_channels), depth_of(conv, tiling)));
}

// Copies one output channel's filter as [tap of a piece][piece][input channel], with `tap_stride`
// floats from tap to tap. The zeros that end the short pieces are there already.
static void gather_filter(const conv_layer* conv, conv_tiling tiling, conv_weights weights,
                          float* to, size_t tap_stride) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t k = conv->group_inputs;
  for (conv_piece y = {0}; y.index < tiling.down.pieces; y = conv_next_piece(y, v, tiling.down)) {
    for (conv_piece x = {0}; x.index < tiling.across.pieces;
         x = conv_next_piece(x, h, tiling.across)) {
      float* piece = to + conv_piece_slot(tiling, y.index, x.index) * k;
      for (size_t i = 0; i < tiling.down.taps; i++) {
        for (size_t j = 0; j < tiling.across.taps; j++, piece += tap_stride) {
          const size_t row = y.first_tap + i * v.stride;
          const size_t column = x.first_tap + j * h.stride;
          if (row >= v.kernel || column >= h.kernel) continue;
          const float* from =
              (const float*)weights.values + (row * h.kernel + column) * weights.tap_stride;
          kiln_conv_copy_pixels(k, sizeof(float), from, weights.k_stride * sizeof(float), piece,
                                sizeof(float));
        }
      }
    }
  }
}

// G g, in double precision, of `n` gathered filters. `plane` is room for one more tap.
static void transform_lines(const conv_layer* conv, conv_weights gathered, size_t n, float* plane,
                            float* packed, size_t plane_stride) {
  const kiln_winograd_matrices* matrices = conv->transforms;
  const float* taps = gathered.values;
  for (size_t row = 0; row < matrices->size; row++) {
    for (size_t i = 0; i < n * gathered.n_stride; i++) {
      double sum = 0;
      for (size_t tap = 0; tap < matrices->kernel; tap++) {
        sum += matrices->weights[row][tap] * taps[tap * gathered.tap_stride + i];
      }
      plane[i] = (float)sum;
    }
    kiln_conv_pack(conv, (conv_weights){plane, .n_stride = gathered.n_stride, .k_stride = 1}, n, 1,
                   gathered.n_stride, conv_panel(conv), packed + row * plane_stride);
  }
}

static void transform_squares(const conv_layer* conv, conv_weights weights, size_t n, size_t depth,
                              float* packed, size_t plane_stride) {
  ((const kiln_f32_winograd_weights_kernel*)conv->pack)
      ->run(&(kiln_f32_winograd_weights_kernel_args){
          n, depth, weights.values, weights.n_stride, weights.tap_stride, weights.k_stride,
          conv_panel(conv), packed, plane_stride, conv->transforms});
}

// Closes up the pieces that a plane needs, in each of its panels.
static void drop_zero_pieces(const conv_layer* conv, conv_tiling tiling) {
  const size_t piece = conv->group_inputs * conv_panel(conv);
  const size_t panels = conv_packed_column(conv, conv->output_channels) / conv_panel(conv);
  for (size_t plane = 0; plane < conv_planes(tiling); plane++) {
    const kiln_range kept =
        kiln_conv_plane_pieces(tiling, plane / tiling.across.size, plane % tiling.across.size);
    float* packed = (float*)conv->packed + plane * kiln_conv_weight_plane(conv, tiling);
    for (size_t i = 0; i < panels && kept.count < conv_pieces(tiling); i++) {
      memmove(packed + i * kept.count * piece,
              packed + (i * conv_pieces(tiling) + kept.first) * piece,
              kept.count * piece * sizeof(float));
    }
  }
}

// Packs `n` filters, up to a panel. `room` is NULL if they can be read where they are.
static void pack_panel(const conv_layer* conv, conv_tiling tiling, conv_weights weights, size_t n,
                       float* room, float* packed) {
  const size_t depth = depth_of(conv, tiling);
  const size_t tap_stride = conv_panel(conv) * depth;
  const size_t plane_stride = kiln_conv_weight_plane(conv, tiling);
  if (room != NULL) {
    for (size_t i = 0; i < n; i++) {
      conv_weights filter = weights;
      filter.values = (const float*)weights.values + i * weights.n_stride;
      gather_filter(conv, tiling, filter, room + tap_stride + i * depth, tap_stride);
    }
    weights = (conv_weights){room + tap_stride, 0, depth, tap_stride, 1};
  }
  if (room != NULL && conv->tiles_are_lines) {
    transform_lines(conv, weights, n, room, packed, plane_stride);
  } else {
    transform_squares(conv, weights, n, depth, packed, plane_stride);
  }
}

kiln_status kiln_conv_pack_winograd(const conv_layer* conv, conv_weights weights) {
  const conv_tiling tiling = kiln_conv_tiling(conv);
  const size_t depth = depth_of(conv, tiling);
  const size_t panel = conv_panel(conv);
  float* room = NULL;
  if (conv->tiles_are_lines || conv_pieces(tiling) > 1) {
    const size_t taps = tiling.down.taps * tiling.across.taps;
    room = kiln_allocate_zeroed(kiln_times3(taps + 1, panel * depth, sizeof(float)),
                                "a copy of the weights");
    if (room == NULL) return KILN_OUT_OF_MEMORY;
  }
  const float* values = weights.values;
  float* packed = conv->packed;
  for (size_t group = 0; group < conv->groups; group++) {
    for (size_t c = 0; c < conv->group_outputs; c += panel, packed += panel * depth) {
      weights.values = values + group * weights.group_stride + c * weights.n_stride;
      pack_panel(conv, tiling, weights, kiln_min(panel, conv->group_outputs - c), room, packed);
    }
  }
  kiln_free(room);
  drop_zero_pieces(conv, tiling);
  return KILN_OK;
}
