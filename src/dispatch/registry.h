#ifndef KILN_DISPATCH_REGISTRY_H
#define KILN_DISPATCH_REGISTRY_H

#include <kiln/registry.h>

// Counts the module's kernels, and lists them in `kernels` unless that is NULL.
size_t kiln_module_list(const kiln_module* module, const kiln_kernel** kernels);

#endif  // KILN_DISPATCH_REGISTRY_H
