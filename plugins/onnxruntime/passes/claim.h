// Chooses the regions of a graph that Kiln runs, and leaves the rest to ONNX Runtime.
#ifndef KILN_ORT_PASSES_CLAIM_H
#define KILN_ORT_PASSES_CLAIM_H

#include "graph/graph.h"
#include "support/options.h"
#include "support/report.h"

// Tells `support` of each region. `regions` counts them over all of a session's graphs.
void claim_regions(graph* scratch, const OrtGraph* source, const options* chosen, const report* to,
                   size_t* regions, OrtEpGraphSupportInfo* support);

#endif  // KILN_ORT_PASSES_CLAIM_H
