/*
 * Posts and passes, as in coll_gpu/operation/meet.c.
 */
#include "world.h"

static void go_on(task_t *task)
{
    task->step = task->call->then;
    if (task->step == NULL) {
        end_call(task, COLL_GPU_NO_REASON);
    }
}

static void step_settle(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(coll_gpu_slot_descriptor(&task->now.seat, rank)->attributes.largest_block ==
                    value_of(task, rank, 0),
                "a post is not this call's");
    }
    go_on(task);
}

static void step_give_up(task_t *task)
{
    /* Of several passes, the rank may have seen any. */
    require(__builtin_popcount(task->call->passers) != 1 || world.payload.excuse[task->index] != 0,
            "nobody has passed");
    end_call(task, COLL_GPU_HOST_BUFFER);
}

static void step_meet(task_t *task)
{
    coll_gpu_attendance_t attendance = coll_gpu_slot_attendance(&task->now.seat);

    if (attendance != COLL_GPU_SOME_AWAITED) {
        task->step = attendance == COLL_GPU_ALL_POSTED ? step_settle : step_give_up;
    }
}

static void step_post(task_t *task)
{
    coll_gpu_slot_own_descriptor(&task->now.seat)->attributes.largest_block =
        value_of(task, task->rank->id, 0);
    coll_gpu_slot_post(&task->now.seat);
    task->step = task->call->meets ? step_meet : task->call->then;
}

static void step_announce(task_t *task)
{
    if (!coll_gpu_slot_has_turn(&task->now.seat)) {
        return;
    }
    if (is_among(task, task->call->passers)) {
        coll_gpu_slot_opt_out(&task->now.seat);
        task->step = step_give_up;
    } else if (coll_gpu_slot_find(&task->now.seat)) {
        task->step = step_post;
    }
}

void step_arrive(task_t *task)
{
    coll_gpu_ring_t *lane = task->lane;

    if (lane->next < task->call->number) {
        /* The last of these passes leaves the same in shared memory as all of them would. */
        lane->next = lane->announced = task->call->number - 1;
        coll_gpu_ring_opt_out(lane);
        return;
    }
    if (task->call->passers == RANK(task->rank->id)) {
        world.payload.excuse[task->index] = 1;
        if (coll_gpu_ring_opt_out(lane)) {
            task->step = step_give_up;
            return;
        }
    }
    coll_gpu_slot_take(&task->now.seat, lane);
    task->step = step_announce;
}
