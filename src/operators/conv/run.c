#include "operators/conv/run.h"

#include "operators/conv/split.h"
#include "operators/conv/staging.h"
#include "support/views.h"
#include "support/workspace.h"

// One of the caller's tensors. A view of it is made only where a stride or an overlap calls for
// one, since that takes longer than a small layer does.
typedef struct {
  kiln_buffer extent;
  size_t batch, pixels, channels;
  size_t channel_stride;  // never 0
  size_t element_bytes;
} conv_tensor;

typedef struct {
  const conv_layer* conv;
  conv_tensor input, residual, output;
  conv_region batch;
  size_t bundles;  // of images that are computed together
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
  const bool swapped = conv->axes_swapped;
  KILN_TRY(
      count_outputs("height", swapped ? conv->horizontal : conv->vertical, height, output_height));
  return count_outputs("width", swapped ? conv->vertical : conv->horizontal, width, output_width);
}

static kiln_status view_of(const conv_layer* conv, const conv_tensor* tensor, kiln_view* view) {
  *view = (kiln_view){tensor->extent.name, tensor->extent.data, tensor->element_bytes};
  return kiln_view_images(view, conv->layout, tensor->batch, tensor->pixels, tensor->channels,
                          tensor->channel_stride);
}

// Finds the bytes that a tensor spans.
static kiln_status measure(const conv_layer* conv, conv_tensor* tensor) {
  if (tensor->channel_stride == 0) {
    tensor->channel_stride = tensor->channels;
  }
  tensor->extent.bytes = tensor->batch * tensor->pixels * tensor->channels * tensor->element_bytes;
  if (tensor->channel_stride == tensor->channels) return KILN_OK;
  kiln_view view;
  KILN_TRY(view_of(conv, tensor, &view));
  tensor->extent = kiln_view_extent(&view);
  return KILN_OK;
}

static kiln_status measure_tensors(const conv_call* call, conv_extent rows, conv_extent columns,
                                   conv_run* run) {
  const conv_layer* conv = run->conv;
  const size_t bytes = conv->output_element->bytes;
  const size_t inputs = kiln_times(rows.inputs, columns.inputs);
  const size_t outputs = kiln_times(rows.outputs, columns.outputs);
  const size_t largest = kiln_max(kiln_times(inputs, conv->input_channels),
                                  kiln_times(outputs, conv->output_channels));
  if (kiln_times3(call->batch, largest, bytes) > PTRDIFF_MAX) {
    return KILN_INVALID(
        "batch x height x width is %zu x %zu x %zu; the size of the tensors overflows", call->batch,
        call->height, call->width);
  }
  run->input =
      (conv_tensor){{"input", call->input},     call->batch,         inputs, conv->input_channels,
                    call->input_channel_stride, conv->element->bytes};
  run->output =
      (conv_tensor){{"output", call->output},    call->batch, outputs, conv->output_channels,
                    call->output_channel_stride, bytes};
  run->residual = (conv_tensor){{"residual", call->residual},
                                call->batch,
                                outputs,
                                conv->output_channels,
                                call->residual != NULL ? call->residual_channel_stride : 0,
                                bytes};
  KILN_TRY(measure(conv, &run->input));
  KILN_TRY(measure(conv, &run->output));
  return measure(conv, &run->residual);
}

// An image of one pixel is the same in both layouts.
static bool lies_in_pixels(const conv_layer* conv, const conv_tensor* tensor) {
  return conv->layout == KILN_NHWC || (tensor->pixels == 1 && conv->method->layout == KILN_NHWC);
}

// `columns` is the caller's width.
static conv_strides strides_of(const conv_layer* conv, const conv_tensor* tensor, size_t columns) {
  conv_strides strides = lies_in_pixels(conv, tensor)
                             ? conv_pixel_strides(columns, tensor->channel_stride)
                             : (conv_strides){columns, 1, tensor->pixels};
  strides.image = tensor->pixels * tensor->channel_stride;
  if (!conv->axes_swapped) return strides;
  // The stride of a lone row is never followed, so it may as well say that rows are dense.
  const size_t row = columns == 1 ? tensor->pixels * strides.pixel : strides.pixel;
  return (conv_strides){row, strides.row, strides.channel, strides.image};
}

static conv_region batch_region(const conv_run* run, const conv_call* call, conv_extent rows,
                                conv_extent columns) {
  const conv_layer* conv = run->conv;
  size_t images = call->batch;
  if (conv_is_pointwise(conv)) {  // one long row, which in NHWC runs on through the batch
    if (lies_in_pixels(conv, &run->input)) images = 1;
    columns.inputs = columns.outputs = call->batch / images * rows.inputs * columns.inputs;
    rows.inputs = rows.outputs = 1;
  }
  conv_region region = {.rows = conv->axes_swapped ? columns : rows,
                        .columns = conv->axes_swapped ? rows : columns,
                        .channels = conv->output_channels,
                        .input = call->input,
                        .residual = call->residual,
                        .output = call->output,
                        .input_strides = strides_of(conv, &run->input, columns.inputs),
                        .residual_strides = strides_of(conv, &run->residual, columns.outputs),
                        .output_strides = strides_of(conv, &run->output, columns.outputs),
                        .images = images};
  region.rows.pad = conv->vertical.pad_before;
  region.columns.pad = conv->horizontal.pad_before;
  region.mostly_padding = kiln_conv_is_mostly_padding(conv, region.rows, region.columns);
  return region;
}

