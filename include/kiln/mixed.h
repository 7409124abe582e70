// Layers between float32 tensors that keep their weights in 16 bits, or multiply in them.
#ifndef KILN_MIXED_H
#define KILN_MIXED_H

#include <kiln/conv.h>
#include <kiln/linear.h>
#include <kiln/types.h>

// The lowest precision in which a layer may multiply. It is a permission, which Kiln uses only
// where that is faster. Sums are always float32. Later releases may add more.
//
// With KILN_PRECISION_BF16, inputs and weights are rounded to bf16, so each product may be off by
// 2^-7 of its size. Subnormal numbers may count as zero, and those from 3.39e38 on as infinite.
//
// KILN_PRECISION_BF16X3 lies between the two, and so KILN_PRECISION_BF16 allows it too. Each factor
// is split into two bf16, and a product may be off by 2^-15 of its size. Special values are kept.
typedef enum { KILN_PRECISION_F32, KILN_PRECISION_BF16, KILN_PRECISION_BF16X3 } kiln_precision;

// What goes with a layer's descriptor. If all but `size` is zero, the layer is an ordinary one.
typedef struct {
  size_t size;
  // The plan's method is "bf16" or "bf16x3" if it makes use of this. Such a layer's weights are
  // shared only with those that allow as much.
  kiln_precision precision;
  kiln_type weight_type;  // KILN_BF16 or KILN_F16 if there are `weights`, and otherwise 0
  // For a linear layer, in place of the descriptor's and in their order; copied. They stay in 16
  // bits, which costs no accuracy: the kernel widens them.
  const uint16_t* weights;
} kiln_mixed;

// As kiln_f32_conv_create() and kiln_f32_linear_create().
KILN_API kiln_status kiln_f32_conv_create_mixed(const kiln_table* table,
                                                const kiln_f32_conv_desc* desc,
                                                const kiln_mixed* mixed, kiln_f32_conv** conv);
KILN_API kiln_status kiln_f32_linear_create_mixed(const kiln_table* table,
                                                  const kiln_f32_linear_desc* desc,
                                                  const kiln_mixed* mixed, kiln_f32_linear** layer);

// A linear layer needs a workspace if, and only if, it multiplies in less than float32.
// kiln_f32_linear_run() then allocates one. This reads no tensor.
KILN_API kiln_status kiln_f32_linear_workspace_size(const kiln_f32_linear* layer,
                                                    const kiln_f32_linear_args* args,
                                                    size_t* bytes);

// As kiln_f32_linear_run(). Given a workspace, of any alignment, it allocates nothing.
KILN_API kiln_status kiln_f32_linear_run_with(const kiln_f32_linear* layer,
                                              const kiln_f32_linear_args* args, void* workspace,
                                              size_t workspace_size);

#endif  // KILN_MIXED_H
