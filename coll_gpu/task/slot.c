#include "coll_gpu/task/slot.h"

#include "coll_gpu/memory/liveness.h"

#include <inttypes.h>

/* A process is seen to have died a moment before the driver has ended its kernels. */
#define DRIVER_LAG_NS 1000000000

/* Cache lines that are not written stay in the readers' caches, and programs repeat their calls. */
static void update(void *shared, const void *own, size_t bytes)
{
    if (memcmp(shared, own, bytes) != 0) {
        memcpy(shared, own, bytes);
    }
}

coll_gpu_status_t coll_gpu_task_bootstrap(coll_gpu_task_t *task)
{
    if (!coll_gpu_slot_has_turn(&task->slot)) {
        return COLL_GPU_IN_PROGRESS;
    }
    coll_gpu_status_t status = task->segment == &task->team->segment
                                   ? coll_gpu_bootstrap_on_node(task->team, &task->slot)
                                   : COLL_GPU_DONE;
    if (status == COLL_GPU_FAILED) {
        coll_gpu_team_abort(task->team, task->team->bootstrap.error);
        return coll_gpu_task_go(task, task->phase);
    }
    if (status == COLL_GPU_FALLBACK) {
        /* Even with an error, for the rank must opt out before it fails. */
        task->reason = coll_gpu_max(task->team->bootstrap.reason, COLL_GPU_HOST_BUFFER);
    }
    return status;
}

coll_gpu_status_t coll_gpu_task_post(coll_gpu_task_t *task, const coll_gpu_heap_name_t *segment)
{
    const coll_gpu_description_t *own = &task->own;

    COLL_GPU_TRY(coll_gpu_task_bootstrap(task));
    if (!coll_gpu_slot_find(&task->slot)) {
        return COLL_GPU_IN_PROGRESS;
    }
    coll_gpu_descriptor_t *descriptor = coll_gpu_slot_own_descriptor(&task->slot);
    descriptor->attributes = own->attributes;
    int64_t started_at = task->pending.times.started_at;
    descriptor->arrived_at = started_at != 0 ? started_at : coll_gpu_nanoseconds();
    update(descriptor->exported, own->exported, sizeof descriptor->exported);
    update(coll_gpu_descriptor_layout(descriptor), own->layout,
           coll_gpu_buffer_layout_bytes(own->layout->rows));
    if (own->attributes.exports_tables) {
        update(&descriptor->tables, &own->tables, sizeof descriptor->tables);
    }
    if (segment != NULL) {
        descriptor->segment = *segment;
    }
    coll_gpu_slot_post(&task->slot);
    return COLL_GPU_DONE;
}

void coll_gpu_task_explain_difference(const coll_gpu_task_t *task, int rank)
{
    const coll_gpu_attributes_t *theirs = coll_gpu_task_attributes(task, rank);

    /* Otherwise the sizes have led to different schedules. */
    if (!coll_gpu_explain_difference(task->team->comm, &task->call, rank, theirs->signature)) {
        coll_gpu_task_log(task,
                          "a block has %" PRIu64 " bytes here and %" PRIu64
                          " on rank %d. Their counts and datatypes must give the same size.",
                          task->own.attributes.largest_block, theirs->largest_block, rank);
    }
}

static coll_gpu_status_t check_descriptors(coll_gpu_task_t *task)
{
    const coll_gpu_attributes_t *own = &task->own.attributes;
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;
    bool any_gpu = false;
    int different = -1;

    for (int rank = task->slot.ring->size - 1; rank >= 0; rank--) {
        const coll_gpu_attributes_t *theirs = coll_gpu_task_attributes(task, rank);

        if (!coll_gpu_ring_has(task->slot.ring, rank)) {
            continue;
        }
        if (coll_gpu_signature_word(theirs->signature) != coll_gpu_signature_word(own->signature)) {
            different = rank;
        }
        reason = coll_gpu_max(reason, theirs->reason); /* an error outranks a reason to fall back */
        if (theirs->item_bytes != own->item_bytes) {
            reason = coll_gpu_max(reason, COLL_GPU_UNSUPPORTED_TYPE);
        }
        any_gpu |= theirs->has_gpu;
        coll_gpu_task_note_arrival(task, rank);
    }
    /* A call that is all on the host is for the stock component to judge. */
    if (different >= 0 && any_gpu) {
        coll_gpu_task_explain_difference(task, different);
        reason = COLL_GPU_MISMATCHED_CALLS;
    }
    return reason == COLL_GPU_NO_REASON && any_gpu ? COLL_GPU_DONE
                                                   : coll_gpu_task_give_up(task, reason);
}

coll_gpu_status_t coll_gpu_task_await_descriptors(coll_gpu_task_t *task)
{
    coll_gpu_status_t status = coll_gpu_slot_attendance(&task->slot);

    /* Any other reason to opt out would be this rank's too. */
    COLL_GPU_TRY(status == COLL_GPU_FALLBACK ? coll_gpu_task_give_up(task, COLL_GPU_HOST_BUFFER)
                                             : status);
    return check_descriptors(task);
}

coll_gpu_status_t coll_gpu_task_await_ready(coll_gpu_task_t *task)
{
    coll_gpu_reason_t reason = coll_gpu_slot_reason(&task->slot);

    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, reason);
    }
    return coll_gpu_slot_others_ready(&task->slot, 0) ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}

