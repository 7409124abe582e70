#include "operators/conv/run.h"

#include "operators/conv/split.h"
#include "operators/conv/staging.h"
#include "support/views.h"
#include "support/workspace.h"

typedef struct {
  const conv_layer* conv;
  kiln_view input, residual, output;
  conv_region image;  // the first of the batch
  conv_split split;
  conv_window window;
  size_t jobs;
  kiln_workspace workspace;
} conv_run;

static kiln_status count_outputs(const char* name, conv_axis axis, size_t inputs, size_t* outputs) {
  KILN_TRY(kiln_check_at_most(name, inputs, CONV_MAX_SIZE));
  *outputs = inputs != 0 ? kiln_conv_outputs(axis, inputs) : 0;
  if (*outputs > CONV_MAX_OUTPUTS) {
    return KILN_INVALID("%s is %zu; with a stride of %zu it must give at most %d outputs", name,
                        inputs, axis.stride, CONV_MAX_OUTPUTS);
  }
  if (inputs == 0 || *outputs != 0) return KILN_OK;
  if (axis.transposed) {
    return KILN_INVALID("%s is %zu; it must give more outputs than the %zu that padding takes off",
                        name, inputs, axis.pad_before + axis.pad_after);
  }
  return KILN_INVALID(
      "%s is %zu; with its padding it must be at least the %zu that the kernel spans", name, inputs,
      conv_reach(axis));
}

kiln_status kiln_conv_output_size(const conv_layer* conv, size_t height, size_t width,
                                  size_t* output_height, size_t* output_width) {
  KILN_TRY(count_outputs("height", conv->vertical, height, output_height));
  return count_outputs("width", conv->horizontal, width, output_width);
}

static kiln_status view_tensors(const conv_call* call, conv_extent rows, conv_extent columns,
                                conv_run* run) {
  const conv_layer* conv = run->conv;
  const size_t bytes = conv->element->bytes;
  const size_t inputs = kiln_times(rows.inputs, columns.inputs);
  const size_t outputs = kiln_times(rows.outputs, columns.outputs);
  const size_t largest = kiln_max(kiln_times(inputs, conv->input_channels),
                                  kiln_times(outputs, conv->output_channels));
  if (kiln_times3(call->batch, largest, bytes) > PTRDIFF_MAX) {
    return KILN_INVALID(
        "batch x height x width is %zu x %zu x %zu; the size of the tensors overflows", call->batch,
        call->height, call->width);
  }
  run->input = (kiln_view){"input", call->input, bytes};
  run->residual = (kiln_view){"residual", call->residual, bytes};
  run->output = (kiln_view){"output", call->output, bytes};
  KILN_TRY(kiln_view_images(&run->input, conv->layout, call->batch, inputs, conv->input_channels,
                            call->input_channel_stride));
  KILN_TRY(kiln_view_images(&run->output, conv->layout, call->batch, outputs, conv->output_channels,
                            call->output_channel_stride));
  if (call->residual == NULL) return KILN_OK;
  return kiln_view_images(&run->residual, conv->layout, call->batch, outputs, conv->output_channels,
                          call->residual_channel_stride);
}

static conv_strides image_strides(const conv_layer* conv, const kiln_view* view, size_t columns) {
  const size_t outer = (size_t)view->strides[1];
  return conv->layout == KILN_NHWC ? conv_pixel_strides(columns, outer)
                                   : (conv_strides){columns, 1, outer};
}

