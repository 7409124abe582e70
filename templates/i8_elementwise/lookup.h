// A table of 256 bytes, by shuffles where the ISA has good ones.
#ifndef KILN_I8_ELEMENTWISE_LOOKUP_H
#define KILN_I8_ELEMENTWISE_LOOKUP_H

#include "blocks.h"

#ifdef vi8_lookup
KILN_INLINE vi8 looked_up_block(const void* bytes, vi8 a, vi8 b) { return vi8_lookup(bytes, a); }

KILN_INLINE void look_up(matrices m, const uint8_t* bytes) {
  map_blocks(m, looked_up_block, bytes);
}
#else
// Four loads go ahead of their stores, which the compiler must assume may alias them.
KILN_INLINE void look_up(matrices m, const uint8_t* bytes) {
  for (size_t r = 0; r < m.rows; r++) {
    const uint8_t* input = m.a + r * m.a_stride;
    uint8_t* output = m.output + r * m.output_stride;
    size_t i = 0;
    for (; m.length - i >= 4; i += 4) {
      const uint8_t found[] = {bytes[input[i]], bytes[input[i + 1]], bytes[input[i + 2]],
                               bytes[input[i + 3]]};
      memcpy(output + i, found, sizeof found);
    }
    for (; i < m.length; i++) output[i] = bytes[input[i]];
  }
}
#endif

#endif  // KILN_I8_ELEMENTWISE_LOOKUP_H
