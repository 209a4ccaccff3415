/*
 * The network protocol: the GPUs of several nodes run a call together. A node's ranks post their
 * descriptors, its leaders map them, and then all ranks agree once. Whatever can be refused comes
 * before that, so a call either runs on the GPUs of every node or falls back on every rank.
 *
 *     BEGIN -> [AGREE -> EXCHANGE_TOPOLOGY ->] POST -> MAP -> DRAIN -> AGREE
 *           -> [PIPELINE ->] AWAIT_LEADERS
 *     AGREE -> PROBE -> AGREE -> EXCHANGE_TOPOLOGY -> MAP     a leader cannot map a rank
 *     AGREE -> MAP                                            some memory cannot be mapped
 *
 * The first call agrees twice, so that a program that only passes host buffers never pays for the
 * topology. Where ranks cannot map each other their host is split into nodes, for good. A call on
 * memory that nobody can map runs apart, with each rank as a node. The cause of either may be a
 * death, so an agreement comes next: that can be cancelled, and no dead rank joins it.
 *
 * Each rank writes `posted` in its host's segment, and each leader `error` and `done` in the
 * partition of its place there. The rest is messages.
 */
#include "coll_gpu/memory/links.h"
#include "coll_gpu/proto/network/agreement.h"
#include "coll_gpu/task/slot.h"
#include "coll_gpu/task/stock.h"

enum {
    BEGIN,
    EXCHANGE_TOPOLOGY,
    POST,
    MAP,
    DRAIN,
    AGREE,
    PROBE,
    PIPELINE,
    AWAIT_LEADERS
};

typedef struct state {
    coll_gpu_pipeline_t pipeline; /* first, as the task's helpers expect */
    enum {
        UNSPLIT,
        SPLITTING,
        SPLIT
    } splitting; /* of the hosts, in this call */
    bool apart;
} state_t;

static const coll_gpu_topology_t *topology_of(const coll_gpu_task_t *task)
{
    const coll_gpu_network_t *network = task->network;

    return ((const state_t *)task->state)->apart ? &network->apart
           : network->parts.nodes > 0            ? &network->parts
                                                 : &network->topology;
}

/* Of the topology's nodes. */
static int own_node(const coll_gpu_task_t *task)
{
    return topology_of(task)->node_of[task->team->members.rank];
}

static bool is_leader(const coll_gpu_task_t *task)
{
    return coll_gpu_ranks_find(topology_of(task)->leaders[own_node(task)],
                               task->team->members.rank) >= 0;
}

/* A rank's place in its host's segment. */
static int place_of(const coll_gpu_task_t *task, int rank)
{
    return coll_gpu_ranks_find(task->network->topology.members[task->network->node], rank);
}

static coll_gpu_descriptor_t *descriptor_of(const coll_gpu_task_t *task, int rank)
{
    return coll_gpu_slot_descriptor(&task->slot, place_of(task, rank));
}

/* Whether an earlier call of this network is still moving its data. */
static bool follows_another(const coll_gpu_task_t *task)
{
    return TAILQ_FIRST(&task->slot.ring->held) != &task->slot;
}

/* After a message has failed. Other ranks may have got theirs, and gone on. */
static coll_gpu_status_t abort_team(coll_gpu_task_t *task, int error)
{
    if (error == MPI_ERR_NO_MEM) {
        coll_gpu_team_abandon_call(task->team, error);
    }
    coll_gpu_team_abort(task->team, error);
    return coll_gpu_task_go(task, task->phase);
}

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    coll_gpu_attributes_t *own = &task->own.attributes;
    state_t *state = task->state;

    state->splitting = UNSPLIT;
    state->apart = false;
    task->segment = NULL;
    task->reason = task->reason == COLL_GPU_SEVERAL_NODES ? COLL_GPU_NO_REASON : task->reason;
    coll_gpu_task_describe(task);
    if (own->reason == COLL_GPU_NO_REASON && !own->has_gpu && own->largest_block > 0) {
        own->reason = COLL_GPU_HOST_BUFFER;
    } else if (own->reason == COLL_GPU_NO_REASON && task->call.banks_target) {
        own->reason = COLL_GPU_IN_PLACE;
    }
    /* A rank with no data may still have to lead. Its default stream does not concern the call. */
    if (coll_gpu_call_bytes(task->memory) == 0) {
        coll_gpu_work_set_contexts(&task->work, coll_gpu_context_current(), NULL);
        task->work.drained = true;
    }
    return coll_gpu_task_go(task, BEGIN);
}

