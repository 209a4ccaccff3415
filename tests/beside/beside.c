/* Runs the tests that the command line names. */
#include "beside.h"

#include "tests/mpi/menu.h"

#include <string.h>

static const named_test_t tests[] = {
    {"non-blocking-stream", test_non_blocking_stream},
    {"ordinary-stream", test_ordinary_stream},
    {"per-thread-stream", test_per_thread_stream},
    {"legacy-awaited", test_legacy_awaited},
    {"legacy-ignored", test_legacy_ignored},
    {"full-gpu", test_full_gpu},
    {"idle-banks", test_idle_banks},
    {"bank-for-request", test_bank_for_request},
    {"bank-for-thread", test_bank_for_thread},
    {"channel-for-thread", test_channel_for_thread},
    {"first-call", test_first_call},
    {"new-executors", test_new_executors},
    {"communicators", test_communicators},
    {"requests", test_requests},
    {"small-tables", test_small_tables},
    {"large-tables", test_large_tables},
    {"staged-sizes", test_staged_sizes},
    {"reused-addresses", test_reused_addresses},
    {"large-free", test_large_free},
    {"capture-non-blocking", test_capture_non_blocking},
    {"capture-ordinary", test_capture_ordinary},
    {"capture-per-thread", test_capture_per_thread},
    {NULL, NULL},
};

static const char usage[] =
    "usage: mpirun -n RANKS --mca coll gpu beside [--cuda-first | --threads] TEST...\n"
    "RANKS is 2 to 9. --cuda-first starts CUDA before MPI. --threads lets any thread call.\n";

int main(int argc, char **argv)
{
    const bool cuda_first = argc > 1 && strcmp(argv[1], "--cuda-first") == 0;
    const bool threads = argc > 1 && strcmp(argv[1], "--threads") == 0;
    char **names = argv + 1 + cuda_first + threads;
    menu_require(tests, names, usage);

    if (cuda_first) {
        gpu_open(0);
    }
    check_init(threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED);
    CHECK(world_size() >= 2 && world_size() <= MAX_RANKS);
    if (!cuda_first) {
        gpu_open(0);
    }
    paths_open();
    site_open();
    spinner_open();
    menu_run_all(tests, names);
    check_case("shutdown");
    spinner_close();
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
