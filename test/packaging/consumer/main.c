// Valid C and C++. Uses a family that the packaging tests build, and one that they leave out.
#include <kiln/kiln.h>
#include <stdio.h>

static kiln_f32_scale_args scale;
static kiln_f32_image_to_tensor_args image;

int main(void) {
  float values[] = {1, 2, 3};
  const float factor = 2;
  scale.outer = scale.channels = 1;
  scale.inner = 3;
  scale.input = scale.output = values;
  scale.scale = &factor;
  if (kiln_f32_scale(NULL, &scale) != KILN_OK) return 1;
  printf("%g %g %g\n", values[0], values[1], values[2]);

  const uint8_t pixel = 0;
  image.pixels = &pixel;
  image.width = image.height = 1;
  image.output = values;
  if (kiln_f32_image_to_tensor(NULL, &image) != KILN_UNSUPPORTED) return 2;
  puts(kiln_last_error());

  for (size_t i = 0; i < kiln_kernel_count(); i++) puts(kiln_kernel_at(i)->name);
  return 0;
}
