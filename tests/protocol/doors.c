/*
 * Stopping at any moment, as in coll_gpu/operation/stop.c. A rank that sees the door closed and
 * clear gives its memory back to the application, which a rank inside must never find.
 */
#include "world.h"

static void step_touch(task_t *task)
{
    for (int rank = 0; rank < RANKS; rank++) {
        require(world.payload.given_back[rank] == 0, "a rank is inside a door that was seen clear");
    }
    coll_gpu_abort_leave(&task->rank->door);
    end_call(task, COLL_GPU_NO_REASON);
}

void step_enter(task_t *task)
{
    if (is_among(task, task->call->enterers) && coll_gpu_abort_enter(&task->rank->door)) {
        task->step = step_touch;
    } else {
        end_call(task, COLL_GPU_NO_REASON);
    }
}

static void step_await_clear(task_t *task)
{
    if (!coll_gpu_abort_has_inside(&task->rank->door, task->now.peer) &&
        ++task->now.peer == RANKS) {
        world.payload.given_back[task->rank->id] = 1;
        end_call(task, task->now.verdict);
    }
}

static void step_await_closed(task_t *task)
{
    task->now.verdict = coll_gpu_abort_error(&task->rank->door);
    if (task->now.verdict != 0) {
        task->step = step_await_clear;
    }
}

void step_stop(task_t *task)
{
    if (is_among(task, task->call->refusers)) {
        coll_gpu_abort_raise(&task->rank->door, 1 + task->rank->id);
    }
    task->step = step_await_closed;
}
