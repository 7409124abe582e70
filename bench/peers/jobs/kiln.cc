// Kiln's jobs, on the default table and the public interface.
#include <kiln/kiln.h>

#include <cmath>
#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "job.h"
#include "pool.h"

namespace {

void check(kiln_status status) {
  if (status != KILN_OK) throw std::runtime_error(kiln_last_error());
}

const kiln_table* default_table() {
  const kiln_table* table = nullptr;
  check(kiln_table_default(&table));
  return table;
}

std::string describe(const kiln_conv2d_plan& plan) {
  if (plan.algorithm == KILN_CONV_DIRECT) return "direct";
  return "tile " + std::to_string(plan.winograd_tile);
}

// Runs once at creation, where a refusal can still be reported.
Job checked_job(const std::function<kiln_status()>& run) {
  check(run());
  return {run};
}

Job convolution(const Convolution& layer, kiln_conv_algorithm algorithm, size_t tile,
                size_t thread_count) {
  const kiln_clamp relu = {0, INFINITY};
  kiln_f32_conv2d_desc desc = {.layout = layer.nchw ? KILN_NCHW : KILN_NHWC,
                               .height = layer.height,
                               .width = layer.width,
                               .input_channels = layer.input_channels,
                               .output_channels = layer.output_channels,
                               .groups = layer.groups,
                               .weights = layer.weights,
                               .bias = layer.bias,
                               .clamp = &relu,
                               .algorithm = algorithm,
                               .winograd_tile = tile};
  desc.kernel_height = desc.kernel_width = layer.kernel;
  desc.stride_height = desc.stride_width = layer.stride;
  desc.pad_top = desc.pad_left = desc.pad_bottom = desc.pad_right = layer.kernel / 2;
  kiln_f32_conv2d* created = nullptr;
  check(kiln_f32_conv2d_create(nullptr, &desc, &created));
  const std::shared_ptr<kiln_f32_conv2d> conv(created, kiln_f32_conv2d_destroy);

  const auto pool = std::make_shared<Pool>(thread_count);
  kiln_f32_conv2d_args args = {.batch = 1,
                               .height = layer.height,
                               .width = layer.width,
                               .input = layer.input,
                               .output = layer.output,
                               .threads = pool->threads()};
  check(kiln_f32_conv2d_workspace_size(created, &args, &args.workspace_size));
  const std::shared_ptr<void> workspace(std::malloc(args.workspace_size), std::free);
  args.workspace = workspace.get();

  Job job = checked_job([conv, args, workspace] { return kiln_f32_conv2d_run(conv.get(), &args); });
  job.note = describe(*kiln_f32_conv2d_plan(created));
  job.rest = [pool] { pool->put_to_sleep(); };
  return job;
}

template <typename Args>
Args picture_args(const Picture& picture) {
  return {.pixels = picture.pixels,
          .width = picture.width,
          .height = picture.height,
          .format = KILN_BGR,
          .order = KILN_ORDER_RGB,
          .layout = KILN_NCHW,
          .mean = picture.mean,
          .scale = picture.scale,
          .output = picture.output};
}

}  // namespace

extern "C" {

Job* kiln_convolution_job(const Convolution* layer, size_t algorithm, size_t tile, size_t threads) {
  return new_job([=] {
    return convolution(*layer, static_cast<kiln_conv_algorithm>(algorithm), tile, threads);
  });
}

Job* kiln_image_job(const Picture* given) {
  return new_job([picture = *given] {
    return checked_job([picture] {
      const auto args = picture_args<kiln_f32_image_to_tensor_args>(picture);
      return kiln_f32_image_to_tensor(nullptr, &args);
    });
  });
}

Job* kiln_letterbox_job(const Picture* given, size_t side) {
  return new_job([side, picture = *given] {
    return checked_job([side, picture] {
      auto args = picture_args<kiln_f32_camera_to_tensor_args>(picture);
      args.output_width = args.output_height = side;
      args.fit = KILN_FIT_LETTERBOX;
      return kiln_f32_camera_to_tensor(nullptr, &args);
    });
  });
}

Job* kiln_scale_job(float* output, const float* input, size_t length, const float* scale_and_bias) {
  const kiln_f32_scale_args args = {.outer = 1,
                                    .channels = 1,
                                    .inner = length,
                                    .input = input,
                                    .scale = scale_and_bias,
                                    .bias = scale_and_bias + 1,
                                    .output = output};
  return new_job([=] { return checked_job([=] { return kiln_f32_scale(nullptr, &args); }); });
}

// Only its first call in a process does any work.
Job* kiln_first_table_job() {
  return new Job{[] {
    const kiln_table* table = nullptr;
    kiln_table_default(&table);
  }};
}

// One call of a selector is too short for the clock.
Job* kiln_selector_job(size_t calls) {
  return new_job([=]() -> Job {
    return {[=, table = default_table()] {
      for (size_t side = 1; side <= calls; side++) {
        kiln_select_f32_gemm(table, side, side, side);
      }
    }};
  });
}

// Does nothing; its note says what is being measured.
Job* kiln_about_job() {
  return new_job([]() -> Job {
    const kiln_table_info* info = kiln_table_describe(default_table());
    return {[] {}, std::string(kiln_version()) + " (" KILN_COMPILER ", " + info->isa + " on " +
                       info->cpu.name + ")"};
  });
}
}
