/*
 * Runs every fragment of every schedule across nodes in the interpreter, in a seeded order, and
 * holds the result against the model.
 *
 * Each message must have its match in the same fragment of the other node. So messages that are
 * matched by sender, receiver and channel, in the order of the fragments, find each other.
 */
#include "coll_gpu/plan/batch.h"
#include "coll_gpu/plan/fragment.h"
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"
#include "tests/unit/interpreter.h"

#include <string.h>

#define SEEDS 135

typedef struct node {
    coll_gpu_route_t route;
    const coll_gpu_buffer_layout_t *layout[MAX_RANKS];
    coll_gpu_lane_t lane[MAX_RANKS];
    coll_gpu_fragment_t fragment; /* reused, as the engine does */
} node_t;

static model_t model;
static coll_gpu_place_t place[MAX_RANKS];
static coll_gpu_topology_t topology;
static node_t nodes[MAX_RANKS];
static uint64_t scratch_bytes;
static uint64_t most_windows;
static int most_stages;
static bool zero_copy;
/* By sender, receiver and channel: one more than the stage of their messages, or 0. */
static int stage_between[MAX_RANKS][MAX_RANKS][COLL_GPU_STAGE_CHANNELS];

/* In blocks, round-robin or anyhow. The nodes' names have no order, and GPU 0 is none. */
static void draw_places(uint64_t *random)
{
    int count = zero_copy ? model.size : 2 + random_below(random, model.size - 1);
    int manner = random_below(random, 3);
    int gpus = 1 + random_below(random, 5);
    uint64_t names = random_next(random);

    for (int rank = 0; rank < model.size; rank++) {
        int node = manner == 0                   ? rank * count / model.size
                   : manner == 1 || rank < count ? rank % count
                                                 : random_below(random, count);

        place[rank] = (coll_gpu_place_t){random_at(names, node), .gpu = random_below(random, gpus)};
    }
    EXPECT(coll_gpu_topology_build(&topology, place, model.size));
    EXPECT(topology.nodes == count && topology.widest_group[0] == (count > 16 ? 8 : 16));
    if (random_percent(random, 60)) {
        topology.widest_group[0] = 2 + random_below(random, 3);
        topology.widest_group[1] = 3;
    }
}

static bool is_first_on_gpu(int rank)
{
    for (int other = 0; other < rank; other++) {
        if (place[other].host == place[rank].host && place[other].gpu == place[rank].gpu) {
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
        EXPECT(place[rank].host == place[topology.members[node].rank[0]].host);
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
    int most = (schedule->vector ? 240000 : 150000 / model.size) / model.size;
    uint64_t unit = 1 + random_below(random, random_percent(random, 25) ? 40 : most / MAX_BLOCK);
    uint64_t odd = random_below(random, 16);

    for (int a = 0; a < model.size; a++) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[a][b] = model.bytes[a][b] * unit + (model.bytes[a][b] > 0 ? odd : 0);
        }
    }
    /* A result that would overwrite a later input is staged, and summed by ranks in one group. */
    if (model.subject.family == REDUCE_SCATTER && model.in_place &&
        (topology.most_members > 1 || topology.nodes > topology.widest_group[0])) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[0][b] = coll_gpu_min(model.bytes[0][b], model.bytes[0][0]);
        }
    }
}

static void check_plan(const node_t *node)
{
    const coll_gpu_plan_t *plan = &node->fragment.plan;

    for (size_t i = 0; i < plan->refs; i++) {
        coll_gpu_ref_t ref = plan->ref[i];

        EXPECT(ref.rank >= 0 && ref.rank < node->fragment.members.count);
        EXPECT(ref.side != COLL_GPU_STAGING || ref.rank == 0);
    }
    for (const coll_gpu_message_t *m = plan->message; m < plan->message + plan->messages; m++) {
        int *stage = &stage_between[node->route.node][topology.node_of[m->peer]]
                                   [coll_gpu_route_channel(&node->route, m->stage)];

        EXPECT(m->stage < node->route.stages - 1);
        EXPECT(m->ref.rank == 0);
        EXPECT(m->ref.side == COLL_GPU_STAGING ? m->ref.offset + m->bytes <= node->route.scratch
                                               : zero_copy);
        EXPECT(m->incoming || *stage == 0 || *stage == m->stage + 1);
        *stage = m->incoming ? *stage : m->stage + 1;
    }
}

static bool precedes(coll_gpu_lane_t a, coll_gpu_lane_t b)
{
    return a.window != b.window ? a.window < b.window : a.number < b.number;
}

