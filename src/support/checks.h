// Argument checks that operators share. Each names the field in its error.
#ifndef KILN_SUPPORT_CHECKS_H
#define KILN_SUPPORT_CHECKS_H

#include <kiln/base.h>

#include "support/error.h"
#include "support/log.h"
#include "support/sizes.h"

// One of the caller's buffers.
typedef struct {
  const char* name;
  const void* data;
  size_t bytes;  // SIZE_MAX if working it out overflowed
} kiln_buffer;

static inline kiln_buffer kiln_floats(const char* name, const float* data, size_t count) {
  return (kiln_buffer){name, data, kiln_times(count, sizeof(float))};
}

// Its size is possible, and it is not NULL.
kiln_status kiln_check_buffer(kiln_buffer buffer);

// A NULL buffer overlaps nothing.
bool kiln_buffers_overlap(kiln_buffer a, kiln_buffer b);

// They share no byte.
kiln_status kiln_check_apart(kiln_buffer a, kiln_buffer b);

// They are the same buffer, or share no byte.
kiln_status kiln_check_same_or_apart(kiln_buffer a, kiln_buffer b);

kiln_status kiln_check_at_most(const char* name, size_t value, size_t limit);
kiln_status kiln_check_layout(const char* name, kiln_layout layout);
kiln_status kiln_check_threads(const kiln_threads* threads);

// Gives the clamp to apply, which is unbounded for NULL.
kiln_status kiln_check_clamp(const kiln_clamp* clamp, kiln_clamp* resolved);

#endif  // KILN_SUPPORT_CHECKS_H
