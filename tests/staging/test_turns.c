/* Ranks that share a GPU without MPS ask the driver for nothing that must wait for their turn. */
#include "staging.h"

void test_managed(void)
{
    const bool turns = site_of_world().takes_turns[world_rank()];
    for (int i = 0; i < 2 * FORMS; i++) {
        for (int beside_device = 0; beside_device <= 1; beside_device++) {
            scenario_t scenario = scenario_plain(i % 2 ? BCAST : ALLREDUCE, i / 2,
                                                 MODEL_SHORT_MANAGED / sizeof(int), MEMORY_MANAGED);
            if (beside_device) {
                scenario_set_rank_memory(&scenario, 1, MEMORY_DEVICE);
            }
            work_t work = watch(&scenario, PATH_SET(turns ? PATH_STAGED : PATH_BANKED));
            CHECK(work.managed_copies == 0 || !turns);
            CHECK((world_total(work.kernels) == 0) == turns);

            scenario.count++;
            work = watch(&scenario, PATH_SET(PATH_BANKED));
            CHECK(work.host_copies == 0 && world_total(work.kernels) > 0);
        }
    }
}

/* The CPU reads an irregular type's table where it is. */
void test_managed_table(void)
{
    const bool turns = site_of_world().takes_turns[world_rank()];
    scenario_t scenario = scenario_plain(BCAST, BLOCKING, 120, MEMORY_MANAGED);

    scenario.seed = 1; /* its indexed types are irregular */
    scenario.granule = 12;
    for (int rank = 0; rank < scenario.ranks; rank++) {
        scenario.placements[rank][SEND].shape = SHAPE_INDEXED;
        scenario.placements[rank][RECEIVE].shape = SHAPE_INDEXED;
    }
    spy.last_upload = 0;
    watch(&scenario, PATH_SET(turns ? PATH_STAGED : PATH_BANKED));
    CHECK((spy.last_upload == 0) == turns);
}

/* On five ranks, where an allgather's result outgrows what the CPU copies before its blocks do. */
void test_managed_result(void)
{
    const bool turns = site_of_world().takes_turns[world_rank()];
    scenario_t scenario = scenario_plain(
        ALLGATHER, BLOCKING, MODEL_MANAGED_BUFFER / sizeof(int) / world_size(), MEMORY_MANAGED);

    CHECK(watch(&scenario, PATH_SET(turns ? PATH_STAGED : PATH_BANKED)).managed_copies == 0);
    scenario.count++;
    watch(&scenario, PATH_SET(PATH_BANKED));
}

/* Rank 0's host buffers have the others stage theirs. An odd length takes a second copy. */
void test_uploads(void)
{
    static const struct {
        size_t bytes;
        long two_row_uploads;
    } rows[] = {{2, 1}, {4096, 1}, {4097, 2}, {65535, 2}, {65536, 0}};
    const bool turns = site_of_world().takes_turns[world_rank()];
    for (int i = 0; i < LENGTH(rows) * FORMS; i++) {
        scenario_t scenario =
            scenario_plain(ALLREDUCE, i % FORMS, rows[i / FORMS].bytes, MEMORY_DEVICE);
        scenario.element = element_of(MPI_UINT8_T);
        scenario.op = OP_BXOR;
        scenario_set_rank_memory(&scenario, 0, MEMORY_PAGEABLE);

        const work_t work = watch(&scenario, PATH_SET(world_rank() == 0 ? PATH_HOST : PATH_STAGED));
        const long expected = turns ? rows[i / FORMS].two_row_uploads : 0;
        if (world_rank() > 0) {
            CHECK(work.two_row_uploads == expected && work.plain_uploads == (expected == 0));
            CHECK(work.kernels == 0);
        }
    }
}
