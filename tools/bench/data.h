/* Fills one rank's buffers before a call, and checks them after it. */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include "buffer.h"

typedef struct bench_pair {
    bench_buffer_t send, receive;
    uint32_t seed; /* of the data that it was last filled with */
} bench_pair_t;

typedef struct bench_data {
    const bench_gpu_t *gpu;
    int rank;
    bench_pair_t pair; /* the one that is filled, passed to MPI and checked */
    bench_buffer_t verdict, scratch;
    CUmodule module;
    CUfunction kernel;
    uint32_t fills; /* all ranks make them alike */
} bench_data_t;

/* Buffers that fit all the points, in the first one's kind of memory. */
bench_pair_t bench_pair_allocate(const bench_gpu_t *gpu, const bench_point_t *points, size_t count);
void bench_pair_free(const bench_gpu_t *gpu, const bench_pair_t *pair);

/* Starts with such a pair. */
void bench_data_create(const bench_gpu_t *gpu, int rank, const bench_point_t *points, size_t count,
                       bench_data_t *data);
void bench_data_destroy(bench_data_t *data);

/* Writes new data, unlike any before, to the send buffer, and poison to the receive buffer. */
void bench_data_fill(bench_data_t *data, const bench_point_t *point);

/*
 * Whether the receive buffer holds the result, with poison in its gaps and after its end. If not,
 * says where on stderr. The result is destroyed.
 */
bool bench_data_check(const bench_data_t *data, const bench_point_t *point);

/* Runs a kernel of one block on a buffer of its own and waits for it, as an application might. */
void bench_data_compute(const bench_data_t *data);

#endif
