/*
 * Fills one rank's buffers before a call, and checks them after it. Filling and computing wait for
 * their kernels, except in a stream-ordered loop.
 */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include "pair.h"

enum {
    BENCH_MAX_CHECKS = 3 /* in flight */
};

typedef struct bench_data {
    const bench_gpu_t *gpu;
    int rank;
    bench_pair_t pair;       /* the one that is filled, passed to MPI and checked */
    bench_buffer_t verdicts; /* one for each pass of each check */
    bench_buffer_t scratch;
    CUmodule module;
    CUfunction kernel;
    uint32_t fills; /* all ranks make them alike */
} bench_data_t;

typedef struct bench_check {
    bench_data_t data; /* as it was at the start */
    uint64_t *verdicts;
} bench_check_t;

/* Starts with the pair that bench_pair_allocate gives for the points. */
void bench_data_create(const bench_gpu_t *gpu, int rank, const bench_point_t *points, size_t count,
                       bench_data_t *data);
void bench_data_destroy(bench_data_t *data);

/* Writes new data, unlike any before, to the send buffer, and poison to the receive buffer. */
void bench_data_fill(bench_data_t *data, const bench_point_t *point);

/*
 * Whether the receive buffer holds the result, with poison before it, in its gaps and after its
 * end. If not, says where on stderr. The result is destroyed.
 */
bool bench_data_check(const bench_data_t *data, const bench_point_t *point);

/* The same in two halves, of which only the second waits. Checks in flight differ in `index`. */
bench_check_t bench_data_start_check(const bench_data_t *data, const bench_point_t *point,
                                     int index);
bool bench_data_finish_check(const bench_check_t *check, const bench_point_t *point);

/* Runs a kernel of one block on a buffer of its own, as an application might. */
void bench_data_compute(const bench_data_t *data, const bench_point_t *point);

#endif