static coll_gpu_status_t begin(coll_gpu_task_t *task)
{
    /* Nonblocking calls agree one after another, in their order. */
    COLL_GPU_TRY(task->starting ? COLL_GPU_IN_PROGRESS : coll_gpu_task_await_turn(task));

    coll_gpu_status_t status = coll_gpu_bootstrap_across_nodes(task->team);
    if (status == COLL_GPU_FAILED) {
        return abort_team(task, task->team->bootstrap.error);
    }
    task->reason = status == COLL_GPU_FALLBACK ? task->team->bootstrap.reason : task->reason;
    COLL_GPU_TRY(status);
    if (task->network->is_ready) {
        return coll_gpu_task_go(task, POST);
    }
    coll_gpu_agreement_begin(task);
    return coll_gpu_task_go(task, AGREE);
}

static coll_gpu_status_t exchange_topology(coll_gpu_task_t *task)
{
    coll_gpu_status_t status =
        coll_gpu_network_exchange_topology(task->network, task->work.context);

    if (status == COLL_GPU_IN_PROGRESS) {
        return status;
    }
    task->commitments--;
    return status == COLL_GPU_DONE ? coll_gpu_task_go(task, POST)
                                   : abort_team(task, task->network->oob.error);
}

static coll_gpu_status_t post(coll_gpu_task_t *task)
{
    coll_gpu_network_t *network = task->network;

    if (network->reason != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, network->reason);
    }
    if (task->segment == NULL) {
        task->segment = &network->segment;
        coll_gpu_slot_take(&task->slot, &task->segment->ring[COLL_GPU_SERIAL]);
    }
    if (((state_t *)task->state)->splitting == UNSPLIT) {
        COLL_GPU_TRY(coll_gpu_task_post(task, NULL));
    }
    return coll_gpu_task_go(task, MAP);
}

/* Maps the buffers of a member of its node. */
static coll_gpu_reason_t reach(coll_gpu_task_t *task, int member, coll_gpu_policy_t policy)
{
    int rank = topology_of(task)->members[own_node(task)].rank[member];
    const coll_gpu_descriptor_t *descriptor = descriptor_of(task, rank);
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (rank == task->team->members.rank) {
        return COLL_GPU_NO_REASON;
    }
    if (descriptor->attributes.why_banked == COLL_GPU_NO_SOCKET) {
        return COLL_GPU_NO_SOCKET;
    }
    for (int side = 0; reason == COLL_GPU_NO_REASON && side < COLL_GPU_SIDES; side++) {
        if (descriptor->exported[side].owner != 0) {
            reason = coll_gpu_executor_map(&task->executor, task->work.context, member, side,
                                           &descriptor->exported[side], policy, true);
        } else if (descriptor->attributes.banked_blocks[side] > 0) {
            reason = COLL_GPU_NOT_MAPPABLE;
        }
    }
    return reason;
}

/* The copy engine cannot reduce. */
static coll_gpu_policy_t choose_policy(const coll_gpu_task_t *task)
{
    coll_gpu_policy_t policy = coll_gpu_policy_for(&task->team->settings, COLL_GPU_LARGE);

    if (policy.strategy == COLL_GPU_ENGINE && task->call.op != NULL) {
        policy.strategy = COLL_GPU_DIRECT;
    }
    return policy;
}

/*
 * Two calls may be under way, each on the channels of its slot. Sums on the host have the first.
 * The call before gives up the device's scratch memory soon, which is worth the wait.
 */
static coll_gpu_status_t prepare_pipeline(coll_gpu_task_t *task, coll_gpu_pipeline_t *pipeline)
{
    const coll_gpu_settings_t *settings = &task->team->settings;
    bool on_device = settings->network_memory == COLL_GPU_NETWORK_AUTO
                         ? coll_gpu_services.takes_device_memory()
                         : settings->network_memory == COLL_GPU_NETWORK_DEVICE;

    /* Between the GPUs of a host, the transport would copy across that link. */
    on_device &= !coll_gpu_links_any_is_faulty();
    coll_gpu_task_set_up_pipeline(task, &task->call, topology_of(task));
    pipeline->channel += COLL_GPU_STAGE_CHANNELS * (1 + (int)(task->slot.number % 2));
    pipeline->context = task->work.context;
    pipeline->policy = choose_policy(task);
    pipeline->depth = coll_gpu_task_runs(task, COLL_GPU_FRUGAL) ? 1 : COLL_GPU_PIPELINE_DEPTH;
    return coll_gpu_pipeline_prepare(pipeline, on_device, follows_another(task));
}

static coll_gpu_status_t drain_with(coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    task->own.attributes.reason = reason;
    return coll_gpu_task_go(task, DRAIN);
}

