#include <kiln/convert.h>
#include <kiln/kernels.h>

#include "support/checks.h"
#include "support/parallel.h"
#include "support/sized.h"

enum { GRAIN = 16384 };  // elements worth a thread

typedef struct {
  kiln_convert_args args;
  const kiln_f16_convert_kernel* kernel;
} convert_work;

static void convert_range(const void* context, size_t begin, size_t end) {
  const convert_work* work = context;
  const kiln_convert_args* args = &work->args;
  work->kernel->run(&(kiln_f16_convert_kernel_args){
      .rows = 1,
      .length = end - begin,
      .input = (const char*)args->input + begin * kiln_type_bytes(args->input_type),
      .output = (char*)args->output + begin * kiln_type_bytes(args->output_type)});
}

static kiln_status check_types(kiln_type input, kiln_type output) {
  const kiln_type other = input == KILN_F32 ? output : input;
  if ((input == KILN_F32 || output == KILN_F32) && (other == KILN_BF16 || other == KILN_F16)) {
    return KILN_OK;
  }
  return KILN_INVALID(
      "input_type is %d and output_type is %d; one must be KILN_F32, and the other KILN_BF16 or "
      "KILN_F16",
      (int)input, (int)output);
}

kiln_status kiln_convert(const kiln_table* table, const kiln_convert_args* args) {
  kiln_convert_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(own.threads));
  KILN_TRY(check_types(own.input_type, own.output_type));
  if (own.count == 0) return kiln_empty_run("convert", "count");
  const kiln_buffer input = {"input", own.input,
                             kiln_times(own.count, kiln_type_bytes(own.input_type))};
  const kiln_buffer output = {"output", own.output,
                              kiln_times(own.count, kiln_type_bytes(own.output_type))};
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_apart(input, output));

  const convert_work work = {
      own, kiln_select_f16_convert(table, own.input_type, own.output_type, 1, own.count)};
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_parallel_ranges(own.threads, own.count, GRAIN, convert_range, &work);
  return KILN_OK;
}
