/*
 * Counts what a call across nodes costs one node: bytes, messages and memory. The bytes are held to
 * the optimum, and the rest to bounds that are checked on 128 and on 1,024 nodes of 8 GPUs.
 */
#include "coll_gpu/plan/schedules.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#include <malloc.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define FRAGMENT MIB
#define GPUS 8
#define MAX_MEMBERS (2 * GPUS)

typedef struct cost {
    uint64_t sent;
    uint64_t received;
    uint64_t sent_by[GPUS]; /* each leader */
    uint64_t received_by[GPUS];
    uint64_t sends;
    uint64_t windows;
    uint64_t scratch; /* of a fragment */
    uint64_t storage; /* of a fragment's plan */
} cost_t;

static coll_gpu_topology_t topology;

/* The linker sends the topology's sort through here, to count its comparisons. */
typedef int compare_t(const void *, const void *, void *);
static compare_t *real_compare;
static uint64_t comparisons;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_qsort_r(void *items, size_t count, size_t size, compare_t *compare, void *context);
void __wrap_qsort_r(void *items, size_t count, size_t size, compare_t *compare, void *context);

static int count_comparison(const void *left, const void *right, void *context)
{
    comparisons++;
    return real_compare(left, right, context);
}

void __wrap_qsort_r(void *items, size_t count, size_t size, compare_t *compare, void *context)
{
    real_compare = compare;
    __real_qsort_r(items, count, size, count_comparison, context);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Ranks are dealt out to the nodes, and there to the GPUs. */
static void build_cluster(int nodes, int members, int gpus)
{
    coll_gpu_place_t *place = calloc((size_t)nodes * members, sizeof *place);

    EXPECT(place != NULL);
    for (int rank = 0; rank < nodes * members; rank++) {
        place[rank] = (coll_gpu_place_t){rank % nodes, 1 + rank / nodes % gpus};
    }
    comparisons = 0;
    EXPECT(coll_gpu_topology_build(&topology, place, nodes * members));
    EXPECT(topology.nodes == nodes && topology.most_leaders == gpus);
    free(place);
}

static coll_gpu_buffer_layout_t *describe(const coll_gpu_network_schedule_t *schedule, bool root,
                                          uint64_t bytes)
{
    coll_gpu_buffer_layout_t *layout = calloc(1, coll_gpu_buffer_layout_bytes(1));
    bool reads = root || !schedule->from_root;
    bool writes = root ? schedule != &coll_gpu_network_bcast : !schedule->to_root;
    int blocks[COLL_GPU_SIDES] = {
        reads * (schedule->splits ? topology.ranks : 1),
        writes * (schedule->paired && !schedule->from_root ? topology.ranks : 1)};

    EXPECT(layout != NULL);
    layout->rows = 1;
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        layout->side[side] = (coll_gpu_side_t){blocks[side], true, (int64_t)bytes};
        layout->block[0][side].bytes = bytes;
    }
    return layout;
}

static void add_fragment(cost_t *cost, const coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int leader = coll_gpu_ranks_find(topology.leaders[route->node],
                                     coll_gpu_route_leader(route, fragment->number, route->node));

    EXPECT(!fragment->plan.out_of_memory && !fragment->plan.mismatched);
    for (size_t m = 0; m < fragment->plan.messages; m++) {
        const coll_gpu_message_t *message = &fragment->plan.message[m];

        EXPECT(message->offset + message->bytes <= cost->scratch);
        *(message->incoming ? &cost->received : &cost->sent) += message->bytes;
        (message->incoming ? cost->received_by : cost->sent_by)[leader] += message->bytes;
        cost->sends += !message->incoming;
    }
    cost->storage = fragment->plan.move_capacity * sizeof *fragment->plan.move +
                    fragment->plan.ref_capacity * sizeof *fragment->plan.ref +
                    fragment->plan.message_capacity * sizeof *fragment->plan.message;
}

