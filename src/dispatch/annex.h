#ifndef KILN_DISPATCH_ANNEX_H
#define KILN_DISPATCH_ANNEX_H

#include <kiln/annex.h>

// The features that the kernel's module declares; NULL if its row names none.
const kiln_feature* const* kiln_kernel_own_features(const kiln_kernel* kernel);

// Whether a layer's line in a profile may name it.
bool kiln_kernel_leads_layers(const kiln_kernel* kernel);

// NULL for the kernel of a base level.
const kiln_feature* kiln_kernel_feature(const kiln_kernel* kernel);

#endif  // KILN_DISPATCH_ANNEX_H
