/*
 * The phases of a pairwise call's receiver, which leaves as soon as it has its data.
 *
 *     AWAIT_ROOT -> AWAIT_PUSH -> LEAVE
 *                -> [AWAIT_LENDER ->] PULL -> LEAVE
 *     any of these -> ASK -> AWAIT_ANSWER -> AWAIT_MESSAGE -> LEAVE, which copies the message out
 */
#include "coll_gpu/proto/pairwise/pair.h"
#include "coll_gpu/task/stock.h"

#include <inttypes.h>

enum {
    AWAIT_ROOT,
    AWAIT_PUSH,
    AWAIT_LENDER,
    PULL,
    ASK,
    AWAIT_ANSWER,
    AWAIT_MESSAGE,
    LEAVE
};

static coll_gpu_partition_t *own_partition(const coll_gpu_task_t *task)
{
    return coll_gpu_slot_partition(&task->slot, task->team->members.rank);
}

static void end_loan(coll_gpu_task_t *task)
{
    if (task->executor.plan.holder != task->call.root) {
        coll_gpu_slot_give_back(&task->slot, task->executor.plan.holder);
        task->executor.plan.holder = task->call.root;
    }
}

static coll_gpu_status_t leave(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    if (pair->lends && !coll_gpu_slot_stop_lending(&task->slot)) {
        return COLL_GPU_IN_PROGRESS;
    }
    pair->lends = false;
    if (pair->failure != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, pair->failure);
    }
    return task->outcome.path != COLL_GPU_PATH_ZERO_COPY && pair->error == MPI_SUCCESS
               ? coll_gpu_task_copy_out(task)
               : coll_gpu_task_end(task, pair->error);
}

static coll_gpu_status_t begin_to_leave(coll_gpu_task_t *task, coll_gpu_pair_t *pair,
                                        coll_gpu_reason_t failure)
{
    if (pair->asks) {
        task->team->awaits_message = false;
        task->commitments--;
    }
    end_loan(task);
    pair->failure = failure;
    return coll_gpu_task_go(task, LEAVE);
}

/* For a failure that the root cannot see. The root is not writing to this rank. */
static coll_gpu_status_t fail(coll_gpu_task_t *task, coll_gpu_pair_t *pair,
                              coll_gpu_reason_t failure)
{
    coll_gpu_slot_mark(&task->slot, &own_partition(task)->done, failure);
    return begin_to_leave(task, pair, failure);
}

