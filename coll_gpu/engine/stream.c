/*
 * The engine's entry points for a communicator whose calls are ordered on a stream.
 */
#include "coll_gpu/engine/run.h"
#include "coll_gpu/engine/stream_init.h"
#include "coll_gpu/team/budget.h"

#include <sched.h>

static void pause_for_others(void)
{
    coll_gpu_services.progress();
    sched_yield();
}

static void open_stream(coll_gpu_ordering_t *ordering, const char *text)
{
    uint64_t handle = 0;
    const char *cause = coll_gpu_parse_handle(text, &handle)
                            ? coll_gpu_user_stream_open(&ordering->stream, handle)
                            : "a handle is a number, in decimal or after 0x";

    if (cause != NULL) {
        snprintf(ordering->refusal, sizeof ordering->refusal, "\"%.40s\" is none: %s", text, cause);
        ordering->mode = COLL_GPU_REFUSED;
    }
}

/* Within a step of the engine, no init could take one. */
static bool greet(coll_gpu_team_t *team)
{
    coll_gpu_status_t status = COLL_GPU_IN_PROGRESS;

    team->ordering->waits_since = coll_gpu_nanoseconds();
    while ((status = coll_gpu_stream_greet(team, !coll_gpu_engine_is_stepping())) ==
           COLL_GPU_IN_PROGRESS) {
        coll_gpu_engine_unlock();
        pause_for_others();
        coll_gpu_engine_lock();
    }
    return status == COLL_GPU_DONE;
}

/* It takes the place of a call that has no buffers, and that no rank takes for empty. */
static bool run_init(coll_gpu_team_t *team)
{
    const coll_gpu_memory_t memory[COLL_GPU_BUFFERS] = {0};
    coll_gpu_call_t call = {.collective = &coll_gpu_alltoallv, .members = &team->members};
    coll_gpu_request_t *request = coll_gpu_request_create(team, &call, memory);

    if (request == NULL) {
        coll_gpu_team_abandon_call(team, MPI_ERR_NO_MEM);
        return false;
    }
    request->initializing = true;
    return coll_gpu_engine_complete(request) == MPI_SUCCESS;
}

static void log_refusal(const coll_gpu_team_t *team)
{
    char message[400];

    snprintf(message, sizeof message,
             "coll_gpu_stream must give a CUDA stream's handle on every rank, but %s. So "
             "collectives on this communicator are ordered on no stream, and return an error.",
             team->ordering->refusal);
    coll_gpu_services.log_error(team->comm, message);
}

/*
 * The whole team comes last, so that all ranks hear of a failure in any neighborhood. A quicker
 * rank may abort it in a later call, before this one has seen that all were ready. The set-up then
 * stands.
 */
const char *coll_gpu_team_set_stream(coll_gpu_team_t *team, const char *text)
{
    coll_gpu_engine_lock();

    coll_gpu_ordering_t *ordering = team->ordering = coll_gpu_ordering_create();
    if (ordering == NULL) {
        coll_gpu_team_abandon_call(team, MPI_ERR_NO_MEM);
        coll_gpu_engine_unlock();
        return NULL;
    }
    open_stream(ordering, text);
    if (greet(team)) {
        if (team->neighborhood == NULL || run_init(team->neighborhood)) {
            run_init(team);
        }
        if (ordering->is_ready && ordering->reason == COLL_GPU_NO_REASON) {
            ordering->mode = COLL_GPU_ENQUEUED;
        } else {
            coll_gpu_ordering_close(ordering);
            coll_gpu_budget_restore();
        }
    }
    coll_gpu_engine_unlock();

    if (ordering->mode == COLL_GPU_REFUSED) {
        log_refusal(team);
        return NULL;
    }
    return ordering->mode == COLL_GPU_ENQUEUED ? "enqueued" : "synchronous";
}

/* Unless it is being captured. */
static coll_gpu_status_t await_stream(const coll_gpu_user_stream_t *stream, bool *capturing)
{
    for (;; pause_for_others()) {
        coll_gpu_scope_t scope = coll_gpu_context_use(stream->context);
        coll_gpu_status_t status = coll_gpu_user_stream_ask(stream, capturing);

        if (status == COLL_GPU_DONE && !*capturing) {
            status = coll_gpu_stream_query(stream->handle);
        }
        coll_gpu_context_leave(scope);
        if (status != COLL_GPU_IN_PROGRESS) {
            return status;
        }
    }
}

/*
 * A call in a capture does not begin, so the program may make it again outside. One whose stream
 * has failed does, since the other ranks must hear of that.
 */
static int run_synchronously(coll_gpu_team_t *team, coll_gpu_call_t *call,
                             coll_gpu_ordering_t *ordering)
{
    bool capturing = false;
    coll_gpu_status_t status = await_stream(&ordering->stream, &capturing);

    if (capturing) {
        coll_gpu_log_call_error(
            team->comm, call,
            "it cannot be captured into a graph, since coll_gpu_stream_mode is "
            "synchronous. That needs ranks of one node that can map each other's "
            "memory, MPS or a GPU for each, and room on the GPU.");
        return MPI_ERR_UNSUPPORTED_OPERATION;
    }
    ordering->fault = coll_gpu_check_device(team->comm, call, "awaiting its stream", status);

    int error = coll_gpu_run(team, call);
    return error != MPI_SUCCESS ? error : coll_gpu_error_of(ordering->fault);
}

int coll_gpu_run_on_stream(coll_gpu_team_t *team, coll_gpu_call_t *call)
{
    coll_gpu_ordering_t *ordering = coll_gpu_team_ordering(team, call);
    int error = MPI_SUCCESS;

    if (ordering == NULL || team->in_stock || team->whole->in_stock) {
        return coll_gpu_run(team, call);
    }
    if (ordering->mode == COLL_GPU_SYNCHRONOUS) {
        return run_synchronously(team, call, ordering);
    }
    if (coll_gpu_abort_error(&ordering->monitor.flag) != MPI_SUCCESS) {
        coll_gpu_engine_lock();
        coll_gpu_monitor_explain(&ordering->monitor, team->comm);
        error = coll_gpu_team_error(team->whole);
        coll_gpu_engine_unlock();
        return error;
    }
    error = coll_gpu_run(team, call);
    return error == MPI_SUCCESS && ordering->mode == COLL_GPU_REFUSED ? MPI_ERR_INFO_VALUE : error;
}
