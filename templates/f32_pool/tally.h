// The arithmetic that the f32_fold kernels share.
#include <kiln/simd/folds.h>
#include <kiln/simd/prefetch.h>

// What a fold has made of some terms so far. `fold` is always a constant, so the compiler drops the
// squares wherever they are not needed.
typedef struct {
  vf32 value, squares;
} tally;

KILN_INLINE tally tally_empty(kiln_fold fold) {
  return (tally){vf32_splat(fold == KILN_FOLD_MAX ? -INFINITY : 0), vf32_zero()};
}

KILN_INLINE tally tally_of(kiln_fold fold, vf32 term, vf32 pivot) {
  if (fold == KILN_FOLD_MOMENTS) term = vf32_sub(term, pivot);
  return (tally){term, vf32_mul(term, term)};
}

KILN_INLINE tally tally_add(kiln_fold fold, tally t, vf32 term, vf32 pivot) {
  term = tally_of(fold, term, pivot).value;
  return (tally){vf32_combine(t.value, term, fold == KILN_FOLD_MAX),
                 vf32_fma(term, term, t.squares)};
}

KILN_INLINE tally tally_join(kiln_fold fold, tally a, tally b) {
  return (tally){vf32_combine(a.value, b.value, fold == KILN_FOLD_MAX),
                 vf32_add(a.squares, b.squares)};
}

// Of `count` vectors, from 1 to 8, that lie `step` floats apart. Eight go in two halves, which
// shortens both the wait for the result and its error.
KILN_INLINE tally tally_vectors(kiln_fold fold, const float* p, ptrdiff_t step, ptrdiff_t count,
                                vf32 pivot, bool partial, vtail tail) {
  tally first = tally_of(fold, vf32_load_part(p, partial, tail), pivot);
  if (count < 8) {
    for (ptrdiff_t i = 1; i < count; i++) {
      first = tally_add(fold, first, vf32_load_part(p + i * step, partial, tail), pivot);
    }
    return first;
  }
  tally second = tally_of(fold, vf32_load_part(p + 4 * step, partial, tail), pivot);
  KILN_UNROLLED
  for (ptrdiff_t i = 1; i < 4; i++) {
    first = tally_add(fold, first, vf32_load_part(p + i * step, partial, tail), pivot);
    second = tally_add(fold, second, vf32_load_part(p + (4 + i) * step, partial, tail), pivot);
  }
  return tally_join(fold, first, second);
}

// Stores a vector of outputs, from index i. The `last` store of a sum divides it.
KILN_INLINE void tally_store(kiln_fold fold, const kiln_f32_fold_kernel_args* args, size_t i,
                             tally t, bool last, bool partial, vtail tail) {
  if (fold != KILN_FOLD_MAX && last && args->divisor != 1) {
    const vf32 divisor = vf32_splat(args->divisor);
    t = (tally){vf32_div(t.value, divisor), vf32_div(t.squares, divisor)};
  }
  vf32_store_part(args->output + i, t.value, partial, tail);
  if (fold == KILN_FOLD_MOMENTS) vf32_store_part(args->squares + i, t.squares, partial, tail);
}
