/*
 * The step in which one round of a call runs: the ranks get ready, one of them becomes each share's
 * executor, and all wait for the executors' flags.
 *
 * Without MPS a GPU serves one process at a time, and a switch costs over 100 microseconds. So the
 * executor should be the rank whose context is on the GPU already: the previous executor, unless
 * another rank came late, which most likely has just used the GPU.
 */
#include "coll_gpu/operation/operation.h"

#define LATE_NS 40000
/* How long the favorite has to claim a nonblocking call. It may be away, computing. */
#define GRACE_NS 10000

CUresult coll_gpu_offer_ready(coll_gpu_operation_t *op)
{
    if (op->run.said_ready) {
        return CUDA_SUCCESS;
    }
    CUresult result = coll_gpu_poll_default_stream(op);
    if (result != CUDA_SUCCESS) {
        return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
    }
    if (op->run.round == 0) {
        coll_gpu_post_t *post = coll_gpu_seat_own_post(&op->seat);

        post->ready_at = coll_gpu_nanoseconds();
        post->executed_last = op->context != NULL && op->context->executed_last;
    }
    coll_gpu_seat_say_ready(&op->seat, op->run.round);
    op->run.said_ready = true;
    return CUDA_SUCCESS;
}

/* The same on every rank of the share, since it reads nothing but the posts. */
static int find_favorite(const coll_gpu_operation_t *op)
{
    int previous = -1;
    int last = -1;
    int64_t last_at = INT64_MIN;
    int64_t runner_up_at = INT64_MIN;

    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_post_t *post = coll_gpu_seat_post_of(&op->seat, rank);

        if (!post->facts.has_gpu || op->plan.share_of[rank] != op->plan.share) {
            continue;
        }
        if (post->executed_last && previous < 0) {
            previous = rank;
        }
        if (post->ready_at > last_at) {
            runner_up_at = last_at;
            last_at = post->ready_at;
            last = rank;
        } else if (post->ready_at > runner_up_at) {
            runner_up_at = post->ready_at;
        }
    }
    return previous < 0 || runner_up_at < last_at - LATE_NS ? last : previous;
}

static coll_gpu_role_t contend(coll_gpu_operation_t *op, bool favorite)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, op->plan.share);

    if (coll_gpu_seat_sees(&op->seat, &share->claimed, 0)) {
        return COLL_GPU_BYSTANDER;
    }
    if (!favorite) {
        int64_t now = coll_gpu_nanoseconds();

        op->run.since = op->run.since != 0 ? op->run.since : now;
        if (now - op->run.since < GRACE_NS) {
            return COLL_GPU_CANDIDATE;
        }
    }
    return coll_gpu_seat_claim(&op->seat, op->plan.share) ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
}

static bool elect(coll_gpu_operation_t *op)
{
    if (!coll_gpu_seat_all_ready(&op->seat, 0) || (op->starting && !coll_gpu_is_warm(op))) {
        return false;
    }
    bool favorite = find_favorite(op) == op->group->members.rank;
    if (op->call.form == COLL_GPU_BLOCKING) {
        op->run.role = favorite ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
    } else {
        op->run.role = contend(op, favorite);
    }

    if (op->run.role == COLL_GPU_EXECUTOR) {
        coll_gpu_reason_t refusal = coll_gpu_executor_prepare(op);
        if (refusal != COLL_GPU_NO_REASON) {
            return coll_gpu_call_off(op, refusal);
        }
        atomic_store_explicit(&coll_gpu_seat_share(&op->seat, op->plan.share)->mapped,
                              coll_gpu_seat_stamp(&op->seat, 0), memory_order_release);
    }
    /* The last rank to start sits out the grace, so that the call runs while all ranks compute. */
    return op->run.role != COLL_GPU_CANDIDATE || op->starting;
}

static bool all_mapped(const coll_gpu_operation_t *op)
{
    for (int share = 0; share < op->run.terms.shares; share++) {
        if (!coll_gpu_seat_sees(&op->seat, &coll_gpu_seat_share(&op->seat, share)->mapped, 0)) {
            return false;
        }
    }
    return true;
}

static void execute(coll_gpu_operation_t *op)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, op->plan.share);
    CUresult result = CUDA_SUCCESS;

    if (!op->run.launched) {
        if (all_mapped(op) && coll_gpu_seat_all_ready(&op->seat, op->run.round)) {
            result = coll_gpu_executor_launch(op);
            coll_gpu_note_launch(op);
        }
    } else if (!coll_gpu_seat_sees(&op->seat, &share->done, op->run.round)) {
        result = coll_gpu_watch_launch(op);
    }
    if (result != CUDA_SUCCESS) {
        /* Not a verdict, for the ranks must still wait for the other executors' kernels. */
        coll_gpu_reason_t failure = coll_gpu_cuda_failed(op, "moving the data", result);
        atomic_store_explicit(&share->done, coll_gpu_seat_stamp(&op->seat, op->run.round) | failure,
                              memory_order_release);
    }
}

static bool round_is_over(const coll_gpu_operation_t *op, coll_gpu_reason_t *failure)
{
    for (int share = 0; share < op->run.terms.shares; share++) {
        coll_gpu_stamp_t *done = &coll_gpu_seat_share(&op->seat, share)->done;

        if (!coll_gpu_seat_sees(&op->seat, done, op->run.round)) {
            return false;
        }
        *failure |= atomic_load_explicit(done, memory_order_relaxed) & COLL_GPU_STAMP_NOTE;
    }
    return true;
}

static bool next_round(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t *run = &op->run;

    if (run->round == 0) {
        run->outcome.strategy = atomic_load_explicit(
            &coll_gpu_seat_share(&op->seat, op->plan.share)->strategy, memory_order_relaxed);
        if (run->role == COLL_GPU_CANDIDATE) {
            run->role = COLL_GPU_BYSTANDER;
        }
        if (op->context != NULL) {
            op->context->executed_last = run->role == COLL_GPU_EXECUTOR;
        }
    }
    run->round++;
    run->said_ready = false;
    run->launched = false;
    if (op->facts.window != 0) {
        return coll_gpu_go(op, coll_gpu_step_copy);
    }
    return run->round < run->terms.rounds || coll_gpu_finish(op, MPI_SUCCESS);
}

bool coll_gpu_step_exchange(coll_gpu_operation_t *op)
{
    coll_gpu_reason_t failure = COLL_GPU_NO_REASON;
    CUresult result = coll_gpu_offer_ready(op);

    if (result != CUDA_SUCCESS) {
        return coll_gpu_call_off(op,
                                 coll_gpu_cuda_failed(op, "awaiting the default stream", result));
    }
    if (op->run.role == COLL_GPU_CANDIDATE && elect(op)) {
        return true;
    }
    if (op->run.role == COLL_GPU_EXECUTOR) {
        execute(op);
    }
    if (round_is_over(op, &failure)) {
        return failure != COLL_GPU_NO_REASON ? coll_gpu_give_up(op, failure) : next_round(op);
    }
    failure = coll_gpu_seat_verdict(&op->seat);
    return failure != COLL_GPU_NO_REASON && coll_gpu_give_up(op, failure);
}