/* The root is the last rank, and so on the last node. */
static cost_t cost_of(const coll_gpu_network_schedule_t *schedule, int node, uint64_t bytes)
{
    coll_gpu_buffer_layout_t *kinds[] = {describe(schedule, false, bytes),
                                         describe(schedule, true, bytes)};
    const coll_gpu_buffer_layout_t *layout[MAX_MEMBERS];
    coll_gpu_route_t route = {.schedule = schedule,
                              .topology = &topology,
                              .layout = layout,
                              .node = node,
                              .root = topology.ranks - 1};
    coll_gpu_fragment_t fragment = {0};

    for (int member = 0; member < topology.members[node].count; member++) {
        layout[member] = kinds[topology.members[node].rank[member] == route.root];
    }
    coll_gpu_route_cut(&route, FRAGMENT, bytes);

    cost_t cost = {.windows = coll_gpu_divide_up(bytes, route.window),
                   .scratch = coll_gpu_route_scratch(&route, FRAGMENT)};
    for (uint64_t number = 0; number < route.fragments; number++) {
        coll_gpu_fragment_plan(&fragment, &route, number);
        add_fragment(&cost, &fragment);
    }
    coll_gpu_plan_release(&fragment.plan);
    free(kinds[0]);
    free(kinds[1]);
    return cost;
}

/* The least that can cross, where `bytes` is a whole number of chunks. */
static void test_optimum(int node, uint64_t bytes)
{
    uint64_t others = topology.nodes - 1;
    uint64_t chunk = bytes / topology.nodes;
    bool has_root = node == topology.nodes - 1;

    cost_t cost = cost_of(&coll_gpu_network_allreduce, node, bytes);
    EXPECT(cost.sent == 2 * others * chunk && cost.received == cost.sent);
    for (int leader = 0; leader < topology.most_leaders; leader++) {
        EXPECT(cost.sent_by[leader] * topology.most_leaders == cost.sent);
        EXPECT(cost.received_by[leader] * topology.most_leaders == cost.received);
    }

    cost = cost_of(&coll_gpu_network_reduce, node, bytes);
    EXPECT(cost.sent == (has_root ? others * chunk : bytes));
    EXPECT(cost.received == (has_root ? 2 : 1) * others * chunk);

    /* Here the chunks are for one node fewer, and so are rounded. */
    cost = cost_of(&coll_gpu_network_bcast, node, bytes);
    EXPECT(has_root ? cost.sent == bytes
                    : cost.sent <= bytes + cost.windows * others * COLL_GPU_CHUNK_UNIT);
    EXPECT(cost.received == (has_root ? 0 : bytes));
}

static void test_optimum_of_blocks(int node, uint64_t bytes)
{
    uint64_t members = topology.most_members;
    uint64_t to_all = (topology.nodes - 1) * members * bytes;
    bool has_root = node == topology.nodes - 1;

    cost_t cost = cost_of(&coll_gpu_network_allgather, node, bytes);
    EXPECT(cost.sent == to_all && cost.received == to_all);
    for (int leader = 0; leader < topology.most_leaders; leader++) {
        EXPECT(cost.sent_by[leader] * topology.most_leaders == cost.sent);
    }
    cost = cost_of(&coll_gpu_network_reduce_scatter, node, bytes);
    EXPECT(cost.sent == to_all && cost.received == to_all);
    cost = cost_of(&coll_gpu_network_alltoall, node, bytes);
    EXPECT(cost.sent == members * to_all && cost.received == members * to_all);
    cost = cost_of(&coll_gpu_network_gather, node, bytes);
    EXPECT(cost.sent == (has_root ? 0 : members * bytes) && cost.received == has_root * to_all);
    cost = cost_of(&coll_gpu_network_scatter, node, bytes);
    EXPECT(cost.received == (has_root ? 0 : members * bytes) && cost.sent == has_root * to_all);
}

/* Windows and chunks are rounded, which may cost a unit for each node in each window. */
static void test_any_size(int node, uint64_t bytes)
{
    cost_t cost = cost_of(&coll_gpu_network_allreduce, node, bytes);
    uint64_t optimum = 2 * bytes * (topology.nodes - 1) / topology.nodes;
    uint64_t slack = cost.windows * topology.nodes * COLL_GPU_CHUNK_UNIT;

    EXPECT(cost.sent == cost.received && cost.sent <= optimum + slack);
    for (int leader = 0; leader < topology.most_leaders; leader++) {
        EXPECT(cost.sent_by[leader] <= optimum / topology.most_leaders + 2 * slack);
    }
}

