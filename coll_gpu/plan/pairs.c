/*
 * The schedules in which each block has one sender and one receiver. A lane is a pair of nodes, and
 * all that one has for the other in a window goes in one message, as pieces in the order of the
 * ranks. Each end knows the pair's blocks from its own members, so both cut the lane alike, and a
 * pair with no bytes has none.
 */
#include "coll_gpu/plan/schedules.h"

#include "coll_gpu/util.h"

#define LONGEST 8 /* of a fragment, both ways together, in units of the route's size */

/* The members of a node, from `first` up to `end`, that send or that receive. */
typedef struct span {
    const int *rank;
    int first;
    int end;
} span_t;

/* The blocks that go from one node to another. */
typedef struct pair {
    span_t senders;
    span_t receivers;
} pair_t;

static span_t span_on(const coll_gpu_route_t *route, int node, bool only_root)
{
    coll_gpu_ranks_t members = route->topology->members[node];

    if (!only_root) {
        return (span_t){members.rank, 0, members.count};
    }
    int root = coll_gpu_ranks_find(members, route->root);
    return (span_t){members.rank, root < 0 ? 0 : root, root + 1};
}

static pair_t pair_of(const coll_gpu_route_t *route, int from, int to)
{
    return (pair_t){span_on(route, from, route->schedule->from_root),
                    span_on(route, to, route->schedule->to_root)};
}

/* Two nodes are each other's partner, so that an in-place call can swap their blocks. */
static int partner_in(const coll_gpu_route_t *route, int lane)
{
    return (lane + route->topology->nodes - route->node) % route->topology->nodes;
}

static coll_gpu_ref_t block_of(const coll_gpu_route_t *route, pair_t pair, int side, int from,
                               int to)
{
    return side == COLL_GPU_SOURCE
               ? COLL_GPU_SOURCE_OF(from, route->schedule->to_root ? 0 : pair.receivers.rank[to])
               : COLL_GPU_TARGET_OF(to, route->schedule->from_root ? 0 : pair.senders.rank[from]);
}

static uint64_t size_of(const coll_gpu_route_t *route, coll_gpu_ref_t block)
{
    return coll_gpu_buffer_layout_size(route->layout[block.rank], block.side, block.block);
}

/* Of the blocks at this node's end, which is that side. */
static uint64_t count_bytes(const coll_gpu_route_t *route, pair_t pair, int side)
{
    uint64_t bytes = 0;

    for (int from = pair.senders.first; from < pair.senders.end; from++) {
        for (int to = pair.receivers.first; to < pair.receivers.end; to++) {
            bytes += size_of(route, block_of(route, pair, side, from, to));
        }
    }
    return bytes;
}

/* What rounding may add to a fragment. */
static uint64_t padding(const coll_gpu_route_t *route)
{
    uint64_t members = (uint64_t)route->topology->most_members;
    bool rooted = route->schedule->from_root || route->schedule->to_root;

    return COLL_GPU_CHUNK_UNIT * (rooted ? members : 2 * members * members);
}

static uint64_t most_scratch(const coll_gpu_route_t *route)
{
    return coll_gpu_round_up(LONGEST * route->size, COLL_GPU_CHUNK_UNIT) + padding(route);
}

static void cut(coll_gpu_route_t *route)
{
    const coll_gpu_topology_t *topology = route->topology;

    route->stages = 2;
    route->first_late = 1;
    for (int lane = 0; lane < topology->nodes; lane++) {
        int partner = partner_in(route, lane);
        uint64_t bytes = count_bytes(route, pair_of(route, route->node, partner), COLL_GPU_SOURCE) +
                         count_bytes(route, pair_of(route, partner, route->node), COLL_GPU_TARGET);
        uint64_t leaders = (uint64_t)topology->most_leaders;

        if (bytes == 0) {
            continue;
        }
        /* Where there are lanes enough for all leaders, a short one is not split among them. */
        if (topology->nodes > topology->most_leaders) {
            leaders = coll_gpu_min(leaders, coll_gpu_divide_up(bytes, route->size));
        }
        uint64_t windows =
            coll_gpu_count_windows(bytes, leaders, route->size, LONGEST * route->size);
        uint64_t longest = coll_gpu_round_up(bytes / windows, COLL_GPU_CHUNK_UNIT);

        coll_gpu_route_add_lane(route, lane, windows);
        route->scratch = coll_gpu_max(route->scratch, longest + padding(route));
    }
}

/*
 * Packs the pair's sources into the scratch memory at `offset`, or unpacks its targets from there,
 * or from their sources if the copy is `direct`. Returns where the pieces end.
 */
static uint64_t move_pieces(coll_gpu_fragment_t *fragment, pair_t pair, int side, uint64_t offset,
                            bool direct)
{
    const coll_gpu_route_t *route = fragment->route;
    bool packs = side == COLL_GPU_SOURCE;

    for (int from = pair.senders.first; from < pair.senders.end; from++) {
        for (int to = pair.receivers.first; to < pair.receivers.end; to++) {
            coll_gpu_ref_t own = block_of(route, pair, side, from, to);
            coll_gpu_ref_t other = direct ? block_of(route, pair, COLL_GPU_SOURCE, from, to)
                                          : COLL_GPU_SCRATCH_AT(offset);
            uint64_t bytes = coll_gpu_fragment_bytes(fragment, size_of(route, own));

            /* A root that scatters in place has no target. */
            if (route->layout[own.rank]->side[side].blocks > 0) {
                coll_gpu_fragment_read(fragment, packs ? own : other);
                coll_gpu_fragment_write(fragment, packs ? other : own);
                coll_gpu_fragment_close(fragment, packs ? 0 : 1, bytes);
                offset += coll_gpu_round_up(bytes, COLL_GPU_WIDEST);
            }
        }
    }
    return offset;
}

static void exchange(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int partner = partner_in(route, fragment->lane.number);
    pair_t out = pair_of(route, route->node, partner);
    pair_t in = pair_of(route, partner, route->node);
    bool rooted = route->schedule->from_root || route->schedule->to_root;
    /* In place, each block of an alltoall is another's target. */
    bool direct = partner == route->node && (rooted || !route->layout[0]->in_place);
    uint64_t sent = direct ? 0 : move_pieces(fragment, out, COLL_GPU_SOURCE, 0, false);
    uint64_t inbox = partner == route->node ? 0 : sent;
    uint64_t end = move_pieces(fragment, in, COLL_GPU_TARGET, inbox, direct);

    coll_gpu_fragment_send(fragment, 0, partner, COLL_GPU_SCRATCH_AT(0), sent);
    coll_gpu_fragment_receive(fragment, 0, partner, COLL_GPU_SCRATCH_AT(inbox), end - inbox);
}

static const coll_gpu_network_shape_t pairs = {most_scratch, cut, exchange};

const coll_gpu_network_schedule_t coll_gpu_network_gather = {&pairs, .to_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_scatter = {&pairs, .splits = true,
                                                              .from_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_alltoall = {&pairs, .splits = true};
