// Takes a block of sums or of requantised bytes the rest of the way, while it is in the cache:
//
//   sums -> rescale -> table -> addition -> output
//
// Steps before the last work in place, so the output is written once and may be the residual too.
#include "operators/conv/i8/methods.h"
#include "operators/conv/move.h"

// What a method has made for some pixels that are evenly spaced in every tensor.
typedef struct {
  size_t pixels;
  void* made;
  size_t made_stride;
  bool made_sums;  // and not bytes
  const void* residual;
  void* output;
} pixel_run;

static void finish_run(const i8_arithmetic* arithmetic, const conv_region* region, pixel_run run) {
  const size_t channels = region->channels;
  const size_t output_stride = region->output_strides.pixel;
  if (arithmetic->output.type == KILN_I32) {
    const size_t bytes = sizeof(int32_t);
    kiln_conv_copy_pixels(run.pixels, channels * bytes, run.made, run.made_stride * bytes,
                          run.output, output_stride * bytes);
    return;
  }
  void* bytes = arithmetic->has_addition ? run.made : run.output;
  const size_t stride =
      arithmetic->has_addition ? run.made_stride * (run.made_sums ? 4 : 1) : output_stride;
  if (run.made_sums) {
    arithmetic->rescale->run(&(kiln_i8_rescale_kernel_args){
        run.pixels, channels, run.made, arithmetic->scale + region->first_channel,
        arithmetic->float_bias + region->first_channel, arithmetic->output.zero_point,
        arithmetic->clamp.min, arithmetic->clamp.max, bytes, run.made_stride, stride});
  }
  if (arithmetic->has_table) {
    arithmetic->lookup->run(&(kiln_i8_lookup_kernel_args){.rows = run.pixels,
                                                          .length = channels,
                                                          .input = bytes,
                                                          .output = bytes,
                                                          .input_stride = stride,
                                                          .output_stride = stride,
                                                          .bytes = arithmetic->table});
  }
  if (!arithmetic->has_addition) return;
  kiln_i8_binary_kernel_args add = arithmetic->addition;
  add.rows = run.pixels, add.length = channels;
  add.a = bytes, add.a_stride = stride;
  add.b = run.residual, add.b_stride = region->residual_strides.pixel;
  add.output = run.output, add.output_stride = output_stride;
  arithmetic->add->run(&add);
}

static void finish(const conv_layer* conv, const conv_region* region, void* made,
                   conv_strides strides, bool made_sums) {
  const size_t width = region->columns.outputs;
  const bool rows_join = strides.row == width * strides.pixel &&
                         region->output_strides.row == width * region->output_strides.pixel &&
                         (region->residual == NULL ||
                          region->residual_strides.row == width * region->residual_strides.pixel);
  const size_t rows = rows_join ? region->rows.outputs : 1;
  for (size_t y = 0; y < region->rows.outputs; y += rows) {
    const pixel_run run = {
        .pixels = rows * width,
        .made = (char*)made + y * strides.row * (made_sums ? sizeof(int32_t) : 1),
        .made_stride = strides.pixel,
        .made_sums = made_sums,
        .residual = conv_advance_output(conv, region->residual, y * region->residual_strides.row),
        .output = conv_advance_output(conv, region->output, y * region->output_strides.row)};
    finish_run(i8_arithmetic_of(conv), region, run);
  }
}

void kiln_i8_conv_finish_sums(const conv_layer* conv, const conv_region* region, int32_t* sums,
                              conv_strides strides) {
  finish(conv, region, sums, strides, true);
}

// ---- Parts

static bool needs_buffer(const i8_arithmetic* arithmetic) {
  return arithmetic->is_simple ? arithmetic->has_addition : arithmetic->output.type != KILN_I32;
}

size_t kiln_i8_conv_buffer_bytes(const conv_layer* conv) {
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  if (!needs_buffer(arithmetic) || conv->plan.winograd_tile != 0) return 0;
  const size_t outputs =
      kiln_plus(kiln_times(conv->plan.block, conv->output_channels), I8_CHANNEL_SLACK);
  return kiln_round_up(kiln_times(outputs, arithmetic->is_simple ? 1 : sizeof(int32_t)),
                       KILN_CACHE_LINE);
}

typedef struct {
  conv_work* work;
  char *buffer, *scratch;
} part_work;

static void run_part(const conv_layer* conv, const conv_region* part, void* context) {
  const part_work* job = context;
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  conv_region made = *part;
  if (needs_buffer(arithmetic)) {
    made.output = job->buffer;
    made.output_strides = conv_pixel_strides(part->columns.outputs, part->channels);
  }
  job->work(conv, &made, job->scratch);
  if (!needs_buffer(arithmetic) && !arithmetic->has_table) return;
  finish(conv, part, made.output, made.output_strides, !arithmetic->is_simple);
}

void kiln_i8_conv_run_parts(const conv_layer* conv, const conv_region* region, conv_work* work,
                            void* scratch) {
  part_work job = {work, scratch, conv_advance(conv, scratch, kiln_i8_conv_buffer_bytes(conv))};
  const size_t columns = kiln_min(region->columns.outputs, conv->plan.block);
  kiln_conv_for_each_part(conv, region,
                          (conv_box){conv->plan.block / columns, columns, region->channels},
                          run_part, &job);
}
