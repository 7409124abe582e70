// What generated code tells the library beyond the frozen kiln_kernel and kiln_module. Programs do
// not need this header: they read all of it through kiln/registry.h and kiln/table.h.
#ifndef KILN_ANNEX_H
#define KILN_ANNEX_H

#include <kiln/registry.h>

// A feature entry of an isa.toml.
typedef struct {
  size_t size;
  const char* name;
  const char* base;
  const char* const* needs;  // names of other features; NULL-terminated
  size_t rank;
  bool (*detect)(void);  // asked only once the base and the needs are known to be present
} kiln_feature;

// Follows a typed row that has more to say. No field of kiln_kernel is free to announce it, so the
// row points its `isa` into the annex, and the annex points back:
//
//   | kiln_kernel  isa | run | row | isa[] | size | ...
//   ^               |           |    ^
//   |               +-----------|----+
//   +---------------------------+
typedef struct {
  const kiln_kernel* row;
  char isa[24];
  size_t size;
  size_t panel, k_group;  // 0 if the kernel reads no packed weights
  kiln_type weight_type;
  bool leads_layers;                    // a layer's line in a profile may name it
  const kiln_feature* const* features;  // those of its module, or NULL; NULL-terminated
} kiln_kernel_annex;

#endif  // KILN_ANNEX_H
