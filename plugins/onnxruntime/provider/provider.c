#include "provider/provider.h"

#include <kiln/table.h>

#include "passes/claim.h"
#include "provider/region.h"

typedef struct {
  OrtEp callbacks;  // first, so that ONNX Runtime's pointer is one to the provider
  pool memory;      // which holds the provider too
  session_state session;
  size_t claimed_regions, compiled_regions;
} provider;

static const char* get_name(const OrtEp* self) {
  (void)self;
  return PROVIDER_NAME;
}

typedef struct {
  provider* self;
  const OrtGraph* source;
  OrtEpGraphSupportInfo* support;
  graph scratch;
} claim_call;

static void claim(void* context) {
  claim_call* call = context;
  provider* self = call->self;
  claim_regions(&call->scratch, call->source, &self->session.options, &self->session.report,
                &self->claimed_regions, call->support);
}

static OrtStatus* get_capability(OrtEp* self, const OrtGraph* source,
                                 OrtEpGraphSupportInfo* support) {
  claim_call call = {(provider*)self, source, support};
  OrtStatus* status = attempt_for_ort(claim, &call);
  pool_release(&call.scratch.memory);
  return status;
}

typedef struct {
  provider* self;
  const OrtGraph* source;
  const OrtNode* fused;
  OrtNodeComputeInfo** compiled;
  pool scratch;
} compile_call;

static void compile_one(void* context) {
  compile_call* call = context;
  compile_region(&call->self->session, call->self->compiled_regions++, call->source, call->fused,
                 &call->scratch, call->compiled);
}

static void release_regions(OrtEp* self, OrtNodeComputeInfo** compiled, size_t count) {
  (void)self;
  for (size_t i = 0; i < count; i++) {
    release_region(compiled[i]);
    compiled[i] = NULL;
  }
}

static OrtStatus* compile(OrtEp* self, const OrtGraph** sources, const OrtNode** fused,
                          size_t count, OrtNodeComputeInfo** compiled, OrtNode** context_nodes) {
  (void)context_nodes;
  for (size_t i = 0; i < count; i++) {
    compiled[i] = NULL;
    compile_call call = {(provider*)self, sources[i], fused[i], &compiled[i]};
    OrtStatus* status = attempt_for_ort(compile_one, &call);
    pool_release(&call.scratch);
    if (status != NULL) {
      release_regions(self, compiled, i + 1);
      return status;
    }
  }
  return NULL;
}

typedef struct {
  const OrtSessionOptions* session;
  pool memory;
  provider* created;
} create_call;

static void create(void* context) {
  create_call* call = context;
  const kiln_table* table;
  check_kiln(kiln_table_default(&table));  // so that a bad KILN_ variable shows at once
  provider* self = call->created = TAKE(&call->memory, provider, 1);
  self->callbacks = (OrtEp){.ort_version_supported = ORT_VERSION_USED,
                            .GetName = get_name,
                            .GetCapability = get_capability,
                            .Compile = compile,
                            .ReleaseNodeComputeInfos = release_regions};
  self->session.options = read_options(&call->memory, call->session);
  self->session.report = open_report(&call->memory, self->session.options.report);
  mutex_start(&self->session.arenas.lock);
  self->memory = call->memory;
}

OrtStatus* create_provider(const OrtSessionOptions* session, OrtEp** created) {
  create_call call = {session};
  if (!attempt(create, &call)) {
    pool_release(&call.memory);
    return failure_status();
  }
  *created = &call.created->callbacks;
  return NULL;
}

void release_provider(OrtEp* released) {
  provider* self = (provider*)released;
  if (self == NULL) return;
  release_arenas(&self->session.arenas);
  pool_release(&self->memory);
}