static void test_bytes(int nodes, int gpus, int ranks_on_gpu)
{
    build_cluster(nodes, gpus * ranks_on_gpu, gpus);
    for (int node = 0; node < nodes; node++) {
        CASE("node %d of %d, with %d GPUs of %d ranks", node, nodes, gpus, ranks_on_gpu);
        test_optimum(node, 512 * KIB * nodes * gpus * nodes);
        test_optimum_of_blocks(node, 2 * MIB);
        test_any_size(node, 16 * MIB + 12345);
    }
    coll_gpu_topology_release(&topology);
}

/* A bound is `fixed + each * nodes`. */
typedef struct bound {
    uint64_t fixed;
    uint64_t each;
} bound_t;

/* Only where a fragment has something for every node may its memory grow with the nodes. */
static const struct limits {
    const char *name;
    const coll_gpu_network_schedule_t *schedule;
    uint64_t bytes;
    bound_t scratch;
    bound_t storage;
    uint64_t sends; /* of the node, for each other node and window */
    uint64_t windows;
} limits[] = {
    {"allreduce", &coll_gpu_network_allreduce, 64 * MIB, {0, 24 * KIB}, {KIB, 256}, 2, 64},
    {"reduce", &coll_gpu_network_reduce, 64 * MIB, {0, 24 * KIB}, {KIB, 256}, 2, 64},
    {"bcast", &coll_gpu_network_bcast, 64 * MIB, {0, 24 * KIB}, {KIB, 128}, 1, 64},
    {"reduce_scatter",
     &coll_gpu_network_reduce_scatter,
     8 * KIB,
     {0, 16 * KIB},
     {0, 4 * KIB},
     1,
     8},
    {"allgather", &coll_gpu_network_allgather, MIB, {2 * FRAGMENT, 0}, {8 * KIB, 0}, 1, 8},
    {"gather", &coll_gpu_network_gather, MIB, {2 * FRAGMENT, 0}, {8 * KIB, 0}, 1, 8},
    {"scatter", &coll_gpu_network_scatter, MIB, {2 * FRAGMENT, 0}, {8 * KIB, 0}, 1, 8},
    {"alltoall", &coll_gpu_network_alltoall, 128 * KIB, {2 * FRAGMENT, 0}, {16 * KIB, 0}, 1, 8},
};

static bool within(uint64_t value, bound_t bound)
{
    return value > 0 && value <= bound.fixed + bound.each * topology.nodes;
}

static void test_scale(int doublings)
{
    int nodes = 1 << doublings;
    uint64_t ranks = (uint64_t)nodes * GPUS;

    CASE("the topology of %d nodes", nodes);
    build_cluster(nodes, GPUS, GPUS);
    EXPECT(comparisons > 0 && comparisons <= 2 * ranks * (doublings + 3));
    EXPECT(malloc_usable_size(topology.node_of) + malloc_usable_size(topology.members) <=
           20 * ranks);
    for (const struct limits *limit = limits; limit < limits + COLL_GPU_LENGTH(limits); limit++) {
        for (int node = 0; node < nodes; node += nodes - 1) {
            CASE("%s on node %d of %d", limit->name, node, nodes);

            cost_t cost = cost_of(limit->schedule, node, limit->bytes);
            EXPECT(within(cost.scratch, limit->scratch) && within(cost.storage, limit->storage));
            EXPECT(cost.windows <= limit->windows);
            EXPECT(cost.sends <= limit->sends * cost.windows * (nodes - 1));
        }
    }
    CASE("the bytes on %d nodes", nodes);
    test_optimum(nodes / 2, 64 * MIB);
    coll_gpu_topology_release(&topology);
}

int main(void)
{
    for (int nodes = 2; nodes <= 8; nodes *= 2) {
        for (int gpus = 1; gpus <= GPUS; gpus *= 2) {
            test_bytes(nodes, gpus, 1);
            test_bytes(nodes, gpus, 2);
        }
    }
    test_scale(7);
    test_scale(10);
    return EXIT_SUCCESS;
}
