#include "operators/strided/copier.h"

#include "support/sizes.h"

// f32_transpose has squares a whole vector wide, and ways of its own for two or three channels. A
// matrix that would leave most of a square idle is better off with bytes_transpose.
static bool suits_words(const kiln_f32_transpose_kernel* kernel, size_t shorter_side) {
  return shorter_side == 2 || shorter_side == 3 || shorter_side > 8 ||
         shorter_side >= kernel->info.tile_columns;
}

static kiln_status found(const void* kernel) { return kernel != NULL ? KILN_OK : KILN_UNSUPPORTED; }

bool kiln_can_copy(const kiln_table* table) {
  return kiln_select_bytes_copy_runs(table, 1, 1) != NULL &&
         kiln_select_f32_transpose(table, 1, 1) != NULL;
}

kiln_status kiln_copier_select(kiln_copier* copier, const kiln_table* table, size_t rows,
                               size_t length) {
  const size_t bytes = copier->element_bytes;
  const kiln_strides from = copier->from, to = copier->to;
  if (to.along == 1 && from.along == 1) {
    copier->runs = kiln_select_bytes_copy_runs(table, rows, length * bytes);
    return found(copier->runs);
  }
  const bool transposes = to.along == 1 && from.down == 1 && from.along > 1;
  if (transposes && bytes == sizeof(float) && !copier->may_be_unaligned) {
    const kiln_f32_transpose_kernel* kernel = kiln_select_f32_transpose(table, length, rows);
    if (kernel == NULL) return KILN_UNSUPPORTED;
    if (suits_words(kernel, kiln_min(rows, length))) {
      copier->transpose_words = kernel;
      return KILN_OK;
    }
  }
  if (transposes) {
    copier->transpose = kiln_select_bytes_transpose(table, bytes, length, rows);
    return found(copier->transpose);
  }
  copier->elements = kiln_select_bytes_copy_elements(table, bytes, rows, length);
  return found(copier->elements);
}

void kiln_copier_run(const kiln_copier* copier, size_t rows, size_t length, const void* input,
                     void* output) {
  const kiln_strides from = copier->from, to = copier->to;
  if (copier->runs != NULL) {
    const ptrdiff_t bytes = (ptrdiff_t)copier->element_bytes;
    copier->runs->run(&(kiln_bytes_copy_runs_kernel_args){
        rows, length * copier->element_bytes, input, output, from.down * bytes, to.down * bytes});
  } else if (copier->transpose_words != NULL) {
    copier->transpose_words->run(&(kiln_f32_transpose_kernel_args){
        length, rows, input, output, (size_t)from.along, (size_t)to.down});
  } else if (copier->transpose != NULL) {
    copier->transpose->run(&(kiln_bytes_transpose_kernel_args){
        length, rows, input, output, (size_t)from.along, (size_t)to.down});
  } else {
    copier->elements->run(&(kiln_bytes_copy_elements_kernel_args){
        rows, length, input, output, from.down, to.down, from.along, to.along});
  }
}
