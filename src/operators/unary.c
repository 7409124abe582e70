#include <kiln/elementwise.h>
#include <kiln/kernels.h>
#include <math.h>

#include "support/checks.h"
#include "support/parallel.h"

enum { GRAIN = 8192 };  // elements worth a thread

typedef struct {
  const kiln_f32_unary_kernel* kernel;
  kiln_f32_unary_kernel_args whole;
} unary_work;

static void activate_range(const void* context, size_t begin, size_t end) {
  const unary_work* work = context;
  kiln_f32_unary_kernel_args part = work->whole;
  part.length = end - begin;
  part.input += begin;
  part.output += begin;
  work->kernel->run(&part);
}

// A parameter of another function is refused, because the caller expects it to have an effect.
static kiln_status check_function(const kiln_f32_unary_args* args) {
  if ((unsigned)args->op > KILN_AFFINE) {
    return KILN_INVALID("op is %d; it must be a kiln_unary_op, from KILN_CLAMP to KILN_AFFINE",
                        (int)args->op);
  }
  if (args->op == KILN_HARD_SIGMOID || args->op == KILN_AFFINE) {
    return KILN_INVALID("op is %d, whose alpha and beta have no field here; use kiln_f32_activate",
                        (int)args->op);
  }
  if (args->clamp != NULL && args->op != KILN_CLAMP) {
    return KILN_INVALID("clamp is set; it must be NULL unless op is KILN_CLAMP");
  }
  if (args->op == KILN_LEAKY_RELU ? !isfinite(args->slope) : args->slope != 0) {
    return KILN_INVALID("slope is %g; it must be finite, and 0 unless op is KILN_LEAKY_RELU",
                        (double)args->slope);
  }
  return KILN_OK;
}

kiln_status kiln_f32_unary(const kiln_table* table, const kiln_f32_unary_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(check_function(args));
  unary_work work = {.whole = {.input = args->input, .output = args->output, .slope = args->slope}};
  KILN_TRY(kiln_check_clamp(args->clamp, &work.whole.clamp));
  KILN_TRY(kiln_check_threads(args->threads));
  if (args->count == 0) return kiln_empty_run("unary", "count");
  const kiln_buffer input = kiln_floats("input (count)", args->input, args->count);
  const kiln_buffer output = kiln_floats("output", args->output, args->count);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_same_or_apart(input, output));

  if (args->op > KILN_GELU) {  // these have only kernels that take a matrix
    const kiln_activation step = {args->op, 0, 0};
    return kiln_f32_activate(table, &(kiln_f32_activate_args){sizeof(kiln_f32_activate_args),
                                                              {1, &step},
                                                              1,
                                                              args->count,
                                                              args->input,
                                                              args->output,
                                                              .threads = args->threads});
  }
  work.kernel = kiln_select_f32_unary(table, args->op, args->count);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_parallel_ranges(args->threads, args->count, GRAIN, activate_range, &work);
  return KILN_OK;
}