/* The lowest fragment of all, on the nodes that have it next. Returns false if there is none. */
static bool run_fragment(void)
{
    executor_t leaders[MAX_RANKS];
    coll_gpu_lane_t lowest = {.window = UINT64_MAX};
    int count = 0;

    for (const node_t *node = nodes; node < nodes + topology.nodes; node++) {
        if (node->route.lanes > 0 && precedes(node->lane[node->route.head], lowest)) {
            lowest = node->lane[node->route.head];
        }
    }
    for (int index = 0; index < topology.nodes; index++) {
        node_t *node = &nodes[index];
        coll_gpu_lane_t lane;

        if (precedes(lowest, node->lane[node->route.head]) ||
            !coll_gpu_route_next(&node->route, &lane)) {
            continue;
        }
        coll_gpu_fragment_plan(&node->fragment, &node->route, lane);
        check_plan(node);
        leaders[count] =
            (executor_t){&node->fragment.plan, coll_gpu_route_leader(&node->route, lane, index),
                         topology.members[index].rank, node->route.first_late};
        EXPECT(coll_gpu_ranks_find(topology.leaders[index], leaders[count++].id) >= 0);
        most_windows = coll_gpu_max(most_windows, lane.windows);
    }
    for (int stage = 0; stage < nodes->route.stages; stage++) {
        interpreter_run_stage(leaders, count, stage);
    }
    for (int i = 0; i < count; i++) {
        interpreter_clear_staging(leaders[i].rank_of[0]);
    }
    return count > 0;
}

static void run_routes(uint64_t size)
{
    scratch_bytes = 0;
    memset(stage_between, 0, sizeof stage_between);
    for (int index = 0; index < topology.nodes; index++) {
        node_t *node = &nodes[index];

        for (int member = 0; member < topology.members[index].count; member++) {
            node->layout[member] = model.layout[topology.members[index].rank[member]];
        }
        node->route = (coll_gpu_route_t){model.subject.collective->network,
                                         &topology,
                                         node->layout,
                                         index,
                                         model.root,
                                         size,
                                         .grows = model.root % 2 == 0,
                                         .lane = node->lane};
        /* A leader takes its scratch memory before it knows whether the call is zero-copy. */
        uint64_t prepared = node->route.schedule->shape->most_scratch(&node->route);
        node->route.zero_copy = zero_copy;
        coll_gpu_route_cut(&node->route, model.largest);
        EXPECT(node->route.scratch <= prepared);
        scratch_bytes = coll_gpu_max(scratch_bytes, node->route.scratch);
    }
    most_stages = (int)coll_gpu_max(most_stages, nodes->route.stages);
    interpreter_open(&model, scratch_bytes);
    while (run_fragment()) {
    }
    /* A target that holds a chunk is written at each level on the way down, and by a sum there. */
    int levels = nodes->route.stages / 2;
    int most_writes = zero_copy ? levels * (nodes->route.schedule->sums ? 2 : 1) : 1;
    /* A sum's tree depends on the placement alone, whatever the size and the cut. */
    interpreter_check_tree(topology.node_of, topology.widest_group, most_writes);
    interpreter_close();
}

static void test_seeded(subject_t subject, int seed)
{
    uint64_t random = random_at(subject.collective->id, seed);

    do {
        model_draw(&model, subject, &random);
    } while (model.size < (seed % 2 == 0 ? 2 : 12));
    zero_copy =
        seed % 5 < 2 &&
        !((subject.family == ALLTOALL || subject.family == REDUCE_SCATTER) && model.in_place);
    CASE("%s%s%s, seed %d, %d ranks, root %d", zero_copy ? "zero-copy " : "",
         coll_gpu_collective_name(subject.collective->id), model.in_place ? " in place" : "", seed,
         model.size, model.root);
    draw_places(&random);
    check_topology();
    if (zero_copy && subject.family == REDUCE_SCATTER) {
        topology.widest_group[0] = topology.nodes;
    }
    draw_sizes(&random);
    model_describe(&model);
    if (model.largest > 0) {
        run_routes(random_percent(&random, 60) ? 256 : 1024 + random_below(&random, 30000));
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
        most_windows = most_stages = 0;
        for (int seed = 0; seed < SEEDS; seed++) {
            test_seeded(*subject, seed);
        }
        /* Trees have had three levels. */
        EXPECT(most_windows >= 4 && (most_stages >= 7 || nodes->route.window == 0));
    }
    for (int node = 0; node < MAX_RANKS; node++) {
        coll_gpu_plan_release(&nodes[node].fragment.plan);
    }
    return EXIT_SUCCESS;
}
