#include "coll_gpu/engine/select.h"

#include "coll_gpu/task/describe.h"

/*
 * A rank with only pinned memory, or with no bytes, may have to meet its peers' device memory. But
 * the whole call may be on the host too, and stock code waits for nobody in a short call. So it
 * opts out, unless the call is long or it has reason to expect a GPU.
 */
static bool takes_call_for_host(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                                const coll_gpu_memory_t *memory)
{
    if (coll_gpu_any_pageable(memory) || call->collective->algorithms == NULL) {
        return true;
    }
    if (coll_gpu_any_on_device(memory)) {
        return false;
    }
    if (coll_gpu_any_is(memory, COLL_GPU_PINNED)) {
        return coll_gpu_block_bound(call, memory) <= team->settings.small_max[call->collective->id];
    }
    return !coll_gpu_driver_is_in_use() && !coll_gpu_bootstrap_spans_nodes(&team->bootstrap) &&
           !coll_gpu_bootstrap_has_begun(&team->bootstrap);
}

/* What keeps the kernels from the call, as this rank sees from its own arguments. */
static coll_gpu_reason_t find_own_reason(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                                         const coll_gpu_memory_t *memory)
{
    if (!coll_gpu_call_is_of_all(call)) {
        return call->members->inter ? COLL_GPU_INTERCOMMUNICATOR : COLL_GPU_NEIGHBORHOOD;
    }
    if (coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON) {
        return coll_gpu_kernels_lack(call);
    }
    return takes_call_for_host(team, call, memory) ? COLL_GPU_HOST_BUFFER : COLL_GPU_NO_REASON;
}

/* Whether the ranks will seek an agreement across their nodes. It is the same on all of them. */
static bool may_cross_nodes(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                            const coll_gpu_memory_t *memory)
{
    const coll_gpu_collective_t *collective = call->collective;

    if (collective->network == NULL || !coll_gpu_call_is_of_all(call) ||
        coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON) {
        return false;
    }
    const coll_gpu_algorithm_t *algorithm =
        coll_gpu_algorithm_for(&team->settings, collective, coll_gpu_block_bound(call, memory));

    return (algorithm->schedule == COLL_GPU_TOGETHER || algorithm->schedule == COLL_GPU_FRUGAL) &&
           (algorithm->bin == COLL_GPU_LARGE || collective->sizes == COLL_GPU_VARYING ||
            coll_gpu_must_reproduce(&team->settings, call)) &&
           coll_gpu_bootstrap_spans_nodes(&team->bootstrap);
}

/* A pairwise receiver never opts out, since others may have been served: the root decides. */
static bool follows_root(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                         const coll_gpu_memory_t *memory)
{
    return call->collective->algorithms != NULL && coll_gpu_call_is_of_all(call) &&
           !coll_gpu_call_is_root(call) &&
           coll_gpu_algorithm_for(&team->settings, call->collective,
                                  coll_gpu_block_bytes(call, memory))
                   ->schedule == COLL_GPU_PAIRWISE &&
           coll_gpu_bootstrap_locate(&team->bootstrap) == COLL_GPU_NO_REASON;
}

static bool needs_order(coll_gpu_team_t *team, const coll_gpu_call_t *call)
{
    return coll_gpu_must_reproduce(&team->settings, call) && call->collective->network != NULL &&
           coll_gpu_call_is_of_all(call) && team->members.size > 1 &&
           coll_gpu_bootstrap_all_have_component(&team->bootstrap);
}

static bool serves_network(const coll_gpu_task_t *task)
{
    return may_cross_nodes(task->team, &task->call, task->memory);
}

static bool serves_pairwise(const coll_gpu_task_t *task)
{
    return task->segment != NULL && coll_gpu_task_runs(task, COLL_GPU_PAIRWISE) &&
           (task->reason == COLL_GPU_NO_REASON ||
            follows_root(task->team, &task->call, task->memory));
}

static bool serves_direct(const coll_gpu_task_t *task)
{
    return task->segment != NULL && task->reason == COLL_GPU_NO_REASON;
}

static bool serves_ordered(const coll_gpu_task_t *task)
{
    return needs_order(task->team, &task->call);
}

