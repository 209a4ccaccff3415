/*
 * The steps in which ranks tell each other of a call and settle its terms. The terms follow from
 * the posts alone, so every rank arrives at the same.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

static const coll_gpu_facts_t *facts_of(const coll_gpu_operation_t *op, int rank)
{
    return &coll_gpu_seat_post_of(&op->seat, rank)->facts;
}

static bool differ(const coll_gpu_signature_t *a, const coll_gpu_signature_t *b)
{
    return memcmp(a, b, sizeof *a) != 0;
}

static void explain_mismatch(const coll_gpu_operation_t *op)
{
    const coll_gpu_signature_t *ours = &op->facts.signature;
    const coll_gpu_signature_t *first = &facts_of(op, 0)->signature;

    if (ours->collective != first->collective || ours->form != first->form) {
        coll_gpu_complain(op, "rank 0 called %s%s instead. All ranks must make the same call.",
                          ours->collective == first->collective ? "another form of " : "",
                          coll_gpu_collective_name(first->collective));
    } else if (ours->root != first->root) {
        coll_gpu_complain(op, "the root is %d here and %d on rank 0. All ranks must pass the same.",
                          ours->root, first->root);
    } else if (differ(ours, first)) {
        coll_gpu_complain(op,
                          "the op or the datatype is not rank 0's. All ranks must pass the same.");
    }
}

/* Returns why the ranks cannot go on together. */
static coll_gpu_reason_t read_posts(coll_gpu_operation_t *op, bool *any_gpu)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    coll_gpu_reason_t refusal = COLL_GPU_NO_REASON;
    uint64_t largest = 1;

    terms->window = UINT64_MAX;
    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = facts_of(op, rank);

        if (differ(&facts->signature, &op->facts.signature)) {
            explain_mismatch(op);
            return COLL_GPU_MISMATCHED_CALLS;
        }
        refusal = refusal != COLL_GPU_NO_REASON ? refusal : facts->refusal;
        *any_gpu |= facts->has_gpu;
        largest = coll_gpu_max(largest, facts->largest_block);
        if (facts->window != 0) {
            terms->banked_ranks++;
            terms->window = coll_gpu_min(terms->window, facts->window);
        }
    }
    terms->window = coll_gpu_min(terms->window, coll_gpu_round_up(largest, COLL_GPU_WINDOW_UNIT));
    terms->rounds = coll_gpu_divide_up(largest, terms->window);
    op->run.outcome.bin = largest <= facts_of(op, 0)->small_max ? COLL_GPU_SMALL : COLL_GPU_LARGE;
    op->run.outcome.path = terms->banked_ranks > 0 ? COLL_GPU_PATH_BANKED : COLL_GPU_PATH_ZERO_COPY;
    return refusal;
}

/* The share of a lower rank on the same GPU, or -1. */
static int find_share(const coll_gpu_operation_t *op, int rank)
{
    for (int lower = 0; lower < rank; lower++) {
        const coll_gpu_facts_t *facts = facts_of(op, lower);

        if (facts->has_gpu && !memcmp(&facts->gpu, &facts_of(op, rank)->gpu, sizeof facts->gpu)) {
            return op->plan.share_of[lower];
        }
    }
    return -1;
}

/* A small call is one share. A large one has a share for each GPU; ranks with none join the first.
 */
static void divide_work(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;

    for (int rank = 0; rank < op->plan.size; rank++) {
        int share = 0;

        if (op->run.outcome.bin == COLL_GPU_LARGE && facts_of(op, rank)->has_gpu) {
            share = find_share(op, rank);
            share = share >= 0 ? share : terms->shares++;
        }
        op->plan.share_of[rank] = share;
    }
    terms->shares += terms->shares == 0;
    op->plan.share = op->plan.share_of[op->group->members.rank];
    op->run.role = op->facts.has_gpu ? COLL_GPU_CANDIDATE : COLL_GPU_BYSTANDER;
}

static bool settle(coll_gpu_operation_t *op)
{
    bool any_gpu = false;
    coll_gpu_reason_t refusal = read_posts(op, &any_gpu);
    bool only_meets = op->call.collective->algorithm[COLL_GPU_SMALL] == NULL;

    if (refusal != COLL_GPU_NO_REASON || !(any_gpu || only_meets)) {
        return coll_gpu_give_up(op, refusal);
    }
    if (op->preparing) {
        return coll_gpu_go(op, coll_gpu_step_invite);
    }
    if (only_meets) {
        op->run.outcome.path = COLL_GPU_PATH_SHARED_MEMORY;
        return coll_gpu_finish(op, MPI_SUCCESS);
    }
    divide_work(op);
    return coll_gpu_go(op,
                       op->facts.window != 0 ? coll_gpu_step_hold_bank : coll_gpu_step_exchange);
}

static bool step_meet(coll_gpu_operation_t *op)
{
    /* Ready before the others arrive, so that the last to arrive need not wait for an answer. A
     * fault stays, for the exchange to report. */
    if (op->facts.has_gpu && op->facts.window == 0 && !op->preparing) {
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

static void fill_post(coll_gpu_operation_t *op)
{
    coll_gpu_post_t *post = coll_gpu_seat_own_post(&op->seat);

    post->facts = op->facts;
    if (op->call.collective->algorithm[COLL_GPU_SMALL] != NULL) {
        memcpy(post->exported, op->exported, sizeof post->exported);
        memcpy(coll_gpu_post_party(post), op->party, coll_gpu_party_bytes(op->party->rows));
    }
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
    return coll_gpu_go(op, step_meet);
}
