// Applies a profile to a table that has its shipped ranks. docs/tuning.md describes the format.
#ifndef KILN_DISPATCH_PROFILE_H
#define KILN_DISPATCH_PROFILE_H

#include <kiln/table.h>

#ifdef __cplusplus
extern "C" {
#endif

// After a failure the table may hold part of the profile. `name` stands for the text in messages.
kiln_status kiln_table_apply_profile(kiln_table* table, const char* name, const char* text,
                                     size_t size);
kiln_status kiln_table_load_profile(kiln_table* table, const char* path);

// Forgets the layers' kernels whose operation has a pin.
void kiln_table_yield_layers_to_pins(kiln_table* table);

#ifdef __cplusplus
}
#endif

#endif  // KILN_DISPATCH_PROFILE_H
