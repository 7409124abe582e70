#include <kiln/kernels.h>
#include <kiln/transpose.h>

#include "support/checks.h"
#include "support/parallel.h"

enum { GRAIN = 16384 };  // elements worth a thread

typedef struct {
  const kiln_f32_transpose_kernel* kernel;
  const kiln_f32_transpose_args* args;
  size_t pixels;  // of one image
} transpose_work;

static void transpose_pixels(const void* context, size_t begin, size_t end) {
  const transpose_work* work = context;
  const kiln_f32_transpose_args* args = work->args;
  const size_t channels = args->channels;
  while (begin < end) {
    const size_t first = begin % work->pixels;
    const size_t count = kiln_min(work->pixels - first, end - begin);
    const size_t planar = (begin - first) * channels + first;
    const size_t interleaved = begin * channels;
    if (args->input_layout == KILN_NCHW) {
      work->kernel->run(&(kiln_f32_transpose_kernel_args){channels, count, args->input + planar,
                                                          args->output + interleaved, work->pixels,
                                                          channels});
    } else {
      work->kernel->run(
          &(kiln_f32_transpose_kernel_args){count, channels, args->input + interleaved,
                                            args->output + planar, channels, work->pixels});
    }
    begin += count;
  }
}

kiln_status kiln_f32_transpose(const kiln_table* table, const kiln_f32_transpose_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_layout("input_layout", args->input_layout));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t pixels = kiln_times(args->height, args->width);
  const size_t count = kiln_times3(args->batch, args->channels, pixels);
  if (count == 0) return kiln_empty_run("transpose", "batch, channels, height or width");
  const kiln_buffer input =
      kiln_floats("input (batch x channels x height x width)", args->input, count);
  const kiln_buffer output = kiln_floats("output", args->output, count);
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_apart(input, output));
  const bool planar = args->input_layout == KILN_NCHW;
  const transpose_work work = {kiln_select_f32_transpose(table, planar ? args->channels : pixels,
                                                         planar ? pixels : args->channels),
                               args, pixels};
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  const size_t grain = kiln_round_up(kiln_divide_up(GRAIN, args->channels), KILN_LINE_FLOATS);
  kiln_parallel_ranges(args->threads, args->batch * pixels, grain, transpose_pixels, &work);
  return KILN_OK;
}
