// The base levels and features of this architecture, and what this CPU makes of them.
#ifndef KILN_DISPATCH_ISA_H
#define KILN_DISPATCH_ISA_H

#include <kiln/annex.h>

// A base level.
typedef struct {
  const char* name;
  const char* parent;
  size_t rank, lanes;
  bool (*present)(bool use_cpuinfo);
} kiln_isa;

// Generated from isa.toml. Each entry comes after those that it names.
extern const kiln_isa kiln_isas[];                 // ends at a NULL name
extern const kiln_feature* const kiln_features[];  // NULL-terminated

// In any letter case. NULL if this architecture has no such base level.
const kiln_isa* kiln_isa_find(const char* name);

// Whether `isa` is `ceiling` or one of its ancestors.
bool kiln_isa_within(const kiln_isa* isa, const kiln_isa* ceiling);

// What a name means to a module whose own features are `own`, which may be NULL: one of those, or
// else one of Kiln's, or else NULL.
const kiln_feature* kiln_feature_find(const kiln_feature* const* own, const char* name);

// Whether this CPU has the feature, its base and all that it needs.
bool kiln_feature_present(const kiln_feature* const* own, const kiln_feature* feature);

#endif  // KILN_DISPATCH_ISA_H
