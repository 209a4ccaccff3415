/*
 * The steps of a pairwise call's root, which stays until every receiver has been served.
 */
#include "coll_gpu/operation/pairwise.h"

static coll_gpu_step_fn step_serve;

static void note_failure(coll_gpu_operation_t *op, coll_gpu_reason_t failure)
{
    op->run.failure = coll_gpu_max(op->run.failure, failure);
}

static void release_receiver(coll_gpu_operation_t *op, int rank, coll_gpu_reason_t failure)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, rank);

    note_failure(op, failure);
    coll_gpu_share_tell(&share->strategy, op->run.outcome.policy.strategy);
    coll_gpu_share_tell(&share->mapping, op->run.outcome.policy.mapping);
    coll_gpu_share_tell(&share->sheds, false);
    coll_gpu_seat_mark(&op->seat, &share->done, failure);
    op->peer[rank].service = COLL_GPU_SERVED;
}

static bool step_push(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (!coll_gpu_pair_move(op, &reason)) {
        return false;
    }
    if (reason == COLL_GPU_STOPPED) {
        return true;
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        if (!coll_gpu_plan_serves(&op->plan, rank)) {
            continue;
        }
        if (reason == COLL_GPU_NO_REASON || coll_gpu_is_error(reason)) {
            release_receiver(op, rank, reason);
        } else if (rank == op->call.root) {
            coll_gpu_complain(op, "there is no memory to plan the copy of the root's own block.");
            release_receiver(op, rank, COLL_GPU_HOST_FAILED);
        } else {
            coll_gpu_seat_mark(&op->seat, &coll_gpu_seat_share(&op->seat, rank)->declined, reason);
            op->peer[rank].service = COLL_GPU_WATCHED;
        }
    }
    return coll_gpu_go(op, step_serve);
}

/* The root's own block needs no mapping, so it goes alone, where no refusal can touch it. */
static bool push(coll_gpu_operation_t *op, int first)
{
    int root = op->call.root;

    op->plan.share = first;
    op->run.terms.spans_gpus = false;
    for (int rank = 0; rank < op->plan.size; rank++) {
        bool served = op->peer[rank].service == COLL_GPU_DUE && (rank == root) == (first == root);

        op->plan.share_of[rank] = served ? first : -1;
        op->run.terms.spans_gpus |= served && !coll_gpu_pair_shares_gpu(op, rank);
    }
    return coll_gpu_go(op, step_push);
}

static void mail(coll_gpu_operation_t *op, int rank)
{
    const coll_gpu_call_t *twin = &op->staging.call;
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, rank);
    coll_gpu_elements_t block;

    coll_gpu_view_elements(twin, twin->view[COLL_GPU_SOURCE], twin->collective->splits ? rank : 0,
                           &block);
    int error = coll_gpu_services.send(op->group->comm, COLL_GPU_NODE_CHANNEL, rank,
                                       (void *)(uintptr_t)block.address, block.count, block.type,
                                       &op->peer[rank].message);
    op->run.outcome.reason = coll_gpu_seat_note(&op->seat, &share->asks);
    release_receiver(op, rank, error == MPI_SUCCESS ? COLL_GPU_NO_REASON : COLL_GPU_HOST_FAILED);
    if (error == MPI_SUCCESS) {
        op->peer[rank].service = COLL_GPU_MAILING;
        op->run.commitments++;
    } else {
        coll_gpu_complain(op, "the message to rank %d could not be sent: error %d.", rank, error);
    }
}

/* The source is copied to the host when the first receiver asks. */
static bool step_answer(coll_gpu_operation_t *op)
{
    if (op->group->stopped != MPI_SUCCESS || !coll_gpu_go_inside(op)) {
        return coll_gpu_go(op, step_serve);
    }
    if (op->run.outcome.path != COLL_GPU_PATH_STAGED && op->run.failure == COLL_GPU_NO_REASON) {
        if (coll_gpu_prepare_staging(op) != MPI_SUCCESS) {
            note_failure(op, COLL_GPU_HOST_FAILED);
            return true;
        }
        CUresult result = coll_gpu_stage_side(op, &op->staging, COLL_GPU_SOURCE);
        if (result == CUDA_ERROR_NOT_READY) {
            return false;
        }
        if (result == CUDA_SUCCESS) {
            op->run.outcome.path = COLL_GPU_PATH_STAGED;
        } else {
            note_failure(op, coll_gpu_cuda_failed(op, "copying to the host", result));
        }
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        if (op->peer[rank].service == COLL_GPU_ASKING &&
            op->run.outcome.path == COLL_GPU_PATH_STAGED) {
            mail(op, rank);
        } else if (op->peer[rank].service == COLL_GPU_ASKING) {
            release_receiver(op, rank, op->run.failure);
        }
    }
    return coll_gpu_go(op, step_serve);
}

