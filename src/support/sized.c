#include "support/sized.h"

#include <string.h>

#include "support/sizes.h"

enum { MAX_STRUCT_BYTES = 4096 };  // anything larger was never set

kiln_status kiln_read_sized(void* own, size_t own_size, size_t least, const void* given,
                            const char* name) {
  if (given == NULL) return KILN_INVALID("%s is NULL; it is required", name);
  const size_t size = *(const size_t*)given;
  if (size < least || size > MAX_STRUCT_BYTES) {
    return KILN_INVALID("%s.size is %zu; it must be the size of the struct, %zu", name, size,
                        own_size);
  }
  for (size_t i = own_size; i < size; i++) {
    if (((const char*)given)[i] == 0) continue;
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "%s sets a field at byte %zu, which Kiln %s does not have; upgrade Kiln", name,
                     i, kiln_version());
  }
  memset(own, 0, own_size);
  memcpy(own, given, kiln_min(size, own_size));
  return KILN_OK;
}
