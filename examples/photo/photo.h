// Reads a PNG or JPEG, with the turn that a JPEG's EXIF orientation asks for.
#ifndef EXAMPLES_PHOTO_H
#define EXAMPLES_PHOTO_H

#include <kiln/camera.h>

typedef struct {
  size_t width, height;  // as stored
  uint8_t* pixels;       // packed RGB, for the caller to free
  // What makes it upright, as kiln_f32_frame_to_tensor takes it.
  kiln_rotation rotation;
  bool mirror;
} photo;

// Returns NULL, or the cause of a failure.
const char* photo_load(const char* path, photo* loaded);

#endif  // EXAMPLES_PHOTO_H
