// Included ahead of the sources that detect AMX: it is found wherever its base level is.
// KILN_MODEL_HAS_NO_PALETTE hides its palette, as some virtual machines do.
#ifndef KILN_TEST_AMX_MODEL_DETECTION_H
#define KILN_TEST_AMX_MODEL_DETECTION_H

#include <kiln/detect.h>
#include <stdlib.h>

static inline bool model_cpuid_bit(unsigned leaf, unsigned subleaf, int word, int bit) {
  const unsigned features[] = {0, 0, 1u << 11, 1u << 22 | 1u << 24 | 1u << 25};
  const unsigned palette[] = {1024 << 16 | 8192, 8 << 16 | 64, 16, 0};
  if (leaf == 0x1D)
    return subleaf == 1 && !getenv("KILN_MODEL_HAS_NO_PALETTE") && palette[word] >> bit & 1;
  return (leaf == 7 && subleaf == 0 && features[word] >> bit & 1) ||
         kiln_cpuid_bit(leaf, subleaf, word, bit);
}

#define kiln_cpuid_bit model_cpuid_bit
#define kiln_os_saves(state) ((state) == 3 << 17 || kiln_os_saves(state))

#endif  // KILN_TEST_AMX_MODEL_DETECTION_H
