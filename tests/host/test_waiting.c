/*
 * The first host call on a communicator waits for no more than the stock component's does. The last
 * rank stays outside MPI until rank 0 is through, so a call that waits for it hangs.
 */
#include "teams.h"

static void run_ahead(collective_t collective, form_t form)
{
    const scenario_t scenario = scenario_plain(collective, form, 1, MEMORY_PAGEABLE);
    atomic_int *through = flags_create();
    MPI_Comm comm = duplicate_world();

    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD)); /* nobody needs the last rank to end the dup */
    if (world_rank() == LAST) {
        flag_await(&through[0], 1);
    }
    if (form == PERSISTENT) {
        trial_destroy(trial_create(&scenario, comm, world_rank()));
    } else {
        CHECK(trial_run(&scenario, comm, world_rank()) == PATH_HOST);
    }
    atomic_store(&through[world_rank()], 1);

    run_short(ALLREDUCE, form, MEMORY_DEVICE, comm); /* the ranks are still in step */
    CHECK_MPI(MPI_Comm_free(&comm));
    flags_destroy(through);
}

void test_first_bcast(void)
{
    run_ahead(BCAST, BLOCKING);
}

void test_first_ibcast(void)
{
    run_ahead(BCAST, NONBLOCKING);
}

void test_request_free(void)
{
    run_ahead(ALLREDUCE, PERSISTENT);
}