static coll_gpu_status_t await_message(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    return coll_gpu_services.request_test(&pair->message, 0, &pair->error)
               ? begin_to_leave(task, pair, COLL_GPU_NO_REASON)
               : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t await_answer(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    const coll_gpu_call_t *on_host = &task->host_copy.call;
    coll_gpu_elements_t block;

    /* The root enters the abort flag before it sends, so after this its silence is final. */
    bool aborted =
        task->team->aborted != MPI_SUCCESS && coll_gpu_task_is_safe(task, &pair->safe_at);
    if (!coll_gpu_slot_sees(&task->slot, &own_partition(task)->done, 0)) {
        return aborted ? begin_to_leave(task, pair, COLL_GPU_HOST_FAILED) : COLL_GPU_IN_PROGRESS;
    }
    coll_gpu_reason_t failure = coll_gpu_slot_note(&task->slot, &own_partition(task)->done);
    if (failure != COLL_GPU_NO_REASON) {
        return begin_to_leave(task, pair, failure);
    }
    coll_gpu_view_elements(on_host, on_host->view[COLL_GPU_TARGET], 0, &block);
    pair->error = coll_gpu_services.receive(task->team->comm, COLL_GPU_TEAM_CHANNEL, on_host->root,
                                            (void *)(uintptr_t)block.address, block.count,
                                            block.type, &pair->message);
    return pair->error == MPI_SUCCESS ? coll_gpu_task_go(task, AWAIT_MESSAGE)
                                      : begin_to_leave(task, pair, COLL_GPU_NO_REASON);
}

static coll_gpu_status_t ask(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    if (task->team->awaits_message) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (!coll_gpu_task_prepare_host_copy(task, false)) {
        return fail(task, pair, COLL_GPU_HOST_FAILED);
    }
    task->team->awaits_message = pair->asks = true;
    task->commitments++;
    coll_gpu_slot_mark(&task->slot, &own_partition(task)->asks, task->outcome.reason);
    return coll_gpu_task_go(task, AWAIT_ANSWER);
}

static coll_gpu_status_t turn_to_message(coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    end_loan(task);
    task->outcome.path =
        coll_gpu_any_on_device(task->memory) ? COLL_GPU_PATH_STAGED : COLL_GPU_PATH_HOST;
    task->outcome.reason = reason;
    coll_gpu_task_remember(task, reason);
    return coll_gpu_task_go(task, ASK);
}

static coll_gpu_status_t await_push(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    coll_gpu_partition_t *partition = own_partition(task);

    if (coll_gpu_slot_sees(&task->slot, &partition->done, 0) &&
        coll_gpu_partition_has_evicted(&task->slot, partition)) {
        task->outcome.policy = coll_gpu_partition_policy(partition);
        return begin_to_leave(task, pair, coll_gpu_slot_note(&task->slot, &partition->done));
    }
    coll_gpu_reason_t reason = coll_gpu_slot_note(&task->slot, &partition->declined);
    return reason != COLL_GPU_NO_REASON ? turn_to_message(task, reason) : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t pull(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (task->starting || !coll_gpu_pair_move(task, pair, &reason)) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_is_error(reason) ? fail(task, pair, reason) : turn_to_message(task, reason);
    }
    bool borrowed = task->executor.plan.holder != task->call.root;
    task->outcome.reason = borrowed ? COLL_GPU_NEAR_HOLDER : COLL_GPU_NO_REASON;
    return begin_to_leave(task, pair, COLL_GPU_NO_REASON);
}

/* A lender that fails, or gets its data by message, is of no use after all. */
static coll_gpu_status_t await_lender(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_partition_t *partition = coll_gpu_slot_partition(slot, task->executor.plan.holder);
    bool done = coll_gpu_slot_sees(slot, &partition->done, 0);

    (void)pair;
    if (coll_gpu_slot_sees(slot, &partition->asks, 0) ||
        (done && coll_gpu_slot_note(slot, &partition->done) != COLL_GPU_NO_REASON)) {
        end_loan(task);
    } else if (!done) {
        return COLL_GPU_IN_PROGRESS;
    }
    return coll_gpu_task_go(task, PULL);
}

/* A nonblocking call may be left alone for long, and would keep the other waiting. */
static bool takes_part_in_loans(const coll_gpu_task_t *task)
{
    return task->call.form == COLL_GPU_BLOCKING && task->algorithm->bin == COLL_GPU_LARGE;
}

/* A rank on this GPU that is still in the call is nearer than a root on another. */
static bool borrow(coll_gpu_task_t *task)
{
    /* A lender never hears that its memory could not be imported, and goes on offering it. */
    if (!takes_part_in_loans(task) || coll_gpu_pair_shares_gpu(task, task->call.root) ||
        task->team->socket_failed) {
        return false;
    }
    /* Only from a lower rank, so that no two wait for each other. */
    for (int rank = 0; rank < task->team->members.rank; rank++) {
        if (coll_gpu_slot_attendance_of(&task->slot, rank) == COLL_GPU_DONE &&
            coll_gpu_pair_agrees(task, rank) && coll_gpu_pair_shares_gpu(task, rank) &&
            coll_gpu_slot_borrow(&task->slot, rank)) {
            task->executor.plan.holder = rank;
            return true;
        }
    }
    return false;
}

static coll_gpu_status_t begin_delivery(coll_gpu_task_t *task)
{
    const coll_gpu_attributes_t *own = &task->own.attributes;
    coll_gpu_plan_t *plan = &task->executor.plan;
    coll_gpu_delivery_t delivery = coll_gpu_pair_delivery(task, task->team->members.rank);

    if (delivery == COLL_GPU_PUSHED) {
        return coll_gpu_task_go(task, AWAIT_PUSH);
    }
    if (delivery == COLL_GPU_SENT) {
        coll_gpu_reason_t otherwise = !own->has_gpu                           ? COLL_GPU_HOST_BUFFER
                                      : own->why_banked == COLL_GPU_NO_SOCKET ? COLL_GPU_NO_SOCKET
                                                                              : COLL_GPU_NO_IPC;
        return turn_to_message(task, own->reason != COLL_GPU_NO_REASON ? own->reason : otherwise);
    }
    plan->partition = task->team->members.rank;
    for (int rank = 0; rank < plan->size; rank++) {
        plan->partition_of[rank] = rank;
    }
    return coll_gpu_task_go(task, borrow(task) ? AWAIT_LENDER : PULL);
}

static coll_gpu_reason_t explain_mismatch(const coll_gpu_task_t *task)
{
    uint64_t sent = coll_gpu_task_attributes(task, task->call.root)->largest_block;
    uint64_t expected = task->own.attributes.largest_block;

    if (sent == expected) {
        coll_gpu_task_explain_difference(task, task->call.root);
        return COLL_GPU_MISMATCHED_CALLS;
    }
    coll_gpu_task_log(task,
                      "rank %d sends %" PRIu64 " bytes where this rank receives %" PRIu64
                      ". Their counts and datatypes must give the same size.",
                      task->call.root, sent, expected);
    return COLL_GPU_MISMATCHED_SIZES;
}

static coll_gpu_reason_t get_ready(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    coll_gpu_reason_t failure = coll_gpu_is_error(task->own.attributes.reason)
                                    ? task->own.attributes.reason
                                    : coll_gpu_pair_offer_ready(task, pair);

    if (pair->said_ready && !pair->lends && takes_part_in_loans(task) &&
        coll_gpu_pair_can_reach(task, task->team->members.rank, COLL_GPU_TARGET)) {
        coll_gpu_slot_lend(&task->slot);
        pair->lends = true;
    }
    return failure;
}

static coll_gpu_status_t await_root(coll_gpu_task_t *task, coll_gpu_pair_t *pair)
{
    const coll_gpu_slot_t *slot = &task->slot;
    int root = task->call.root;

    /* A failure must wait for the root's word: in a staged call this rank still has its part. */
    if (pair->failure == COLL_GPU_NO_REASON) {
        pair->failure = get_ready(task, pair);
    }
    coll_gpu_status_t status = coll_gpu_slot_attendance_of(slot, root);
    COLL_GPU_TRY(status == COLL_GPU_FALLBACK ? coll_gpu_task_give_up(task, COLL_GPU_HOST_BUFFER)
                                             : status);
    coll_gpu_task_note_arrival(task, root);
    if (!coll_gpu_pair_agrees(task, task->team->members.rank)) {
        return begin_to_leave(task, pair, explain_mismatch(task));
    }
    coll_gpu_reason_t reason = coll_gpu_slot_reason(slot);
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, reason);
    }
    if (!coll_gpu_slot_sees(slot, &coll_gpu_slot_descriptor(slot, root)->ready, 0)) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (pair->failure != COLL_GPU_NO_REASON) {
        return fail(task, pair, pair->failure);
    }
    return pair->said_ready ? begin_delivery(task) : COLL_GPU_IN_PROGRESS;
}

coll_gpu_pair_phase_fn *const coll_gpu_receiver_phases[] = {[AWAIT_ROOT] = await_root,
                                                            [AWAIT_PUSH] = await_push,
                                                            [AWAIT_LENDER] = await_lender,
                                                            [PULL] = pull,
                                                            [ASK] = ask,
                                                            [AWAIT_ANSWER] = await_answer,
                                                            [AWAIT_MESSAGE] = await_message,
                                                            [LEAVE] = leave};
