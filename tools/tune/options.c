#include "options.h"

#include "../bench/fail.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "usage: mpirun -n RANKS --mca coll gpu coll-gpu-tune [OPTION]...\n"
    "Tries coll/gpu's algorithms, size bins and kernel policies on these ranks and GPUs, and\n"
    "writes the quickest as an MCA parameter file. Load that with mpirun --tune FILE.\n\n"
    "  -o, --output FILE       default coll-gpu.conf\n"
    "      --force             replace FILE if it exists\n"
    "  -t, --time TIME         of the whole sweep, such as 20 or 300s (default 60s)\n"
    "  -c, --collectives LIST  as for coll-gpu-bench (default allreduce, bcast, scatter,\n"
    "                          gather, allgather, alltoall)\n"
    "  -s, --sizes LIST        bytes of one block (default 16,4k,64k,256k,1m,4m,32m);\n"
    "                          coalescing needs one that merges, such as 256 or 4k\n"
    "  -d, --device N          the GPU of every rank (default: a node's GPUs in turn)\n"
    "  -h, --help              print this text\n"
    "      --version           print the version\n\n"
    "The exit status is 1 after a wrong result or a failure, and 2 for a bad command line.\n";

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, 'F'},
    {"time", required_argument, NULL, 't'},
    {"collectives", required_argument, NULL, 'c'},
    {"sizes", required_argument, NULL, 's'},
    {"device", required_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {NULL, 0, NULL, 0},
};

static void parse_option(int letter, char *text, tune_options_t *options)
{
    switch (letter) {
    case 'o':
        options->output = text;
        break;
    case 'F':
        options->force = true;
        break;
    case 't':
        options->seconds = bench_parse_time(text);
        break;
    case 'c':
        bench_parse_collectives(text, &options->collectives);
        break;
    case 's':
        bench_parse_sizes(text, &options->sizes);
        break;
    case 'd':
        options->device = bench_parse_integer("--device", text, 0);
        break;
    case 'h':
        fputs(help, stdout);
        exit(0);
    default:
        bench_end_on_option(letter);
    }
}

static int compare_sizes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

/* A barrier moves no data, and reduce_local has no communicator to make under a setting. */
static void drop_untunable(bench_list_t *collectives)
{
    size_t kept = 0;
    for (size_t i = 0; i < collectives->count; i++) {
        size_t collective = collectives->values[i];
        if (collective != BENCH_BARRIER && collective != BENCH_REDUCE_LOCAL) {
            collectives->values[kept++] = collective;
        }
    }
    if (kept == 0) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--collectives: barrier and reduce_local have nothing to tune");
    }
    collectives->count = kept;
}

void tune_options_parse(int argc, char **argv, tune_options_t *options)
{
    *options = (tune_options_t){.seconds = 60, .device = -1, .output = "coll-gpu.conf"};
    for (int letter; (letter = getopt_long(argc, argv, "o:t:c:s:d:h", long_options, NULL)) != -1;) {
        parse_option(letter, optarg, options);
    }
    bench_refuse_operands(argc, argv);

    if (options->collectives.count == 0) {
        options->collectives = bench_default_collectives;
    }
    if (options->sizes.count == 0) {
        options->sizes =
            (bench_list_t){{16, 4 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 32 << 20}, 7};
    }
    for (size_t i = 0; i < options->sizes.count; i++) {
        bench_size_validate(options->sizes.values[i], BENCH_FLOAT, BENCH_CONTIGUOUS);
    }
    bench_drop_neighborhoods(&options->collectives);
    drop_untunable(&options->collectives);
    qsort(options->sizes.values, options->sizes.count, sizeof(size_t), compare_sizes);
}
