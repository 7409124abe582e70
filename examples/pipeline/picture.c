#include "picture.h"

#include <errno.h>
#include <math.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "photo.h"

static bool fail(const char* action, const char* path, const char* cause) {
  (void)fprintf(stderr, "pipeline: cannot %s %s: %s\n", action, path, cause);
  return false;
}

// Turns the pixels by way of a tensor of the same size. Returns NULL, or the cause of a failure.
static const char* make_upright(const photo* stored, picture* image) {
  const bool sideways = stored->rotation == KILN_ROTATE_90 || stored->rotation == KILN_ROTATE_270;
  if (sideways) *image = (picture){stored->height, stored->width, stored->pixels};
  const size_t count = stored->width * stored->height * 3;
  float* levels = calloc(count, sizeof(float));
  if (levels == NULL) return "out of memory";
  const kiln_f32_frame_to_tensor_args args = {.size = sizeof args,
                                              .camera = {.pixels = stored->pixels,
                                                         .width = stored->width,
                                                         .height = stored->height,
                                                         .format = KILN_RGB,
                                                         .output = levels,
                                                         .output_width = image->width,
                                                         .output_height = image->height},
                                              .rotation = stored->rotation,
                                              .mirror = stored->mirror};
  const bool turned = kiln_f32_frame_to_tensor(NULL, &args) == KILN_OK;
  for (size_t i = 0; turned && i < count; i++) image->pixels[i] = (uint8_t)levels[i];
  free(levels);
  return turned ? NULL : kiln_last_error();
}

bool picture_load(const char* path, picture* image) {
  photo stored;
  const char* cause = photo_load(path, &stored);
  if (cause != NULL) return fail("read", path, cause);
  *image = (picture){stored.width, stored.height, stored.pixels};
  if (stored.rotation != KILN_ROTATE_0 || stored.mirror) cause = make_upright(&stored, image);
  if (cause == NULL) return true;
  free(stored.pixels);
  return fail("turn", path, cause);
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
