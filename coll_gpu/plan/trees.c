/*
 * The schedules that sum data or spread it, up a tree of the nodes and down again.
 *
 * At each level, consecutive nodes form groups. What they hold is cut into chunks, and the i-th of
 * a group holds chunk i for it: the others send it theirs on the way up, and get the result on the
 * way down. That moves no more than a ring does. The holders of one chunk, one from each group, are
 * the nodes of the next level. A holder sums its group in order, so the bits depend on no size.
 *
 * Where only a few nodes have the data or want it, the tree is used only from or to their group,
 * which is its home. In place of the lowest level there is then a hop, between them and its holder.
 *
 *     allreduce                sums up from all, and down to all
 *     reduce, reduce_scatter   sums up from all, down to the home, and a hop
 *     bcast, allgather         a hop, up from the home, and down to all
 *
 * A vector's window is cut into the lowest chunks. Otherwise such a chunk has the blocks of a run
 * of nodes, and a lane has as many runs as there are chunks. The scratch memory holds the chunks,
 * in the same place on the way up and down, and then an inbox for each that a holder gets to sum.
 *
 * In a zero-copy route the rank's own buffers hold the chunks. That is for vectors, and for a
 * reduce_scatter of one level, whose chunks are its blocks.
 */
#include "coll_gpu/plan/schedules.h"

#include "coll_gpu/util.h"

#define MOST_LEVELS 9 /* for INT_MAX nodes */

/* Of a lowest chunk, as parts of the route's size: where the data allows; where memory is short. */
#define GOOD_CHUNK 4
#define LEAST_CHUNK 128

typedef struct level {
    int nodes;
    int groups;
    int chunks; /* as many as the smallest group has nodes; the others have one more */
    /* Of this node, as far up as it holds a chunk. */
    int index;
    int first; /* of its group */
    int end;
    int home; /* the index that stands for the home of its chunk */
} level_t;

typedef struct tree {
    int first; /* of the topology's nodes, which it counts in a ring */
    int ring;
    int levels;
    level_t level[MOST_LEVELS];
} tree_t;

typedef struct chunk {
    int index;
    coll_gpu_ref_t given;  /* this node's, on the way up */
    coll_gpu_ref_t result; /* as it is summed, and on the way down */
    uint64_t bytes;
} chunk_t;

static chunk_t chunk_in_scratch(int index, uint64_t offset, uint64_t bytes)
{
    return (chunk_t){index, COLL_GPU_SCRATCH_AT(offset), COLL_GPU_SCRATCH_AT(offset), bytes};
}

/* A broadcast's leaves out the root's node, which then sends each byte once. */
static tree_t tree_of(const coll_gpu_route_t *route)
{
    const coll_gpu_topology_t *topology = route->topology;
    bool from_root = route->schedule->from_root;
    tree_t tree = {from_root ? topology->node_of[route->root] + 1 : 0, .ring = topology->nodes};
    int nodes = topology->nodes - from_root;

    do {
        int groups = (int)coll_gpu_divide_up(nodes, topology->widest_group[tree.levels > 0]);

        tree.level[tree.levels++] = (level_t){nodes, groups, .chunks = nodes / groups};
        nodes = groups;
    } while (nodes > 1);
    return tree;
}

static int first_in_group(const level_t *level, int group)
{
    return (int)((int64_t)group * level->nodes / level->groups);
}

static int group_of(const level_t *level, int index)
{
    return (int)(((int64_t)(index + 1) * level->groups - 1) / level->nodes);
}

/* The topology's number for a node of this level that holds the same bytes as this one. */
static int node_at(const tree_t *tree, const level_t *level, int index)
{
    while (level > tree->level) {
        level--;
        index = first_in_group(level, index) + level->index - level->first;
    }
    return (tree->first + index) % tree->ring;
}

static uint64_t chunk_bytes(const level_t *level, uint64_t bytes)
{
    return coll_gpu_round_up(coll_gpu_divide_up(bytes, level->chunks), COLL_GPU_CHUNK_UNIT);
}

static uint64_t others_in_group(const level_t *level)
{
    return coll_gpu_divide_up(level->nodes, level->groups) - 1;
}

/*
 * Before the inboxes: one for each lowest chunk, and one for the node's own blocks in a hop. A
 * zero-copy route needs only one for the sum of a rank that has no target.
 */
