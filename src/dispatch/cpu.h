#ifndef KILN_DISPATCH_CPU_H
#define KILN_DISPATCH_CPU_H

#include <kiln/table.h>

// Never fails: what cannot be detected gets a typical value.
kiln_cpu kiln_detect_cpu(void);

#endif  // KILN_DISPATCH_CPU_H
