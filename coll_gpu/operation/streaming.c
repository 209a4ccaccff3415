/*
 * The step of a long copy through the host banks. PCIe carries data both ways at once, so ranks
 * pull each chunk as soon as it is in the banks, while the next is on its way there. The whole call
 * fits the banks, so no rank waits to fill its own.
 */
#include "coll_gpu/operation/operation.h"

static uint64_t count_chunks(const coll_gpu_terms_t *terms)
{
    return coll_gpu_divide_up(terms->window, terms->chunk);
}

/* The rank's `copied` counts the chunks as they land. */
static CUresult fill_bank(coll_gpu_operation_t *op)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    coll_gpu_flag_t copied = coll_gpu_flag_of(op, &coll_gpu_seat_own_post(&op->seat)->copied);
    coll_gpu_launch_t *launch = &op->launch;

    coll_gpu_begin_round(op, launch, op->call.arithmetic);
    launch->strategy = COLL_GPU_ENGINE;
    for (uint64_t i = 0; i < count_chunks(terms) && launch->result == CUDA_SUCCESS; i++) {
        coll_gpu_copy_banked(op, COLL_GPU_SOURCE, i * terms->chunk, terms->chunk, launch);
        coll_gpu_launch_end(launch, &copied, coll_gpu_seat_stamp(&op->seat, i));
    }
    coll_gpu_note_launch(op, launch);
    return launch->result;
}

/* This rank's own bank counts too: in place, a pull overwrites what goes into it. */
static bool has_landed(const coll_gpu_operation_t *op, uint64_t chunk)
{
    for (int rank = 0; rank < op->plan.size; rank++) {
        coll_gpu_post_t *post = coll_gpu_seat_post_of(&op->seat, rank);

        if (coll_gpu_all_windows(&op->run.terms, &post->facts) > 0 &&
            !coll_gpu_seat_has_reached(&op->seat, &post->copied, chunk)) {
            return false;
        }
    }
    return true;
}

/* Returns CUDA_ERROR_NOT_READY until the last chunk is launched. */
static CUresult pull_chunks(coll_gpu_operation_t *op)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    CUresult result = coll_gpu_poll_default_stream(op);

    while (result == CUDA_SUCCESS) {
        uint64_t chunk = op->run.chunks_pulled;

        if (!has_landed(op, chunk)) {
            result = op->run.bank != NULL ? coll_gpu_watch_round(op, NULL) : CUDA_SUCCESS;
            return result == CUDA_SUCCESS ? CUDA_ERROR_NOT_READY : result;
        }
        coll_gpu_executor_encode(op, chunk * terms->chunk, terms->chunk);
        /* The flag follows the earlier chunks, even if this rank has nothing in the last. */
        op->run.pulled_any |= op->launch.queued || op->launch.used_kernel;
        op->launch.queued = op->run.pulled_any;
        if (++op->run.chunks_pulled == count_chunks(terms)) {
            return coll_gpu_executor_fire(op);
        }
        result = coll_gpu_launch_end(&op->launch, NULL, 0);
    }
    return result;
}

static bool step_pull(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t verdict = coll_gpu_seat_verdict(&op->seat);

    if (verdict != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op, verdict);
    }
    CUresult result = pull_chunks(op);
    if (result == CUDA_SUCCESS) {
        op->run.said_ready = true; /* nobody asks */
        return coll_gpu_go(op, coll_gpu_step_exchange);
    }
    return result != CUDA_ERROR_NOT_READY &&
           coll_gpu_call_off(op, coll_gpu_cuda_failed(op, "copying from the banks", result));
}

/* Nothing is launched until all have committed, so only a failure can leave work in flight. */
bool coll_gpu_step_stream(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t reason = coll_gpu_seat_verdict(&op->seat);

    if (reason == COLL_GPU_NO_REASON) {
        if (op->starting || !coll_gpu_seat_all_hold(&op->seat)) {
            return false;
        }
        op->run.role = COLL_GPU_EXECUTOR;
        reason = coll_gpu_executor_prepare(op);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return coll_gpu_call_off(op, reason);
    }
    if (!coll_gpu_executor_commit(op)) {
        return false;
    }

    CUresult result = op->run.bank != NULL ? fill_bank(op) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS) {
        return coll_gpu_call_off(op, coll_gpu_cuda_failed(op, "filling the bank", result));
    }
    return coll_gpu_go(op, step_pull);
}

void coll_gpu_stop_streaming(const coll_gpu_operation_t *op)
{
    if (op->run.terms.chunk != 0 && op->context != NULL && op->run.prepared) {
        coll_gpu_cuda.cuStreamSynchronize(op->context->stream);
        coll_gpu_cuda.cuStreamSynchronize(CU_STREAM_LEGACY);
    }
}
