/*
 *     [INIT ->] [KEEP_SOURCE ->] START -> PROGRESS -> [VERIFY ->] IDLE
 *                                PROGRESS -> START, to fall back
 *     any of these, once the team is aborted -> CANCEL -> AWAIT_SAFETY -> IDLE
 *     IN_STOCK -> IDLE, for a nonblocking call on host buffers that can opt out at once
 *
 * A task that is committed to messages is not cancelled. They end as the MPI library ends them.
 */
#include "coll_gpu/engine/run.h"

#include "coll_gpu/engine/stream_init.h"
#include "coll_gpu/task/slot.h"
#include "coll_gpu/task/stock.h"

static coll_gpu_bin_t bin_of(const coll_gpu_pending_t *pending)
{
    const coll_gpu_team_t *team = pending->team;
    coll_gpu_span_t span =
        team->bootstrap.reason == COLL_GPU_SEVERAL_NODES ? COLL_GPU_NODES : COLL_GPU_ONE_GPU;

    if (pending->call->collective->algorithms == NULL) {
        return COLL_GPU_BINS;
    }
    if (pending->request != NULL && pending->request->task.algorithm != NULL) {
        return pending->request->task.algorithm->bin;
    }
    return coll_gpu_bin_for(&team->settings, pending->call, span,
                            coll_gpu_block_bytes(pending->call, pending->memory));
}

void coll_gpu_run_count(const coll_gpu_pending_t *pending, coll_gpu_outcome_t outcome)
{
    uint64_t bytes = coll_gpu_call_bytes(pending->memory);

    coll_gpu_report_count(outcome.path, bytes);
    if (coll_gpu_timing) {
        outcome.allocator =
            coll_gpu_max(outcome.allocator, coll_gpu_call_allocator(pending->memory));
        coll_gpu_report_timed(pending->team->comm, pending->call, bytes, bin_of(pending), &outcome,
                              pending->times);
    }
}

static bool go(coll_gpu_request_t *request, coll_gpu_run_phase_t phase)
{
    request->phase = phase;
    request->task.phase = 0;
    return true;
}

/* Nonblocking calls and inits are the ones that MPI matches by their order among themselves. */
static void take_places(coll_gpu_request_t *request)
{
    coll_gpu_task_t *task = &request->task;
    coll_gpu_team_t *team = task->team;
    coll_gpu_persistent_t *persistent = request->persistent;
    bool has_own_segment = persistent != NULL && !request->initializing;
    int ring = task->call.form == COLL_GPU_NONBLOCKING || request->initializing
                   ? COLL_GPU_CONCURRENT
                   : COLL_GPU_SERIAL;

    task->network = persistent != NULL ? &persistent->network : &team->network[ring];
    task->segment = has_own_segment ? &persistent->segment : &team->segment;
    if (ring == COLL_GPU_CONCURRENT) {
        coll_gpu_team_enqueue(team, &task->stock.turn);
    }
    if (has_own_segment && task->segment->header == NULL) {
        task->segment = NULL;
        task->reason = task->reason != COLL_GPU_NO_REASON ? task->reason : persistent->reason;
    } else if (team->members.inter || team->bootstrap.reason == COLL_GPU_SEVERAL_NODES) {
        task->segment = NULL;
    } else {
        coll_gpu_slot_take(&task->slot, &task->segment->ring[ring]);
    }
}

static coll_gpu_run_phase_t first_phase(coll_gpu_request_t *request)
{
    const coll_gpu_task_t *task = &request->task;

    if (request->initializing) {
        return COLL_GPU_INIT;
    }
    request->row = coll_gpu_select_protocol(task, false);

    bool by_kernels = !request->row->on_host && !coll_gpu_task_runs(task, COLL_GPU_ON_HOST) &&
                      !coll_gpu_team_enqueues(task->team, &task->call);
    return task->team->settings.verify && by_kernels ? COLL_GPU_KEEP_SOURCE : COLL_GPU_START;
}

static coll_gpu_run_phase_t enter_stock(coll_gpu_task_t *task)
{
    task->slot = coll_gpu_ring_latest(&task->team->segment.ring[COLL_GPU_CONCURRENT]);
    task->outcome = (coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST};
    task->algorithm = NULL;
    task->commitments++;
    coll_gpu_team_enqueue(task->team, &task->stock.turn);
    return COLL_GPU_IN_STOCK;
}

