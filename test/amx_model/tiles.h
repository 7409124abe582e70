// AMX's tile instructions in plain C, after Intel's manual. Each thread has its own tiles. Where
// the hardware faults, the model says why and ends the process by the same signal.
#ifndef KILN_TEST_AMX_MODEL_TILES_H
#define KILN_TEST_AMX_MODEL_TILES_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void model_load_config(const void* given);
void model_store_config(void* to);
void model_release(void);
void model_zero(int tile);
void model_load(int tile, const void* first, size_t stride);
void model_store(int tile, void* first, size_t stride);
void model_dot_bytes(int c, int a, int b, bool a_is_signed, bool b_is_signed);
void model_dot_bf16(int c, int a, int b);

// Whether the process has been given the permission: see permission.c.
bool model_is_permitted(void);

#ifdef __cplusplus
}
#endif

#endif  // KILN_TEST_AMX_MODEL_TILES_H
