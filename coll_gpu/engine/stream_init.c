#include "coll_gpu/engine/stream_init.h"

#include "coll_gpu/device/table.h"
#include "coll_gpu/memory/links.h"
#include "coll_gpu/task/slot.h"
#include "coll_gpu/team/budget.h"
#include "coll_gpu/team/members.h"

#define PATIENCE_NS UINT64_C(10000000000)

/* A phase that falls back goes on to LEAVE_SLOT. */
enum {
    DESCRIBE,
    POST,
    AWAIT_DESCRIPTORS,
    CONNECT,
    AWAIT_ROOM,
    AWAIT_PEERS,
    LEAVE_SLOT
};

/*
 * Two waits could last for ever, since this is inside Open MPI's progress. Threads may make two
 * communicators, in another order on each rank. And the kernels that have the room may be waiting
 * for a rank that came here before it could enqueue its own.
 */
static bool is_patient(const coll_gpu_team_t *team)
{
    uint64_t timeout = team->settings.timeout_ns;

    return (uint64_t)(coll_gpu_nanoseconds() - team->whole->ordering->waits_since) <
           (timeout != 0 ? coll_gpu_min(timeout, PATIENCE_NS) : PATIENCE_NS);
}

/*
 * A rank says that it has seen all streams only once all have come. So from then on it waits for
 * nobody who is away, and all go on only if none has lost patience before.
 */
coll_gpu_status_t coll_gpu_stream_greet(coll_gpu_team_t *team, bool able)
{
    coll_gpu_ordering_t *ordering = team->ordering;
    coll_gpu_listing_t *own = team->bootstrap.own;
    bool refused = ordering->mode == COLL_GPU_REFUSED;

    if (own == NULL) {
        return team->members.size == 1 && !team->members.inter && able && !refused
                   ? COLL_GPU_DONE
                   : COLL_GPU_FALLBACK;
    }
    coll_gpu_status_t status =
        able && !refused && coll_gpu_bootstrap_locate(team) == COLL_GPU_NO_REASON
            ? coll_gpu_members_link(team)
            : COLL_GPU_FALLBACK;
    if (status == COLL_GPU_IN_PROGRESS && is_patient(team)) {
        return status;
    }
    own->stream_step = refused                   ? COLL_GPU_HAS_BAD_STREAM
                       : status == COLL_GPU_DONE ? COLL_GPU_SAW_ALL_STREAMS
                                                 : COLL_GPU_AWAITED_IN_VAIN;
    if (status != COLL_GPU_DONE) {
        return COLL_GPU_FALLBACK;
    }
    for (int rank = 0; rank < team->members.size; rank++) {
        if (team->bootstrap.listings[rank]->stream_step == COLL_GPU_AWAITS_STREAMS &&
            !coll_gpu_directory_has_ended(coll_gpu_services.card(team->comm, rank))) {
            return COLL_GPU_IN_PROGRESS;
        }
    }
    for (int rank = 0; rank < team->members.size; rank++) {
        int step = team->bootstrap.listings[rank]->stream_step;

        if (step <= COLL_GPU_HAS_BAD_STREAM) {
            snprintf(ordering->refusal, sizeof ordering->refusal, "rank %d has given %s", rank,
                     step == COLL_GPU_HAS_NO_STREAM ? "none" : "a bad one");
            ordering->mode = COLL_GPU_REFUSED;
        }
        status = step == COLL_GPU_SAW_ALL_STREAMS ? status : COLL_GPU_FALLBACK;
    }
    return status;
}

static void draw_outline(const coll_gpu_members_t *members, coll_gpu_buffer_layout_t *outline)
{
    const coll_gpu_neighbors_t *neighbors = members->neighbors;

    *outline = (coll_gpu_buffer_layout_t){0};
    for (int i = 0; i < COLL_GPU_SIDES; i++) {
        coll_gpu_side_t *side = &outline->side[i];

        *side = (coll_gpu_side_t){.blocks = neighbors != NULL ? neighbors->count[i] : members->size,
                                  .uniform = neighbors == NULL};
        for (int row = 0; row < coll_gpu_side_rows(side); row++) {
            outline->block[row][i] = (coll_gpu_block_t){
                .bytes = 1,
                .pattern.levels = 1,
                .neighbor = neighbors != NULL ? neighbors->rank[i][row] : MPI_PROC_NULL};
        }
        outline->rows = (int)coll_gpu_max(outline->rows, coll_gpu_side_rows(side));
    }
}

