#include "coll_gpu/proto/direct/round.h"

static bool is_last(const coll_gpu_execution_t *execution)
{
    return execution->round + 1 == execution->rounds.count;
}

bool coll_gpu_round_commit(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_flag_t *own = &coll_gpu_task_partition(task)->mapped;

    if (execution->rounds.partitions == 1) {
        return true;
    }
    if (!coll_gpu_slot_sees(slot, own, 0)) {
        coll_gpu_slot_mark(slot, own, 0);
    }
    for (int i = 0; i < execution->rounds.partitions; i++) {
        if (!coll_gpu_slot_sees(slot, &coll_gpu_slot_partition(slot, i)->mapped, 0)) {
            return false;
        }
    }
    return true;
}

/* Until all are ready, some rank may not have seen the flag of the round before. */
static bool may_launch(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                       bool said_ready)
{
    /* A later stage needs only the executors' flags, and no word from the other ranks. */
    bool follows_stage = task->executor.plan.by_gpu && execution->round > 0;

    return follows_stage || (coll_gpu_round_commit(task, execution) && said_ready &&
                             coll_gpu_slot_others_ready(&task->slot, execution->round));
}

void coll_gpu_round_execute(coll_gpu_task_t *task, coll_gpu_execution_t *execution, bool said_ready)
{
    if (!task->work.launched && !may_launch(task, execution, said_ready)) {
        return;
    }
    coll_gpu_status_t status = coll_gpu_execution_run(task, execution);
    if (coll_gpu_went_wrong(status)) {
        /* It cannot call the round off: all must still await the other executors' kernels. */
        atomic_store_explicit(&coll_gpu_task_partition(task)->done,
                              coll_gpu_slot_sequence(&task->slot, execution->round) |
                                  coll_gpu_task_check(task, "moving the data", status),
                              memory_order_release);
    } else if (status == COLL_GPU_DONE && is_last(execution)) {
        coll_gpu_execution_evict(task, execution);
    }
}

bool coll_gpu_round_is_over(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                            coll_gpu_reason_t *failure)
{
    const coll_gpu_slot_t *slot = &task->slot;
    unsigned failed = 0;

    for (int i = 0; i < execution->rounds.partitions; i++) {
        coll_gpu_partition_t *partition = coll_gpu_slot_partition(slot, i);

        if (coll_gpu_slot_sees(slot, &partition->done, execution->round)) {
            uint64_t flag = atomic_load_explicit(&partition->done, memory_order_relaxed);

            if (is_last(execution) && !coll_gpu_partition_has_evicted(slot, partition)) {
                return false;
            }
            /* The executor may have gone on to a later stage since. */
            if ((flag & ~COLL_GPU_FLAG_NOTE) == coll_gpu_slot_sequence(slot, execution->round)) {
                failed |= flag & COLL_GPU_FLAG_NOTE;
            }
        } else if (!task->executor.plan.by_gpu ||
                   !coll_gpu_slot_has_reached(slot, &partition->done, execution->round + 1)) {
            return false;
        }
    }
    *failure = failed;
    return true;
}
