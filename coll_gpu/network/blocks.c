/*
 * The crossings of calls with a block for each rank. All that one node has for another in a window
 * goes in one message, as pieces in the order of the ranks. Each end knows the pieces' sizes from
 * the blocks of its own members.
 */
#include "coll_gpu/network/crossings.h"

#include "coll_gpu/plan/batch.h"
#include "coll_gpu/util.h"

/* Closes a task on the piece at `*offset`, and moves that on to the next piece. */
static void close_piece(coll_gpu_parcel_t *parcel, int leg, uint64_t bytes, uint64_t *offset)
{
    coll_gpu_parcel_close(parcel, leg, bytes);
    *offset += coll_gpu_round_up(bytes, COLL_GPU_WIDEST);
}

/* Sums the node's blocks for the ranks of another node, or its own, into the scratch memory. */
static void sum_for(coll_gpu_parcel_t *parcel, int node, uint64_t *offset)
{
    coll_gpu_ranks_t receivers = parcel->journey->topology->members[node];

    for (int i = 0; i < receivers.count; i++) {
        coll_gpu_spot_t source =
            coll_gpu_parcel_window(parcel, 0, COLL_GPU_SOURCE, receivers.rank[i]);
        uint64_t bytes = coll_gpu_parcel_bytes(parcel, source);

        for (; source.member < coll_gpu_parcel_members(parcel).count; source.member++) {
            coll_gpu_parcel_read(parcel, source);
        }
        coll_gpu_parcel_write(parcel, coll_gpu_scratch(*offset));
        close_piece(parcel, 0, bytes, offset);
    }
}

static void combine(coll_gpu_parcel_t *parcel)
{
    const coll_gpu_journey_t *journey = parcel->journey;
    coll_gpu_ranks_t members = coll_gpu_parcel_members(parcel);
    int nodes = journey->topology->nodes;
    uint64_t own_bytes = 0;

    sum_for(parcel, journey->node, &own_bytes);

    uint64_t end = own_bytes;
    for (int distance = 1; distance < nodes; distance++) {
        int node = (journey->node + distance) % nodes;
        uint64_t start = end;

        sum_for(parcel, node, &end);
        coll_gpu_parcel_send(parcel, 0, node, start, end - start);
    }
    for (int node = 0; node < nodes; node++) {
        coll_gpu_parcel_receive(parcel, 0, node, end + own_bytes * (uint64_t)node, own_bytes);
    }

    uint64_t piece = 0;
    for (int member = 0; member < members.count; member++) {
        coll_gpu_spot_t source =
            coll_gpu_parcel_window(parcel, 0, COLL_GPU_SOURCE, members.rank[member]);

        for (int node = 0; node < nodes; node++) {
            uint64_t sums = node == journey->node ? 0 : end + own_bytes * (uint64_t)node;

            coll_gpu_parcel_read(parcel, coll_gpu_scratch(sums + piece));
        }
        coll_gpu_parcel_write(parcel, coll_gpu_parcel_window(parcel, member, COLL_GPU_TARGET, 0));
        close_piece(parcel, 1, coll_gpu_parcel_bytes(parcel, source), &piece);
    }
}

/* The members of a node, from `first` up to `end`, that send or that receive. */
typedef struct span {
    const int *rank;
    int first;
    int end;
} span_t;

static span_t span_on(const coll_gpu_journey_t *journey, int node, bool only_root)
{
    coll_gpu_ranks_t members = journey->topology->members[node];

    if (!only_root) {
        return (span_t){members.rank, 0, members.count};
    }
    int root = node == journey->topology->node_of[journey->root]
                   ? coll_gpu_ranks_find(members, journey->root)
                   : -1;
    return (span_t){members.rank, root < 0 ? 0 : root, root + 1};
}

/* A block that all receivers get is one piece. */
static int end_of_pieces(const coll_gpu_crossing_t *crossing, span_t receivers)
{
    return crossing->splits ? receivers.end : (int)coll_gpu_min(receivers.first + 1, receivers.end);
}

