// A manifest's ranges are written for the tiles of their day, so they cannot be trusted to reach
// the main loop of a wider one. The sizes beyond them come from the kernel's own steps: its tile,
// its panel and its k-group.
//
// A manifest does not say which dimension a step divides, nor whether a range is also a limit, as a
// window's may be. So a dimension is taken to be tiled if its range is the widest (or second
// widest, for a tile with rows), and to have no limit if it is tiled or a long sample lies beyond
// its range. No other dimension gets a size that is larger than its range and its samples.
#include "harness/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "harness/random.h"
#include "support/sizes.h"

enum {
  LONGEST_WINDOW = 16,    // a longer sample shows that its dimension is no window or the like
  MOST_REMAINDERS = 256,  // of one step, that are tried one by one
  MOST_SIZES = 2 * MOST_REMAINDERS + 32,
  MOST_TILE_ROWS = 16,
  MOST_TILE_VECTORS = 8,  // whose remainders are tried in every pair
  DEEP_STEPS = 17,        // more than one block, in a kernel that takes its tiles in blocks
  // The points of a shape are the product of its sizes.
  FEW_POINTS = 1 << 11,
  MOST_POINTS = 1 << 16,         // of a sample that runs whole
  MOST_SHIPPED_POINTS = 1 << 22  // the same, for a kernel that is the default for its kind
};

typedef struct {
  size_t low, high;  // the manifest's range
  size_t limit;
  size_t wider_ranges;  // how many other dimensions have one
  size_t beyond[MOST_SIZES], beyond_count;
} dimension;

typedef struct {
  kiln_subject subject;
  size_t rank;
  dimension dimensions[KILN_MAX_DIMENSIONS];
  size_t budget;  // points, for a shape that is not a whole sample
  uint64_t random;
  kiln_shape_visitor* visit;
  void* context;
} plan;

// ---- The sizes of one dimension

static bool admits(const dimension* d, size_t size) {
  return size >= d->low && size <= kiln_max(d->high, d->limit);
}

static void add_size(dimension* d, size_t size) {
  if (size <= d->high || !admits(d, size) || d->beyond_count == MOST_SIZES) return;
  for (size_t i = 0; i < d->beyond_count; i++) {
    if (d->beyond[i] == size) return;
  }
  d->beyond[d->beyond_count++] = size;
}

// One and two steps, exactly and off by one; then two steps with the longest remainder.
static void add_edges(dimension* d, size_t step, size_t longest_sample) {
  if (step == 0) return;
  for (size_t size = step - 1; size <= step + 1; size++) {
    add_size(d, size);
    add_size(d, size + step);
  }
  add_size(d, 3 * step - 1);
  if (DEEP_STEPS * step <= longest_sample) add_size(d, DEEP_STEPS * step - 1);
}

// Each remainder may have code of its own.
static void add_remainders(dimension* d, size_t step) {
  for (size_t size = 1; size < kiln_min(step, MOST_REMAINDERS); size++) add_size(d, size);
}

static size_t longest_sample_of(const kiln_operation* operation, size_t index) {
  size_t longest = 0;
  for (size_t k = 0; k < operation->kind_count; k++) {
    const kiln_shape_kind* kind = &operation->kinds[k];
    for (size_t i = 0; i < kind->sample_count; i++) {
      longest = kiln_max(longest, kind->samples[i][index]);
    }
  }
  return longest;
}

static void plan_dimension(plan* p, size_t index) {
  const kiln_kernel* kernel = p->subject.kernel;
  const size_t(*ranges)[2] = p->subject.harness->ranges;
  dimension* d = &p->dimensions[index];
  d->low = ranges[index][0];
  d->high = ranges[index][1];

  for (size_t i = 0; i < p->rank; i++) {
    d->wider_ranges += ranges[i][1] - ranges[i][0] > d->high - d->low;
  }
  const bool tiled = d->low != d->high && d->wider_ranges < (kernel->tile_rows > 1 ? 2 : 1);
  const size_t sample = longest_sample_of(p->subject.operation, index);
  d->limit = tiled || sample > kiln_max(d->high, LONGEST_WINDOW) ? SIZE_MAX : sample;

  add_edges(d, kernel->tile_rows, sample);
  add_edges(d, kernel->tile_columns, sample);
  add_edges(d, kiln_kernel_panel(kernel), sample);
  add_edges(d, kiln_kernel_k_group(kernel), sample);
  if (tiled) add_remainders(d, kernel->tile_rows);
  if (tiled && d->wider_ranges == 0) add_remainders(d, kernel->tile_columns);
}

static size_t size_count(const dimension* d) { return d->high - d->low + 1 + d->beyond_count; }

// Those of the range come first.
static size_t size_at(const dimension* d, size_t index) {
  return d->low + index <= d->high ? d->low + index : d->beyond[d->low + index - d->high - 1];
}

// ---- Shapes