static uint64_t count_places(const coll_gpu_route_t *route, const tree_t *tree)
{
    if (route->zero_copy) {
        return route->schedule->to_root;
    }
    return (uint64_t)tree->level->chunks + (!route->schedule->vector && tree->levels > 1);
}

/* For lowest chunks of so many bytes. */
static uint64_t scratch_for(const coll_gpu_route_t *route, const tree_t *tree, uint64_t bytes)
{
    uint64_t total = count_places(route, tree) * bytes;

    for (int i = 0; route->schedule->sums && i < tree->levels; i++) {
        bytes = i > 0 ? chunk_bytes(&tree->level[i], bytes) : bytes;
        total += others_in_group(&tree->level[i]) * bytes;
    }
    return total;
}

/* How many blocks a node has in a chunk, at most. */
static uint64_t breadth(const coll_gpu_route_t *route)
{
    return route->schedule->vector ? 1 : (uint64_t)route->topology->most_members;
}

/*
 * Of a block's part in a chunk. Between the GPUs of a host, the driver copies a long message sooner
 * if its size is round. But that would give several leaders uneven shares.
 */
static uint64_t unit_for(const coll_gpu_route_t *route, uint64_t bytes)
{
    uint64_t eighth = (UINT64_C(1) << (63 - __builtin_clzl(bytes | 1))) / 8;
    bool is_round = bytes >= route->size / 2 && route->topology->most_leaders == 1;

    return coll_gpu_max(is_round ? eighth : 0, COLL_GPU_CHUNK_UNIT);
}

static uint64_t longest_chunk(const coll_gpu_route_t *route, const tree_t *tree)
{
    uint64_t places =
        coll_gpu_max(coll_gpu_divide_up(scratch_for(route, tree, COLL_GPU_MIB), COLL_GPU_MIB), 1);
    /* A fragment is longer on its way through several levels, so more must be under way. */
    uint64_t room = COLL_GPU_FRAGMENT_ROOM * route->size / (tree->levels > 1 ? 2 : 1);
    uint64_t part = coll_gpu_max(room / places, route->size / LEAST_CHUNK) / breadth(route);
    uint64_t unit = unit_for(route, part);

    return coll_gpu_max(part / unit, 1) * unit * breadth(route);
}

/* The route may yet become zero-copy, with fewer chunks in the scratch memory but longer ones. */
static uint64_t most_scratch(const coll_gpu_route_t *route)
{
    tree_t tree = tree_of(route);
    coll_gpu_route_t later = *route;

    later.zero_copy = true;
    return coll_gpu_max(scratch_for(route, &tree, longest_chunk(route, &tree)),
                        scratch_for(&later, &tree, longest_chunk(&later, &tree)));
}

/* From one of the lowest chunks to the next. */
static uint64_t stride(const coll_gpu_route_t *route, const tree_t *tree)
{
    return route->schedule->vector ? route->window / (uint64_t)tree->level->chunks
                                   : route->window * breadth(route) * (uint64_t)route->run;
}

/* Every member knows it: a rank's share of the sum, or what it gives to all. */
static uint64_t size_of(const coll_gpu_route_t *route, int rank)
{
    return coll_gpu_buffer_layout_size(
        route->layout[0], route->schedule->sums ? COLL_GPU_SOURCE : COLL_GPU_TARGET, rank);
}

static void add_lanes(coll_gpu_route_t *route, int nodes_in_lane)
{
    const coll_gpu_topology_t *topology = route->topology;
    uint64_t largest = 0;

    for (int node = 0; node < topology->nodes; node++) {
        for (int i = 0; i < topology->members[node].count; i++) {
            largest = coll_gpu_max(largest, size_of(route, topology->members[node].rank[i]));
        }
        if ((node + 1) % nodes_in_lane == 0 || node + 1 == topology->nodes) {
            coll_gpu_route_add_lane(route, node / nodes_in_lane,
                                    coll_gpu_divide_up(largest, route->window));
            largest = 0;
        }
    }
}

