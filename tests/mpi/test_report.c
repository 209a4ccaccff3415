/* Calls whose rows tests/report.sh looks for in the report. Change the two together. */
#include "directed.h"

static void run_plain(collective_t collective, form_t form, size_t count, memory_t memory)
{
    const scenario_t scenario = scenario_plain(collective, form, count, memory);
    run_on_world(&scenario);
}

static void run_fallbacks(void)
{
    scenario_t scenario = scenario_plain(GATHER, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.placements[1][SEND].memory = MEMORY_PAGEABLE;
    run_on_world(&scenario);

    scenario = scenario_plain(SCAN, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.element = element_of(MPI_UINT64_T);
    scenario.op = OP_USER_ORDERED;
    run_on_world(&scenario);

    scenario = scenario_plain(EXSCAN, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.element = element_of(MPI_LONG_DOUBLE);
    run_on_world(&scenario);

    scenario = scenario_plain(REDUCE_SCATTER_BLOCK, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.topology = INTER;
    scenario.split = 1;
    run_on_world(&scenario);

    scenario = scenario_plain(ALLTOALL, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.topology = CARTESIAN;
    run_on_world(&scenario);
}

void test_calls_for_report(void)
{
    static const collective_t six[] = {BCAST, SCATTER, GATHER, ALLGATHER, ALLTOALL, ALLREDUCE};
    for (int i = 0; i < LENGTH(six); i++) {
        const size_t most_in_small_bin =
            (size_t)(six[i] == ALLTOALL ? 64 : 256) * 1024 / sizeof(int);
        run_plain(six[i], BLOCKING, most_in_small_bin, MEMORY_DEVICE);
        run_plain(six[i], BLOCKING, most_in_small_bin + 1, MEMORY_DEVICE);
    }
    for (int i = 0; i < 10; i++) {
        run_plain(ALLREDUCE, NONBLOCKING, 4, MEMORY_DEVICE);
    }
    run_plain(ALLREDUCE, PERSISTENT, 4, MEMORY_DEVICE);
    run_plain(REDUCE, BLOCKING, SMALL_COUNT, MEMORY_POOL);
    run_plain(BARRIER, BLOCKING, 0, MEMORY_DEVICE);
    run_fallbacks();
}
