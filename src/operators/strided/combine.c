// The kernels take rows that are contiguous, beside which b may have one value for each row. A tile
// of a tensor that lies otherwise is *staged*: copied to or from a dense matrix on the stack. That
// covers transposed, reversed and spaced-out tensors, an a that repeats along the rows, and rows so
// short that the tile is better taken as one long row.
#include "operators/strided/combine.h"

#include <math.h>

#include "operators/combiner.h"
#include "operators/strided/copier.h"
#include "support/sizes.h"

enum {
  TILE = 4096,             // floats that stay in the first cache for the activations
  STAGED_TILE = 2048,      // likewise, beside their copies
  TRANSPOSED_LENGTH = 64,  // keeps the tile of a transposed input nearly square
  SHORT_ROW = 16
};

enum { OUTPUT = KILN_OUTPUT, A = KILN_FIRST_INPUT, B = KILN_SECOND_INPUT, TENSORS };

typedef struct {
  const float* inputs[TENSORS];
  float* output;
  const kiln_epilogue* epilogue;
  kiln_tiling tiling;
  kiln_combiner combiner;
  bool b_is_per_row, as_one_row;
  bool adds_with_activation;  // b is the residual of the first pass, which is then the only kernel
  bool is_staged[TENSORS];
  size_t strides[TENSORS];  // from row to row, as the kernel sees them
  kiln_copier copiers[TENSORS];
} combine_work;

// It remembers what it holds, because a broadcast input is often the same from tile to tile.
typedef struct {
  _Alignas(KILN_CACHE_LINE) float values[STAGED_TILE];
  const float* source;
  size_t rows, length;
} stage;

static const float* input_tile(const combine_work* work, size_t input, const kiln_tile* tile,
                               stage* staged) {
  const float* source = work->inputs[input] + tile->offsets[input];
  if (!work->is_staged[input]) return source;
  if (source != staged->source || tile->rows > staged->rows || tile->length > staged->length) {
    kiln_copier_run(&work->copiers[input], tile->rows, tile->length, source, staged->values);
    staged->source = source;
    staged->rows = tile->rows;
    staged->length = tile->length;
  }
  return staged->values;
}

static void combine_tile(const combine_work* work, const kiln_tile* tile, const float* a,
                         const float* b, float* output) {
  const size_t rows = work->as_one_row ? 1 : tile->rows;
  const size_t length = work->as_one_row ? tile->rows * tile->length : tile->length;
  const size_t* strides = work->strides;
  if (work->adds_with_activation) {
    kiln_passes_run(&work->epilogue->rest,
                    &(kiln_f32_activate_kernel_args){rows, length, a, b, output, strides[A],
                                                     strides[B], strides[OUTPUT]});
    return;
  }
  kiln_combine(work->combiner,
               &(kiln_f32_binary_kernel_args){rows, length, a, b, output, strides[A], strides[B],
                                              strides[OUTPUT], work->epilogue->clamp});
  kiln_epilogue_finish(work->epilogue,
                       &(kiln_block){rows, length, output, .output_stride = strides[OUTPUT]});
}

static void combine_tiles(const void* context, size_t begin, size_t end) {
  const combine_work* work = context;
  stage stages[TENSORS];
  stages[A].source = stages[B].source = NULL;
  kiln_tile tile;
  kiln_tile_at(&tile, &work->tiling, begin);
  for (size_t i = begin; i < end; i++, kiln_tile_next(&tile, &work->tiling)) {
    const float* a = input_tile(work, A, &tile, &stages[A]);
    const float* b = input_tile(work, B, &tile, &stages[B]);
    float* output = work->output + tile.offsets[OUTPUT];
    combine_tile(work, &tile, a, b, work->is_staged[OUTPUT] ? stages[OUTPUT].values : output);
    if (work->is_staged[OUTPUT]) {
      kiln_copier_run(&work->copiers[OUTPUT], tile.rows, tile.length, stages[OUTPUT].values,
                      output);
    }
  }
}

