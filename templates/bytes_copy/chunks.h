// Moves of a constant size, which compile to one load and one store at any alignment.

enum { CHUNK_BYTES = VF32_LANES > 1 ? 4 * VF32_LANES : 8 };

// Through a vector, since a bare memcpy of this size may be done in halves.
KILN_INLINE void move_chunk(uint8_t* to, const uint8_t* from) {
  uint8_t chunk __attribute__((vector_size(CHUNK_BYTES)));
  memcpy(&chunk, from, sizeof chunk);
  memcpy(to, &chunk, sizeof chunk);
}

// The steps are in bytes. A constant one saves the arithmetic on that side's addresses.
KILN_INLINE void move_row(uint8_t* to, ptrdiff_t to_step, const uint8_t* from, ptrdiff_t from_step,
                          size_t length, size_t size) {
  ptrdiff_t i = 0;
  for (; (size_t)i + 4 <= length; i += 4) {
    const uint8_t* first = from + i * from_step;
    KILN_OPAQUE(first);
    KILN_UNROLLED
    for (ptrdiff_t j = 0; j < 4; j++) memcpy(to + (i + j) * to_step, first + j * from_step, size);
  }
  for (; (size_t)i < length; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

// One element at a time. The longer axis is the inner loop if the rows are short.
KILN_INLINE void move_elements(kiln_bytes_copy_elements_kernel_args args, ptrdiff_t size) {
  if (args.length < 8 && args.rows > args.length) {
    args = (kiln_bytes_copy_elements_kernel_args){
        args.length,     args.rows,        args.input,        args.output,
        args.input_step, args.output_step, args.input_stride, args.output_stride};
  }
  for (ptrdiff_t row = 0; row < (ptrdiff_t)args.rows; row++) {
    const uint8_t* from = (const uint8_t*)args.input + row * args.input_stride * size;
    uint8_t* to = (uint8_t*)args.output + row * args.output_stride * size;
    if (args.output_step == 1) {
      move_row(to, size, from, args.input_step * size, args.length, (size_t)size);
    } else if (args.input_step == 1) {
      move_row(to, args.output_step * size, from, size, args.length, (size_t)size);
    } else {
      move_row(to, args.output_step * size, from, args.input_step * size, args.length,
               (size_t)size);
    }
  }
}

// One copy of those loops for each size, which the transpositions share.
#define MOVE_ELEMENTS_OF(size)                                                                   \
  KILN_NOINLINE void move_elements_of_##size(const kiln_bytes_copy_elements_kernel_args* args) { \
    move_elements(*args, size);                                                                  \
  }
MOVE_ELEMENTS_OF(1)
MOVE_ELEMENTS_OF(2)
MOVE_ELEMENTS_OF(4)
MOVE_ELEMENTS_OF(8)

// One axis of a matrix that is transposed in squares. The steps are in bytes, for each element.
typedef struct {
  size_t count, side, input_step, output_step;
} square_axis;

// The lanes of a followed by b that the indices name.
#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type){__VA_ARGS__})
#endif
