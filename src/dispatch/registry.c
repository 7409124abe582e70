#include "dispatch/registry.h"

#include <kiln/kernels.h>
#include <string.h>

#include "dispatch/annex.h"
#include "dispatch/isa.h"
#include "dispatch/tiles.h"

size_t kiln_module_list(const kiln_module* module, const kiln_kernel** kernels) {
  size_t count = 0;
  for (const kiln_kernel* const* const* group = module->groups; *group != NULL; group++) {
    for (const kiln_kernel* const* row = *group; *row != NULL; row++, count++) {
      if (kernels != NULL) kernels[count] = *row;
    }
  }
  return count;
}

size_t kiln_kernel_count(void) { return kiln_module_list(&kiln_kernels, NULL); }

// The kernel with this name or, if that is NULL, with this index.
static const kiln_kernel* search(const char* name, size_t index) {
  for (const kiln_kernel* const* const* group = kiln_kernels.groups; *group != NULL; group++) {
    for (const kiln_kernel* const* row = *group; *row != NULL; row++) {
      if (name != NULL ? strcmp((*row)->name, name) == 0 : index-- == 0) return *row;
    }
  }
  return NULL;
}

const kiln_kernel* kiln_kernel_at(size_t index) { return search(NULL, index); }

const kiln_kernel* kiln_kernel_find(const char* name) { return search(name, SIZE_MAX); }

bool kiln_cpu_has_isa_of(const kiln_kernel* kernel) {
  const kiln_feature* feature = kiln_kernel_feature(kernel);
  if (feature == NULL) return kiln_isa_supported(kernel->isa);
  return kiln_feature_present(kiln_kernel_own_features(kernel), feature);
}

bool kiln_kernel_supported(const kiln_kernel* kernel) {
  if (kernel == NULL || !kiln_cpu_has_isa_of(kernel)) return false;
  return !kiln_needs_tiles(kernel) || kiln_tiles_obstacle() == NULL;
}
