#include <kiln/harness.h>
#include <kiln/kernels/bytes_copy.h>
#include <stdlib.h>

typedef kiln_bytes_copy_elements_kernel_args matrices;

// The elements that an axis spans beyond its first.
static size_t reach(size_t count, ptrdiff_t stride) { return (count - 1) * (size_t)llabs(stride); }

// Any of these kernels is a copy between two strided matrices, of elements of `size` bytes. This
// gives them their buffers, and states the answer.
static void prepare_copy(kiln_case* test, matrices* m, size_t size) {
  const size_t down = reach(m->rows, m->input_stride), along = reach(m->length, m->input_step);
  const size_t first = (m->input_stride < 0 ? down : 0) + (m->input_step < 0 ? along : 0);
  const size_t outputs = reach(m->rows, m->output_stride) + reach(m->length, m->output_step) + 1;
  const uint8_t* input = kiln_case_bytes(test, (down + along + 1) * size) + first * size;
  uint8_t* output = kiln_case_output_of(test, KILN_U8, outputs * size);
  m->input = input;
  m->output = output;
  test->bytes = 2.0 * (double)(m->rows * m->length * size);
  if (test->timing) return;

  for (ptrdiff_t row = 0; row < (ptrdiff_t)m->rows; row++) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)m->length; i++) {
      const uint8_t* from = input + (row * m->input_stride + i * m->input_step) * (ptrdiff_t)size;
      const uint8_t* to = output + (row * m->output_stride + i * m->output_step) * (ptrdiff_t)size;
      for (size_t byte = 0; byte < size; byte++)
        kiln_case_expect_at(test, to + byte, from[byte], 0);
    }
  }
}

// Rows that follow each other, with or without gaps.
static ptrdiff_t pick_output_stride(kiln_case* test, size_t length, ptrdiff_t step) {
  return (ptrdiff_t)length * step + (ptrdiff_t)kiln_case_pick(test, 2) * 3;
}

// Also backwards, or all in one place.
static ptrdiff_t pick_input_stride(kiln_case* test, size_t length, ptrdiff_t step) {
  const ptrdiff_t directions[] = {1, -1, 0, 1};
  return directions[kiln_case_pick(test, 4)] * pick_output_stride(test, length, step ? step : 1);
}

void kiln_prepare_bytes_copy_runs(kiln_case* test) {
  matrices m = {test->shape[0], test->shape[1], .input_step = 1, .output_step = 1};
  m.input_stride = pick_input_stride(test, m.length, 1);
  m.output_stride = pick_output_stride(test, m.length, 1);
  prepare_copy(test, &m, 1);
  kiln_bytes_copy_runs_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_bytes_copy_runs_kernel_args){m.rows,   m.length,       m.input,
                                             m.output, m.input_stride, m.output_stride};
}

void kiln_prepare_bytes_copy_elements(kiln_case* test) {
  const ptrdiff_t input_steps[] = {2, 0, 0, 0, -1, 1};
  matrices* args = kiln_case_arguments(test, sizeof *args);
  args->rows = test->shape[0];
  args->length = test->shape[1];
  args->input_step = input_steps[kiln_case_pick(test, 6)];
  args->output_step = kiln_case_pick(test, 4) == 1 ? 2 : 1;
  args->input_stride = pick_input_stride(test, args->length, args->input_step);
  args->output_stride = pick_output_stride(test, args->length, args->output_step);
  if (args->length == 1) {  // the only fill of the widest elements that is short of a vector
    args->input_step = 0;
    args->output_step = args->output_stride = 1;
  }
  prepare_copy(test, args, test->keys[0]);
}

void kiln_prepare_bytes_transpose(kiln_case* test) {
  matrices m = {test->shape[0], test->shape[1], .output_stride = 1, .input_step = 1};
  m.input_stride = pick_output_stride(test, m.length, 1);
  m.output_step = pick_output_stride(test, m.rows, 1);
  // Now and then one side holds dense pixels of a few channels.
  const size_t dense_side = kiln_case_pick(test, 8), channels = 2 + kiln_case_pick(test, 3);
  if (dense_side == 1) m.output_step = (ptrdiff_t)(m.rows = channels);
  if (dense_side == 2) m.input_stride = (ptrdiff_t)(m.length = channels);
  prepare_copy(test, &m, test->keys[0]);
  kiln_bytes_transpose_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_bytes_transpose_kernel_args){
      m.rows, m.length, m.input, m.output, (size_t)m.input_stride, (size_t)m.output_step};
}
