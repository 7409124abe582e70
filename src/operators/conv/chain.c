// A chain is cut into stages: single layers, which run as they would alone, and groups that run in
// strips. The workspace holds the tensors between stages, in two places by turns, and then what
// the stages themselves need.
#include "operators/conv/chain.h"

#include "operators/conv/strips.h"
#include "support/views.h"

typedef struct {
  const conv_call* call;
  size_t link_count, stage_count;  // an empty run has neither
  conv_link links[KILN_MAX_CHAIN];
  conv_strips stages[KILN_MAX_CHAIN];  // that of a single layer has only `links` and `count`
  kiln_view input, residual, output;
  size_t between_bytes[2], stage_bytes;
  kiln_workspace workspace;
} chain_run;

static kiln_status check_layers(const conv_chain* chain) {
  for (size_t i = 1; i < chain->count; i++) {
    const conv_layer* before = chain->layers[i - 1];
    const conv_layer* conv = chain->layers[i];
    if (conv->layout != before->layout) {
      return KILN_INVALID("layers[%zu] has another layout than layers[%zu]; they must be equal", i,
                          i - 1);
    }
    if (conv->input_channels != before->output_channels) {
      return KILN_INVALID("layers[%zu] takes %zu channels; it must take the %zu of layers[%zu]", i,
                          conv->input_channels, before->output_channels, i - 1);
    }
  }
  return KILN_OK;
}

static kiln_status find_sizes(const conv_chain* chain, chain_run* run) {
  size_t height = run->call->height;
  size_t width = run->call->width;
  for (size_t i = 0; i < chain->count; i++) {
    const conv_layer* conv = conv_for_size(chain->layers[i], height, width);
    conv_link* link = &run->links[run->link_count++];
    *link = (conv_link){
        conv, {height, 0, conv->vertical.pad_before}, {width, 0, conv->horizontal.pad_before}};
    const kiln_status status = kiln_conv_output_size(conv, height, width, &height, &width);
    if (status != KILN_OK) {
      kiln_error_append(", in layers[%zu]", i);
      return status;
    }
    link->rows.outputs = height;
    link->columns.outputs = width;
  }
  return KILN_OK;
}

static kiln_status view_ends(const conv_chain* chain, chain_run* run) {
  const conv_call* call = run->call;
  const conv_link* last = &run->links[run->link_count - 1];
  const conv_layer* conv = chain->layers[chain->count - 1];
  run->input = (kiln_view){"input", call->input, conv->element->bytes};
  run->residual = (kiln_view){"residual", call->residual, conv->element->bytes};
  run->output = (kiln_view){"output", call->output, conv->element->bytes};
  KILN_TRY(kiln_view_images(&run->input, conv->layout, call->batch,
                            kiln_times(call->height, call->width), chain->layers[0]->input_channels,
                            call->input_channel_stride));
  const size_t pixels = kiln_times(last->rows.outputs, last->columns.outputs);
  KILN_TRY(kiln_view_images(&run->output, conv->layout, call->batch, pixels, conv->output_channels,
                            call->output_channel_stride));
  return kiln_view_images(&run->residual, conv->layout, call->batch, pixels, conv->output_channels,
                          call->residual != NULL ? call->residual_channel_stride : 0);
}

// Layers that cannot all run in strips are parted where that loses least.
static void cut_into_stages(chain_run* run, const conv_link* links, size_t count) {
  size_t cut = 0;
  size_t least = SIZE_MAX;
  for (size_t i = 0; i + 1 < count; i++) {
    const size_t gain = kiln_conv_strips_gain(&links[i], run->call);
    if (cut != 0 && gain >= least) continue;
    least = gain;
    cut = i + 1;
  }
  conv_strips stage = {links, count};
  if (cut == 0 || (least != 0 && kiln_conv_plan_strips(&stage, links, count, run->call))) {
    run->stages[run->stage_count++] = stage;
    return;
  }
  cut_into_stages(run, links, cut);
  cut_into_stages(run, links + cut, count - cut);
}