static void cut(coll_gpu_route_t *route)
{
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    tree_t tree = tree_of(route);
    uint64_t chunks = (uint64_t)tree.level->chunks;
    uint64_t longest = longest_chunk(route, &tree);
    uint64_t good = route->size / GOOD_CHUNK;
    uint64_t shortest = coll_gpu_max(route->size, chunks * good);
    uint64_t windows = coll_gpu_count_windows(
        route->largest * (schedule->vector ? 1 : chunks * breadth(route)),
        (uint64_t)route->topology->most_leaders, shortest,
        coll_gpu_min(chunks * longest, route->grows ? UINT64_MAX : shortest));
    uint64_t parts = schedule->vector ? chunks : 1;
    uint64_t part = coll_gpu_divide_up(route->largest, windows * parts);

    route->window = coll_gpu_round_up(part, unit_for(route, part)) * parts;
    route->first_late = tree.levels;
    route->stages = 2 * tree.levels + 1;
    if (schedule->vector) {
        coll_gpu_route_add_lane(route, 0, coll_gpu_divide_up(route->largest, route->window));
    } else {
        uint64_t of_node = route->window * breadth(route);

        route->run =
            (int)coll_gpu_min(coll_gpu_min(coll_gpu_divide_up(good, of_node), longest / of_node),
                              coll_gpu_divide_up(tree.ring, chunks));
        add_lanes(route, route->run * (int)chunks);
    }
    route->scratch = scratch_for(route, &tree, stride(route, &tree));
}

static bool is_home(const tree_t *tree, const level_t *level, int index)
{
    return level > tree->level && index == level->home;
}

/* A chunk's messages within this node's group. A holder takes its inboxes from `*inbox` on. */
static void exchange(coll_gpu_fragment_t *fragment, const tree_t *tree, const level_t *level,
                     chunk_t chunk, uint64_t *inbox)
{
    const coll_gpu_network_schedule_t *schedule = fragment->route->schedule;
    bool all_get = !schedule->to_root && !schedule->splits;
    int up = (int)(level - tree->level);
    int down = fragment->route->stages - 2 - up;
    int holder = level->first + chunk.index;
    int size = level->end - level->first;

    if (holder != level->index) {
        bool home = is_home(tree, level, level->index);
        int node = node_at(tree, level, holder);

        coll_gpu_fragment_send(fragment, up, node, chunk.given,
                               schedule->sums || home ? chunk.bytes : 0);
        coll_gpu_fragment_receive(fragment, down, node, chunk.result,
                                  all_get || home ? chunk.bytes : 0);
        return;
    }
    for (int index = level->first; index < level->end; index++) {
        /* Each holder begins with its successor, so that they do not all send to one at once. */
        int next = level->first + (index - level->first + chunk.index) % size;
        bool has_inbox = schedule->sums && index != holder;
        coll_gpu_ref_t place = has_inbox ? COLL_GPU_SCRATCH_AT(*inbox) : chunk.given;

        coll_gpu_fragment_send(fragment, down, node_at(tree, level, next), chunk.result,
                               all_get || is_home(tree, level, next) ? chunk.bytes : 0);
        coll_gpu_fragment_receive(fragment, up, node_at(tree, level, index), place,
                                  schedule->sums || is_home(tree, level, index) ? chunk.bytes : 0);
        coll_gpu_fragment_read(fragment, place);
        *inbox += has_inbox ? coll_gpu_round_up(chunk.bytes, COLL_GPU_CHUNK_UNIT) : 0;
    }
    coll_gpu_fragment_write(fragment, chunk.result);
    /* A group of one has nothing to sum, but may have to copy its source. */
    bool moves = (schedule->sums && size > 1) || chunk.given.side != chunk.result.side;
    coll_gpu_fragment_close(fragment, up + 1, moves ? chunk.bytes : 0);
}

/* The index of a node in the home of one of the lowest chunks: the first that has or wants it. */
static int home_of(const coll_gpu_fragment_t *fragment, const tree_t *tree, int chunk)
{
    const coll_gpu_route_t *route = fragment->route;

    if (route->schedule->vector) {
        return route->schedule->to_root ? route->topology->node_of[route->root] : 0;
    }
    return (fragment->lane.number * tree->level->chunks + chunk) * route->run;
}

static int holder_at_home(const coll_gpu_fragment_t *fragment, const tree_t *tree, int chunk)
{
    int home = group_of(tree->level, home_of(fragment, tree, chunk));

    return node_at(tree, tree->level, first_in_group(tree->level, home) + chunk);
}

