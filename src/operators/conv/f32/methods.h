// The ways to compute a convolution in float32, and what they share.
#ifndef KILN_OPERATORS_CONV_F32_METHODS_H
#define KILN_OPERATORS_CONV_F32_METHODS_H

#include <kiln/sets.h>
#include <math.h>

#include "operators/conv/layer.h"
#include "operators/epilogue.h"
#include "operators/gemm/driver.h"

extern const conv_element kiln_conv_f32;

extern const conv_method kiln_conv_pointwise, kiln_conv_indirect, kiln_conv_winograd,
    kiln_conv_depthwise, kiln_conv_planar_pointwise, kiln_conv_planar_depthwise, kiln_conv_scatter,
    kiln_conv_planar_scatter, kiln_conv_transposed, kiln_conv_shifted, kiln_conv_dots,
    kiln_conv_unfolded, kiln_conv_bf16x3;

#define CONV_NO_CLAMP ((kiln_clamp){-INFINITY, INFINITY})

// Whether the depthwise kernels that are made for one size of window can take a layer's.
bool kiln_conv_fits_planar_depthwise(const conv_layer* conv);
bool kiln_conv_fits_fixed_depthwise(const conv_layer* conv);

// Whether a layer has so few output channels that scatter.c may be the fastest method.
bool kiln_conv_suits_scatter(const conv_layer* conv);
bool kiln_conv_scatters_few_products(const conv_layer* conv);

// Whether shifted.c can take the window, and the parts into which it cuts so many outputs.
bool kiln_conv_suits_shifted(const conv_layer* conv);
conv_box kiln_conv_shifted_box(const conv_layer* conv, conv_box whole);

// Whether Winograd copies the pieces of a tile side by side before it transforms them.
bool kiln_conv_gathers_pieces(const conv_layer* conv);

// Whether planar.c can unfold the window, and the most pixels that it unfolds at once.
bool kiln_conv_suits_unfolded(const conv_layer* conv);
size_t kiln_conv_unfolded_pixels(const conv_layer* conv);

// The indirect method's way with images that are mostly padding. It has one if `conv->add` is set.
void kiln_conv_prepare_tap_by_tap(conv_layer* conv, const kiln_table* table);
conv_work kiln_conv_run_tap_by_tap;

// An odd number of cache lines, so that successive rows or planes fall into different cache sets.
static inline size_t conv_staggered(size_t floats) {
  return kiln_times(kiln_divide_up(floats, KILN_LINE_FLOATS) | 1, KILN_LINE_FLOATS);
}

static inline size_t conv_panel(const conv_layer* conv) { return conv->kernels[0]->tile_columns; }

// An output channel's place in a GEMM's packed weights, where each group starts a panel.
static inline size_t conv_packed_column(const conv_layer* conv, size_t channel) {
  const size_t n = conv->group_outputs;
  return channel < n ? channel : channel / n * kiln_round_up(n, conv_panel(conv)) + channel % n;
}

static inline const void* conv_kernel_for(const conv_layer* conv, size_t rows) {
  return rows == 1 ? conv->kernels[0] : conv->many_rows;
}

static inline const float* conv_bias(const conv_layer* conv, size_t channel) {
  return (const float*)conv->bias + channel;
}

// Packs `n` output channels of the caller's weights, each with `taps` taps of `k` values.
void kiln_conv_pack(const conv_layer* conv, conv_weights weights, size_t n, size_t taps, size_t k,
                    size_t panel, float* packed);

// Some channels of some pixels of a region in NHWC, counted from the start of row `y`.
kiln_block kiln_conv_block(const conv_region* region, size_t y, kiln_range pixels,
                           kiln_range channels);

// A GEMM over some rows of a region's pixels, which finds its input through a table of pointers.
typedef struct {
  const conv_layer* conv;
  const conv_region* region;
  size_t row;  // from whose start the driver counts pixels
  const void** table;
} indirect_product;

// Cuts a region into blocks for `multiply`, whose context is an indirect_product.
void kiln_conv_multiply_indirect(const conv_layer* conv, const conv_region* region,
                                 size_t weight_bits, kiln_gemm_multiply* multiply,
                                 const void** table);

// How a region's residual and activations are shared between its kernels and a second pass.
typedef struct {
  const float* residual;  // for the kernels to add, with the output's strides; or NULL
  kiln_clamp clamp;       // for the kernels
  bool has_pass;          // if so, call kiln_conv_finish() on each part soon after it is made
} conv_fusion;

conv_fusion kiln_conv_fusion(const conv_layer* conv, const conv_region* region);

// The most outputs to make before a second pass, so that it finds them in the cache.
static inline size_t conv_pass_floats(const conv_layer* conv) {
  return conv->cache_bytes / 8 / sizeof(float);
}

// The second pass over some of a region's outputs.
void kiln_conv_finish(const conv_layer* conv, const conv_region* region, kiln_range rows,
                      kiln_range columns, kiln_range channels);
void kiln_conv_finish_all(const conv_layer* conv, const conv_region* region);

#endif  // KILN_OPERATORS_CONV_F32_METHODS_H
