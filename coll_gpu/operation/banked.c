/*
 * The steps of a rank whose buffers its peers cannot reach. It takes its bank, and between rounds
 * copies the last round's results out of it and the next round's sources in.
 */
#include "coll_gpu/operation/operation.h"

void coll_gpu_draw_on_banks(const coll_gpu_operation_t *op, coll_gpu_launch_t *launch)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    /* A rank that copies to itself needs a turn on the GPU anyway; one kernel is then quickest. */
    bool by_kernel = terms->pulling && coll_gpu_call_keeps_block(&op->call);

    if (terms->host_banks && !by_kernel) {
        launch->policy.strategy = COLL_GPU_ENGINE;
        launch->from_host = true;
    }
}

static void copy_side(const coll_gpu_operation_t *op, int side, uint64_t round,
                      coll_gpu_launch_t *launch)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    uint64_t skip = round * terms->window;
    bool inward = side == COLL_GPU_SOURCE;

    for (int i = 0; i < coll_gpu_windows(terms, &op->facts, side); i++) {
        const coll_gpu_block_t *block = coll_gpu_party_block(op->party, side, i);

        if (block->bytes <= skip || coll_gpu_skips_bank(op, side, i)) {
            continue;
        }
        coll_gpu_operand_t own =
            coll_gpu_operand(coll_gpu_party_address(op->party, side, i), skip, &block->pattern);
        coll_gpu_operand_t bank = {.address = op->run.bank_address +
                                              coll_gpu_window_offset(terms, &op->facts, side, i)};

        coll_gpu_launch_copy(launch, inward ? &own : &bank, inward ? &bank : &own,
                             coll_gpu_min(terms->window, block->bytes - skip));
    }
}

/*
 * In place, the bytes that go out lie before those that come in, so one launch does both. The
 * element type matters only for its padding.
 */
static CUresult launch_copies(coll_gpu_operation_t *op, coll_gpu_stamp_t *copied)
{
    coll_gpu_element_t element = coll_gpu_kernel_arithmetic(op).element;
    coll_gpu_arithmetic_t copy = {coll_gpu_element_is_padded(element) ? element : COLL_GPU_UINT8,
                                  COLL_GPU_COPY};
    coll_gpu_launch_t launch;

    coll_gpu_begin_round(op, &launch, copy);
    if (op->run.round > 0) {
        coll_gpu_draw_on_banks(op, &launch);
        copy_side(op, COLL_GPU_TARGET, op->run.round - 1, &launch);
    } else if (op->run.terms.host_banks) {
        launch.policy.strategy = COLL_GPU_ENGINE;
    }
    copy_side(op, COLL_GPU_SOURCE, op->run.round, &launch);
    return coll_gpu_launch_round(op, &launch, copied);
}

bool coll_gpu_step_copy(coll_gpu_operation_t *op)
{
    coll_gpu_stamp_t *copied = &coll_gpu_seat_own_post(&op->seat)->copied;
    bool last = op->run.round == op->run.terms.rounds;
    CUresult result =
        op->run.launched ? coll_gpu_watch_round(op, copied) : launch_copies(op, copied);

    if (result != CUDA_SUCCESS) {
        coll_gpu_reason_t failure = coll_gpu_cuda_failed(op, "copying through the bank", result);
        /* After the last round the others have their results, and may have left. */
        return last ? coll_gpu_give_up(op, failure) : coll_gpu_call_off(op, failure);
    }
    /* A puller has time for this now. It acts on a refusal once its copy is out of the way. */
    if (op->run.terms.pulling && coll_gpu_executor_prepare(op) == COLL_GPU_NO_REASON) {
        coll_gpu_executor_commit(op);
    }
    if (!coll_gpu_seat_sees(&op->seat, copied, op->run.round)) {
        return false;
    }
    op->run.launched = false;

    return last ? coll_gpu_finish(op, MPI_SUCCESS) : coll_gpu_go(op, coll_gpu_step_exchange);
}

/*
 * Calls on different communicators may reach the banks in a different order on each rank. Until a
 * call has the banks of all its ranks, it yields them to a call that precedes it. So the first call
 * in that order gets all of its own, and no cycle of waits can last.
 */
static bool take_bank(coll_gpu_operation_t *op)
{
    coll_gpu_bank_t *bank = op->run.bank;

    if (bank->holder == &op->seat) {
        return true;
    }
    if (bank->holder != NULL && !(coll_gpu_seat_precedes(&op->seat, bank->holder) &&
                                  coll_gpu_seat_withdraw(bank->holder))) {
        return false;
    }
    bank->holder = &op->seat;
    coll_gpu_seat_hold(&op->seat);
    return true;
}

static coll_gpu_reason_t find_bank(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t refusal = coll_gpu_warm_up(op);

    if (refusal == COLL_GPU_NO_REASON) {
        refusal =
            coll_gpu_bank_find(op->run.terms.host_banks ? NULL : op->context,
                               op->run.terms.bank_bytes, &op->run.bank, &op->run.bank_address);
    }
    if (refusal == COLL_GPU_NO_REASON) {
        coll_gpu_seat_own_post(&op->seat)->bank = op->run.bank->exported;
    }
    return refusal;
}

bool coll_gpu_step_hold_bank(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t reason = coll_gpu_seat_verdict(&op->seat);

    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op, reason);
    }
    if (op->starting) {
        return false; /* making a bank, or a datatype's table, may wait for the GPU */
    }

    /* Banks must not be held idle, unless nothing else could use them: then the GPU can wait. */
    bool idle_anyway = op->call.form == COLL_GPU_BLOCKING && op->alone;
    CUresult result = idle_anyway ? CUDA_SUCCESS : coll_gpu_poll_default_stream(op);
    if (result == CUDA_ERROR_NOT_READY) {
        return false;
    }
    if (result != CUDA_SUCCESS) {
        reason = coll_gpu_cuda_failed(op, "awaiting the default stream", result);
    } else if (op->run.bank == NULL) {
        reason = find_bank(op);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_call_off(op, reason);
    }
    return take_bank(op) && coll_gpu_seat_all_hold(&op->seat) &&
           coll_gpu_go(op, coll_gpu_step_copy);
}
