/*
 * What each collective does with its data, as one table row. The buffer sizes, the expected result
 * and the one-kernel limit all follow from the row. The root is rank 0 and the op is a sum.
 */
#ifndef BENCH_COLLECTIVE_H
#define BENCH_COLLECTIVE_H

#include <stdbool.h>

typedef enum bench_collective {
    BENCH_ALLREDUCE,
    BENCH_BCAST,
    BENCH_SCATTER,
    BENCH_GATHER,
    BENCH_ALLGATHER,
    BENCH_ALLTOALL,
    BENCH_REDUCE,
    BENCH_REDUCE_SCATTER,
    BENCH_REDUCE_SCATTER_BLOCK,
    BENCH_SCAN,
    BENCH_EXSCAN,
    BENCH_REDUCE_LOCAL,
    BENCH_GATHERV,
    BENCH_SCATTERV,
    BENCH_ALLGATHERV,
    BENCH_ALLTOALLV,
    BENCH_ALLTOALLW,
    BENCH_BARRIER,
    BENCH_NEIGHBOR_ALLGATHER,
    BENCH_NEIGHBOR_ALLGATHERV,
    BENCH_NEIGHBOR_ALLTOALL,
    BENCH_NEIGHBOR_ALLTOALLV,
    BENCH_NEIGHBOR_ALLTOALLW,
    BENCH_COLLECTIVES
} bench_collective_t;

typedef enum bench_party {
    BENCH_NOBODY,
    BENCH_ROOT,
    BENCH_ALL,
    BENCH_ALL_BUT_FIRST,
    BENCH_ALL_BUT_LAST
} bench_party_t;

typedef struct bench_shape {
    const char *name;
    bench_party_t senders;
    bench_party_t receivers;
    bool scatters;     /* a sender holds one block for each receiver */
    bool gathers;      /* a receiver holds one block for each sender; otherwise, their sum */
    bool prefix;       /* the k-th receiver sums the first k senders only */
    bool accumulates;  /* the receive buffer is one more operand */
    bool neighborhood; /* a rank has blocks for its neighbors only */
} bench_shape_t;

typedef struct bench_range {
    int first;
    int count;
} bench_range_t;

extern const bench_shape_t bench_shapes[BENCH_COLLECTIVES];

bool bench_reduces(bench_collective_t collective);

bench_range_t bench_party_range(bench_party_t party, int ranks);
bool bench_party_has(bench_party_t party, int ranks, int rank);

#endif
