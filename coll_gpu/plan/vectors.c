/*
 * The schedules of one block. Each node owns a chunk of the window, and the nodes exchange chunks
 * directly. That moves no more than a ring does, and every chunk is summed in the order of the
 * nodes.
 */
#include "coll_gpu/plan/schedules.h"

#include "coll_gpu/util.h"

typedef struct chunk {
    uint64_t offset;
    uint64_t bytes;
} chunk_t;

static chunk_t chunk_of(const coll_gpu_fragment_t *fragment, int index, int count)
{
    uint64_t each =
        coll_gpu_round_up(coll_gpu_divide_up(fragment->bytes, count), COLL_GPU_CHUNK_UNIT);
    uint64_t offset = coll_gpu_min(fragment->bytes, each * index);

    return (chunk_t){offset, coll_gpu_min(each, fragment->bytes - offset)};
}

/* Closes the open move, which writes every target on the node. */
static void deliver(coll_gpu_fragment_t *fragment, int stage)
{
    for (int member = 0; member < fragment->members.count; member++) {
        if (fragment->route->layout[member]->side[COLL_GPU_TARGET].blocks > 0) {
            coll_gpu_fragment_write(fragment, COLL_GPU_TARGET_OF(member, 0));
        }
    }
    coll_gpu_fragment_close(fragment, stage, fragment->bytes);
}

static bool gets_result(const coll_gpu_route_t *route, int node)
{
    return !route->schedule->to_root || node == route->topology->node_of[route->root];
}

/* The scratch memory holds the node's sum, then the others' sums of its chunk, then the result. */
static void combine(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int nodes = route->topology->nodes;
    chunk_t own = chunk_of(fragment, route->node, nodes);
    uint64_t result = 2 * route->window;

    for (int member = 0; member < fragment->members.count; member++) {
        coll_gpu_fragment_read(fragment, COLL_GPU_SOURCE_OF(member, 0));
    }
    coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(0));
    coll_gpu_fragment_close(fragment, 0, fragment->bytes);

    for (int node = 0; node < nodes; node++) {
        uint64_t inbox = route->window + route->window / (uint64_t)nodes * (uint64_t)node;

        coll_gpu_fragment_receive(fragment, 0, node, inbox, own.bytes);
        coll_gpu_fragment_read(fragment,
                               COLL_GPU_SCRATCH_AT(node == route->node ? own.offset : inbox));
    }
    coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(result + own.offset));
    coll_gpu_fragment_close(fragment, 1, own.bytes);

    /* Each node begins with its successor, so that they do not all send to one at once. */
    for (int distance = 1; distance < nodes; distance++) {
        int node = (route->node + distance) % nodes;
        chunk_t theirs = chunk_of(fragment, node, nodes);

        coll_gpu_fragment_send(fragment, 0, node, theirs.offset, theirs.bytes);
        if (gets_result(route, node)) {
            coll_gpu_fragment_send(fragment, 1, node, result + own.offset, own.bytes);
        }
        if (gets_result(route, route->node)) {
            coll_gpu_fragment_receive(fragment, 1, node, result + theirs.offset, theirs.bytes);
        }
    }
    coll_gpu_fragment_read(fragment, COLL_GPU_SCRATCH_AT(result));
    deliver(fragment, 2);
}

/* The root's node sends each chunk once, to the node that relays it to the rest. */
static void spread(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int nodes = route->topology->nodes;
    int origin = route->topology->node_of[route->root];

    if (route->node == origin) {
        int root = coll_gpu_ranks_find(fragment->members, route->root);

        coll_gpu_fragment_read(fragment, COLL_GPU_SOURCE_OF(root, 0));
        coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(0));
        deliver(fragment, 0);
        for (int i = 1; i < nodes; i++) {
            chunk_t chunk = chunk_of(fragment, i - 1, nodes - 1);

            coll_gpu_fragment_send(fragment, 0, (origin + i) % nodes, chunk.offset, chunk.bytes);
        }
        return;
    }

    chunk_t own = chunk_of(fragment, (route->node + nodes - origin) % nodes - 1, nodes - 1);
    coll_gpu_fragment_receive(fragment, 0, origin, own.offset, own.bytes);
    for (int distance = 1; distance < nodes; distance++) {
        int node = (route->node + distance) % nodes;

        if (node != origin) {
            chunk_t theirs = chunk_of(fragment, (node + nodes - origin) % nodes - 1, nodes - 1);

            coll_gpu_fragment_send(fragment, 1, node, own.offset, own.bytes);
            coll_gpu_fragment_receive(fragment, 1, node, theirs.offset, theirs.bytes);
        }
    }
    coll_gpu_fragment_read(fragment, COLL_GPU_SCRATCH_AT(0));
    deliver(fragment, 2);
}

const coll_gpu_network_schedule_t coll_gpu_network_allreduce = {.plan = combine, .vector = true};
const coll_gpu_network_schedule_t coll_gpu_network_reduce = {
    .plan = combine, .vector = true, .to_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_bcast = {
    .plan = spread, .vector = true, .from_root = true};
