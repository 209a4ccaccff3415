#include "attempt.h"

#include "tests/early/arrival.h"

#include <stdlib.h>
#include <string.h>

static void name_case(const attempt_t *attempt, const char *struck, const char *stage)
{
    static const char *const faults[] = {"one failure at call", "a sticky error at call",
                                         "a fault in kernel"};
    check_case("%s, %s, %s; on rank %d %s %u (%s); %s", attempt->route->name,
               form_names[attempt->form], attempt->cold ? "cold" : "warm", attempt->victim,
               faults[attempt->fault], attempt->nth, struck ? struck : "-", stage);
}

void renew_context(bool cold)
{
    cuSimRevive();
    gpu_reset();
    if (!cold) {
        trial_load_kernels();
    }
}

/* An argument whose buffer is a host copy of the real one, made with no wait. */
typedef struct snapshot {
    argument_t argument;
    buffer_t copy;
    const char *live;
} snapshot_t;

static void take_snapshot(const argument_t *argument, snapshot_t *snapshot)
{
    *snapshot = (snapshot_t){.argument = *argument, .copy.memory = MEMORY_PAGEABLE};
    if (argument->side.used) {
        snapshot->live = cuSimLocate(argument->buffers[0]->data);
        snapshot->copy.bytes = argument->buffers[0]->bytes;
        snapshot->copy.data = checked_calloc(snapshot->copy.bytes, 1);
        memcpy(snapshot->copy.data, snapshot->live, snapshot->copy.bytes);
        snapshot->argument.buffers[0] = &snapshot->copy;
    }
}

static void judge_snapshot(snapshot_t *snapshot, int round, bool failed)
{
    if (failed && snapshot->argument.direction == RECEIVE) {
        argument_forget_result(&snapshot->argument);
    }
    argument_verify(&snapshot->argument, round);
    if (snapshot->live && memcmp(snapshot->copy.data, snapshot->live, snapshot->copy.bytes) != 0) {
        FAIL("a buffer was written after its call had returned");
    }
    free(snapshot->copy.data);
}

/* It is made as a blocking one, so that a fault can strike the making of its request. */
static trial_t *create_trial(const route_t *route, form_t form, MPI_Comm comm)
{
    trial_t *trial = route_trial(route, BLOCKING, comm);
    trial->scenario.form = form;
    return trial;
}

/* The victim's input is still on its default stream. A context that died would lose it. */
static bool has_late_input(const attempt_t *attempt)
{
    return world_rank() == attempt->victim && attempt->fault == CUDA_SIM_ONCE &&
           (attempt->cold || attempt->form != BLOCKING);
}

/* Rank 0 is to execute the next call. arrival_end follows that. */
static void line_up(const route_t *route, bool apart)
{
    if (route->early) {
        arrival_begin(0, apart ? ARRIVAL_APART_NS : 0, NULL);
    } else {
        prefer_executor(0);
    }
}

/*
 * An early launch needs a call that sets the communicator up, and one to which ranks come apart. On
 * new buffers it is only for that call's executor. A call of its own has rank 0 preferred as that.
 */
static trial_t *prepare(const attempt_t *attempt, MPI_Comm comm)
{
    if (attempt->route->early && world_rank() == 0) {
        trial_load_kernels();
    }
    trial_t *trial = create_trial(attempt->route, attempt->form, comm);
    CHECK_CUDA(cuCtxSynchronize());
    for (int calls = attempt->route->early ? 2 : !attempt->cold; calls > 0; calls--) {
        line_up(attempt->route, calls == 1);
        const path_counts_t before = paths_read();
        CHECK_MPI(route_try(trial));
        arrival_end();
        route_expect_path(attempt->route, attempt->form, &before);
        trial_load(trial);
        CHECK_CUDA(cuCtxSynchronize());
    }
    if (has_late_input(attempt)) {
        argument_load(&trial->send, 0);
        argument_load(&trial->send, trial->round);
    }
    return trial;
}

/* The driver still tells what the buffers are, as it may after the application's own fault. */
static void use_dead_context(const attempt_t *attempt, trial_t *trial)
{
    const bool uses_it = world_rank() == attempt->victim &&
                         !(attempt->route->last_on_host && world_rank() == LAST_RANK);
    const int error = route_try(trial);
    CHECK(error != MPI_SUCCESS || !uses_it);
    trial_free_request(trial);
}

/*
 * A bank or a slot that was left held shows as a hang here. Between groups and among neighbors
 * the calls that follow an error may fail too.
 */
