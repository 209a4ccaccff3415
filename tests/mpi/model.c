#include "model.h"

#include "neighbors.h"
#include "random.h"

enum {
    TO_ALL = 9 /* the stream of a rank that sends everyone the same, and so has no personal ones */
};

typedef struct group {
    int first;
    int size;
} group_t;

static group_t group_of(const scenario_t *scenario, int rank, bool remote)
{
    if (scenario->topology != INTER) {
        return (group_t){0, scenario->ranks};
    }
    return (rank < scenario->split) != remote
               ? (group_t){0, scenario->split}
               : (group_t){scenario->split, scenario->ranks - scenario->split};
}

static size_t count_of(const scenario_t *scenario, int rank, int stream)
{
    if (!collective_is_uneven(scenario->collective) || scenario->full_blocks) {
        return scenario->count;
    }
    /* In place, a pair of ranks exchanges equal amounts. */
    const bool swap = scenario->in_place && stream < rank;
    uint64_t random = random_at(scenario->seed, swap ? stream * 16 + rank : rank * 16 + stream);
    const int dice = random_below(&random, 4);
    const int granules = (int)(scenario->count / scenario->granule);
    return scenario->granule * (dice == 0   ? 0
                                : dice == 1 ? granules
                                            : random_below(&random, granules + 1));
}

size_t model_share(const scenario_t *scenario, int rank)
{
    if (scenario->topology != INTER) {
        return count_of(scenario, rank, TO_ALL);
    }
    /* Both groups' shares must have one sum. To be uneven, a group's second takes its first's. */
    const group_t local = group_of(scenario, rank, false);
    const size_t even = scenario->count * group_of(scenario, rank, true).size;
    const int place = rank - local.first;
    const bool uneven = scenario->collective == REDUCE_SCATTER && local.size > 1 && place < 2;
    return uneven ? 2 * even * place : even;
}

static content_t stream_of(const scenario_t *scenario, int rank, int stream)
{
    return (content_t){rank, 1, stream, 0, count_of(scenario, rank, stream)};
}

static block_t *add_block(side_t *side, size_t count)
{
    side->used = true;
    block_t *block = &side->blocks[side->block_count++];
    block->count = count;
    return block;
}

static void add_input(side_t *side, content_t content)
{
    add_block(side, content.count)->before = content;
}

static void add_output(side_t *side, content_t content)
{
    add_block(side, content.count)->after = content;
}

/* The stream of a block that has one receiver is named by that rank, or by the sender's block. */
static int personal_stream(const scenario_t *scenario, int rank, direction_t direction, int block,
                           int peer)
{
    if (!scenario_is_neighborhood(scenario)) {
        return direction == SEND ? peer : rank;
    }
    return direction == SEND ? block : neighbors_sent_block(scenario, rank, block);
}

/* A block for each peer. If `personal`, each has its own stream. */
static void add_peer_blocks(side_t *side, const scenario_t *scenario, int rank,
                            direction_t direction, bool personal)
{
    int peers[MAX_BLOCKS];
    const int count = scenario_peers(scenario, rank, direction, peers);
    side->used = true;
    for (int i = 0; i < count; i++) {
        if (peers[i] == MPI_PROC_NULL) {
            block_t *block = add_block(side, scenario->count);
            block->idle = block->absent = true;
            continue;
        }
        const int stream =
            personal ? personal_stream(scenario, rank, direction, i, peers[i]) : TO_ALL;
        if (direction == SEND) {
            add_input(side, stream_of(scenario, rank, stream));
        } else {
            add_output(side, stream_of(scenario, peers[i], stream));
        }
        if (scenario->in_place && (personal || peers[i] == rank)) {
            side->blocks[i].before = stream_of(scenario, rank, personal ? peers[i] : TO_ALL);
            side->blocks[i].idle =
                peers[i] == rank && (personal || scenario->collective < ALLGATHER);
        }
    }
}

/* Whether the rank exchanges data with the root through a buffer of its own. */
static bool is_leaf(const scenario_t *scenario, int rank)
{
    if (scenario->topology == INTER) {
        return (rank < scenario->split) != (scenario->root < scenario->split);
    }
    return rank != scenario->root || !(scenario->in_place || scenario->collective == BCAST);
}

