/*
 * The steps in which ranks tell each other of a call.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

/* Stock v forms can hang if ranks spell no bytes differently, so such a call ends here. */
static bool all_empty(const coll_gpu_operation_t *op)
{
    for (int rank = 0; rank < op->plan.size; rank++) {
        if (coll_gpu_facts_of(op, rank)->largest_block > 0) {
            return false;
        }
    }
    return true;
}

static bool settle(coll_gpu_operation_t *op)
{
    bool any_gpu = false;
    coll_gpu_reason_t refusal = coll_gpu_check_posts(op, &any_gpu);

    for (int rank = 0; coll_gpu_timing && rank < op->plan.size; rank++) {
        coll_gpu_note_post(op, rank);
    }

    if (refusal == COLL_GPU_NO_REASON && !any_gpu && !op->preparing && all_empty(op)) {
        op->run.outcome.path = COLL_GPU_PATH_HOST;
        coll_gpu_forget_evidence(op);
        return coll_gpu_finish(op, MPI_SUCCESS);
    }
    if (refusal != COLL_GPU_NO_REASON || !any_gpu) {
        return coll_gpu_give_up(op, refusal);
    }
    if (op->preparing) {
        return coll_gpu_go(op, coll_gpu_step_invite);
    }
    refusal = coll_gpu_settle_terms(op);
    if (refusal != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op, refusal);
    }
    op->seat.holders_needed = op->run.terms.bank_holders;
    return coll_gpu_go(op, coll_gpu_all_windows(&op->run.terms, &op->facts) > 0
                               ? coll_gpu_step_hold_bank
                               : coll_gpu_step_exchange);
}

/* As far as this rank goes. */
static bool is_zero_copy(const coll_gpu_operation_t *op)
{
    return op->facts.has_gpu && !op->preparing && op->facts.banked_blocks[COLL_GPU_SOURCE] == 0 &&
           op->facts.banked_blocks[COLL_GPU_TARGET] == 0;
}

static bool step_meet(coll_gpu_operation_t *op)
{
    /* Ready early, so that the last rank waits for no answer. A fault stays for the exchange. */
    if (is_zero_copy(op)) {
        coll_gpu_offer_ready(op);
    }
    switch (coll_gpu_seat_attendance(&op->seat)) {
    case COLL_GPU_ALL_POSTED:
        return settle(op);
    case COLL_GPU_SOME_PASSED:
        /* Any other obstacle would be this rank's too. */
        return coll_gpu_give_up(op, COLL_GPU_HOST_BUFFER);
    default:
        return false;
    }
}

/* Cache lines that are not written stay in the readers' caches, and programs repeat their calls. */
static void update(void *shared, const void *own, size_t bytes)
{
    if (memcmp(shared, own, bytes) != 0) {
        memcpy(shared, own, bytes);
    }
}

static void fill_post(coll_gpu_operation_t *op)
{
    coll_gpu_post_t *post = coll_gpu_seat_own_post(&op->seat);

    post->facts = op->facts;
    post->arrived_at = op->run.ticket.times.started_at;
    update(post->exported, op->exported, sizeof post->exported);
    update(coll_gpu_post_party(post), op->party, coll_gpu_party_bytes(op->party->rows));
    if (op->preparing) {
        coll_gpu_prepare_invitation(op, post);
    }
}

bool coll_gpu_step_announce(coll_gpu_operation_t *op)
{
    coll_gpu_setup_t *setup = &op->group->setup;

    if (!coll_gpu_setup_advance(setup)) {
        return false;
    }
    if (setup->error != MPI_SUCCESS) {
        return coll_gpu_finish(op, setup->error);
    }
    /* A first call was described before the nodes were known, and across them there is no bank. */
    if (setup->refusal == COLL_GPU_SEVERAL_NODES && op->obstacle == COLL_GPU_NO_REASON &&
        op->facts.why_banked == COLL_GPU_LARGE_ALLOCATION) {
        coll_gpu_describe(op);
    }
    if (!op->preparing && coll_gpu_may_cross(op->group, &op->call, op->memory)) {
        return coll_gpu_go(op, coll_gpu_step_cross);
    }
    if (setup->refusal != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op,
                                op->obstacle != COLL_GPU_NO_REASON ? op->obstacle : setup->refusal);
    }
    if (!coll_gpu_seat_has_turn(&op->seat)) {
        return false;
    }
    if (op->obstacle != COLL_GPU_NO_REASON) {
        coll_gpu_seat_pass(&op->seat);
        return coll_gpu_give_up(op, op->obstacle);
    }
    if (!coll_gpu_seat_find_slot(&op->seat)) {
        return false;
    }
    fill_post(op);
    coll_gpu_seat_post(&op->seat);
    if (coll_gpu_meets_pairwise(op)) {
        return coll_gpu_go(op, coll_gpu_call_is_root(&op->call) ? coll_gpu_step_open_service
                                                                : coll_gpu_step_await_root);
    }
    if (is_zero_copy(op)) {
        coll_gpu_try_to_lead(op);
    }
    return coll_gpu_go(op, step_meet);
}
