/* The component's documented choice of path, restated from the outside. */
#include "model.h"

#include "neighbors.h"

#define FAST (PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_BANKED))
#define MEMORY_SET(memory) (1U << (memory))
#define MAPPABLE_MEMORY (MEMORY_SET(MEMORY_DEVICE) | MEMORY_SET(MEMORY_TWO_MAPPINGS))
#define HOST_MEMORY (MEMORY_SET(MEMORY_PINNED) | MEMORY_SET(MEMORY_PAGEABLE))

/* What the non-empty buffers are like, among the ranks that meet in a call. */
typedef struct census {
    unsigned everyone; /* kinds of memory */
    unsigned own;
    bool irregular;
    bool opts_out; /* a rank has only pinned memory, and little */
    bool short_managed;
    size_t largest; /* elements in a block */
    rank_set_t with_bytes;
    rank_set_t on_device;
    bool doubtful;    /* a rank with others on its node has one that they may be unable to reach */
    bool unreachable; /* a leader needs one that it cannot map */
} census_t;

bool model_is_irregular(const scenario_t *scenario, shape_t shape)
{
    const element_t *element = scenario->element;
    const bool padded = element_size(element) < element->extent;
    const bool holed = element->fields[1].offset > element->fields[0].size;
    return shape >= SHAPE_INDEXED || (padded && shape != SHAPE_PLAIN) ||
           (holed && scenario->op == OP_NONE);
}

static bool has_a_say(const block_t *block, bool with_idle)
{
    return block->count > 0 && !block->absent && (with_idle || !block->idle);
}

static bool blocks_may_differ(const scenario_t *scenario)
{
    return collective_is_uneven(scenario->collective) || scenario_is_neighborhood(scenario);
}

bool model_has_no_kernel(const scenario_t *scenario)
{
    return scenario->op == OP_USER || scenario->op == OP_USER_ORDERED ||
           (scenario->op != OP_NONE && element_is_long_double(scenario->element));
}

size_t model_default_small_max(const scenario_t *scenario)
{
    const collective_t collective = scenario->collective;
    const bool all_pairs = (ALLGATHER <= collective && collective <= ALLTOALLW) ||
                           collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK;
    const size_t ranks = scenario->ranks;
    const size_t blocks_of_rank = all_pairs ? ranks : 1;
    const size_t kib = 1024;
    if (scenario->site.nodes > 1) {
        const size_t of_sum = 64 * kib / (blocks_of_rank < 8 ? blocks_of_rank : 8);
        const size_t of_pair = 1024 * kib / (ranks > 16 ? ranks : 16);
        const bool sums = collective_reduces(collective) && !model_has_no_kernel(scenario);
        return sums ? of_sum : all_pairs ? of_pair : 256 * kib;
    }
    if (model_has_no_kernel(scenario)) {
        return 0;
    }
    return (scenario->site.gpus > 1 ? 256 : 1024) * kib / (ranks * blocks_of_rank);
}

size_t model_small_max(const scenario_t *scenario)
{
    return scenario->small_max == SITE_AUTOMATIC ? model_default_small_max(scenario)
                                                 : scenario->small_max;
}

static size_t buffer_count(const side_t *side, bool with_idle)
{
    size_t count = 0;
    for (int i = 0; i < side->block_count; i++) {
        count += has_a_say(&side->blocks[i], with_idle) ? side->blocks[i].count : 0;
    }
    return count;
}

/* Where blocks may differ in size, this goes by the larger of the rank's buffers. */
static bool is_short_and_pinned(const scenario_t *scenario, int rank, bool with_idle)
{
    unsigned kinds = 0;
    size_t most = 0;
    for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
        const side_t side = model_side(scenario, rank, direction);
        const size_t count = buffer_count(&side, with_idle);
        kinds |= count > 0 ? MEMORY_SET(scenario->placements[rank][direction].memory) : 0;
        most = count > most ? count : most;
    }
    const size_t block = blocks_may_differ(scenario) ? most : scenario->count;
    const size_t longest =
        scenario->small_max == SITE_AUTOMATIC ? MODEL_SHORT_PINNED : scenario->small_max;
    return kinds == MEMORY_SET(MEMORY_PINNED) && block * element_size(scenario->element) <= longest;
}

