#include "dispatch/isa.h"

#include <strings.h>

#include "dispatch/detect.h"

const kiln_isa* kiln_isa_find(const char* name) {
  for (const kiln_isa* isa = kiln_isas; name != NULL && isa->name != NULL; isa++) {
    if (strcasecmp(isa->name, name) == 0) return isa;
  }
  return NULL;
}

bool kiln_isa_within(const kiln_isa* isa, const kiln_isa* ceiling) {
  while (ceiling != NULL && ceiling != isa) ceiling = kiln_isa_find(ceiling->parent);
  return ceiling != NULL;
}

const char* kiln_isa_at(size_t index) {
  const kiln_isa* isa = kiln_isas;
  for (; isa->name != NULL && index > 0; index--) isa++;
  return isa->name;
}

bool kiln_isa_supported(const char* isa) {
  const kiln_isa* found = kiln_isa_find(isa);
  return found != NULL && found->present(KILN_START_CPUINFO());
}
