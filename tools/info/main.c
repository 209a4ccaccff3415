/* coll-gpu-info: says whether coll/gpu works here, and what to do if it does not. */
#include "../bench/fail.h"
#include "../bench/options.h"
#include "links.h"
#include "node.h"
#include "notes.h"
#include "preflight.h"
#include "ranks.h"
#include "self_test.h"

#include <getopt.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char bench_program[] = "coll-gpu-info";

static const char help[] =
    "usage: [mpirun -n RANKS | srun] coll-gpu-info [OPTION]...\n"
    "Checks Open MPI, coll/gpu, the driver and the GPUs, runs a short self-test, and gives\n"
    "each problem with its remedy. Start it as you start your program.\n\n"
    "  -d, --device N          the GPU of every rank (default: a node's GPUs in turn)\n"
    "  -h, --help              print this text\n"
    "      --version           print the version\n\n"
    "The exit status is 1 if there is a problem, and 2 for a bad command line.\n";

/* Returns the --device, or -1. */
static int parse_options(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"device", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {NULL, 0, NULL, 0},
    };
    int device = -1;

    for (int letter; (letter = getopt_long(argc, argv, "d:h", long_options, NULL)) != -1;) {
        switch (letter) {
        case 'd':
            device = bench_parse_integer("--device", optarg, 0);
            break;
        case 'h':
            fputs(help, stdout);
            exit(0);
        default:
            bench_end_on_option(letter);
        }
    }
    bench_refuse_operands(argc, argv);
    return device;
}

static void note_library(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    MPI_Get_library_version(version, &length);
    info_note(INFO_MPI, "%.*s", (int)strcspn(version, ",\n"), version);
}

/* Before MPI_Init, which may add mpirun's variables to a lone process. */
static bool is_one_of_several_tasks(void)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");

    return tasks && strtol(tasks, NULL, 10) > 1 && !getenv("OMPI_COMM_WORLD_SIZE");
}

int main(int argc, char **argv)
{
    int device = parse_options(argc, argv);
    bool several_tasks = is_one_of_several_tasks();
    const char *selection = info_preflight();
    info_component_t component;
    info_gpu_t gpu;

    info_gpu_open(device, &gpu);
    MPI_Init(&argc, &argv);
    info_ranks_open();
    note_library();
    if (several_tasks && info_ranks == 1) {
        info_note(INFO_PROBLEM, "Each of srun's tasks is a job of one rank. Give srun --mpi=pmix.");
    }

    info_gpu_allocate(info_self_test_bytes(), &gpu);
    int nodes = info_check_node(&gpu);
    info_check_links(&gpu);
    bool safe = info_check_component(selection, nodes > 1, &component);
    if (safe && info_count(gpu.buffer != 0) == info_ranks) {
        info_self_test(&component, &gpu);
    } else {
        info_note(INFO_SELF_TEST, "not run");
    }

    int problems = info_print_notes();
    MPI_Finalize();
    info_gpu_close(&gpu);
    return problems > 0 ? BENCH_EXIT_FAILED : 0;
}