static bool serves_staged(const coll_gpu_task_t *task)
{
    (void)task;
    return true;
}

/* X(name, on_host). The first row that serves a call gets it. */
#define PROTOCOLS(X)                                                                               \
    X(network, false)                                                                              \
    X(pairwise, false)                                                                             \
    X(direct, false)                                                                               \
    X(ordered, true)                                                                               \
    X(staged, true)

#define DECLARE(name, on_host) extern const coll_gpu_proto_t coll_gpu_proto_##name;
#define ROW(name, on_host) {&coll_gpu_proto_##name, serves_##name, on_host},
PROTOCOLS(DECLARE)
const coll_gpu_selector_row_t coll_gpu_protocols[COLL_GPU_MAX_PROTOCOLS] = {PROTOCOLS(ROW)};

const coll_gpu_selector_row_t *coll_gpu_select_protocol(const coll_gpu_task_t *task, bool on_host)
{
    const coll_gpu_selector_row_t *row = coll_gpu_protocols;

    while ((on_host && !row->on_host) || !row->serves(task)) {
        row++;
    }
    return row;
}

/* Where blocks may differ in size this is a guess, which the protocol corrects. */
static void choose_algorithm(coll_gpu_task_t *task)
{
    const coll_gpu_call_t *call = &task->call;

    task->algorithm = coll_gpu_algorithm_for(&task->team->settings, call->collective,
                                             coll_gpu_block_bytes(call, task->memory));
    if (coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON &&
        coll_gpu_task_runs(task, COLL_GPU_TOGETHER)) {
        task->algorithm = coll_gpu_algorithm_with(
            call->collective,
            task->algorithm->bin == COLL_GPU_SMALL ? COLL_GPU_STAGED : COLL_GPU_ON_HOST);
    }
    if (coll_gpu_task_runs(task, COLL_GPU_ON_HOST) && coll_gpu_task_item_on_host(task) > 0) {
        task->reason = COLL_GPU_NO_REASON;
    } else if (task->reason == COLL_GPU_NO_REASON && (coll_gpu_task_runs(task, COLL_GPU_STAGED) ||
                                                      coll_gpu_task_runs(task, COLL_GPU_ON_HOST))) {
        task->reason = COLL_GPU_BY_REQUEST;
    }
}

void coll_gpu_select_algorithm(coll_gpu_task_t *task)
{
    task->reason = find_own_reason(task->team, &task->call, task->memory);
    task->algorithm = NULL;
    if (coll_gpu_call_is_of_all(&task->call) && task->call.collective->algorithms != NULL) {
        choose_algorithm(task);
    }
    if (task->reason == COLL_GPU_NO_REASON ||
        may_cross_nodes(task->team, &task->call, task->memory)) {
        coll_gpu_reason_t of_team = coll_gpu_bootstrap_locate(&task->team->bootstrap);

        task->reason = task->reason != COLL_GPU_NO_REASON ? task->reason : of_team;
    }
}

/* The bindings drop such calls on some ranks only. A rank without the component would not. */
bool coll_gpu_select_is_empty(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                              const coll_gpu_memory_t *memory)
{
    return coll_gpu_call_bytes(memory) == 0 && call->collective->sizes != COLL_GPU_VARYING &&
           coll_gpu_call_is_of_all(call) && coll_gpu_bootstrap_all_have_component(&team->bootstrap);
}

bool coll_gpu_select_opt_out(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                             const coll_gpu_memory_t *memory)
{
    int ring = call->form == COLL_GPU_BLOCKING ? COLL_GPU_SERIAL : COLL_GPU_CONCURRENT;

    return coll_gpu_team_error(team) == MPI_SUCCESS && !coll_gpu_any_on_device(memory) &&
           !coll_gpu_select_is_empty(team, call, memory) &&
           find_own_reason(team, call, memory) != COLL_GPU_NO_REASON && !needs_order(team, call) &&
           !follows_root(team, call, memory) && !may_cross_nodes(team, call, memory) &&
           (!coll_gpu_call_is_of_all(call) || coll_gpu_ring_opt_out(&team->segment.ring[ring]));
}
