// Checks of scales, zero points and clamps, and the bytes that they give.
#ifndef KILN_SUPPORT_QUANTISATION_H
#define KILN_SUPPORT_QUANTISATION_H

#include <kiln/quantise.h>

#include "support/error.h"

// Every value of KILN_I8 or KILN_U8.
static inline kiln_i8_clamp kiln_i8_range(kiln_type type) {
  return type == KILN_I8 ? (kiln_i8_clamp){INT8_MIN, INT8_MAX} : (kiln_i8_clamp){0, UINT8_MAX};
}

// `name` is the field's. An output's scale divides, so it may not be 0.
kiln_status kiln_check_quantisation(const char* name, kiln_quantisation given, bool is_output);

// Gives the clamp to apply, which for NULL is the type's range.
kiln_status kiln_check_i8_clamp(const char* name, kiln_type type, const kiln_i8_clamp* clamp,
                                kiln_i8_clamp* resolved);

// Whether each byte means the same in both, so that requantising is a copy.
bool kiln_same_quantisation(kiln_quantisation a, kiln_quantisation b);

// What kiln_quantise() gives for one number.
int32_t kiln_quantise_one(float value, kiln_quantisation output);

#endif  // KILN_SUPPORT_QUANTISATION_H
