/*
 * The steps of a persistent call's init, which runs in the background as a nonblocking call would.
 *
 * Persistent requests may be started in any order, so they cannot share a lane: each gets a meeting
 * of its own. Each also gets its stock request now, while all ranks are at the same place in the
 * order of calls, in case a run has to be staged.
 */
#include "coll_gpu/operation/operation.h"

void coll_gpu_prepare_invitation(coll_gpu_operation_t *op, coll_gpu_post_t *post)
{
    const coll_gpu_members_t *members = &op->group->members;

    coll_gpu_meeting_init(&op->own_meeting, members->rank, members->size);
    post->invitation.slots = 0;
    if (members->rank == 0 && !coll_gpu_meeting_open(&op->own_meeting, &post->invitation)) {
        post->facts.refusal = COLL_GPU_NO_SHARED_MEMORY;
    }
}

bool coll_gpu_step_invite(coll_gpu_operation_t *op)
{
    if (!op->run.said_ready) {
        if (!coll_gpu_meeting_is_open(&op->own_meeting) &&
            !coll_gpu_meeting_open(&op->own_meeting,
                                   &coll_gpu_seat_post_of(&op->seat, 0)->invitation)) {
            return coll_gpu_call_off(op, COLL_GPU_NO_SHARED_MEMORY);
        }
        coll_gpu_seat_say_ready(&op->seat, 0);
        op->run.said_ready = true;
    }
    if (coll_gpu_seat_others_ready(&op->seat, 0)) {
        coll_gpu_seat_leave(&op->seat);
        op->meeting = &op->own_meeting;
        return coll_gpu_go(op, coll_gpu_step_prepare_stock);
    }

    coll_gpu_reason_t verdict = coll_gpu_seat_verdict(&op->seat);
    return verdict != COLL_GPU_NO_REASON && coll_gpu_give_up(op, verdict);
}

/* Its channels come from the stock component's tags, so it is opened at this place too. */
static bool open_network(coll_gpu_operation_t *op)
{
    coll_gpu_group_t *group = op->group;

    if (!coll_gpu_may_cross(group, &op->call, op->memory) &&
        !coll_gpu_needs_order(group, &op->call)) {
        return true;
    }
    int channel = coll_gpu_services.open_channels(group->comm, COLL_GPU_NETWORK_CHANNELS);
    op->own_network = coll_gpu_network_create(group->comm, &group->members, channel);
    return op->own_network != NULL;
}

bool coll_gpu_step_prepare_stock(coll_gpu_operation_t *op)
{
    if (TAILQ_FIRST(&op->group->in_line) != op) {
        return false;
    }
    int error = open_network(op) ? coll_gpu_prepare_staging(op) : MPI_ERR_NO_MEM;
    return coll_gpu_finish(op, error != MPI_SUCCESS
                                   ? coll_gpu_group_desert(op->group, error)
                                   : coll_gpu_services.stock(op->group->comm, &op->staging.call,
                                                             &op->staging.request));
}
