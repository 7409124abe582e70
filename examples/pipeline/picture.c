#include "picture.h"

#include <errno.h>
#include <math.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool fail(const char* action, const char* path, const char* cause) {
  (void)fprintf(stderr, "pipeline: cannot %s %s: %s\n", action, path, cause);
  return false;
}

bool picture_load(const char* path, picture* image) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return fail("read", path, strerror(errno));
  int width = 0, height = 0;
  uint8_t* pixels = stbi_load_from_file(file, &width, &height, &(int){0}, 3);
  if (pixels == NULL && ferror(file)) {
    fail("read", path, strerror(errno));
  } else if (pixels == NULL) {
    fail("decode a PNG or JPEG from", path, stbi_failure_reason());
  }
  (void)fclose(file);
  *image = (picture){(size_t)width, (size_t)height, pixels};
  return pixels != NULL;
}

// Colour bars above a gray ramp, behind a disc of rings.
static uint8_t test_card_at(size_t x, size_t y, size_t channel) {
  const double radius = hypot((double)x - 320, (double)y - 240);
  if (radius < 150) return sin(radius * radius / 700) > 0 ? 235 : 70;
  if (y >= 360) return (uint8_t)(x * 255 / 639);
  return (7 - x / 80) >> channel & 1 ? 220 : 40;
}

bool picture_draw_test_card(picture* image) {
  *image = (picture){640, 480, malloc(640 * 480 * 3)};
  if (image->pixels == NULL) return fail("draw", "the test card", "out of memory");
  for (size_t i = 0; i < 640 * 480 * 3; i++) {
    image->pixels[i] = test_card_at(i / 3 % 640, i / 3 / 640, i % 3);
  }
  return true;
}

static void append(void* file, void* bytes, int count) { (void)fwrite(bytes, 1, count, file); }

// Through a callback, because stb's own writer does not notice a full disk.
bool picture_save_png(const char* path, const picture* image) {
  FILE* file = fopen(path, "wb");
  if (file == NULL) return fail("write", path, strerror(errno));
  const bool written = stbi_write_png_to_func(append, file, (int)image->width, (int)image->height,
                                              3, image->pixels, 0) &&
                       !ferror(file);
  return (fclose(file) == 0 && written) || fail("write", path, strerror(errno));
}