/* Between a node that has or wants a part of one of the lowest chunks, and its holder at home. */
static void hop(coll_gpu_fragment_t *fragment, const tree_t *tree, int node, chunk_t part)
{
    const coll_gpu_route_t *route = fragment->route;
    bool sums = route->schedule->sums;
    int stage = sums ? route->stages - 2 : 0;
    int holder = holder_at_home(fragment, tree, part.index);

    if (route->node == (sums ? holder : node)) {
        coll_gpu_fragment_send(fragment, stage, sums ? node : holder, part.result, part.bytes);
    } else if (route->node == (sums ? node : holder)) {
        coll_gpu_fragment_receive(fragment, stage, sums ? holder : node, part.result, part.bytes);
    }
}

/* Sums a block of the node's members into the scratch memory. */
static void sum(coll_gpu_fragment_t *fragment, int block, uint64_t offset, uint64_t bytes)
{
    for (int member = 0; member < fragment->members.count; member++) {
        coll_gpu_fragment_read(fragment, COLL_GPU_SOURCE_OF(member, block));
    }
    coll_gpu_fragment_write(fragment, COLL_GPU_SCRATCH_AT(offset));
    coll_gpu_fragment_close(fragment, 0, bytes);
}

/* To a block of every member that has targets: out of the scratch memory, or from a `giver`. */
static void deliver(coll_gpu_fragment_t *fragment, int giver, int block, uint64_t offset,
                    uint64_t bytes)
{
    coll_gpu_ref_t scratch = COLL_GPU_SCRATCH_AT(offset);

    coll_gpu_fragment_read(fragment, giver >= 0 ? COLL_GPU_SOURCE_OF(giver, 0) : scratch);
    if (giver >= 0) {
        coll_gpu_fragment_write(fragment, scratch);
    }
    for (int member = 0; member < fragment->members.count; member++) {
        if (fragment->route->layout[member]->side[COLL_GPU_TARGET].blocks > 0) {
            coll_gpu_fragment_write(fragment, COLL_GPU_TARGET_OF(member, block));
        }
    }
    coll_gpu_fragment_close(fragment, giver >= 0 ? 0 : fragment->route->stages - 1, bytes);
}

/* Moves a node's pieces, which have one place in their chunk and one in the hop. */
static uint64_t move_pieces(coll_gpu_fragment_t *fragment, int node, uint64_t in_chunk,
                            uint64_t in_hop)
{
    const coll_gpu_route_t *route = fragment->route;
    coll_gpu_ranks_t ranks = route->topology->members[node];
    uint64_t total = 0;

    for (int i = 0; i < ranks.count; i++) {
        uint64_t bytes = coll_gpu_fragment_bytes(fragment, size_of(route, ranks.rank[i]));

        if (!route->schedule->sums) {
            deliver(fragment, node == route->node ? i : -1, ranks.rank[i], in_hop + total, bytes);
        } else {
            sum(fragment, ranks.rank[i], in_chunk + total, bytes);
        }
        if (route->schedule->sums && node == route->node) {
            coll_gpu_fragment_read(fragment, COLL_GPU_SCRATCH_AT(in_hop + total));
            coll_gpu_fragment_write(fragment, COLL_GPU_TARGET_OF(i, 0));
            coll_gpu_fragment_close(fragment, route->stages - 1, bytes);
        }
        total += bytes;
    }
    return total;
}

static chunk_t plan_run(coll_gpu_fragment_t *fragment, const tree_t *tree, int index)
{
    const coll_gpu_route_t *route = fragment->route;
    chunk_t chunk = chunk_in_scratch(index, (uint64_t)index * stride(route, tree), 0);
    int first = home_of(fragment, tree, index);

    for (int node = first; node < first + route->run && node < tree->ring; node++) {
        uint64_t in_chunk = chunk.given.offset + chunk.bytes;
        /* During its hop, this node may have the same bytes under way at a higher level. */
        bool apart = node == route->node && node != holder_at_home(fragment, tree, index);
        uint64_t in_hop = apart ? (uint64_t)tree->level->chunks * stride(route, tree) : in_chunk;
        uint64_t bytes = move_pieces(fragment, node, in_chunk, in_hop);

        hop(fragment, tree, node, chunk_in_scratch(index, in_hop, bytes));
        chunk.bytes += bytes;
    }
    return chunk;
}

