#ifndef KILN_DISPATCH_CPU_H
#define KILN_DISPATCH_CPU_H

#include <kiln/table.h>

enum { KILN_CPU_ID_BYTES = 48 };

// Never fails: what cannot be detected gets a typical value.
kiln_cpu kiln_detect_cpu(void);

// Gives kiln_table_info.cpu_id, which lies in `buffer` unless it is NULL.
const char* kiln_identify_cpu(char buffer[KILN_CPU_ID_BYTES]);

#endif  // KILN_DISPATCH_CPU_H
