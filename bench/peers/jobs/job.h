// A job is one competitor, prepared to do one piece of work again and again. native.py makes jobs
// through the extern "C" functions of this folder, and owns the tensors that they are given.
#ifndef KILN_BENCH_PEERS_JOB_H
#define KILN_BENCH_PEERS_JOB_H

#include <cstddef>
#include <exception>
#include <functional>
#include <string>

struct Job {
  std::function<void()> run;
  std::string note;                     // what the library chose to run
  std::function<void()> fetch = [] {};  // converts the result from a private layout; not timed
  std::function<void()> rest = [] {};   // stops spinning threads after a slice
};

// Padding is kernel / 2; bias and ReLU are fused. Weights are OIHW.
struct Convolution {
  size_t input_channels, output_channels, groups, height, width, kernel, stride;
  size_t output_height, output_width;
  size_t nchw;  // the layout of input and output: 0 for NHWC
  const float *weights, *bias, *input;
  float* output;
};

// Its input and output are uint8, with scales of 1 and zero points of 0, its weights int8 and its
// bias int32.
struct QuantisedConvolution {
  Convolution layer;
  const float* scales;  // of each output channel's weights
};

// Packed BGR pixels to a planar RGB tensor of (pixel - mean[c]) * scale[c].
struct Picture {
  size_t height, width;
  unsigned char* pixels;
  const float *mean, *scale;  // OpenCV 4.6 takes one scale, so all three are equal
  float* output;
};

inline std::string job_failure;

// Returns NULL, with the reason in job_failure, if `make` throws.
inline Job* new_job(const std::function<Job()>& make) {
  try {
    return new Job(make());
  } catch (const std::exception& error) {
    job_failure = error.what();
    return nullptr;
  }
}

#endif  // KILN_BENCH_PEERS_JOB_H
