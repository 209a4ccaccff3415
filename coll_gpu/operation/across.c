/*
 * The steps of a call across nodes. A node's ranks show their buffers on its board, its carriers
 * map them, and then all ranks vote once. Whatever can be refused comes before that vote, so a call
 * either runs on the GPUs of every node or is staged on every rank.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

coll_gpu_network_t *coll_gpu_find_network(coll_gpu_operation_t *op)
{
    coll_gpu_group_t *group = op->group;
    bool blocking = op->call.form == COLL_GPU_BLOCKING;

    if (op->call.form == COLL_GPU_PERSISTENT) {
        return op->own_network;
    }
    if (group->network[!blocking] == NULL) {
        group->network[!blocking] = coll_gpu_network_create(
            group->comm, &group->members, blocking ? 1 : 1 + COLL_GPU_NETWORK_CHANNELS);
    }
    return group->network[!blocking];
}

static coll_gpu_reason_t own_refusal(const coll_gpu_operation_t *op)
{
    /* A persistent call's obstacle is why its init found no meeting. */
    if (op->obstacle != COLL_GPU_NO_REASON && op->obstacle != COLL_GPU_SEVERAL_NODES) {
        return op->obstacle;
    }
    bool only_pinned = !op->facts.has_gpu && op->facts.largest_block > 0;
    return op->facts.refusal == COLL_GPU_NO_REASON && only_pinned ? COLL_GPU_HOST_BUFFER
                                                                  : op->facts.refusal;
}

/* Gives back what a carrier has taken for the call. */
static void unload(coll_gpu_network_t *network)
{
    for (int i = 0; network->carries && i < network->topology.members[network->node].count; i++) {
        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            if (network->mapping[i][side] != NULL) {
                coll_gpu_ipc_release(network->mapping[i][side]);
            }
            network->mapping[i][side] = NULL;
        }
    }
    coll_gpu_scratch_give_back(&network->carrier.scratch);
}

void coll_gpu_stop_crossing(coll_gpu_operation_t *op)
{
    if (op->run.network != NULL) {
        coll_gpu_errands_abandon(&op->run.network->gossip.errands);
        unload(op->run.network);
    }
}

/* Other ranks may have got their messages, and gone on. */
static bool stop_if_failed(coll_gpu_operation_t *op)
{
    int error = op->run.network->gossip.errands.error;

    if (error == MPI_ERR_NO_MEM) {
        coll_gpu_group_desert(op->group, error);
    } else if (error != MPI_SUCCESS) {
        coll_gpu_group_stop(op->group, error);
    }
    return error != MPI_SUCCESS;
}

/* Takes the next step if the vote passes. */
static bool vote_then(coll_gpu_operation_t *op, coll_gpu_step_fn *next)
{
    coll_gpu_network_t *network = op->run.network;

    if (!coll_gpu_gossip_tally(&network->gossip, network->ballot)) {
        return false;
    }
    atomic_thread_fence(memory_order_acquire); /* of what the ranks released with their ballots */
    if (stop_if_failed(op)) {
        return true;
    }
    if (op->run.ticket.times.met_at == 0) {
        coll_gpu_note_arrival(&op->run.ticket.times, 0);
    }
    coll_gpu_reason_t reason = coll_gpu_count_ballots(op);
    /* Stock v forms can hang if ranks spell no bytes differently, so such a call ends here. */
    bool empty = network->ballot[0].greatest[COLL_GPU_REFUSAL] == COLL_GPU_NO_REASON &&
                 !network->ballot[0].greatest[COLL_GPU_ANY_GPU] && !coll_gpu_is_error(reason);
    if (reason == COLL_GPU_NO_REASON && !empty) {
        return coll_gpu_go(op, next);
    }
    unload(network);
    op->run.outcome.path = COLL_GPU_PATH_HOST;
    if (!empty) {
        return coll_gpu_give_up(op, reason);
    }
    coll_gpu_forget_evidence(op);
    return coll_gpu_finish(op, MPI_SUCCESS);
}