// `memory` is the workspace, or NULL while its size is being found.
static conv_call call_of_stage(const chain_run* run, size_t index, char* memory) {
  const conv_strips* stage = &run->stages[index];
  char* between[] = {memory, memory != NULL ? memory + run->between_bytes[0] : NULL};
  conv_call call = *run->call;
  call.height = stage->links->rows.inputs;
  call.width = stage->links->columns.inputs;
  call.workspace = memory != NULL ? between[1] + run->between_bytes[1] : NULL;
  call.workspace_size = run->stage_bytes;
  if (index != 0) {
    call.input = between[(index - 1) % 2];
    call.input_channel_stride = 0;
  }
  if (index + 1 != run->stage_count) {
    call.residual = NULL;
    call.output = between[index % 2];
    call.output_channel_stride = 0;
  }
  return call;
}

static kiln_status plan_workspace(chain_run* run) {
  for (size_t i = 0; i < run->stage_count; i++) {
    const conv_strips* stage = &run->stages[i];
    const conv_link* last = &stage->links[stage->count - 1];
    size_t bytes = stage->workspace.bytes;
    if (stage->count == 1) {
      const conv_call call = call_of_stage(run, i, NULL);
      KILN_TRY(kiln_conv_workspace_size(last->conv, &call, &bytes));
    }
    run->stage_bytes = kiln_max(run->stage_bytes, bytes);
    if (i + 1 == run->stage_count) break;
    bytes = kiln_round_up(conv_link_bytes(last, run->call->batch), KILN_CACHE_LINE);
    run->between_bytes[i % 2] = kiln_max(run->between_bytes[i % 2], bytes);
  }
  const size_t between = kiln_plus(run->between_bytes[0], run->between_bytes[1]);
  return kiln_workspace_plan(&run->workspace, 1, kiln_plus(between, run->stage_bytes));
}

static kiln_status lay_out(const conv_chain* chain, const conv_call* call, chain_run* run) {
  *run = (chain_run){call};
  KILN_TRY(check_layers(chain));
  if (call->batch == 0 || call->height == 0 || call->width == 0) return KILN_OK;
  KILN_TRY(find_sizes(chain, run));
  KILN_TRY(view_ends(chain, run));
  cut_into_stages(run, run->links, run->link_count);
  return plan_workspace(run);
}

kiln_status kiln_conv_chain_workspace_size(const conv_chain* chain, const conv_call* call,
                                           size_t* bytes) {
  if (chain->count == 1) return kiln_conv_workspace_size(chain->layers[0], call, bytes);
  chain_run run;
  KILN_TRY(lay_out(chain, call, &run));
  *bytes = run.workspace.bytes;
  return KILN_OK;
}

static kiln_status check_tensors(const chain_run* run) {
  KILN_TRY(kiln_check_input(&run->input));
  KILN_TRY(kiln_check_output(&run->output));
  KILN_TRY(kiln_check_views_apart(&run->input, &run->output));
  return kiln_check_residual(&run->residual, &run->output,
                             run->links[run->link_count - 1].conv->residual_last);
}

kiln_status kiln_conv_chain_run(const conv_chain* chain, const conv_call* call) {
  if (chain->count == 1) return kiln_conv_run(chain->layers[0], call);  // whose checks are quicker
  chain_run run;
  KILN_TRY(lay_out(chain, call, &run));
  KILN_TRY(kiln_check_threads(call->threads));
  if (run.stage_count == 0) return kiln_empty_run("a chain", "batch, height or width");
  KILN_TRY(check_tensors(&run));
  const kiln_buffer tensors[] = {kiln_view_extent(&run.input), kiln_view_extent(&run.residual),
                                 kiln_view_extent(&run.output)};
  KILN_TRY(kiln_workspace_acquire(&run.workspace, call->workspace, call->workspace_size, tensors,
                                  sizeof tensors / sizeof *tensors));
  kiln_status status = KILN_OK;  // and stays so: all that a stage checks has been checked above
  for (size_t i = 0; i < run.stage_count && status == KILN_OK; i++) {
    const conv_strips* stage = &run.stages[i];
    const conv_call part = call_of_stage(&run, i, kiln_workspace_slot(&run.workspace, 0));
    status = stage->count == 1 ? kiln_conv_run(stage->links->conv, &part)
                               : kiln_conv_run_strips(stage, &part);
  }
  kiln_workspace_release(&run.workspace);
  return status;
}
