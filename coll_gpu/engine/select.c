#include "coll_gpu/engine/select.h"

#include "coll_gpu/task/slot.h"

#define LONGEST_SHORT_PINNED (UINT64_C(256) << 10)

/*
 * A rank with only pinned memory, or with no bytes, may have to meet its peers' device memory. But
 * the whole call may be on the host too, and stock code waits for nobody in a short call. So it
 * opts out, unless the call is long or it has reason to expect a GPU.
 */
static bool expects_gpu(const coll_gpu_pending_t *pending)
{
    coll_gpu_team_t *team = pending->team;

    if (coll_gpu_any_is(pending->memory, COLL_GPU_PINNED)) {
        uint64_t small_max = team->settings.small_max[pending->call->collective->id];

        return coll_gpu_block_bound(pending->call, pending->memory) >
               (small_max != COLL_GPU_AUTOMATIC ? small_max : LONGEST_SHORT_PINNED);
    }
    return coll_gpu_driver_is_in_use() || coll_gpu_bootstrap_spans_nodes(team) ||
           coll_gpu_bootstrap_has_begun(team);
}

/* What keeps the kernels from the call, as this rank sees from its own arguments. */
static coll_gpu_reason_t find_own_reason(const coll_gpu_pending_t *pending)
{
    const coll_gpu_call_t *call = pending->call;

    if (call->members->inter) {
        return COLL_GPU_INTERCOMMUNICATOR;
    }
    if (call->members->neighbors != NULL &&
        call->members->neighbors->matching[call->form] == COLL_GPU_UNKNOWN_MATCHING) {
        return COLL_GPU_REPEATED_EDGES;
    }
    if (coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON) {
        return coll_gpu_kernels_lack(call);
    }
    bool on_host = coll_gpu_any_pageable(pending->memory) || call->collective->algorithms == NULL ||
                   !(coll_gpu_any_on_device(pending->memory) || expects_gpu(pending));
    return on_host ? COLL_GPU_HOST_BUFFER : COLL_GPU_NO_REASON;
}

/* Of an intracommunicator's call that has algorithms. */
static const coll_gpu_algorithm_t *algorithm_of(const coll_gpu_pending_t *pending,
                                                coll_gpu_span_t span)
{
    return coll_gpu_algorithm_for(&pending->team->settings, pending->call, span,
                                  coll_gpu_block_bound(pending->call, pending->memory));
}

static bool has_schedule_across_nodes(const coll_gpu_call_t *call)
{
    return call->collective->network != NULL && !call->members->inter;
}

/* Whether the ranks will seek an agreement across their nodes. It is the same on all of them. */
static bool may_cross_nodes(const coll_gpu_pending_t *pending)
{
    const coll_gpu_call_t *call = pending->call;

    if (!has_schedule_across_nodes(call) || coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON) {
        return false;
    }
    const coll_gpu_algorithm_t *algorithm = algorithm_of(pending, COLL_GPU_NODES);
    return (algorithm->schedule == COLL_GPU_TOGETHER || algorithm->schedule == COLL_GPU_FRUGAL) &&
           (algorithm->bin == COLL_GPU_LARGE || call->collective->sizes == COLL_GPU_VARYING ||
            coll_gpu_must_reproduce(&pending->team->settings, call)) &&
           coll_gpu_bootstrap_spans_nodes(pending->team);
}

/* A pairwise receiver never opts out, since others may have been served: the root decides. */
static bool follows_root(const coll_gpu_pending_t *pending)
{
    return pending->call->collective->algorithms != NULL && !pending->team->members.inter &&
           !coll_gpu_call_is_root(pending->call) &&
           algorithm_of(pending, COLL_GPU_ONE_GPU)->schedule == COLL_GPU_PAIRWISE &&
           coll_gpu_bootstrap_locate(pending->team) == COLL_GPU_NO_REASON;
}

static bool needs_order(const coll_gpu_pending_t *pending)
{
    return coll_gpu_must_reproduce(&pending->team->settings, pending->call) &&
           has_schedule_across_nodes(pending->call) && pending->team->members.size > 1 &&
           coll_gpu_bootstrap_all_have_component(pending->team);
}

static bool runs_pairwise(const coll_gpu_task_t *task)
{
    return task->segment != NULL && coll_gpu_task_runs(task, COLL_GPU_PAIRWISE) &&
           (task->reason == COLL_GPU_NO_REASON || follows_root(&task->pending));
}

/* X(name, on_host, whether it serves `task`). The first row that serves a call gets it. */
#define PROTOCOLS(X)                                                                               \
    X(enqueued, false, coll_gpu_team_enqueues(task->team, &task->call))                            \
    X(concurrent, false, task->channel_blocks > 0)                                                 \
    X(network, false, may_cross_nodes(&task->pending))                                             \
    X(pairwise, false, runs_pairwise(task))                                                        \
    X(direct, false, task->segment != NULL && task->reason == COLL_GPU_NO_REASON)                  \
    X(ordered, true, needs_order(&task->pending))                                                  \
    X(staged, true, true)

#define DECLARE(name, on_host, serves)                                                             \
    extern const coll_gpu_proto_t coll_gpu_proto_##name;                                           \
    static bool serves_##name(const coll_gpu_task_t *task)                                         \
    {                                                                                              \
        (void)task;                                                                                \
        return (serves);                                                                           \
    }
#define ROW(name, on_host, serves) {&coll_gpu_proto_##name, serves_##name, on_host},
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

/* The protocol corrects the bin, once it knows the ranks' GPUs and their largest block. */
static void choose_algorithm(coll_gpu_task_t *task)
{
    const coll_gpu_call_t *call = &task->call;

    coll_gpu_span_t span =
        coll_gpu_bootstrap_spans_nodes(task->team) ? COLL_GPU_NODES : COLL_GPU_ONE_GPU;

    task->algorithm = coll_gpu_algorithm_for(&task->team->settings, call, span,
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
    task->reason = find_own_reason(&task->pending);
    task->algorithm = NULL;
    if (!task->team->members.inter && task->call.collective->algorithms != NULL) {
        choose_algorithm(task);
    }
    if (task->reason == COLL_GPU_NO_REASON || may_cross_nodes(&task->pending)) {
        coll_gpu_reason_t of_team = coll_gpu_bootstrap_locate(task->team);

        task->reason = task->reason != COLL_GPU_NO_REASON ? task->reason : of_team;
    }
}

/* The bindings drop such calls on some ranks only. A rank without the component would not. */
bool coll_gpu_select_is_empty(const coll_gpu_pending_t *pending)
{
    return coll_gpu_call_bytes(pending->memory) == 0 &&
           pending->call->collective->sizes != COLL_GPU_VARYING && !pending->team->members.inter &&
           coll_gpu_bootstrap_all_have_component(pending->team);
}

bool coll_gpu_select_opt_out(const coll_gpu_pending_t *pending)
{
    coll_gpu_team_t *team = pending->team;
    int ring = pending->call->form == COLL_GPU_BLOCKING ? COLL_GPU_SERIAL : COLL_GPU_CONCURRENT;

    return coll_gpu_team_error(team) == MPI_SUCCESS && !coll_gpu_any_on_device(pending->memory) &&
           !coll_gpu_team_enqueues(team, pending->call) && !coll_gpu_select_is_empty(pending) &&
           find_own_reason(pending) != COLL_GPU_NO_REASON && !needs_order(pending) &&
           !follows_root(pending) && !may_cross_nodes(pending) &&
           (team->members.inter || coll_gpu_ring_opt_out(&team->segment.ring[ring]));
}
