#include "operators/conv/move.h"

#include <kiln/kernels/bytes_copy.h>
#include <string.h>

bool kiln_conv_prepare_moves(conv_layer* conv, const kiln_table* table) {
  conv->transpose =
      conv->element->select_transpose(table, conv->input_channels, conv->planned_columns);
  conv->output_transpose =
      conv->output_element->select_transpose(table, conv->input_channels, conv->planned_columns);
  conv->copy = (const kiln_kernel*)kiln_select_bytes_copy_runs(
      table, conv->planned_rows, kiln_times(conv->planned_columns, conv->element->bytes));
  return conv->transpose != NULL;
}

// It is inlined for the commonest size, where a call of memcpy would be most of the work.
static inline void copy_each(size_t count, size_t bytes, const char* from, size_t from_step,
                             char* to, size_t to_step) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

// For a stride of 2, which the compiler does with vectors.
static void copy_every_other(size_t count, const char* restrict from, char* restrict to) {
  typedef uint32_t words __attribute__((vector_size(16)));
  for (; count > 4; count -= 4, from += 32, to += 16) {
    words low;
    words high;
    memcpy(&low, from, 16);
    memcpy(&high, from + 16, 16);
    memcpy(to, &(words){low[0], low[2], high[0], high[2]}, 16);
  }
  copy_each(count, 4, from, 8, to, 4);
}

void kiln_conv_copy_pixels(size_t count, size_t bytes, const void* from, size_t from_step, void* to,
                           size_t to_step) {
  if (from_step == bytes && to_step == bytes) {
    memcpy(to, from, count * bytes);
  } else if (bytes == 4 && from_step == 8 && to_step == 4) {
    copy_every_other(count, from, to);
  } else if (bytes == 4) {
    copy_each(count, 4, from, from_step, to, to_step);
  } else {
    copy_each(count, bytes, from, from_step, to, to_step);
  }
}

// One of the four nested loops of a move. One with a count of 1 has dropped out.
typedef struct {
  size_t count, from, to;
} move_loop;

enum { LOOPS = 4 };

// Joins each loop to an inner one that it continues.
static void join_loops(move_loop loops[LOOPS]) {
  for (size_t inner = 0; inner < LOOPS; inner++) {
    move_loop* a = &loops[inner];
    for (size_t outer = 0; outer < LOOPS && a->count > 1; outer++) {
      move_loop* b = &loops[outer];
      if (b->count == 1 || b->from != a->count * a->from || b->to != a->count * a->to) continue;
      a->count *= b->count;
      b->count = 1;
    }
  }
}

typedef enum { ANY_LOOP, READS_IN_ORDER, WRITES_IN_ORDER } loop_kind;

// Removes the longest loop of a kind, and returns it. If there is none, its count is 1.
static move_loop take_loop(move_loop loops[LOOPS], loop_kind kind) {
  move_loop none = {1, 1, 1};
  move_loop* best = &none;
  for (move_loop* loop = loops; loop < loops + LOOPS; loop++) {
    const bool suits = kind == ANY_LOOP || (kind == READS_IN_ORDER ? loop->from : loop->to) == 1;
    if (suits && loop->count > best->count) best = loop;
  }
  const move_loop taken = *best;
  best->count = 1;
  return taken;
}

static void move_matrix(const conv_layer* conv, move_loop along, move_loop down, const char* from,
                        char* to) {
  const size_t bytes = conv->element->bytes;
  const bool runs = along.from == 1 && along.to == 1;
  if (runs && conv->copy != NULL) {
    ((const kiln_bytes_copy_runs_kernel*)conv->copy)
        ->run(&(kiln_bytes_copy_runs_kernel_args){down.count, along.count * bytes, from, to,
                                                  (ptrdiff_t)(down.from * bytes),
                                                  (ptrdiff_t)(down.to * bytes)});
  } else if (along.to == 1 && down.from == 1 && down.count > 1 && conv->transpose != NULL) {
    conv->element->transpose(conv->transpose, along.count, down.count, from, along.from, to,
                             down.to);
  } else {
    for (size_t i = 0; i < down.count; i++) {
      kiln_conv_copy_pixels(along.count, bytes, from + i * down.from * bytes, along.from * bytes,
                            to + i * down.to * bytes, along.to * bytes);
    }
  }
}

void kiln_conv_move(const conv_layer* conv, conv_box box, const void* from,
                    conv_strides from_strides, void* to, conv_strides to_strides) {
  if (box.rows == 0 || box.columns == 0) return;
  move_loop loops[LOOPS] = {{box.channels, from_strides.channel, to_strides.channel},
                            {box.columns, from_strides.pixel, to_strides.pixel},
                            {box.rows, from_strides.row, to_strides.row},
                            {box.images, from_strides.image, to_strides.image}};
  join_loops(loops);
  move_loop along = take_loop(loops, WRITES_IN_ORDER);
  if (along.count == 1) along = take_loop(loops, ANY_LOOP);
  move_loop down = take_loop(loops, READS_IN_ORDER);
  if (down.count == 1) down = take_loop(loops, ANY_LOOP);
  const move_loop inner = take_loop(loops, ANY_LOOP);
  const move_loop outer = take_loop(loops, ANY_LOOP);
  for (size_t i = 0; i < outer.count; i++) {
    for (size_t j = 0; j < inner.count; j++) {
      move_matrix(conv, along, down, conv_advance(conv, from, i * outer.from + j * inner.from),
                  conv_advance(conv, to, i * outer.to + j * inner.to));
    }
  }
}

void kiln_conv_move_outputs(const conv_layer* conv, conv_box box, const void* from,
                            conv_strides from_strides, void* to, conv_strides to_strides) {
  conv_layer outputs = *conv;
  outputs.element = conv->output_element;
  outputs.transpose = conv->output_transpose;
  kiln_conv_move(&outputs, box, from, from_strides, to, to_strides);
}
