#include <kiln/harness.h>
#include <kiln/kernels/i8_quantise.h>
#include <math.h>

// What the two signatures share.
typedef struct {
  kiln_type type;
  bool planar;
  size_t rows, length, count;
  float* scale;
  int32_t* zero_point;
} matrix;

static matrix make_matrix(kiln_case* test) {
  matrix m = {(kiln_type)test->keys[0], test->keys[1] == KILN_NCHW, test->shape[0], test->shape[1]};
  m.count = m.rows * m.length;
  const size_t channels = m.planar ? m.rows : m.length;
  m.scale = kiln_case_floats(test, channels);
  for (size_t i = 0; i < channels; i++) m.scale[i] = 0.011f + 0.01f * m.scale[i];
  if (kiln_case_pick(test, 4) != 1) {
    const uint8_t* bytes = kiln_case_input(test, KILN_U8, channels);
    m.zero_point = kiln_case_input(test, KILN_I32, channels);
    for (size_t i = 0; i < channels; i++)
      m.zero_point[i] = bytes[i] - (m.type == KILN_I8 ? 128 : 0);
  }
  test->bytes = 5.0 * (double)m.count;
  return m;
}

static size_t channel_of(matrix m, size_t i) { return m.planar ? i / m.length : i % m.length; }
static double scale_of(matrix m, size_t i) { return m.scale[channel_of(m, i)]; }
static double zero_point_of(matrix m, size_t i) {
  return m.zero_point != NULL ? m.zero_point[channel_of(m, i)] : 0;
}

void kiln_prepare_i8_quantise(kiln_case* test) {
  const matrix m = make_matrix(test);
  float* input = kiln_case_floats(test, m.count);
  kiln_i8_quantise_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_quantise_kernel_args){
      m.rows, m.length, input, m.scale, m.zero_point, kiln_case_output_of(test, m.type, m.count)};
  if (test->timing) return;

  // Random values would seldom come near a tie, or leave 32 bits.
  for (size_t i = 0; i < m.count; i++) {
    const size_t choice = kiln_case_pick(test, 8);
    if (choice < 4) input[i] = (float)((floor(input[i] * 260.0) + 0.5) * scale_of(m, i));
    if (choice == 4) input[i] *= 1e12f;
  }
  kiln_case_spoil(test, input, m.count);
  const kiln_clamp range = m.type == KILN_I8 ? (kiln_clamp){-128, 127} : (kiln_clamp){0, 255};
  for (size_t i = 0; i < m.count; i++) {
    const double quotient = isnan(input[i]) ? 0 : (float)(input[i] / scale_of(m, i));
    kiln_case_expect(test, i, kiln_clamped(rint(quotient) + zero_point_of(m, i), range), 0);
  }
}

void kiln_prepare_i8_dequantise(kiln_case* test) {
  const matrix m = make_matrix(test);
  const void* input = kiln_case_input(test, m.type, m.count);
  kiln_i8_dequantise_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_dequantise_kernel_args){m.rows,  m.length,     input,
                                           m.scale, m.zero_point, kiln_case_output(test, m.count)};
  if (test->timing) return;

  for (size_t i = 0; i < m.count; i++) {
    const double value = m.type == KILN_I8 ? ((const int8_t*)input)[i] : ((const uint8_t*)input)[i];
    kiln_case_expect(test, i, (float)((value - zero_point_of(m, i)) * scale_of(m, i)), 0);
  }
}
