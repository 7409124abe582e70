#include "support/workspace.h"

#include "support/memory.h"

kiln_status kiln_workspace_plan(kiln_workspace* workspace, size_t slots, size_t slot_bytes) {
  *workspace = (kiln_workspace){.slot_bytes = kiln_round_up(slot_bytes, KILN_CACHE_LINE)};
  const size_t bytes = kiln_times(slots, workspace->slot_bytes);
  if (bytes != 0) workspace->bytes = kiln_plus(bytes, KILN_CACHE_LINE);
  return kiln_check_at_most("the workspace for threads.count", workspace->bytes, PTRDIFF_MAX);
}

kiln_status kiln_workspace_acquire(kiln_workspace* workspace, void* given, size_t given_size,
                                   const kiln_buffer* tensors, size_t count) {
  if (workspace->bytes == 0) return KILN_OK;
  if (given != NULL && given_size < workspace->bytes) {
    return KILN_INVALID("workspace_size is %zu; this run needs %zu", given_size, workspace->bytes);
  }
  for (size_t i = 0; i < count; i++) {
    KILN_TRY(kiln_check_apart((kiln_buffer){"workspace", given, workspace->bytes}, tensors[i]));
  }
  char* memory = given;
  if (memory == NULL) {
    memory = workspace->allocation = kiln_allocate(workspace->bytes, "the workspace");
  }
  if (memory == NULL) return KILN_OUT_OF_MEMORY;
  workspace->slots = memory + (0 - (uintptr_t)memory) % KILN_CACHE_LINE;
  return KILN_OK;
}

void kiln_workspace_release(kiln_workspace* workspace) { kiln_free(workspace->allocation); }
