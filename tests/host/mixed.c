/*
 * Jobs in which the component serves only some ranks. The others use pageable memory, and ask
 * nothing of the component or of CUDA.
 */
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/menu.h"
#include "tests/mpi/trial.h"

#include <string.h>

enum {
    SHORT = 5,
    LONG = 66000 /* ints; above every small bin */
};

static const char *program;
static const char *roles;

static bool is_served(int rank)
{
    return roles[rank] == 'g';
}

/* The communicator has the world's ranks, of which rank `first` comes first. */
static void run_call(scenario_t scenario, MPI_Comm comm, int first)
{
    int rank;
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    for (int other = 0; other < world_size(); other++) {
        if (!is_served((other + first) % world_size())) {
            scenario_set_rank_memory(&scenario, other, MEMORY_PAGEABLE);
        }
    }
    check_case("%s", scenario_describe(&scenario));
    if (!is_served(world_rank())) {
        trial_run_stock(&scenario, comm, rank);
        return;
    }
    scenario.fallback = FALLBACK_UNKNOWN;
    const path_set_t fast = PATH_SET(PATH_ZERO_COPY) | UNMAPPED_PATHS;
    const path_set_t allowed =
        (model_paths(&scenario, rank) & ~fast) | (scenario.count == 0 ? PATH_SET(PATH_HOST) : 0);

    trial_t *trial = trial_create(&scenario, comm, rank);
    for (int starts = scenario.form == PERSISTENT ? 2 : 1; starts > 0; starts--) {
        trial_load(trial);
        trial_complete(trial, allowed);
    }
    trial_destroy(trial);
}

static void run_forms(collective_t collective, size_t count, MPI_Comm comm, int first)
{
    static int calls;
    for (form_t form = BLOCKING; form < FORMS; form++) {
        for (int on_device = 0; on_device <= 1; on_device++) {
            scenario_t scenario = scenario_plain(collective, form, count,
                                                 on_device ? MEMORY_DEVICE : MEMORY_PAGEABLE);
            scenario.root = calls++ % 5 % world_size();
            run_call(scenario, comm, first);
        }
    }
}

/* An empty call that only some ranks hand to the stock component would upset the one after it. */
static void test_short_calls(void)
{
    for (collective_t collective = 0; collective < REDUCE_LOCAL; collective++) {
        run_forms(collective, 0, MPI_COMM_WORLD, 0);
        run_forms(collective, SHORT, MPI_COMM_WORLD, 0);
    }
}

static void test_long_calls(void)
{
    const collective_t some[] = {BCAST, ALLREDUCE, GATHERV};
    for (int i = 0; i < LENGTH(some); i++) {
        run_forms(some[i], LONG, MPI_COMM_WORLD, 0);
    }
}

/* For coll_gpu_reproducible, whose own order of summing needs the component on all ranks. */
static void test_real_sums(void)
{
    for (form_t form = BLOCKING; form < FORMS; form++) {
        scenario_t scenario = scenario_plain(ALLREDUCE, form, SHORT, MEMORY_DEVICE);
        scenario.element = element_of(MPI_DOUBLE);
        run_call(scenario, MPI_COMM_WORLD, 0);
    }
}

/* Each rank comes first in turn, and each kind of call is some communicator's first. */
static void test_new_communicators(void)
{
    for (int first = 0; first < world_size(); first++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            const int key = (world_rank() + world_size() - first) % world_size();
            MPI_Comm comms[2];
            CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, 0, key, &comms[0]));
            CHECK_MPI(MPI_Comm_dup(comms[0], &comms[1]));
            run_call(scenario_plain(ALLTOALLV, form, SHORT, MEMORY_DEVICE), comms[0], first);
            run_call(scenario_plain(BCAST, form, 0, MEMORY_DEVICE), comms[1], first);
            run_call(scenario_plain(ALLREDUCE, form, SHORT, MEMORY_DEVICE), comms[1], first);
            CHECK_MPI(MPI_Comm_free(&comms[0]));
            CHECK_MPI(MPI_Comm_free(&comms[1]));
        }
    }
}

/* On one node. Their own communicator owes nothing to the other ranks. */
static void test_served_ranks_alone(void)
{
    MPI_Comm comm;
    int rank;
    int size;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, is_served(world_rank()), 0, &comm));
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &size));
    for (form_t form = BLOCKING; is_served(world_rank()) && form < FORMS; form++) {
        const scenario_t scenario = scenario_among(size, ALLREDUCE, form, SHORT, MEMORY_DEVICE);
        CHECK(trial_run(&scenario, comm, rank) == PATH_ZERO_COPY);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

static void meet_other_job(MPI_Comm inter, bool is_child)
{
    MPI_Comm both;
    int rank;
    int size;
    CHECK_MPI(MPI_Intercomm_merge(inter, is_child, &both));
    CHECK_MPI(MPI_Comm_rank(both, &rank));
    CHECK_MPI(MPI_Comm_size(both, &size));
    for (form_t form = BLOCKING; form < FORMS; form++) {
        for (int on_device = 0; on_device <= 1; on_device++) {
            scenario_t scenario = scenario_among(size, ALLREDUCE, form, SHORT,
                                                 on_device ? MEMORY_DEVICE : MEMORY_PAGEABLE);
            scenario_set_rank_memory(&scenario, size - 1, MEMORY_PAGEABLE);
            if (is_child) {
                trial_run_stock(&scenario, both, rank);
            } else {
                CHECK(trial_run(&scenario, both, rank) == (on_device ? PATH_STAGED : PATH_HOST));
            }
        }
    }
    CHECK_MPI(MPI_Comm_free(&both));
    CHECK_MPI(MPI_Comm_disconnect(&inter));
}

/* All ranks of the parent are served, and its one child is not. */
static void test_spawn(void)
{
    char *arguments[] = {"OMPI_MCA_coll=^gpu", (char *)program, "-", "spawn", NULL};
    MPI_Comm inter;
    CHECK_MPI(MPI_Comm_get_parent(&inter));
    const bool is_child = inter != MPI_COMM_NULL;
    if (!is_child) {
        CHECK_MPI(MPI_Comm_spawn("env", arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                                 MPI_ERRCODES_IGNORE));
    }
    meet_other_job(inter, is_child);
}

static const named_test_t tests[] = {
    {"short-calls", test_short_calls},
    {"long-calls", test_long_calls},
    {"real-sums", test_real_sums},
    {"new-communicators", test_new_communicators},
    {"served-ranks-alone", test_served_ranks_alone},
    {"spawn", test_spawn},
    {NULL, NULL},
};

int main(int argc, char **argv)
{
    char **names = argv + (argc > 1 ? 2 : 1);
    menu_require(tests, names,
                 "usage: mixed ROLES TEST...\n"
                 "ROLES has a letter for each rank: g if the component serves it, or else -.\n");
    program = argv[0];
    roles = argv[1];

    check_init(MPI_THREAD_SINGLE);
    CHECK((int)strlen(roles) == world_size());
    if (is_served(world_rank())) {
        paths_open();
        gpu_open(0);
    }
    menu_run_all(tests, names);

    check_case("shutdown");
    if (is_served(world_rank())) {
        paths_close();
        gpu_close();
    }
    return MPI_Finalize();
}
