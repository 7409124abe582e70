// The registry: constant rows that describe every kernel in this build.
//
// A family (f32_dwconv_chw) is a folder of templates. It declares signatures, each with one
// argument struct and one typed selector. A signature has operations (f32_dwconv_chw_3x3s1), and
// the kernels of an operation (f32_dwconv_chw_3x3s1__avx2_7x8) differ in ISA and tile alone.
#ifndef KILN_REGISTRY_H
#define KILN_REGISTRY_H

#include <kiln/base.h>
#include <kiln/types.h>

// The most keys that an operation has, and the most dimensions that a shape has.
#define KILN_MAX_DIMENSIONS 6

// The first member of each typed row (such as kiln_f32_gemm_kernel), which kiln_as_<signature>()
// recovers. The structs of this header are frozen; functions tell what else a row knows.
typedef struct {
  const char* name;
  const char* family;
  const char* signature;
  const char* operation;
  const char* isa;                 // a base level or a feature
  const char* parameters;          // as in the manifest: "rows=6 vectors=2"
  const char* limits;              // what the caller must ensure, in words
  size_t tile_rows, tile_columns;  // elements that one pass of the inner loop makes
  uint32_t default_kinds;          // bit i: the shipped choice of its ISA for kind of shape i
  void (*function)(void);          // the typed row's `run`, for tools that only need an address
} kiln_kernel;

typedef struct kiln_table_info kiln_table_info;  // see kiln/table.h

// Shapes that one kernel tends to win together, such as narrow planes.
typedef struct {
  const char* name;
  size_t sample_count;
  const size_t (*samples)[KILN_MAX_DIMENSIONS];  // typical shapes, for benchmarks and tuning
} kiln_shape_kind;

typedef struct {
  const char* name;
  const char* family;
  const char* signature;
  size_t keys[KILN_MAX_DIMENSIONS];  // the selector's leading arguments; 0 also for "any"
  size_t dimension_count;
  const char* const* dimensions;  // names of the selector's shape arguments
  size_t kind_count;
  const kiln_shape_kind* kinds;
  size_t (*kind_of)(const kiln_table_info* info, const size_t* shape);  // an index into kinds
} kiln_operation;

// Families generated together: Kiln's own, or an outside folder built by kiln_add_kernels().
typedef struct {
  const char* name;
  const kiln_operation* operations;         // ends at a NULL name
  const kiln_kernel* const* const* groups;  // NULL-terminated lists, in a NULL-terminated list
} kiln_module;

// Kiln's own kernels, whether or not this CPU can run them. kiln_table_kernel_at() also counts
// the modules that joined a table.
KILN_API size_t kiln_kernel_count(void);
KILN_API const kiln_kernel* kiln_kernel_at(size_t index);        // NULL past the end
KILN_API const kiln_kernel* kiln_kernel_find(const char* name);  // NULL if there is none

// How the kernel wants its k x n weights packed. Both sizes are 0 if it reads no packed weights.
//
//   packed[column / panel][i / k_group][column % panel][i % k_group] = weights[i][column]
KILN_API size_t kiln_kernel_panel(const kiln_kernel* kernel);
KILN_API size_t kiln_kernel_k_group(const kiln_kernel* kernel);
KILN_API kiln_type kiln_kernel_weight_type(const kiln_kernel* kernel);

// Its base level: the kernel's own ISA, or the base of that if it is a feature.
KILN_API const char* kiln_kernel_base(const kiln_kernel* kernel);

// Whether this CPU can run the kernel, whatever a table's options. One for AMX also needs the
// permission that kiln_table_request_tiles() describes.
KILN_API bool kiln_kernel_supported(const kiln_kernel* kernel);

// The base levels of this architecture, lowest first; NULL past the end. Some may be left out of a
// build. kiln_table_feature_at() lists the features.
KILN_API const char* kiln_isa_at(size_t index);

// Whether this CPU has a base level, or one of Kiln's own features.
KILN_API bool kiln_isa_supported(const char* isa);

#endif  // KILN_REGISTRY_H
