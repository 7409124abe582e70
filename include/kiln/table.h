// The dispatch table: one kernel for each operation and kind of shape.
//
// A pin beats a profile, which beats the shipped ranks, all among the ISAs that the table admits. A
// table is immutable and safe to share. Query it through the typed selectors of kiln/kernels.h.
#ifndef KILN_TABLE_H
#define KILN_TABLE_H

#include <kiln/registry.h>

// A table made from these reads no environment variable; the default table reads KILN_MAX_ISA,
// KILN_DISABLE, KILN_PROFILE and KILN_PIN, once. An empty string is the same as NULL.
typedef struct {
  size_t size;
  const char* max_isa;                // the highest base level to use, with its features
  const char* disable;                // features not to use, separated by commas
  const char* profile;                // path of a file that `kiln tune` wrote
  const char* pins;                   // kernel names, separated by commas
  const kiln_module* const* modules;  // outside kernels; NULL-terminated
} kiln_table_config;

// `config` may be NULL. Operators keep no reference to the table that they were created with.
KILN_API kiln_status kiln_table_create_from(const kiln_table_config* config, kiln_table** table);

// The same without `disable`. This struct is frozen. If it names modules, kiln_table_choice_at()
// and kiln_table_kernel_at() leave out the operations that Kiln gained after its first release.
typedef struct {
  const char* max_isa;
  const char* profile;
  const char* pins;
  const kiln_module* const* modules;
} kiln_table_options;

KILN_API kiln_status kiln_table_create(const kiln_table_options* options, kiln_table** table);
KILN_API void kiln_table_destroy(kiln_table* table);

// The table that NULL stands for; never destroy it. If the environment is wrong this fails, as
// does every operator given NULL, and selectors given NULL return NULL.
KILN_API kiln_status kiln_table_default(const kiln_table** table);

// Replaces NULL by the default table, as an operator's first step.
static inline kiln_status kiln_resolve_table(const kiln_table** table) {
  return *table != NULL ? KILN_OK : kiln_table_default(table);
}

typedef struct {
  const char* name;
  size_t l1_bytes, l2_bytes, l3_bytes;  // data caches that one core sees; l3_bytes may be 0
  bool detected;                        // false if the sizes are guesses
} kiln_cpu;

// What the planner of convolutions knows about the machine, in cycles: the time in which a GEMM
// does two vector multiply-adds. It is shipped for each kind of CPU, and `kiln tune` measures it.
typedef struct {
  double far_line;     // to stream 64 bytes from the last cache
  double memory_line;  // and from memory
  double transform;    // for each vector that Winograd's 8x8 input transform makes
  double transpose;    // for each float
  double call;         // of a GEMM kernel that has next to nothing to do
  double clock;        // a cycle of the core itself: 0.5 if it does 16 lanes as twice 8, or else 1
} kiln_costs;

struct kiln_table_info {
  kiln_cpu cpu;
  const char* isa;      // the highest base level in use; features never change it
  size_t lanes;         // floats in one of its vectors
  const char* profile;  // what became of the profile, in words; NULL if none was given
  const char* cpu_id;   // tells CPUs of one name apart, as "AuthenticAMD-25-1-1"; NULL if unknown
  const kiln_costs* costs;
};

typedef struct {
  const kiln_operation* operation;
  size_t kind;                // index into operation->kinds
  const kiln_kernel* kernel;  // NULL if the family was left out of the build
  const char* reason;         // "pin", "profile", "rank" or "not built"
} kiln_choice;

// One of Kiln's features, or of a module that joined the table.
typedef struct {
  const char* name;
  const char* base;
  bool found;            // on this CPU
  const char* obstacle;  // why the table does not use it, in words; NULL if it does
} kiln_feature_state;

// A line of the profile that is meant for this CPU, but names what this table lacks.
typedef struct {
  size_t line;  // counted from 1
  const char* reason;
} kiln_set_aside_line;

// What these return lives as long as the table. Each returns NULL past the end.
KILN_API const kiln_table_info* kiln_table_describe(const kiln_table* table);
KILN_API const kiln_choice* kiln_table_choice_at(const kiln_table* table, size_t index);
KILN_API const kiln_kernel* kiln_table_kernel_at(const kiln_table* table, size_t index);
KILN_API const kiln_feature_state* kiln_table_feature_at(const kiln_table* table, size_t index);
KILN_API const kiln_set_aside_line* kiln_table_set_aside_at(const kiln_table* table, size_t index);
KILN_API const kiln_operation* kiln_table_find_operation(const kiln_table* table, const char* name);

// Whether the table may run the kernel: this CPU has its ISA, the ceiling admits that, and it is
// not turned off. Comparing the kernel's `isa` with the table's instead would miss every feature.
KILN_API bool kiln_table_allows(const kiln_table* table, const kiln_kernel* kernel);

// Why it may not, in words; NULL if it may.
KILN_API const char* kiln_table_obstacle(const kiln_table* table, const kiln_kernel* kernel);

// AMX kernels need a permission of the operating system, which changes the whole process: on Linux,
// small alternate signal stacks fail from then on. Kiln asks for it as it first hands out such a
// kernel, which only a pin or a profile chooses, and hands out a vector kernel if it is refused.
// Until then no table allows one.
//
// This asks now, for a program that takes kernels from the registry, unless the table has no use
// for AMX. True if the table then allows its kernels. Otherwise kiln_table_feature_at() says why
// not.
KILN_API bool kiln_table_request_tiles(const kiln_table* table);

// What a profile says about one convolution.
typedef struct {
  size_t winograd_tile;       // 0 for a direct convolution
  size_t block;               // 0 leaves it to the planner
  const kiln_kernel* kernel;  // the one that multiplies; NULL leaves it to the selector
} kiln_layer_tuning;

// `layer` is the text that KILN_LOG prints between "kiln: " and " ->". NULL if it was not tuned.
KILN_API const kiln_layer_tuning* kiln_table_find_layer(const kiln_table* table, const char* layer);

// What the typed selectors are made of: the kernel of module->operations[operation] for a shape.
// Returns NULL, and says why in kiln_last_error(), if there is none.
KILN_API const kiln_kernel* kiln_table_select(const kiln_table* table, const kiln_module* module,
                                              size_t operation, const size_t* shape);

#endif  // KILN_TABLE_H
