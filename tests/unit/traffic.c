/*
 * Counts what a call across nodes costs one node: bytes, messages, memory and the planner's steps.
 * The bytes are held to the optimum, and the rest to bounds on up to 1,024 nodes of 8 GPUs.
 */
#include "tests/unit/cluster.h"
#include "tests/unit/expect.h"

#include <malloc.h>

#define MAX_NODES 1024

typedef struct cost {
    uint64_t sent;
    uint64_t received;
    uint64_t sent_by[GPUS]; /* each leader */
    uint64_t received_by[GPUS];
    uint64_t messages;
    uint64_t in_long_ones; /* bytes in messages of 256 KiB or more */
    uint64_t partners;     /* nodes, at most in a fragment */
    uint64_t stages;
    uint64_t windows;
    uint64_t scratch;
    uint64_t steps_to_cut;
    uint64_t steps_to_plan;
} cost_t;

static uint64_t steps;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    steps++;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void add_fragment(cost_t *cost, const coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int leader = coll_gpu_ranks_find(topology.leaders[route->node],
                                     coll_gpu_route_leader(route, fragment->lane, route->node));
    bool is_partner[MAX_NODES] = {0};
    uint64_t partners = 0;

    EXPECT(!fragment->plan.out_of_memory && !fragment->plan.mismatched);
    for (size_t m = 0; m < fragment->plan.messages; m++) {
        const coll_gpu_message_t *message = &fragment->plan.message[m];

        EXPECT(message->ref.offset + message->bytes <= route->scratch);
        *(message->incoming ? &cost->received : &cost->sent) += message->bytes;
        (message->incoming ? cost->received_by : cost->sent_by)[leader] += message->bytes;
        cost->in_long_ones += message->bytes >= 256 * KIB ? message->bytes : 0;
        partners += !is_partner[topology.node_of[message->peer]];
        is_partner[topology.node_of[message->peer]] = true;
    }
    cost->messages += fragment->plan.messages;
    cost->partners = coll_gpu_max(cost->partners, partners);
    cost->windows = coll_gpu_max(cost->windows, fragment->lane.windows);
}

static cost_t follow(coll_gpu_route_t route, uint64_t largest)
{
    static coll_gpu_lane_t lanes[MAX_NODES];
    coll_gpu_fragment_t fragment = {0};
    cost_t cost = {0};

    route.lane = lanes;
    steps = 0;
    coll_gpu_route_cut(&route, largest);
    cost.steps_to_cut = steps;
    for (coll_gpu_lane_t lane; coll_gpu_route_next(&route, &lane);) {
        coll_gpu_fragment_plan(&fragment, &route, lane);
        add_fragment(&cost, &fragment);
    }
    cost.steps_to_plan = steps - cost.steps_to_cut;
    cost.stages = (uint64_t)route.stages;
    cost.scratch = route.scratch;
    coll_gpu_plan_release(&fragment.plan);
    return cost;
}

static cost_t cost_of(const coll_gpu_network_schedule_t *schedule, int node, uint64_t bytes)
{
    const coll_gpu_buffer_layout_t *layout[MAX_MEMBERS];

    return follow(cluster_route(schedule, node, bytes, layout), bytes);
}

/* Windows and chunks are rounded, which may cost a few units for each node in each window. */
static bool is_about(uint64_t value, uint64_t exact, cost_t cost)
{
    uint64_t slack = 2 * cost.windows * topology.nodes * COLL_GPU_CHUNK_UNIT;

    return value <= exact + slack && exact <= value + slack;
}

