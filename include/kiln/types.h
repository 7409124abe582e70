// The types of a tensor's elements.
#ifndef KILN_TYPES_H
#define KILN_TYPES_H

#include <kiln/base.h>

// float, int8_t, uint8_t, int16_t and int32_t; then bfloat16 and IEEE's binary16, whose bits are
// held in uint16_t. Later releases may add more.
typedef enum { KILN_F32, KILN_I8, KILN_U8, KILN_I16, KILN_I32, KILN_BF16, KILN_F16 } kiln_type;

// The size of one element; 0 if `type` is no kiln_type.
static inline size_t kiln_type_bytes(kiln_type type) {
  switch (type) {
    case KILN_I8:
    case KILN_U8:
      return 1;
    case KILN_I16:
    case KILN_BF16:
    case KILN_F16:
      return 2;
    case KILN_F32:
    case KILN_I32:
      return 4;
  }
  return 0;
}

#endif  // KILN_TYPES_H