static bool step_await_carriers(coll_gpu_operation_t *op)
{
    const coll_gpu_network_t *network = op->run.network;
    coll_gpu_ranks_t carriers = network->topology.carriers[network->node];
    int error = MPI_SUCCESS;

    for (int i = 0; i < carriers.count; i++) {
        int member =
            coll_gpu_ranks_find(network->topology.members[network->node], carriers.rank[i]);
        coll_gpu_notice_t *notice = coll_gpu_board_notice(&network->board, member);

        if (atomic_load_explicit(&notice->carried, memory_order_acquire) != network->calls) {
            return false;
        }
        error = error != MPI_SUCCESS ? error : notice->error;
    }
    return coll_gpu_finish(op, error);
}

int coll_gpu_explain_carrier(const coll_gpu_operation_t *op)
{
    const coll_gpu_carrier_t *carrier = &op->run.network->carrier;

    if (carrier->cuda_result != CUDA_SUCCESS) {
        coll_gpu_cuda_failed(op, "moving the data", carrier->cuda_result);
    } else if (carrier->error == MPI_ERR_TRUNCATE) {
        coll_gpu_complain(op, "a block's sender and receiver differ on its size, or a rank on "
                              "another node has failed. Check the counts and datatypes, and the "
                              "other ranks' messages.");
    } else if (carrier->error != MPI_SUCCESS) {
        coll_gpu_complain(op, "a fragment could not be planned or sent: error %d.", carrier->error);
    }
    return carrier->error;
}

static bool step_carry(coll_gpu_operation_t *op)
{
    coll_gpu_network_t *network = op->run.network;
    coll_gpu_notice_t *notice = coll_gpu_board_notice(&network->board, network->member);

    if (!coll_gpu_carrier_advance(&network->carrier)) {
        return false;
    }
    op->run.commitments--;
    unload(network);
    coll_gpu_ipc_trim(); /* before the owners can free their buffers */
    notice->error = coll_gpu_explain_carrier(op);
    atomic_store_explicit(&notice->carried, network->calls, memory_order_release);
    return coll_gpu_go(op, step_await_carriers);
}

static bool step_set_out(coll_gpu_operation_t *op)
{
    coll_gpu_network_t *network = op->run.network;
    coll_gpu_carrier_t *carrier = &network->carrier;
    coll_gpu_policy_t policy = coll_gpu_select_policy(&op->group->settings, COLL_GPU_LARGE);

    if (policy.strategy == COLL_GPU_ENGINE && op->call.op != NULL) {
        policy.strategy = COLL_GPU_DIRECT;
    }
    op->run.outcome = (coll_gpu_outcome_t){COLL_GPU_PATH_NETWORK, op->algorithm->name, policy,
                                           COLL_GPU_NO_REASON};
    if (!network->carries) {
        return coll_gpu_go(op, step_await_carriers);
    }
    if (!coll_gpu_go_inside(op)) {
        return true;
    }
    op->run.commitments++;
    op->run.outcome.reason =
        carrier->scratch.device != NULL ? COLL_GPU_DEVICE_FRAGMENTS : COLL_GPU_PINNED_FRAGMENTS;
    carrier->policy = policy;
    coll_gpu_journey_cut(&carrier->journey, op->group->settings.fragment_bytes,
                         network->ballot[0].greatest[COLL_GPU_LARGEST_BLOCK]);
    coll_gpu_carrier_begin(carrier);
    return coll_gpu_go(op, step_carry);
}

static bool step_vote(coll_gpu_operation_t *op)
{
    return vote_then(op, step_set_out);
}

