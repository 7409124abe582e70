// Types that every part of Kiln shares.
//
// In every struct that you fill in, zero or NULL is the default of an optional field, so start from
// a zeroed one. Sizes and strides count elements (bytes for images).
//
// A struct whose first field is `size` may gain fields in later releases: set that to its sizeof.
// A newer library gives the fields that you do not know their defaults, and an older one refuses
// those that it does not know unless they are zero. Every other struct that you fill in is frozen.
#ifndef KILN_BASE_H
#define KILN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The release of these headers. kiln_version() gives that of the library.
#define KILN_VERSION_MAJOR 0
#define KILN_VERSION_MINOR 1
#define KILN_VERSION_PATCH 0

// On Windows, KILN_EXPORTS is defined while a DLL is built, and KILN_DLL by those that use Kiln's.
#if !defined(_WIN32)
#define KILN_VISIBLE __attribute__((visibility("default")))
#elif defined(KILN_EXPORTS)
#define KILN_VISIBLE __declspec(dllexport)
#else
#define KILN_VISIBLE
#endif

#if defined(_WIN32) && defined(KILN_DLL) && !defined(KILN_EXPORTS)
#define KILN_IMPORTED __declspec(dllimport)  // data needs it, but functions do not
#else
#define KILN_IMPORTED
#endif

#ifdef __cplusplus
#define KILN_API extern "C" KILN_VISIBLE
#else
#define KILN_API extern KILN_VISIBLE
#endif

typedef enum {
  KILN_OK,
  KILN_INVALID_ARGUMENT,
  KILN_UNSUPPORTED,  // well formed, but this CPU, build or algorithm cannot do it
  KILN_OUT_OF_MEMORY,
  KILN_IO_ERROR
} kiln_status;

// Why this thread's latest call failed: the field, its value and the rule. Never NULL. Read it
// before the next call, which may replace it even if that call succeeds.
KILN_API const char* kiln_last_error(void);

// The library's version, as "major.minor.patch".
KILN_API const char* kiln_version(void);

typedef enum { KILN_NHWC, KILN_NCHW } kiln_layout;

// A fused activation: ReLU is {0, INFINITY}, ReLU6 is {0, 6}. NaN passes through.
typedef struct {
  float min, max;
} kiln_clamp;

// The caller's threads; Kiln starts none. `run` calls task(context, i) for every i below `tasks`,
// in any order or serially, and returns once all have finished. `tasks` never exceeds `count`.
// kiln/pthreadpool.h and kiln/openmp.h hold adapters. NULL, or a count of 0 or 1, is serial.
typedef struct {
  size_t count;
  void* pool;
  void (*run)(void* pool, void (*task)(void* context, size_t index), void* context, size_t tasks);
} kiln_threads;

// The dispatch table: see kiln/table.h. Wherever one is taken, NULL means the default table.
typedef struct kiln_table kiln_table;

#endif  // KILN_BASE_H
