// All that the plug-in asks of the operating system beyond standard C. Each system has one file.
#ifndef KILN_ORT_SUPPORT_SYSTEM_H
#define KILN_ORT_SUPPORT_SYSTEM_H

#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
typedef void* mutex;  // an SRWLOCK, without the many names of windows.h
#else
#include <pthread.h>
typedef pthread_mutex_t mutex;
#endif

void mutex_start(mutex* lock);
void mutex_lock(mutex* lock);
void mutex_unlock(mutex* lock);

// It starts on a cache line. NULL if memory runs out.
void* allocate_aligned(size_t bytes);
void deallocate(void* memory);

// On a clock that only goes forward.
uint64_t nanoseconds_now(void);

// The path is in UTF-8, as ONNX Runtime's options are. Child processes do not inherit the file.
FILE* open_to_append(const char* path);

#endif  // KILN_ORT_SUPPORT_SYSTEM_H
