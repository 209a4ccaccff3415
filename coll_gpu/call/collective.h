/*
 * What the engine knows about a collective. Each collective's folder defines its own.
 */
#ifndef COLL_GPU_COLLECTIVE_H
#define COLL_GPU_COLLECTIVE_H

#include "coll_gpu/kernels/policy.h"

#include <stdbool.h>
#include <stddef.h>

struct coll_gpu_call;
struct coll_gpu_network_schedule;
struct coll_gpu_plan;

/*
 * X(name, family): each collective, and the one whose list of arguments it has. LOCAL is the same,
 * for the one that has only a blocking form and no communicator.
 */
#define COLL_GPU_COLLECTIVES(X, LOCAL)                                                             \
    X(allgather, alltoall)                                                                         \
    X(allgatherv, allgatherv)                                                                      \
    X(allreduce, allreduce)                                                                        \
    X(alltoall, alltoall)                                                                          \
    X(alltoallv, alltoallv)                                                                        \
    X(alltoallw, alltoallw)                                                                        \
    X(barrier, barrier)                                                                            \
    X(bcast, bcast)                                                                                \
    X(exscan, allreduce)                                                                           \
    X(gather, gather)                                                                              \
    X(gatherv, gatherv)                                                                            \
    X(neighbor_allgather, alltoall)                                                                \
    X(neighbor_allgatherv, allgatherv)                                                             \
    X(neighbor_alltoall, alltoall)                                                                 \
    X(neighbor_alltoallv, alltoallv)                                                               \
    X(neighbor_alltoallw, neighbor_alltoallw)                                                      \
    X(reduce, reduce)                                                                              \
    LOCAL(reduce_local, allreduce)                                                                 \
    X(reduce_scatter, reduce_scatter)                                                              \
    X(reduce_scatter_block, allreduce)                                                             \
    X(scan, allreduce)                                                                             \
    X(scatter, gather)                                                                             \
    X(scatterv, scatterv)

typedef enum coll_gpu_collective_id {
#define X(name, family) COLL_GPU_ID_##name,
    COLL_GPU_COLLECTIVES(X, X)
#undef X
    COLL_GPU_COLLECTIVE_COUNT
} coll_gpu_collective_id_t;

/* How the ranks go about an algorithm's plan. */
typedef enum coll_gpu_schedule {
    COLL_GPU_TOGETHER, /* all exchange descriptors, and then the executors run it */
    COLL_GPU_FRUGAL,   /* the same, through the least staging memory */
    COLL_GPU_PAIRWISE, /* each receiver deals with the root alone, when it arrives */
    COLL_GPU_ON_HOST,  /* all exchange descriptors, and their CPUs run it in the host banks */
    COLL_GPU_STAGED    /* there is none: the whole call is staged */
} coll_gpu_schedule_t;

typedef struct coll_gpu_algorithm {
    const char *name;
    coll_gpu_bin_t bin;
    coll_gpu_schedule_t schedule;
    void (*plan)(struct coll_gpu_plan *plan); /* adds the moves of one executor */
    int stages; /* of its plan where it combines within each GPU first; or 0 if it never does */
} coll_gpu_algorithm_t;

/* The table of a collective whose two algorithms differ only in who executes the moves. */
/* clang-format off */
#define COLL_GPU_SMALL_AND_LARGE(plan, stages) \
    {{"small", COLL_GPU_SMALL, COLL_GPU_TOGETHER, plan, 0}, \
     {"large", COLL_GPU_LARGE, COLL_GPU_TOGETHER, plan, stages}, \
     {0}}
/* clang-format on */

/* Of a call's blocks. */
typedef enum coll_gpu_sizes {
    COLL_GPU_EVEN,
    COLL_GPU_UNEVEN, /* but every rank knows them all */
    COLL_GPU_VARYING /* a rank with no bytes cannot tell that the others have none */
} coll_gpu_sizes_t;

typedef struct coll_gpu_collective {
    coll_gpu_collective_id_t id;
    /* Says which blocks this rank reads and writes, with coll_gpu_call_reads and _writes. */
    void (*describe)(struct coll_gpu_call *call);
    /* Ends with a row of zeros. The first row of each bin is its default. NULL if it has none. */
    const coll_gpu_algorithm_t *algorithms;
    const struct coll_gpu_network_schedule *network; /* NULL if it is staged across nodes */
    coll_gpu_sizes_t sizes;
    bool all_pairs;     /* each rank has a block for each other, or from each other */
    bool sums_in_banks; /* in a plan by GPU, each shared GPU's sum waits in its leader's bank */
    bool scans;         /* no rank's data goes to a lower rank */
    bool neighborhood;  /* it goes along the edges of a topology, and has a team of its own */
} coll_gpu_collective_t;

#define X(name, family) extern const coll_gpu_collective_t coll_gpu_##name;
COLL_GPU_COLLECTIVES(X, X)
#undef X

/* For a collective's folder. The fields after these two follow by name. */
#define COLL_GPU_DEFINE(name, describer, table, ...)                                               \
    const coll_gpu_collective_t coll_gpu_##name = {                                                \
        .id = COLL_GPU_ID_##name, .describe = (describer), .algorithms = (table), __VA_ARGS__}

static inline const char *coll_gpu_collective_name(coll_gpu_collective_id_t id)
{
#define X(name, family) #name,
    static const char *const names[] = {COLL_GPU_COLLECTIVES(X, X)};
#undef X
    return names[id];
}

#endif
