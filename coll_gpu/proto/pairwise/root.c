/*
 * The phases of a pairwise call's root, which stays until every receiver has been served.
 *
 *     OPEN -> SERVE, which goes to PUSH or to ANSWER and back as receivers come
 */
#include "coll_gpu/proto/pairwise/pair.h"
#include "coll_gpu/task/stock.h"

enum {
    OPEN,
    SERVE,
    PUSH,
    ANSWER
};

static void note_failure(coll_gpu_pair_t *pair, coll_gpu_reason_t failure)
{
    pair->failure = coll_gpu_max(pair->failure, failure);
}

static void release_receiver(coll_gpu_task_t *task, coll_gpu_pair_t *pair, int rank,
                             coll_gpu_reason_t failure)
{
    coll_gpu_partition_t *partition = coll_gpu_slot_partition(&task->slot, rank);

    note_failure(pair, failure);
    coll_gpu_partition_tell(partition, task->outcome.policy, false);
    coll_gpu_slot_mark(&task->slot, &partition->done, failure);
    pair->receiver[rank].state = COLL_GPU_SERVED;
}

static coll_gpu_status_t push(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    const coll_gpu_plan_t *plan = &task->executor.plan;
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (!coll_gpu_pair_move(task, pair, &reason)) {
        /* It may have messages to see through, which keep it from being cancelled. */
        return task->team->aborted != MPI_SUCCESS && !task->work.launched
                   ? coll_gpu_task_go(task, SERVE)
                   : COLL_GPU_IN_PROGRESS;
    }
    for (int rank = 0; rank < plan->size; rank++) {
        if (!coll_gpu_plan_serves(plan, rank)) {
            continue;
        }
        if (reason == COLL_GPU_NO_REASON || coll_gpu_is_error(reason)) {
            release_receiver(task, pair, rank, reason);
        } else if (rank == task->call.root) {
            coll_gpu_task_log(task, "there is no memory to plan the copy of the root's own block.");
            release_receiver(task, pair, rank, COLL_GPU_HOST_FAILED);
        } else {
            coll_gpu_slot_mark(&task->slot, &coll_gpu_slot_partition(&task->slot, rank)->declined,
                               reason);
            pair->receiver[rank].state = COLL_GPU_WATCHED;
        }
    }
    return coll_gpu_task_go(task, SERVE);
}

/* The root's own block needs no mapping, so it goes alone, where no refusal can touch it. */
static coll_gpu_status_t begin_push(coll_gpu_task_t *task, coll_gpu_pair_t *pair, int first)
{
    coll_gpu_plan_t *plan = &task->executor.plan;
    int root = task->call.root;

    plan->partition = first;
    pair->execution.spans_gpus = false;
    for (int rank = 0; rank < plan->size; rank++) {
        bool served =
            pair->receiver[rank].state == COLL_GPU_DUE && (rank == root) == (first == root);

        plan->partition_of[rank] = served ? first : -1;
        pair->execution.spans_gpus |= served && !coll_gpu_pair_shares_gpu(task, rank);
    }
    return coll_gpu_task_go(task, PUSH);
}

static void send_block(coll_gpu_task_t *task, coll_gpu_pair_t *pair, int rank)
{
    const coll_gpu_call_t *on_host = &task->host_copy.call;
    coll_gpu_elements_t block;

    coll_gpu_view_t view = on_host->view[COLL_GPU_SOURCE];
    coll_gpu_view_elements(on_host, view, view.blocks > 1 ? rank : 0, &block);
    int error = coll_gpu_services.send(task->team->comm, COLL_GPU_TEAM_CHANNEL, rank,
                                       (void *)(uintptr_t)block.address, block.count, block.type,
                                       &pair->receiver[rank].message);
    task->outcome.reason =
        coll_gpu_slot_note(&task->slot, &coll_gpu_slot_partition(&task->slot, rank)->asks);
    coll_gpu_task_remember(task, task->outcome.reason);
    release_receiver(task, pair, rank,
                     error == MPI_SUCCESS ? COLL_GPU_NO_REASON : COLL_GPU_HOST_FAILED);
    if (error == MPI_SUCCESS) {
        pair->receiver[rank].state = COLL_GPU_SENDING;
        task->commitments++;
    } else {
        coll_gpu_task_log(task, "the message to rank %d could not be sent: error %d.", rank, error);
    }
}

/* The source is copied to the host when the first receiver asks. */
static coll_gpu_status_t copy_source(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    if (!coll_gpu_task_prepare_host_copy(task, false)) {
        note_failure(pair, COLL_GPU_HOST_FAILED);
        return COLL_GPU_FAILED;
    }
    coll_gpu_status_t status = coll_gpu_task_transfer(task, &task->host_copy, COLL_GPU_SOURCE);
    note_failure(pair, coll_gpu_task_check(task, "copying to the host", status));
    task->outcome.path = status == COLL_GPU_DONE ? COLL_GPU_PATH_STAGED : task->outcome.path;
    return status;
}

