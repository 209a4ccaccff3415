/* Draws the scenarios of the property test. */
#include "check.h"
#include "model.h"
#include "neighbors.h"
#include "random.h"

enum {
    LONG_BLOCK_BYTES = MODEL_SHORT_PINNED, /* past the default small bin from four ranks on */
    DERIVED_GRANULE = 12
};

static void draw_communicator(scenario_t *scenario, int max_ranks, uint64_t *random)
{
    const int dice = random_below(random, 100);
    scenario->ranks = 1 + random_below(random, max_ranks);
    if (dice < 12) {
        neighbors_draw(scenario, random);
    } else if (dice < 16 && scenario->ranks > 1) {
        scenario->topology = INTER;
        scenario->split = 1 + random_below(random, scenario->ranks - 1);
    }
}

static void draw_call(scenario_t *scenario, uint64_t *random)
{
    do {
        scenario->collective = random_below(random, COLLECTIVES);
    } while (!collective_exists(scenario->collective, scenario->topology) ||
             (scenario->collective == BARRIER && random_percent(random, 70)));
    if (scenario->collective == REDUCE_LOCAL) {
        scenario->ranks = 1;
        return;
    }
    scenario->form = random_below(random, FORMS);
    scenario->root = random_below(random, scenario->ranks);
    scenario->in_place = scenario->topology == INTRA && scenario->collective != BCAST &&
                         scenario->collective != BARRIER && random_percent(random, 30);
}

static void draw_type(scenario_t *scenario, uint64_t *random)
{
    scenario->op = OP_NONE;
    if (collective_reduces(scenario->collective)) {
        scenario->op = random_below(random, OP_NONE);
    }
    do {
        scenario->element = &elements[random_below(random, element_count)];
    } while (!element_allows(scenario->element, scenario->op));
}

static void draw_count(scenario_t *scenario, uint64_t *random)
{
    const int size = (int)element_size(scenario->element);
    const int dice = random_below(random, 100);
    size_t count = 0;
    if (dice < 6 && size * 2 >= scenario->ranks) {
        /* The reference works element by element, so many ranks get only wide elements. */
        count = (LONG_BLOCK_BYTES + random_below(random, LONG_BLOCK_BYTES / 4)) / size + 1;
    } else if (dice < 25) {
        count = 1 + random_below(random, 40000 / size);
    } else if (dice < 60) {
        count = 1 + random_below(random, 600);
    } else if (dice < 96) {
        count = 1 + random_below(random, 20);
    }
    scenario->count = (count + scenario->granule - 1) / scenario->granule * scenario->granule;
}

static void draw_memory(scenario_t *scenario, uint64_t *random)
{
    const int dice = random_below(random, 100);
    if (dice < 40) {
        scenario_set_memory(scenario, MEMORY_DEVICE);
    } else if (dice < 55) {
        scenario_set_memory(scenario, 1 + random_below(random, MEMORY_KINDS - 1));
    } else if (dice < 65) {
        scenario_set_memory(scenario, MEMORY_DEVICE);
        placement_t *odd_one = scenario->placements[random_below(random, scenario->ranks)];
        odd_one += random_below(random, 2);
        odd_one->memory = 1 + random_below(random, MEMORY_KINDS - 1);
    } else {
        const int kinds = dice < 88 ? MEMORY_PAGEABLE : MEMORY_KINDS;
        /* One short managed buffer may keep the whole call from the banks. */
        const bool managed =
            scenario->count * element_size(scenario->element) > MODEL_SHORT_MANAGED ||
            random_percent(random, 10);
        for (int i = 0; i < 2 * scenario->ranks; i++) {
            const memory_t memory = random_below(random, kinds);
            scenario->placements[i / 2][i % 2].memory =
                memory == MEMORY_MANAGED && !managed ? MEMORY_POOL : memory;
        }
    }
}

/* MPI allows a derived type in a reduction only with a user op, and then the same one for all. */
static void draw_layouts(scenario_t *scenario, uint64_t *random)
{
    const bool user_op = scenario->op == OP_USER || scenario->op == OP_USER_ORDERED;
    const bool derived = (scenario->op == OP_NONE || user_op) && random_percent(random, 55);
    const int shapes = !derived ? 1 : random_percent(random, 55) ? SHAPE_INDEXED : SHAPES;
    const shape_t shared = random_below(random, shapes == SHAPES ? SHAPE_BOTTOM : shapes);
    const int alignment = random_percent(random, 35) ? 1 : (int)scenario->element->fields[0].size;
    const bool shifted = random_percent(random, 70);
    scenario->granule = derived ? DERIVED_GRANULE : 1;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
            placement_t *placement = &scenario->placements[rank][direction];
            placement->shape = user_op ? shared : (shape_t)random_below(random, shapes);
            placement->offset = shifted ? random_below(random, 32) / alignment * alignment : 0;
        }
    }
}

