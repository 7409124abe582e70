// KilnExecutionProvider, of which each session has its own.
#ifndef KILN_ORT_PROVIDER_PROVIDER_H
#define KILN_ORT_PROVIDER_PROVIDER_H

#include "support/failure.h"

OrtStatus* create_provider(const OrtSessionOptions* session, OrtEp** created);
void release_provider(OrtEp* released);

#endif  // KILN_ORT_PROVIDER_PROVIDER_H
