/* Fills one rank's buffers before a call, and checks them after it. */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include "pair.h"

typedef struct bench_data {
    const bench_gpu_t *gpu;
    int rank;
    bench_pair_t pair;       /* the one that is filled, passed to MPI and checked */
    bench_buffer_t verdicts; /* one for each pass of a check */
    bench_buffer_t scratch;
    CUmodule module;
    CUfunction kernel;
    uint32_t fills; /* all ranks make them alike */
} bench_data_t;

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

/* Runs a kernel of one block on a buffer of its own and waits for it, as an application might. */
void bench_data_compute(const bench_data_t *data, const bench_point_t *point);

#endif