static bool has_receiver(const scenario_t *scenario, int rank)
{
    int peers[MAX_BLOCKS];
    int count = scenario_peers(scenario, rank, SEND, peers);
    while (count > 0 && peers[count - 1] == MPI_PROC_NULL) {
        count--;
    }
    return count > 0;
}

static void describe_movement(side_t *side, const scenario_t *scenario, int rank,
                              direction_t direction)
{
    const bool root = rank == scenario->root;
    switch (scenario->collective) {
    case BCAST:
        if (direction == SEND && root) {
            add_input(side, stream_of(scenario, rank, TO_ALL));
        } else if (direction == RECEIVE && is_leaf(scenario, rank)) {
            add_output(side, stream_of(scenario, scenario->root, TO_ALL));
        }
        break;
    case GATHER:
    case GATHERV:
        if (direction == SEND && is_leaf(scenario, rank)) {
            add_input(side, stream_of(scenario, rank, TO_ALL));
        } else if (direction == RECEIVE && root) {
            add_peer_blocks(side, scenario, rank, RECEIVE, false);
        }
        break;
    case SCATTER:
    case SCATTERV:
        if (direction == SEND && root) {
            add_peer_blocks(side, scenario, rank, SEND, true);
        } else if (direction == RECEIVE && is_leaf(scenario, rank)) {
            add_output(side, stream_of(scenario, scenario->root, rank));
        }
        break;
    case ALLGATHER:
    case ALLGATHERV:
        if (direction == RECEIVE) {
            add_peer_blocks(side, scenario, rank, RECEIVE, false);
        } else if (!scenario->in_place) {
            add_input(side, stream_of(scenario, rank, TO_ALL));
            side->blocks[0].idle = !has_receiver(scenario, rank);
        }
        break;
    default:
        if (direction == RECEIVE || !scenario->in_place) {
            add_peer_blocks(side, scenario, rank, direction, true);
        }
    }
}

static void describe_reduction(side_t *side, const scenario_t *scenario, int rank,
                               direction_t direction)
{
    const collective_t collective = scenario->collective;
    const group_t local = group_of(scenario, rank, false);
    const group_t sources = group_of(scenario, rank, true);
    content_t input = {rank, 1, TO_ALL, 0, scenario->count};
    content_t result = {sources.first, sources.size, TO_ALL, 0, scenario->count};
    const bool scatters = collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK;
    if (scatters) {
        input.count = 0;
        for (int peer = local.first; peer < local.first + local.size; peer++) {
            input.count += model_share(scenario, peer);
            result.start += peer < rank ? model_share(scenario, peer) : 0;
        }
        result.count = model_share(scenario, rank);
    } else if (collective == SCAN || collective == EXSCAN) {
        result.ranks = rank + (collective == SCAN);
        result.count = result.ranks ? scenario->count : 0;
    }

    if (direction == SEND) {
        if (collective == REDUCE ? is_leaf(scenario, rank) : !scenario->in_place) {
            add_input(side, input);
        }
    } else if (collective == REDUCE_LOCAL) {
        /* The inout buffer plays a second rank. */
        add_input(side, (content_t){1, 1, TO_ALL, 0, scenario->count});
        side->blocks[0].after = (content_t){0, 2, TO_ALL, 0, scenario->count};
    } else if (collective == REDUCE && rank != scenario->root) {
        return;
    } else if (scenario->in_place) {
        add_input(side, input);
        side->blocks[0].after = result;
        side->blocks[0].scratch = scatters;
    } else if (result.ranks) {
        add_output(side, result);
    } else if (scenario->seed % 2) {
        /* The first rank of an exscan may pass a receive buffer or not. */
        add_block(side, scenario->count)->idle = true;
    }
}

side_t model_side(const scenario_t *scenario, int rank, direction_t direction)
{
    side_t side = {0};
    if (collective_reduces(scenario->collective)) {
        describe_reduction(&side, scenario, rank, direction);
    } else if (scenario->collective != BARRIER) {
        describe_movement(&side, scenario, rank, direction);
    }
    return side;
}
