#include "operators/strided/operands.h"

#include "support/error.h"
#include "support/sizes.h"

enum {
  TILE_BYTES = 16384,        // stay in the first cache for the activations
  STAGED_TILE_BYTES = 8192,  // likewise, beside their copies
  TRANSPOSED_LENGTH = 64,    // keeps the tile of a transposed input nearly square
  SHORT_ROW_BYTES = 64,
  MANY_ROWS = 16
};

enum { OUTPUT = KILN_OUTPUT, A = KILN_FIRST_INPUT, B = KILN_SECOND_INPUT };

typedef struct {
  const kiln_operands* operands;
  kiln_tile_work* work;
  const void* context;
} operands_run;

// It remembers what it holds, because a broadcast input is often the same from tile to tile.
typedef struct {
  _Alignas(KILN_CACHE_LINE) float values[STAGED_TILE_BYTES / sizeof(float)];  // or bytes
  const void* source;
  size_t rows, length;
} stage;

static const void* input_tile(const kiln_operands* operands, size_t input, const kiln_tile* tile,
                              stage* staged) {
  const char* source = (const char*)(input == A ? operands->a : operands->b) +
                       tile->offsets[input] * (ptrdiff_t)operands->element_bytes;
  if (!operands->is_staged[input]) return source;
  if (source != staged->source || tile->rows > staged->rows || tile->length > staged->length) {
    kiln_copier_run(&operands->copiers[input], tile->rows, tile->length, source, staged->values);
    staged->source = source;
    staged->rows = tile->rows;
    staged->length = tile->length;
  }
  return staged->values;
}

static void run_tiles(const void* context, size_t begin, size_t end) {
  const operands_run* run = context;
  const kiln_operands* operands = run->operands;
  const size_t* strides = operands->strides;
  stage stages[KILN_TENSORS];
  stages[A].source = stages[B].source = NULL;
  stages[A].rows = stages[A].length = stages[B].rows = stages[B].length = 0;
  kiln_tile tile;
  kiln_tile_at(&tile, &operands->tiling, begin);
  for (size_t i = begin; i < end; i++, kiln_tile_next(&tile, &operands->tiling)) {
    void* output =
        (char*)operands->output + tile.offsets[OUTPUT] * (ptrdiff_t)operands->element_bytes;
    run->work(run->context,
              &(kiln_operand_tile){operands->as_one_row ? 1 : tile.rows,
                                   operands->as_one_row ? tile.rows * tile.length : tile.length,
                                   input_tile(operands, A, &tile, &stages[A]),
                                   input_tile(operands, B, &tile, &stages[B]),
                                   operands->is_staged[OUTPUT] ? stages[OUTPUT].values : output,
                                   strides[A], strides[B], strides[OUTPUT]});
    if (operands->is_staged[OUTPUT]) {
      kiln_copier_run(&operands->copiers[OUTPUT], tile.rows, tile.length, stages[OUTPUT].values,
                      output);
    }
  }
}

void kiln_operands_run(const kiln_operands* operands, const kiln_threads* threads,
                       kiln_tile_work* work, const void* context) {
  kiln_tiling_run(&operands->tiling, threads, run_tiles, &(operands_run){operands, work, context});
}

// Only b can repeat along a row without being staged.
static void prefer_repeating_b(kiln_operands* operands, kiln_binary_op op, kiln_loops* loops) {
  const bool commutes =
      op == KILN_ADD || op == KILN_MULTIPLY || op == KILN_MINIMUM || op == KILN_MAXIMUM;
  operands->is_swapped = commutes && loops->axes[0].strides[A] == 0;
  if (!operands->is_swapped) return;
  const void* a = operands->a;
  operands->a = operands->b;
  operands->b = a;
  for (size_t axis = 0; axis < loops->rank; axis++) {
    ptrdiff_t* strides = loops->axes[axis].strides;
    const ptrdiff_t a_stride = strides[A];
    strides[A] = strides[B];
    strides[B] = a_stride;
  }
}

// Returns whether any tensor is staged.
static bool choose_staging(kiln_operands* operands, const kiln_axis* along, const kiln_axis* down) {
  const bool as_one_row = operands->as_one_row =
      along->size * operands->element_bytes < SHORT_ROW_BYTES && down->size >= MANY_ROWS;
  operands->b_is_per_row =
      along->strides[B] == 0 && (as_one_row ? down->strides[B] == 0 : down->strides[B] >= 0);
  bool* is_staged = operands->is_staged;
  for (size_t tensor = OUTPUT; tensor < KILN_TENSORS; tensor++) {
    const ptrdiff_t stride = down->strides[tensor];
    const bool rows_fit = as_one_row ? stride == (ptrdiff_t)along->size : stride >= 0;
    is_staged[tensor] = along->strides[tensor] != 1 || !rows_fit;
  }
  if (operands->b_is_per_row) is_staged[B] = false;
  return is_staged[OUTPUT] || is_staged[A] || is_staged[B];
}

static kiln_status prepare_tensor(kiln_operands* operands, const kiln_table* table, size_t tensor) {
  const kiln_tiling* tiling = &operands->tiling;
  const kiln_strides given = {tiling->down.strides[tensor], tiling->along.strides[tensor]};
  const kiln_strides dense = {(ptrdiff_t)tiling->length, 1};
  operands->strides[tensor] = (size_t)(operands->is_staged[tensor] ? dense.down : given.down);
  if (!operands->is_staged[tensor]) return KILN_OK;
  const size_t bytes = operands->element_bytes;
  operands->copiers[tensor] =
      tensor == OUTPUT ? (kiln_copier){bytes, dense, given} : (kiln_copier){bytes, given, dense};
  return kiln_copier_select(&operands->copiers[tensor], table, tiling->rows, tiling->length);
}

kiln_status kiln_operands_plan(kiln_operands* operands, const kiln_table* table, kiln_loops* loops,
                               kiln_binary_op op) {
  const bool transposes = kiln_loops_face_input(loops, A) || kiln_loops_face_input(loops, B);
  kiln_loops_enlarge_matrix(loops);
  prefer_repeating_b(operands, op, loops);
  const bool stages = choose_staging(operands, &loops->axes[0], &loops->axes[1]);
  const size_t tile = (size_t)(stages ? STAGED_TILE_BYTES : TILE_BYTES) / operands->element_bytes;
  if (transposes) {
    kiln_tiling_plan_transposed(&operands->tiling, loops, tile, TRANSPOSED_LENGTH);
  } else {
    kiln_tiling_plan(&operands->tiling, loops, tile, tile);
  }
  for (size_t tensor = OUTPUT; tensor < KILN_TENSORS; tensor++)
    KILN_TRY(prepare_tensor(operands, table, tensor));
  return KILN_OK;
}
