/*
 * Runs every fragment of every schedule across nodes in the interpreter, in a seeded order, and
 * holds the result against the model.
 *
 * Each message must have its match in the same fragment of the other node. So messages that are
 * matched by sender, receiver and stage, in the order of the fragments, find each other.
 */
#include "coll_gpu/plan/batch.h"
#include "coll_gpu/plan/fragment.h"
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"
#include "tests/unit/interpreter.h"

#define SEEDS 60

typedef struct node {
    coll_gpu_route_t route;
    const coll_gpu_buffer_layout_t *layout[MAX_RANKS];
    coll_gpu_fragment_t fragment; /* reused, as the engine does */
} node_t;

static model_t model;
static coll_gpu_place_t place[MAX_RANKS];
static coll_gpu_topology_t topology;
static node_t nodes[MAX_RANKS];
static uint64_t scratch_bytes;
static uint64_t most_windows;

/* In blocks, round-robin or anyhow. The nodes' names have no order, and GPU 0 is none. */
static void draw_places(uint64_t *random)
{
    int count = 2 + random_below(random, (int)coll_gpu_min(model.size - 1, 5));
    int manner = random_below(random, 3);
    int gpus = 1 + random_below(random, 5);
    uint64_t names = random_next(random);

    for (int rank = 0; rank < model.size; rank++) {
        int node = manner == 0                   ? rank * count / model.size
                   : manner == 1 || rank < count ? rank % count
                                                 : random_below(random, count);

        place[rank] = (coll_gpu_place_t){random_at(names, node), random_below(random, gpus)};
    }
    EXPECT(coll_gpu_topology_build(&topology, place, model.size));
    EXPECT(topology.nodes == count);
}

static bool is_first_on_gpu(int rank)
{
    for (int other = 0; other < rank; other++) {
        if (place[other].node == place[rank].node && place[other].gpu == place[rank].gpu) {
            return false;
        }
    }
    return place[rank].gpu != 0;
}

static void check_topology(void)
{
    int members[MAX_RANKS] = {0};
    int leaders[MAX_RANKS] = {0};

    for (int rank = 0, seen = 0; rank < model.size; rank++) {
        int node = topology.node_of[rank];

        EXPECT(node <= seen && topology.members[node].rank[members[node]++] == rank);
        EXPECT(place[rank].node == place[topology.members[node].rank[0]].node);
        EXPECT(!is_first_on_gpu(rank) || topology.leaders[node].rank[leaders[node]++] == rank);
        seen += node == seen;
    }
    for (int node = 0; node < topology.nodes; node++) {
        EXPECT(topology.members[node].count == members[node]);
        EXPECT(topology.leaders[node].count == (leaders[node] > 0 ? leaders[node] : 1));
        EXPECT(topology.node_of[topology.leaders[node].rank[0]] == node);
    }
}

/* Blocks keep the model's pattern of zeros, and grow to as much as several windows. */
static void draw_sizes(uint64_t *random)
{
    const coll_gpu_network_schedule_t *schedule = model.subject.collective->network;
    int most = schedule->vector ? 120000 : schedule->paired ? 3000 : 60000 / topology.most_members;
    uint64_t unit = 1 + random_below(random, random_percent(random, 25) ? 40 : most / MAX_BLOCK);
    uint64_t odd = random_below(random, 16);

    for (int a = 0; a < model.size; a++) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[a][b] = model.bytes[a][b] * unit + (model.bytes[a][b] > 0 ? odd : 0);
        }
    }
    /* Where a node has several ranks, a result that would overwrite a later input is staged. */
    if (model.subject.family == REDUCE_SCATTER && model.in_place && topology.most_members > 1) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[0][b] = coll_gpu_min(model.bytes[0][b], model.bytes[0][0]);
        }
    }
}

