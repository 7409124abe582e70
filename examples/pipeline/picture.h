// Packed 8-bit RGB pictures. On failure each function prints the cause and returns false.
#ifndef PIPELINE_PICTURE_H
#define PIPELINE_PICTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  size_t width, height;
  uint8_t* pixels;  // for the caller to free
} picture;

bool picture_load(const char* path, picture* image);
bool picture_draw_test_card(picture* image);
bool picture_save_png(const char* path, const picture* image);

#endif  // PIPELINE_PICTURE_H
