// What the operators that are convolutions inside need beyond kiln/conv.h.
#ifndef KILN_OPERATORS_CONV_F32_OPERATOR_H
#define KILN_OPERATORS_CONV_F32_OPERATOR_H

#include "operators/conv/f32/request.h"

// Checks `mixed`, and adds it to a request whose descriptor has been read.
kiln_status kiln_conv_read_mixed(const kiln_mixed* mixed, conv_request* request);

kiln_status kiln_conv_packed_size(const kiln_table* table, const conv_request* request,
                                  size_t* bytes);
kiln_status kiln_conv_create(const kiln_table* table, const conv_request* request,
                             kiln_f32_conv** conv);

typedef struct {
  size_t inputs, outputs;
} conv_channels;

conv_channels kiln_conv_channels(const kiln_f32_conv* conv);

#endif  // KILN_OPERATORS_CONV_F32_OPERATOR_H
