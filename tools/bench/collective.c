#include "collective.h"

const bench_shape_t bench_shapes[BENCH_COLLECTIVES] = {
    [BENCH_ALLREDUCE] = {"allreduce", BENCH_ALL, .receivers = BENCH_ALL},
    [BENCH_BCAST] = {"bcast", BENCH_ROOT, .receivers = BENCH_ALL_BUT_FIRST},
    [BENCH_SCATTER] = {"scatter", BENCH_ROOT, BENCH_ALL, .scatters = true},
    [BENCH_GATHER] = {"gather", BENCH_ALL, BENCH_ROOT, .gathers = true},
    [BENCH_ALLGATHER] = {"allgather", BENCH_ALL, BENCH_ALL, .gathers = true},
    [BENCH_ALLTOALL] = {"alltoall", BENCH_ALL, BENCH_ALL, .scatters = true, .gathers = true},
    [BENCH_REDUCE] = {"reduce", BENCH_ALL, .receivers = BENCH_ROOT},
    [BENCH_REDUCE_SCATTER] = {"reduce_scatter", BENCH_ALL, BENCH_ALL, .scatters = true},
    [BENCH_REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", BENCH_ALL, BENCH_ALL, .scatters = true},
    [BENCH_SCAN] = {"scan", BENCH_ALL, BENCH_ALL, .prefix = true},
    [BENCH_EXSCAN] = {"exscan", BENCH_ALL_BUT_LAST, BENCH_ALL_BUT_FIRST, .prefix = true},
    [BENCH_REDUCE_LOCAL] = {"reduce_local", BENCH_ROOT, BENCH_ROOT, .accumulates = true},
    [BENCH_GATHERV] = {"gatherv", BENCH_ALL, BENCH_ROOT, .gathers = true},
    [BENCH_SCATTERV] = {"scatterv", BENCH_ROOT, BENCH_ALL, .scatters = true},
    [BENCH_ALLGATHERV] = {"allgatherv", BENCH_ALL, BENCH_ALL, .gathers = true},
    [BENCH_ALLTOALLV] = {"alltoallv", BENCH_ALL, BENCH_ALL, .scatters = true, .gathers = true},
    [BENCH_ALLTOALLW] = {"alltoallw", BENCH_ALL, BENCH_ALL, .scatters = true, .gathers = true},
    [BENCH_BARRIER] = {"barrier", BENCH_NOBODY, .receivers = BENCH_NOBODY},
    [BENCH_NEIGHBOR_ALLGATHER] = {"neighbor_allgather", BENCH_ALL, BENCH_ALL, .gathers = true,
                                  .neighborhood = true},
    [BENCH_NEIGHBOR_ALLGATHERV] = {"neighbor_allgatherv", BENCH_ALL, BENCH_ALL, .gathers = true,
                                   .neighborhood = true},
    [BENCH_NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", BENCH_ALL, BENCH_ALL, .scatters = true,
                                 .gathers = true, .neighborhood = true},
    [BENCH_NEIGHBOR_ALLTOALLV] = {"neighbor_alltoallv", BENCH_ALL, BENCH_ALL, .scatters = true,
                                  .gathers = true, .neighborhood = true},
    [BENCH_NEIGHBOR_ALLTOALLW] = {"neighbor_alltoallw", BENCH_ALL, BENCH_ALL, .scatters = true,
                                  .gathers = true, .neighborhood = true},
};

bool bench_reduces(bench_collective_t collective)
{
    const bench_shape_t *shape = &bench_shapes[collective];
    bool several_senders = shape->senders != BENCH_NOBODY && shape->senders != BENCH_ROOT;
    return shape->accumulates || (several_senders && !shape->gathers);
}

bench_range_t bench_party_range(bench_party_t party, int ranks)
{
    const bench_range_t ranges[] = {
        [BENCH_NOBODY] = {0, 0},
        [BENCH_ROOT] = {0, 1},
        [BENCH_ALL] = {0, ranks},
        [BENCH_ALL_BUT_FIRST] = {1, ranks - 1},
        [BENCH_ALL_BUT_LAST] = {0, ranks - 1},
    };
    return ranges[party];
}

bool bench_party_has(bench_party_t party, int ranks, int rank)
{
    bench_range_t range = bench_party_range(party, ranks);
    return rank >= range.first && rank < range.first + range.count;
}