/* Where one of the lowest chunks lies in a zero-copy route, whose nodes are the ranks. */
static chunk_t in_own_buffers(const coll_gpu_fragment_t *fragment, chunk_t chunk)
{
    const coll_gpu_route_t *route = fragment->route;
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    bool is_root = route->node == route->root;

    if (!schedule->vector) {
        return (chunk_t){chunk.index, COLL_GPU_SOURCE_OF(0, chunk.index), COLL_GPU_TARGET_OF(0, 0),
                         coll_gpu_fragment_bytes(fragment, size_of(route, chunk.index))};
    }
    chunk.given.side = schedule->sums || is_root ? COLL_GPU_SOURCE : COLL_GPU_TARGET;
    chunk.result.side = schedule->sums ? COLL_GPU_TARGET : chunk.given.side;
    chunk.result = schedule->to_root && !is_root ? COLL_GPU_SCRATCH_AT(0) : chunk.result;
    return chunk;
}

/* Takes this node through a level, at which it holds `whole`. Returns what it holds above. */
static chunk_t climb(coll_gpu_fragment_t *fragment, const tree_t *tree, const level_t *level,
                     chunk_t whole, uint64_t *inbox)
{
    const coll_gpu_route_t *route = fragment->route;
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    uint64_t each = chunk_bytes(level, whole.bytes);
    chunk_t held = {0};

    for (int i = 1; i <= level->chunks; i++) {
        int index = (level->index - level->first + i) % level->chunks;
        uint64_t skip = coll_gpu_min(whole.bytes, each * (uint64_t)index);
        chunk_t chunk = {index, whole.result, .bytes = coll_gpu_min(each, whole.bytes - skip)};

        chunk.given.offset += skip;
        chunk.result = chunk.given;
        if (level == tree->level && route->zero_copy) {
            chunk = in_own_buffers(fragment, chunk);
        } else if (level == tree->level && !schedule->vector) {
            chunk = plan_run(fragment, tree, index);
        }
        if (level == tree->level && (schedule->from_root || schedule->to_root)) {
            hop(fragment, tree, route->topology->node_of[route->root], chunk);
        }
        if (level->index < level->nodes) {
            exchange(fragment, tree, level, chunk, inbox);
            held = level->first + index == level->index ? chunk : held;
        }
    }
    return held;
}

static void plan(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    tree_t tree = tree_of(route);
    uint64_t bytes = coll_gpu_fragment_bytes(fragment, route->largest);
    uint64_t inbox = count_places(route, &tree) * stride(route, &tree);
    bool copies = schedule->vector && !route->zero_copy;
    chunk_t held = chunk_in_scratch(0, 0, bytes);
    int index = (route->node + tree.ring - tree.first) % tree.ring;
    int home = 0;

    if (copies && schedule->sums) {
        sum(fragment, 0, 0, bytes);
    }
    for (level_t *level = tree.level; level < tree.level + tree.levels && held.bytes > 0; level++) {
        int group = group_of(level, index);

        level->index = index;
        level->first = first_in_group(level, group);
        level->end = first_in_group(level, group + 1);
        level->home = home;
        held = climb(fragment, &tree, level, held, &inbox);
        home = group_of(level, level == tree.level ? home_of(fragment, &tree, held.index) : home);
        index = group;
    }
    if (copies) {
        int giver = schedule->from_root ? coll_gpu_ranks_find(fragment->members, route->root) : -1;

        deliver(fragment, giver, 0, 0, bytes);
    }
}

static const coll_gpu_network_shape_t trees = {most_scratch, cut, plan};

const coll_gpu_network_schedule_t coll_gpu_network_allreduce = {&trees, .vector = true,
                                                                .sums = true};
const coll_gpu_network_schedule_t coll_gpu_network_reduce = {&trees, .vector = true, .sums = true,
                                                             .to_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_reduce_scatter = {&trees, .sums = true,
                                                                     .splits = true};
const coll_gpu_network_schedule_t coll_gpu_network_bcast = {&trees, .vector = true,
                                                            .from_root = true};
const coll_gpu_network_schedule_t coll_gpu_network_allgather = {.shape = &trees};
