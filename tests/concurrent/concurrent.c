/* Runs the tests of the concurrent protocol that the command line names. */
#include "concurrent.h"

#include "tests/mpi/menu.h"

#include <string.h>

static const named_test_t tests[] = {
    {"windows", test_windows},
    {"rounds", test_rounds},
    {"empty-ranks", test_empty_ranks},
    {"types", test_types},
    {"mismatches", test_mismatches},
    {"no-memory", test_no_memory},
    {"communicators", test_communicators},
    {"busy-stream", test_busy_stream},
    {"time-slices", test_time_slices},
    {"timeout", test_timeout},
    {NULL, NULL},
};

scenario_t pooled_call(collective_t collective, size_t count)
{
    static int serial;
    scenario_t scenario = scenario_plain(collective, BLOCKING, count, MEMORY_POOL);

    scenario.seed += serial++;
    return scenario;
}

path_t run_call(const scenario_t *scenario, MPI_Comm comm, path_set_t allowed)
{
    check_case("%s", scenario_describe(scenario));
    trial_t *trial = trial_create(scenario, comm, world_rank());

    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    spy.kernels = 0;
    const path_t path = trial_complete(trial, allowed);
    trial_destroy(trial);
    return path;
}

void run_concurrently(const scenario_t *scenario, MPI_Comm comm)
{
    run_call(scenario, comm, PATH_SET(PATH_CONCURRENT));
}

static const char usage[] = "usage: mpirun -n RANKS --mca coll gpu concurrent [--threads] TEST...\n"
                            "RANKS is 3 to 9. Most tests need coll_gpu_protocol=concurrent.\n";

int main(int argc, char **argv)
{
    const bool threads = argc > 1 && strcmp(argv[1], "--threads") == 0;
    char **names = argv + (argc > 0) + threads;
    menu_require(tests, names, usage);

    check_init(threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    CHECK(world_size() >= 3 && world_size() <= MAX_RANKS);
    gpu_open(0);
    paths_open();
    menu_run_all(tests, names);
    check_case("shutdown");
    paths_close();
    CHECK_MPI(MPI_Finalize());
    CHECK(spy.device_bytes == 0 && spy.mappings == 0);
    gpu_close();
    return 0;
}