static size_t points_of(const plan* p, const size_t* shape) {
  size_t points = 1;
  for (size_t i = 0; i < p->rank; i++) points = kiln_times(points, kiln_max(shape[i], 1));
  return points;
}

// Halves the longest dimensions other than `kept` until the shape is cheap to check.
static void shrink(const plan* p, size_t* shape, size_t kept) {
  while (points_of(p, shape) > p->budget) {
    size_t longest = kept;
    for (size_t i = 0; i < p->rank; i++) {
      if (i == kept || shape[i] <= p->dimensions[i].low) continue;
      if (longest == kept || shape[i] > shape[longest]) longest = i;
    }
    if (longest == kept) return;
    shape[longest] = kiln_max(shape[longest] / 2, p->dimensions[longest].low);
  }
}

// Mostly within the ranges, where shapes are cheap.
static void pick_shape(plan* p, size_t* shape) {
  for (size_t i = 0; i < p->rank; i++) {
    const dimension* d = &p->dimensions[i];
    const size_t choices =
        kiln_next_random(&p->random) % 4 == 0 ? size_count(d) : d->high - d->low + 1;
    shape[i] = size_at(d, kiln_next_random(&p->random) % choices);
  }
}

// Takes one dimension through all its sizes, while the others take theirs at random.
static void sweep(plan* p, size_t swept) {
  const size_t count = size_count(&p->dimensions[swept]);
  const char* setting = getenv("KILN_SMALL_SAMPLES");
  const bool sparse = setting != NULL && strcmp(setting, "sparse") == 0 && count > LONGEST_WINDOW;
  // Steps of three still meet every remainder of a vector.
  for (size_t index = 0; index < count; index += sparse ? 3 : 1) {
    size_t shape[KILN_MAX_DIMENSIONS] = {0};
    pick_shape(p, shape);
    shape[swept] = size_at(&p->dimensions[swept], index);
    shrink(p, shape, swept);
    p->visit(p->context, shape, 2);
  }
}

// A tile may have a function for each count of rows and of vectors, which a sweep meets only by
// luck. A row does not say how wide its vectors are, so the columns go by eighths of the tile.
static void pair_remainders(plan* p, size_t down, size_t across) {
  const kiln_kernel* kernel = p->subject.kernel;
  const size_t step = kiln_max(kernel->tile_columns / MOST_TILE_VECTORS, 1);
  for (size_t rows = 1; rows <= kiln_min(kernel->tile_rows, MOST_TILE_ROWS); rows++) {
    for (size_t columns = step; columns <= kernel->tile_columns; columns += step) {
      if (!admits(&p->dimensions[down], rows) || !admits(&p->dimensions[across], columns)) continue;
      size_t shape[KILN_MAX_DIMENSIONS] = {0};
      pick_shape(p, shape);
      shape[down] = rows;
      shape[across] = columns;
      p->visit(p->context, shape, 2);
    }
  }
}

// Of a sample that would take too long, each size runs in a shape that is otherwise small.
static void visit_sample(const plan* p, const size_t* sample, bool shipped) {
  size_t most = shipped ? MOST_SHIPPED_POINTS : MOST_POINTS;
  if (getenv("KILN_SMALL_SAMPLES") != NULL) most = FEW_POINTS;  // for emulators
  if (points_of(p, sample) <= most) {
    p->visit(p->context, sample, points_of(p, sample) <= p->budget ? 2 : 1);
    return;
  }
  for (size_t kept = 0; kept < p->rank; kept++) {
    size_t shape[KILN_MAX_DIMENSIONS];
    memcpy(shape, sample, sizeof shape);
    shrink(p, shape, kept);
    p->visit(p->context, shape, 1);
  }
}

void kiln_visit_shapes(kiln_subject subject, kiln_shape_visitor* visit, void* context) {
  const kiln_operation* operation = subject.operation;
  plan p = {.subject = subject,
            .rank = operation->dimension_count,
            .random = 1,
            .visit = visit,
            .context = context};
  size_t highest[KILN_MAX_DIMENSIONS] = {0};
  for (size_t i = 0; i < p.rank; i++) {
    plan_dimension(&p, i);
    highest[i] = p.dimensions[i].high;
  }
  p.budget = kiln_max(points_of(&p, highest), FEW_POINTS);

  for (size_t swept = 0; swept < p.rank; swept++) sweep(&p, swept);
  for (size_t down = 0; down < p.rank && subject.kernel->tile_rows > 1; down++) {
    for (size_t across = 0; across < p.rank; across++) {
      if (down != across && p.dimensions[down].wider_ranges <= 1 &&
          p.dimensions[across].wider_ranges == 0)
        pair_remainders(&p, down, across);
    }
  }
  for (size_t k = 0; k < operation->kind_count; k++) {
    const kiln_shape_kind* kind = &operation->kinds[k];
    for (size_t i = 0; i < kind->sample_count; i++) {
      visit_sample(&p, kind->samples[i], (subject.kernel->default_kinds >> k & 1) != 0);
    }
  }
}
