/* The memory that the protocol takes. */
#include "concurrent.h"

/* It is the job's first test, for the process keeps its channel. */
void test_no_memory(void)
{
    for (int call = 0; call < 3; call++) {
        const scenario_t scenario = pooled_call(ALLREDUCE, SHORT);

        spy.lacking = call < 2 && world_rank() == world_size() - 1 ? DEVICE_MEMORY : NO_RESOURCE;
        run_call(&scenario, MPI_COMM_WORLD, PATH_SET(call < 2 ? PATH_STAGED : PATH_CONCURRENT));
    }
    CHECK(world_total(spy.refusals) > 0);
}

/* All communicators share one channel, which stays within the bound beside the device banks. */
void test_communicators(void)
{
    MPI_Comm comms[40];
    long bytes = 0;
    long opens = 0;

    for (int i = 0; i < LENGTH(comms); i++) {
        const scenario_t scenario = pooled_call(i % 2 ? ALLREDUCE : ALLTOALL, SHORT);

        comms[i] = duplicate_world();
        run_concurrently(&scenario, comms[i]);
        CHECK(i == 0 || (spy.device_bytes == bytes && spy.opens == opens));
        bytes = spy.device_bytes;
        opens = spy.opens;
    }
    for (size_t count = SHORT; count <= 10000 * (size_t)SHORT; count *= 10000) {
        scenario_t scenario = pooled_call(ALLREDUCE, count);

        scenario.form = NONBLOCKING;
        run_call(&scenario, comms[0], PATH_SET(PATH_BANKED));
    }
    CHECK(0 < bytes && bytes < spy.most_device_bytes && spy.most_device_bytes <= 64L << 20);
    for (int i = 0; i < LENGTH(comms); i++) {
        CHECK_MPI(MPI_Comm_free(&comms[i]));
    }
}
