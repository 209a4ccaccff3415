/*
 * A call with a share for each rank, as in coll_gpu/operation/executor.c and exchange.c. No share
 * starts until all are mapped. An executor may then run stages ahead of a rank that reads its
 * results. A refuser cannot map the buffers.
 */
#include "world.h"

#define FIRST_STAGE UINT16_MAX

static coll_gpu_partition_t *share_of(const task_t *task, int rank)
{
    return coll_gpu_slot_partition(&task->now.seat, rank);
}

static void step_leave(task_t *task)
{
    end_call(task, task->now.verdict);
}

static void step_read_stage(task_t *task)
{
    int from = (task->rank->id + 1) % RANKS;
    int stage = task->now.block;

    if (coll_gpu_slot_has_reached(&task->now.seat, &share_of(task, from)->done,
                                  FIRST_STAGE + (uint64_t)stage)) {
        require(world.payload.bank[from][stage] == value_of(task, from, (uint64_t)stage),
                "a result is missing");
        task->step = ++task->now.block < BLOCKS ? step_read_stage : step_leave;
    }
}

static void step_run_stage(task_t *task)
{
    int own = task->rank->id;
    uint64_t stage = task->now.round++;

    world.payload.bank[own][stage] = value_of(task, own, stage);
    atomic_store_explicit(&share_of(task, own)->done,
                          coll_gpu_slot_sequence(&task->now.seat, FIRST_STAGE + stage),
                          memory_order_release);
    task->step = task->now.round < BLOCKS ? step_run_stage : step_read_stage;
}

static void step_start(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(world.payload.mappings[rank] != 0, "a share is not mapped");
    }
    task->step = step_run_stage;
}

static void step_await_commitments(task_t *task)
{
    bool all = true;

    task->now.verdict = coll_gpu_slot_reason(&task->now.seat);
    for (int rank = 0; rank < RANKS && all; rank++) {
        all = coll_gpu_slot_sees(&task->now.seat, &share_of(task, rank)->mapped, 0);
    }
    if (all || task->now.verdict != COLL_GPU_NO_REASON) {
        task->step = all ? step_start : step_leave;
    }
}

void step_commit(task_t *task)
{
    if (is_among(task, task->call->refusers)) {
        task->now.verdict = coll_gpu_slot_call_off(&task->now.seat, COLL_GPU_NO_IPC);
        task->step = step_leave;
    } else {
        world.payload.mappings[task->rank->id] = 1;
        coll_gpu_slot_mark(&task->now.seat, &share_of(task, task->rank->id)->mapped, 0);
        task->step = step_await_commitments;
    }
}
