// Runs several layers together, a band of rows at a time, so that the tensors between them never
// leave the cache. Each of those is only a buffer that slides down the image:
//
//            expansion's output          the 3x3 layer's output     projection's output
//          |                  |          |                  |          |         |
//   kept   |==================|          |                  |          |  done   |
//          |==================|  ----->  |##################|  ----->  |#########|  the band
//   new    |##################|          |##################|          |#########|
//          |##################|          |                  |          |         |
//
// A layer asks the one before for the rows that it needs. Those that the last band needed too are
// kept, so no row is computed twice unless two threads share it. A band is a region like those that
// threads get, and so has the same bits.
#ifndef KILN_OPERATORS_CONV_STRIPS_H
#define KILN_OPERATORS_CONV_STRIPS_H

#include "operators/conv/run.h"
#include "support/workspace.h"

// A layer, and the size at which it runs.
typedef struct {
  const conv_layer* conv;
  conv_extent rows, columns;
} conv_link;

static inline size_t conv_link_row_bytes(const conv_link* link) {
  return kiln_times3(link->columns.outputs, link->conv->output_channels,
                     link->conv->element->bytes);
}

static inline size_t conv_link_bytes(const conv_link* link, size_t batch) {
  return kiln_times3(batch, link->rows.outputs, conv_link_row_bytes(link));
}

typedef struct {
  const conv_link* links;
  size_t count;
  size_t band;    // rows of the last layer's output
  size_t shares;  // of each image, for threads
  kiln_workspace workspace;
} conv_strips;

// The bytes of each thread that stay in the cache if a link's output goes to the next link in
// strips. It is 0 if that would save no time, or if either layer cannot run in strips.
size_t kiln_conv_strips_gain(const conv_link* link, const conv_call* call);

// For two or more links, each of which gains. False if strips would not pay.
bool kiln_conv_plan_strips(conv_strips* strips, const conv_link* links, size_t count,
                           const conv_call* call);

// The call's tensors have been checked.
kiln_status kiln_conv_run_strips(const conv_strips* strips, const conv_call* call);

#endif  // KILN_OPERATORS_CONV_STRIPS_H
