// AMX's tiles need the permission of the operating system. It holds for the whole process, cannot
// be undone, and makes small signal stacks fail from then on. So Kiln asks only as it hands out a
// kernel that needs it, and asks once: whatever the answer, no later run changes its bits.
#ifndef KILN_DISPATCH_TILES_H
#define KILN_DISPATCH_TILES_H

#include <kiln/table.h>

#include "support/layer.h"

#define KILN_TILES_FEATURE "amx"

// Whether its feature is Kiln's AMX, or needs that.
bool kiln_needs_tiles(const kiln_kernel* kernel);

// True if the process may use the tiles. The CPU must have them.
bool kiln_ask_for_tiles(void);

// These two never ask. The first is NULL if the process may use the tiles, and otherwise says why
// not. The second is the feature's state after a refusal, and otherwise NULL.
const char* kiln_tiles_obstacle(void);
const kiln_feature_state* kiln_tiles_refusal(void);

// Whether a product or an attention of this shape fills the tiles. A smaller one is unlikely to pay
// for configuring them and copying its rows. The rows come first, and a linear layer that does not
// state them is planned for a little under a square.
static inline bool kiln_fills_tiles(const kiln_operation* operation, const size_t* shape) {
  const size_t square = 32;
  for (size_t i = 0; i < operation->dimension_count; i++) {
    if (shape[i] < (i == 0 ? (size_t)KILN_LAYER_UNKNOWN_SIZE : square)) return false;
  }
  return true;
}

#endif  // KILN_DISPATCH_TILES_H