static void check_plan(const coll_gpu_plan_t *plan, coll_gpu_ranks_t members)
{
    for (size_t i = 0; i < plan->refs; i++) {
        coll_gpu_ref_t ref = plan->ref[i];

        EXPECT(ref.rank >= 0 && ref.rank < members.count);
        EXPECT(ref.side != COLL_GPU_STAGING ||
               (ref.rank == 0 && ref.offset % COLL_GPU_WIDEST == 0));
    }
    for (size_t m = 0; m < plan->messages; m++) {
        EXPECT(plan->message[m].stage < COLL_GPU_STAGES - 1);
    }
}

static void run_fragment(uint64_t number)
{
    executor_t leaders[MAX_RANKS];

    for (int index = 0; index < topology.nodes; index++) {
        node_t *node = &nodes[index];

        coll_gpu_fragment_plan(&node->fragment, &node->route, number);
        check_plan(&node->fragment.plan, topology.members[index]);
        leaders[index] =
            (executor_t){&node->fragment.plan, coll_gpu_route_leader(&node->route, number, index),
                         topology.members[index].rank};
        EXPECT(coll_gpu_ranks_find(topology.leaders[index], leaders[index].id) >= 0);
    }
    for (int stage = 0; stage < COLL_GPU_STAGES; stage++) {
        interpreter_run_stage(leaders, topology.nodes, stage);
    }
    for (int index = 0; index < topology.nodes; index++) {
        EXPECT(interpreter_clear_staging(topology.members[index].rank[0]) <= 1);
    }
}

static void begin_routes(uint64_t bytes)
{
    for (int index = 0; index < topology.nodes; index++) {
        node_t *node = &nodes[index];

        for (int member = 0; member < topology.members[index].count; member++) {
            node->layout[member] = model.layout[topology.members[index].rank[member]];
        }
        node->route = (coll_gpu_route_t){.schedule = model.subject.collective->network,
                                         .topology = &topology,
                                         .layout = node->layout,
                                         .node = index,
                                         .root = model.root};
        coll_gpu_route_cut(&node->route, bytes, model.largest);
        EXPECT(node->route.window == nodes->route.window);
        EXPECT(node->route.fragments == nodes->route.fragments);
        scratch_bytes = coll_gpu_route_scratch(&node->route, bytes);
    }
    most_windows = coll_gpu_max(most_windows, model.largest / nodes->route.window);
}

static void run_routes(uint64_t *random)
{
    uint64_t fragments = nodes->route.fragments;
    bool in_order = model.subject.family == REDUCE_SCATTER && topology.most_members == 1;
    uint64_t first = in_order ? 0 : random_next(random) % fragments;
    bool backwards = !in_order && random_percent(random, 50);

    interpreter_open(&model, scratch_bytes);
    for (uint64_t i = 0; i < fragments; i++) {
        run_fragment((first + (backwards ? fragments - i : i)) % fragments);
    }
    /* A sum's tree depends on the placement alone, whatever the size and the cut. */
    interpreter_check_result(topology.node_of, 1);
    interpreter_close();
}

static void test_seeded(subject_t subject, int seed)
{
    uint64_t random = random_at(subject.collective->id, seed);

    do {
        model_draw(&model, subject, &random);
    } while (model.size == 1);
    CASE("%s%s, seed %d, %d ranks, root %d", coll_gpu_collective_name(subject.collective->id),
         model.in_place ? " in place" : "", seed, model.size, model.root);
    draw_places(&random);
    check_topology();
    draw_sizes(&random);
    model_describe(&model);
    if (model.largest > 0) {
        begin_routes(random_percent(&random, 70) ? 1024 : 4096 + random_below(&random, 30000));
        run_routes(&random);
    }
    model_release(&model);
    coll_gpu_topology_release(&topology);
}

int main(void)
{
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        if (subject->collective->network == NULL) {
            continue;
        }
        most_windows = 0;
        for (int seed = 0; seed < SEEDS; seed++) {
            test_seeded(*subject, seed);
        }
        EXPECT(most_windows >= 4);
    }
    for (int node = 0; node < MAX_RANKS; node++) {
        coll_gpu_plan_release(&nodes[node].fragment.plan);
    }
    return EXIT_SUCCESS;
}
