#include "operators/gemm/driver.h"

#include "support/sizes.h"

enum {
  BAND_ROWS = 144,         // enough to pay for fetching a panel of b from memory
  SLAB_DEPTH = 512,        // pays for reading the output back, and keeps a long sum within 1e-5
  JOB_PRODUCTS = 1 << 16,  // multiplications that are worth waking a thread for
};

// The size of the fewest equal pieces of whole units that are each at most `most`, or one unit.
static size_t even_piece(size_t size, size_t most, size_t unit) {
  if (size <= most) return size;
  const size_t pieces = kiln_divide_up(size, kiln_max(most - most % unit, unit));
  return kiln_min(kiln_round_up(kiln_divide_up(size, pieces), unit), size);
}

// How many lines of `length` elements fit in so many bytes.
static size_t lines_in(size_t bytes, size_t length, size_t bits) {
  return 8 * bytes / kiln_times(length, bits);
}

// The time of the largest share, in multiplications for each step of k. Threads that split the
// rows each read or pack all of b, and those that split the columns each read all of a.
static double slowest_share(const kiln_gemm_problem* p, size_t row_shares, size_t column_shares) {
  const size_t rows = kiln_share(p->m, p->tile_rows, row_shares, 0).count;
  const size_t columns = kiln_share(p->n, p->tile_columns, column_shares, 0).count;
  return ((double)rows + 8) * ((double)columns + 8);
}

static void share_out(kiln_gemm_plan* plan, size_t threads) {
  const kiln_gemm_problem* p = &plan->problem;
  const double work = (double)p->products * (double)p->m * (double)p->n * (double)p->k;
  if (work < (double)JOB_PRODUCTS * (double)threads) threads = (size_t)(work / JOB_PRODUCTS);
  if (threads <= 1) return;
  const bool products_suffice = p->products % threads == 0 || p->products >= 8 * threads;
  plan->product_shares = products_suffice ? threads : p->products;

  const size_t shares = products_suffice ? 1 : threads;
  const size_t row_tiles = kiln_divide_up(p->m, p->tile_rows);
  const size_t panels = kiln_divide_up(p->n, p->tile_columns);
  for (size_t columns = 1; columns <= kiln_min(shares, panels); columns++) {
    const size_t rows = kiln_min(shares / columns, row_tiles);
    if (slowest_share(p, rows, columns) < slowest_share(p, plan->row_shares, plan->column_shares)) {
      plan->row_shares = rows;
      plan->column_shares = columns;
    }
  }
  plan->slots = kiln_min(threads, plan->product_shares * plan->row_shares * plan->column_shares);
}

kiln_gemm_plan kiln_gemm_plan_for(const kiln_gemm_problem* problem, const kiln_threads* threads) {
  const kiln_gemm_problem* p = problem;
  kiln_gemm_plan plan = {*p, .product_shares = 1, .row_shares = 1, .column_shares = 1, .slots = 1};
  share_out(&plan, kiln_thread_count(threads));
  const size_t m = kiln_share(p->m, p->tile_rows, plan.row_shares, 0).count;
  const size_t n = kiln_share(p->n, p->tile_columns, plan.column_shares, 0).count;

  plan.rows = even_piece(m, p->rows != 0 ? p->rows : BAND_ROWS, p->tile_rows);
  plan.depth = p->source == KILN_B_PACKED ? p->k : even_piece(p->k, SLAB_DEPTH, 1);
  plan.slab_columns = n;
  if (p->source == KILN_B_TO_PACK) {
    const size_t bytes = plan.rows == m ? p->cache_bytes / 4 : 2 * p->cache_bytes;
    plan.slab_columns = even_piece(n, lines_in(bytes, plan.depth, p->b_bits), p->tile_columns);
  }
  plan.columns = plan.slab_columns;
  if (p->has_pass) {  // which must find the block in the cache
    const size_t bytes = p->cache_bytes / 4;
    plan.columns =
        even_piece(plan.columns, lines_in(bytes, plan.rows, p->output_bits), p->tile_columns);
  }
  return plan;
}

typedef struct {
  const kiln_gemm_plan* plan;
  kiln_gemm_multiply* multiply;
  const void* context;
} gemm_run;

// Pieces of `whole` of at most `most` elements. After the last comes an empty one.
static kiln_range first_piece(kiln_range whole, size_t most) {
  return (kiln_range){whole.first, kiln_min(most, whole.count)};
}
static kiln_range next_piece(kiln_range whole, kiln_range piece) {
  const size_t first = piece.first + piece.count;
  return (kiln_range){first, kiln_min(piece.count, whole.first + whole.count - first)};
}

static void run_slab(const gemm_run* run, kiln_range rows, kiln_gemm_block* block) {
  block->starts_slab = true;
  for (block->rows = first_piece(rows, run->plan->rows); block->rows.count != 0;
       block->rows = next_piece(rows, block->rows)) {
    block->starts_band = true;
    for (block->columns = first_piece(block->slab_columns, run->plan->columns);
         block->columns.count != 0;
         block->columns = next_piece(block->slab_columns, block->columns)) {
      run->multiply(run->context, block);
      block->starts_slab = block->starts_band = false;
    }
  }
}

static void run_job(const void* context, size_t slot, size_t index) {
  const gemm_run* run = context;
  const kiln_gemm_plan* plan = run->plan;
  const kiln_gemm_problem* p = &plan->problem;
  const kiln_range columns =
      kiln_share(p->n, p->tile_columns, plan->column_shares, index % plan->column_shares);
  index /= plan->column_shares;
  const kiln_range rows =
      kiln_share(p->m, p->tile_rows, plan->row_shares, index % plan->row_shares);
  index /= plan->row_shares;
  const kiln_range products = kiln_share(p->products, 1, plan->product_shares, index);
  const kiln_range depth = {0, p->k};

  kiln_gemm_block block = {.slot = slot, .product = products.first};
  for (; block.product < products.first + products.count; block.product++) {
    for (block.slab_columns = first_piece(columns, plan->slab_columns);
         block.slab_columns.count != 0;
         block.slab_columns = next_piece(columns, block.slab_columns)) {
      for (block.depth = first_piece(depth, plan->depth); block.depth.count != 0;
           block.depth = next_piece(depth, block.depth)) {
        run_slab(run, rows, &block);
      }
    }
  }
}

void kiln_gemm_run(const kiln_gemm_plan* plan, const kiln_threads* threads,
                   kiln_gemm_multiply* multiply, const void* context) {
  const size_t jobs = plan->product_shares * plan->row_shares * plan->column_shares;
  // Slots index scratch memory, so no more tasks may start than the plan has slots.
  const kiln_threads fewer = plan->slots > 1
                                 ? (kiln_threads){plan->slots, threads->pool, threads->run}
                                 : (kiln_threads){0};
  kiln_parallel_jobs(&fewer, jobs, run_job, &(gemm_run){plan, multiply, context});
}
