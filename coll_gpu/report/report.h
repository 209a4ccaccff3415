/*
 * Counts what became of each call. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_REPORT_H
#define COLL_GPU_REPORT_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/device/allocator.h"
#include "coll_gpu/reason.h"
#include "coll_gpu/settings.h"
#include "coll_gpu/util.h"

#include <stdio.h>

/* X(constant, name in the report, end of its counters' names, meaning). The GPU's come first. */
#define COLL_GPU_PATHS(X)                                                                          \
    X(ZERO_COPY, "zero-copy", "zero_copy", "that the GPU ran in place on the ranks' buffers")      \
    X(BANKED, "banked", "banked", "that the GPU ran through the component's banks")                \
    X(CONCURRENT, "concurrent", "concurrent", "that a kernel of each rank ran, through channels")  \
    X(ENQUEUED, "enqueued", "enqueued", "that were put on the stream of their communicator")       \
    X(NETWORK, "network", "network", "that the GPUs of several nodes ran together")                \
    X(STAGED, "staged", "staged", "whose device buffers were copied through host memory")          \
    X(STOCK, "stock", "stock", "whose device buffers the stock component took as they are")        \
    X(HOST, "host", "host", "on host buffers, which the GPU had no part in")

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
    coll_gpu_allocator_t allocator; /* of all the ranks, where they have told each other */
} coll_gpu_outcome_t;

/* Both are 0 unless calls are timed. */
typedef struct coll_gpu_times {
    int64_t started_at;
    int64_t arrived_at; /* when the last rank that it awaited arrived, if that was seen */
} coll_gpu_times_t;

/* Set if a report is wanted, or once a tool asks for the times. */
extern bool coll_gpu_timing;

/* Always counted. */
extern unsigned long long coll_gpu_calls_by_path[COLL_GPU_PATH_COUNT];
extern unsigned long long coll_gpu_bytes_by_path[COLL_GPU_PATH_COUNT];
extern unsigned long long coll_gpu_network_bytes;
/* Counted while calls are timed. */
extern unsigned long long coll_gpu_call_nanoseconds;
extern unsigned long long coll_gpu_waiting_nanoseconds;

static inline coll_gpu_times_t coll_gpu_start_times(void)
{
    return (coll_gpu_times_t){coll_gpu_timing ? coll_gpu_nanoseconds() : 0, 0};
}

/* `when` is 0 if it is known only that the rank is here now. */
static inline void coll_gpu_note_arrival(coll_gpu_times_t *times, int64_t when)
{
    if (times->started_at != 0) {
        times->arrived_at =
            (int64_t)coll_gpu_max(times->arrived_at, when != 0 ? when : coll_gpu_nanoseconds());
    }
}

/* A call that has just succeeded. */
static inline void coll_gpu_report_count(coll_gpu_path_t path, uint64_t bytes)
{
    coll_gpu_calls_by_path[path]++;
    coll_gpu_bytes_by_path[path] += bytes;
}

/* Follows coll_gpu_report_count, while calls are timed. `bin` is COLL_GPU_BINS for none. */
void coll_gpu_report_timed(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, uint64_t bytes,
                           coll_gpu_bin_t bin, const coll_gpu_outcome_t *outcome,
                           coll_gpu_times_t times);

/*
 * Before the engine starts. The file is "" for none, and a spawned process must not write its
 * parent's. Returns false, after saying why, if this rank could not write it.
 */
bool coll_gpu_report_begin(int world_rank, bool is_spawned, bool print_tables, const char *file);
/* A line of rank 0's tables. It is printed at once, since a job that crashes never gets to them. */
void coll_gpu_report_warn(const char *text);
/* Writes the report, and forgets it. Only the first since the beginning is written if empty. */
void coll_gpu_report_flush(void);

/* trace.c. Any thread may make a range, if a profiler listens. */
void coll_gpu_trace_start(void);
/* A blocking call's range is nested in its thread. Another's may end on any thread. */
uint64_t coll_gpu_trace_begin(const coll_gpu_call_t *call, uint64_t bytes);
void coll_gpu_trace_end(const coll_gpu_call_t *call, uint64_t range);

#endif
