/*
 * Elections, verdicts and rounds, as in coll_gpu/operation/exchange.c and election.c. The executor
 * is its own kernel. Where the engine waits for a time, a rank here goes on at once, which leaves
 * the length of the wait to the checker.
 */
#include "world.h"

#define LAST_ROUND (UINT16_MAX + 2)

static step_fn step_elect;

static coll_gpu_partition_t *share_of(const task_t *task)
{
    return coll_gpu_slot_partition(&task->now.seat, 0);
}

static void step_await_leavers(task_t *task)
{
    if (coll_gpu_ring_all_have_left(task->lane, task->now.seat.number)) {
        end_call(task, task->now.verdict);
    }
}

static void step_give_up(task_t *task)
{
    coll_gpu_slot_leave(&task->now.seat);
    task->step = step_await_leavers;
}

static void give_up(task_t *task, coll_gpu_reason_t verdict)
{
    task->now.verdict = verdict;
    task->step = step_give_up;
}

static void step_call_off(task_t *task)
{
    give_up(task, coll_gpu_slot_call_off(&task->now.seat, COLL_GPU_NO_IPC + task->rank->id));
}

static void step_next_round(task_t *task)
{
    uint64_t round = task->now.round;

    require(world.payload.buffer[task->rank->id] == ~value_of(task, task->rank->id, round),
            "a result is missing");
    if (!task->call->goes_on || round == LAST_ROUND) {
        end_call(task, COLL_GPU_NO_REASON);
        return;
    }
    task->now.role = task->now.role == EXECUTOR ? EXECUTOR : BYSTANDER;
    task->now.round = round == 0 ? UINT16_MAX : round + 1;
    task->now.launched = false;
    task->step = step_exchange;
}

static void step_watch(task_t *task)
{
    if (coll_gpu_slot_sees(&task->now.seat, &share_of(task)->done, task->now.round)) {
        task->step = step_next_round;
        return;
    }
    task->step = step_elect;

    coll_gpu_reason_t verdict = coll_gpu_slot_reason(&task->now.seat);
    if (verdict != COLL_GPU_NO_REASON) {
        give_up(task, verdict);
    }
}

static void step_kernel(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(world.payload.buffer[rank] == value_of(task, rank, task->now.round),
                "a buffer is not ready");
        world.payload.buffer[rank] = ~world.payload.buffer[rank];
    }
    atomic_store_explicit(&share_of(task)->done,
                          coll_gpu_slot_sequence(&task->now.seat, task->now.round),
                          memory_order_release);
    task->now.launched = true;
    task->step = step_watch;
}

static void take_role(task_t *task, bool executes)
{
    task->now.role = executes ? EXECUTOR : BYSTANDER;
    if (executes) {
        require(world.payload.executors[task->index]++ == 0, "not one executor");
    }
    task->step = executes && is_among(task, task->call->balkers) ? step_call_off : step_elect;
}

static void step_choose(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(coll_gpu_slot_descriptor(&task->now.seat, rank)->ready_at ==
                    (int64_t)value_of(task, rank, 0),
                "ranks may differ on the favorite");
    }
    take_role(task, task->call->nonblocking ? coll_gpu_slot_claim(&task->now.seat, 0)
                                            : task->rank->id == task->index);
}

static void step_elect(task_t *task)
{
    if (task->now.role == BYSTANDER || task->now.launched ||
        !coll_gpu_slot_others_ready(&task->now.seat, task->now.round)) {
        task->step = step_watch;
    } else {
        task->step = task->now.role == EXECUTOR ? step_kernel : step_choose;
    }
}

static void step_say_ready(task_t *task)
{
    if (task->now.round == 0) {
        coll_gpu_slot_own_descriptor(&task->now.seat)->ready_at =
            (int64_t)value_of(task, task->rank->id, 0);
    }
    coll_gpu_slot_say_ready(&task->now.seat, task->now.round);
    task->step = step_elect;
}

/* A leader that finds the others ready never says that it is, so they elect nobody. */
static void step_lead(task_t *task)
{
    if (coll_gpu_slot_others_ready(&task->now.seat, 0)) {
        take_role(task, true);
    } else {
        task->step = step_say_ready;
    }
}

void step_exchange(task_t *task)
{
    world.payload.buffer[task->rank->id] = value_of(task, task->rank->id, task->now.round);
    task->step = is_among(task, task->call->refusers)  ? step_call_off
                 : is_among(task, task->call->leaders) ? step_lead
                                                       : step_say_ready;
}
