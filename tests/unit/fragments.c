/*
 * Runs every fragment of every schedule in an interpreter, and holds the result against the model.
 * Fragments, and the moves of a stage, run in a seeded order.
 *
 * Each message must have its match in the same fragment of the other node. So messages that are
 * matched by sender, receiver and stage, in the order of the fragments, find each other.
 */
#include "coll_gpu/plan/batch.h"
#include "coll_gpu/plan/fragment.h"
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"
#include "tests/unit/model.h"

#include <string.h>

#define SEEDS 60

/* A byte of the toy machine. Its value is wide, so that no wrong one matches by chance. */
typedef struct cell {
    uint32_t value;
    uint8_t writes;
    uint8_t ready; /* in scratch memory, the first stage whose moves may read it */
} cell_t;

typedef struct node {
    coll_gpu_route_t route;
    const coll_gpu_buffer_layout_t *layout[MAX_RANKS];
    coll_gpu_fragment_t fragment; /* reused, as the engine does */
    cell_t *scratch;
} node_t;

static model_t model;
static coll_gpu_place_t place[MAX_RANKS];
static coll_gpu_topology_t topology;
static node_t nodes[MAX_RANKS];
static cell_t *memory[MAX_RANKS];
static uint64_t scratch_bytes;
static uint64_t most_windows;

/* Neither commutative nor associative, so only one tree comes out right. */
static uint32_t fold(uint32_t left, uint32_t right)
{
    return (uint32_t)random_at(left, right);
}

static uint32_t first_value(int rank, uint64_t address)
{
    return (uint32_t)random_at(rank, address);
}

static cell_t *allocate(uint64_t cells)
{
    cell_t *first = calloc(cells, sizeof *first);

    EXPECT(first != NULL);
    return first;
}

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
    const coll_gpu_network_schedule_t *schedule = model.subject.collective->network_schedule;
    int most = schedule->vector ? 120000 : schedule->paired ? 3000 : 60000 / topology.most_members;
    uint64_t unit = 1 + random_below(random, random_percent(random, 25) ? 40 : most / MAX_BLOCK);
    uint64_t odd = random_below(random, 16);

    model.bankless = topology.most_members == 1;
    for (int a = 0; a < model.size; a++) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[a][b] = model.bytes[a][b] * unit + (model.bytes[a][b] > 0 ? odd : 0);
        }
    }
    /* Where a node has several ranks, a result that would overwrite a later input is staged. */
    if (model.subject.family == REDUCE_SCATTER && model.in_place && !model.bankless) {
        for (int b = 0; b < model.size; b++) {
            model.bytes[0][b] = coll_gpu_min(model.bytes[0][b], model.bytes[0][0]);
        }
    }
}

static cell_t *scratch_at(const node_t *node, uint64_t offset, uint64_t bytes)
{
    EXPECT(offset + bytes <= scratch_bytes);
    return node->scratch + offset;
}

static cell_t *cells_at(const node_t *node, coll_gpu_ref_t ref, uint64_t bytes)
{
    coll_gpu_ranks_t members = topology.members[node->route.node];

    if (ref.side == COLL_GPU_STAGING) {
        EXPECT(ref.offset % COLL_GPU_WIDEST == 0);
        return scratch_at(node, ref.offset, bytes);
    }
    EXPECT(ref.rank >= 0 && ref.rank < members.count);

    const coll_gpu_buffer_layout_t *layout = node->layout[ref.rank];
    EXPECT(ref.offset + bytes <= coll_gpu_buffer_layout_size(layout, ref.side, ref.block));
    return memory[members.rank[ref.rank]] +
           coll_gpu_buffer_layout_address(layout, ref.side, ref.block) + ref.offset;
}

/* A receive is posted when its fragment begins, so nothing else may ever write its bytes. */
static void store(cell_t *cell, uint32_t value, int stage)
{
    EXPECT(cell->writes == 0);
    *cell = (cell_t){value, 1, (uint8_t)(stage + 1)};
}