void coll_gpu_run_begin(coll_gpu_request_t *request)
{
    coll_gpu_task_t *task = &request->task;

    task->pending.number = request->number;
    task->pending.waited = task->pending.stranded = 0;
    task->pending.times = coll_gpu_start_times();
    task->slot = (coll_gpu_slot_t){0};
    task->segment = NULL;
    task->network = &task->team->network[COLL_GPU_SERIAL];
    task->commitments = task->channel_blocks = 0;
    task->error = MPI_SUCCESS;
    request->safe_at = 0;
    if (request->persistent != NULL && !request->initializing &&
        request->lasting_error == MPI_SUCCESS) {
        request->lasting_error = coll_gpu_persistent_query_buffers(task);
        /* The next run's number, which no other call draws. */
        uint64_t next = coll_gpu_hash(&request->number, sizeof next, 0) | UINT64_C(1) << 63;
        request->number = request->number != COLL_GPU_UNNUMBERED ? next : COLL_GPU_UNNUMBERED;
    }
    bool ends = request->is_empty || request->lasting_error != MPI_SUCCESS;
    if (ends ||
        (task->call.form == COLL_GPU_NONBLOCKING && coll_gpu_select_opt_out(&task->pending))) {
        coll_gpu_work_set_contexts(&task->work, NULL, NULL); /* an earlier call's may be gone */
        request->phase = ends ? COLL_GPU_END_AT_ONCE : enter_stock(task);
        return;
    }
    coll_gpu_buffers_check(task);
    task->work.drained |= !task->team->settings.wait_default_stream;
    coll_gpu_select_algorithm(task);
    take_places(request);
    go(request, first_phase(request));
}

static void finish_protocol(coll_gpu_request_t *request)
{
    if (request->proto != NULL && request->proto->finish != NULL) {
        request->proto->finish(&request->task);
    }
    request->proto = NULL;
    request->task.work.launched = false;
}

static int judge_strictly(const coll_gpu_task_t *task)
{
    coll_gpu_outcome_t outcome = task->outcome;
    bool staged = outcome.path == COLL_GPU_PATH_STAGED && outcome.reason != COLL_GPU_BY_REQUEST &&
                  outcome.reason != COLL_GPU_TOUCHED_BY_CPU;
    bool lacks_ipc = outcome.path == COLL_GPU_PATH_BANKED && coll_gpu_is_broken_ipc(outcome.reason);

    if (!staged && !lacks_ipc) {
        return MPI_SUCCESS;
    }
    coll_gpu_task_log(task,
                      "the data went through the host (%s), which coll_gpu_strict forbids. Remove "
                      "that cause, or set coll_gpu_strict to 0.",
                      coll_gpu_reason_words(outcome.reason));
    return MPI_ERR_UNSUPPORTED_OPERATION;
}

/* Returns whether a run that was asked for during the init has begun. */
static bool end(coll_gpu_request_t *request, int error)
{
    coll_gpu_task_t *task = &request->task;
    bool counts = !request->initializing && request->phase != COLL_GPU_END_AT_ONCE;

    finish_protocol(request);
    coll_gpu_task_leave(task);
    coll_gpu_team_dequeue(task->team, &task->stock.turn);
    coll_gpu_verify_destroy(&request->verification);
    if (request->initializing) {
        request->initializing = false;
        request->lasting_error = error;
        if (request->started && error == MPI_SUCCESS) {
            coll_gpu_run_begin(request); /* with what its start saw of the default stream */
            return true;
        }
    }
    coll_gpu_work_reset(&task->work);
    request->phase = COLL_GPU_IDLE;
    task->error = error;
    if (counts && error == MPI_SUCCESS) {
        coll_gpu_run_count(&task->pending, task->outcome);
        task->error = task->team->settings.strict ? judge_strictly(task) : MPI_SUCCESS;
    }
    return false;
}

/* For the phases that cannot fall back. */
static bool end_if_over(coll_gpu_request_t *request, coll_gpu_status_t status)
{
    if (status == COLL_GPU_IN_PROGRESS) {
        return request->task.advanced;
    }
    return end(request, status == COLL_GPU_DONE ? MPI_SUCCESS : request->task.error);
}