static uint64_t pack(coll_gpu_parcel_t *parcel)
{
    const coll_gpu_crossing_t *crossing = parcel->journey->crossing;
    span_t senders = span_on(parcel->journey, parcel->journey->node, crossing->from_root);
    span_t receivers = span_on(parcel->journey, parcel->partner, crossing->to_root);
    uint64_t offset = 0;

    for (int from = senders.first; from < senders.end; from++) {
        for (int to = receivers.first; to < end_of_pieces(crossing, receivers); to++) {
            coll_gpu_spot_t source = coll_gpu_parcel_window(
                parcel, from, COLL_GPU_SOURCE, crossing->splits ? receivers.rank[to] : 0);

            coll_gpu_parcel_read(parcel, source);
            coll_gpu_parcel_write(parcel, coll_gpu_scratch(offset));
            close_piece(parcel, 0, coll_gpu_parcel_bytes(parcel, source), &offset);
        }
    }
    return offset;
}

/* From the pieces at `offset`, or straight from the node's own sources. Returns where they end. */
static uint64_t unpack(coll_gpu_parcel_t *parcel, uint64_t offset, bool straight)
{
    const coll_gpu_crossing_t *crossing = parcel->journey->crossing;
    span_t senders = span_on(parcel->journey, parcel->partner, crossing->from_root);
    span_t receivers = span_on(parcel->journey, parcel->journey->node, crossing->to_root);

    for (int from = senders.first; from < senders.end; from++) {
        for (int to = receivers.first; to < end_of_pieces(crossing, receivers); to++) {
            coll_gpu_spot_t source = coll_gpu_parcel_window(
                parcel, from, COLL_GPU_SOURCE, crossing->splits ? receivers.rank[to] : 0);
            coll_gpu_spot_t target = coll_gpu_parcel_window(
                parcel, to, COLL_GPU_TARGET, crossing->from_root ? 0 : senders.rank[from]);
            uint64_t bytes = coll_gpu_parcel_bytes(parcel, target);

            /* A root that scatters in place has no target. */
            if (parcel->journey->party[to]->side[COLL_GPU_TARGET].blocks == 0) {
                continue;
            }
            coll_gpu_parcel_read(parcel, straight ? source : coll_gpu_scratch(offset));
            for (; target.member < (crossing->splits ? to + 1 : receivers.end); target.member++) {
                coll_gpu_parcel_write(parcel, target);
            }
            close_piece(parcel, 1, bytes, &offset);
        }
    }
    return offset;
}

static void exchange(coll_gpu_parcel_t *parcel)
{
    const coll_gpu_journey_t *journey = parcel->journey;

    if (parcel->partner != journey->node) {
        uint64_t sent = pack(parcel);

        coll_gpu_parcel_send(parcel, 0, parcel->partner, 0, sent);
        coll_gpu_parcel_receive(parcel, 0, parcel->partner, sent,
                                unpack(parcel, sent, false) - sent);
        return;
    }
    /* In place, each block of an alltoall is another's target. */
    bool swaps = journey->crossing->splits && journey->party[0]->in_place;
    if (swaps) {
        pack(parcel);
    }
    unpack(parcel, 0, !swaps);
}

const coll_gpu_crossing_t coll_gpu_cross_reduce_scatter = {.plan = combine, .splits = true};
const coll_gpu_crossing_t coll_gpu_cross_allgather = {.plan = exchange, .paired = true};
const coll_gpu_crossing_t coll_gpu_cross_gather = {
    .plan = exchange, .paired = true, .to_root = true};
const coll_gpu_crossing_t coll_gpu_cross_scatter = {
    .plan = exchange, .paired = true, .splits = true, .from_root = true};
const coll_gpu_crossing_t coll_gpu_cross_alltoall = {
    .plan = exchange, .paired = true, .splits = true};
