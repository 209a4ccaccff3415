/*
 * An operation's run: its beginning, and the ways in which it ends.
 */
#include "coll_gpu/operation/operation.h"

bool coll_gpu_step_begin(coll_gpu_operation_t *op)
{
    if (op->meeting != NULL) {
        return coll_gpu_go(op, coll_gpu_step_announce);
    }
    return coll_gpu_may_cross(op->group, &op->call, op->memory)
               ? coll_gpu_go(op, coll_gpu_step_cross)
               : coll_gpu_give_up(op, op->obstacle);
}

static bool step_end_at_once(coll_gpu_operation_t *op)
{
    op->run.error = op->lasting_error;
    return coll_gpu_go(op, NULL);
}

static void take_seat(coll_gpu_operation_t *op)
{
    bool concurrent = op->call.form == COLL_GPU_NONBLOCKING || op->preparing;

    if (op->meeting != NULL) {
        coll_gpu_seat_take(&op->seat, concurrent ? &op->meeting->concurrent : &op->meeting->serial);
        op->run.lane = op->seat.lane;
    }
}

/*
 * Between its runs a request's buffers may be freed and allocated again, registered or
 * unregistered, and their context may be reset. So it keeps nothing that it knew of them.
 */
static void describe_again(coll_gpu_operation_t *op)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_survey_buffer(&op->call, i, &op->memory[i]);
        if (coll_gpu_memory_on_device(&op->memory[i]) &&
            !coll_gpu_staging_has_copy(&op->staging, i)) {
            coll_gpu_complain(op, "a buffer was in host memory when the request was made, and is "
                                  "not now. Make the request anew.");
            op->lasting_error = coll_gpu_group_desert(op->group, MPI_ERR_BUFFER);
        }
    }
    coll_gpu_describe(op);
    if (op->meeting == NULL && op->obstacle == COLL_GPU_NO_REASON) {
        op->obstacle = op->why_no_meeting;
    }
}

static bool may_be_verified(const coll_gpu_operation_t *op)
{
    return op->group->settings.verify && !op->preparing && op->algorithm != NULL &&
           !coll_gpu_runs(op, COLL_GPU_ON_HOST);
}

void coll_gpu_operation_begin(coll_gpu_operation_t *op)
{
    op->run = (coll_gpu_run_state_t){
        .ticket = {.call = &op->call, .number = op->number, .times = coll_gpu_start_times()},
        .drained = !op->group->settings.wait_default_stream};
    if (op->call.form == COLL_GPU_PERSISTENT && op->staging.prepared &&
        op->lasting_error == MPI_SUCCESS) {
        describe_again(op);
    }
    if (coll_gpu_call_is_empty(&op->call, op->memory) || op->lasting_error != MPI_SUCCESS) {
        op->step = step_end_at_once;
        return;
    }
    if (op->call.form == COLL_GPU_NONBLOCKING || op->preparing) {
        TAILQ_INSERT_TAIL(&op->group->in_line, op, in_line);
        op->is_in_line = true;
    } else if (op->call.form == COLL_GPU_PERSISTENT && op->number != COLL_GPU_UNNUMBERED) {
        /* The next run's, which no other call draws. */
        op->number = coll_gpu_hash(&op->number, sizeof op->number, 0) | UINT64_C(1) << 63;
    }
    take_seat(op);
    op->step = may_be_verified(op) ? coll_gpu_step_keep_source : coll_gpu_step_begin;
}

void coll_gpu_operation_advance(coll_gpu_operation_t *op)
{
    const coll_gpu_context_t *context = op->context;
    coll_gpu_scope_t scope =
        coll_gpu_context_enter(op->context != NULL ? op->context->handle : NULL);

    /* A start sits out the few microseconds that settle who executes; then it may be away. */
    while (op->step != NULL && op->context == context &&
           (coll_gpu_take_step(op) ||
            (op->starting && (op->run.leads_until != 0 || op->run.contending)))) {
    }
    /* The default stream counts as it is at the start. A fault stays, for a later step to find. */
    if (op->step != NULL && op->context == context && op->starting && op->started &&
        op->run.event == NULL && coll_gpu_any_on_device(op->memory)) {
        coll_gpu_poll_default_stream(op);
    }
    coll_gpu_context_leave(scope);
}

