// Any bytes as a profile: either a message that names the file, or a table that is still sound.
#include "dispatch/profile.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/table.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kiln_table* table;
  if (kiln_table_create(&(kiln_table_options){.max_isa = "scalar"}, &table) != KILN_OK) abort();
  table->info.cpu.name = "Any CPU";  // as in the seeds, so that their sections apply everywhere
  const kiln_status status = kiln_table_apply_profile(table, "fuzzed", (const char*)data, size);
  if (status != KILN_OK && strstr(kiln_last_error(), "fuzzed") == NULL) abort();
  for (size_t i = 0; i < table->choice_count; i++) {
    const kiln_choice* choice = &table->choices[i];
    if (strcmp(choice->kernel->isa, "scalar") != 0) abort();
    if (strcmp(choice->kernel->operation, choice->operation->name) != 0) abort();
  }
  kiln_table_yield_layers_to_pins(table);
  kiln_table_destroy(table);
  return 0;
}
