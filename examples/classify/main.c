// Prints the five likeliest classes of a photograph, and what finding them cost.
#define _GNU_SOURCE
#include <err.h>
#include <getopt.h>
#include <kiln/cpus.h>
#include <kiln/pthreadpool.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "network.h"
#include "photo.h"

enum { TOP_CLASSES = 5, MAX_RUNS = 1000000, MAX_THREADS = 1024, USAGE_ERROR = 2 };
static const double mebibyte = 1 << 20;

static const char usage[] =
    "usage: classify WEIGHTS PHOTO [--threads N] [--runs N] [--layers] [--no-winograd] "
    "[--antialias] [--logits]\n";

typedef struct {
  const char *weights, *photo;
  long threads, runs;
  int layers, no_winograd, antialias, logits;
} options;

static long parse_count(const char* name, const char* text, long most) {
  char* end = NULL;
  const long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > most) {
    errx(USAGE_ERROR, "%s is '%s', but must be from 1 to %ld", name, text, most);
  }
  return count;
}

static options parse_options(int argc, char** argv) {
  const long cpus = (long)kiln_available_cpus();
  options given = {.threads = cpus, .runs = 10};
  const struct option names[] = {{"threads", required_argument, NULL, 't'},
                                 {"runs", required_argument, NULL, 'r'},
                                 {"layers", no_argument, &given.layers, 1},
                                 {"no-winograd", no_argument, &given.no_winograd, 1},
                                 {"antialias", no_argument, &given.antialias, 1},
                                 {"logits", no_argument, &given.logits, 1},
                                 {"help", no_argument, NULL, 'h'},
                                 {0}};
  int key = 0;
  while ((key = getopt_long(argc, argv, "h", names, NULL)) != -1 && key != 'h' && key != '?') {
    if (key == 't') given.threads = parse_count("--threads", optarg, MAX_THREADS);
    if (key == 'r') given.runs = parse_count("--runs", optarg, MAX_RUNS);
  }
  if (key != -1 || argc - optind != 2) {
    fputs(usage, key == 'h' ? stdout : stderr);
    exit(key == 'h' ? EXIT_SUCCESS : USAGE_ERROR);
  }
  if (given.threads > cpus) {  // they spin between layers, so any more would be very slow
    warnx("using %ld thread(s), one for each CPU that this process may use", cpus);
    given.threads = cpus;
  }
  given.weights = argv[optind];
  given.photo = argv[optind + 1];
  return given;
}

static void check(kiln_status status) {
  if (status != KILN_OK) errx(EXIT_FAILURE, "%s", kiln_last_error());
}

static void load_photo(const network* net, const char* path, bool antialias) {
  photo stored;
  const char* problem = photo_load(path, &stored);
  if (problem) errx(EXIT_FAILURE, "%s: %s", path, problem);
  const kiln_f32_frame_to_tensor_args args = {.size = sizeof args,
                                              .camera = {.pixels = stored.pixels,
                                                         .width = stored.width,
                                                         .height = stored.height,
                                                         .format = KILN_RGB,
                                                         .layout = KILN_NHWC,
                                                         .mean = net->record.mean,
                                                         .scale = net->record.scale,
                                                         .output = net->buffers[0],
                                                         .threads = net->threads,
                                                         .output_width = net->record.side,
                                                         .output_height = net->record.side,
                                                         .fit = KILN_FIT_CROP},
                                              .rotation = stored.rotation,
                                              .mirror = stored.mirror,
                                              .antialias = antialias};
  check(kiln_f32_frame_to_tensor(NULL, &args));
  free(stored.pixels);
}

static double fastest_run(network* net, long runs) {
  double fastest = INFINITY;
  for (long run = 0; run < runs; run++) {
    const double start = seconds_now();
    const char* problem = network_run(net);
    if (problem) errx(EXIT_FAILURE, "%s", problem);
    fastest = fmin(fastest, seconds_now() - start);
  }
  return fastest;
}