void coll_gpu_leave_line(coll_gpu_operation_t *op)
{
    if (op->is_in_line) {
        TAILQ_REMOVE(&op->group->in_line, op, in_line);
        op->is_in_line = false;
    }
}

static void leave_meeting(coll_gpu_operation_t *op)
{
    if (op->run.bank != NULL && op->run.bank->holder == &op->seat) {
        op->run.bank->holder = NULL;
    }
    coll_gpu_executor_release(op);
    op->run.leads_until = 0;
    op->run.contending = false;
    coll_gpu_go_outside(op);
    coll_gpu_seat_leave(&op->seat);
}

void coll_gpu_account(coll_gpu_group_t *group, const coll_gpu_ticket_t *ticket,
                      const coll_gpu_memory_t *memory, const coll_gpu_outcome_t *outcome,
                      const coll_gpu_algorithm_t *algorithm)
{
    const coll_gpu_call_t *call = ticket->call;
    const coll_gpu_collective_t *collective = call->collective;
    uint64_t bytes = coll_gpu_call_bytes(memory);

    coll_gpu_report_count(outcome->path, bytes);
    if (!coll_gpu_timing) {
        return;
    }
    coll_gpu_bin_t bin =
        coll_gpu_block_bytes(call, memory) > group->settings.small_max[collective->id];
    if (collective->algorithms == NULL) {
        bin = COLL_GPU_BINS;
    } else if (collective->senders == COLL_GPU_IRREGULAR && algorithm != NULL) {
        bin = algorithm->bin; /* of the largest block on any rank */
    }
    coll_gpu_report_timed(
        &(coll_gpu_entry_t){group->comm, call, bytes, bin, *outcome, ticket->times});
}

static int judge_strictly(const coll_gpu_operation_t *op)
{
    coll_gpu_outcome_t outcome = op->run.outcome;
    bool staged = outcome.path == COLL_GPU_PATH_STAGED && outcome.reason != COLL_GPU_BY_REQUEST;
    bool lacks_ipc = outcome.path == COLL_GPU_PATH_BANKED && outcome.reason == COLL_GPU_NO_IPC;

    if (!staged && !lacks_ipc) {
        return MPI_SUCCESS;
    }
    coll_gpu_complain(op,
                      "the data went through the host (%s), which coll_gpu_strict forbids. Remove "
                      "that cause, or set coll_gpu_strict to 0.",
                      coll_gpu_reason_words(outcome.reason));
    return MPI_ERR_UNSUPPORTED_OPERATION;
}

bool coll_gpu_finish(coll_gpu_operation_t *op, int error)
{
    leave_meeting(op);
    if (op->run.evidence != NULL && !op->run.verifying) {
        if (error == MPI_SUCCESS) {
            return coll_gpu_go(op, coll_gpu_step_verify);
        }
        coll_gpu_group_stop(op->group, error); /* others may have gone on to verify */
    }
    coll_gpu_forget_evidence(op);
    coll_gpu_leave_line(op);
    if (op->preparing && op->started && error == MPI_SUCCESS) {
        /* The run that was asked for begins, with what its start saw of the default stream. */
        coll_gpu_run_state_t init = op->run;
        coll_gpu_context_t *context = op->context;
        coll_gpu_context_t *other_context = op->other_context;

        op->preparing = false;
        coll_gpu_operation_begin(op);
        if (op->context == context && op->other_context == other_context) {
            op->run.event = init.event;
            op->run.other_event = init.other_event;
            op->run.drained = init.drained;
        } else {
            coll_gpu_return_event(context, &init.event);
            coll_gpu_return_event(other_context, &init.other_event);
        }
        return true;
    }

    coll_gpu_release_event(op);
    if (op->run.adopted) {
        op->context = NULL;
    }
    op->run.error = error;
    op->step = NULL;

    if (op->preparing) {
        op->preparing = false;
        op->lasting_error = error;
    } else if (error == MPI_SUCCESS) {
        coll_gpu_account(op->group, &op->run.ticket, op->memory, &op->run.outcome, op->algorithm);
        op->run.error = op->group->settings.strict ? judge_strictly(op) : MPI_SUCCESS;
    }
    return true;
}

/*
 * IPC has failed, as all ranks know, and no byte is written. A call that has its lane to itself can
 * simply meet again, to go through the host banks.
 */