static coll_gpu_status_t map(coll_gpu_task_t *task)
{
    if (task->own.attributes.reason != COLL_GPU_NO_REASON || !is_leader(task)) {
        return coll_gpu_task_go(task, DRAIN);
    }
    coll_gpu_ranks_t members = topology_of(task)->members[own_node(task)];

    COLL_GPU_TRY(coll_gpu_slot_attendance(&task->slot)); /* none opts out of this ring */
    for (int member = 0; member < members.count; member++) {
        coll_gpu_descriptor_t *descriptor = descriptor_of(task, members.rank[member]);

        if (descriptor->attributes.reason != COLL_GPU_NO_REASON) {
            return coll_gpu_task_go(task, DRAIN); /* that rank will say so itself */
        }
        task->executor.plan.layout[member] = coll_gpu_descriptor_layout(descriptor);
    }
    if (task->work.context == NULL) {
        return drain_with(task, COLL_GPU_SEVERAL_NODES);
    }
    coll_gpu_policy_t policy = choose_policy(task);
    coll_gpu_reason_t reason = coll_gpu_driver_reason(
        coll_gpu_context_need_kernels(task->work.context, policy), COLL_GPU_NO_KERNELS);

    if (reason == COLL_GPU_NO_REASON) {
        coll_gpu_status_t status = prepare_pipeline(task, task->state);

        if (status == COLL_GPU_IN_PROGRESS) {
            return status;
        }
        reason = status == COLL_GPU_DONE ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
    }
    for (int member = 0; reason == COLL_GPU_NO_REASON && member < members.count; member++) {
        reason = reach(task, member, policy);
    }
    return drain_with(task, reason);
}

/* Ranks that fail to map the same members can map each other, since none fails on itself. */
static coll_gpu_status_t probe(coll_gpu_task_t *task)
{
    COLL_GPU_TRY(follows_another(task) ? COLL_GPU_IN_PROGRESS
                                       : coll_gpu_slot_attendance(&task->slot));
    for (int member = 0; member < topology_of(task)->members[own_node(task)].count; member++) {
        if (task->work.context != NULL &&
            coll_gpu_is_refusal(reach(task, member, choose_policy(task)))) {
            task->network->part = coll_gpu_hash(&member, sizeof member, task->network->part);
        }
    }
    coll_gpu_executor_unmap(&task->executor);
    coll_gpu_ipc_trim();
    coll_gpu_agreement_begin(task);
    return coll_gpu_task_go(task, AGREE);
}

/* A rank's part in the agreement also says that its default stream has drained. */
static coll_gpu_status_t drain(coll_gpu_task_t *task)
{
    coll_gpu_reason_t reason = task->own.attributes.reason;

    if (reason == COLL_GPU_NO_REASON && !coll_gpu_task_drain(task, &reason)) {
        return COLL_GPU_IN_PROGRESS;
    }
    task->own.attributes.reason = reason;
    coll_gpu_agreement_begin(task);
    return coll_gpu_task_go(task, AGREE);
}

/* Nothing here can fail, as others are under way. A node's ranks still leave together. */
static void use_own_buffers(coll_gpu_task_t *task, coll_gpu_route_t *route)
{
    coll_gpu_executor_unmap(&task->executor);
    route->zero_copy = true;
    route->topology = route->topology->most_members > 1 ? &task->network->apart : route->topology;
    route->node = task->team->members.rank;
    route->layout[0] = task->own.layout;
    task->outcome.reason = COLL_GPU_USER_BUFFERS;
}

static coll_gpu_status_t set_out(coll_gpu_task_t *task, coll_gpu_pipeline_t *pipeline,
                                 uint64_t largest_block)
{
    if (coll_gpu_slot_attendance(&task->slot) == COLL_GPU_DONE) {
        coll_gpu_task_divide_budget(task);
    }
    task->outcome = (coll_gpu_outcome_t){COLL_GPU_PATH_NETWORK, task->algorithm->name,
                                         choose_policy(task), .reason = COLL_GPU_SEVERAL_NODES};
    /* It can no longer go to the stock component, unless to be verified, so the next may begin. */
    if (!task->team->settings.verify) {
        coll_gpu_team_dequeue(task->team, &task->stock.turn);
    }
    if (!is_leader(task)) {
        return coll_gpu_task_go(task, AWAIT_LEADERS);
    }
    if (!coll_gpu_task_enter(task)) {
        return coll_gpu_task_go(task, task->phase); /* to be cancelled */
    }
    task->commitments++;
    task->outcome.reason =
        pipeline->scratch->context != NULL ? COLL_GPU_DEVICE_FRAGMENTS : COLL_GPU_PINNED_FRAGMENTS;
    if (coll_gpu_agreement_is_zero_copy(task, topology_of(task), largest_block)) {
        use_own_buffers(task, &pipeline->route);
    }
    pipeline->route.grows = coll_gpu_agreement_is_on_device(task);
    coll_gpu_pipeline_begin(pipeline, largest_block);
    return coll_gpu_task_go(task, PIPELINE);
}

