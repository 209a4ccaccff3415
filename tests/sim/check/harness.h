/*
 * What the simulator's own tests share. A test program defines `cases`, and the harness runs each
 * in a fresh process, before cuInit, so that a case can choose the simulator's settings.
 */
#ifndef SIM_CHECK_HARNESS_H
#define SIM_CHECK_HARNESS_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define MIB ((size_t)1 << 20)

typedef struct test_case {
    const char *name;
    void (*run)(void);
} test_case_t;

#define NAMED(function) #function, function

extern const test_case_t cases[]; /* ends with an empty one */

void check_true(bool holds, const char *text, const char *file, int line);
void check_result(CUresult got, CUresult wanted, const char *text, const char *file, int line);

#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
#define GIVES(call, result) check_result(call, result, #call, __FILE__, __LINE__)
#define OK(call) check_result(call, CUDA_SUCCESS, #call, __FILE__, __LINE__)

/* Starts CUDA, and makes the device's primary context current. */
CUcontext start(CUdevice device);
/* Call before start: queued work then runs only when something waits for it. */
void defer_forever(void);

CUdeviceptr allocate(size_t size);
uint32_t *pinned_word(void);
CUstream new_stream(unsigned flags);
size_t free_bytes(void);
unsigned long long buffer_id(CUdeviceptr address);
uint32_t read_word(CUdeviceptr address);
/* Reads without waiting for any other stream. */
uint32_t peek_word(CUdeviceptr address);
/* Waits for the word to take the value, with no driver call. */
void await_word(const uint32_t *word, uint32_t value);
bool cpu_faults(CUdeviceptr address);
/* Two mappings of 2 MiB side by side, at the start of a reservation of 6 MiB, on device 0. */
CUdeviceptr map_two_pieces(void);
void grant_access(CUdeviceptr base, size_t size);

static inline void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

pid_t spawn(void (*run)(void));
bool succeeds(pid_t child);

#endif
