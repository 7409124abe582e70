#include "support/checks.h"

#include <math.h>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "Kiln gives wrong results under -ffast-math, -Ofast or -ffinite-math-only: build it without"
#endif

kiln_status kiln_check_buffer(kiln_buffer buffer) {
  if (buffer.bytes > PTRDIFF_MAX) {
    return KILN_INVALID("the size of %s overflows: it must be at most %td bytes", buffer.name,
                        (ptrdiff_t)PTRDIFF_MAX);
  }
  if (buffer.data == NULL) return KILN_INVALID("%s is NULL; it is required", buffer.name);
  return KILN_OK;
}

bool kiln_buffers_overlap(kiln_buffer a, kiln_buffer b) {
  if (a.data == NULL || b.data == NULL || a.bytes == 0 || b.bytes == 0) return false;
  const uintptr_t a_start = (uintptr_t)a.data;
  const uintptr_t b_start = (uintptr_t)b.data;
  return a_start <= b_start ? b_start - a_start < a.bytes : a_start - b_start < b.bytes;
}

kiln_status kiln_check_apart(kiln_buffer a, kiln_buffer b) {
  if (!kiln_buffers_overlap(a, b)) return KILN_OK;
  return KILN_INVALID("%s (%zu bytes at %p) must not overlap %s (%zu bytes at %p)", a.name, a.bytes,
                      a.data, b.name, b.bytes, b.data);
}

kiln_status kiln_check_same_or_apart(kiln_buffer a, kiln_buffer b) {
  if (a.data == b.data && a.bytes == b.bytes) return KILN_OK;
  const kiln_status status = kiln_check_apart(a, b);
  if (status != KILN_OK) kiln_error_append(", unless they are the same tensor");
  return status;
}

kiln_status kiln_check_at_most(const char* name, size_t value, size_t limit) {
  return value <= limit ? KILN_OK
                        : KILN_INVALID("%s is %zu; it must be at most %zu", name, value, limit);
}

kiln_status kiln_check_layout(const char* name, kiln_layout layout) {
  if (layout == KILN_NHWC || layout == KILN_NCHW) return KILN_OK;
  return KILN_INVALID("%s is %d; it must be KILN_NHWC or KILN_NCHW", name, (int)layout);
}

kiln_status kiln_check_threads(const kiln_threads* threads) {
  if (threads == NULL || threads->count <= 1 || threads->run != NULL) return KILN_OK;
  return KILN_INVALID("threads.run is NULL; threads.count of %zu requires it", threads->count);
}

kiln_status kiln_check_clamp(const kiln_clamp* clamp, kiln_clamp* resolved) {
  *resolved = clamp != NULL ? *clamp : (kiln_clamp){-INFINITY, INFINITY};
  if (resolved->min <= resolved->max) return KILN_OK;
  return KILN_INVALID("clamp is {%g, %g}; min must be at most max, and neither may be NaN",
                      (double)resolved->min, (double)resolved->max);
}
