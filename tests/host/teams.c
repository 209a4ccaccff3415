#include "teams.h"

#include "tests/mpi/menu.h"

const char *program;

void run_short(collective_t collective, form_t form, memory_t memory, MPI_Comm comm)
{
    int rank;
    int size;
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &size));
    const scenario_t scenario = scenario_among(size, collective, form, 5, memory);
    CHECK(trial_run(&scenario, comm, rank) ==
          (memory == MEMORY_DEVICE ? PATH_ZERO_COPY : PATH_HOST));
}

static const named_test_t tests[] = {
    {"first-bcast", test_first_bcast},
    {"first-ibcast", test_first_ibcast},
    {"request-free", test_request_free},
    {"host-segments", test_host_segments},
    {"device-segments", test_device_segments},
    {"persistent-segments", test_persistent_segments},
    {"ended-children", test_ended_children},
    {"root-moves-on", test_root_moves_on},
    {"reused-ids", test_reused_ids},
    {"idup", test_idup},
    {NULL, NULL},
};

int main(int argc, char **argv)
{
    MPI_Comm parent;
    (void)argc;
    program = argv[0];
    menu_require(tests, argv + 1, "usage: mpirun -n 3 teams TEST...\n");
    check_init(MPI_THREAD_SINGLE);
    CHECK_MPI(MPI_Comm_get_parent(&parent));
    paths_open();
    gpu_open(0);
    if (parent != MPI_COMM_NULL) {
        run_child(parent);
    } else {
        CHECK(world_size() == RANKS);
        menu_run_all(tests, argv + 1);
    }

    check_case("shutdown");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
