/*
 * Each kind of wait gives up the CPU. Rank 0 makes a call, and the others join it only when they
 * have seen it yield many times. So a wait that does not yield is a hang.
 *
 * usage: yield [--blocking]
 */
#include "tests/mpi/check.h"
#include "tests/mpi/flags.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    YIELDS = 50
};

static atomic_int *yields; /* by rank; NULL while they do not count */

/* Open MPI finds this one before the C library's. */
int sched_yield(void)
{
    if (yields != NULL) {
        atomic_fetch_add(&yields[world_rank()], 1);
    }
    return (int)syscall(SYS_sched_yield);
}

static void expect_yields(collective_t collective, form_t form, memory_t memory, path_t path)
{
    const scenario_t scenario = scenario_plain(collective, form, 4, memory);

    check_case("%s", scenario_describe(&scenario));
    trial_run(&scenario, MPI_COMM_WORLD, world_rank());

    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    atomic_int *counters = flags_create();
    const path_counts_t before = paths_read();

    trial_load(trial);
    yields = counters;
    if (world_rank() > 0) {
        flag_await(&counters[0], YIELDS);
    }
    trial_start(trial);
    trial_wait(trial);
    yields = NULL;
    paths_expect(&before, path, 1);
    trial_verify(trial);
    trial_destroy(trial);
    flags_destroy(counters);
}

int main(int argc, char **argv)
{
    const bool only_blocking = argc > 1 && strcmp(argv[1], "--blocking") == 0;

    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    paths_open();
    for (form_t form = 0; form < (only_blocking ? NONBLOCKING : FORMS); form++) {
        expect_yields(ALLREDUCE, form, MEMORY_DEVICE, PATH_ZERO_COPY);
    }
    expect_yields(ALLTOALL, BLOCKING, MEMORY_POOL, PATH_BANKED);
    say("every wait yields");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
