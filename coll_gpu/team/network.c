#include "coll_gpu/team/network.h"

#include "coll_gpu/plan/encode.h"

/* The first exchange has the first two phases, and each later one the last. */
enum {
    PLACES,
    SEGMENTS,
    PARTS
};

/* What a rank tells all others in a phase of the exchange. */
typedef union item {
    coll_gpu_place_t place;
    coll_gpu_heap_name_t segment;
} item_t;

_Static_assert(sizeof(item_t) == sizeof(coll_gpu_place_t), "items are an array of places");

void coll_gpu_network_release(coll_gpu_network_t *network)
{
    coll_gpu_segment_leave(&network->segment);
    coll_gpu_topology_release(&network->topology);
    coll_gpu_topology_release(&network->parts);
    coll_gpu_topology_release(&network->apart);
    coll_gpu_topology_release(&network->flat);
    free(network->gathered);
}

/* A step of an allgather. Item 0 is this rank's, and item i gets that of the i-th rank after it. */
static void gather(coll_gpu_oob_t *oob, void *items)
{
    coll_gpu_oob_begin_round(oob, items, (item_t *)items + oob->heard,
                             coll_gpu_min(oob->heard, oob->size - oob->heard) * sizeof(item_t));
}

/* The items begin with this rank's. With a copy behind them, they can be read from rank 0's on. */
static item_t *by_rank(const coll_gpu_network_t *network)
{
    item_t *items = network->gathered;
    int size = network->oob.size;

    memcpy(items + size, items, (size_t)size * sizeof *items);
    return items + size - network->oob.rank;
}

static void create_segment(coll_gpu_network_t *network)
{
    const coll_gpu_topology_t *topology = &network->topology;
    item_t *own = network->gathered;
    int rank = network->oob.rank;

    if (!coll_gpu_topology_build(&network->topology, &by_rank(network)->place, network->oob.size)) {
        network->reason = COLL_GPU_OUT_OF_MEMORY;
    } else if (topology->most_members >= COLL_GPU_MAX_FAN) {
        network->reason = COLL_GPU_TOO_MANY_RANKS;
    } else {
        network->node = topology->node_of[rank];
        network->member = coll_gpu_ranks_find(topology->members[network->node], rank);
        coll_gpu_segment_init(&network->segment, network->member,
                              topology->members[network->node].count, network->oob.size);
        network->segment.ring[COLL_GPU_SERIAL].serial = false; /* two calls may overlap */
    }
    own->segment = (coll_gpu_heap_name_t){.id = -1};
    if (network->reason == COLL_GPU_NO_REASON && network->member == 0 &&
        !coll_gpu_segment_open(&network->segment, 0, &own->segment)) {
        network->reason = COLL_GPU_NO_SHARED_MEMORY;
    }
}

static void join_segment(coll_gpu_network_t *network)
{
    if (network->reason == COLL_GPU_NO_REASON && network->member > 0) {
        int first = network->topology.members[network->node].rank[0];

        if (!coll_gpu_segment_open(&network->segment, 0, &by_rank(network)[first].segment)) {
            network->reason = COLL_GPU_NO_SHARED_MEMORY;
        }
    }
}

static void split_hosts(coll_gpu_network_t *network)
{
    coll_gpu_topology_release(&network->parts);
    if (!coll_gpu_topology_build(&network->parts, &by_rank(network)->place, network->oob.size)) {
        network->reason = COLL_GPU_OUT_OF_MEMORY;
    }
}

static item_t *list_own_place(const coll_gpu_network_t *network, const coll_gpu_context_t *context)
{
    const coll_gpu_oob_t *oob = &network->oob;
    item_t *items = calloc(2 * (size_t)oob->size, sizeof *items);
    coll_gpu_place_t place = {.host = coll_gpu_services.card(oob->comm, oob->rank)->node,
                              .part = network->part};

    if (context != NULL) {
        /* Under MPS ranks take no turns, so each may as well have a GPU, and lend its CPU. */
        uint64_t own_part = context->under_mps ? (uint64_t)oob->rank : 0;
        place.gpu = (context->gpu + ((own_part << 16 | coll_gpu_placement.gpu) << 1)) | 1;
    }
    return items != NULL ? memcpy(items, &place, sizeof place) : NULL;
}

/* After its phases, the ranks agree on whether all went well. */
coll_gpu_status_t coll_gpu_network_exchange_topology(coll_gpu_network_t *network,
                                                     const coll_gpu_context_t *context)
{
    static void (*const after_gathering[])(coll_gpu_network_t *) = {
        [PLACES] = create_segment, [SEGMENTS] = join_segment, [PARTS] = split_hosts};
    coll_gpu_oob_t *oob = &network->oob;

    if (network->gathered == NULL &&
        (network->gathered = list_own_place(network, context)) == NULL) {
        oob->error = MPI_ERR_NO_MEM;
        return COLL_GPU_FAILED;
    }
    while (network->phase <= (network->is_ready ? PARTS : SEGMENTS)) {
        COLL_GPU_TRY(coll_gpu_oob_exchange(oob, gather, network->gathered));
        after_gathering[network->phase++](network);
        network->agreement[0] = (coll_gpu_agreement_t){.greatest = {network->reason}};
    }
    COLL_GPU_TRY(coll_gpu_oob_agree(oob, network->agreement));
    network->reason = (coll_gpu_reason_t)network->agreement[0].greatest[0];
    network->is_ready = true;
    network->phase = PARTS;
    free(network->gathered);
    network->gathered = NULL;
    return COLL_GPU_DONE;
}

bool coll_gpu_network_need_apart(coll_gpu_network_t *network)
{
    int ranks = network->oob.size;
    coll_gpu_place_t *place =
        network->apart.nodes == 0 ? calloc((size_t)ranks, sizeof *place) : NULL;

    for (int rank = 0; place != NULL && rank < ranks; rank++) {
        place[rank] =
            (coll_gpu_place_t){(uint64_t)network->topology.node_of[rank], .part = (uint64_t)rank};
    }
    if (place != NULL) {
        coll_gpu_topology_build(&network->apart, place, ranks);
        free(place);
    }
    return network->apart.nodes > 0;
}
