/* Calls on one node with a GPU for each rank, whose links have yet to be tested. */
#include "directed.h"
#include "flags.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE 5 /* a probe's, in seconds */

static const collective_t collectives[] = {ALLREDUCE, GATHER, SCATTER, ALLGATHER,
                                           ALLTOALL,  REDUCE, BCAST,   SCAN};

static path_t run_among(MPI_Comm comm, collective_t collective, form_t form, size_t count)
{
    int rank, ranks;
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &ranks));
    scenario_t scenario = scenario_among(ranks, collective, form, count, MEMORY_DEVICE);
    scenario.fallback = FALLBACK_LINKS;
    check_case("%s", scenario_describe(&scenario));
    return trial_run(&scenario, comm, rank);
}

/* The first call is blocking, so none is under way when a mapping is first refused. */
static void expect_paths(int color, path_t if_blocking, path_t otherwise)
{
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, color, 0, &comm));
    for (int i = 0; i < LENGTH(collectives); i++) {
        for (form_t form = 0; form < FORMS; form++) {
            const size_t count = (i + form) % 2 ? SMALL_COUNT : LARGE_COUNT;
            CHECK(run_among(comm, collectives[i], form, count) ==
                  (form == BLOCKING ? if_blocking : otherwise));
        }
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* The worst link of the job is PCIe. */
void test_over_pcie(void)
{
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK(run_among(comm, ALLREDUCE, NONBLOCKING, LARGE_COUNT) == PATH_STAGED);
    CHECK(run_among(comm, ALLREDUCE, NONBLOCKING, LARGE_COUNT) == PATH_BANKED);
    CHECK_MPI(MPI_Comm_free(&comm));
    expect_paths(0, PATH_CONCURRENT, PATH_BANKED);
}

/* Some link of the job cannot be used at all. */
void test_over_host(void)
{
    expect_paths(0, PATH_BANKED, PATH_BANKED);
}

/* Ranks 0 and 1 have NVLink, as do 2 and 3, and so on. */
void test_linked_pairs(void)
{
    expect_paths(world_rank() / 2, PATH_ZERO_COPY, PATH_ZERO_COPY);
}

/* It has taken effect on return. */
static void stop(pid_t process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    CHECK(kill(process, SIGSTOP) == 0);
    for (char state = 0; state != 'T'; usleep(1000)) {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*s %*s %c", &state) == 1);
        fclose(file);
    }
}

/* Each odd rank is stopped during a probe by the rank before it. This must be the first test. */
void test_silent_owner(void)
{
    atomic_int *flags = flags_create();
    const int rank = world_rank() % 2;
    atomic_int *partner = &flags[world_rank() ^ 1];
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() / 2, 0, &comm));
    /* This sets the communicator up, and crosses no link. */
    gpu_switch(0);
    CHECK(run_among(comm, ALLREDUCE, BLOCKING, SMALL_COUNT) == PATH_ZERO_COPY);
    gpu_switch(world_rank());
    trial_load_kernels();

    scenario_t scenario = scenario_among(2, ALLREDUCE, NONBLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    check_case("a silent owner");
    trial_t *trial = trial_create(&scenario, comm, rank);
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    const path_counts_t before = paths_read();
    if (rank == 1) {
        trial_start(trial);
        atomic_store(&flags[world_rank()], getpid());
        flag_await(partner, 1);
    } else {
        flag_await(partner, 1);
        stop(*partner);
        trial_start(trial);
        for (double end = MPI_Wtime() + PATIENCE; MPI_Wtime() < end;) {
            CHECK_MPI(MPI_Test(&trial->request, &(int){0}, MPI_STATUS_IGNORE));
        }
        CHECK(kill(*partner, SIGCONT) == 0);
        atomic_store(&flags[world_rank()], 1);
    }
    trial_wait(trial);
    paths_expect_one(&before, PATH_SET(PATH_STAGED));
    trial_verify(trial);
    trial_destroy(trial);
    CHECK(run_among(comm, ALLREDUCE, BLOCKING, LARGE_COUNT) == PATH_ZERO_COPY);
    CHECK_MPI(MPI_Comm_free(&comm));
    flags_destroy(flags);
}

static void call_at_exit(void)
{
    CHECK(run_among(MPI_COMM_WORLD, ALLREDUCE, BLOCKING, LARGE_COUNT) == PATH_ZERO_COPY);
    paths_close();
    CHECK_MPI(MPI_Finalize());
}

/* The reapers stop before the handler runs, so this must be the only test. */
void test_probe_at_exit(void)
{
    CHECK(atexit(call_at_exit) == 0);
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() / 2, 0, &comm));
    CHECK(run_among(comm, ALLREDUCE, BLOCKING, LARGE_COUNT) == PATH_ZERO_COPY);
    CHECK_MPI(MPI_Comm_free(&comm));
    exit(0);
}