static bool follow_protocol(coll_gpu_request_t *request, coll_gpu_status_t status)
{
    coll_gpu_task_t *task = &request->task;

    if (status == COLL_GPU_FALLBACK && task->hands_over) {
        finish_protocol(request);
        task->hands_over = false;
        request->row = coll_gpu_select_protocol(task, false);
        return go(request, COLL_GPU_START);
    }
    if (status == COLL_GPU_FALLBACK) {
        finish_protocol(request);
        coll_gpu_verify_destroy(&request->verification);
        request->row = coll_gpu_select_protocol(task, true);
        task->commitments++; /* the other ranks may be in the stock component already */
        return go(request, COLL_GPU_START);
    }
    if (request->verification != NULL && status == COLL_GPU_FAILED) {
        coll_gpu_team_abort(task->team, task->error); /* others may have gone on to verify */
    }
    /* A call that turned out to have no bytes has run no algorithm. */
    if (request->verification != NULL && status == COLL_GPU_DONE &&
        task->outcome.algorithm != NULL) {
        finish_protocol(request);
        coll_gpu_task_leave(task);
        task->commitments++;
        return go(request, COLL_GPU_VERIFY);
    }
    return end_if_over(request, status);
}

static bool start_protocol(coll_gpu_request_t *request)
{
    const coll_gpu_proto_t *proto = request->row->proto;
    coll_gpu_task_t *task = &request->task;
    void **state = &request->states[request->row - coll_gpu_protocols];
    bool on_host = request->row->on_host;

    if (on_host && coll_gpu_task_opt_out(task) != COLL_GPU_DONE) {
        return false;
    }
    /* Stock code would run a host call whatever our settings are. */
    if (on_host && task->reason == COLL_GPU_MISMATCHED_SETTINGS &&
        !coll_gpu_any_on_device(task->memory)) {
        task->reason = COLL_GPU_HOST_BUFFER;
    }
    if (on_host && coll_gpu_is_error(task->reason)) {
        return end(request, coll_gpu_error_of(task->reason));
    }
    size_t bytes = proto->state_bytes + proto->state_bytes_per_rank * (size_t)request->ranks;
    if (bytes > 0 && *state == NULL && (*state = calloc(1, bytes)) == NULL) {
        return end_if_over(request, coll_gpu_task_abandon(task));
    }
    task->state = *state;
    request->proto = proto;
    go(request, COLL_GPU_PROGRESS);
    return follow_protocol(request, proto->start(task));
}

static bool cancel(coll_gpu_request_t *request)
{
    coll_gpu_task_t *task = &request->task;

    if (task->starting || coll_gpu_work_poll(&task->work) == COLL_GPU_IN_PROGRESS) {
        return false;
    }
    if (request->proto != NULL && request->proto->cancel != NULL) {
        request->proto->cancel(task);
    }
    return go(request, COLL_GPU_AWAIT_SAFETY);
}

bool coll_gpu_run_step(coll_gpu_request_t *request)
{
    coll_gpu_task_t *task = &request->task;
    coll_gpu_status_t status = COLL_GPU_DONE;

    if (coll_gpu_team_error(task->team) != MPI_SUCCESS && request->phase < COLL_GPU_CANCEL &&
        task->commitments == 0) {
        for (coll_gpu_turn_t *turn = &task->stock.turn;
             turn->queued && (turn = TAILQ_NEXT(turn, link)) != NULL;) {
            turn->follows_aborted = true;
        }
        request->phase = COLL_GPU_CANCEL;
    }
    task->advanced = false;
    switch (request->phase) {
    case COLL_GPU_INIT:
        return end_if_over(request, request->persistent != NULL
                                        ? coll_gpu_persistent_init(task, request->persistent)
                                        : coll_gpu_stream_init(task));
    case COLL_GPU_KEEP_SOURCE:
        status = coll_gpu_verify_keep_source(task, &request->verification);
        return status == COLL_GPU_DONE ? go(request, COLL_GPU_START) : end_if_over(request, status);
    case COLL_GPU_START:
        return start_protocol(request);
    case COLL_GPU_PROGRESS:
        return follow_protocol(request, request->proto->progress(task));
    case COLL_GPU_VERIFY:
        return end_if_over(request, coll_gpu_verify_check(task, request->verification));
    case COLL_GPU_IN_STOCK:
        return end_if_over(request, coll_gpu_task_call_stock(task, false));
    case COLL_GPU_CANCEL:
        return cancel(request);
    case COLL_GPU_AWAIT_SAFETY:
        return coll_gpu_task_is_safe(task, &request->safe_at) && end(request, task->team->aborted);
    default:
        return end(request, request->lasting_error);
    }
}
