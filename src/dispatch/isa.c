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

static const kiln_feature* search(const kiln_feature* const* features, const char* name) {
  for (; features != NULL && name != NULL && *features != NULL; features++) {
    if (strcasecmp((*features)->name, name) == 0) return *features;
  }
  return NULL;
}

const kiln_feature* kiln_feature_find(const kiln_feature* const* own, const char* name) {
  const kiln_feature* feature = search(own, name);
  return feature != NULL ? feature : search(kiln_features, name);
}

static bool base_present(const char* name) {
  const kiln_isa* isa = kiln_isa_find(name);
  return isa != NULL && isa->present(KILN_START_CPUINFO());
}

// The base's test is what shows that the OS saves the vector registers.
// NOLINTNEXTLINE(misc-no-recursion): the generator lets a feature need only earlier ones
bool kiln_feature_present(const kiln_feature* const* own, const kiln_feature* feature) {
  if (feature == NULL || !base_present(feature->base)) return false;
  for (const char* const* need = feature->needs; *need != NULL; need++) {
    const kiln_feature* outside = search(own, *need);
    const bool present = outside != NULL ? kiln_feature_present(own, outside)
                                         : kiln_feature_present(NULL, search(kiln_features, *need));
    if (!present) return false;
  }
  return feature->detect();
}

bool kiln_isa_supported(const char* isa) {
  return base_present(isa) || kiln_feature_present(NULL, kiln_feature_find(NULL, isa));
}
