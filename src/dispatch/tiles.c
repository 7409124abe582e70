#include "dispatch/tiles.h"

#include <errno.h>
#include <kiln/detect.h>
#include <stdatomic.h>

#include "dispatch/annex.h"
#include "dispatch/isa.h"
#include "support/log.h"
#include "support/system.h"

enum { GRANTED, NO_PALETTE, SMALL_STACK, REFUSED };
#define ANSWER(obstacle) {KILN_TILES_FEATURE, "avx512", true, obstacle}
static const kiln_feature_state answers[] = {
    [GRANTED] = ANSWER(NULL),
    [NO_PALETTE] = ANSWER("the CPU reports no tile palette, as some virtual machines do"),
    [SMALL_STACK] = ANSWER("a thread's alternate signal stack is too small to hold the tiles"),
    [REFUSED] = ANSWER("the operating system refuses the use of tiles")};

static _Atomic(const kiln_feature_state*) answer;  // NULL until Kiln has asked

// NOLINTNEXTLINE(misc-no-recursion): the generator lets a feature need only earlier ones
static bool is_or_needs_tiles(const kiln_feature* const* own, const kiln_feature* feature) {
  if (feature == NULL) return false;
  for (const char* const* need = feature->needs; *need != NULL; need++) {
    const kiln_feature* needed = kiln_feature_find(own, *need);
    if (needed != feature && is_or_needs_tiles(own, needed)) return true;
  }
  return feature == kiln_feature_find(NULL, KILN_TILES_FEATURE);
}

bool kiln_needs_tiles(const kiln_kernel* kernel) {
  return is_or_needs_tiles(kiln_kernel_own_features(kernel), kiln_kernel_feature(kernel));
}

// Palette 1 has 8 tiles of 16 rows by 64 bytes. Without it, loading a configuration faults.
static bool has_palette(void) {
#ifdef __x86_64__
  return kiln_cpuid_bit(0x1D, 1, KILN_EBX, 16 + 3) && kiln_cpuid_bit(0x1D, 1, KILN_ECX, 4) &&
         kiln_cpuid_bit(0x1D, 1, KILN_EBX, 6);
#else
  return false;
#endif
}

static size_t ask(void) {
  if (!has_palette()) return NO_PALETTE;
  const int error = kiln_system_request_tiles();
  return error == 0 ? GRANTED : error == ENOSPC ? SMALL_STACK : REFUSED;
}

bool kiln_ask_for_tiles(void) {
  if (atomic_load(&answer) == NULL) {
    const kiln_feature_state *earlier = NULL, *latest = &answers[ask()];
    if (atomic_compare_exchange_strong(&answer, &earlier, latest) && latest->obstacle != NULL) {
      kiln_log("vector kernels stand in for those of AMX: %s", latest->obstacle);
    }
  }
  return kiln_tiles_obstacle() == NULL;
}

const char* kiln_tiles_obstacle(void) {
  const kiln_feature_state* known = atomic_load(&answer);
  return known != NULL ? known->obstacle
                       : "nothing has asked for tiles: see kiln_table_request_tiles()";
}

const kiln_feature_state* kiln_tiles_refusal(void) {
  const kiln_feature_state* known = atomic_load(&answer);
  return known != &answers[GRANTED] ? known : NULL;
}