// Works out everything that follows from the sizes. An empty run has no jobs.
static kiln_status lay_out(const conv_layer* conv, const conv_call* call, conv_run* run) {
  run->conv = conv;
  run->jobs = run->workspace.bytes = 0;
  if (call->batch == 0 || call->height == 0 || call->width == 0) return KILN_OK;
  conv_extent rows = {call->height, 0, conv->vertical.pad_before};
  conv_extent columns = {call->width, 0, conv->horizontal.pad_before};
  KILN_TRY(
      kiln_conv_output_size(conv, rows.inputs, columns.inputs, &rows.outputs, &columns.outputs));
  KILN_TRY(view_tensors(call, rows, columns, run));
  size_t batch = call->batch;
  if (conv_is_pointwise(conv)) {  // one long row, which in NHWC runs on through the batch
    const size_t images = conv->layout == KILN_NHWC ? batch : 1;
    columns.inputs = columns.outputs = images * rows.inputs * columns.inputs;
    rows.inputs = rows.outputs = 1;
    batch /= images;
  }
  run->image = (conv_region){.rows = rows,
                             .columns = columns,
                             .channels = conv->output_channels,
                             .input = call->input,
                             .residual = call->residual,
                             .output = call->output,
                             .input_strides = image_strides(conv, &run->input, columns.inputs),
                             .output_strides = image_strides(conv, &run->output, columns.outputs)};
  run->image.residual_strides =
      image_strides(conv, call->residual != NULL ? &run->residual : &run->output, columns.outputs);

  const size_t threads = kiln_thread_count(call->threads);
  run->split = kiln_conv_split(conv, &run->image, batch, threads);
  run->jobs = batch * run->split.rows * run->split.columns * run->split.channels;
  run->window = kiln_conv_window(conv, &run->image);
  return kiln_workspace_plan(&run->workspace, kiln_min(threads, run->jobs),
                             kiln_plus(conv_window_bytes(run->window), conv->scratch_bytes));
}

kiln_status kiln_conv_workspace_size(const conv_layer* conv, const conv_call* call, size_t* bytes) {
  conv_run run;
  KILN_TRY(lay_out(conv, call, &run));
  *bytes = run.workspace.bytes;
  return KILN_OK;
}

static kiln_status check_residual(const conv_run* run) {
  if (run->residual.data == NULL) return KILN_OK;
  if (!run->conv->residual_last)
    return kiln_check_views_same_or_apart(&run->residual, &run->output);
  const kiln_status status = kiln_check_views_apart(&run->residual, &run->output);
  if (status != KILN_OK) kiln_error_append(", since residual_last is set");
  return status;
}

static kiln_status check_tensors(const conv_run* run) {
  KILN_TRY(kiln_check_input(&run->input));
  KILN_TRY(kiln_check_input(&run->output));  // no channel stride makes its elements collide
  KILN_TRY(kiln_check_views_apart(&run->input, &run->output));
  return check_residual(run);
}

static void* image_of(const conv_layer* conv, const kiln_view* view, size_t index) {
  return conv_advance(conv, view->data, index * (size_t)view->strides[0]);
}

static void run_job(const void* context, size_t slot, size_t index) {
  const conv_run* run = context;
  const conv_layer* conv = run->conv;
  const conv_split split = run->split;
  conv_region image = run->image;
  const kiln_range channels =
      kiln_share(image.channels, conv->channel_unit, split.channels, index % split.channels);
  index /= split.channels;
  const kiln_range columns =
      kiln_share(image.columns.outputs, conv->column_unit, split.columns, index % split.columns);
  index /= split.columns;
  const kiln_range rows =
      kiln_share(image.rows.outputs, conv->row_unit, split.rows, index % split.rows);
  index /= split.rows;
  image.input = image_of(conv, &run->input, index);
  image.residual = image_of(conv, &run->residual, index);
  image.output = image_of(conv, &run->output, index);

  const conv_region region = kiln_conv_part(conv, &image, rows, columns, channels);
  void* scratch = kiln_workspace_slot(&run->workspace, slot);
  if (run->window.rows != 0) {
    kiln_conv_run_staged(conv, &region, run->window, scratch);
  } else {
    conv->method->run(conv, &region, scratch);
  }
}

kiln_status kiln_conv_run(const conv_layer* conv, const conv_call* call) {
  conv_run run;
  KILN_TRY(lay_out(conv, call, &run));
  KILN_TRY(kiln_check_threads(call->threads));
  if (run.jobs == 0) return KILN_OK;
  KILN_TRY(check_tensors(&run));
  const kiln_buffer tensors[] = {kiln_view_extent(&run.input), kiln_view_extent(&run.residual),
                                 kiln_view_extent(&run.output)};
  KILN_TRY(kiln_workspace_acquire(&run.workspace, call->workspace, call->workspace_size, tensors,
                                  sizeof tensors / sizeof *tensors));
  kiln_parallel_jobs(call->threads, run.jobs, run_job, &run);
  kiln_workspace_release(&run.workspace);
  return KILN_OK;
}
