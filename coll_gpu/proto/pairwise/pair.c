#include "coll_gpu/proto/pairwise/pair.h"

bool coll_gpu_pair_agrees(const coll_gpu_task_t *task, int receiver)
{
    const coll_gpu_attributes_t *root = coll_gpu_task_attributes(task, task->call.root);
    const coll_gpu_attributes_t *theirs = coll_gpu_task_attributes(task, receiver);

    return coll_gpu_signature_word(root->signature) == coll_gpu_signature_word(theirs->signature) &&
           root->largest_block == theirs->largest_block;
}

bool coll_gpu_pair_can_reach(const coll_gpu_task_t *task, int rank, int side)
{
    const coll_gpu_attributes_t *attributes = coll_gpu_task_attributes(task, rank);

    return attributes->reason == COLL_GPU_NO_REASON && attributes->banked_blocks[side] == 0;
}

bool coll_gpu_pair_shares_gpu(const coll_gpu_task_t *task, int rank)
{
    return coll_gpu_task_attributes(task, rank)->gpu == task->own.attributes.gpu;
}

/* As in any call, a small one has one executor if it can, and a large one spreads the work. */
coll_gpu_delivery_t coll_gpu_pair_delivery(const coll_gpu_task_t *task, int receiver)
{
    const coll_gpu_attributes_t *attributes = coll_gpu_task_attributes(task, receiver);
    bool can_push = coll_gpu_pair_can_reach(task, receiver, COLL_GPU_TARGET);
    bool can_pull = coll_gpu_pair_can_reach(task, task->call.root, COLL_GPU_SOURCE) &&
                    attributes->has_gpu && attributes->reason == COLL_GPU_NO_REASON;

    if (can_push && !(can_pull && task->algorithm->bin == COLL_GPU_LARGE)) {
        return COLL_GPU_PUSHED;
    }
    return can_pull ? COLL_GPU_PULLED : COLL_GPU_SENT;
}

coll_gpu_reason_t coll_gpu_pair_offer_ready(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    coll_gpu_reason_t failure = COLL_GPU_NO_REASON;

    if (!pair->said_ready && coll_gpu_task_drain(task, &failure) && failure == COLL_GPU_NO_REASON) {
        coll_gpu_slot_say_ready(&task->slot, 0);
        pair->said_ready = true;
    }
    return failure;
}

bool coll_gpu_pair_move(coll_gpu_task_t *task, coll_gpu_pair_t *pair, coll_gpu_reason_t *reason)
{
    coll_gpu_execution_t *execution = &pair->execution;

    *reason = coll_gpu_execution_prepare(task, execution);
    if (!execution->prepared) {
        return false;
    }
    coll_gpu_status_t status =
        *reason == COLL_GPU_NO_REASON ? coll_gpu_execution_run(task, execution) : COLL_GPU_DONE;
    *reason = coll_gpu_max(*reason, coll_gpu_task_check(task, "moving the data", status));
    if (*reason == COLL_GPU_NO_REASON) {
        if (status != COLL_GPU_DONE || !coll_gpu_execution_evict(task, execution)) {
            return false;
        }
        task->outcome.policy = coll_gpu_partition_policy(coll_gpu_task_partition(task));
    }
    execution->prepared = task->work.launched = false; /* each move has a plan of its own */
    return true;
}
