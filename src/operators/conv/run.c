// Checks a run's arguments, and hands its regions to the threads.
#include <stdlib.h>

#include "operators/conv/split.h"
#include "operators/conv/staging.h"
#include "support/checks.h"
#include "support/memory.h"
#include "support/parallel.h"

typedef struct {
  const kiln_f32_conv2d* conv;
  conv_region image;  // the first of the batch
  size_t batch, input_floats, output_floats;
  conv_split split;
  conv_window window;
  size_t jobs, slot_bytes, workspace_bytes;
  char* workspace;
} conv_run;

static kiln_status count_outputs(const char* name, conv_axis axis, size_t inputs, size_t* outputs) {
  KILN_TRY(kiln_check_at_most(name, inputs, CONV_MAX_SIZE));
  *outputs = inputs != 0 ? conv_outputs(axis, inputs) : 0;
  if (inputs == 0 || *outputs != 0) return KILN_OK;
  return KILN_INVALID(
      "%s is %zu; with its padding it must be at least the %zu that the kernel spans", name, inputs,
      conv_reach(axis));
}

kiln_status kiln_f32_conv2d_output_size(const kiln_f32_conv2d* conv, size_t height, size_t width,
                                        size_t* output_height, size_t* output_width) {
  KILN_REQUIRE(conv);
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  KILN_TRY(count_outputs("height", conv->vertical, height, output_height));
  return count_outputs("width", conv->horizontal, width, output_width);
}

static conv_strides dense_strides(kiln_layout layout, size_t rows, size_t columns,
                                  size_t channels) {
  return layout == KILN_NHWC ? (conv_strides){columns * channels, channels, 1}
                             : (conv_strides){columns, 1, rows * columns};
}

// Works out everything that follows from the sizes. An empty run has no jobs.
static kiln_status lay_out(const kiln_f32_conv2d* conv, const kiln_f32_conv2d_args* args,
                           conv_run* run) {
  KILN_REQUIRE(conv);
  KILN_REQUIRE(args);
  *run = (conv_run){.conv = conv, .batch = args->batch};
  if (args->batch == 0 || args->height == 0 || args->width == 0) return KILN_OK;
  conv_extent rows = {args->height, 0, conv->vertical.pad_before};
  conv_extent columns = {args->width, 0, conv->horizontal.pad_before};
  KILN_TRY(kiln_f32_conv2d_output_size(conv, rows.inputs, columns.inputs, &rows.outputs,
                                       &columns.outputs));
  run->input_floats = kiln_times3(rows.inputs, columns.inputs, conv->input_channels);
  run->output_floats = kiln_times3(rows.outputs, columns.outputs, conv->output_channels);
  if (kiln_times3(args->batch, kiln_max(run->input_floats, run->output_floats), sizeof(float)) >
      PTRDIFF_MAX) {
    return KILN_INVALID(
        "batch x height x width is %zu x %zu x %zu; the size of the tensors overflows", args->batch,
        args->height, args->width);
  }
  if (conv_is_pointwise(conv)) {  // one long row, which in NHWC runs on through the batch
    const size_t images = conv->layout == KILN_NHWC ? args->batch : 1;
    columns.inputs = columns.outputs = images * rows.inputs * columns.inputs;
    rows.inputs = rows.outputs = 1;
    run->batch /= images;
    run->input_floats *= images;
    run->output_floats *= images;
  }
  run->image = (conv_region){
      rows,
      columns,
      0,
      conv->output_channels,
      args->input,
      args->residual,
      args->output,
      dense_strides(conv->layout, rows.inputs, columns.inputs, conv->input_channels),
      dense_strides(conv->layout, rows.outputs, columns.outputs, conv->output_channels)};

  const size_t threads = kiln_thread_count(args->threads);
  run->split = kiln_conv_split(conv, &run->image, run->batch, threads);
  run->jobs = run->batch * run->split.rows * run->split.columns * run->split.channels;
  run->window = kiln_conv_window(conv, &run->image);
  run->slot_bytes = kiln_plus(kiln_plus(run->window.input_bytes, run->window.output_bytes),
                              kiln_round_up(conv->scratch_bytes, KILN_CACHE_LINE));
  if (run->slot_bytes != 0) {
    run->workspace_bytes =
        kiln_plus(kiln_times(run->slot_bytes, kiln_min(threads, run->jobs)), KILN_CACHE_LINE);
  }
  return kiln_check_at_most("the workspace for threads.count", run->workspace_bytes, PTRDIFF_MAX);
}