// Works out everything that follows from the sizes. An empty run has no jobs.
static kiln_status lay_out(const conv_layer* conv, const conv_call* call, conv_run* run) {
  run->conv = conv = conv_for_size(conv, call->height, call->width);
  run->jobs = run->workspace.bytes = 0;
  if (call->batch == 0 || call->height == 0 || call->width == 0) return KILN_OK;
  conv_extent rows = {call->height};
  conv_extent columns = {call->width};
  KILN_TRY(
      kiln_conv_output_size(conv, rows.inputs, columns.inputs, &rows.outputs, &columns.outputs));
  KILN_TRY(measure_tensors(call, rows, columns, run));
  run->batch = batch_region(run, call, rows, columns);

  const size_t threads = kiln_thread_count(call->threads);
  run->bundles = kiln_conv_bundles(conv, &run->batch, threads);
  conv_region largest = run->batch;
  largest.images = kiln_divide_up(largest.images, run->bundles);
  run->split = kiln_conv_split(conv, &largest, run->bundles, threads);
  run->jobs = run->bundles * run->split.rows * run->split.columns * run->split.channels;
  run->window = kiln_conv_window(conv, &largest);
  return kiln_workspace_plan(&run->workspace, kiln_min(threads, run->jobs),
                             kiln_plus(conv_window_bytes(run->window), conv->scratch_bytes));
}

kiln_status kiln_conv_workspace_size(const conv_layer* conv, const conv_call* call, size_t* bytes) {
  conv_run run;
  KILN_TRY(lay_out(conv, call, &run));
  *bytes = run.workspace.bytes;
  return KILN_OK;
}

// Slices of one tensor span the same bytes, and may still be apart.
static kiln_status check_against_output(const conv_run* run, const conv_tensor* tensor,
                                        bool may_be_same) {
  if (!kiln_buffers_overlap(tensor->extent, run->output.extent)) return KILN_OK;
  kiln_view view;
  kiln_view output;
  KILN_TRY(view_of(run->conv, tensor, &view));
  KILN_TRY(view_of(run->conv, &run->output, &output));
  return may_be_same ? kiln_check_views_same_or_apart(&view, &output)
                     : kiln_check_views_apart(&view, &output);
}

static kiln_status check_tensors(const conv_run* run) {
  KILN_TRY(kiln_check_buffer(run->input.extent));
  KILN_TRY(kiln_check_buffer(run->output.extent));
  KILN_TRY(check_against_output(run, &run->input, false));
  const bool last = run->conv->residual_last;
  const kiln_status status = check_against_output(run, &run->residual, !last);
  if (status != KILN_OK && last) kiln_error_append(", since residual_last is set");
  return status;
}

static void run_job(const void* context, size_t slot, size_t index) {
  const conv_run* run = context;
  const conv_layer* conv = run->conv;
  const conv_split split = run->split;
  const conv_region* batch = &run->batch;
  const kiln_range channels =
      kiln_share(batch->channels, conv->channel_unit, split.channels, index % split.channels);
  index /= split.channels;
  const kiln_range columns =
      kiln_share(batch->columns.outputs, conv->column_unit, split.columns, index % split.columns);
  index /= split.columns;
  const kiln_range rows =
      kiln_share(batch->rows.outputs, conv->row_unit, split.rows, index % split.rows);
  index /= split.rows;
  const conv_region bundle =
      kiln_conv_images(conv, batch, kiln_share(batch->images, 1, run->bundles, index));
  const conv_region region = kiln_conv_part(conv, &bundle, rows, columns, channels);
  kiln_conv_run_staged(conv, &region, run->window, kiln_workspace_slot(&run->workspace, slot));
}

kiln_status kiln_conv_run(const conv_layer* conv, const conv_call* call) {
  conv_run run;
  KILN_TRY(lay_out(conv, call, &run));
  KILN_TRY(kiln_check_threads(call->threads));
  if (run.jobs == 0)
    return kiln_empty_run("a convolution or linear layer",
                          call->batch == 0 ? "batch (or rows)" : "height or width");
  KILN_TRY(check_tensors(&run));
  const kiln_buffer tensors[] = {run.input.extent, run.residual.extent, run.output.extent};
  KILN_TRY(kiln_workspace_acquire(&run.workspace, call->workspace, call->workspace_size, tensors,
                                  sizeof tensors / sizeof *tensors));
  kiln_parallel_jobs(call->threads, run.jobs, run_job, &run);
  kiln_workspace_release(&run.workspace);
  return KILN_OK;
}
