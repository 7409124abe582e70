// The command line that the first release built for an outside module has that release's harnesses
// linked in, and aborts at any kernel that they do not know. So it is shown only those.
#include "dispatch/first_release.h"

#include "dispatch/table.h"
#include "support/memory.h"

// Without "f32_", and each between blanks.
static const char released[] =
    " clamp leaky_relu hardswish sigmoid silu tanh gelu softmax softmax_columns add add_broadcast"
    " subtract subtract_broadcast multiply multiply_broadcast minimum minimum_broadcast maximum"
    " maximum_broadcast dwconv_chw_3x3s1 dwconv_chw_3x3s2 dwconv_chw_5x5s1 dwconv_chw_5x5s2"
    " dwconv_hwc_3s1 dwconv_hwc_3s2 dwconv_hwc_5s1 dwconv_hwc_5s2 dwconv_hwc_7s1 dwconv_hwc_any"
    " gemm igemm gemm_chw image_u8x1_c1 image_u8x1_c3_nchw image_u8x1_c3_nhwc image_u8x3_c3_nchw"
    " image_u8x3_c3_nhwc image_u8x4_c3_nchw image_u8x4_c3_nhwc pack max_pool_s1 max_pool_s2"
    " max_pool average_pool_s1 average_pool_s2 average_pool mean resize_row_u8x1 resize_row_u8x3"
    " resize_row_u8x4 resize_row_yuv resize_blend_c1 resize_blend_c3_nchw resize_blend_c3_nhwc"
    " scale_nchw scale_nhwc transpose winograd_input_4x4 winograd_input_6x6 winograd_input_7x7"
    " winograd_input_8x8 winograd_input_any winograd_output_m2r3 winograd_output_m3r2"
    " winograd_output_m2r5 winograd_output_m3r4 winograd_output_m4r3 winograd_output_m5r2"
    " winograd_output_m5r3 winograd_output_m2r7 winograd_output_m3r6 winograd_output_m4r5"
    " winograd_output_m5r4 winograd_output_m6r3 winograd_output_m7r2 winograd_output_any"
    " winograd_weights ";

static bool is_released(const char* operation) {
  if (strncmp(operation, "f32_", 4) != 0) return false;
  const char* name = operation + 4;
  for (const char* at = released; (at = strstr(at, name)) != NULL; at++) {
    if (at[-1] == ' ' && at[strlen(name)] == ' ') return true;
  }
  return false;
}

kiln_status kiln_table_list_as_first_release(kiln_table* table) {
  table->listed_choices = kiln_allocate(table->choice_count * sizeof(kiln_choice*), "the table");
  if (table->listed_choices == NULL) return KILN_OUT_OF_MEMORY;
  size_t count = 0;
  for (size_t i = 0; i < table->operation_count; i++) {
    const kiln_choice* first = table->operations[i];
    if (i < table->modules[0].operation_count && !is_released(first->operation->name)) continue;
    for (size_t kind = 0; kind < first->operation->kind_count; kind++) {
      table->listed_choices[count++] = first + kind;
    }
  }
  table->choice_count = count;

  const size_t own = kiln_kernel_count();
  count = 0;
  for (size_t i = 0; i < table->kernel_count; i++) {
    const kiln_kernel* kernel = table->kernels[i];
    if (i >= own || is_released(kernel->operation)) table->kernels[count++] = kernel;
  }
  table->kernel_count = count;
  return KILN_OK;
}
