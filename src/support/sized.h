// Reads the structs that begin with their own size; kiln/base.h states the rule.
#ifndef KILN_SUPPORT_SIZED_H
#define KILN_SUPPORT_SIZED_H

#include <kiln/base.h>

#include "support/error.h"

// Copies the caller's struct into `own`, which has this release's size, and zeroes the fields that
// the caller's release did not have. `least` is the size at which the struct was first released.
kiln_status kiln_read_sized(void* own, size_t own_size, size_t least, const void* given,
                            const char* name);

// Returns from the function if `given` cannot be read into the variable `own`. `last` is the last
// field that the struct had when it was first released: it stays the same when fields are added.
#define KILN_READ_SIZED(own, given, last)       \
  KILN_TRY(kiln_read_sized(&(own), sizeof(own), \
                           (size_t)((char*)(&(own).last + 1) - (char*)&(own)), given, #given))

#endif  // KILN_SUPPORT_SIZED_H