/* A ballot also says that the rank's default stream has drained. */
static bool step_get_ready(coll_gpu_operation_t *op)
{
    CUresult result =
        op->run.refusal == COLL_GPU_NO_REASON ? coll_gpu_poll_default_stream(op) : CUDA_SUCCESS;

    if (result == CUDA_ERROR_NOT_READY) {
        return false;
    }
    atomic_thread_fence(memory_order_release); /* a carrier has read the notices */
    coll_gpu_cast_ballot(op, result != CUDA_SUCCESS
                                 ? coll_gpu_cuda_failed(op, "awaiting the default stream", result)
                                 : op->run.refusal);
    return coll_gpu_go(op, step_vote);
}

static coll_gpu_reason_t reach(const coll_gpu_operation_t *op, int member, int side)
{
    coll_gpu_network_t *network = op->run.network;
    const coll_gpu_notice_t *notice = coll_gpu_board_notice(&network->board, member);
    coll_gpu_mapping_t **mapping = &network->mapping[member][side];

    network->offset[member][side] = 0;
    if (member == network->member || notice->exported[side].owner == 0) {
        return member == network->member || notice->mappable[side] ? COLL_GPU_NO_REASON
                                                                   : COLL_GPU_NOT_MAPPABLE;
    }
    bool by_engine = op->group->settings.strategy[COLL_GPU_LARGE] == COLL_GPU_ENGINE;
    CUresult result =
        coll_gpu_ipc_map(op->context, &notice->exported[side],
                         COLL_GPU_MAY_CLOSE | (by_engine ? COLL_GPU_FOR_ENGINE : 0), mapping);
    if (result != CUDA_SUCCESS) {
        return coll_gpu_driver_refusal(result, COLL_GPU_NO_IPC);
    }
    network->offset[member][side] = coll_gpu_ipc_address(*mapping, 0);
    return COLL_GPU_NO_REASON;
}

static coll_gpu_reason_t load(coll_gpu_operation_t *op)
{
    const coll_gpu_settings_t *settings = &op->group->settings;
    coll_gpu_network_t *network = op->run.network;
    coll_gpu_carrier_t *carrier = &network->carrier;
    CUresult result = coll_gpu_context_need_kernels(
        op->context, coll_gpu_select_policy(settings, COLL_GPU_LARGE));

    if (result != CUDA_SUCCESS) {
        return coll_gpu_driver_refusal(result, COLL_GPU_NO_KERNELS);
    }
    for (int i = 0; i < COLL_GPU_SIDES * network->topology.members[network->node].count; i++) {
        coll_gpu_reason_t refusal = reach(op, i / COLL_GPU_SIDES, i % COLL_GPU_SIDES);
        if (refusal != COLL_GPU_NO_REASON) {
            return refusal;
        }
    }
    carrier->call = &op->call;
    carrier->journey = (coll_gpu_journey_t){.crossing = op->call.collective->crossing,
                                            .topology = &network->topology,
                                            .party = network->party,
                                            .node = network->node,
                                            .root = op->call.root};
    carrier->offset = network->offset;
    carrier->context = op->context;
    carrier->launch = &op->launch;
    carrier->depth = coll_gpu_runs(op, COLL_GPU_FRUGAL) ? 1 : COLL_GPU_MOST_TRIPS;
    carrier->scratch_per_trip =
        coll_gpu_journey_scratch(&carrier->journey, settings->fragment_bytes);

    bool on_device = settings->network_memory == COLL_GPU_NETWORK_AUTO
                         ? coll_gpu_services.takes_device_memory()
                         : settings->network_memory == COLL_GPU_NETWORK_DEVICE;
    if (!coll_gpu_scratch_take(op->context, on_device,
                               carrier->scratch_per_trip * (uint64_t)carrier->depth,
                               carrier->scratch_per_trip, &carrier->scratch)) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    carrier->depth =
        (int)coll_gpu_min(carrier->depth, carrier->scratch.bytes / carrier->scratch_per_trip);
    return COLL_GPU_NO_REASON;
}

