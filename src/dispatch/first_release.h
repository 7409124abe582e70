#ifndef KILN_DISPATCH_FIRST_RELEASE_H
#define KILN_DISPATCH_FIRST_RELEASE_H

#include <kiln/table.h>

// Leaves Kiln's later operations and their kernels out of the table's lists. They still run.
kiln_status kiln_table_list_as_first_release(kiln_table* table);

#endif  // KILN_DISPATCH_FIRST_RELEASE_H