/* A reduce_scatter's input is a block for each share. */
static size_t largest_block(const scenario_t *scenario, int rank, bool with_idle)
{
    size_t largest = 0;
    if (scenario->collective == REDUCE_SCATTER || scenario->collective == REDUCE_SCATTER_BLOCK) {
        return model_share(scenario, rank);
    }
    for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
        const side_t side = model_side(scenario, rank, direction);
        for (int i = 0; i < side.block_count; i++) {
            if (has_a_say(&side.blocks[i], with_idle) && side.blocks[i].count > largest) {
                largest = side.blocks[i].count;
            }
        }
    }
    return largest;
}

static census_t take_census(const scenario_t *scenario, int own_rank, bool with_idle)
{
    const rank_set_t members =
        scenario_is_neighborhood(scenario) ? neighbors_component(scenario, own_rank) : ~0U;
    census_t census = {0};
    for (int rank = 0; rank < scenario->ranks; rank++) {
        if (!(members & RANK_SET(rank))) {
            continue;
        }
        const size_t largest = largest_block(scenario, rank, with_idle);
        census.largest = largest > census.largest ? largest : census.largest;
        size_t most_managed = 0;
        census.opts_out |= is_short_and_pinned(scenario, rank, with_idle);
        for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
            const placement_t *placement = &scenario->placements[rank][direction];
            const side_t side = model_side(scenario, rank, direction);
            const size_t bytes = buffer_count(&side, with_idle) * element_size(scenario->element);
            if (bytes == 0) {
                continue;
            }
            census.everyone |= MEMORY_SET(placement->memory);
            census.own |= rank == own_rank ? MEMORY_SET(placement->memory) : 0;
            census.irregular |= model_is_irregular(scenario, placement->shape);
            if (placement->memory == MEMORY_MANAGED && bytes > most_managed) {
                most_managed = bytes;
            }
            census.with_bytes |= RANK_SET(rank);
            census.on_device |= memory_is_host(placement->memory) ? 0 : RANK_SET(rank);

            const bool unmappable = scenario->site.members[rank] > 1 &&
                                    (!memory_is_mappable(placement->memory) ||
                                     model_is_irregular(scenario, placement->shape));
            census.doubtful |= unmappable;
            census.unreachable |= unmappable && !memory_is_mappable(placement->memory) &&
                                  !scenario->site.is_leader[rank];
        }
        census.short_managed |= 0 < most_managed && most_managed <= MODEL_MANAGED_BUFFER;
    }
    return census;
}

static bool some_take_turns(const site_t *site, rank_set_t ranks)
{
    rank_set_t gpus = 0;
    bool turns = false;
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        if (ranks & RANK_SET(rank)) {
            turns |= site->takes_turns[rank] && (gpus & RANK_SET(site->gpu_of[rank]));
            gpus |= RANK_SET(site->gpu_of[rank]);
        }
    }
    return turns;
}

static path_set_t direct_paths(const scenario_t *scenario, const census_t *census)
{
    const bool overwrites_input =
        scenario->in_place &&
        (scenario->collective == REDUCE_SCATTER || scenario->collective == REDUCE_SCATTER_BLOCK);
    const bool used_once = scenario->new_buffers && scenario->form != PERSISTENT;
    if (scenario->ranks > 1 && (census->everyone & ~MAPPABLE_MEMORY)) {
        return PATH_SET(PATH_BANKED);
    }
    if (scenario->ranks > 1 && used_once) {
        /* A topology's communicator is new too, and its first call maps even a new buffer. */
        return scenario_is_neighborhood(scenario) ? FAST : PATH_SET(PATH_BANKED);
    }
    return census->irregular || overwrites_input ? FAST : PATH_SET(PATH_ZERO_COPY);
}