static coll_gpu_service_t greet(coll_gpu_operation_t *op, int rank)
{
    coll_gpu_attendance_t attendance = coll_gpu_seat_attendance_of(&op->seat, rank);

    if (attendance == COLL_GPU_SOME_AWAITED) {
        return COLL_GPU_AWAITED;
    }
    if (attendance == COLL_GPU_SOME_PASSED || !coll_gpu_pair_agrees(op, rank)) {
        if (attendance == COLL_GPU_SOME_PASSED) {
            coll_gpu_complain(
                op, "rank %d has another call, root or size. All ranks must pass the same.", rank);
        } else {
            coll_gpu_explain_signature(op, rank);
        }
        note_failure(op, COLL_GPU_MISMATCHED_CALLS);
        return COLL_GPU_SERVED;
    }
    coll_gpu_note_post(op, rank);
    if (coll_gpu_pair_route(op, rank) != COLL_GPU_PUSHED ||
        coll_gpu_seat_sees(&op->seat, &coll_gpu_seat_share(&op->seat, rank)->done, 0)) {
        return COLL_GPU_WATCHED;
    }
    return coll_gpu_seat_sees(&op->seat, &coll_gpu_seat_post_of(&op->seat, rank)->ready, 0)
               ? COLL_GPU_DUE
               : COLL_GPU_AWAITED;
}

static coll_gpu_service_t attend(coll_gpu_operation_t *op, int rank)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, rank);

    switch (op->peer[rank].service) {
    case COLL_GPU_AWAITED:
        return greet(op, rank);
    case COLL_GPU_WATCHED:
        if (coll_gpu_seat_sees(&op->seat, &share->done, 0)) {
            return coll_gpu_has_shed(op, share) ? COLL_GPU_SERVED : COLL_GPU_WATCHED;
        }
        return coll_gpu_seat_sees(&op->seat, &share->asks, 0) ? COLL_GPU_ASKING : COLL_GPU_WATCHED;
    case COLL_GPU_MAILING:
        if (!coll_gpu_services.request_test(&op->peer[rank].message, &op->run.error)) {
            return COLL_GPU_MAILING;
        }
        op->run.commitments--;
        return COLL_GPU_SERVED;
    default:
        return op->peer[rank].service;
    }
}

static bool step_serve(coll_gpu_operation_t *op)
{
    int root = op->call.root;
    int first_due = -1;
    bool asked = false;
    bool all_served = true;

    if (op->starting) {
        return false;
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        coll_gpu_service_t service = attend(op, rank);

        op->peer[rank].service = service;
        if (service == COLL_GPU_DUE && (first_due < 0 || first_due == root)) {
            first_due = rank;
        }
        asked |= service == COLL_GPU_ASKING;
        all_served &= service == COLL_GPU_SERVED;
    }
    if (op->group->stopped != MPI_SUCCESS) {
        return false; /* it only sees its messages through */
    }
    if (first_due >= 0) {
        return push(op, first_due);
    }
    if (asked) {
        return coll_gpu_go(op, step_answer);
    }
    if (!all_served) {
        return false;
    }
    return op->run.failure != COLL_GPU_NO_REASON ? coll_gpu_give_up(op, op->run.failure)
                                                 : coll_gpu_finish(op, op->run.error);
}

bool coll_gpu_step_open_service(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t reason = op->facts.refusal;

    if (reason == COLL_GPU_NO_REASON) {
        if (op->facts.has_gpu && op->starting && !coll_gpu_is_warm(op)) {
            return false;
        }
        reason = op->facts.has_gpu ? coll_gpu_warm_up(op) : COLL_GPU_HOST_BUFFER;
    }
    CUresult result = reason == COLL_GPU_NO_REASON ? coll_gpu_offer_ready(op) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS) {
        reason = coll_gpu_cuda_failed(op, "awaiting the default stream", result);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_call_off(op, reason);
    }
    if (!op->run.said_ready) {
        return false;
    }

    coll_gpu_pair_begin(op);
    for (int rank = 0; rank < op->plan.size; rank++) {
        op->peer[rank].service = COLL_GPU_AWAITED;
    }
    op->peer[op->call.root].service =
        op->call.view[COLL_GPU_TARGET].blocks > 0 ? COLL_GPU_DUE : COLL_GPU_SERVED;
    return coll_gpu_go(op, step_serve);
}
