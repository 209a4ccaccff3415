/*
 * The step in which one round of a call runs: the ranks get ready, each share's executor launches
 * its plan, and all wait for the executors' flags.
 */
#include "coll_gpu/operation/operation.h"

static bool is_last_round(const coll_gpu_operation_t *op)
{
    return op->run.round + 1 == op->run.terms.rounds;
}

/* Not a verdict, for the ranks must still wait for the other executors' kernels. */
static void fail_share(coll_gpu_operation_t *op, coll_gpu_share_t *share, coll_gpu_reason_t failure)
{
    op->run.launched = true;
    atomic_store_explicit(&share->done, coll_gpu_seat_stamp(&op->seat, op->run.round) | failure,
                          memory_order_release);
}

/* Until all are ready, some rank may not have seen the flag of the round before. */
static bool may_launch(const coll_gpu_operation_t *op)
{
    /* A later stage needs only the executors' flags, and no word from the other ranks. */
    bool follows_stage = op->plan.by_gpu && op->run.round > 0;

    return follows_stage || (coll_gpu_executor_commit(op) && op->run.said_ready &&
                             coll_gpu_seat_others_ready(&op->seat, op->run.round));
}

static void execute(coll_gpu_operation_t *op)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, op->plan.share);
    CUresult result = CUDA_SUCCESS;

    if (!op->run.launched) {
        if (!may_launch(op)) {
            return;
        }
        result = coll_gpu_executor_launch(op);
    } else if (!coll_gpu_seat_sees(&op->seat, &share->done, op->run.round)) {
        result = coll_gpu_watch_round(op, &share->done);
    } else if (is_last_round(op)) {
        coll_gpu_shed(op, share);
    }
    if (result != CUDA_SUCCESS) {
        fail_share(op, share, coll_gpu_cuda_failed(op, "moving the data", result));
    }
}

static bool round_is_over(const coll_gpu_operation_t *op, coll_gpu_reason_t *failure)
{
    unsigned failed = 0;

    for (int share = 0; share < op->run.terms.shares; share++) {
        coll_gpu_stamp_t *done = &coll_gpu_seat_share(&op->seat, share)->done;

        if (coll_gpu_seat_sees(&op->seat, done, op->run.round)) {
            uint64_t stamp = atomic_load_explicit(done, memory_order_relaxed);

            if (is_last_round(op) &&
                !coll_gpu_has_shed(op, coll_gpu_seat_share(&op->seat, share))) {
                return false;
            }
            /* The executor may have gone on to a later stage since. */
            failed |=
                (stamp & ~COLL_GPU_STAMP_NOTE) == coll_gpu_seat_stamp(&op->seat, op->run.round)
                    ? stamp & COLL_GPU_STAMP_NOTE
                    : 0;
        } else if (!op->plan.by_gpu ||
                   !coll_gpu_seat_has_reached(&op->seat, done, op->run.round + 1)) {
            return false;
        }
    }
    *failure = failed;
    return true;
}

static bool next_round(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t *run = &op->run;

    if (run->round == 0) {
        coll_gpu_note_policy(op, op->plan.share);
        if (run->role == COLL_GPU_CANDIDATE) {
            run->role = COLL_GPU_BYSTANDER;
            run->contending = false;
        }
        coll_gpu_remember_election(op);
    }
    run->round++;
    run->said_ready = false;
    run->launched = false;
    /* A puller has nothing to copy after the last round. */
    if (run->bank != NULL && !(run->terms.pulling && run->round == run->terms.rounds)) {
        return coll_gpu_go(op, coll_gpu_step_copy);
    }
    return run->round < run->terms.rounds || coll_gpu_go(op, coll_gpu_step_depart);
}

static coll_gpu_reason_t get_ready(coll_gpu_operation_t *op)
{
    if (op->run.role == COLL_GPU_CANDIDATE && op->run.leads_until != 0) {
        coll_gpu_reason_t refusal = coll_gpu_lead(op);
        if (refusal != COLL_GPU_NO_REASON) {
            return refusal;
        }
    }
    CUresult result = coll_gpu_offer_ready(op);
    if (result != CUDA_SUCCESS) {
        return coll_gpu_cuda_failed(op, "awaiting the default stream", result);
    }
    if (op->run.role == COLL_GPU_CANDIDATE) {
        coll_gpu_elect(op);
    }
    return op->run.role == COLL_GPU_EXECUTOR ? coll_gpu_executor_prepare(op) : COLL_GPU_NO_REASON;
}

bool coll_gpu_step_exchange(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t reason = get_ready(op);

    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_call_off(op, reason);
    }
    if (op->run.role == COLL_GPU_EXECUTOR && op->run.prepared) {
        execute(op);
    }
    if (round_is_over(op, &reason)) {
        return reason != COLL_GPU_NO_REASON ? coll_gpu_give_up(op, reason) : next_round(op);
    }
    reason = coll_gpu_seat_verdict(&op->seat);
    return reason != COLL_GPU_NO_REASON && coll_gpu_give_up(op, reason);
}
