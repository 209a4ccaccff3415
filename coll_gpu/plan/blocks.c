/*
 * The schedules of calls with a block for each rank. All that one node has for another in a window
 * goes in one message, as pieces in the order of the ranks. Each end knows the pieces' sizes from
 * the blocks of its own members.
 */
#include "coll_gpu/plan/schedules.h"

#include "coll_gpu/util.h"

/* Closes a move on the piece at `*offset`, and moves that on to the next piece. */
static void close_piece(coll_gpu_fragment_t *fragment, int stage, uint64_t bytes, uint64_t *offset)
{
    coll_gpu_fragment_close(fragment, stage, bytes);
    *offset += coll_gpu_round_up(bytes, COLL_GPU_WIDEST);
}

/* Sums the node's blocks for the ranks of another node, or its own, into the scratch memory. */
static void sum_for(coll_gpu_fragment_t *fragment, int node, uint64_t *offset)
{
    coll_gpu_ranks_t receivers = fragment->route->topology->members[node];

    for (int i = 0; i < receivers.count; i++) {
        coll_gpu_ref_t source = COLL_GPU_SOURCE_OF(0, receivers.rank[i]);
        uint64_t bytes = coll_gpu_fragment_bytes(fragment, source);

        for (; source.rank < fragment->members.count; source.rank++) {
            coll_gpu_fragment_read(fragment, source);
        }
        coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(*offset));
        close_piece(fragment, 0, bytes, offset);
    }
}

static void combine(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int nodes = route->topology->nodes;
    uint64_t own_bytes = 0;

    sum_for(fragment, route->node, &own_bytes);

    uint64_t end = own_bytes;
    for (int distance = 1; distance < nodes; distance++) {
        int node = (route->node + distance) % nodes;
        uint64_t start = end;

        sum_for(fragment, node, &end);
        coll_gpu_fragment_send(fragment, 0, node, start, end - start);
    }
    for (int node = 0; node < nodes; node++) {
        coll_gpu_fragment_receive(fragment, 0, node, end + own_bytes * (uint64_t)node, own_bytes);
    }

    uint64_t piece = 0;
    for (int member = 0; member < fragment->members.count; member++) {
        coll_gpu_ref_t source = COLL_GPU_SOURCE_OF(0, fragment->members.rank[member]);

        for (int node = 0; node < nodes; node++) {
            uint64_t sums = node == route->node ? 0 : end + own_bytes * (uint64_t)node;

            coll_gpu_fragment_read(fragment, COLL_GPU_SCRATCH_AT(sums + piece));
        }
        coll_gpu_fragment_write(fragment, COLL_GPU_TARGET_OF(member, 0));
        close_piece(fragment, 1, coll_gpu_fragment_bytes(fragment, source), &piece);
    }
}

/* The members of a node, from `first` up to `end`, that send or that receive. */
typedef struct span {
    const int *rank;
    int first;
    int end;
} span_t;

static span_t span_on(const coll_gpu_route_t *route, int node, bool only_root)
{
    coll_gpu_ranks_t members = route->topology->members[node];

    if (!only_root) {
        return (span_t){members.rank, 0, members.count};
    }
    int root = coll_gpu_ranks_find(members, route->root);
    return (span_t){members.rank, root < 0 ? 0 : root, root + 1};
}

/* A block that all receivers get is one piece. */
static int end_of_pieces(const coll_gpu_network_schedule_t *schedule, span_t receivers)
{
    return schedule->splits ? receivers.end : (int)coll_gpu_min(receivers.first + 1, receivers.end);
}

static uint64_t pack(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_network_schedule_t *schedule = fragment->route->schedule;
    span_t senders = span_on(fragment->route, fragment->route->node, schedule->from_root);
    span_t receivers = span_on(fragment->route, fragment->partner, schedule->to_root);
    uint64_t offset = 0;

    for (int from = senders.first; from < senders.end; from++) {
        for (int to = receivers.first; to < end_of_pieces(schedule, receivers); to++) {
            coll_gpu_ref_t source =
                COLL_GPU_SOURCE_OF(from, schedule->splits ? receivers.rank[to] : 0);

            coll_gpu_fragment_read(fragment, source);
            coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(offset));
            close_piece(fragment, 0, coll_gpu_fragment_bytes(fragment, source), &offset);
        }
    }
    return offset;
}

/* From the pieces at `offset`, or straight from the node's own sources. Returns where they end. */
static uint64_t unpack(coll_gpu_fragment_t *fragment, uint64_t offset, bool straight)
{
    const coll_gpu_network_schedule_t *schedule = fragment->route->schedule;
    span_t senders = span_on(fragment->route, fragment->partner, schedule->from_root);
    span_t receivers = span_on(fragment->route, fragment->route->node, schedule->to_root);

    for (int from = senders.first; from < senders.end; from++) {
        for (int to = receivers.first; to < end_of_pieces(schedule, receivers); to++) {
            coll_gpu_ref_t source =
                COLL_GPU_SOURCE_OF(from, schedule->splits ? receivers.rank[to] : 0);
            coll_gpu_ref_t target =
                COLL_GPU_TARGET_OF(to, schedule->from_root ? 0 : senders.rank[from]);
            uint64_t bytes = coll_gpu_fragment_bytes(fragment, target);

            /* A root that scatters in place has no target. */
            if (fragment->route->layout[to]->side[COLL_GPU_TARGET].blocks == 0) {
                continue;
            }
            coll_gpu_fragment_read(fragment, straight ? source : COLL_GPU_SCRATCH_AT(offset));
            for (; target.rank < (schedule->splits ? to + 1 : receivers.end); target.rank++) {
                coll_gpu_fragment_write(fragment, target);
            }
            close_piece(fragment, 1, bytes, &offset);
        }
    }
    return offset;
}

static void exchange(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;

    if (fragment->partner != route->node) {
        uint64_t sent = pack(fragment);

        coll_gpu_fragment_send(fragment, 0, fragment->partner, 0, sent);
        coll_gpu_fragment_receive(fragment, 0, fragment->partner, sent,
                                  unpack(fragment, sent, false) - sent);
        return;
    }
    /* In place, each block of an alltoall is another's target. */
    bool swaps = route->schedule->splits && route->layout[0]->in_place;
    if (swaps) {
        pack(fragment);
    }
    unpack(fragment, 0, !swaps);
}

const coll_gpu_network_schedule_t coll_gpu_network_reduce_scatter = {.plan = combine,
                                                                     .splits = true};
const coll_gpu_network_schedule_t coll_gpu_network_allgather = {.plan = exchange, .paired = true};
const coll_gpu_network_schedule_t coll_gpu_network_gather = {
    .plan = exchange, .paired = true, .to_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_scatter = {
    .plan = exchange, .paired = true, .splits = true, .from_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_alltoall = {
    .plan = exchange, .paired = true, .splits = true};