kiln_status kiln_f32_conv2d_workspace_size(const kiln_f32_conv2d* conv,
                                           const kiln_f32_conv2d_args* args, size_t* bytes) {
  KILN_REQUIRE(bytes);
  conv_run run;
  KILN_TRY(lay_out(conv, args, &run));
  *bytes = run.workspace_bytes;
  return KILN_OK;
}

static kiln_status check_buffers(const conv_run* run, const kiln_f32_conv2d_args* args) {
  const kiln_buffer input = kiln_floats("input", args->input, run->batch * run->input_floats);
  const kiln_buffer output = kiln_floats("output", args->output, run->batch * run->output_floats);
  const kiln_buffer residual = {"residual", args->residual, output.bytes};
  const kiln_buffer workspace = {"workspace", args->workspace, run->workspace_bytes};
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  if (args->workspace != NULL && args->workspace_size < run->workspace_bytes) {
    return KILN_INVALID("workspace_size is %zu; this run needs %zu", args->workspace_size,
                        run->workspace_bytes);
  }
  KILN_TRY(kiln_check_apart(input, output));
  KILN_TRY(kiln_check_same_or_apart(residual, output));
  KILN_TRY(kiln_check_apart(workspace, input));
  KILN_TRY(kiln_check_apart(workspace, residual));
  return kiln_check_apart(workspace, output);
}

static void run_job(const void* context, size_t slot, size_t index) {
  const conv_run* run = context;
  const kiln_f32_conv2d* conv = run->conv;
  const conv_split split = run->split;
  conv_region image = run->image;
  const conv_range channels =
      kiln_conv_share(image.channels, conv->channel_unit, split.channels, index % split.channels);
  index /= split.channels;
  const conv_range columns = kiln_conv_share(image.columns.outputs, conv->pixel_unit, split.columns,
                                             index % split.columns);
  index /= split.columns;
  const conv_range rows =
      kiln_conv_share(image.rows.outputs, conv->pixel_unit, split.rows, index % split.rows);
  index /= split.rows;
  image.input += index * run->input_floats;
  image.output += index * run->output_floats;
  if (image.residual != NULL) image.residual += index * run->output_floats;

  const conv_region region = kiln_conv_part(conv, &image, rows, columns, channels);
  void* scratch = run->slot_bytes != 0 ? run->workspace + slot * run->slot_bytes : NULL;
  if (run->window.rows != 0) {
    kiln_conv_run_staged(conv, &region, run->window, scratch);
  } else {
    conv->method->run(conv, &region, scratch);
  }
}

kiln_status kiln_f32_conv2d_run(const kiln_f32_conv2d* conv, const kiln_f32_conv2d_args* args) {
  conv_run run;
  KILN_TRY(lay_out(conv, args, &run));
  KILN_TRY(kiln_check_threads(args->threads));
  if (run.jobs == 0) return KILN_OK;
  KILN_TRY(check_buffers(&run, args));
  void* own = NULL;
  if (run.workspace_bytes != 0) {
    char* workspace = args->workspace;
    if (workspace == NULL) workspace = own = kiln_allocate(run.workspace_bytes, "the workspace");
    if (workspace == NULL) return KILN_OUT_OF_MEMORY;
    run.workspace = workspace + (0 - (uintptr_t)workspace) % KILN_CACHE_LINE;
  }
  kiln_parallel_jobs(args->threads, run.jobs, run_job, &run);
  free(own);
  return KILN_OK;
}