/* The least that can cross. */
static void test_optimum(int node, uint64_t bytes)
{
    uint64_t to_others = bytes - bytes / topology.nodes;
    bool has_root = node == topology.nodes - 1;

    cost_t cost = cost_of(&coll_gpu_network_allreduce, node, bytes);
    EXPECT(is_about(cost.sent, 2 * to_others, cost) && cost.received == cost.sent);
    for (int leader = 0; leader < topology.most_leaders; leader++) {
        EXPECT(is_about(cost.sent_by[leader], cost.sent / topology.most_leaders, cost));
        EXPECT(cost.received_by[leader] == cost.sent_by[leader]);
    }

    cost = cost_of(&coll_gpu_network_reduce, node, bytes);
    EXPECT(is_about(cost.sent, has_root ? to_others : bytes, cost));
    EXPECT(is_about(cost.received, (has_root ? 2 : 1) * to_others, cost));

    cost = cost_of(&coll_gpu_network_bcast, node, bytes);
    EXPECT(is_about(cost.sent, has_root ? bytes : bytes - bytes / (topology.nodes - 1), cost));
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
        EXPECT(is_about(cost.sent_by[leader], cost.sent / topology.most_leaders, cost));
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

static void test_bytes(int nodes, int gpus, int ranks_on_gpu)
{
    cluster_build(nodes, gpus * ranks_on_gpu, gpus);
    for (int node = 0; node < nodes; node++) {
        CASE("node %d of %d, with %d GPUs of %d ranks", node, nodes, gpus, ranks_on_gpu);
        test_optimum(node, 256 * MIB);
        test_optimum_of_blocks(node, 2 * MIB);
        test_optimum(node, 16 * MIB + 12345);
    }
}

/* The steps of all the node's leaders together. A message of an alltoall has 64 pieces. */
static void check_steps(cost_t cost)
{
    EXPECT(cost.steps_to_cut > 0 && cost.steps_to_cut <= UINT64_C(300) * topology.ranks);
    EXPECT(cost.messages > 0 && cost.steps_to_plan <= 20000 * cost.messages);
}

/* Each rank has one block of 64 MiB for the rank after it, and so for the next node. */
static void test_sparse(int node)
{
    const coll_gpu_buffer_layout_t *layouts[MAX_MEMBERS];
    coll_gpu_route_t route = cluster_route(&coll_gpu_network_alltoall, node, 0, layouts);

    CASE("a sparse alltoallv on node %d of %d", node, topology.nodes);
    for (int member = 0; member < GPUS; member++) {
        coll_gpu_buffer_layout_t *layout = calloc(1, coll_gpu_buffer_layout_bytes(topology.ranks));
        int rank = topology.members[node].rank[member];

        EXPECT(layout != NULL);
        layout->side[COLL_GPU_SOURCE].blocks = layout->side[COLL_GPU_TARGET].blocks =
            topology.ranks;
        layout->block[(rank + 1) % topology.ranks][COLL_GPU_SOURCE].bytes = 64 * MIB;
        layout->block[(rank + topology.ranks - 1) % topology.ranks][COLL_GPU_TARGET].bytes =
            64 * MIB;
        layouts[member] = layout;
    }
    cost_t cost = follow(route, 64 * MIB);
    EXPECT(cost.sent == 64 * MIB * GPUS && cost.received == cost.sent);
    EXPECT(cost.messages == 128);
    check_steps(cost);
    for (int member = 0; member < GPUS; member++) {
        free((void *)layouts[member]);
    }
}

/* A call's largest buffer has 256 MiB. Only the higher levels, and hops, have short messages. */
static void test_scale(int nodes, uint64_t levels)
{
    static const coll_gpu_network_schedule_t *const schedules[] = {
        &coll_gpu_network_allreduce, &coll_gpu_network_reduce,         &coll_gpu_network_bcast,
        &coll_gpu_network_allgather, &coll_gpu_network_reduce_scatter, &coll_gpu_network_gather,
        &coll_gpu_network_scatter,   &coll_gpu_network_alltoall};
    uint64_t ranks = (uint64_t)nodes * GPUS;

    CASE("the topology of %d nodes", nodes);
    steps = 0;
    cluster_build(nodes, GPUS, GPUS);
    EXPECT(steps <= 300 * ranks);
    EXPECT(malloc_usable_size(topology.node_of) + malloc_usable_size(topology.members) <=
           20 * ranks);
    for (int node = 0; node < nodes; node += nodes - 1) {
        for (size_t i = 0; i < COLL_GPU_LENGTH(schedules); i++) {
            const coll_gpu_network_schedule_t *schedule = schedules[i];
            cost_t cost = cost_of(schedule, node, 256 * MIB / (schedule->vector ? 1 : ranks));

            CASE("schedule %zu on node %d of %d", i, node, nodes);
            check_steps(cost);
            EXPECT(cost.scratch <= COLL_GPU_FRAGMENT_ROOM * MIB && cost.stages <= 2 * levels + 1);
            EXPECT(cost.partners <= 16 * levels);
            EXPECT(4 * cost.in_long_ones >= 3 * (cost.sent + cost.received));
            EXPECT(!schedule->vector || cost.sent <= 2 * (256 * MIB));
        }
        test_sparse(node);
    }
}

int main(void)
{
    for (int nodes = 2; nodes <= 8; nodes *= 2) {
        for (int gpus = 1; gpus <= GPUS; gpus *= 2) {
            test_bytes(nodes, gpus, 1);
            test_bytes(nodes, gpus, 2);
        }
    }
    test_scale(16, 1);
    test_scale(64, 2);
    test_scale(MAX_NODES, 3);
    return EXIT_SUCCESS;
}