static bool step_load(coll_gpu_operation_t *op)
{
    coll_gpu_network_t *network = op->run.network;

    for (int i = 0; i < network->topology.members[network->node].count; i++) {
        coll_gpu_notice_t *notice = coll_gpu_board_notice(&network->board, i);

        if (atomic_load_explicit(&notice->posted, memory_order_acquire) != network->calls) {
            return false;
        }
        if (notice->refuses) {
            return coll_gpu_go(op, step_get_ready); /* its ballot has the reason */
        }
        network->party[i] = coll_gpu_notice_party(notice);
    }
    op->run.refusal = op->context != NULL ? load(op) : COLL_GPU_SEVERAL_NODES;
    return coll_gpu_go(op, step_get_ready);
}

static bool has_bytes(const coll_gpu_party_t *party, int side)
{
    for (int block = 0; block < party->side[side].blocks; block++) {
        if (coll_gpu_party_size(party, side, block) > 0) {
            return true;
        }
    }
    return false;
}

static bool step_post(coll_gpu_operation_t *op)
{
    coll_gpu_network_t *network = op->run.network;

    if (network->refusal != COLL_GPU_NO_REASON) {
        return coll_gpu_give_up(op, network->refusal);
    }
    coll_gpu_notice_t *notice = coll_gpu_board_notice(&network->board, network->member);
    op->run.refusal = own_refusal(op);
    if (op->run.refusal == COLL_GPU_NO_REASON && op->call.banks_target) {
        op->run.refusal = COLL_GPU_NOT_MAPPABLE;
    }
    notice->refuses = op->run.refusal != COLL_GPU_NO_REASON;
    for (int side = 0; side < COLL_GPU_SIDES && !notice->refuses; side++) {
        notice->mappable[side] = op->facts.banked_blocks[side] == 0;
        notice->exported[side] = notice->mappable[side] && has_bytes(op->party, side)
                                     ? op->exported[side]
                                     : (coll_gpu_export_t){0};
    }
    if (!notice->refuses) {
        memcpy(coll_gpu_notice_party(notice), op->party, coll_gpu_party_bytes(op->party->rows));
    }
    atomic_store_explicit(&notice->posted, ++network->calls, memory_order_release);
    return coll_gpu_go(op, network->carries && !notice->refuses ? step_load : step_get_ready);
}

static bool step_survey(coll_gpu_operation_t *op)
{
    coll_gpu_network_t *network = op->run.network;

    if (!coll_gpu_network_survey(network, op->context)) {
        return false;
    }
    op->run.commitments--;
    return stop_if_failed(op) || coll_gpu_go(op, step_post);
}

static bool step_begin_survey(coll_gpu_operation_t *op)
{
    op->run.commitments++; /* its messages can be long */
    return coll_gpu_go(op, step_survey);
}

/* A program that only ever passes host buffers never pays for the survey. */
static bool step_vote_on_survey(coll_gpu_operation_t *op)
{
    return vote_then(op, step_begin_survey);
}

/* A rank with no data may still have to carry. Returns whether it has found a context for that. */
static bool adopt_context(coll_gpu_operation_t *op)
{
    CUcontext current = NULL;

    if (op->context != NULL || !coll_gpu_cuda.present) {
        return false;
    }
    op->run.adopted = coll_gpu_cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != NULL &&
                      coll_gpu_context_find(current, 0, &op->context) == CUDA_SUCCESS;
    return op->run.adopted;
}

bool coll_gpu_step_cross(coll_gpu_operation_t *op)
{
    if (coll_gpu_call_bytes(op->memory) == 0) {
        op->run.drained = true; /* nothing on its default stream concerns the call */
        if (adopt_context(op)) {
            return false; /* the next advance enters the context */
        }
    }
    if (!coll_gpu_has_network_turn(op)) {
        return false;
    }
    op->run.network = coll_gpu_find_network(op);
    if (op->run.network == NULL) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, MPI_ERR_NO_MEM));
    }
    if (op->run.network->surveyed) {
        return coll_gpu_go(op, step_post);
    }
    coll_gpu_cast_ballot(op, own_refusal(op));
    return coll_gpu_go(op, step_vote_on_survey);
}
