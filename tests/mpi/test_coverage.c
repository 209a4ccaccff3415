/* Sweeps that leave nothing to chance: each type and op, and each collective in each form. */
#include "directed.h"
#include "neighbors.h"

void test_every_type_and_op(void)
{
    for (const element_t *element = elements; element < elements + element_count; element++) {
        for (op_t op = 0; op < OP_NONE; op++) {
            if (!element_allows(element, op)) {
                continue;
            }
            /* An odd count leaves a tail after the last whole vector of any width. */
            scenario_t scenario = scenario_plain(ALLREDUCE, BLOCKING, 531, MEMORY_DEVICE);
            scenario.element = element;
            scenario.op = op;
            const bool has_kernel = op < OP_USER && !element_is_long_double(element);
            CHECK(run_on_world(&scenario) == (has_kernel ? PATH_ZERO_COPY : PATH_STAGED));
        }
    }
}

void test_every_collective(void)
{
    for (collective_t collective = 0; collective < COLLECTIVES; collective++) {
        for (form_t form = 0; form < (collective == REDUCE_LOCAL ? 1 : FORMS); form++) {
            scenario_t scenario = scenario_plain(collective, form, SMALL_COUNT, MEMORY_DEVICE);
            run_on_world(&scenario);
            scenario.count = LARGE_COUNT;
            scenario.root = scenario.ranks - 1;
            scenario_set_memory(&scenario, form == NONBLOCKING ? MEMORY_POOL : MEMORY_DEVICE);
            run_on_world(&scenario);
        }
    }
}

/* Each collective that the shape's communicator has, in each form. */
static void sweep_topology(const scenario_t *shape)
{
    const topology_t topology = shape->topology;
    MPI_Comm comm = scenario_communicator(shape, MPI_COMM_WORLD);
    for (collective_t collective = 0; collective < COLLECTIVES; collective++) {
        for (form_t form = 0; form < FORMS && collective_exists(collective, topology); form++) {
            scenario_t scenario = scenario_plain(collective, form, 96, MEMORY_DEVICE);
            scenario.topology = topology;
            scenario.split = shape->split;
            scenario.grid = shape->grid;
            scenario.graph = shape->graph;
            scenario.root = (int)(collective + form) % world_size();
            scenario.granule = 12;
            scenario.placements[1][SEND].memory = MEMORY_POOL;
            if (scenario.op == OP_NONE) {
                scenario.placements[0][RECEIVE].shape = SHAPE_VECTOR;
            }
            scenario_avoid_stock_bugs(&scenario);
            check_case("%s", scenario_describe(&scenario));
            trial_run(&scenario, comm, world_rank());
        }
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_intercommunicators(void)
{
    scenario_t shape = scenario_plain(BARRIER, BLOCKING, 0, MEMORY_DEVICE);
    shape.topology = INTER;
    shape.split = (world_size() + 1) / 2;
    sweep_topology(&shape);
}

void test_neighborhoods(void)
{
    scenario_t shape = scenario_plain(BARRIER, BLOCKING, 0, MEMORY_DEVICE);
    CHECK(world_size() >= 3);
    shape.topology = CARTESIAN;
    shape.grid =
        (grid_t){.dimensions = 2, .sizes = {world_size(), 1}, .periodic = {0, 1}, .tight = true};
    sweep_topology(&shape);
    neighbors_connect(&shape, GRAPH, "02 01 10 11");
    sweep_topology(&shape);
    neighbors_connect(&shape, DIST_GRAPH, "12 01 11 02 01");
    sweep_topology(&shape);
}

/* No bytes, spelled as a count of 0 on some ranks and as an empty datatype on others. */
void test_empty_calls(void)
{
    const int count = world_rank() % 2;
    int counts[MAX_RANKS];
    const int zeros[MAX_RANKS] = {0};
    MPI_Datatype empty;
    char unused[2];

    for (int rank = 0; rank < MAX_RANKS; rank++) {
        counts[rank] = count;
    }
    CHECK_MPI(MPI_Type_contiguous(0, MPI_INT, &empty));
    CHECK_MPI(MPI_Type_commit(&empty));
    CHECK_MPI(
        MPI_Allgatherv(unused, count, empty, unused + 1, counts, zeros, empty, MPI_COMM_WORLD));
    CHECK_MPI(
        MPI_Scatterv(unused, zeros, zeros, MPI_INT, unused + 1, count, empty, 0, MPI_COMM_WORLD));
    CHECK_MPI(MPI_Type_free(&empty));

    /* The ranks are still in step. */
    const scenario_t scenario = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    CHECK(trial_run(&scenario, MPI_COMM_WORLD, world_rank()) == PATH_ZERO_COPY);
}