// Only b can repeat along a row without being staged.
static void prefer_repeating_b(combine_work* work, kiln_binary_op op, kiln_loops* loops) {
  const bool commutes =
      op == KILN_ADD || op == KILN_MULTIPLY || op == KILN_MINIMUM || op == KILN_MAXIMUM;
  if (!commutes || loops->axes[0].strides[A] != 0) return;
  const float* a = work->inputs[A];
  work->inputs[A] = work->inputs[B];
  work->inputs[B] = a;
  for (size_t axis = 0; axis < loops->rank; axis++) {
    ptrdiff_t* strides = loops->axes[axis].strides;
    const ptrdiff_t a_stride = strides[A];
    strides[A] = strides[B];
    strides[B] = a_stride;
  }
}

// Returns whether any tensor is staged.
static bool choose_staging(combine_work* work, const kiln_axis* along, const kiln_axis* down) {
  work->as_one_row = along->size < SHORT_ROW && down->size >= SHORT_ROW;
  work->b_is_per_row =
      along->strides[B] == 0 && (work->as_one_row ? down->strides[B] == 0 : down->strides[B] >= 0);
  for (size_t tensor = OUTPUT; tensor < TENSORS; tensor++) {
    const ptrdiff_t stride = down->strides[tensor];
    const bool rows_fit = work->as_one_row ? stride == (ptrdiff_t)along->size : stride >= 0;
    work->is_staged[tensor] = along->strides[tensor] != 1 || !rows_fit;
  }
  if (work->b_is_per_row) work->is_staged[B] = false;
  return work->is_staged[OUTPUT] || work->is_staged[A] || work->is_staged[B];
}

static kiln_status prepare_tensor(combine_work* work, const kiln_table* table, size_t tensor) {
  const kiln_tiling* tiling = &work->tiling;
  const kiln_strides given = {tiling->down.strides[tensor], tiling->along.strides[tensor]};
  const kiln_strides dense = {(ptrdiff_t)tiling->length, 1};
  work->strides[tensor] = (size_t)(work->is_staged[tensor] ? dense.down : given.down);
  if (!work->is_staged[tensor]) return KILN_OK;
  work->copiers[tensor] = tensor == OUTPUT ? (kiln_copier){sizeof(float), dense, given}
                                           : (kiln_copier){sizeof(float), given, dense};
  return kiln_copier_select(&work->copiers[tensor], table, tiling->rows, tiling->length);
}

kiln_status kiln_combine_tensors(const kiln_table* table, const kiln_f32_broadcast_args* args,
                                 kiln_loops* loops, const kiln_epilogue* epilogue) {
  combine_work work;
  work.inputs[A] = args->a;
  work.inputs[B] = args->b;
  work.output = args->output;
  work.epilogue = epilogue;
  const bool transposes = kiln_loops_face_input(loops, A) || kiln_loops_face_input(loops, B);
  kiln_loops_enlarge_matrix(loops);
  prefer_repeating_b(&work, args->op, loops);
  const size_t tile = choose_staging(&work, &loops->axes[0], &loops->axes[1]) ? STAGED_TILE : TILE;
  if (transposes) {
    kiln_tiling_plan_transposed(&work.tiling, loops, tile, TRANSPOSED_LENGTH);
  } else {
    kiln_tiling_plan(&work.tiling, loops, tile, tile);
  }
  for (size_t tensor = OUTPUT; tensor < TENSORS; tensor++)
    KILN_TRY(prepare_tensor(&work, table, tensor));

  const bool clamps = epilogue->clamp.min != -INFINITY || epilogue->clamp.max != INFINITY;
  work.adds_with_activation =
      args->op == KILN_ADD && !work.b_is_per_row && !clamps && epilogue->rest.count != 0;
  KILN_TRY(kiln_combiner_select(&work.combiner, table, args->op, work.b_is_per_row,
                                work.tiling.rows, work.tiling.length));
  kiln_tiling_run(&work.tiling, args->threads, combine_tiles, &work);
  return KILN_OK;
}
