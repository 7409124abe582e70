#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN

#include <stdbool.h>
#include <windows.h>

#include "harness/system.h"

char* kiln_map_guarded(size_t bytes) {
  char* all =
      VirtualAlloc(NULL, KILN_GUARD_BYTES + bytes + KILN_GUARD_BYTES, MEM_RESERVE, PAGE_NOACCESS);
  return all != NULL ? VirtualAlloc(all + KILN_GUARD_BYTES, bytes, MEM_COMMIT, PAGE_READWRITE)
                     : NULL;
}

void kiln_unmap_guarded(char* start, size_t bytes) {
  (void)bytes;
  VirtualFree(start - KILN_GUARD_BYTES, 0, MEM_RELEASE);
}

// There is no fork. So the work runs in a thread of its own, which ends if it crashes.
static struct {
  void (*work)(void* state);
  DWORD thread;
} running;

static DWORD WINAPI start(void* state) {
  running.thread = GetCurrentThreadId();
  running.work(state);
  return 0;
}

static LONG WINAPI end_crashed_thread(EXCEPTION_POINTERS* exception) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  const bool is_error = code >> 30 == 3;
  if (is_error && GetCurrentThreadId() == running.thread) ExitThread(code);
  return EXCEPTION_CONTINUE_SEARCH;
}

kiln_crash kiln_run_surviving(void (*work)(void* state), void* state, size_t bytes) {
  (void)bytes;
  running.work = work;
  void* handler = AddVectoredExceptionHandler(1, end_crashed_thread);
  HANDLE thread = handler != NULL ? CreateThread(NULL, 0, start, state, 0, NULL) : NULL;
  DWORD code = 0;
  if (thread != NULL) {
    WaitForSingleObject(thread, INFINITE);
    GetExitCodeThread(thread, &code);
    CloseHandle(thread);
  }
  if (handler != NULL) RemoveVectoredExceptionHandler(handler);
  if (thread == NULL) return (kiln_crash){KILN_NOT_STARTED, "no thread can be started"};
  if (code == EXCEPTION_ACCESS_VIOLATION) return (kiln_crash){KILN_STRAY_ACCESS};
  if (code == EXCEPTION_ILLEGAL_INSTRUCTION) return (kiln_crash){KILN_ILLEGAL_INSTRUCTION};
  return (kiln_crash){KILN_OTHER_CRASH, "an exception of the CPU"};
}

double kiln_seconds_now(void) {
  LARGE_INTEGER now, frequency;
  QueryPerformanceCounter(&now);
  QueryPerformanceFrequency(&frequency);
  return (double)now.QuadPart / (double)frequency.QuadPart;
}
#endif
