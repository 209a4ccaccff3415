/*
 * Stopping: how the calls on a communicator end when its ranks can no longer keep in step, because
 * one has died or is overdue, or because it was revoked. The first to know closes the door.
 *
 * An operation stops before any step, unless it has committed itself to messages. Those end as the
 * MPI library ends them.
 */
#include "coll_gpu/memory/pulse.h"
#include "coll_gpu/operation/operation.h"

/* A process's pulse stops a moment before the driver has ended its kernels. */
#define MOURNING_NS 1000000000

void coll_gpu_group_stop(coll_gpu_group_t *group, int error)
{
    if (coll_gpu_group_error(group) == MPI_SUCCESS) {
        group->stopped = error;
    }
    coll_gpu_door_close(&group->meeting.segment.door, group->stopped);
}

int coll_gpu_group_desert(coll_gpu_group_t *group, int error)
{
    if (!coll_gpu_meeting_is_open(&group->meeting) || !group->setup.finished) {
        coll_gpu_services.complain(group->comm, "this rank cannot take part in a call, nor tell "
                                                "the others, who would wait for ever.");
        coll_gpu_services.abort(group->comm, error);
    }
    coll_gpu_group_stop(group, error);
    return error;
}

const coll_gpu_door_t *coll_gpu_door_of(const coll_gpu_operation_t *op)
{
    bool across = op->run.network != NULL && op->run.network->surveyed;

    return across ? &op->run.network->board.segment.door : &op->group->meeting.segment.door;
}

bool coll_gpu_go_inside(coll_gpu_operation_t *op)
{
    const coll_gpu_door_t *door = coll_gpu_door_of(op);

    if (op->run.inside == NULL && coll_gpu_door_enter(door)) {
        op->run.inside = door;
    } else if (op->run.inside == NULL) {
        coll_gpu_group_stop(op->group, coll_gpu_door_error(door));
    }
    return op->run.inside != NULL;
}

void coll_gpu_go_outside(coll_gpu_operation_t *op)
{
    if (op->run.inside != NULL) {
        coll_gpu_door_leave(op->run.inside);
        op->run.inside = NULL;
    }
}

bool coll_gpu_all_are_outside(coll_gpu_operation_t *op)
{
    const coll_gpu_door_t *door = coll_gpu_door_of(op);

    coll_gpu_door_close(door, op->group->stopped);
    coll_gpu_go_outside(op);
    for (int member = 0; door->doorway != NULL && member < door->members; member++) {
        if (!coll_gpu_door_has_inside(door, member)) {
            continue;
        }
        if (!coll_gpu_pulse_has_stopped(coll_gpu_door_pulse(door, member))) {
            return false;
        }
        if (op->run.mourns_until == 0) {
            op->run.mourns_until = coll_gpu_nanoseconds() + MOURNING_NS;
        }
    }
    return coll_gpu_nanoseconds() >= op->run.mourns_until;
}

static bool step_await_peers(coll_gpu_operation_t *op)
{
    return coll_gpu_all_are_outside(op) && coll_gpu_finish(op, op->group->stopped);
}

static bool step_await_own_work(coll_gpu_operation_t *op)
{
    if (op->starting || coll_gpu_launch_is_running(op)) {
        return false;
    }
    coll_gpu_stop_crossing(op);
    coll_gpu_errands_abandon(&op->group->setup.errands);
    return coll_gpu_go(op, step_await_peers);
}

static bool can_stop(const coll_gpu_operation_t *op)
{
    return op->run.commitments == 0 ||
           (op->run.follows_stopped &&
            (op->step == coll_gpu_step_call_stock || op->step == coll_gpu_step_order));
}

bool coll_gpu_take_step(coll_gpu_operation_t *op)
{
    if (coll_gpu_group_error(op->group) != MPI_SUCCESS && can_stop(op) && !op->run.stopping) {
        for (coll_gpu_operation_t *later = op->is_in_line ? TAILQ_NEXT(op, in_line) : NULL;
             later != NULL; later = TAILQ_NEXT(later, in_line)) {
            later->run.follows_stopped = true;
        }
        op->run.stopping = true;
        op->run.leads_until = 0;
        op->run.contending = false;
        op->step = step_await_own_work;
    }
    return op->step(op);
}
