/* Across nodes, messages use the ranks' own buffers unless copies would gain something. */
#include "staging.h"
#include "tests/mpi/flags.h"

#define LONG_COUNT ((256 << 10) / sizeof(int))

/* A zero-copy call launches only a copy of each rank's own block, or a sum of its chunk. */
static void expect_zero_copy(const scenario_t *scenario, bool zero_copy)
{
    const collective_t collective = scenario->collective;
    const long own_blocks = collective == BCAST ? 0 : collective < ALLGATHER ? 1 : scenario->ranks;
    const long kernels = world_total(watch(scenario, PATH_SET(PATH_NETWORK)).kernels);

    CHECK((kernels <= own_blocks) == (zero_copy && passing != PASS_NONE));
}

/* Where it is zero-copy, the root sends so many copies in each of the two calls. */
static void expect_bcast(form_t form, size_t count, bool zero_copy, int copies)
{
    const scenario_t scenario = scenario_plain(BCAST, form, count, MEMORY_DEVICE);
    const unsigned long long before = paths_network_bytes();

    expect_zero_copy(&scenario, zero_copy);
    CHECK(!zero_copy || passing == PASS_NONE || world_rank() != scenario.root ||
          paths_network_bytes() - before == 2 * count * sizeof(int) * copies);
}

/* Fragments must be on the device, unless the command line says that nothing passes. */
void test_zero_copy(void)
{
    const site_t site = site_of_world();
    const bool lone = site.nodes == world_size();
    const bool all_lead = lone || !site.takes_turns[1];

    CHECK(site.nodes > 1);
    for (form_t form = 0; form < FORMS; form++) {
        for (collective_t collective = BCAST; collective <= REDUCE_SCATTER_BLOCK; collective++) {
            scenario_t scenario = scenario_plain(collective, form, LONG_COUNT + 1, MEMORY_DEVICE);
            scenario.full_blocks = true;
            scenario.root = (int)(form + collective) % world_size();
            expect_zero_copy(&scenario,
                             collective >= ALLTOALL && collective < REDUCE ? all_lead : lone);
        }
        scenario_t scenario = scenario_plain(ALLTOALL, form, LONG_COUNT - 1, MEMORY_DEVICE);
        expect_zero_copy(&scenario, lone);
        expect_bcast(form, 2 * LONG_COUNT, lone, world_size() - 1);
        expect_bcast(form, 20 * LONG_COUNT + 3, lone, 1);
        scenario = scenario_plain(ALLGATHER, form, 3 * LONG_COUNT, MEMORY_DEVICE);
        scenario.in_place = true;
        expect_zero_copy(&scenario, lone);
        for (collective_t collective = REDUCE; collective <= REDUCE_SCATTER_BLOCK; collective++) {
            scenario_t sum = scenario_plain(collective, form, LONG_COUNT, MEMORY_DEVICE);
            sum.in_place = sum.full_blocks = true;
            expect_zero_copy(&sum, lone && collective <= ALLREDUCE);
        }
        scenario_t padded = scenario_plain(ALLREDUCE, form, LONG_COUNT, MEMORY_DEVICE);
        padded.element = element_of(MPI_SHORT_INT);
        padded.op = OP_MINLOC;
        expect_zero_copy(&padded, false);

        /* Swaps need copies. So do all ranks, if one has gaps or another kind of memory. */
        scenario.collective = ALLTOALL;
        expect_zero_copy(&scenario, false);
        scenario.in_place = false;
        scenario.placements[1][SEND].memory = MEMORY_VIRTUAL;
        expect_zero_copy(&scenario, false);
        scenario.placements[1][SEND].memory = MEMORY_DEVICE;
        scenario.granule = 12;
        scenario.placements[1][RECEIVE].shape = SHAPE_SUBARRAY;
        expect_zero_copy(&scenario, false);
    }
}

/* With coll_gpu_ipc_cache=0, and the last rank alone on a node. No mapping or bank is kept. */
void test_zero_copy_holds_nothing(void)
{
    const scenario_t scenario = scenario_plain(ALLTOALL, NONBLOCKING, LONG_COUNT, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    atomic_int *job_mappings = flags_create();

    spy.job_mappings = job_mappings;
    for (int call = 0; call < 3; call++) {
        trial_load(trial);
        trial_start(trial);
        trial_wait(trial);
        CHECK(world_rank() == world_size() - 1 || *job_mappings == 0);
        trial_verify(trial);
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }
    CHECK(world_total(spy.opens) > 0 && spy.most_device_bytes < 16 << 20);
    spy.job_mappings = NULL;
    flags_destroy(job_mappings);
    trial_destroy(trial);
}
