#include "dispatch/system_files.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "dispatch/profile_text.h"

enum { LINE_BYTES = 4096, MOST_CACHES = 8 };

// The first line of the file whose path `format` gives; empty if it cannot be read.
__attribute__((format(printf, 2, 3))) static kiln_text first_line(char line[LINE_BYTES],
                                                                  const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line, LINE_BYTES, format, arguments);
  va_end(arguments);
  FILE* file = fopen(line, "re");
  if (file == NULL || fgets(line, LINE_BYTES, file) == NULL) line[0] = '\0';
  if (file != NULL) (void)fclose(file);
  return kiln_text_line(&(kiln_text){line, strlen(line)});
}

// Version 2 of cgroups keeps "QUOTA PERIOD" in one file, and version 1 has a file for each. "max"
// and "-1" stand for no quota.
static size_t quota_of(const char* mount, bool version_1, int length, const char* group) {
  char line[LINE_BYTES];
  kiln_text text = version_1 ? first_line(line, "%s/cpu%.*s/cpu.cfs_quota_us", mount, length, group)
                             : first_line(line, "%s%.*s/cpu.max", mount, length, group);
  size_t quota;
  size_t period;
  if (!kiln_text_number(kiln_text_word(&text), &quota)) return SIZE_MAX;
  if (version_1) text = first_line(line, "%s/cpu%.*s/cpu.cfs_period_us", mount, length, group);
  if (!kiln_text_number(text, &period) || period == 0) return SIZE_MAX;
  return kiln_max(kiln_divide_up(quota, period), 1);
}

// A line is "ID:CONTROLLERS:GROUP", with no controllers in version 2. Every ancestor's quota binds
// too, and in a container the group may exist only as the mount itself.
static size_t quota_of_membership(kiln_text line, const char* mount) {
  kiln_text_until(&line, ":");
  kiln_text controllers = kiln_text_until(&line, ":");
  const bool version_1 = controllers.length > 0;
  while (version_1 && !kiln_text_is(kiln_text_until(&controllers, ","), "cpu")) {
    if (controllers.length == 0) return SIZE_MAX;
  }
  size_t cpus = SIZE_MAX;
  for (size_t end = 0; end <= line.length; end++) {
    if (end < line.length && line.start[end] != '/') continue;
    cpus = kiln_min(cpus, quota_of(mount, version_1, (int)end, line.start));
  }
  return cpus;
}

size_t kiln_quota_cpus(const char* memberships, const char* mount) {
  size_t cpus = SIZE_MAX;
  FILE* file = fopen(memberships, "re");
  if (file == NULL) return cpus;
  for (char line[LINE_BYTES]; fgets(line, sizeof line, file) != NULL;) {
    const kiln_text membership = kiln_text_line(&(kiln_text){line, strlen(line)});
    cpus = kiln_min(cpus, quota_of_membership(membership, mount));
  }
  (void)fclose(file);
  return cpus;
}

bool kiln_read_caches(const char* folder, kiln_cpu* cpu) {
  size_t bytes[4] = {0};  // by level
  for (int index = 0; index < MOST_CACHES; index++) {
    char line[LINE_BYTES];
    size_t level;
    size_t kibibytes;
    if (kiln_text_is(first_line(line, "%s/cache/index%d/type", folder, index), "Instruction") ||
        !kiln_text_number(first_line(line, "%s/cache/index%d/level", folder, index), &level))
      continue;
    kiln_text size = first_line(line, "%s/cache/index%d/size", folder, index);
    if (level <= 3 && kiln_text_number(kiln_text_until(&size, "K"), &kibibytes)) {
      bytes[level] = kibibytes << 10;
    }
  }
  if (bytes[1] == 0 || bytes[2] == 0) return false;
  cpu->l1_bytes = bytes[1];
  cpu->l2_bytes = bytes[2];
  cpu->l3_bytes = bytes[3];
  return true;
}
