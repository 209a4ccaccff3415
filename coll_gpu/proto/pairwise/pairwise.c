/*
 * The pairwise protocol, for the `unknown` algorithms. The root and each receiver agree on a route
 * from their two descriptors, so a late rank delays no other. root.c and receiver.c have the
 * phases.
 *
 * Each receiver has the partition of its rank. Whoever serves it writes `done` there: the root if
 * it pushes or sends a message, or else the receiver's own kernel. The root writes `declined` and
 * the receiver `asks`, to turn to a message. Borrowers and the lender count in `loans`.
 *
 * Only the root can make the whole call fall back, and only before it says that it is ready. So a
 * receiver never opts out, whatever its memory. A later failure reaches the pair that it concerns.
 */
#include "coll_gpu/proto/pairwise/pair.h"

/* The outcome stands unless a message is needed. */
static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    coll_gpu_plan_t *plan = &task->executor.plan;
    coll_gpu_rounds_t one_round = {
        .count = 1, .partitions = 1, .rank = task->team->members.rank, .kept_block = -1};

    *(coll_gpu_pair_t *)task->state = (coll_gpu_pair_t){.execution.rounds = one_round};
    task->outcome = (coll_gpu_outcome_t){.path = COLL_GPU_PATH_ZERO_COPY,
                                         .algorithm = task->algorithm->name,
                                         .policy = coll_gpu_task_policy(task)};
    plan->pulling = plan->by_gpu = false;
    plan->holder = task->call.root;
    coll_gpu_task_describe(task);
    return coll_gpu_task_go(task, task->phase);
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    if (task->slot.header == NULL) {
        COLL_GPU_TRY(coll_gpu_task_post(task, NULL));
    }
    bool is_root = coll_gpu_call_is_root(&task->call);
    return (is_root ? coll_gpu_root_phases : coll_gpu_receiver_phases)[task->phase](task,
                                                                                    task->state);
}

const coll_gpu_proto_t coll_gpu_proto_pairwise = {
    sizeof(coll_gpu_pair_t), sizeof(coll_gpu_receiver_t), .start = start, .progress = progress};