static void print_top_classes(const network* net) {
  const size_t count = net->record.class_count;
  float* chances = malloc(count * sizeof(float));
  if (!chances) err(EXIT_FAILURE, NULL);
  const kiln_f32_softmax_args args = {
      .outer = 1, .channels = count, .inner = 1, .input = net->logits, .output = chances};
  check(kiln_f32_softmax(NULL, &args));
  for (size_t rank = 0; rank < TOP_CLASSES && rank < count; rank++) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++) best = chances[i] > chances[best] ? i : best;
    printf("%6.1f%%  %.*s\n", 100 * chances[best], LABEL_BYTES, net->labels[best]);
    chances[best] = -1;
  }
  free(chances);
}

static void print_layers(const network* net) {
  printf("\n%-22s %-28s %8s  %s\n", "layer", "shape", "us", "plan");
  for (size_t i = 0; i < net->record.layer_count; i++) {
    const layer* step = &net->layers[i];
    printf("%-22.*s %4zu -> %4zu at %3zu, k%u s%u   %8.1f  ", (int)sizeof step->record.name,
           step->record.name, step->input.channels, step->output.channels, step->input.side,
           step->record.kernel, step->record.stride, step->seconds * 1e6);
    if (!step->plan) {
      puts("pooling");
    } else if (step->plan->algorithm == KILN_CONV_WINOGRAD) {
      printf("Winograd F(%zu,%u)\n", step->plan->winograd_tile, step->record.kernel);
    } else {
      printf("direct, %s\n", step->plan->kernels[0]->name);
    }
  }
}

static void print_memory(const network* net) {
  double packed = 0, activations = 0;
  for (size_t i = 0; i < net->record.layer_count; i++) {
    if (net->layers[i].plan) packed += (double)net->layers[i].plan->packed_bytes;
  }
  for (size_t i = 0; i < BUFFER_COUNT; i++) activations += (double)net->buffer_bytes[i];
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("Memory: %.1f MiB at the peak; weights %.1f, activations %.1f, workspace %.1f\n",
         (double)used.ru_maxrss / 1024, packed / mebibyte, activations / mebibyte,
         (double)net->workspace_bytes / mebibyte);
}

int main(int argc, char** argv) {
  const options given = parse_options(argc, argv);
  const kiln_table* table = NULL;
  check(kiln_table_default(&table));  // so that a wrong KILN_MAX_ISA is not blamed on the weights
  pthreadpool_t pool = pthreadpool_create(given.threads);
  if (!pool) errx(EXIT_FAILURE, "cannot start %ld threads", given.threads);
  const kiln_threads threads = kiln_pthreadpool_threads(pool);
  kiln_pthreadpool_rest(pool);  // or its workers would spin while the files are read

  network net = {.threads = &threads,
                 .algorithm = given.no_winograd ? KILN_CONV_DIRECT : KILN_CONV_AUTO};
  const char* problem = network_load(&net, given.weights);
  if (problem) errx(EXIT_FAILURE, "%s: %s", given.weights, problem);
  load_photo(&net, given.photo, given.antialias);
  const double seconds = fastest_run(&net, given.runs);
  kiln_pthreadpool_rest(pool);

  if (given.logits) {
    for (size_t i = 0; i < net.record.class_count; i++) printf("%.9g\n", net.logits[i]);
  } else {
    printf("%.*s\n", (int)sizeof net.record.title, net.record.title);
    print_top_classes(&net);
    printf("Time: %.2f ms on %ld thread(s) of %s, the fastest of %ld; created in %.0f ms\n",
           seconds * 1e3, given.threads, kiln_table_describe(table)->isa, given.runs,
           net.create_seconds * 1e3);
    print_memory(&net);
    if (given.layers) print_layers(&net);
  }
  network_free(&net);
  pthreadpool_destroy(pool);
  return EXIT_SUCCESS;
}
