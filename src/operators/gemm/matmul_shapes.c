#include "operators/gemm/matmul_shapes.h"

typedef struct {
  size_t size;
  ptrdiff_t stride;
} axis;

typedef struct {
  axis rows, columns;
} matrix;

static const axis absent = {1, 0};

// Counts from 1 at the last axis. Past the first, and along any of size 1, the tensor repeats.
static axis axis_from_end(const kiln_view* view, size_t back) {
  if (back > view->rank || view->sizes[view->rank - back] == 1) return absent;
  return (axis){view->sizes[view->rank - back], view->strides[view->rank - back]};
}

static matrix matrix_of(const kiln_view* view, bool flipped) {
  const axis rows = axis_from_end(view, 2);
  const axis columns = axis_from_end(view, 1);
  return flipped ? (matrix){columns, rows} : (matrix){rows, columns};
}

static kiln_status view_operand(kiln_view* view, kiln_shape shape, bool flipped) {
  KILN_TRY(kiln_view_shape(view, shape));
  if (shape.rank == 0) {
    return KILN_INVALID("%s_shape.rank is 0; it must be at least 1", view->name);
  }
  if (shape.rank == 1 && flipped) {
    return KILN_INVALID("transpose_%s is set; it requires a rank of at least 2", view->name);
  }
  return KILN_OK;
}

static kiln_status broadcast_batches(matmul_shapes* s) {
  const size_t rank = kiln_max(kiln_max(s->views[MATMUL_A].rank, s->views[MATMUL_B].rank), 2);
  s->batch_rank = rank - 2;
  for (size_t i = 0; i < s->batch_rank; i++) {
    const axis a = axis_from_end(&s->views[MATMUL_A], rank - i);
    const axis b = axis_from_end(&s->views[MATMUL_B], rank - i);
    if (a.size != b.size && a.size != 1 && b.size != 1) {
      return KILN_INVALID(
          "a_shape and b_shape have %zu and %zu at axis -%zu; they must be equal, or one must be 1",
          a.size, b.size, rank - i);
    }
    s->batch_sizes[i] = a.size == 1 ? b.size : a.size;
    s->strides[MATMUL_A].batch[i] = a.stride;
    s->strides[MATMUL_B].batch[i] = b.stride;
  }
  return KILN_OK;
}

// The output or the residual, which lacks the axis of rows or columns if a or b has a rank of 1.
static kiln_status view_result(matmul_shapes* s, size_t tensor, const ptrdiff_t* given) {
  const bool has_rows = s->views[MATMUL_A].rank > 1;
  const bool has_columns = s->views[MATMUL_B].rank > 1;
  size_t sizes[KILN_MAX_RANK];
  size_t rank = 0;
  for (; rank < s->batch_rank; rank++) sizes[rank] = s->batch_sizes[rank];
  if (has_rows) sizes[rank++] = s->m;
  if (has_columns) sizes[rank++] = s->n;
  kiln_view* view = &s->views[tensor];
  KILN_TRY(kiln_view_shape(view, (kiln_shape){rank, sizes, given}));
  if (view->count != 0 && s->n > 1 && view->strides[rank - 1] != 1) {
    return KILN_INVALID("%s_strides[%zu] is %td; the stride along a row must be 1", view->name,
                        rank - 1, view->strides[rank - 1]);
  }
  matmul_strides* strides = &s->strides[tensor];
  for (size_t i = 0; i < s->batch_rank; i++) strides->batch[i] = view->strides[i];
  strides->row = s->m > 1 ? view->strides[s->batch_rank] : 0;
  strides->column = 1;
  return KILN_OK;
}

// Whether the innermost batch axis goes on where the rows of every tensor but b end.
static bool continues_rows(const matmul_shapes* s) {
  const size_t i = s->batch_rank - 1;
  if (s->strides[MATMUL_B].batch[i] != 0) return false;
  for (size_t tensor = 0; tensor < MATMUL_TENSORS && s->m != 1; tensor++) {
    const matmul_strides* strides = &s->strides[tensor];
    if (tensor != MATMUL_B && strides->batch[i] != strides->row * (ptrdiff_t)s->m) return false;
  }
  return true;
}

// Products that share their b are one taller product.
static void fold_batches_into_rows(matmul_shapes* s) {
  for (; s->batch_rank != 0; s->batch_rank--) {
    const size_t i = s->batch_rank - 1;
    if (s->batch_sizes[i] == 1) continue;
    if (!continues_rows(s)) return;
    for (size_t tensor = 0; tensor < MATMUL_TENSORS && s->m == 1; tensor++) {
      if (tensor != MATMUL_B) s->strides[tensor].row = s->strides[tensor].batch[i];
    }
    s->m *= s->batch_sizes[i];
  }
}

