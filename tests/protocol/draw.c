/*
 * The weights of the soak's calls. Slow kinds are rare, so that a million calls take under a
 * minute.
 */
#include "batch.h"
#include "tests/mpi/check.h"
#include "tests/mpi/random.h"

/* In words. The last two are past the default small bins of four ranks or more. */
enum {
    SHORT = 64,
    MEDIUM = 4096,
    LARGE_FOR_ALLTOALL = 17000,
    LARGE = 66000
};

static const struct mix {
    int per_mille;
    memory_t most; /* ranks */
    memory_t one;
    path_t path;
} mixes[] = {
    {790, MEMORY_DEVICE, MEMORY_DEVICE, PATH_ZERO_COPY},
    {20, MEMORY_DEVICE, MEMORY_TWO_MAPPINGS, PATH_ZERO_COPY},
    {30, MEMORY_POOL, MEMORY_POOL, PATH_BANKED},
    {20, MEMORY_VIRTUAL, MEMORY_VIRTUAL, PATH_BANKED},
    {20, MEMORY_DEVICE, MEMORY_POOL, PATH_BANKED},
    {20, MEMORY_DEVICE, MEMORY_PINNED, PATH_BANKED}, /* with blocks of over 256 KiB */
    {1, MEMORY_DEVICE, MEMORY_MANAGED, PATH_BANKED}, /* unless it is left to the CPU */
    {20, MEMORY_DEVICE, MEMORY_PAGEABLE, PATH_STAGED},
    {79, MEMORY_PAGEABLE, MEMORY_PAGEABLE, PATH_HOST},
};

static void add_words(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) {
        ((uint32_t *)inout)[i] += ((const uint32_t *)in)[i];
    }
}

static MPI_Op handle_of(op_t op)
{
    static MPI_Op user_sum;

    if (op == OP_USER && user_sum == NULL) {
        CHECK_MPI(MPI_Op_create(add_words, true, &user_sum));
    }
    return op == OP_USER ? user_sum : op == OP_SUM ? MPI_SUM : MPI_BXOR;
}

static bool is_alltoall(collective_t collective)
{
    return ALLTOALL <= collective && collective <= ALLTOALLW;
}

/* The ranks share one GPU. */
static const site_t *site_among(int ranks)
{
    static site_t sites[MAX_RANKS + 1];

    if (sites[ranks].nodes == 0) {
        sites[ranks] = site_of(ranks, (const int[MAX_RANKS]){0});
    }
    return &sites[ranks];
}

/* Under MPS unmapped memory is not slow, so most of the first mix's share goes to the others. */
static const struct mix *draw_mix(const scenario_t *scenario, uint64_t *random)
{
    const collective_t collective = scenario->collective;
    const bool one_block = collective == BCAST || collective == REDUCE || collective == ALLREDUCE ||
                           collective == SCAN || collective == EXSCAN;
    const struct mix *mix = mixes;
    const int least = site_among(scenario->ranks)->takes_turns[0] ? 0 : 700;

    for (int dice = least + random_below(random, 1000 - least); dice >= mix->per_mille; mix++) {
        dice -= mix->per_mille;
    }
    /* The odd rank of a v form may have no bytes, and then no say in the path. */
    const bool doubtful = mix->one != mix->most && collective_is_uneven(collective);
    /* The full banks, or long host copies, would be made at any time, and look like a leak. */
    const bool is_long =
        mix->path == PATH_STAGED ? scenario->count > MEDIUM : scenario->count == LARGE;
    const bool too_long = is_long && !one_block && mix->path != PATH_HOST;
    return doubtful || too_long ? mixes : mix;
}