static bool meet_again(coll_gpu_operation_t *op)
{
    coll_gpu_run_state_t first = op->run;

    op->group->ipc_failed = true;
    if (op->call.form == COLL_GPU_NONBLOCKING || first.terms.no_ipc) {
        return false;
    }
    leave_meeting(op);
    coll_gpu_describe(op);
    op->run = (coll_gpu_run_state_t){.ticket = first.ticket,
                                     .event = first.event,
                                     .drained = first.drained,
                                     .evidence = first.evidence,
                                     .spoiled = first.spoiled};
    take_seat(op);
    return coll_gpu_go(op, coll_gpu_step_begin);
}

static bool commit_to_stock(coll_gpu_operation_t *op)
{
    if (op->preparing) {
        return coll_gpu_go(op, coll_gpu_step_prepare_stock);
    }
    op->run.commitments++; /* the other ranks may be in the stock component already */
    return coll_gpu_go(op, coll_gpu_step_stage);
}

/*
 * The cause of a verdict may be a rank that has died, whose memory can no longer be mapped. That
 * rank never leaves, so the patrol finds the others here, where they can still stop.
 */
static bool step_await_leavers(coll_gpu_operation_t *op)
{
    return coll_gpu_lane_all_have_left(op->run.lane, op->seat.number) && commit_to_stock(op);
}

/* A pairwise run's verdict is about the root alone, and a late receiver must delay no other. */
static bool must_await_leavers(const coll_gpu_operation_t *op)
{
    return op->seat.lane != NULL && op->seat.slot != NULL && !coll_gpu_meets_pairwise(op) &&
           coll_gpu_seat_verdict(&op->seat) != COLL_GPU_NO_REASON;
}

static void note_stock_outcome(coll_gpu_operation_t *op, coll_gpu_reason_t reason)
{
    bool staged = coll_gpu_any_on_device(op->memory);

    op->run.outcome = (coll_gpu_outcome_t){
        .path = staged ? COLL_GPU_PATH_STAGED : COLL_GPU_PATH_HOST, .reason = reason};
    if (staged && (coll_gpu_runs(op, COLL_GPU_STAGED) || coll_gpu_runs(op, COLL_GPU_ON_HOST))) {
        op->run.outcome.algorithm =
            coll_gpu_select_schedule(op->call.collective, COLL_GPU_STAGED)->name;
    }
}

int coll_gpu_error_of(coll_gpu_reason_t failure)
{
    switch (failure) {
    case COLL_GPU_MISMATCHED_SIZES:
        return MPI_ERR_TRUNCATE;
    case COLL_GPU_MISMATCHED_CALLS:
        return MPI_ERR_ARG;
    case COLL_GPU_BAD_BUFFER:
        return MPI_ERR_BUFFER;
    case COLL_GPU_BAD_OP:
        return MPI_ERR_OP;
    default:
        return MPI_ERR_OTHER;
    }
}

bool coll_gpu_give_up(coll_gpu_operation_t *op, coll_gpu_reason_t reason)
{
    if (reason == COLL_GPU_NO_IPC && op->run.network == NULL && meet_again(op)) {
        return true;
    }
    if (reason == COLL_GPU_STOPPED) {
        coll_gpu_group_stop(op->group, coll_gpu_door_error(coll_gpu_door_of(op)));
        return true;
    }
    if (coll_gpu_is_error(reason)) {
        return coll_gpu_finish(op, coll_gpu_error_of(reason));
    }

    bool waits = must_await_leavers(op);
    leave_meeting(op);
    if (op->preparing) {
        op->meeting = NULL;
        op->why_no_meeting = reason;
        coll_gpu_meeting_leave(&op->own_meeting);
    } else {
        coll_gpu_forget_evidence(op);
        note_stock_outcome(op, reason);
    }
    return waits ? coll_gpu_go(op, step_await_leavers) : commit_to_stock(op);
}

bool coll_gpu_call_off(coll_gpu_operation_t *op, coll_gpu_reason_t reason)
{
    return coll_gpu_give_up(op, coll_gpu_seat_call_off(&op->seat, reason));
}

coll_gpu_reason_t coll_gpu_cuda_failed(const coll_gpu_operation_t *op, const char *doing,
                                       CUresult result)
{
    coll_gpu_complain(op,
                      "CUDA failed while %s: %s. Check that the buffers are valid, and that no "
                      "earlier kernel has faulted.",
                      doing, coll_gpu_driver_error(result));
    return COLL_GPU_CUDA_FAILED;
}