static void use_again(const route_t *route, form_t form, MPI_Comm comm, bool after_error)
{
    trial_t *trial = create_trial(route, form, comm);
    if (route->memory != MEMORY_PAGEABLE) {
        CHECK_CUDA(cuCtxSynchronize());
    }
    const int error = route_try(trial);
    if (!after_error || route->topology == INTRA) {
        CHECK_MPI(error);
    }
    if (error == MPI_SUCCESS) {
        trial_verify(trial);
    }
    trial_free_request(trial);
    trial_destroy(trial);
}

static void expect_no_leak(void)
{
    const cuda_sim_holdings_t held = cuSimHoldings();
    const char *cache = getenv("OMPI_MCA_coll_gpu_ipc_cache");

    if (held.events > 3) {
        FAIL("%d events are left, where one for each stage of a pipeline may be kept for reuse",
             held.events);
    }
    if (cache && strcmp(cache, "0") == 0 && held.mappings > 0) {
        FAIL("%d mappings are left, though none may be cached", held.mappings);
    }
}

void expect_nothing_held(void)
{
    const cuda_sim_holdings_t held = cuSimHoldings();
    if (held.handles + held.allocations + held.mappings + held.registrations > 0) {
        FAIL("%d handles, %d allocations, %d mappings and %d registrations are left", held.handles,
             held.allocations, held.mappings, held.registrations);
    }
}

/* What such a call was to release is lost. A context with no id passes for one that is gone. */
static bool releases(const char *call)
{
    return strstr(call, "Destroy") || strstr(call, "Free") || strstr(call, "Close") ||
           strstr(call, "Unregister") || strstr(call, "CtxGetId");
}

ending_t attempt_run(const attempt_t *attempt)
{
    const bool is_victim = world_rank() == attempt->victim;
    snapshot_t snapshots[2];

    name_case(attempt, NULL, "before the call");
    if (attempt->cold) {
        renew_context(true);
    }
    MPI_Comm comm = route_communicator(attempt->route);
    route_watch_errors(comm);
    trial_t *trial = prepare(attempt, comm);

    name_case(attempt, NULL, "in the call");
    line_up(attempt->route, true);
    const path_counts_t before = paths_read();
    cuSimArm(attempt->fault, is_victim ? attempt->nth : 0);
    const int error = route_try(trial);
    const char *struck = cuSimDisarm();
    arrival_end();
    if (attempt->route->early && attempt->fault == CUDA_SIM_KERNEL && attempt->nth == 1 &&
        is_victim && world_rank() == 0) {
        CHECK(struck && strstr(struck, "early"));
    }
    if (error != MPI_SUCCESS && has_late_input(attempt)) {
        CHECK_CUDA(cuStreamSynchronize(NULL));
    }
    take_snapshot(&trial->send, &snapshots[SEND]);
    take_snapshot(&trial->receive, &snapshots[RECEIVE]);

    name_case(attempt, struck, error ? "after its error" : "after its success");
    /* Work that anyone has left queued runs before the buffers are looked at again. */
    CHECK(cuCtxSynchronize() == CUDA_SUCCESS || (struck && attempt->fault != CUDA_SIM_ONCE));
    int any[] = {struck != NULL, error != MPI_SUCCESS};
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, any, LENGTH(any), MPI_INT, MPI_MAX, MPI_COMM_WORLD));
    const ending_t ending = !any[0] ? UNSTRUCK : any[1] ? FAILED : SURVIVED;
    CHECK(any[0] || !any[1]);
    if (ending == UNSTRUCK) {
        route_expect_path(attempt->route, attempt->form, &before);
    }
    judge_snapshot(&snapshots[RECEIVE], trial->round, error != MPI_SUCCESS);
    judge_snapshot(&snapshots[SEND], trial->round, error != MPI_SUCCESS);
    trial_free_request(trial);

    const bool context_died = ending != UNSTRUCK && attempt->fault != CUDA_SIM_ONCE;
    if (context_died && !attempt->cold) {
        name_case(attempt, struck, "in another call on the dead context");
        use_dead_context(attempt, trial);
    }
    trial_destroy(trial);
    name_case(attempt, struck, "in the next call");
    const route_t next = context_died ? route_on_host(attempt->route) : *attempt->route;
    use_again(&next, attempt->form, comm, context_died || ending == FAILED);
    CHECK_MPI(MPI_Comm_free(&comm));
    if (struck && (context_died || releases(struck))) {
        renew_context(attempt->cold);
    }
    expect_no_leak();
    return ending;
}