static scenario_t draw_scenario(uint64_t *random, int ranks, bool persistent, bool large)
{
    const collective_t collective = random_below(random, BARRIER + 1);
    scenario_t scenario = {.collective = collective,
                           .ranks = ranks,
                           .element = element_of(MPI_UINT32_T),
                           .op = OP_NONE,
                           .granule = 1};

    scenario.form = persistent ? PERSISTENT : random_percent(random, 30) ? NONBLOCKING : BLOCKING;
    scenario.root = random_below(random, ranks);
    scenario.count = 1 + random_below(random, random_percent(random, 2) ? MEDIUM : SHORT);
    if (large) {
        scenario.count = is_alltoall(collective) ? LARGE_FOR_ALLTOALL : LARGE;
    }
    if (collective_reduces(collective)) {
        const bool by_user = random_percent(random, 2) && collective != REDUCE_SCATTER &&
                             collective != REDUCE_SCATTER_BLOCK;
        scenario.op = by_user ? OP_USER : random_percent(random, 50) ? OP_SUM : OP_BXOR;
    }
    scenario.in_place = random_percent(random, 20) && !collective_is_uneven(collective) &&
                        collective != BCAST && collective != REDUCE_SCATTER_BLOCK;
    /* A call with no bytes at all takes no path. */
    do {
        scenario.seed = random_next(random);
    } while (collective_is_uneven(collective) &&
             model_side(&scenario, scenario.root, SEND).blocks[0].count == 0);
    return scenario;
}

/* There are none if short managed buffers leave the call to the CPU. */
static path_set_t unmapped_paths(const scenario_t *scenario)
{
    scenario_t located = *scenario;

    located.site = *site_among(scenario->ranks);
    located.protocol = PROTOCOL_AUTO;
    return model_paths(&located, 0) & UNMAPPED_PATHS;
}

static void describe(argument_t *argument, const trial_t *trial, direction_t direction)
{
    static layout_t plain = {.length = 1};
    const int unit = trial->scenario.collective == ALLTOALLW ? sizeof(uint32_t) : 1;
    int words = 0;

    argument->side = model_side(&trial->scenario, trial->rank, direction);
    for (int i = 0; i < argument->side.block_count; i++) {
        argument->arrays.counts[i] = (int)argument->side.blocks[i].count;
        argument->arrays.displacements[i] = words * unit;
        argument->arrays.types[i] = MPI_UINT32_T;
        words += argument->arrays.counts[i];
    }
    argument->layouts[0] = &plain;
    argument->count = argument->side.used ? argument->arrays.counts[0] : 0;
    argument->type = argument->side.used ? MPI_UINT32_T : MPI_DATATYPE_NULL;
    argument->counts = argument->arrays.counts;
    argument->displacements = argument->arrays.displacements;
    argument->types = argument->arrays.types;
}

void soak_draw(soak_call_t *call, uint64_t seed, bool persistent, bool large,
               const MPI_Comm *communicators)
{
    trial_t *trial = &call->trial;
    scenario_t *scenario = &trial->scenario;
    int ranks = 0;

    trial->comm = communicators[random_below(&seed, COMMUNICATORS)];
    CHECK_MPI(MPI_Comm_size(trial->comm, &ranks));
    CHECK_MPI(MPI_Comm_rank(trial->comm, &trial->rank));
    *scenario = draw_scenario(&seed, ranks, persistent, large);
    trial->op = handle_of(scenario->op);
    trial->request = MPI_REQUEST_NULL;
    describe(&trial->send, trial, SEND);
    describe(&trial->receive, trial, RECEIVE);

    const struct mix *mix = draw_mix(scenario, &seed);
    scenario_set_memory(scenario, mix->most);
    scenario_set_rank_memory(scenario, random_below(&seed, ranks), mix->one);

    const memory_t own = scenario->placements[trial->rank][SEND].memory;
    const bool fleeting = own == MEMORY_DEVICE && !persistent && random_at(seed, trial->rank) % 2;
    call->arena = fleeting ? FLEETING : (int)own;
    const bool opts_out = mix->one == MEMORY_PINNED && scenario->count != LARGE;
    call->unmapped = mix->path == PATH_BANKED ? unmapped_paths(scenario) : 0;
    const bool by_cpu = mix->one == MEMORY_MANAGED && call->unmapped == 0;
    call->path = scenario->op == OP_USER || opts_out || by_cpu ? PATH_STAGED : mix->path;
    if (scenario->collective == BARRIER || (call->path == PATH_STAGED && memory_is_host(own))) {
        call->path = PATH_HOST;
    }
}