static void draw_arguments(scenario_t *scenario, uint64_t *random)
{
    draw_type(scenario, random);
    draw_layouts(scenario, random);
    draw_count(scenario, random);
    draw_memory(scenario, random);
}

scenario_t scenario_draw(uint64_t seed, int max_ranks)
{
    scenario_t scenario = {.seed = random_next(&seed)};
    draw_communicator(&scenario, max_ranks, &seed);
    draw_call(&scenario, &seed);
    draw_arguments(&scenario, &seed);
    return scenario;
}

scenario_t scenario_draw_after(uint64_t seed, const scenario_t *first)
{
    scenario_t scenario = {.seed = random_next(&seed), .grid = first->grid, .graph = first->graph};
    scenario.topology = random_percent(&seed, 60) ? first->topology : INTRA;
    do {
        scenario.ranks = first->ranks;
        draw_call(&scenario, &seed);
    } while (scenario.collective == REDUCE_LOCAL);
    draw_arguments(&scenario, &seed);
    return scenario;
}

static bool stock_handles(const scenario_t *scenario, const placement_t *placement)
{
    /* coll/inter passes counts around, and coll/tuned picks an allgatherv, as for one type. */
    if ((scenario->collective == ALLGATHERV && !scenario_is_neighborhood(scenario)) ||
        (scenario->topology == INTER &&
         (scenario->collective == GATHERV || scenario->collective == SCATTERV))) {
        return placement->shape == SHAPE_PLAIN;
    }
    /* Open MPI sees the user's own type only in host memory, under user ops and on the stock path.
     */
    if (!memory_is_host(placement->memory) && scenario->op == OP_NONE &&
        !(paths_for_movement(PATH_STAGED) & PATH_SET(PATH_STOCK))) {
        return true;
    }
    /* libnbc's reduce and the ring allreduce overrun unless a type's data begins at its origin. */
    if (scenario->collective == (scenario->form == BLOCKING ? ALLREDUCE : REDUCE)) {
        return placement->shape <= SHAPE_VECTOR || placement->shape == SHAPE_RESIZED;
    }
    /* Unpacking overflows a 16-byte buffer when a fragment ends inside a wider element. */
    if (element_size(scenario->element) > 16) {
        return placement->shape == SHAPE_PLAIN;
    }
    /* 5.0 may copy only the ten bytes of a long double that hold its value. */
    if (OMPI_MAJOR_VERSION >= 5 && element_is_long_double(scenario->element)) {
        return placement->shape == SHAPE_PLAIN;
    }
    switch (placement->shape) {
    case SHAPE_STRUCT:
        /* 5.0.11 gives wrong data for some. */
        return OMPI_MAJOR_VERSION != 5;
    case SHAPE_NEGATIVE_STRIDE:
    case SHAPE_NEGATIVE_EXTENT:
    case SHAPE_BOTTOM:
        /* Temporary buffers are given the type's span, as if it ran forwards in one allocation. */
        return false;
    case SHAPE_SUBARRAY:
        /* A rank's copy to itself, made in pieces of 64 KiB, can go wrong after the first. */
        return scenario->count * scenario->element->extent < 65536;
    default:
        return true;
    }
}

void scenario_avoid_stock_bugs(scenario_t *scenario)
{
    if (!model_may_use_stock(scenario)) {
        return;
    }
    for (int rank = 0; rank < scenario->ranks; rank++) {
        for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
            placement_t *placement = &scenario->placements[rank][direction];
            if (!stock_handles(scenario, placement)) {
                placement->shape = SHAPE_PLAIN;
            }
        }
    }
    /* coll/self multiplies the byte displacements of an alltoallw by the extent. */
    if (scenario->collective == ALLTOALLW && scenario->ranks == 1 && scenario->topology == INTRA) {
        scenario->collective = ALLTOALLV;
    }
    /* coll/tuned's allgatherv makes a derived type of its own, which wide elements overflow. */
    if (scenario->collective == ALLGATHERV && element_size(scenario->element) > 16) {
        scenario->element = element_of(MPI_LONG_DOUBLE);
    }
    /* In place, coll/libnbc drops a barrier from its schedule wherever a count is zero. */
    if ((scenario->collective == ALLTOALLV || scenario->collective == ALLTOALLW) &&
        scenario->in_place) {
        scenario->form = BLOCKING;
    }
}
