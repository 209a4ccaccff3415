/*
 * The steps of a long copy through the host banks. PCIe carries data both ways at once, so a rank
 * pulls each block as soon as it is in its owner's bank, while others are on their way there. The
 * whole call fits the banks, so it is one round.
 */
#include "coll_gpu/operation/operation.h"

static int own_blocks(const coll_gpu_operation_t *op)
{
    return coll_gpu_windows(&op->run.terms, &op->facts, COLL_GPU_SOURCE);
}

/* An event follows each block that is copied. A flag would hold up the next copy. */
static CUresult fill_bank(coll_gpu_operation_t *op)
{
    coll_gpu_launch_t *launch = &op->launch;

    coll_gpu_begin_round(op, launch, op->call.arithmetic);
    launch->policy.strategy = COLL_GPU_ENGINE;
    for (int i = 0; i < own_blocks(op); i++) {
        if (!coll_gpu_copy_banked(op, COLL_GPU_SOURCE, i, 0, launch)) {
            continue;
        }
        CUresult result = coll_gpu_launch_end(launch, NULL, 0);
        if (result != CUDA_SUCCESS) {
            return result;
        }
        CU_TRY(cuEventCreate(&op->peer[i].landed, CU_EVENT_DISABLE_TIMING));
        CU_TRY(cuEventRecord(op->peer[i].landed, launch->stream));
    }
    return launch->result;
}

static void forget_event(coll_gpu_peer_t *peer)
{
    if (peer->landed != NULL) {
        coll_gpu_cuda.cuEventDestroy(peer->landed);
        peer->landed = NULL;
    }
}

/* The round of the rank's `copied` is the last of its blocks to have landed. */
static CUresult announce_blocks(coll_gpu_operation_t *op)
{
    for (; op->run.blocks_landed < own_blocks(op); op->run.blocks_landed++) {
        coll_gpu_peer_t *peer = &op->peer[op->run.blocks_landed];

        if (peer->landed != NULL) {
            CU_TRY(cuEventQuery(peer->landed));
            op->run.drained = true; /* the copy came after the default stream's work */
        }
        atomic_store_explicit(&coll_gpu_seat_own_post(&op->seat)->copied,
                              coll_gpu_seat_stamp(&op->seat, op->run.blocks_landed),
                              memory_order_release);
        forget_event(peer);
    }
    return CUDA_SUCCESS;
}

/* A puller has at most one move from each rank. Returns whether all are launched. */
static bool pull_blocks(coll_gpu_operation_t *op)
{
    bool all = true;

    for (size_t i = 0; i < op->plan.moves; i++) {
        const coll_gpu_move_t *move = &op->plan.move[i];
        coll_gpu_ref_t from = op->plan.ref[move->first_ref];
        coll_gpu_post_t *post = coll_gpu_seat_post_of(&op->seat, from.rank);

        if (op->peer[from.rank].pulled) {
            continue;
        }
        if (!coll_gpu_seat_has_reached(&op->seat, &post->copied, from.block)) {
            all = false;
            continue;
        }
        op->peer[from.rank].pulled = true;
        coll_gpu_executor_add_move(op, move);
    }
    return all;
}

/* Returns CUDA_ERROR_NOT_READY until the rank's bank is full and all its pulls are launched. */
static CUresult stream(coll_gpu_operation_t *op)
{
    CUresult filling = announce_blocks(op);

    /* In place, a pull overwrites what goes into the bank. */
    if (filling != CUDA_SUCCESS &&
        (filling != CUDA_ERROR_NOT_READY || op->party->in_place || !op->run.drained)) {
        return filling;
    }
    if (!op->run.pulls_begun) {
        CUresult result = coll_gpu_poll_default_stream(op);
        if (result != CUDA_SUCCESS) {
            return result;
        }
        op->run.pulls_begun = true;
        coll_gpu_executor_begin(op);
        op->launch.policy.coalesce = false; /* or each pull would wait for the next */
    }
    return pull_blocks(op) ? filling : CUDA_ERROR_NOT_READY;
}

static bool step_pull(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t verdict = coll_gpu_seat_verdict(&op->seat);

    if (verdict != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op, verdict);
    }
    CUresult result = stream(op);
    if (result == CUDA_ERROR_NOT_READY) {
        return false;
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_executor_fire(op);
    }
    if (result != CUDA_SUCCESS) {
        return coll_gpu_call_off(op, coll_gpu_cuda_failed(op, "copying through the banks", result));
    }
    op->run.said_ready = true; /* nobody asks */
    return coll_gpu_go(op, coll_gpu_step_exchange);
}

bool coll_gpu_step_stream(coll_gpu_operation_t *op)
{
    for (int rank = 0; rank < op->plan.size; rank++) {
        op->peer[rank].pulled = false;
    }
    CUresult result = own_blocks(op) > 0 ? fill_bank(op) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS) {
        return coll_gpu_call_off(op, coll_gpu_cuda_failed(op, "filling the bank", result));
    }
    return coll_gpu_go(op, step_pull);
}

void coll_gpu_stop_streaming(coll_gpu_operation_t *op)
{
    if (op->run.terms.streamed && op->context != NULL && op->run.prepared) {
        coll_gpu_cuda.cuStreamSynchronize(op->context->stream);
        coll_gpu_cuda.cuStreamSynchronize(CU_STREAM_LEGACY);
        for (int i = 0; i < own_blocks(op); i++) {
            forget_event(&op->peer[i]);
        }
    }
}
