#include "neighbors.h"

#include "check.h"
#include "random.h"

#include <stdio.h>
#include <string.h>

static grid_t grid_of(const scenario_t *scenario)
{
    return scenario->grid.dimensions ? scenario->grid
                                     : (grid_t){.dimensions = 1, .sizes = {scenario->ranks}};
}

static int list_on_grid(const scenario_t *scenario, int rank, int *peers)
{
    const grid_t grid = grid_of(scenario);
    int stride = scenario->ranks;
    int count = 0;
    for (int axis = 0; axis < grid.dimensions; axis++) {
        const int size = grid.sizes[axis];
        stride /= size;
        const int own = rank / stride % size;
        for (int next = own - 1; next <= own + 1; next += 2) {
            const bool exists = grid.periodic[axis] || (next >= 0 && next < size);
            peers[count++] = exists ? rank + ((next + size) % size - own) * stride : MPI_PROC_NULL;
        }
    }
    return count;
}

int neighbors_list(const scenario_t *scenario, int rank, direction_t direction, int *peers)
{
    if (scenario->topology == CARTESIAN) {
        return list_on_grid(scenario, rank, peers);
    }
    int count = 0;
    for (int i = 0; i < scenario->graph.edge_count; i++) {
        const unsigned char *ends = scenario->graph.edges[i];
        if (ends[direction] == rank) {
            peers[count++] = ends[!direction];
        } else if (scenario->topology == GRAPH && ends[!direction] == rank) {
            peers[count++] = ends[direction];
        }
    }
    return count;
}

/*
 * On a grid, what is sent down must arrive from above. coll/basic sees to that, but coll/libnbc of
 * 4.1 and 5.0.11 matches in order, which differs in a periodic dimension of size 1 or 2. Any
 * release may be the first with the cure, so a call on host memory asks.
 */
static bool requests_match_by_direction(void)
{
    static int received[2];
    if (received[0] == 0) {
        const int sent[] = {1, 2};
        const int one = 1;
        MPI_Comm ring;
        MPI_Request request;
        CHECK_MPI(MPI_Cart_create(MPI_COMM_SELF, 1, &one, &one, 0, &ring));
        CHECK_MPI(MPI_Ineighbor_alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, ring, &request));
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_MPI(MPI_Comm_free(&ring));
    }
    return received[0] == 2;
}

int neighbors_sent_block(const scenario_t *scenario, int rank, int block)
{
    int sources[MAX_BLOCKS] = {0};
    int targets[MAX_BLOCKS];
    neighbors_list(scenario, rank, RECEIVE, sources);
    if (scenario->topology == CARTESIAN) {
        const bool in_order = sources[block] == sources[block ^ 1] && scenario->form != BLOCKING &&
                              !requests_match_by_direction();
        return in_order ? block : block ^ 1;
    }
    /* A graph's repeated edges match in their order. */
    int earlier = 0;
    for (int i = 0; i < block; i++) {
        earlier += sources[i] == sources[block];
    }
    const int count = neighbors_list(scenario, sources[block], SEND, targets);
    for (int i = 0; i < count; i++) {
        if (targets[i] == rank && earlier-- == 0) {
            return i;
        }
    }
    FAIL("nobody sends block %d of rank %d", block, rank);
}

rank_set_t neighbors_component(const scenario_t *scenario, int rank)
{
    if (scenario->topology == CARTESIAN) {
        return RANK_SET(scenario->ranks) - 1;
    }
    rank_set_t members = RANK_SET(rank);
    for (rank_set_t before = 0; members != before;) {
        before = members;
        for (int i = 0; i < scenario->graph.edge_count; i++) {
            const unsigned char *edge = scenario->graph.edges[i];
            const rank_set_t ends = RANK_SET(edge[SEND]) | RANK_SET(edge[RECEIVE]);
            members |= members & ends ? ends : 0;
        }
    }
    return members;
}

static bool add_edge(scenario_t *scenario, int from, int to)
{
    int peers[MAX_BLOCKS];
    graph_t *graph = &scenario->graph;
    if (graph->edge_count == MAX_EDGES ||
        neighbors_list(scenario, from, SEND, peers) == MAX_BLOCKS ||
        neighbors_list(scenario, to, RECEIVE, peers) == MAX_BLOCKS) {
        return false;
    }
    graph->edges[graph->edge_count][SEND] = from;
    graph->edges[graph->edge_count++][RECEIVE] = to;
    return true;
}

void neighbors_connect(scenario_t *scenario, topology_t topology, const char *edges)
{
    scenario->topology = topology;
    scenario->graph.edge_count = 0;
    for (size_t i = 0; i < strlen(edges); i += 3) {
        CHECK(add_edge(scenario, edges[i] - '0', edges[i + 1] - '0'));
    }
}

static void draw_grid(scenario_t *scenario, uint64_t *random)
{
    grid_t *grid = &scenario->grid;
    grid->tight = random_percent(random, 70);
    grid->dimensions = 1 + random_below(random, MAX_DIMENSIONS);
    for (int axis = 0; axis < grid->dimensions; axis++) {
        grid->sizes[axis] = 1;
        grid->periodic[axis] = random_percent(random, 50);
    }
    for (int rest = scenario->ranks, factor = 2; rest > 1; factor++) {
        for (; rest % factor == 0; rest /= factor) {
            grid->sizes[random_below(random, grid->dimensions)] *= factor;
        }
    }
}

