// The ISAs of this architecture, and what this CPU makes of them.
#ifndef KILN_DISPATCH_ISA_H
#define KILN_DISPATCH_ISA_H

#include <kiln/table.h>

typedef struct {
  const char* name;
  const char* parent;
  size_t lanes;
  bool (*present)(bool use_cpuinfo);
} kiln_isa;

// Generated from isa.toml: parents first, ending at a NULL name.
extern const kiln_isa kiln_isas[];

// In any letter case. NULL if this architecture has no such ISA.
const kiln_isa* kiln_isa_find(const char* name);

// Whether `isa` is `ceiling` or one of its ancestors.
bool kiln_isa_within(const kiln_isa* isa, const kiln_isa* ceiling);

#endif  // KILN_DISPATCH_ISA_H