static coll_gpu_reason_t take_channel(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering,
                                      coll_gpu_channel_set_t *set)
{
    coll_gpu_context_t *context = ordering->stream.context;
    coll_gpu_reason_t reason = coll_gpu_driver_reason(
        coll_gpu_context_load(context, coll_gpu_settings_kernel_sets(&task->team->settings)),
        COLL_GPU_NO_KERNELS);
    coll_gpu_staging_t *channel = NULL;

    if (reason == COLL_GPU_NO_REASON) {
        reason =
            coll_gpu_pool_find(COLL_GPU_STREAM_CHANNEL, context, COLL_GPU_CHANNEL_BYTES, &channel);
    }
    if (reason == COLL_GPU_NO_REASON) {
        channel->holder = ordering;
        set->own = channel;
        task->own.exported[COLL_GPU_SOURCE] = channel->exported;
    }
    return reason;
}

static coll_gpu_status_t describe(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering,
                                  coll_gpu_channel_set_t *set)
{
    const coll_gpu_team_t *team = task->team;
    const coll_gpu_context_t *context = ordering->stream.context;

    if (task->segment == NULL || team->members.size > COLL_GPU_CHANNEL_RANKS ||
        team->settings.protocol == COLL_GPU_PROTOCOL_DIRECT || !team->settings.ipc ||
        coll_gpu_bootstrap_locate(task->team) != COLL_GPU_NO_REASON) {
        return coll_gpu_task_give_up(task, COLL_GPU_BY_REQUEST);
    }
    task->own.attributes = (coll_gpu_attributes_t){
        .reason = ordering->reason != COLL_GPU_NO_REASON ? ordering->reason
                                                         : take_channel(task, ordering, set),
        .has_gpu = true,
        .under_mps = context->under_mps,
        .gpu = coll_gpu_gpu_of(context),
        .multiprocessors = (uint8_t)coll_gpu_min(context->multiprocessors, UINT8_MAX)};
    draw_outline(&team->members, task->own.layout);
    return COLL_GPU_DONE;
}

/* Returns whether the ranks' kernels can run together. One block is left for a second ordering. */
static bool form_group(const coll_gpu_task_t *task, coll_gpu_channel_set_t *set)
{
    const coll_gpu_attributes_t *attributes[COLL_GPU_CHANNEL_RANKS];
    const int size = task->team->members.size;
    coll_gpu_group_t *group = &set->group;
    bool together = true;

    *group =
        (coll_gpu_group_t){.rank = task->team->members.rank, .blocks = COLL_GPU_CHANNEL_BLOCKS};
    for (int rank = 0; rank < size; rank++) {
        attributes[rank] = coll_gpu_task_attributes(task, rank);
    }
    for (int rank = 0; rank < size; rank++) {
        if (!coll_gpu_ring_has(task->slot.ring, rank)) {
            continue;
        }
        int first = coll_gpu_first_on_gpu(attributes, rank);
        uint64_t sharers = coll_gpu_max(coll_gpu_ranks_on_gpu(attributes, size, rank), 1);

        group->member[group->count++] = rank;
        set->gpu_of[rank] = first == rank ? group->gpus++ : set->gpu_of[first];
        together &= sharers == 1 || attributes[rank]->under_mps;
        group->blocks = (int)coll_gpu_min(
            group->blocks, coll_gpu_max((attributes[rank]->multiprocessors - 1U) / sharers, 1));
    }
    return together || task->team->settings.protocol == COLL_GPU_PROTOCOL_CONCURRENT;
}

/*
 * Processes under MPS share no multiprocessor, and other communicators' may be on this GPU too. So
 * all of the job's on this node are taken to be on the GPUs that this communicator spans.
 */
static unsigned find_budget(coll_gpu_context_t *context, const coll_gpu_channel_set_t *set)
{
    uint64_t processes = context->under_mps ? coll_gpu_services.node_processes() : 1;
    uint64_t spread = coll_gpu_divide_up(processes, coll_gpu_max(set->group.gpus, 1));

    return (unsigned)((uint64_t)context->multiprocessors /
                      coll_gpu_max(coll_gpu_max(spread, context->sharers), 1));
}

static bool is_symmetric(const coll_gpu_buffer_layout_t *outline)
{
    uint32_t neighbors[COLL_GPU_SIDES] = {0};

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        for (int row = 0; row < coll_gpu_side_rows(&outline->side[side]); row++) {
            int rank = outline->block[row][side].neighbor;

            neighbors[side] |= rank >= 0 ? 1U << rank : 0;
        }
    }
    return neighbors[COLL_GPU_SOURCE] == neighbors[COLL_GPU_TARGET];
}

