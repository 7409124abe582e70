#include <kiln/harness.h>
#include <kiln/kernels/f32_transpose.h>

void kiln_prepare_f32_transpose(kiln_case* test) {
  kiln_f32_transpose_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t columns = args->columns = test->shape[1];
  args->input_stride = columns + kiln_case_pick(test, 2) * (1 + kiln_case_pick(test, 3));
  args->output_stride = rows + kiln_case_pick(test, 2) * (1 + kiln_case_pick(test, 3));
  // Now and then the matrix is a piece of a large one, on one side or the other.
  const size_t far_side = kiln_case_pick(test, 24), large = 1 << 17;
  if (far_side == 1) args->input_stride += large / rows;
  if (far_side == 2) args->output_stride = (rows + large / columns) / 16 * 16 + 16;
  args->input = kiln_case_floats(test, (rows - 1) * args->input_stride + columns);
  args->output = kiln_case_output(test, (columns - 1) * args->output_stride + rows);
  test->bytes = 8.0 * (double)(rows * columns);
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column++) {
      kiln_case_expect(test, column * args->output_stride + row,
                       args->input[row * args->input_stride + column], 0);
    }
  }
}