/* Edges stay within groups of ranks, which makes several components common. */
static void draw_graph(scenario_t *scenario, uint64_t *random)
{
    const int ranks = scenario->ranks;
    const int groups = 1 + random_below(random, 3);
    int group_of[MAX_RANKS] = {0};
    for (int rank = 0; rank < ranks; rank++) {
        group_of[rank] = random_below(random, groups);
    }
    const int most = random_percent(random, 25) ? MAX_EDGES : 2 * ranks;
    for (int edges = random_below(random, most + 1); edges > 0; edges--) {
        const int from = random_below(random, ranks);
        int to;
        do {
            to = random_below(random, ranks);
        } while (group_of[to] != group_of[from] || (to == from && random_percent(random, 70)));
        add_edge(scenario, from, to);
    }
    scenario->graph.given_by_root = random_percent(random, 50);
}

void neighbors_draw(scenario_t *scenario, uint64_t *random)
{
    static const topology_t weighted[] = {CARTESIAN, CARTESIAN, GRAPH, DIST_GRAPH, DIST_GRAPH};
    scenario->topology = weighted[random_below(random, LENGTH(weighted))];
    if (scenario->topology == CARTESIAN) {
        draw_grid(scenario, random);
    } else {
        draw_graph(scenario, random);
    }
}

int neighbors_describe(const scenario_t *scenario, char *text, size_t size)
{
    const grid_t grid = grid_of(scenario);
    const graph_t *graph = &scenario->graph;
    const bool on_grid = scenario->topology == CARTESIAN;
    const bool by_root = scenario->topology == DIST_GRAPH && graph->given_by_root;
    int length =
        snprintf(text, size, "\n  %s%s:", on_grid ? "sizes" : "edges", by_root ? " by root" : "");
    for (int i = 0; i < (on_grid ? grid.dimensions : graph->edge_count); i++) {
        length += on_grid ? snprintf(text + length, size - length, " %d%s", grid.sizes[i],
                                     grid.periodic[i] ? " (periodic)" : "")
                          : snprintf(text + length, size - length, " %d%d", graph->edges[i][SEND],
                                     graph->edges[i][RECEIVE]);
    }
    return length;
}

static MPI_Comm create_graph(const scenario_t *scenario, MPI_Comm parent)
{
    int ends[MAX_RANKS];
    int edges[MAX_RANKS * MAX_BLOCKS];
    int count = 0;
    MPI_Comm comm;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        count += neighbors_list(scenario, rank, SEND, &edges[count]);
        ends[rank] = count;
    }
    CHECK_MPI(MPI_Graph_create(parent, scenario->ranks, ends, edges, 0, &comm));
    return comm;
}

/*
 * Open MPI keeps the order of edges that come from one rank. From several they would race. It sends
 * them with tags that coll/libnbc reaches after some calls, and then hangs, so the parent is new.
 */
static MPI_Comm create_by_root(const scenario_t *scenario, MPI_Comm parent, int rank)
{
    int ends[2][MAX_EDGES] = {0};
    int ones[MAX_EDGES] = {0};
    MPI_Comm fresh;
    MPI_Comm comm;
    for (int i = 0; i < scenario->graph.edge_count; i++) {
        ends[SEND][i] = scenario->graph.edges[i][SEND];
        ends[RECEIVE][i] = scenario->graph.edges[i][RECEIVE];
        ones[i] = 1;
    }
    CHECK_MPI(MPI_Comm_dup(parent, &fresh));
    CHECK_MPI(MPI_Dist_graph_create(fresh, rank == scenario->root ? scenario->graph.edge_count : 0,
                                    ends[SEND], ones, ends[RECEIVE], ones, MPI_INFO_NULL, 0,
                                    &comm));
    CHECK_MPI(MPI_Comm_free(&fresh));
    return comm;
}

static MPI_Comm create_adjacent(const scenario_t *scenario, MPI_Comm parent, int rank)
{
    const int weights[MAX_BLOCKS] = {0};
    int sources[MAX_BLOCKS];
    int destinations[MAX_BLOCKS];
    const int in = neighbors_list(scenario, rank, RECEIVE, sources);
    const int out = neighbors_list(scenario, rank, SEND, destinations);
    MPI_Comm comm;
    CHECK_MPI(MPI_Dist_graph_create_adjacent(parent, in, sources, weights, out, destinations,
                                             weights, MPI_INFO_NULL, 0, &comm));
    return comm;
}

MPI_Comm neighbors_communicator(const scenario_t *scenario, MPI_Comm parent)
{
    const grid_t grid = grid_of(scenario);
    MPI_Comm comm;
    int rank;
    CHECK_MPI(MPI_Comm_rank(parent, &rank));
    switch (scenario->topology) {
    case CARTESIAN:
        CHECK_MPI(MPI_Cart_create(parent, grid.dimensions, grid.sizes, grid.periodic, 0, &comm));
        return comm;
    case GRAPH:
        return create_graph(scenario, parent);
    default:
        return scenario->graph.given_by_root ? create_by_root(scenario, parent, rank)
                                             : create_adjacent(scenario, parent, rank);
    }
}
