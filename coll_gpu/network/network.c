#include "coll_gpu/network/network.h"

#include "coll_gpu/identity.h"

#include <string.h>

/* What a rank tells all others in a phase of the survey. */
typedef union item {
    coll_gpu_place_t place;
    coll_gpu_heap_name_t board;
} item_t;

_Static_assert(sizeof(item_t) == sizeof(coll_gpu_place_t), "items are an array of places");

coll_gpu_network_t *coll_gpu_network_create(coll_gpu_comm_t *comm,
                                            const coll_gpu_members_t *members, int channel)
{
    coll_gpu_network_t *network = calloc(1, sizeof *network);

    if (network != NULL) {
        network->gossip = (coll_gpu_gossip_t){.errands = {.comm = comm, .channel = channel},
                                              .rank = members->rank,
                                              .size = members->size};
        network->carrier.comm = comm;
        network->carrier.channel = channel + 1;
    }
    return network;
}

void coll_gpu_network_destroy(coll_gpu_network_t *network)
{
    if (network == NULL) {
        return;
    }
    coll_gpu_carrier_release(&network->carrier);
    coll_gpu_segment_leave(&network->board.segment);
    coll_gpu_topology_release(&network->topology);
    coll_gpu_topology_release(&network->flat);
    free(network->collected);
    free(network->party);
    free(network->offset);
    free(network->mapping);
    free(network->host_party);
    free(network);
}

/* The items begin with this rank's. With a copy behind them, they can be read from rank 0's on. */
static item_t *by_rank(const coll_gpu_network_t *network)
{
    item_t *items = network->collected;
    int size = network->gossip.size;

    memcpy(items + size, items, (size_t)size * sizeof *items);
    return items + size - network->gossip.rank;
}

static bool learn_topology(coll_gpu_network_t *network)
{
    const coll_gpu_topology_t *topology = &network->topology;
    int rank = network->gossip.rank;

    if (!coll_gpu_topology_build(&network->topology, &by_rank(network)->place,
                                 network->gossip.size)) {
        return false;
    }
    network->node = topology->node_of[rank];
    network->member = coll_gpu_ranks_find(topology->members[network->node], rank);
    network->carries = coll_gpu_ranks_find(topology->carriers[network->node], rank) >= 0;

    size_t members = (size_t)topology->members[network->node].count;
    network->party = calloc(members, sizeof(const coll_gpu_party_t *));
    network->offset = calloc(members, sizeof *network->offset);
    network->mapping = calloc(members, sizeof *network->mapping);
    return network->party != NULL && network->offset != NULL && network->mapping != NULL;
}

static void invite(coll_gpu_network_t *network)
{
    item_t *own = network->collected;

    if (!learn_topology(network)) {
        network->refusal = COLL_GPU_OUT_OF_MEMORY;
    } else if (network->topology.most_members >= COLL_GPU_MAX_FAN) {
        network->refusal = COLL_GPU_TOO_MANY_RANKS;
    }
    own->board = (coll_gpu_heap_name_t){.id = -1};
    if (network->refusal == COLL_GPU_NO_REASON && network->member == 0 &&
        !coll_gpu_board_open(&network->board, 0, network->topology.members[network->node].count,
                             network->gossip.size, &own->board)) {
        network->refusal = COLL_GPU_NO_SHARED_MEMORY;
    }
}

static void join(coll_gpu_network_t *network)
{
    if (network->refusal == COLL_GPU_NO_REASON && network->member > 0) {
        coll_gpu_ranks_t members = network->topology.members[network->node];

        if (!coll_gpu_board_open(&network->board, network->member, members.count,
                                 network->gossip.size, &by_rank(network)[members.rank[0]].board)) {
            network->refusal = COLL_GPU_NO_SHARED_MEMORY;
        }
    }
    network->ballot[0] = (coll_gpu_tally_t){.greatest[COLL_GPU_REFUSAL] = network->refusal};
}

static bool begin_survey(coll_gpu_network_t *network, coll_gpu_context_t *context)
{
    item_t *items = calloc(2 * (size_t)network->gossip.size, sizeof *items);

    if (items == NULL) {
        return false;
    }
    items->place.node = coll_gpu_identify_node();
    if (context != NULL) {
        /* Under MPS ranks take no turns, so each may as well have a GPU, and lend its CPU. */
        uint64_t own_part = context->under_mps ? (uint64_t)network->gossip.rank : 0;

        items->place.gpu = coll_gpu_hash(&context->gpu, sizeof context->gpu, own_part << 32) | 1;
    }
    network->collected = items;
    return true;
}

/* The ranks exchange their places, then the boards' invitations, then whether all could join. */
bool coll_gpu_network_survey(coll_gpu_network_t *network, coll_gpu_context_t *context)
{
    static void (*const after_collecting[])(coll_gpu_network_t *) = {invite, join};
    coll_gpu_gossip_t *gossip = &network->gossip;

    if (network->collected == NULL && !begin_survey(network, context)) {
        gossip->errands.error = MPI_ERR_NO_MEM;
        return true;
    }
    while (network->survey_phase < (int)COLL_GPU_LENGTH(after_collecting)) {
        if (!coll_gpu_gossip_collect(gossip, network->collected, sizeof(item_t))) {
            return false;
        }
        if (gossip->errands.error != MPI_SUCCESS) {
            return true;
        }
        after_collecting[network->survey_phase++](network);
    }
    if (!coll_gpu_gossip_tally(gossip, network->ballot)) {
        return false;
    }
    network->refusal = (coll_gpu_reason_t)network->ballot[0].greatest[COLL_GPU_REFUSAL];
    network->surveyed = true;
    free(network->collected);
    network->collected = NULL;
    return true;
}

bool coll_gpu_network_flatten(coll_gpu_network_t *network)
{
    int size = network->gossip.size;

    if (network->host_party != NULL) {
        return true;
    }
    coll_gpu_place_t *places = calloc((size_t)size, sizeof *places);
    for (int rank = 0; places != NULL && rank < size; rank++) {
        places[rank].node = (uint64_t)rank;
    }
    coll_gpu_topology_release(&network->flat);
    if (places != NULL && coll_gpu_topology_build(&network->flat, places, size)) {
        network->host_party = calloc(1, coll_gpu_party_bytes(size));
    }
    free(places);
    return network->host_party != NULL;
}
