// Runs layers of which each reads the output of the one before.
#ifndef KILN_OPERATORS_CONV_CHAIN_H
#define KILN_OPERATORS_CONV_CHAIN_H

#include <kiln/conv.h>

#include "operators/conv/run.h"

typedef struct {
  size_t count;  // at least 1
  const conv_layer* layers[KILN_MAX_CHAIN];
} conv_chain;

// The call's input is that of the first layer, and its residual and output those of the last.
kiln_status kiln_conv_chain_workspace_size(const conv_chain* chain, const conv_call* call,
                                           size_t* bytes);
kiln_status kiln_conv_chain_run(const conv_chain* chain, const conv_call* call);

#endif  // KILN_OPERATORS_CONV_CHAIN_H
