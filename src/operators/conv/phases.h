// A transposed convolution as ordinary ones, with no zeros inserted.
//
// Along an axis, the outputs that are one stride apart all use the same taps. They are a phase: an
// ordinary convolution of stride 1 with those taps in reverse. With 5 taps a to e and a stride of
// 2:
//
//   output     0  1  2  3  4  5  6  7  8
//   input 0    a  b  c  d  e
//   input 1          a  b  c  d  e           even outputs: the input convolved with e c a
//   input 2                a  b  c  d  e     odd outputs:  the input convolved with d b
//
// Phases differ by at most one tap along each axis, so they come in up to four shapes. Each shape
// is planned once, as a layer of its own in `conv->phases`.
//
// Where one number divides the kernel, the stride and the padding along a row, so many neighbouring
// phases read the same inputs and write neighbouring pixels. They can be one wide phase, with the
// channels of them all: that fills vectors, and transforms the input once for Winograd.
#ifndef KILN_OPERATORS_CONV_PHASES_H
#define KILN_OPERATORS_CONV_PHASES_H

#include "operators/conv/layer.h"

enum { CONV_PHASE_SHAPES = 4, CONV_WIDE_PHASE_CHANNELS = 256 /* at most */ };

// The kernel of the longest phases along an axis, and whether every phase has it.
conv_axis kiln_conv_longest_phase(conv_axis axis);
bool kiln_conv_phases_are_alike(conv_axis axis);

// Describes each shape, ready to be planned. One that does not occur gets no taps.
void kiln_conv_describe_phases(conv_layer* conv);

// Makes the described phases wide, if that pays. Their bias is then the layer's, repeated.
void kiln_conv_widen_phases(conv_layer* conv);

// The pixels of the output that make one pixel of a phase.
static inline size_t kiln_conv_phase_width(const conv_layer* conv) {
  return conv->phases != NULL ? conv->phases->output_channels / conv->output_channels : 1;
}

// How many phases have a shape.
size_t kiln_conv_phase_count(const conv_layer* conv, size_t shape);

// Once the shapes are prepared, gives the whole its kernels, units and sizes.
void kiln_conv_join_phases(conv_layer* conv);

kiln_status kiln_conv_pack_phases(const conv_layer* conv, conv_weights weights);

// `fill` is given the outputs that no tap reaches, as regions with no input.
void kiln_conv_run_phases(const conv_layer* conv, const conv_region* region, conv_work* fill,
                          void* scratch);

#endif  // KILN_OPERATORS_CONV_PHASES_H
