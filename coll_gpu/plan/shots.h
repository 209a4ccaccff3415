/*
 * Lowers a whole plan to one rank's moves between its own buffers and the channels of channel.h. It
 * is a pure rewrite, and all ranks arrive at the same places in the channels.
 *
 * A move takes one shot: its sources go to the channels, and each target is made from them. A
 * sliced move takes two: each rank makes a slice of the result, and that goes to the channels in
 * turn. Data goes once to each GPU that needs it, so only writes cross a link.
 */
#ifndef COLL_GPU_SHOTS_H
#define COLL_GPU_SHOTS_H

#include "coll_gpu/plan/channel.h"
#include "coll_gpu/plan/plan.h"

/* The ranks that have a kernel, and how far they are in the plan. */
typedef struct coll_gpu_group {
    int rank; /* whose moves are wanted */
    int count;
    int member[COLL_GPU_CHANNEL_RANKS];
    int gpus;
    int blocks; /* the most rows */

    /* For enqueued calls, whose ranks know only their own sizes. */
    bool takes_packets;
    bool varying;     /* so no size may shape the windows */
    uint64_t longest; /* if not 0, it shapes them in place of any shorter move */
    size_t next_move;
} coll_gpu_group_t;

/*
 * Takes the moves of the next round: up to a fence, and as many as fit every rank's batch. Makes
 * their stages the `lowered` plan, and sets all of `shots` but for what the encoder does.
 */
void coll_gpu_lower_shots(const coll_gpu_plan_t *plan, coll_gpu_group_t *group,
                          coll_gpu_plan_t *lowered, coll_gpu_shots_t *shots);

/* How far a round's flags rise above the epoch, at most. */
static inline uint64_t coll_gpu_shots_span(const coll_gpu_shots_t *shots)
{
    return (uint64_t)shots->windows + shots->last_stage;
}

#endif
