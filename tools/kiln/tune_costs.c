#include "tune_costs.h"

#include <kiln/kernels.h>
#include <math.h>
#include <stdio.h>

#include "harness/race.h"
#include "support/costs.h"
#include "support/sizes.h"

enum {
  DEPTH = 128,    // of the products
  CHANNELS = 64,  // of a transform, and the side of a transposed square
  LEAST_MEMORY = 32 << 20,
  MOST_MEMORY = 96 << 20,
  TURNS = 3
};

static const double race_seconds = 0.01;
static const double least_change = 1.25;  // a smaller one is within the noise of a shared cache

// 0 if the kernel was not built or is wrong.
static double seconds_of(kiln_tuner* tuner, const void* selected, const size_t* shape) {
  const kiln_kernel* kernel = selected;
  if (kernel == NULL || !kiln_tune_trusts(tuner, kernel, NULL)) return 0;
  const kiln_subject subject = kiln_subject_of(tuner->shipped, kernel, tuner->cli->harnesses);
  kiln_runner runner;
  kiln_race_kernels(&subject, 1, shape, race_seconds, &runner);
  return runner.seconds;
}

// For each cache line of so many bytes of weights, with too few rows to hide the wait for them.
static double line_seconds(kiln_tuner* tuner, const kiln_kernel* gemm, size_t bytes) {
  const size_t n = kiln_round_up(bytes / DEPTH / sizeof(float), gemm->tile_columns);
  const size_t lines = n * DEPTH / KILN_LINE_FLOATS;
  return seconds_of(tuner, gemm, (size_t[]){2, n, DEPTH}) / (double)lines;
}

static double cycle_seconds(kiln_tuner* tuner, const kiln_kernel* gemm) {
  const size_t m = 4 * (size_t)gemm->tile_rows;
  const size_t vectors =
      kiln_divide_up(gemm->tile_columns, kiln_table_describe(tuner->shipped)->lanes);
  return seconds_of(tuner, gemm, (size_t[]){m, gemm->tile_columns, DEPTH / 2}) /
         ((double)(m * vectors) * DEPTH / 4);
}

// In seconds.
static kiln_costs measure(kiln_tuner* tuner, const kiln_kernel* gemm, bool with_memory) {
  const kiln_table* table = tuner->shipped;
  const kiln_table_info* info = kiln_table_describe(table);
  const size_t beyond = kiln_min(kiln_max(2 * info->cpu.l3_bytes, LEAST_MEMORY), MOST_MEMORY);
  const size_t size = KILN_WINOGRAD_MAX_SIZE;
  const size_t square[] = {CHANNELS, CHANNELS};
  const size_t vectors = size * size * CHANNELS / info->lanes;
  return (kiln_costs){
      .far_line = line_seconds(tuner, gemm, kiln_min(4 * info->cpu.l2_bytes, LEAST_MEMORY)),
      .memory_line = with_memory ? line_seconds(tuner, gemm, beyond) : INFINITY,
      .transform =
          seconds_of(tuner, kiln_select_f32_winograd_input(table, size, CHANNELS), square) /
          (double)vectors,
      .transpose = seconds_of(tuner, kiln_select_f32_transpose(table, CHANNELS, CHANNELS), square) /
                   (CHANNELS * CHANNELS),
      .call = seconds_of(tuner, gemm, (size_t[]){1, gemm->tile_columns, 1})};
}

static void decide(kiln_tuner* tuner, kiln_named_cost shipped, double cycles) {
  char key[KILN_LAYER_NAME_BYTES];
  (void)snprintf(key, sizeof key, "cost %s", shipped.name);
  kiln_decision* decision = kiln_tune_decide(tuner, key);
  const double ratio = cycles / *shipped.cycles;
  if (cycles == 0 || fmax(ratio, 1 / ratio) < least_change) return;
  (void)snprintf(decision->value, sizeof decision->value, "%.0f  # %.2f of the shipped cost",
                 fmin(fmax(cycles * KILN_COST_UNITS, 1), 1e8), ratio);
  kiln_tune_announce(decision);
}

void kiln_tune_costs(kiln_tuner* tuner) {
  const kiln_kernel* gemm = (const void*)kiln_select_f32_gemm(tuner->shipped, 48, 256, DEPTH);
  if (gemm == NULL || !kiln_tune_trusts(tuner, gemm, NULL)) return;  // then nothing is planned
  // The machine's speed drifts, so each figure is the fastest of several turns.
  double cycle = cycle_seconds(tuner, gemm);
  kiln_costs fastest = measure(tuner, gemm, true);
  for (size_t turn = 1; turn < TURNS; turn++) {
    cycle = fmin(cycle, cycle_seconds(tuner, gemm));
    kiln_costs again = measure(tuner, gemm, false);
    for (size_t i = 0; i < KILN_COST_COUNT; i++) {
      double* seconds = kiln_cost_at(&fastest, i).cycles;
      *seconds = fmin(*seconds, *kiln_cost_at(&again, i).cycles);
    }
  }
  kiln_costs shipped = *kiln_table_describe(tuner->shipped)->costs;
  for (size_t i = 0; i < KILN_COST_COUNT; i++) {
    decide(tuner, kiln_cost_at(&shipped, i), *kiln_cost_at(&fastest, i).cycles / cycle);
  }
}
