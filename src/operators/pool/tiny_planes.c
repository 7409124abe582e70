// Planes of a few pixels would leave most lanes idle, so a block of them is turned into NHWC,
// pooled there, and turned back.
#include "operators/pool/work.h"
#include "operators/strided/copier.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/sizes.h"

enum { BLOCK = KILN_POOL_BUFFER / KILN_POOL_TINY };  // planes

typedef struct {
  const kiln_pool_work* work;
  size_t inputs, outputs;  // pixels of a plane
  kiln_copier to_pixels, to_planes;
} tiny_plan;

// Planes count through all the images.
static void pool_blocks(const void* context, size_t begin, size_t end) {
  const tiny_plan* plan = context;
  const kiln_f32_pooling_args* args = &plan->work->args;
  _Alignas(KILN_CACHE_LINE) float input[KILN_POOL_BUFFER];
  _Alignas(KILN_CACHE_LINE) float output[KILN_POOL_BUFFER];
  kiln_pool_work block = *plan->work;
  block.args.input = input;
  block.args.output = output;
  block.args.input_channel_stride = block.args.output_channel_stride = BLOCK;
  for (size_t at = begin; at < end; at += block.args.channels) {
    const size_t image = at / args->channels;
    const size_t channel = at % args->channels;
    const size_t planes = kiln_min(kiln_min(end - at, args->channels - channel), BLOCK);
    block.args.channels = planes;
    kiln_copier_run(&plan->to_pixels, plan->inputs, planes,
                    args->input + (image * args->input_channel_stride + channel) * plan->inputs,
                    input);
    kiln_pool_image(&block);
    kiln_copier_run(&plan->to_planes, planes, plan->outputs, output,
                    args->output + (image * args->output_channel_stride + channel) * plan->outputs);
  }
}

kiln_status kiln_pool_tiny_planes(const kiln_table* table, const kiln_pool_work* work) {
  tiny_plan plan = {work, work->y.size * work->x.size, work->y.outputs * work->x.outputs};
  plan.to_pixels = (kiln_copier){sizeof(float), {1, (ptrdiff_t)plan.inputs}, {BLOCK, 1}};
  plan.to_planes = (kiln_copier){sizeof(float), {1, BLOCK}, {(ptrdiff_t)plan.outputs, 1}};
  KILN_TRY(kiln_copier_select(&plan.to_pixels, table, plan.inputs, BLOCK));
  KILN_TRY(kiln_copier_select(&plan.to_planes, table, BLOCK, plan.outputs));
  const size_t grain = kiln_round_up(KILN_POOL_GRAIN / plan.inputs, BLOCK);
  kiln_parallel_ranges(work->args.threads, work->args.batch * work->args.channels, grain,
                       pool_blocks, &plan);
  return KILN_OK;
}
