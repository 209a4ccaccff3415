/*
 * Receivers that lend each other their data, as in coll_gpu/operation/receive.c. All three ranks
 * receive, so that two can borrow from one; a rank that finds no lender has the data from nowhere.
 */
#include "world.h"

#define DATA 1234

static coll_gpu_flag_t *done_of(const task_t *task, int rank)
{
    return &coll_gpu_slot_partition(&task->now.seat, rank)->done;
}

static void step_leave(task_t *task)
{
    end_call(task, COLL_GPU_NO_REASON);
}

static void step_stop_lending(task_t *task)
{
    if (coll_gpu_slot_stop_lending(&task->now.seat)) {
        task->step = step_leave;
    }
}

static void step_receive(task_t *task)
{
    world.payload.buffer[task->rank->id] = DATA;
    coll_gpu_slot_mark(&task->now.seat, done_of(task, task->rank->id), 0);
    task->step = step_stop_lending;
}

static void step_pull(task_t *task)
{
    require(world.payload.buffer[task->now.peer] == DATA, "a lender has no data");
    coll_gpu_slot_give_back(&task->now.seat, task->now.peer);
    task->step = step_receive;
}

static void step_await_lender(task_t *task)
{
    if (coll_gpu_slot_sees(&task->now.seat, done_of(task, task->now.peer), 0)) {
        task->step = step_pull;
    }
}

static void step_borrow(task_t *task)
{
    if (task->now.peer == task->rank->id) {
        task->step = step_receive;
    } else if (coll_gpu_slot_attendance_of(&task->now.seat, task->now.peer) ==
                   COLL_GPU_ALL_POSTED &&
               coll_gpu_slot_borrow(&task->now.seat, task->now.peer)) {
        task->step = step_await_lender;
    } else {
        task->now.peer++;
    }
}

void step_lend(task_t *task)
{
    coll_gpu_slot_lend(&task->now.seat);
    task->step = step_borrow;
}
