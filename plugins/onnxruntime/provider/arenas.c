#include "provider/arenas.h"

#include "support/pool.h"

void borrow_arena(arenas* from, size_t bytes, arena** borrowed) {
  mutex_lock(&from->lock);
  arena* taken = from->idle;
  if (taken != NULL) from->idle = taken->next;
  mutex_unlock(&from->lock);
  if (taken == NULL) {
    taken = allocate(sizeof *taken);
    *taken = (arena){0};
  }
  *borrowed = taken;
  if (taken->memory != NULL && taken->bytes >= bytes) return;
  deallocate(taken->memory);
  taken->memory = NULL;
  taken->memory = allocate(bytes);
  taken->bytes = bytes;
}

void return_arena(arenas* to, arena* borrowed) {
  mutex_lock(&to->lock);
  borrowed->next = to->idle;
  to->idle = borrowed;
  mutex_unlock(&to->lock);
}

void release_arenas(arenas* all) {
  while (all->idle != NULL) {
    arena* released = all->idle;
    all->idle = released->next;
    deallocate(released->memory);
    deallocate(released);
  }
}
