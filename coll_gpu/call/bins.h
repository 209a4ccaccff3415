/*
 * Where the small bin ends by default. It is a pure rule, which the tools use too.
 */
#ifndef COLL_GPU_BINS_H
#define COLL_GPU_BINS_H

#include <stdbool.h>

#include "coll_gpu/util.h"

/* How far apart a call's ranks are. */
typedef enum coll_gpu_span {
    COLL_GPU_ONE_GPU,
    COLL_GPU_ONE_NODE,
    COLL_GPU_NODES
} coll_gpu_span_t;

/* Of all the blocks of a call: what fills one GPU, and what its link moves during a launch. */
#define COLL_GPU_SMALL_ON_GPU (UINT64_C(1) << 20)
#define COLL_GPU_SMALL_ON_NODE (UINT64_C(256) << 10)

/*
 * Across nodes even a host call first agrees on its path if it is large, which must cost little
 * beside it. With a block for each rank, they add up to 1 MiB, but stay between the last two sizes.
 * A sum is large sooner, since the stock component makes it on the CPU.
 */
#define COLL_GPU_SMALL_ACROSS_NODES (UINT64_C(256) << 10)
#define COLL_GPU_SMALL_SUM (UINT64_C(64) << 10) /* of all the blocks of a rank */
#define COLL_GPU_LONGEST_SMALL_PAIR (UINT64_C(64) << 10)
#define COLL_GPU_SHORTEST_LARGE_PAIR (UINT64_C(8) << 10)

/* The largest block of a small call. With `all_pairs` each rank has a block for each other. */
static inline uint64_t coll_gpu_default_small_max(bool all_pairs, bool sums, int ranks,
                                                  coll_gpu_span_t span)
{
    uint64_t blocks = all_pairs ? (uint64_t)ranks : 1;

    if (span == COLL_GPU_NODES && sums) {
        return coll_gpu_max(COLL_GPU_SMALL_SUM / blocks, COLL_GPU_SHORTEST_LARGE_PAIR);
    }
    if (span == COLL_GPU_NODES) {
        uint64_t pair = coll_gpu_min(COLL_GPU_MIB / blocks, COLL_GPU_LONGEST_SMALL_PAIR);
        return all_pairs ? coll_gpu_max(pair, COLL_GPU_SHORTEST_LARGE_PAIR)
                         : COLL_GPU_SMALL_ACROSS_NODES;
    }
    return (span == COLL_GPU_ONE_GPU ? COLL_GPU_SMALL_ON_GPU : COLL_GPU_SMALL_ON_NODE) /
           (blocks * (uint64_t)ranks);
}

#endif