static void run_move(const node_t *node, const coll_gpu_move_t *move)
{
    const coll_gpu_ref_t *ref = &node->fragment.plan.ref[move->first_ref];
    const int sources = move->sources;
    const int targets = move->targets;
    const cell_t *source[MAX_RANKS];
    cell_t *target[MAX_RANKS + 1];

    EXPECT(move->bytes > 0 && sources > 0 && targets > 0);
    EXPECT(sources <= (model.subject.family >= ALLREDUCE ? MAX_RANKS : 1) &&
           targets <= MAX_RANKS + 1);
    for (int i = 0; i < sources; i++) {
        source[i] = cells_at(node, ref[i], move->bytes);
    }
    for (int i = 0; i < targets; i++) {
        target[i] = cells_at(node, ref[sources + i], move->bytes);
    }
    for (uint64_t byte = 0; byte < move->bytes; byte++) {
        uint32_t total = 0;

        for (int i = 0; i < sources; i++) {
            cell_t cell = source[i][byte];

            EXPECT(ref[i].side != COLL_GPU_STAGING || (cell.writes && cell.ready <= move->stage));
            total = i > 0 ? fold(total, cell.value) : cell.value;
        }
        for (int i = 0; i < targets; i++) {
            store(&target[i][byte], total, move->stage);
        }
    }
}

static int leader_on(const node_t *node)
{
    return coll_gpu_route_leader(&node->route, node->fragment.number, node->route.node);
}

static const coll_gpu_message_t *match_of(const node_t *node, const coll_gpu_message_t *message)
{
    const node_t *other = &nodes[topology.node_of[message->peer]];
    const coll_gpu_message_t *match = NULL;

    EXPECT(other != node && message->peer == leader_on(other));
    for (size_t m = 0; m < other->fragment.plan.messages; m++) {
        const coll_gpu_message_t *theirs = &other->fragment.plan.message[m];

        if (theirs->peer == leader_on(node) && theirs->stage == message->stage &&
            theirs->incoming != message->incoming) {
            EXPECT(match == NULL);
            match = theirs;
        }
    }
    EXPECT(match != NULL && match->bytes == message->bytes);
    return match;
}

/* What is sent is sealed, padding included, so that nothing writes it while it is on its way. */
static void run_message(const node_t *node, const coll_gpu_message_t *message)
{
    const coll_gpu_message_t *match = match_of(node, message);

    EXPECT(message->bytes > 0 && message->stage < COLL_GPU_STAGES - 1);
    if (message->incoming) {
        return;
    }
    cell_t *from = scratch_at(node, message->offset, message->bytes);
    cell_t *to = scratch_at(&nodes[topology.node_of[message->peer]], match->offset, match->bytes);
    for (uint64_t byte = 0; byte < message->bytes; byte++) {
        from[byte].writes = 1;
        store(&to[byte], from[byte].value, message->stage);
    }
}

static void run_stage(int stage, uint64_t *random)
{
    for (const node_t *node = nodes; node < nodes + topology.nodes; node++) {
        bool backwards = random_percent(random, 50);

        for (size_t t = 0; t < node->fragment.plan.moves; t++) {
            const coll_gpu_move_t *move =
                &node->fragment.plan.move[backwards ? node->fragment.plan.moves - 1 - t : t];

            if (move->stage == stage) {
                run_move(node, move);
            }
        }
    }
    for (const node_t *node = nodes; node < nodes + topology.nodes; node++) {
        for (size_t m = 0; m < node->fragment.plan.messages; m++) {
            if (node->fragment.plan.message[m].stage == stage) {
                run_message(node, &node->fragment.plan.message[m]);
            }
        }
    }
}

