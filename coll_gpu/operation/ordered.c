/*
 * The steps that take the place of the stock collective under coll_gpu_reproducible, since its
 * order of summing changes with the size. The ranks exchange chunks of their host buffers as nodes
 * do, and fold them in rank order.
 */
#include "coll_gpu/operation/operation.h"

bool coll_gpu_needs_order(const coll_gpu_group_t *group, const coll_gpu_call_t *call)
{
    return coll_gpu_must_reproduce(&group->settings, call) && call->collective->crossing != NULL &&
           coll_gpu_call_meets(call) && group->members.size > 1;
}

/* The types are predefined, so every block is one run of bytes. Returns the longest. */
static uint64_t describe_twin(const coll_gpu_call_t *twin, coll_gpu_party_t *party)
{
    uint64_t largest = 0;

    *party = (coll_gpu_party_t){.in_place = coll_gpu_call_in_place(twin)};
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        party->side[side].blocks = twin->view[side].blocks;
        for (int block = 0; block < twin->view[side].blocks; block++) {
            coll_gpu_elements_t elements;

            coll_gpu_view_elements(twin, twin->view[side], block, &elements);
            party->block[block][side] = (coll_gpu_block_t){
                .address = elements.address, .bytes = elements.count * elements.info.size};
            largest = coll_gpu_max(largest, party->block[block][side].bytes);
        }
    }
    return largest;
}

static bool step_sum(coll_gpu_operation_t *op)
{
    coll_gpu_carrier_t *carrier = &op->run.network->carrier;

    if (!coll_gpu_carrier_advance(carrier)) {
        return false;
    }
    coll_gpu_scratch_give_back(&carrier->scratch);
    return coll_gpu_host_part_done(op, coll_gpu_explain_carrier(op));
}

bool coll_gpu_step_order(coll_gpu_operation_t *op)
{
    static uint64_t no_offsets[1][COLL_GPU_SIDES];
    uint64_t fragment = op->group->settings.fragment_bytes;

    if (!coll_gpu_has_network_turn(op)) {
        return false;
    }
    coll_gpu_network_t *network = op->run.network = coll_gpu_find_network(op);
    if (network == NULL || !coll_gpu_network_flatten(network)) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, MPI_ERR_NO_MEM));
    }
    coll_gpu_carrier_t *carrier = &network->carrier;
    carrier->call = &op->staging.call;
    carrier->journey =
        (coll_gpu_journey_t){.crossing = op->call.collective->crossing,
                             .topology = &network->flat,
                             .party = (const coll_gpu_party_t **)&network->host_party,
                             .node = op->group->members.rank,
                             .root = op->call.root};
    carrier->offset = no_offsets;
    carrier->context = NULL;
    carrier->depth = COLL_GPU_MOST_TRIPS;
    carrier->scratch_per_trip = coll_gpu_journey_scratch(&carrier->journey, fragment);
    if (!coll_gpu_scratch_take(NULL, false, carrier->scratch_per_trip * COLL_GPU_MOST_TRIPS, 0,
                               &carrier->scratch)) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, MPI_ERR_NO_MEM));
    }
    coll_gpu_journey_cut(&carrier->journey, fragment,
                         describe_twin(carrier->call, network->host_party));
    coll_gpu_carrier_begin(carrier);
    op->run.outcome.algorithm = "ordered";
    return coll_gpu_go(op, step_sum);
}
