// What a kernel's row says beyond the fields of kiln_kernel.
#include "dispatch/annex.h"

#include <string.h>

#include "dispatch/isa.h"

typedef struct {
  kiln_kernel info;
  void (*run)(void);
  kiln_kernel_annex annex;
} annexed_row;

// kiln/annex.h has the picture. The first test shows that the memory up to `isa` can be read, and
// the second that the linker did not merely put the name of an ISA there.
static const kiln_kernel_annex* annex_of(const kiln_kernel* kernel) {
  if (kernel == NULL) return NULL;
  if ((uintptr_t)kernel->isa - (uintptr_t)kernel != offsetof(annexed_row, annex.isa)) return NULL;
  const kiln_kernel_annex* annex = &((const annexed_row*)kernel)->annex;
  return annex->row == kernel ? annex : NULL;
}

// These signatures were released before rows had an annex, and with the tile's columns as the
// panel.
static bool has_implied_packing(const kiln_kernel* kernel) {
  static const char* const signatures[] = {"f32_gemm", "f32_igemm", "f32_dwconv_hwc"};
  for (size_t i = 0; kernel != NULL && i < sizeof signatures / sizeof *signatures; i++) {
    if (strcmp(kernel->signature, signatures[i]) == 0) return true;
  }
  return false;
}

size_t kiln_kernel_panel(const kiln_kernel* kernel) {
  const kiln_kernel_annex* annex = annex_of(kernel);
  if (annex != NULL) return annex->panel;
  return has_implied_packing(kernel) ? kernel->tile_columns : 0;
}

size_t kiln_kernel_k_group(const kiln_kernel* kernel) {
  const kiln_kernel_annex* annex = annex_of(kernel);
  if (annex != NULL) return annex->k_group;
  return has_implied_packing(kernel) ? 1 : 0;
}

kiln_type kiln_kernel_weight_type(const kiln_kernel* kernel) {
  const kiln_kernel_annex* annex = annex_of(kernel);
  return annex != NULL ? annex->weight_type : KILN_F32;
}

bool kiln_kernel_leads_layers(const kiln_kernel* kernel) {
  const kiln_kernel_annex* annex = annex_of(kernel);
  return annex != NULL && annex->leads_layers;
}

const kiln_feature* const* kiln_kernel_own_features(const kiln_kernel* kernel) {
  const kiln_kernel_annex* annex = annex_of(kernel);
  return annex != NULL ? annex->features : NULL;
}

const kiln_feature* kiln_kernel_feature(const kiln_kernel* kernel) {
  return kiln_feature_find(kiln_kernel_own_features(kernel), kernel->isa);
}

const char* kiln_kernel_base(const kiln_kernel* kernel) {
  if (kernel == NULL) return NULL;
  const kiln_feature* feature = kiln_kernel_feature(kernel);
  return feature != NULL ? feature->base : kernel->isa;
}