static coll_gpu_status_t answer(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    if (task->team->aborted != MPI_SUCCESS || !coll_gpu_task_enter(task)) {
        return coll_gpu_task_go(task, SERVE);
    }
    if (task->outcome.path != COLL_GPU_PATH_STAGED && pair->failure == COLL_GPU_NO_REASON &&
        copy_source(task, pair) == COLL_GPU_IN_PROGRESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    for (int rank = 0; rank < task->team->members.size; rank++) {
        if (pair->receiver[rank].state == COLL_GPU_ASKING &&
            task->outcome.path == COLL_GPU_PATH_STAGED) {
            send_block(task, pair, rank);
        } else if (pair->receiver[rank].state == COLL_GPU_ASKING) {
            release_receiver(task, pair, rank, pair->failure);
        }
    }
    return coll_gpu_task_go(task, SERVE);
}

static void await_receiver(coll_gpu_task_t *task, coll_gpu_pair_t *pair, int rank)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_status_t attendance = coll_gpu_slot_attendance_of(slot, rank);

    if (attendance == COLL_GPU_IN_PROGRESS) {
        return;
    }
    if (attendance == COLL_GPU_FALLBACK || !coll_gpu_pair_agrees(task, rank)) {
        if (attendance == COLL_GPU_FALLBACK) {
            coll_gpu_task_log(
                task, "rank %d has another call, root or size. All ranks must pass the same.",
                rank);
        } else {
            coll_gpu_task_explain_difference(task, rank);
        }
        note_failure(pair, COLL_GPU_MISMATCHED_CALLS);
        pair->receiver[rank].state = COLL_GPU_SERVED;
        return;
    }
    coll_gpu_task_note_arrival(task, rank);
    if (coll_gpu_pair_delivery(task, rank) != COLL_GPU_PUSHED ||
        coll_gpu_slot_sees(slot, &coll_gpu_slot_partition(slot, rank)->done, 0)) {
        pair->receiver[rank].state = COLL_GPU_WATCHED;
    } else if (coll_gpu_slot_sees(slot, &coll_gpu_slot_descriptor(slot, rank)->ready, 0)) {
        pair->receiver[rank].state = COLL_GPU_DUE;
    }
}

static void attend(coll_gpu_task_t *task, coll_gpu_pair_t *pair, int rank)
{
    coll_gpu_partition_t *partition = coll_gpu_slot_partition(&task->slot, rank);
    coll_gpu_receiver_t *receiver = &pair->receiver[rank];

    if (receiver->state == COLL_GPU_AWAITED) {
        await_receiver(task, pair, rank);
    } else if (receiver->state == COLL_GPU_WATCHED &&
               coll_gpu_slot_sees(&task->slot, &partition->done, 0)) {
        receiver->state = coll_gpu_partition_has_evicted(&task->slot, partition) ? COLL_GPU_SERVED
                                                                                 : COLL_GPU_WATCHED;
    } else if (receiver->state == COLL_GPU_WATCHED &&
               coll_gpu_slot_sees(&task->slot, &partition->asks, 0)) {
        receiver->state = COLL_GPU_ASKING;
    } else if (receiver->state == COLL_GPU_SENDING &&
               coll_gpu_services.request_test(&receiver->message, 0, &pair->error)) {
        receiver->state = COLL_GPU_SERVED;
        task->commitments--;
    }
}

static coll_gpu_status_t serve(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    int first_due = -1;
    bool asked = false;
    bool all_served = true;

    if (task->starting) {
        return COLL_GPU_IN_PROGRESS;
    }
    for (int rank = 0; rank < task->team->members.size; rank++) {
        attend(task, pair, rank);
        if (pair->receiver[rank].state == COLL_GPU_DUE &&
            (first_due < 0 || first_due == task->call.root)) {
            first_due = rank;
        }
        asked |= pair->receiver[rank].state == COLL_GPU_ASKING;
        all_served &= pair->receiver[rank].state == COLL_GPU_SERVED;
    }
    if (task->team->aborted != MPI_SUCCESS) {
        return COLL_GPU_IN_PROGRESS; /* it only sees its messages through */
    }
    if (first_due >= 0 || asked) {
        return first_due >= 0 ? begin_push(task, pair, first_due) : coll_gpu_task_go(task, ANSWER);
    }
    if (!all_served) {
        return COLL_GPU_IN_PROGRESS;
    }
    return pair->failure != COLL_GPU_NO_REASON ? coll_gpu_task_give_up(task, pair->failure)
                                               : coll_gpu_task_end(task, pair->error);
}

static coll_gpu_status_t open_call(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    const coll_gpu_attributes_t *own = &task->own.attributes;
    coll_gpu_reason_t reason = own->reason;

    if (reason == COLL_GPU_NO_REASON) {
        if (own->has_gpu && task->starting && !coll_gpu_execution_is_warm(task)) {
            return COLL_GPU_IN_PROGRESS;
        }
        reason = own->has_gpu ? coll_gpu_execution_warm_up(task, &pair->execution)
                              : COLL_GPU_HOST_BUFFER;
    }
    if (reason == COLL_GPU_NO_REASON) {
        reason = coll_gpu_pair_offer_ready(task, pair);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, coll_gpu_slot_call_off(&task->slot, reason));
    }
    if (!pair->said_ready) {
        return COLL_GPU_IN_PROGRESS;
    }
    memset(pair->receiver, 0, (size_t)task->team->members.size * sizeof *pair->receiver);
    pair->receiver[task->call.root].state =
        task->call.view[COLL_GPU_TARGET].blocks > 0 ? COLL_GPU_DUE : COLL_GPU_SERVED;
    return coll_gpu_task_go(task, SERVE);
}

coll_gpu_pair_phase_fn *const coll_gpu_root_phases[] = {
    [OPEN] = open_call, [SERVE] = serve, [PUSH] = push, [ANSWER] = answer};
