// The harness's random numbers: the same on every run and every machine.
#ifndef KILN_HARNESS_RANDOM_H
#define KILN_HARNESS_RANDOM_H

#include <stdint.h>

// 31 bits, from Knuth's linear congruential generator.
static inline uint32_t kiln_next_random(uint64_t* state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(*state >> 33);
}

#endif  // KILN_HARNESS_RANDOM_H
