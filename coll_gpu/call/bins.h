/*
 * Where the small bin ends by default. It is a pure rule, which the tools use too.
 */
#ifndef COLL_GPU_BINS_H
#define COLL_GPU_BINS_H

#include <stdbool.h>
#include <stdint.h>

/* How far apart a call's ranks are. */
typedef enum coll_gpu_span {
    COLL_GPU_ONE_GPU,
    COLL_GPU_ONE_NODE,
    COLL_GPU_NODES
} coll_gpu_span_t;

/* Of all the blocks of a call: what fills one GPU, and what its link moves during a launch. */
#define COLL_GPU_SMALL_ON_GPU (UINT64_C(1) << 20)
#define COLL_GPU_SMALL_ON_NODE (UINT64_C(256) << 10)

/* The same where the CPUs reduce. Stock code is as quick only while its messages are eager. */
#define COLL_GPU_SMALL_ON_CPU (UINT64_C(16) << 10)

/* Of one rank's blocks. But our pipeline has no use for very short blocks, however many. */
#define COLL_GPU_SMALL_ACROSS_NODES (UINT64_C(256) << 10)
#define COLL_GPU_SHORT_MESSAGE UINT64_C(2048)

/* The largest block of a small call. With `all_pairs` each rank has a block for each other. */
static inline uint64_t coll_gpu_default_small_max(bool all_pairs, int ranks, coll_gpu_span_t span)
{
    uint64_t blocks = all_pairs ? (uint64_t)ranks : 1;

    if (span == COLL_GPU_NODES) {
        uint64_t bytes = COLL_GPU_SMALL_ACROSS_NODES / blocks;
        return bytes > COLL_GPU_SHORT_MESSAGE ? bytes : COLL_GPU_SHORT_MESSAGE;
    }
    return (span == COLL_GPU_ONE_GPU ? COLL_GPU_SMALL_ON_GPU : COLL_GPU_SMALL_ON_NODE) /
           (blocks * (uint64_t)ranks);
}

#endif