/* In place, a rank's result then covers more of its input than the first share. */
static bool outgrows_first_share(const scenario_t *scenario)
{
    bool outgrows = false;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        outgrows |= scenario->in_place && scenario->collective == REDUCE_SCATTER &&
                    model_share(scenario, rank) > model_share(scenario, 0);
    }
    return outgrows;
}

static path_set_t fast_paths(const scenario_t *scenario, const census_t *census)
{
    const site_t *site = &scenario->site;
    const path_set_t direct = direct_paths(scenario, census);

    if (scenario->form != BLOCKING || scenario->protocol == PROTOCOL_DIRECT ||
        census->on_device != census->with_bytes || __builtin_popcount(census->on_device) < 2 ||
        outgrows_first_share(scenario)) {
        return direct;
    }
    if (scenario->protocol == PROTOCOL_CONCURRENT) {
        return PATH_SET(PATH_CONCURRENT);
    }
    if (!(direct & PATH_SET(PATH_BANKED)) || some_take_turns(site, census->on_device)) {
        return direct;
    }
    /* A process remembers that it has shared its GPU, from any communicator's call. */
    bool doubtful = scenario->protocol == PROTOCOL_UNKNOWN || site->may_rest;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        doubtful |= site->crowded[rank] && (census->on_device & RANK_SET(rank));
    }
    return PATH_SET(PATH_CONCURRENT) | (doubtful ? direct : direct & ~PATH_SET(PATH_BANKED));
}

/* A vector needs 2 KiB for each of its `chunks`. */
static bool worth_crossing(const scenario_t *scenario, size_t bytes, int chunks)
{
    const collective_t collective = scenario->collective;
    const bool chunked = collective == ALLREDUCE || collective == REDUCE || collective == BCAST;
    return bytes > model_small_max(scenario) && (!chunked || bytes / chunks >= 2048);
}

static path_set_t network_paths(const scenario_t *scenario, const census_t *census,
                                path_set_t stock)
{
    const site_t *site = &scenario->site;
    const element_t *element = scenario->element;
    const size_t count = census->largest;
    const bool ordered = site->reproducible && collective_reduces(scenario->collective);
    const bool rounds = (scenario->op == OP_SUM || scenario->op == OP_PROD) &&
                        element->fields[0].number == NUMBER_REAL;
    bool may_run_apart = !(ordered && rounds);
    for (int rank = 0; rank < scenario->ranks; rank++) {
        may_run_apart &= site->members[rank] <= site->most_leaders ||
                         count * element->extent >= MODEL_LONG_IN_TURNS;
    }
    if (scenario->collective > REDUCE_SCATTER_BLOCK || scenario_is_neighborhood(scenario) ||
        census->everyone == MEMORY_SET(MEMORY_PINNED) || (census->unreachable && !may_run_apart)) {
        return stock;
    }
    /* How many chunks there are is left open where hosts may be split, and beyond one level. */
    const bool open = census->doubtful || scenario->fallback == FALLBACK_NO_IPC ||
                      scenario->fallback == FALLBACK_LINKS || site->nodes > 16;
    const int chunks = site->nodes * site->most_leaders;
    /* So is whether an element's padding counts. */
    if (!ordered && !worth_crossing(scenario, count * element->extent, open ? 2 : chunks)) {
        return stock;
    }
    bool certain =
        (ordered && rounds) || worth_crossing(scenario, count * element_size(element),
                                              open ? site->most_leaders * scenario->ranks : chunks);
    certain &= !outgrows_first_share(scenario);
    /* A rank needs some device memory to name its GPU, but the rest may be pinned. */
    certain &= (may_run_apart || !census->doubtful) && !(census->everyone & HOST_MEMORY);
    return PATH_SET(PATH_NETWORK) | (certain ? 0 : stock);
}

