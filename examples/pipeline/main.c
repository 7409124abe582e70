// Takes a picture through Kiln's operators, and reports each stage's kernels, speed and error.
#define _POSIX_C_SOURCE 200809L  // for clock_gettime and getopt

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "filters.h"
#include "stages.h"

typedef struct {
  const char* name;
  const stage_kind* kind;
  kiln_f32_conv2d_desc (*filter)(void);
} stage;

static const stage stages[] = {
    {"image to tensor", &to_tensor},
    {"blur (depthwise 5x5)", &convolution, filter_blur},
    {"sharpen (depthwise 3x3)", &convolution, filter_sharpen},
    {"edges (direct 3x3)", &convolution, filter_edges},
    {"ink (Winograd 3x3)", &convolution, filter_ink},
    {"scale", &to_levels},
};

static bool succeeded(kiln_status status) {
  if (status != KILN_OK) (void)fprintf(stderr, "pipeline: %s\n", kiln_last_error());
  return status == KILN_OK;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Each job's best time, running them in turn for at least two rounds and 0.1 s.
static bool race(const stage_kind* kind, const job jobs[2], double best[2]) {
  best[0] = best[1] = INFINITY;
  const double end = seconds() + 0.1;
  for (size_t i = 0; i < 4 || i % 2 != 0 || seconds() < end; i++) {
    const double start = seconds();
    if (!succeeded(kind->run(&jobs[i % 2]))) return false;
    best[i % 2] = fmin(best[i % 2], seconds() - start);
  }
  return true;
}

// The largest difference from the double-precision answer, as a share of the largest answer or 1.
static double error_of(const stage_kind* kind, const job* work) {
  const size_t width = work->image->width, plane = work->image->height * width;
  double error = 0, largest = 1;
  for (size_t i = 0; i < work->desc.output_channels * plane; i++) {
    const double expected = kind->expected(work, i / plane, i % plane / width, i % width);
    error = isnan(work->output[i]) ? INFINITY : fmax(error, fabs(work->output[i] - expected));
    largest = fmax(largest, fabs(expected));
  }
  return error / largest;
}

static bool report(const stage* step, const job* work, const double best[2]) {
  const double error = error_of(step->kind, work);
  printf("%-24s %9.3f ms %8.1fx %9.1e  %s\n", step->name, best[1] * 1e3, best[0] / best[1], error,
         work->kernels[0]->name);
  for (size_t i = 1; work->kernels[i]; i++) printf("%59s%s\n", "", work->kernels[i]->name);
  if (error <= 1e-4) return true;
  (void)fprintf(stderr, "pipeline: the result of '%s' is wrong\n", step->name);
  return false;
}

// The default table runs last, so its result is the one that is checked and passed on.
static bool run_stage(const stage* step, const kiln_table* scalar, job work) {
  work.desc = step->filter ? step->filter() : (kiln_f32_conv2d_desc){.output_channels = COLOURS};
  job jobs[2] = {work, work};
  jobs[0].table = scalar;
  double best[2];
  const bool done = succeeded(step->kind->prepare(&jobs[0])) &&
                    succeeded(step->kind->prepare(&jobs[1])) && race(step->kind, jobs, best) &&
                    report(step, &jobs[1], best);
  kiln_f32_conv2d_destroy(jobs[0].conv);
  kiln_f32_conv2d_destroy(jobs[1].conv);
  return done;
}

// Replaces the picture's pixels with the filtered ones.
static bool filter(picture* image, const kiln_table* scalar) {
  const size_t plane = image->height * image->width;
  float* tensors = calloc(plane, 2 * FEATURES * sizeof(float));
  if (tensors == NULL) {
    (void)fprintf(stderr, "pipeline: out of memory for the picture's tensors\n");
    return false;
  }
  printf("%-24s %12s %9s %9s  %s\n", "STAGE", "TIME", "VS SCALAR", "ERROR", "KERNELS");
  float *input = tensors, *output = tensors + FEATURES * plane;
  bool done = true;
  for (size_t i = 0; done && i < sizeof stages / sizeof *stages; i++) {
    done = run_stage(&stages[i], scalar, (job){image, .input = input, .output = output});
    float* next = output;
    output = input;
    input = next;
  }
  for (size_t i = 0; done && i < plane * COLOURS; i++) {
    image->pixels[i] = (uint8_t)lrintf(input[i % COLOURS * plane + i / COLOURS]);
  }
  free(tensors);
  return done;
}

int main(int argc, char** argv) {
  const char* output = "filtered.png";
  int option;
  while ((option = getopt(argc, argv, "o:")) == 'o') output = optarg;
  if (option != -1 || argc - optind > 1) {
    (void)fprintf(stderr, "usage: pipeline [-o OUTPUT.png] [PHOTO]\n");
    return 2;
  }
  const char* photo = argv[optind];
  picture image;
  if (!(photo ? picture_load(photo, &image) : picture_draw_test_card(&image))) return 1;
  printf("%s: %zu x %zu, on one thread\n", photo ? photo : "Test card", image.width, image.height);
  kiln_table* scalar;
  const bool done =
      succeeded(kiln_table_create(&(kiln_table_options){.max_isa = "scalar"}, &scalar)) &&
      filter(&image, scalar) && picture_save_png(output, &image);
  if (done) printf("Saved %s\n", output);
  kiln_table_destroy(scalar);
  free(image.pixels);
  return done ? 0 : 1;
}
