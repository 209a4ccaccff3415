/*
 * Holding and yielding banks, as in coll_gpu/operation/banked.c. A rank's `ready` stands for the
 * flag that ends its reads.
 */
#include "world.h"

static void step_leave(task_t *task)
{
    if (task->rank->bank_holder == &task->now.seat) {
        task->rank->bank_holder = NULL;
    }
    end_call(task, COLL_GPU_NO_REASON);
}

static void step_await_readers(task_t *task)
{
    if (coll_gpu_slot_others_ready(&task->now.seat, 0)) {
        task->step = step_leave;
    }
}

static void step_end_reads(task_t *task)
{
    coll_gpu_slot_say_ready(&task->now.seat, 0);
    task->step = is_among(task, task->call->holders) ? step_await_readers : step_leave;
}

static void step_read_banks(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(!(task->call->holders & RANK(rank)) ||
                    world.payload.bank[rank][0] == value_of(task, rank, 0),
                "a bank is another call's");
    }
    step_end_reads(task);
}

void step_hold_bank(task_t *task)
{
    coll_gpu_slot_t *seat = &task->now.seat;
    const coll_gpu_slot_t *holder = task->rank->bank_holder;

    seat->holders_needed = __builtin_popcount(task->call->holders);
    if (holder == seat || !is_among(task, task->call->holders)) {
        task->step = coll_gpu_slot_all_hold(seat) ? step_read_banks : step_hold_bank;
    } else if (holder == NULL ||
               (coll_gpu_slot_precedes(seat, holder) && coll_gpu_slot_withdraw(holder))) {
        task->rank->bank_holder = seat;
        world.payload.bank[task->rank->id][0] = value_of(task, task->rank->id, 0);
        coll_gpu_slot_hold(seat);
    }
}
