/*
 * The three independent choices of how a launch moves its data. Shared by host and device code.
 */
#ifndef COLL_GPU_POLICY_H
#define COLL_GPU_POLICY_H

#include <stdint.h>

/* X(constant, name): how a block brings a tile into shared memory. */
#define COLL_GPU_SHARED_STRATEGIES(X)                                                              \
    X(DUMMY, dummy)                                                                                \
    X(COALESCED, coalesced)                                                                        \
    X(SINGLE_DUPLICATED_ALL, single_duplicated_all)                                                \
    X(SINGLE_ELECTED, single_elected)                                                              \
    X(SINGLE_ELECTED_COOPERATIVE, single_elected_cooperative)                                      \
    X(SPLIT_PLANE_DUPLICATED_UNIT, split_plane_duplicated_unit)                                    \
    X(SPLIT_PLANE_ELECTED_UNIT, split_plane_elected_unit)                                          \
    X(SPLIT_DUPLICATED_ALL, split_duplicated_all)                                                  \
    X(SPLIT_LARGE_UNIT_WITH_IDLE, split_large_unit_with_idle)                                      \
    X(SPLIT_SMALL_UNIT_COALESCED_LOOP, split_small_unit_coalesced_loop)                            \
    X(SPLIT_MEDIUM_UNIT_COALESCED_ONCE, split_medium_unit_coalesced_once)

#define COLL_GPU_STRATEGIES(X) X(DIRECT, direct) X(ENGINE, engine) COLL_GPU_SHARED_STRATEGIES(X)

/* X(constant, name): which tiles a block takes. */
#define COLL_GPU_GRID_MAPPINGS(X) X(STRIP_MINE, strip_mine) X(RAKE, rake) X(DYNAMIC, dynamic)

#define X(constant, name) COLL_GPU_##constant,
typedef enum coll_gpu_strategy {
    COLL_GPU_STRATEGIES(X) COLL_GPU_NO_STRATEGY
} coll_gpu_strategy_t;

typedef enum coll_gpu_grid_mapping {
    COLL_GPU_GRID_MAPPINGS(X) COLL_GPU_NO_GRID_MAPPING
} coll_gpu_grid_mapping_t;
#undef X

typedef enum coll_gpu_bin {
    COLL_GPU_SMALL, /* one executor for the node */
    COLL_GPU_LARGE, /* one executor for each GPU */
    COLL_GPU_BINS
} coll_gpu_bin_t;

typedef struct coll_gpu_policy {
    uint8_t strategy;
    uint8_t mapping;
    uint8_t coalesce; /* moves that adjoin in both source and target merge into one */
} coll_gpu_policy_t;

#endif
