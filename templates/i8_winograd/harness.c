#include <kiln/harness.h>
#include <kiln/kernels/i8_winograd.h>

// The tiles of a case, as 16 planes and as an image.
typedef struct {
  size_t down, across, channels;
  size_t tile_stride, plane_stride, plane_count;
  size_t pixel_stride, row_stride, image_count;
} tiling;

// The image has `border` pixels more than two for each tile, along both axes.
static tiling make_tiling(kiln_case* test, size_t border) {
  const size_t vector = test->kernel->tile_columns;
  tiling t = {test->shape[0], test->shape[1], (test->shape[2] + vector - 1) / vector * vector};
  t.tile_stride = t.channels + kiln_case_pick(test, 3);
  t.plane_stride = t.down * t.across * t.tile_stride + kiln_case_pick(test, 3);
  t.plane_count = 15 * t.plane_stride + (t.down * t.across - 1) * t.tile_stride + t.channels;
  t.pixel_stride = t.channels + kiln_case_pick(test, 3);
  t.row_stride = (2 * t.across + border) * t.pixel_stride + kiln_case_pick(test, 3);
  t.image_count = (2 * t.down + border - 1) * t.row_stride +
                  (2 * t.across + border - 1) * t.pixel_stride + t.channels;
  return t;
}

static size_t pixel_at(tiling t, size_t tile, size_t y, size_t x) {
  return (tile / t.across * 2 + y) * t.row_stride + (tile % t.across * 2 + x) * t.pixel_stride;
}

void kiln_prepare_i8_winograd_input(kiln_case* test) {
  static const int b[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
  const tiling t = make_tiling(test, 2);
  const int16_t* input = kiln_case_input(test, KILN_I16, t.image_count);
  kiln_i8_winograd_input_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_winograd_input_kernel_args){t.down,
                                               t.across,
                                               test->shape[2],
                                               input,
                                               t.row_stride,
                                               t.pixel_stride,
                                               kiln_case_output_of(test, KILN_I16, t.plane_count),
                                               t.plane_stride,
                                               t.tile_stride};
  test->bytes = 2.0 * (double)(t.image_count + t.plane_count);
  for (size_t i = 0; i < t.down * t.across * t.channels * 16 && !test->timing; i++) {
    const size_t plane = i % 16, c = i / 16 % t.channels, tile = i / 16 / t.channels;
    int sum = 0;
    for (size_t j = 0; j < 16; j++) {
      sum += b[plane / 4][j / 4] * b[plane % 4][j % 4] * input[pixel_at(t, tile, j / 4, j % 4) + c];
    }
    kiln_case_expect(test, plane * t.plane_stride + tile * t.tile_stride + c, (int16_t)sum, 0);
  }
}

void kiln_prepare_i8_winograd_output(kiln_case* test) {
  static const int64_t a[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
  const tiling t = make_tiling(test, 0);
  const int32_t* planes = kiln_case_input(test, KILN_I32, t.plane_count);
  const int32_t* bias = kiln_case_input(test, KILN_I32, t.channels);
  kiln_i8_winograd_output_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_winograd_output_kernel_args){
      t.down,         t.across,
      test->shape[2], planes,
      t.plane_stride, t.tile_stride,
      bias,           kiln_case_output_of(test, KILN_I32, t.image_count),
      t.row_stride,   t.pixel_stride};
  test->bytes = 4.0 * (double)(t.image_count + t.plane_count);
  for (size_t i = 0; i < t.down * t.across * t.channels * 4 && !test->timing; i++) {
    const size_t y = i % 4 / 2, x = i % 2, c = i / 4 % t.channels, tile = i / 4 / t.channels;
    int64_t sum = 0;
    for (size_t j = 0; j < 16; j++) {
      sum += a[y][j / 4] * a[x][j % 4] * planes[j * t.plane_stride + tile * t.tile_stride + c];
    }
    const int64_t quarter = (int32_t)sum >> 2;
    kiln_case_expect(test, pixel_at(t, tile, y, x) + c, (int32_t)(quarter + bias[c]), 0);
  }
}
