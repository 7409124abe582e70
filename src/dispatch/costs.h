#ifndef KILN_DISPATCH_COSTS_H
#define KILN_DISPATCH_COSTS_H

#include <kiln/table.h>

// For the kind of machine that the CPU's name and the lanes suggest.
kiln_costs kiln_shipped_costs(const kiln_table_info* info);

#endif  // KILN_DISPATCH_COSTS_H
