// The provider options of one session. docs/onnxruntime.md describes them.
#ifndef KILN_ORT_SUPPORT_OPTIONS_H
#define KILN_ORT_SUPPORT_OPTIONS_H

#include <kiln/mixed.h>

#include "support/failure.h"
#include "support/pool.h"

#define PROVIDER_NAME "KilnExecutionProvider"

typedef struct {
  size_t threads;
  bool claim_all;
  bool winograd;
  kiln_precision precision;
  const char* report;  // a path, or NULL
} options;

options read_options(pool* owner, const OrtSessionOptions* session);

#endif  // KILN_ORT_SUPPORT_OPTIONS_H