static coll_gpu_reason_t map_peer(const coll_gpu_task_t *task, coll_gpu_context_t *context,
                                  coll_gpu_channel_set_t *set, int rank)
{
    coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);
    const coll_gpu_export_t *exported = &descriptor->exported[COLL_GPU_SOURCE];
    const coll_gpu_buffer_layout_t *outline = coll_gpu_descriptor_layout(descriptor);
    size_t bytes = coll_gpu_buffer_layout_bytes(outline->rows);

    if ((set->outline[rank] = malloc(bytes)) == NULL) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    memcpy(set->outline[rank], outline, bytes);
    set->symmetric &= is_symmetric(outline);
    if (rank == set->group.rank || !coll_gpu_ring_has(task->slot.ring, rank)) {
        set->address[rank] = set->own->address;
        return COLL_GPU_NO_REASON;
    }
    coll_gpu_reason_t reason =
        coll_gpu_links_map(context, exported, COLL_GPU_MAY_CLOSE, &set->mapping[rank]);
    if (reason != COLL_GPU_NO_REASON) {
        return reason;
    }
    set->address[rank] = coll_gpu_ipc_address(set->mapping[rank], exported->allocation.base);
    return COLL_GPU_NO_REASON;
}

/* For a failure of this rank alone. */
static coll_gpu_status_t call_off(coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    return coll_gpu_task_give_up(task, coll_gpu_slot_call_off(&task->slot, reason));
}

static coll_gpu_status_t connect_channels(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering,
                                          coll_gpu_channel_set_t *set)
{
    coll_gpu_context_t *context = ordering->stream.context;
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (!form_group(task, set)) {
        return coll_gpu_task_give_up(task, COLL_GPU_TAKING_TURNS);
    }
    set->symmetric = task->team->members.neighbors != NULL;
    for (int rank = 0; rank < task->team->members.size && reason == COLL_GPU_NO_REASON; rank++) {
        reason = map_peer(task, context, set, rank);
    }
    if (reason == COLL_GPU_NO_REASON && set == ordering->set) {
        coll_gpu_task_divide_budget(task); /* which counts the sharers */
        coll_gpu_table_reserve(context);
        ordering->budget = find_budget(context, set);
        ordering->waits_since = coll_gpu_nanoseconds();
        if (!coll_gpu_budget_claim(ordering) ||
            !coll_gpu_monitor_start(&ordering->monitor, task->segment, context,
                                    coll_gpu_ordering_watch_address(ordering),
                                    task->team->settings.timeout_ns)) {
            reason = COLL_GPU_OUT_OF_MEMORY;
        }
    }
    return reason == COLL_GPU_NO_REASON ? COLL_GPU_DONE : call_off(task, reason);
}

static coll_gpu_status_t run_phase(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering)
{
    coll_gpu_channel_set_t *set = &ordering->set[task->team != task->team->whole];

    switch (task->phase) {
    case DESCRIBE:
        return describe(task, ordering, set);
    case POST:
        return coll_gpu_task_post(task, NULL);
    case AWAIT_DESCRIPTORS:
        return coll_gpu_task_await_descriptors(task);
    case CONNECT:
        return connect_channels(task, ordering, set);
    case AWAIT_ROOM:
        if (set == ordering->set && !coll_gpu_budget_has_room(ordering)) {
            return is_patient(task->team) ? COLL_GPU_IN_PROGRESS
                                          : call_off(task, COLL_GPU_OUT_OF_MEMORY);
        }
        ordering->is_ready = set == ordering->set;
        coll_gpu_slot_say_ready(&task->slot, 0);
        return COLL_GPU_DONE;
    case AWAIT_PEERS:
        return coll_gpu_task_await_ready(task);
    default:
        return coll_gpu_task_opt_out(task);
    }
}

coll_gpu_status_t coll_gpu_stream_init(coll_gpu_task_t *task)
{
    coll_gpu_ordering_t *ordering = task->team->whole->ordering;

    if (task->work.context == NULL) {
        coll_gpu_work_set_contexts(&task->work, ordering->stream.context, NULL);
        return coll_gpu_task_go(task, DESCRIBE);
    }

    coll_gpu_status_t status = run_phase(task, ordering);
    if (status == COLL_GPU_FALLBACK || status == COLL_GPU_FAILED) {
        ordering->reason = coll_gpu_max(task->reason, COLL_GPU_BY_REQUEST);
        return coll_gpu_task_go(task, LEAVE_SLOT);
    }
    return status == COLL_GPU_DONE && task->phase < LEAVE_SLOT
               ? coll_gpu_task_go(task, task->phase + 1)
               : status;
}