/* After an agreement to fall back. All ranks find the same remedy, if there is one. */
static coll_gpu_status_t try_remedy(coll_gpu_task_t *task, state_t *state, uint64_t largest_block)
{
    bool splits = coll_gpu_is_refusal(task->reason) && state->splitting == UNSPLIT;

    if (!coll_gpu_is_of_mapping(task->reason) || state->apart ||
        !(splits || coll_gpu_agreement_suits_apart(task, largest_block))) {
        return COLL_GPU_FALLBACK;
    }
    coll_gpu_pipeline_finish(&state->pipeline);
    coll_gpu_executor_unmap(&task->executor);
    task->reason = COLL_GPU_NO_REASON;
    task->own.attributes.reason = coll_gpu_slot_own_descriptor(&task->slot)->attributes.reason;
    if (splits) {
        state->splitting = SPLITTING;
        return coll_gpu_task_go(task, PROBE);
    }
    state->apart = true;
    return coll_gpu_network_need_apart(task->network) ? coll_gpu_task_go(task, MAP)
                                                      : drain_with(task, COLL_GPU_OUT_OF_MEMORY);
}

static coll_gpu_status_t go_to_exchange(coll_gpu_task_t *task)
{
    task->commitments++; /* its messages can be long */
    return coll_gpu_task_go(task, EXCHANGE_TOPOLOGY);
}

static coll_gpu_status_t agree(coll_gpu_task_t *task)
{
    coll_gpu_network_t *network = task->network;
    state_t *state = task->state;
    coll_gpu_status_t status = coll_gpu_oob_agree(&network->oob, network->agreement);
    uint64_t largest_block = 0;

    COLL_GPU_TRY(status == COLL_GPU_FAILED ? abort_team(task, network->oob.error) : status);
    if (task->pending.times.arrived_at == 0) {
        coll_gpu_note_arrival(&task->pending.times, 0);
    }
    if (state->splitting == SPLITTING) {
        state->splitting = SPLIT;
        return go_to_exchange(task);
    }
    status = coll_gpu_agreement_conclude(task, topology_of(task), &largest_block);
    COLL_GPU_TRY(status == COLL_GPU_FALLBACK ? try_remedy(task, state, largest_block) : status);
    /* Stock v forms can hang if ranks spell no bytes differently, so such a call ends here. */
    if (largest_block == 0) {
        task->outcome = (coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST};
        return COLL_GPU_DONE;
    }
    return network->is_ready ? set_out(task, &state->pipeline, largest_block)
                             : go_to_exchange(task);
}

static coll_gpu_status_t run_pipeline(coll_gpu_task_t *task)
{
    coll_gpu_pipeline_t *pipeline = task->state;
    coll_gpu_partition_t *own = coll_gpu_slot_partition(&task->slot, task->network->member);

    if (coll_gpu_pipeline_advance(pipeline) == COLL_GPU_IN_PROGRESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    task->commitments--;
    coll_gpu_pipeline_finish(pipeline);
    coll_gpu_executor_unmap(&task->executor);
    coll_gpu_ipc_trim(); /* before the owners can free their buffers */
    own->error = pipeline->error;
    coll_gpu_slot_mark(&task->slot, &own->done, 0);
    return coll_gpu_task_go(task, AWAIT_LEADERS);
}

static coll_gpu_status_t await_leaders(coll_gpu_task_t *task)
{
    coll_gpu_ranks_t leaders = topology_of(task)->leaders[own_node(task)];
    int error = MPI_SUCCESS;

    for (int i = 0; i < leaders.count; i++) {
        coll_gpu_partition_t *partition =
            coll_gpu_slot_partition(&task->slot, place_of(task, leaders.rank[i]));

        if (!coll_gpu_slot_sees(&task->slot, &partition->done, 0)) {
            return COLL_GPU_IN_PROGRESS;
        }
        error = error != MPI_SUCCESS ? error : partition->error;
    }
    return coll_gpu_task_end(task, error);
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    static coll_gpu_status_t (*const phases[])(coll_gpu_task_t *) = {
        [BEGIN] = begin,
        [EXCHANGE_TOPOLOGY] = exchange_topology,
        [POST] = post,
        [MAP] = map,
        [DRAIN] = drain,
        [AGREE] = agree,
        [PROBE] = probe,
        [PIPELINE] = run_pipeline,
        [AWAIT_LEADERS] = await_leaders};

    return phases[task->phase](task);
}

/* Only the call whose turn it is has messages that can be given up. */
static void cancel(coll_gpu_task_t *task)
{
    if (task->phase == AGREE) {
        coll_gpu_oob_abandon(&task->network->oob);
    }
    coll_gpu_oob_abandon(&task->team->bootstrap.oob);
}

const coll_gpu_proto_t coll_gpu_proto_network = {.state_bytes = sizeof(state_t),
                                                 .start = start,
                                                 .progress = progress,
                                                 .cancel = cancel,
                                                 .finish = coll_gpu_task_finish_pipeline,
                                                 .release = coll_gpu_task_release_pipeline};
