#include "support/quantisation.h"

#include <float.h>
#include <math.h>

kiln_status kiln_check_quantisation(const char* name, kiln_quantisation given, bool is_output) {
  if (given.type != KILN_I8 && given.type != KILN_U8) {
    return KILN_INVALID("%s.type is %d; it must be KILN_I8 or KILN_U8", name, (int)given.type);
  }
  if (!(given.scale <= FLT_MAX && (is_output ? given.scale > 0 : given.scale >= 0))) {
    return KILN_INVALID("%s.scale is %g; it must be finite and %s 0", name, (double)given.scale,
                        is_output ? "above" : "at least");
  }
  const kiln_i8_clamp range = kiln_i8_range(given.type);
  if (given.zero_point >= range.min && given.zero_point <= range.max) return KILN_OK;
  return KILN_INVALID("%s.zero_point is %ld; for this type it must be from %d to %d", name,
                      (long)given.zero_point, (int)range.min, (int)range.max);
}

kiln_status kiln_check_i8_clamp(const char* name, kiln_type type, const kiln_i8_clamp* clamp,
                                kiln_i8_clamp* resolved) {
  const kiln_i8_clamp range = kiln_i8_range(type);
  *resolved = clamp != NULL ? *clamp : range;
  if (range.min <= resolved->min && resolved->min <= resolved->max && resolved->max <= range.max)
    return KILN_OK;
  return KILN_INVALID("%s is {%ld, %ld}; min must be at most max, and both from %d to %d", name,
                      (long)resolved->min, (long)resolved->max, (int)range.min, (int)range.max);
}

// With a huge scale, some bytes stand for infinity and do not come back.
bool kiln_same_quantisation(kiln_quantisation a, kiln_quantisation b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point &&
         a.scale <= FLT_MAX / 256;
}

int32_t kiln_quantise_one(float value, kiln_quantisation output) {
  const kiln_i8_clamp range = kiln_i8_range(output.type);
  const float level = rintf(isnan(value) ? 0 : value / output.scale) + (float)output.zero_point;
  return level<(float)range.min ? range.min : level>(float) range.max ? range.max : (int32_t)level;
}
