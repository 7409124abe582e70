#ifndef KILN_DISPATCH_REGISTRY_H
#define KILN_DISPATCH_REGISTRY_H

#include <kiln/registry.h>

// Counts the module's kernels, and lists them in `kernels` unless that is NULL.
size_t kiln_module_list(const kiln_module* module, const kiln_kernel** kernels);

// kiln_kernel_supported(), as if the process had the permission for tiles.
bool kiln_cpu_has_isa_of(const kiln_kernel* kernel);

#endif  // KILN_DISPATCH_REGISTRY_H
