// Scratch memory for a run: the caller's, or else an allocation, cut into a slot for each thread.
#ifndef KILN_SUPPORT_WORKSPACE_H
#define KILN_SUPPORT_WORKSPACE_H

#include "support/checks.h"

typedef struct {
  size_t slot_bytes;
  size_t bytes;  // what the caller must supply, which allows for any alignment
  char* slots;
  void* allocation;
} kiln_workspace;

// Sets the sizes. Each slot starts on a cache line.
kiln_status kiln_workspace_plan(kiln_workspace* workspace, size_t slots, size_t slot_bytes);

// Takes the caller's memory, which must be large enough and apart from the `count` tensors, or
// allocates if that is NULL. After success, call kiln_workspace_release().
kiln_status kiln_workspace_acquire(kiln_workspace* workspace, void* given, size_t given_size,
                                   const kiln_buffer* tensors, size_t count);
void kiln_workspace_release(kiln_workspace* workspace);

// NULL if slots are empty.
static inline void* kiln_workspace_slot(const kiln_workspace* workspace, size_t slot) {
  return workspace->slots != NULL ? workspace->slots + slot * workspace->slot_bytes : NULL;
}

#endif  // KILN_SUPPORT_WORKSPACE_H