// No kernel walks a residual upwards, so each of its rows becomes a product of its own.
static void unfold_rows_into_batches(matmul_shapes* s) {
  for (size_t tensor = 0; tensor < MATMUL_TENSORS; tensor++) {
    matmul_strides* strides = &s->strides[tensor];
    strides->batch[s->batch_rank] = tensor != MATMUL_B ? strides->row : 0;
    if (tensor != MATMUL_B) strides->row = 0;
  }
  s->batch_sizes[s->batch_rank++] = s->m;
  s->m = 1;
}

static matmul_strides transposed(matmul_strides strides) {
  const ptrdiff_t row = strides.row;
  strides.row = strides.column;
  strides.column = row;
  return strides;
}

// One column would fill a single lane of each vector. As a row, it is the transposed b times the
// transposed a.
static void turn_column_into_row(matmul_shapes* s) {
  const float* a = s->a;
  const matmul_strides a_strides = s->strides[MATMUL_A];
  s->a = s->b;
  s->b = a;
  s->strides[MATMUL_A] = transposed(s->strides[MATMUL_B]);
  s->strides[MATMUL_B] = transposed(a_strides);
  s->n = s->m;
  s->m = 1;
}

// An empty sum is 0 * 0.
static void multiply_zeros(matmul_shapes* s) {
  static const float zero = 0;
  s->a = s->b = &zero;
  s->k = 1;
  s->strides[MATMUL_A] = s->strides[MATMUL_B] = (matmul_strides){0};
}

static void restate(matmul_shapes* s, const kiln_f32_matmul_args* args) {
  if (s->k == 0) multiply_zeros(s);
  fold_batches_into_rows(s);
  if (s->strides[MATMUL_RESIDUAL].row < 0) unfold_rows_into_batches(s);
  if (s->n == 1 && args->bias == NULL && s->strides[MATMUL_OUTPUT].row == 1 &&
      (args->residual == NULL || s->strides[MATMUL_RESIDUAL].row == 1)) {
    turn_column_into_row(s);
  }
  // Along an axis of size 1 any stride will do, and 1 spares a copy.
  if (s->k == 1) s->strides[MATMUL_A].column = s->strides[MATMUL_B].row = 1;
  if (s->n == 1) s->strides[MATMUL_B].column = 1;
  s->products = s->views[MATMUL_OUTPUT].count / (s->m * s->n);
}

kiln_status kiln_matmul_shapes(const kiln_f32_matmul_args* args, matmul_shapes* shapes) {
  matmul_shapes* s = shapes;
  *s = (matmul_shapes){args->a, args->b,
                       .views = {KILN_VIEW(*args, a), KILN_VIEW(*args, b),
                                 KILN_VIEW(*args, residual), KILN_VIEW(*args, output)}};
  KILN_TRY(view_operand(&s->views[MATMUL_A], args->a_shape, args->transpose_a));
  KILN_TRY(view_operand(&s->views[MATMUL_B], args->b_shape, args->transpose_b));
  const matrix a = matrix_of(&s->views[MATMUL_A], args->transpose_a);
  const matrix b = matrix_of(&s->views[MATMUL_B], args->transpose_b || args->b_shape.rank == 1);
  if (a.columns.size != b.rows.size) {
    return KILN_INVALID("a_shape gives k as %zu and b_shape as %zu; they must be equal",
                        a.columns.size, b.rows.size);
  }
  s->m = a.rows.size;
  s->k = a.columns.size;
  s->n = b.columns.size;
  s->strides[MATMUL_A] = (matmul_strides){.row = a.rows.stride, .column = a.columns.stride};
  s->strides[MATMUL_B] = (matmul_strides){.row = b.rows.stride, .column = b.columns.stride};
  KILN_TRY(broadcast_batches(s));
  KILN_TRY(view_result(s, MATMUL_OUTPUT, args->output_strides));
  if (args->residual != NULL) KILN_TRY(view_result(s, MATMUL_RESIDUAL, args->residual_strides));
  if (s->views[MATMUL_OUTPUT].count != 0) restate(s, args);
  return KILN_OK;
}

void kiln_matmul_offsets(const matmul_shapes* shapes, size_t product,
                         ptrdiff_t offsets[MATMUL_TENSORS]) {
  for (size_t tensor = 0; tensor < MATMUL_TENSORS; tensor++) offsets[tensor] = 0;
  for (size_t i = shapes->batch_rank; product != 0;) {
    const size_t size = shapes->batch_sizes[--i];
    const size_t outer = product < size ? 0 : product / size;  // tiny products feel a division
    for (size_t tensor = 0; tensor < MATMUL_TENSORS; tensor++) {
      offsets[tensor] += (ptrdiff_t)(product - outer * size) * shapes->strides[tensor].batch[i];
    }
    product = outer;
  }
}
