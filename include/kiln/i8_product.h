// The arithmetic of a convolution or a fully connected layer on int8 or uint8. It is exact, and
// gives the same bits on every ISA and for any number of threads. For output channel c:
//
//   sum = int32 bias[c] + the sum of (x - input.zero_point) * (w - weight zero point[c])
//
// Padding is input.zero_point. The type of `output` says what is stored, with each operation on
// floats rounded to float32, and s = input.scale * weight scale[c]:
//
//   KILN_I32           sum, as by ONNX's ConvInteger and MatMulInteger; no scale is read
//   KILN_F32           float(sum) * s + float bias[c]
//   KILN_I8, KILN_U8   saturate(round(float(sum) * (s / output.scale) + float bias[c] /
//                      output.scale) + output.zero_point), with ties to even, as by QLinearConv
//
// Bytes may go on through three optional steps, which give the same bytes as separate operators
// would: the clamp, then the table, then the addition of a residual.
#ifndef KILN_I8_PRODUCT_H
#define KILN_I8_PRODUCT_H

#include <kiln/quantise.h>

// The addition of a run's residual, with the arithmetic of kiln_i8_broadcast().
typedef struct {
  kiln_quantisation residual, sum;  // the output tensor holds `sum`
  const kiln_i8_clamp* clamp;       // of the sum; optional
} kiln_i8_addition;

// All that it points to is copied. A layer is refused if some input could take a sum out of int32.
typedef struct {
  size_t size;
  kiln_quantisation input;

  kiln_type weight_type;              // KILN_I8 or KILN_U8
  const float* weight_scales;         // each is finite and at least 0
  const int32_t* weight_zero_points;  // each is a value of weight_type; NULL is 0
  // Whether there is one for each output channel, and not one for all.
  bool scale_per_channel, zero_point_per_channel;

  // Both are optional, and have a value for each output channel.
  const int32_t* bias;
  const float* float_bias;  // finite; slower than `bias`, and not for an output of KILN_I32

  kiln_quantisation output;  // for KILN_I32 and KILN_F32, only its type is read
  const kiln_i8_clamp* clamp;
  const uint8_t* table;  // 256 bytes: byte b becomes table[(uint8_t)b]
  // What the table's bytes stand for. It is read only if there is an addition too.
  kiln_quantisation table_output;
  const kiln_i8_addition* addition;  // with it every run needs a residual, and without it none may
} kiln_i8_product;

#endif  // KILN_I8_PRODUCT_H
