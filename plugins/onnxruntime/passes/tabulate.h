// Whatever is computed from one byte and constants has only 256 answers. So any run of activations
// and arithmetic between bytes is a lookup, however an exporter spelled it out.
#ifndef KILN_ORT_PASSES_TABULATE_H
#define KILN_ORT_PASSES_TABULATE_H

#include "graph/graph.h"

// Turns an OP_QUANTISE into an OP_LOOKUP, if it can. `scalar` is a table without vector kernels, so
// that the map is the same on every CPU.
bool tabulate(graph* region, const kiln_table* scalar, node* quantising);

#endif  // KILN_ORT_PASSES_TABULATE_H