/* Ranks that need no mapping do not notice, and a call that is under way is staged. */
static path_set_t paths_without_ipc(const scenario_t *scenario, path_set_t fast, path_set_t stock)
{
    const bool may_miss = scenario->site.gpus == 1 || blocks_may_differ(scenario);
    return PATH_SET(PATH_BANKED) | (may_miss ? fast : 0) | (scenario->form == BLOCKING ? 0 : stock);
}

path_set_t model_paths_for(const scenario_t *scenario, path_t path)
{
    return collective_reduces(scenario->collective) ? PATH_SET(path) : paths_for_movement(path);
}

static path_set_t paths_given(const scenario_t *scenario, census_t census)
{
    const path_set_t stock =
        model_paths_for(scenario, census.own & ~HOST_MEMORY ? PATH_STAGED : PATH_HOST);
    if (!census.everyone) {
        return collective_is_uneven(scenario->collective) || scenario->count ||
                       scenario->topology != INTRA
                   ? FAST | PATH_SET(PATH_HOST) | PATH_SET(PATH_UNCOUNTED)
                   : PATH_SET(PATH_UNCOUNTED);
    }
    if (scenario->topology == INTER) {
        return census.own ? stock : stock | PATH_SET(PATH_UNCOUNTED);
    }
    if (scenario->fallback == FALLBACK_UNKNOWN) {
        return stock | FAST | PATH_SET(PATH_CONCURRENT);
    }
    if (model_has_no_kernel(scenario) || census.opts_out ||
        (census.everyone & MEMORY_SET(MEMORY_PAGEABLE))) {
        return stock;
    }
    if (scenario->site.nodes > 1) {
        return network_paths(scenario, &census, stock);
    }
    if (census.everyone == MEMORY_SET(MEMORY_PINNED)) {
        return scenario->ranks == 1 ? stock | FAST : stock;
    }
    const bool by_cpu = census.short_managed &&
                        census.largest * element_size(scenario->element) <= MODEL_SHORT_MANAGED &&
                        some_take_turns(&scenario->site, census.on_device);
    if (scenario->fallback == FALLBACK_NO_IPC) {
        return paths_without_ipc(scenario, fast_paths(scenario, &census), stock) |
               (by_cpu ? stock : 0);
    }
    if (scenario->fallback == FALLBACK_LINKS) {
        return fast_paths(scenario, &census) | PATH_SET(PATH_BANKED) | (by_cpu ? stock : 0) |
               (scenario->form == BLOCKING ? PATH_SET(PATH_CONCURRENT) : stock);
    }
    if (by_cpu) {
        /* Whether an element's padding counts is left open. */
        return census.largest * scenario->element->extent <= MODEL_SHORT_MANAGED
                   ? stock
                   : stock | fast_paths(scenario, &census);
    }
    return fast_paths(scenario, &census) | (scenario->fallback == FALLBACK_POSSIBLE ? stock : 0);
}

path_set_t model_paths(const scenario_t *scenario, int rank)
{
    /* Open MPI's bindings return from some calls on one rank without asking any component. */
    const bool trivial =
        scenario->ranks == 1 && (scenario->collective == BCAST || scenario->collective == BARRIER);
    const path_set_t skipped = trivial ? PATH_SET(PATH_UNCOUNTED) : 0;
    if (scenario->collective == BARRIER) {
        return skipped | PATH_SET(PATH_HOST);
    }
    /* Whether the memory of a block that stays where it is has a say is left open. */
    return skipped | paths_given(scenario, take_census(scenario, rank, true)) |
           paths_given(scenario, take_census(scenario, rank, false));
}

bool model_may_use_stock(const scenario_t *scenario)
{
    path_set_t paths = 0;
    for (int rank = 0; rank < (scenario_is_neighborhood(scenario) ? scenario->ranks : 1); rank++) {
        paths |= model_paths(scenario, rank);
    }
    return paths & (PATH_SET(PATH_STAGED) | PATH_SET(PATH_HOST));
}
