/*
 * When a rank is ready, and which of the ready ranks becomes a share's executor.
 *
 * Without MPS a GPU serves one process at a time, and a switch costs over 100 microseconds. So the
 * favorite is the rank whose context is on the GPU already: the previous executor, unless another
 * rank came late, which most likely has just used the GPU. One late arrival after a calm stretch is
 * more likely the scheduler's doing, and under MPS no switch is saved, so those change nothing.
 *
 * Asking whether the default stream has drained costs microseconds in a process that launches
 * kernels. So the previous executor first tries to lead: it holds back its `ready`, which keeps all
 * others from executing, prepares while they ask, and lets the GPU do its waiting.
 */
#include "coll_gpu/operation/operation.h"

#define LATE_NS 40000
#define CALLS_UNTIL_CALM 8
/* How long a leader waits for the others, before it gets ready as they do. */
#define LEAD_NS 6000
/* How long the favorite has to claim a nonblocking call. It may be away, computing. */
#define GRACE_NS 30000
/* Long enough for the executor to return and launch its next kernel. */
#define HEAD_START_NS 8000

void coll_gpu_try_to_lead(coll_gpu_operation_t *op)
{
    /* An earlier operation must not have to queue behind this one's wait for the default stream. */
    if (!op->context->executed_last || !coll_gpu_is_warm(op) || !op->alone) {
        return;
    }
    /* A leader maps before it is chosen. If another is, nobody waits for it to close them. */
    if (coll_gpu_ipc_budget(op->context) == 0) {
        return;
    }
    /* Work that the caller queues after a start must not have to wait for the call. */
    if (op->call.form == COLL_GPU_BLOCKING || op->run.drained || op->run.event != NULL ||
        coll_gpu_mark_stream(op, op->context->blocking_stream) == CUDA_SUCCESS) {
        op->run.leads_until = coll_gpu_nanoseconds() + LEAD_NS;
    }
}

CUresult coll_gpu_offer_ready(coll_gpu_operation_t *op)
{
    if (op->run.said_ready ||
        (op->run.leads_until != 0 && coll_gpu_nanoseconds() < op->run.leads_until)) {
        return CUDA_SUCCESS;
    }
    op->run.leads_until = 0;
    op->run.rehearsed = false;

    CUresult result = coll_gpu_poll_default_stream(op);
    if (result != CUDA_SUCCESS) {
        return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
    }
    if (op->run.round == 0) {
        coll_gpu_post_t *post = coll_gpu_seat_own_post(&op->seat);

        post->ready_at = coll_gpu_nanoseconds();
        post->executed_last = op->context != NULL && op->context->executed_last;
        post->gives_way =
            post->executed_last && op->context->calls_until_calm > 0 && !op->context->under_mps;
    }
    coll_gpu_seat_say_ready(&op->seat, op->run.round);
    op->run.said_ready = true;
    return CUDA_SUCCESS;
}

/* The same on every rank of the share, since it reads nothing but the posts. */
static int find_favorite(coll_gpu_operation_t *op)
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
    op->run.saw_late = runner_up_at < last_at - LATE_NS;
    if (previous < 0 ||
        (op->run.saw_late && coll_gpu_seat_post_of(&op->seat, previous)->gives_way)) {
        return last;
    }
    return previous;
}

static coll_gpu_role_t contend(coll_gpu_operation_t *op, bool favorite)
{
    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, op->plan.share);

    if (coll_gpu_seat_sees(&op->seat, &share->claimed, 0)) {
        return COLL_GPU_BYSTANDER;
    }
    if (!favorite) {
        int64_t now = coll_gpu_nanoseconds();

        if (op->run.grace_ends == 0) {
            op->run.grace_ends = now + GRACE_NS;
        }
        if (now < op->run.grace_ends) {
            return COLL_GPU_CANDIDATE;
        }
    }
    return coll_gpu_seat_claim(&op->seat, op->plan.share) ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
}

static coll_gpu_role_t choose_role(coll_gpu_operation_t *op)
{
    bool favorite = find_favorite(op) == op->group->members.rank;
    if (op->call.form == COLL_GPU_BLOCKING) {
        return favorite ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
    }
    return contend(op, favorite);
}

coll_gpu_reason_t coll_gpu_lead(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t *run = &op->run;

    /* Other executors, and later rounds, need this rank's `ready`. */
    if (run->terms.shares > 1 || run->terms.banked) {
        run->leads_until = 0;
        return COLL_GPU_NO_REASON;
    }
    coll_gpu_reason_t refusal = coll_gpu_executor_prepare(op);
    if (refusal != COLL_GPU_NO_REASON || !run->prepared) {
        run->leads_until = 0;
        return refusal;
    }
    for (int rank = 0; rank < op->plan.size && !run->rehearsed; rank++) {
        __builtin_prefetch(&coll_gpu_seat_post_of(&op->seat, rank)->ready);
    }
    coll_gpu_executor_rehearse(op);
    if (coll_gpu_seat_others_ready(&op->seat, 0)) {
        run->leads_until = 0;
        run->said_ready = true; /* so that it never does: the others would elect an executor */
        run->role = COLL_GPU_EXECUTOR;
    }
    return COLL_GPU_NO_REASON;
}

void coll_gpu_remember_election(const coll_gpu_operation_t *op)
{
    coll_gpu_context_t *context = op->context;

    if (context == NULL || op->run.terms.all_execute) {
        return;
    }
    context->executed_last = op->run.role == COLL_GPU_EXECUTOR;
    if (op->run.saw_late) {
        context->calls_until_calm = CALLS_UNTIL_CALM;
    } else if (context->calls_until_calm > 0) {
        context->calls_until_calm--;
    }
}

/*
 * Where ranks compute between their calls, the GPU goes to whoever launches first afterwards. That
 * should be the executor, whose context is on it, which saves a switch.
 */
bool coll_gpu_step_depart(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t *run = &op->run;

    if (run->saw_late && run->terms.taking_turns && run->role == COLL_GPU_BYSTANDER &&
        op->call.form == COLL_GPU_BLOCKING) {
        int64_t now = coll_gpu_nanoseconds();

        run->lingers_until = run->lingers_until != 0 ? run->lingers_until : now + HEAD_START_NS;
        if (now < run->lingers_until) {
            return false;
        }
    }
    return coll_gpu_finish(op, MPI_SUCCESS);
}

void coll_gpu_elect(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t *run = &op->run;

    bool must_not_execute =
        op->starting && (run->terms.banked || op->plan.by_gpu || !coll_gpu_is_warm(op));

    run->contending = false;
    if (run->terms.all_execute) {
        /* It can get ready for that as soon as the banks are known. */
        if (!must_not_execute && coll_gpu_seat_all_hold(&op->seat)) {
            run->role = COLL_GPU_EXECUTOR;
        }
    } else if (!must_not_execute && run->said_ready && coll_gpu_seat_others_ready(&op->seat, 0)) {
        run->role = choose_role(op);
        run->contending = run->role == COLL_GPU_CANDIDATE;
    }
}
