// One region, as the node that ONNX Runtime calls in its place.
#ifndef KILN_ORT_PROVIDER_REGION_H
#define KILN_ORT_PROVIDER_REGION_H

#include "provider/arenas.h"
#include "support/options.h"
#include "support/report.h"

// What the regions of a session share.
typedef struct {
  options options;
  report report;
  arenas arenas;
} session_state;

// Sets *compiled before it may fail, so that the caller can release it in any case.
void compile_region(session_state* session, size_t number, const OrtGraph* source,
                    const OrtNode* fused, pool* scratch, OrtNodeComputeInfo** compiled);
void release_region(OrtNodeComputeInfo* compiled);

#endif  // KILN_ORT_PROVIDER_REGION_H
