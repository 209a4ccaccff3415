/* A rank's send and receive buffers, and where in them a call's data starts. */
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include "buffer.h"

enum {
    BENCH_GUARD_BYTES = 256 /* after the result */
};

typedef struct bench_pair {
    bench_buffer_t send, receive;
    bench_buffer_t arena;               /* if it has an address, it holds both */
    size_t send_offset, receive_offset; /* in bytes */
    uint32_t seed;                      /* of the data that it was last filled with */
} bench_pair_t;

/* Buffers in the first point's kind of memory, which fit all the points of that kind. */
bench_pair_t bench_pair_allocate(const bench_gpu_t *gpu, int rank, const bench_point_t *points,
                                 size_t count);
void bench_pair_free(const bench_gpu_t *gpu, const bench_pair_t *pair);

/* Sets the offsets of a turn of the job loop. They depend only on it, the seed and the type. */
void bench_pair_shift(bench_pair_t *pair, const bench_point_t *point, uint64_t turn);

static inline char *bench_pair_input(const bench_pair_t *pair)
{
    return (char *)pair->send.pointer + pair->send_offset;
}

static inline char *bench_pair_output(const bench_pair_t *pair)
{
    return (char *)pair->receive.pointer + pair->receive_offset;
}

#endif
