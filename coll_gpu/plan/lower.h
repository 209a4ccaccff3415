/*
 * Lowering turns an algorithm's plan into the plan of one round, for one executor: a window of each
 * block, its own slice of that, and a bank in place of each block that peers cannot reach. These
 * are pure rewrites.
 *
 * A bank is cut into equal windows: one for each banked source block, then for each banked target.
 * If copies overlap the rounds, each of those has a second window, and rounds use the two in turn.
 * In a plan by GPU the windows are for the sums of the source blocks.
 */
#ifndef COLL_GPU_LOWER_H
#define COLL_GPU_LOWER_H

#include "coll_gpu/plan/plan.h"

typedef struct coll_gpu_rounds {
    uint64_t count;  /* each is a window of every block */
    uint64_t stages; /* if the plan is by GPU: a window takes a round for each of these */
    uint64_t window; /* bytes */
    uint64_t unit;   /* of which windows and slices are multiples */
    bool overlap;
    int partitions;
    int rank;       /* the executor's own */
    int kept_block; /* a source block of its own that needs no bank; or -1 */
    /* By rank: the blocks of each side that go through its bank. NULL if none do. */
    uint8_t (*banked)[COLL_GPU_SIDES];
} coll_gpu_rounds_t;

/* Whether the executor finds a block in place, on its side, or in COLL_GPU_STAGING. */
static inline int coll_gpu_lower_space(const coll_gpu_rounds_t *rounds, coll_gpu_ref_t ref)
{
    bool banked = rounds->banked != NULL && rounds->banked[ref.rank][ref.side] > 0 &&
                  !(ref.rank == rounds->rank && ref.side == COLL_GPU_SOURCE &&
                    ref.block == rounds->kept_block);

    return banked ? COLL_GPU_STAGING : ref.side;
}

/* Whether there is nothing to rewrite, so that the algorithm's plan is that of the only round. */
static inline bool coll_gpu_lower_is_needless(const coll_gpu_rounds_t *rounds)
{
    return rounds->banked == NULL && rounds->partitions == 1 && rounds->count == 1;
}

/* These add moves of stage 0 to `lowered`. */
void coll_gpu_lower_round(const coll_gpu_plan_t *plan, const coll_gpu_rounds_t *rounds,
                          uint64_t round, coll_gpu_plan_t *lowered);
/* The executor's own sources into its bank, or its targets out of it. `plan` gives the layouts. */
void coll_gpu_lower_bank_copies(const coll_gpu_plan_t *plan, const coll_gpu_rounds_t *rounds,
                                int side, uint64_t round, coll_gpu_plan_t *lowered);

#endif
