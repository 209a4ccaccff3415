/* Runs the tests of awkward buffers that the command line names. */
#include "buffers.h"

#include "tests/mpi/menu.h"

#include <unistd.h>

static const named_test_t tests[] = {
    {"partly-registered", test_partly_registered},
    {"mixed-type", test_mixed_type},
    {"reregistered", test_reregistered},
    {"reallocated", test_reallocated},
    {"remapped", test_remapped},
    {"kept-apart", test_kept_apart},
    {"kept-in-rotation", test_kept_in_rotation},
    {"kept-in-burst", test_kept_in_burst},
    {"failed-calls", test_failed_calls},
    {"failed-leaves-idle", test_failed_leaves_idle},
    {"failed-behind-work", test_failed_behind_work},
    {"long-receives", test_long_receives},
    {"absent-neighbors", test_absent_neighbors},
    {"byte-arithmetic", test_byte_arithmetic},
    {"byte-arithmetic-beside-host", test_byte_arithmetic_beside_host},
    {"bitwise-bytes", test_bitwise_bytes},
    {"host-bytes", test_host_bytes},
    {NULL, NULL},
};

setting_t setting;

int bin_count(bin_t bin)
{
    return bin == SMALL ? 3 * getpagesize() / (int)sizeof(int) : 90001;
}

path_t device_path(bin_t bin)
{
    if (setting == TWO_NODES) {
        return bin == SMALL ? PATH_STAGED : PATH_NETWORK;
    }
    return PATH_ZERO_COPY;
}

trial_t *trial_draft(const scenario_t *scenario)
{
    scenario_t blocking = *scenario;
    blocking.form = BLOCKING;
    trial_t *trial = trial_create(&blocking, MPI_COMM_WORLD, world_rank());
    trial->scenario.form = scenario->form;
    return trial;
}

void argument_move(argument_t *argument, void *data)
{
    buffer_t *buffer = argument->buffers[0];
    argument->address = (char *)data + ((char *)argument->address - buffer->data);
    buffer->data = data;
}

void trial_settle(trial_t *trial)
{
    if (trial->scenario.form == PERSISTENT) {
        CHECK_MPI(trial_invoke(trial));
    }
}

static const char usage[] =
    "usage: mpirun -n 3 --mca coll gpu buffers [--unknown | --nodes] TEST...\n"
    "--unknown goes with coll_gpu_bcast_algorithm=unknown, --nodes with coll_gpu_topology=0,0,1.\n";

int main(int argc, char **argv)
{
    static const char *const options[] = {"--unknown", "--nodes", NULL};
    setting = argc > 1 ? UNKNOWN_BCAST + menu_index(options, argv[1]) : DEFAULTS;
    char **names = argv + 1 + (setting != DEFAULTS);
    menu_require(tests, names, usage);

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() == RANKS);
    gpu_open(0);
    paths_open();
    menu_run_all(tests, names);
    check_case("shutdown");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