coll_gpu_status_t coll_gpu_task_opt_out(coll_gpu_task_t *task)
{
    if (task->slot.taken && task->slot.header == NULL) {
        if (!coll_gpu_slot_has_turn(&task->slot)) {
            return COLL_GPU_IN_PROGRESS;
        }
        coll_gpu_ring_announce_opt_out(task->slot.ring);
    }
    coll_gpu_task_leave(task);
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_task_await_leavers(coll_gpu_task_t *task)
{
    coll_gpu_task_leave(task);
    return coll_gpu_slot_all_have_left(&task->slot) ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}

bool coll_gpu_task_begin_again(coll_gpu_task_t *task)
{
    if (task->call.form == COLL_GPU_NONBLOCKING) {
        return false;
    }
    task->reason = COLL_GPU_NO_REASON;
    coll_gpu_slot_take(&task->slot, task->slot.ring);
    return true;
}

bool coll_gpu_task_begin_without_ipc(coll_gpu_task_t *task, bool tried)
{
    if (coll_gpu_is_refusal(task->reason)) {
        task->team->refusal = coll_gpu_max(task->team->refusal, task->reason);
    }
    return coll_gpu_is_failed_import(task->reason) && !tried && coll_gpu_task_begin_again(task);
}

bool coll_gpu_task_may_hold(coll_gpu_task_t *task, coll_gpu_reason_t *failure)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_flag_t *own = &coll_gpu_slot_own_descriptor(slot)->drained;
    bool sole = true;
    bool drained = true;

    for (int rank = 0; rank < slot->ring->size; rank++) {
        sole &=
            !coll_gpu_ring_has(slot->ring, rank) || coll_gpu_task_attributes(task, rank)->sole_call;
    }
    if (sole) {
        return true;
    }
    if (!coll_gpu_slot_sees(slot, own, 0)) {
        if (!coll_gpu_task_drain(task, failure) || *failure != COLL_GPU_NO_REASON) {
            return false;
        }
        coll_gpu_slot_mark(slot, own, 0);
    }
    for (int rank = 0; rank < slot->ring->size; rank++) {
        drained &= !coll_gpu_ring_has(slot->ring, rank) ||
                   coll_gpu_slot_sees(slot, &coll_gpu_slot_descriptor(slot, rank)->drained, 0);
    }
    return drained;
}

/*
 * Calls on different communicators may reach the banks in a different order on each rank. Until a
 * call has the banks of all its ranks, it yields them to a call that precedes it. So the first call
 * in that order gets all of its own, and no cycle of waits can last.
 */
bool coll_gpu_task_hold(coll_gpu_task_t *task, coll_gpu_staging_t *staging)
{
    coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_descriptor_t *descriptor = coll_gpu_slot_own_descriptor(slot);

    if (staging->holder == slot) {
        return true;
    }
    if (staging->holder != NULL && !(coll_gpu_slot_precedes(slot, staging->holder) &&
                                     coll_gpu_slot_withdraw(staging->holder))) {
        return false;
    }
    staging->holder = slot;
    update(&descriptor->bank, &staging->exported, sizeof descriptor->bank);
    descriptor->epoch = staging->epoch;
    coll_gpu_slot_hold(slot);
    return true;
}

void coll_gpu_task_let_go(coll_gpu_task_t *task, coll_gpu_staging_t *staging)
{
    if (staging != NULL && staging->holder == &task->slot) {
        coll_gpu_pool_give_back(staging);
    }
}

/* A persistent request on one node has a segment of its own, but ends with its team. */
static const coll_gpu_abort_flag_t *abort_flag(const coll_gpu_task_t *task)
{
    return &(task->segment == &task->network->segment ? task->segment : &task->team->segment)
                ->abort;
}

bool coll_gpu_task_enter(coll_gpu_task_t *task)
{
    if (!task->inside && !(task->inside = coll_gpu_abort_enter(abort_flag(task)))) {
        coll_gpu_team_abort(task->team, coll_gpu_abort_error(abort_flag(task)));
    }
    return task->inside;
}

static void go_outside(coll_gpu_task_t *task)
{
    if (task->inside) {
        coll_gpu_abort_leave(abort_flag(task));
        task->inside = false;
    }
}

void coll_gpu_task_leave(coll_gpu_task_t *task)
{
    coll_gpu_executor_unmap(&task->executor);
    go_outside(task);
    coll_gpu_slot_leave(&task->slot);
}

bool coll_gpu_task_is_safe(coll_gpu_task_t *task, int64_t *not_before)
{
    const coll_gpu_abort_flag_t *flag = abort_flag(task);

    coll_gpu_abort_raise(flag, task->team->aborted);
    go_outside(task);
    for (int member = 0; flag->words != NULL && member < flag->members; member++) {
        if (!coll_gpu_abort_has_inside(flag, member)) {
            continue;
        }
        if (!coll_gpu_liveness_has_ended(coll_gpu_abort_liveness(flag, member))) {
            return false;
        }
        if (*not_before == 0) {
            *not_before = coll_gpu_nanoseconds() + DRIVER_LAG_NS;
        }
    }
    return coll_gpu_nanoseconds() >= *not_before;
}
