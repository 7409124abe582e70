#include "weights_file.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

static const char* find_problem(FILE* file) {
  struct {
    char magic[8];
    uint32_t version, checksum;
  } header;
  if (fread(&header, sizeof header, 1, file) != 1 || memcmp(header.magic, "KILNNET", 8) != 0) {
    return ferror(file) ? strerror(errno) : "not a weights file";
  }
  if (header.version != WEIGHTS_VERSION)
    return "another version of the format; delete it and export it again";

  unsigned char block[1 << 16];
  uLong checksum = 0;
  while (!feof(file) && !ferror(file)) {
    checksum = crc32(checksum, block, (uInt)fread(block, 1, sizeof block, file));
  }
  if (ferror(file) || fseek(file, sizeof header, SEEK_SET) != 0) return strerror(errno);
  if (checksum != header.checksum) {
    return "damaged or cut short (wrong checksum); delete it and export it again";
  }
  return NULL;
}

FILE* weights_file_open(const char* path, const char** problem) {
  FILE* file = fopen(path, "rb");
  *problem = file ? find_problem(file) : strerror(errno);
  if (!*problem) return file;
  if (file) fclose(file);
  return NULL;
}
