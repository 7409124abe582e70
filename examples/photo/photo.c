#define _POSIX_C_SOURCE 200809L  // for open_memstream

#include "photo.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <limits.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Two libraries need the bytes, and a pipe gives them only once. Returns 0 or an errno.
static int read_whole(FILE* file, char** bytes, size_t* size) {
  FILE* copy = open_memstream(bytes, size);
  if (copy == NULL) return errno;
  char block[4096];
  int error = 0;
  for (size_t total = 0; error == 0 && !feof(file);) {
    const size_t count = fread(block, 1, sizeof block, file);
    total += count;
    if (ferror(file) || fwrite(block, 1, count, copy) != count) error = errno;
    if (total > INT_MAX) error = EFBIG;
  }
  return fclose(copy) != 0 ? errno : error;
}

// From 1 to 8. It is 1, for upright, if the file has no valid one.
static unsigned exif_orientation(const uint8_t* bytes, size_t size) {
  ExifData* data = exif_data_new_from_data(bytes, (unsigned)size);
  if (data == NULL) return 1;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  const bool readable = entry != NULL && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2;
  const unsigned value = readable ? exif_get_short(entry->data, exif_data_get_byte_order(data)) : 1;
  exif_data_unref(data);
  return value >= 1 && value <= 8 ? value : 1;
}

static const char* decode(const uint8_t* bytes, size_t size, photo* loaded) {
  static const struct {
    kiln_rotation rotation;
    bool mirror;
  } turns[] = {
      [1] = {KILN_ROTATE_0, false},  [2] = {KILN_ROTATE_0, true},   [3] = {KILN_ROTATE_180, false},
      [4] = {KILN_ROTATE_180, true}, [5] = {KILN_ROTATE_90, true},  [6] = {KILN_ROTATE_90, false},
      [7] = {KILN_ROTATE_270, true}, [8] = {KILN_ROTATE_270, false}};
  int width = 0, height = 0;
  uint8_t* pixels = stbi_load_from_memory(bytes, (int)size, &width, &height, NULL, 3);
  if (pixels == NULL) {
    static char cause[128];
    (void)snprintf(cause, sizeof cause, "cannot decode it: %s", stbi_failure_reason());
    return cause;
  }
  const unsigned orientation = exif_orientation(bytes, size);
  *loaded = (photo){(size_t)width, (size_t)height, pixels, turns[orientation].rotation,
                    turns[orientation].mirror};
  return NULL;
}

const char* photo_load(const char* path, photo* loaded) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return strerror(errno);
  char* bytes = NULL;
  size_t size = 0;
  const int error = read_whole(file, &bytes, &size);
  (void)fclose(file);
  const char* cause = error != 0 ? strerror(error) : decode((const uint8_t*)bytes, size, loaded);
  free(bytes);
  return cause;
}
