/*
 * What the engine knows about a collective. Each collective's folder defines its own.
 */
#ifndef COLL_GPU_COLLECTIVE_H
#define COLL_GPU_COLLECTIVE_H

#include <stdbool.h>

struct coll_gpu_call;
struct coll_gpu_plan;

#define COLL_GPU_COLLECTIVES(X)                                                                    \
    X(allgather)                                                                                   \
    X(allgatherv)                                                                                  \
    X(allreduce)                                                                                   \
    X(alltoall)                                                                                    \
    X(alltoallv)                                                                                   \
    X(alltoallw)                                                                                   \
    X(barrier)                                                                                     \
    X(bcast)                                                                                       \
    X(exscan)                                                                                      \
    X(gather)                                                                                      \
    X(gatherv)                                                                                     \
    X(neighbor_allgather)                                                                          \
    X(neighbor_allgatherv)                                                                         \
    X(neighbor_alltoall)                                                                           \
    X(neighbor_alltoallv)                                                                          \
    X(neighbor_alltoallw)                                                                          \
    X(reduce)                                                                                      \
    X(reduce_local)                                                                                \
    X(reduce_scatter)                                                                              \
    X(reduce_scatter_block)                                                                        \
    X(scan)                                                                                        \
    X(scatter)                                                                                     \
    X(scatterv)

typedef enum coll_gpu_collective_id {
#define X(name) COLL_GPU_ID_##name,
    COLL_GPU_COLLECTIVES(X)
#undef X
    COLL_GPU_COLLECTIVE_COUNT
} coll_gpu_collective_id_t;

typedef enum coll_gpu_bin {
    COLL_GPU_SMALL, /* one executor for the node */
    COLL_GPU_LARGE, /* one executor for each GPU */
    COLL_GPU_BINS
} coll_gpu_bin_t;

/* Adds to the plan the moves of one executor. */
typedef void coll_gpu_algorithm_fn(struct coll_gpu_plan *plan);

typedef struct coll_gpu_collective {
    coll_gpu_collective_id_t id;
    /* Says which blocks this rank reads and writes, with coll_gpu_call_reads and _writes. */
    void (*describe)(struct coll_gpu_call *call);
    coll_gpu_algorithm_fn *algorithm[COLL_GPU_BINS]; /* none if the GPU has nothing to do */
    bool varying;      /* a rank with no bytes cannot tell that the others have none */
    bool neighborhood; /* always staged */
} coll_gpu_collective_t;

static inline const char *coll_gpu_collective_name(coll_gpu_collective_id_t id)
{
#define X(name) #name,
    static const char *const names[] = {COLL_GPU_COLLECTIVES(X)};
#undef X
    return names[id];
}

#endif
