/*
 * Counts what became of each call. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_REPORT_H
#define COLL_GPU_REPORT_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/reason.h"
#include "coll_gpu/settings.h"

#include <stdio.h>

/* X(constant, name in the report, name of the counter, meaning) */
#define COLL_GPU_PATHS(X)                                                                          \
    X(ZERO_COPY, "zero-copy", "calls_zero_copy",                                                   \
      "that the GPU ran in place on the ranks' buffers")                                           \
    X(BANKED, "banked", "calls_banked", "that the GPU ran through the component's banks")          \
    X(NETWORK, "network", "calls_network", "that the GPUs of several nodes ran together")          \
    X(STAGED, "staged", "calls_staged", "whose device buffers were copied through host memory")    \
    X(HOST, "host", "calls_host", "on host buffers, which the GPU had no part in")                 \
    X(SHARED_MEMORY, "shared-memory", "calls_shared_memory", "that only met in shared memory")

typedef enum coll_gpu_path {
#define X(constant, name, counter, meaning) COLL_GPU_PATH_##constant,
    COLL_GPU_PATHS(X)
#undef X
    COLL_GPU_PATH_COUNT
} coll_gpu_path_t;

typedef struct coll_gpu_outcome {
    coll_gpu_path_t path;
    const char *algorithm;    /* NULL for the stock component's */
    coll_gpu_policy_t policy; /* if the GPU ran it */
    coll_gpu_reason_t reason;
} coll_gpu_outcome_t;

extern bool coll_gpu_report_wanted;

/* Always counted, whether or not a report was asked for. */
extern unsigned long long coll_gpu_calls_by_path[COLL_GPU_PATH_COUNT];
extern unsigned long long coll_gpu_network_bytes;

void coll_gpu_report_add(const coll_gpu_call_t *call, uint64_t bytes, coll_gpu_outcome_t outcome);

/* Prints the report, if there is one to print, and forgets it. */
void coll_gpu_report_flush(FILE *stream, int world_rank);

#endif
