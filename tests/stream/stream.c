/* Runs the tests of stream-ordered communicators that the command line names. */
#include "stream.h"

#include "tests/mpi/menu.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GRAPH_END_SECONDS 0.1

static const named_test_t tests[] = {
    {"property", test_property},
    {"spellings", test_spellings},
    {"derived-communicators", test_derived_communicators},
    {"unordered-calls", test_unordered_calls},
    {"sums", test_sums},
    {"partly-in-place", test_partly_in_place},
    {"two-streams", test_two_streams},
    {"bins-that-differ", test_bins_that_differ},
    {"many-ranks", test_many_ranks},
    {"mpix", test_mpix},
    {"freed-while-queued", test_freed_while_queued},
    {"remaining-graph", test_remaining_graph},
    {"memory-of-graph", test_memory_of_graph},
    {"room-after-graphs", test_room_after_graphs},
    {"room-while-queued", test_room_while_queued},
    {"freed-while-awaited", test_freed_while_awaited},
    {"uncached-channels", test_uncached_channels},
    {"no-leaks", test_no_leaks},
    {"bad-handles", test_bad_handles},
    {"key-on-some-ranks", test_key_on_some_ranks},
    {"refused-capture", test_refused_capture},
    {"refused-calls", test_refused_calls},
    {"mismatches", test_mismatches},
    {"timeout", test_timeout},
    {"death", test_death},
    {"soak", test_soak},
    {NULL, NULL},
};

static const char usage[] =
    "usage: mpirun -n RANKS --mca coll gpu stream [OPTION]... TEST...\n"
    "  --synchronous  expect that mode, and not enqueued\n"
    "  --no-ipc       expect the paths of GPUs that cannot map each other's memory\n"
    "  --spread       deal the ranks out over all devices\n"
    "  --seed N       of the property test and the soak (default: 1)\n"
    "  --first N      the number of the property test's first case (default: 0)\n"
    "  --cases N      how many it runs (default: 100)\n"
    "  --replays N    how many graphs the soak launches (default: 300)\n";

extern const unsigned long long stream_kernels_image[];

options_t options = {.enqueued = true, .seed = 1, .cases = 100, .replays = 300};
CUfunction swap_kernel;
CUfunction soak_kernel;

static bool is_to_enqueue(MPI_Comm comm)
{
    int inter;
    int size;
    CHECK_MPI(MPI_Comm_test_inter(comm, &inter));
    CHECK_MPI(MPI_Comm_size(comm, &size));
    return !inter && (options.enqueued || size == 1);
}

bool comm_enqueues(MPI_Comm comm)
{
    const bool enqueues = is_to_enqueue(comm);
    if (strcmp(comm_mode(comm), enqueues ? "enqueued" : "synchronous") != 0) {
        FAIL("the mode is \"%s\"", comm_mode(comm));
    }
    return enqueues;
}

/* The component waits only so long to hear of a destroyed graph, which may hold all the room. */
static bool has_tired_of_graphs(MPI_Comm comm, MPI_Comm parent, double began)
{
    int tired = MPI_Wtime() - began >= GRAPH_END_SECONDS;

    if (strcmp(comm_mode(comm), "synchronous") != 0 || !is_to_enqueue(comm)) {
        return false;
    }
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &tired, 1, MPI_INT, MPI_LOR, parent));
    return tired;
}

MPI_Comm comm_on(MPI_Comm parent, CUstream stream)
{
    char value[32];
    snprintf(value, sizeof value, "0x%" PRIxPTR, (uintptr_t)stream);
    const double began = MPI_Wtime();
    MPI_Comm comm = comm_with_key(parent, value);
    if (has_tired_of_graphs(comm, parent, began)) {
        CHECK_MPI(MPI_Comm_free(&comm));
        sleep(1);
        comm = comm_with_key(parent, value);
    }
    comm_enqueues(comm);
    return comm;
}

void capture_begin(CUstream stream)
{
    CHECK_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraphExec capture_end(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CHECK_CUDA(cuStreamEndCapture(stream, &graph));
    CHECK_CUDA(cuGraphInstantiate(&executable, graph, 0));
    CHECK_CUDA(cuGraphDestroy(graph));
    return executable;
}

/* Returns whether the ranks are to be spread. */
static bool parse_options(int argc, char **argv)
{
    uint64_t *const numbers[] = {&options.seed, &options.first, &options.cases, &options.replays};
    int synchronous = 0;
    int spread = 0;
    const struct option known[] = {
        {"seed", required_argument, NULL, 'n'},        {"first", required_argument, NULL, 'n'},
        {"cases", required_argument, NULL, 'n'},       {"replays", required_argument, NULL, 'n'},
        {"synchronous", no_argument, &synchronous, 1}, {"no-ipc", no_argument, &options.no_ipc, 1},
        {"spread", no_argument, &spread, 1},           {0}};
    for (int letter, index; (letter = getopt_long(argc, argv, "", known, &index)) != -1;) {
        char *end = NULL;
        if (letter == 'n') {
            *numbers[index] = strtoull(optarg, &end, 10);
        }
        if (letter == '?' || (end && (*end || end == optarg))) {
            fputs(usage, stderr);
            exit(2);
        }
    }
    options.enqueued = !synchronous;
    return spread;
}

int main(int argc, char **argv)
{
    const bool spread = parse_options(argc, argv);
    char **names = argv + optind;
    CUmodule module;
    menu_require(tests, names, usage);

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() >= 2 && (world_size() <= MAX_RANKS || strcmp(names[0], "many-ranks") == 0));
    gpu_open(spread ? world_rank() : 0);
    paths_open();
    site_open();
    spinner_open();
    CHECK_CUDA(cuModuleLoadData(&module, stream_kernels_image));
    CHECK_CUDA(cuModuleGetFunction(&swap_kernel, module, "swap_bytes"));
    CHECK_CUDA(cuModuleGetFunction(&soak_kernel, module, "soak_turn"));
    CHECK_CUDA(cuFuncLoad(swap_kernel));
    CHECK_CUDA(cuFuncLoad(soak_kernel));

    menu_run_all(tests, names);

    check_case("shutdown");
    CHECK_CUDA(cuModuleUnload(module));
    spinner_close();
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
