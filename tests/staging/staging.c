/* Runs the tests of staging that the command line names. */
#include "staging.h"

#include "tests/mpi/menu.h"

static const named_test_t tests[] = {
    {"plain-types", test_plain_types},
    {"beside-host", test_beside_host},
    {"derived-types", test_derived_types},
    {"faces", test_faces},
    {"past-the-bank", test_past_the_bank},
    {"kinds-of-memory", test_kinds_of_memory},
    {"self-edges", test_self_edges},
    {"packed-type", test_packed_type},
    {"reductions", test_reductions},
    {"base-inside", test_base_inside},
    {"point-to-point", test_point_to_point},
    {"zero-copy", test_zero_copy},
    {"zero-copy-holds-nothing", test_zero_copy_holds_nothing},
    {"managed", test_managed},
    {"managed-table", test_managed_table},
    {"managed-result", test_managed_result},
    {"uploads", test_uploads},
    {"overlap", test_overlap},
    {"overlap-on-own-gpus", test_overlap_on_own_gpus},
    {"overlap-by-default", test_overlap_by_default},
    {NULL, NULL},
};

passing_t passing;

work_t watch(const scenario_t *scenario, path_set_t allowed)
{
    check_case("%s", scenario_describe(scenario));
    MPI_Comm comm = scenario_communicator(scenario, MPI_COMM_WORLD);
    trial_t *trial = trial_create(scenario, comm, world_rank());

    /* The second call has no set-up in it, and shows that a request can start again. */
    for (int call = 0; call < 2; call++) {
        trial_load(trial);
        spy.kernels = spy.host_copies = spy.managed_copies = 0;
        spy.plain_uploads = spy.two_row_uploads = 0;
        trial_complete(trial, allowed);
    }
    const work_t work = {spy.kernels, spy.host_copies, spy.managed_copies, spy.plain_uploads,
                         spy.two_row_uploads};
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
    return work;
}

static const char usage[] =
    "usage: mpirun -n RANKS --mca coll gpu staging [--pass-plain | --pass-all] TEST...\n"
    "The options say which device memory Open MPI must be given. By default it is none.\n";

int main(int argc, char **argv)
{
    static const char *const options[] = {"--pass-plain", "--pass-all", NULL};
    passing = argc > 1 ? PASS_PLAIN + menu_index(options, argv[1]) : PASS_NONE;
    char **names = argv + 1 + (passing != PASS_NONE);
    menu_require(tests, names, usage);

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() >= 2 && world_size() <= MAX_RANKS);
    gpu_open(0);
    paths_open();
    menu_run_all(tests, names);
    check_case("shutdown");
    paths_close();
    CHECK_MPI(MPI_Finalize());
    CHECK(spy.device_bytes == 0);
    gpu_close();
    return 0;
}
