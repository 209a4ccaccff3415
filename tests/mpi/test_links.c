/* Calls on one node whose GPUs, one for each rank, are not all joined by NVLink. */
#include "directed.h"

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