static void run_fragment(uint64_t number, uint64_t *random)
{
    for (node_t *node = nodes; node < nodes + topology.nodes; node++) {
        coll_gpu_fragment_plan(&node->fragment, &node->route, number);
        EXPECT(!node->fragment.plan.out_of_memory && !node->fragment.plan.mismatched);
        EXPECT(coll_gpu_ranks_find(topology.leaders[node->route.node], leader_on(node)) >= 0);
        memset(node->scratch, 0, scratch_bytes * sizeof(cell_t));
    }
    for (int stage = 0; stage < COLL_GPU_STAGES; stage++) {
        run_stage(stage, random);
    }
}

/* The members of each node in order, then the nodes in order, whatever the size and the cut. */
static uint32_t right_value(origin_t origin, uint64_t byte)
{
    uint32_t total = 0;

    for (int node = 0, sums = 0; node < topology.nodes; node++) {
        uint32_t sum = 0;
        int terms = 0;

        for (int i = 0; i < topology.members[node].count; i++) {
            int rank = topology.members[node].rank[i];

            if (rank >= origin.first && rank < origin.end) {
                uint32_t term =
                    first_value(rank, coll_gpu_buffer_layout_address(
                                          model.layout[rank], COLL_GPU_SOURCE, origin.block) +
                                          byte);

                sum = terms++ > 0 ? fold(sum, term) : term;
            }
        }
        if (terms > 0) {
            total = sums++ > 0 ? fold(total, sum) : sum;
        }
    }
    return total;
}

static void check_rank(int rank)
{
    const coll_gpu_buffer_layout_t *layout = model.layout[rank];

    for (int block = 0; block < layout->side[COLL_GPU_TARGET].blocks; block++) {
        cell_t *cell =
            memory[rank] + coll_gpu_buffer_layout_address(layout, COLL_GPU_TARGET, block);
        origin_t origin = model_origin(&model, rank, block);

        for (uint64_t byte = 0; byte < coll_gpu_buffer_layout_size(layout, COLL_GPU_TARGET, block);
             byte++) {
            EXPECT(cell[byte].writes == 1 && cell[byte].value == right_value(origin, byte));
            cell[byte].writes = 0;
        }
    }
    for (uint64_t address = 0; address < model.space; address++) {
        EXPECT(memory[rank][address].writes == 0);
    }
}

static void begin_routes(uint64_t bytes)
{
    for (int index = 0; index < topology.nodes; index++) {
        node_t *node = &nodes[index];

        for (int member = 0; member < topology.members[index].count; member++) {
            node->layout[member] = model.layout[topology.members[index].rank[member]];
        }
        node->route = (coll_gpu_route_t){.schedule = model.subject.collective->network_schedule,
                                         .topology = &topology,
                                         .layout = node->layout,
                                         .node = index,
                                         .root = model.root};
        coll_gpu_route_cut(&node->route, bytes, model.largest);
        EXPECT(node->route.window == nodes->route.window);
        EXPECT(node->route.fragments == nodes->route.fragments);
        scratch_bytes = coll_gpu_route_scratch(&node->route, bytes);
        node->scratch = allocate(scratch_bytes);
    }
    most_windows = coll_gpu_max(most_windows, model.largest / nodes->route.window);
}

static void run_routes(uint64_t *random)
{
    uint64_t fragments = nodes->route.fragments;
    bool in_order = model.subject.family == REDUCE_SCATTER && model.bankless;
    uint64_t first = in_order ? 0 : random_next(random) % fragments;
    bool backwards = !in_order && random_percent(random, 50);

    for (int rank = 0; rank < model.size; rank++) {
        memory[rank] = allocate(model.space);
        for (uint64_t address = 0; address < model.space; address++) {
            memory[rank][address].value = first_value(rank, address);
        }
    }
    for (uint64_t i = 0; i < fragments; i++) {
        run_fragment((first + (backwards ? fragments - i : i)) % fragments, random);
    }
    for (int rank = 0; rank < model.size; rank++) {
        check_rank(rank);
        free(memory[rank]);
    }
    for (int node = 0; node < topology.nodes; node++) {
        free(nodes[node].scratch);
    }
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
        if (subject->collective->network_schedule == NULL) {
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
