/*
 * The concurrent kernels of the planner's call. Each rank lowers and encodes its own, round by
 * round, as the concurrent protocol does.
 */
#ifndef TESTS_UNIT_GROUP_H
#define TESTS_UNIT_GROUP_H

#include "coll_gpu/exec/executor.h"
#include "coll_gpu/plan/shots.h"
#include "tests/unit/planner.h"

/* A rank's space starts at this address in its own kernel. */
#define GROUP_SPACE (UINT64_C(1) << 20)

typedef struct member {
    coll_gpu_group_t group;
    coll_gpu_shots_t shots;
    coll_gpu_executor_t executor;
} member_t;

extern member_t members[COLL_GPU_CHANNEL_RANKS];

/*
 * Builds the plan of the model, which is described, and returns how many ranks have a kernel. The
 * model's partitions are the GPUs, and must be numbered in the order of their lowest ranks.
 */
int group_open(int blocks);
void group_close(void);

/* Lowers the next round on all members. Returns whether another follows. */
bool group_lower(void);
/* The member's batch for that round, which must fit. It lasts until the member's next. */
const coll_gpu_batch_t *group_encode(member_t *member, const coll_gpu_channel_t *channel);

#endif
