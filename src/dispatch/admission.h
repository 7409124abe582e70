// Which kernels a table may run: those whose ISA this CPU has, the ceiling admits and nobody has
// turned off.
#ifndef KILN_DISPATCH_ADMISSION_H
#define KILN_DISPATCH_ADMISSION_H

#include <kiln/table.h>

// Settles which base levels and features the table may use, once it has its kernels.
kiln_status kiln_table_admit(kiln_table* table, const char* max_isa, const char* disable_list);

// What kiln_table_obstacle() and kiln_table_allows() answer, for a table that may be unfinished,
// and as if the process had the permission for tiles.
const char* kiln_kernel_obstacle(const kiln_table* table, const kiln_kernel* kernel);

static inline bool kiln_admits(const kiln_table* table, const kiln_kernel* kernel) {
  return kiln_kernel_obstacle(table, kernel) == NULL;
}

// Whether it admits the kernel's base level, even if not its feature.
bool kiln_admits_base(const kiln_table* table, const kiln_kernel* kernel);

bool kiln_admits_tiles(const kiln_table* table);

#endif  // KILN_DISPATCH_ADMISSION_H
