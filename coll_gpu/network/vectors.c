/*
 * The crossings of one block. Each node owns a chunk of the window, and the nodes exchange chunks
 * directly. That moves no more than a ring does, and every chunk is summed in the order of the
 * nodes.
 */
#include "coll_gpu/network/crossings.h"

#include "coll_gpu/util.h"

typedef struct chunk {
    uint64_t offset;
    uint64_t bytes;
} chunk_t;

static uint64_t window_bytes(const coll_gpu_parcel_t *parcel)
{
    return coll_gpu_min(parcel->journey->window, parcel->journey->largest - parcel->start);
}

static chunk_t chunk_of(const coll_gpu_parcel_t *parcel, int index, int count)
{
    uint64_t bytes = window_bytes(parcel);
    uint64_t each =
        coll_gpu_round_up(coll_gpu_divide_up(bytes, (uint64_t)count), COLL_GPU_CHUNK_UNIT);
    uint64_t offset = coll_gpu_min(bytes, each * (uint64_t)index);

    return (chunk_t){offset, coll_gpu_min(each, bytes - offset)};
}

/* Adds every target on the node to the open task. */
static void write_targets(coll_gpu_parcel_t *parcel)
{
    for (int member = 0; member < coll_gpu_parcel_members(parcel).count; member++) {
        if (parcel->journey->party[member]->side[COLL_GPU_TARGET].blocks > 0) {
            coll_gpu_parcel_write(parcel,
                                  coll_gpu_parcel_window(parcel, member, COLL_GPU_TARGET, 0));
        }
    }
}

static bool gets_result(const coll_gpu_journey_t *journey, int node)
{
    return !journey->crossing->to_root || node == journey->topology->node_of[journey->root];
}

/* The scratch memory holds the node's sum, then the others' sums of its chunk, then the result. */
static void combine(coll_gpu_parcel_t *parcel)
{
    const coll_gpu_journey_t *journey = parcel->journey;
    int nodes = journey->topology->nodes;
    chunk_t own = chunk_of(parcel, journey->node, nodes);
    uint64_t result = 2 * journey->window;

    for (int member = 0; member < coll_gpu_parcel_members(parcel).count; member++) {
        coll_gpu_parcel_read(parcel, coll_gpu_parcel_window(parcel, member, COLL_GPU_SOURCE, 0));
    }
    coll_gpu_parcel_write(parcel, coll_gpu_scratch(0));
    coll_gpu_parcel_close(parcel, 0, window_bytes(parcel));

    for (int node = 0; node < nodes; node++) {
        uint64_t inbox = journey->window + journey->window / (uint64_t)nodes * (uint64_t)node;

        coll_gpu_parcel_receive(parcel, 0, node, inbox, own.bytes);
        coll_gpu_parcel_read(parcel, coll_gpu_scratch(node == journey->node ? own.offset : inbox));
    }
    coll_gpu_parcel_write(parcel, coll_gpu_scratch(result + own.offset));
    coll_gpu_parcel_close(parcel, 1, own.bytes);

    /* Each node begins with its successor, so that they do not all send to one at once. */
    for (int distance = 1; distance < nodes; distance++) {
        int node = (journey->node + distance) % nodes;
        chunk_t theirs = chunk_of(parcel, node, nodes);

        coll_gpu_parcel_send(parcel, 0, node, theirs.offset, theirs.bytes);
        if (gets_result(journey, node)) {
            coll_gpu_parcel_send(parcel, 1, node, result + own.offset, own.bytes);
        }
        if (gets_result(journey, journey->node)) {
            coll_gpu_parcel_receive(parcel, 1, node, result + theirs.offset, theirs.bytes);
        }
    }
    coll_gpu_parcel_read(parcel, coll_gpu_scratch(result));
    write_targets(parcel);
    coll_gpu_parcel_close(parcel, 2, window_bytes(parcel));
}

/* The root's node sends each chunk once, to the node that passes it on to the rest. */
static void spread(coll_gpu_parcel_t *parcel)
{
    const coll_gpu_journey_t *journey = parcel->journey;
    int nodes = journey->topology->nodes;
    int origin = journey->topology->node_of[journey->root];

    if (journey->node == origin) {
        int root = coll_gpu_ranks_find(coll_gpu_parcel_members(parcel), journey->root);

        coll_gpu_parcel_read(parcel, coll_gpu_parcel_window(parcel, root, COLL_GPU_SOURCE, 0));
        coll_gpu_parcel_write(parcel, coll_gpu_scratch(0));
        write_targets(parcel);
        coll_gpu_parcel_close(parcel, 0, window_bytes(parcel));
        for (int distance = 1; distance < nodes; distance++) {
            chunk_t chunk = chunk_of(parcel, distance - 1, nodes - 1);

            coll_gpu_parcel_send(parcel, 0, (origin + distance) % nodes, chunk.offset, chunk.bytes);
        }
        return;
    }

    chunk_t own = chunk_of(parcel, (journey->node + nodes - origin) % nodes - 1, nodes - 1);
    coll_gpu_parcel_receive(parcel, 0, origin, own.offset, own.bytes);
    for (int distance = 1; distance < nodes; distance++) {
        int node = (journey->node + distance) % nodes;

        if (node != origin) {
            chunk_t theirs = chunk_of(parcel, (node + nodes - origin) % nodes - 1, nodes - 1);

            coll_gpu_parcel_send(parcel, 1, node, own.offset, own.bytes);
            coll_gpu_parcel_receive(parcel, 1, node, theirs.offset, theirs.bytes);
        }
    }
    coll_gpu_parcel_read(parcel, coll_gpu_scratch(0));
    write_targets(parcel);
    coll_gpu_parcel_close(parcel, 2, window_bytes(parcel));
}

const coll_gpu_crossing_t coll_gpu_cross_allreduce = {.plan = combine, .vector = true};
const coll_gpu_crossing_t coll_gpu_cross_reduce = {
    .plan = combine, .vector = true, .to_root = true};
const coll_gpu_crossing_t coll_gpu_cross_bcast = {
    .plan = spread, .vector = true, .from_root = true};
