#include "options.h"

#include "fail.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char mpi_help[] =
    "usage: mpirun -n RANKS coll-gpu-bench [OPTION]...\n"
    "Times MPI collectives on GPU memory, and checks their results.\n\n"
    "  -f, --forms LIST        blocking (default), nonblocking, persistent\n"
    "  -m, --memory LIST       device (default), pool, virtual, managed, pinned, host, arena (in "
    "one\n"
    "                          large allocation), mixed (host at rank 0, device elsewhere)\n"
    "  -y, --layouts LIST      of alltoallw and neighbor_alltoallw: contiguous (default),\n"
    "                          subarray (3-D), strided (8-byte pieces, 32 bytes apart), padded\n"
    "                          (128-byte rows, 132 bytes apart, which coalescing merges), "
    "irregular;\n"
    "                          of alltoallv: uneven, halo; of alltoallw: halo, halo-subarray\n"
    "  -l, --loops LIST        after-barrier (default), back-to-back, after-kernel,\n"
    "                          rotating-buffers, fresh-buffers, job (a kernel, a wait for its\n"
    "                          stream, and the call at changing offsets), late (the time of a\n"
    "                          rank that comes 40 microseconds after the others), stream (as job,\n"
    "                          but in stream order, with no wait), graph (that, captured)\n"
    "      --communicators LIST  world (default), inter (between the halves of the ranks)\n"
    "      --ops LIST          sum (default), user (a sum as a user op)\n"
    "      --types LIST        float (default), double, int32, int8\n"
    "      --points FILE       in place of the lists: a point a line, as `bcast 4k pool job`\n"
    "      --seed N            of the job loop's offsets (default 1)\n"
    "      --nccl LIBRARY      time this NCCL, such as libnccl.so.2, in place of MPI\n"
    "      --first-call        also time the process's first collective on such buffers\n"
    "      --vary LIST         measure again under each value of these parameters of coll/gpu:\n"
    "                          algorithm, copy_strategy, grid_mapping, coalesce\n"
    "      --stream-sync       wait for the benchmark's own kernels by stream, not by device\n"
    "      --arena SIZE        put each device buffer in an allocation of at least this size\n"
    "  -d, --device N          the GPU of every rank (default: a node's GPUs in turn)\n";

static const char limit_help[] =
    "usage: coll-gpu-limit [OPTION]...\n"
    "Times the data movement of MPI collectives as one kernel in one process, from\n"
    "the launch to a flag in pinned memory, and checks the results.\n\n"
    "  -n, --ranks N           how many ranks' buffers to move (default 4)\n"
    "  -d, --device N          the GPU (default 0)\n";

static const char common_help[] =
    "  -c, --collectives LIST  allreduce, bcast, scatter, gather, allgather, alltoall\n"
    "                          (the default six), reduce, reduce_scatter,\n"
    "                          reduce_scatter_block, scan, exscan, reduce_local, gatherv,\n"
    "                          scatterv, allgatherv, alltoallv, alltoallw, barrier; under\n"
    "                          MPI also neighbor_allgather, neighbor_allgatherv,\n"
    "                          neighbor_alltoall, neighbor_alltoallv, neighbor_alltoallw\n"
    "  -s, --sizes LIST        bytes of one block, such as 4096, 4k, 4KiB or 1.5M\n"
    "                          (default 16,4k,64k,1m,16m,256m)\n"
    "  -t, --time TIME         budget of each point, such as 2, 0.5s or 50ms (default 0.1s)\n"
    "      --csv               print CSV in place of a table\n"
    "  -h, --help              print this text\n"
    "      --version           print the version\n\n"
    "A LIST is separated by commas; `all` stands for every name. The exit status is 1\n"
    "after a wrong result or a failed call, and 2 for a bad command line.\n";

static const struct option long_options[] = {
    {"collectives", required_argument, NULL, 'c'},
    {"sizes", required_argument, NULL, 's'},
    {"forms", required_argument, NULL, 'f'},
    {"memory", required_argument, NULL, 'm'},
    {"layouts", required_argument, NULL, 'y'},
    {"loops", required_argument, NULL, 'l'},
    {"communicators", required_argument, NULL, 'I'},
    {"ops", required_argument, NULL, 'O'},
    {"types", required_argument, NULL, 'T'},
    {"points", required_argument, NULL, 'P'},
    {"seed", required_argument, NULL, 'R'},
    {"nccl", required_argument, NULL, 'N'},
    {"time", required_argument, NULL, 't'},
    {"device", required_argument, NULL, 'd'},
    {"ranks", required_argument, NULL, 'n'},
    {"stream-sync", no_argument, NULL, 'S'},
    {"arena", required_argument, NULL, 'A'},
    {"first-call", no_argument, NULL, 'F'},
    {"vary", required_argument, NULL, 'V'},
    {"csv", no_argument, NULL, 'C'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {NULL, 0, NULL, 0},
};

const bench_list_t bench_default_collectives = {
    {BENCH_ALLREDUCE, BENCH_BCAST, BENCH_SCATTER, BENCH_GATHER, BENCH_ALLGATHER, BENCH_ALLTOALL},
    6};

typedef struct vocabulary {
    const char *option;
    const char *const *names; /* NULL for the collectives, whose names are in their own table */
    size_t count;
} vocabulary_t;

static const vocabulary_t axes[BENCH_AXES] = {
    [BENCH_AXIS_FORM] = {"--forms", bench_form_names, BENCH_FORMS},
    [BENCH_AXIS_LAYOUT] = {"--layouts", bench_layout_names, BENCH_LAYOUTS},
    [BENCH_AXIS_TYPE] = {"--types", bench_type_names, BENCH_TYPES},
    [BENCH_AXIS_OP] = {"--ops", bench_op_names, BENCH_OPS},
    [BENCH_AXIS_COMMUNICATOR] = {"--communicators", bench_communicator_names, BENCH_COMMUNICATORS},
    [BENCH_AXIS_COLLECTIVE] = {"--collectives", NULL, BENCH_COLLECTIVES},
    [BENCH_AXIS_LOOP] = {"--loops", bench_loop_names, BENCH_LOOPS},
    [BENCH_AXIS_MEMORY] = {"--memory", bench_memory_names, BENCH_MEMORIES},
};
/* getopt_long's result for each axis. */
static const char axis_letters[BENCH_AXES + 1] = "fyTOIclm";

static const vocabulary_t choices = {"--vary", bench_choice_names, BENCH_CHOICES};

typedef struct unit {
    const char *suffix;
    double factor;
} unit_t;

/* A number and one of the units, which end with a NULL suffix. Negative if it is no such thing. */
static double parse_quantity(const char *text, const unit_t *units)
{
    char *suffix;
    double number = strtod(text, &suffix);
    if (suffix == text) {
        return -1;
    }
    suffix += strspn(suffix, " ");
    for (; units->suffix; units++) {
        if (strcasecmp(suffix, units->suffix) == 0) {
            return number * units->factor;
        }
    }
    return -1;
}

double bench_parse_bytes(const char *text)
{
    static const unit_t units[] = {
        {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10},  {"kib", 0x1p10},
        {"m", 0x1p20},   {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},   {"gb", 0x1p30},
        {"gib", 0x1p30}, {"t", 0x1p40},  {"tb", 0x1p40},  {"tib", 0x1p40}, {NULL, 0},
    };
    return parse_quantity(text, units);
}

size_t bench_parse_size(const char *option, const char *text)
{
    double bytes = bench_parse_bytes(text);
    if (!(bytes >= 1 && bytes < 0x1p62) || (double)(size_t)bytes != bytes) {
        bench_fail(BENCH_EXIT_USAGE, "%s: \"%s\" is not a size such as 16, 4k or 1MiB", option,
                   text);
    }
    return (size_t)bytes;
}

static size_t parse_arena(const char *text)
{
    double bytes = bench_parse_bytes(text);
    if (!(bytes >= 1 && bytes < 0x1p62)) {
        bench_fail(BENCH_EXIT_USAGE, "--arena: \"%s\" is not a size such as 16g or 16GiB", text);
    }
    return (size_t)bytes;
}

double bench_parse_time(const char *text)
{
    static const unit_t units[] = {{"", 1},   {"s", 1},    {"ms", 1e-3}, {"us", 1e-6},
                                   {"m", 60}, {"min", 60}, {NULL, 0}};
    double seconds = parse_quantity(text, units);
    if (!(seconds > 0 && seconds < INT_MAX)) {
        bench_fail(BENCH_EXIT_USAGE, "--time: \"%s\" is not a time such as 2, 0.5s or 50ms", text);
    }
    return seconds;
}

int bench_parse_integer(const char *option, const char *text, int least)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > INT_MAX) {
        bench_fail(BENCH_EXIT_USAGE, "%s: \"%s\" is not a whole number from %d up", option, text,
                   least);
    }
    return (int)value;
}

static void append(const char *option, size_t value, bench_list_t *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i] == value) {
            return;
        }
    }
    if (list->count == BENCH_MAX_LIST) {
        bench_fail(BENCH_EXIT_USAGE, "%s: more than %d values", option, BENCH_MAX_LIST);
    }
    list->values[list->count++] = value;
}

/* Cuts the next item, less its blanks, off a list. NULL at the end. */
static char *next_item(char **list)
{
    char *item = strsep(list, ",");
    if (!item) {
        return NULL;
    }
    item += strspn(item, " ");
    for (size_t length = strlen(item); length && item[length - 1] == ' '; length--) {
        item[length - 1] = '\0';
    }
    return item;
}

/* Letter case does not matter, nor does - against _. */
static bool same_name(const char *typed, const char *name)
{
    for (; *typed && *name; typed++, name++) {
        if (tolower((unsigned char)*typed) != *name &&
            !(strchr("-_", *typed) && strchr("-_", *name))) {
            return false;
        }
    }
    return *typed == *name;
}

static const char *name_in(const vocabulary_t *vocabulary, size_t value)
{
    return vocabulary->names ? vocabulary->names[value] : bench_shapes[value].name;
}

static bool find_name(const vocabulary_t *vocabulary, const char *word, size_t *value)
{
    const char *bare = strncasecmp(word, "MPI_", 4) == 0 ? word + 4 : word;
    for (size_t i = 0; i < vocabulary->count; i++) {
        if (same_name(bare, name_in(vocabulary, i))) {
            *value = i;
            return true;
        }
    }
    return false;
}

bool bench_find_name(bench_axis_t axis, const char *word, size_t *value)
{
    return find_name(&axes[axis], word, value);
}

static void parse_names(const vocabulary_t *vocabulary, char *text, bench_list_t *list)
{
    for (const char *item; (item = next_item(&text));) {
        size_t value;
        if (find_name(vocabulary, item, &value)) {
            append(vocabulary->option, value, list);
        } else if (same_name(item, "all")) {
            for (size_t i = 0; i < vocabulary->count; i++) {
                append(vocabulary->option, i, list);
            }
        } else {
            char known[512] = "";
            for (size_t i = 0, used = 0; i < vocabulary->count; i++) {
                used += (size_t)snprintf(known + used, sizeof known - used, "%s, ",
                                         name_in(vocabulary, i));
            }
            bench_fail(BENCH_EXIT_USAGE, "%s: \"%s\" is not one of %sall", vocabulary->option, item,
                       known);
        }
    }
}

void bench_parse_sizes(char *text, bench_list_t *list)
{
    for (const char *item; (item = next_item(&text));) {
        append("--sizes", bench_parse_size("--sizes", item), list);
    }
}

void bench_parse_collectives(char *text, bench_list_t *list)
{
    parse_names(&axes[BENCH_AXIS_COLLECTIVE], text, list);
}

void bench_drop_neighborhoods(bench_list_t *collectives)
{
    size_t kept = 0;
    for (size_t i = 0; i < collectives->count; i++) {
        if (!bench_shapes[collectives->values[i]].neighborhood) {
            collectives->values[kept++] = collectives->values[i];
        }
    }
    if (kept == 0) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--collectives: only coll-gpu-bench has the neighborhood collectives");
    }
    collectives->count = kept;
}

int bench_rank_on_node(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    text = text ? text : getenv("SLURM_LOCALID");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

void bench_end_on_option(int letter)
{
    if (letter != 'v') { /* getopt has named the cause */
        bench_fail(BENCH_EXIT_USAGE, "see --help");
    }
    printf("%s (%s) %s\n", bench_program, PACKAGE_NAME, PACKAGE_VERSION);
    exit(0);
}

void bench_refuse_operands(int argc, char **argv)
{
    if (optind < argc) {
        bench_fail(BENCH_EXIT_USAGE, "\"%s\" is not an option; see --help", argv[optind]);
    }
}

static void parse_option(int letter, char *text, bench_options_t *options)
{
    const char *axis = strchr(axis_letters, letter);
    if (axis) {
        parse_names(&axes[axis - axis_letters], text, &options->names[axis - axis_letters]);
        return;
    }
    switch (letter) {
    case 's':
        bench_parse_sizes(text, &options->sizes);
        break;
    case 'P':
        options->points = text;
        break;
    case 'R':
        options->seed = bench_parse_integer("--seed", text, 0);
        break;
    case 'N':
        options->nccl = text;
        break;
    case 't':
        options->budget = bench_parse_time(text);
        break;
    case 'd':
        options->device = bench_parse_integer("--device", text, 0);
        break;
    case 'n':
        options->ranks = bench_parse_integer("--ranks", text, 1);
        break;
    case 'S':
        options->stream_sync = true;
        break;
    case 'A':
        options->arena_bytes = parse_arena(text);
        break;
    case 'F':
        options->first_call = true;
        break;
    case 'V':
        parse_names(&choices, text, &options->varied);
        break;
    case 'C':
        options->csv = true;
        break;
    default:
        bench_end_on_option(letter);
    }
}

static void set_default(bench_list_t *list, bench_list_t values)
{
    if (list->count == 0) {
        *list = values;
    }
}

void bench_options_parse(bench_tool_t tool, int argc, char **argv, bench_options_t *options)
{
    *options = (bench_options_t){.budget = 0.1, .device = -1, .ranks = 4, .seed = 1};
    bool has_list = false;
    for (int letter;
         (letter = getopt_long(argc, argv, "c:s:f:m:y:l:t:d:n:h", long_options, NULL)) != -1;) {
        if (letter == 'h') {
            printf("%s%s", tool == BENCH_TOOL_MPI ? mpi_help : limit_help, common_help);
            exit(0);
        }
        if (tool == BENCH_TOOL_MPI && letter == 'n') {
            bench_fail(BENCH_EXIT_USAGE, "--ranks: give the number of ranks to mpirun");
        }
        if (tool == BENCH_TOOL_LIMIT && strchr("fmylIOTPRNSAFV", letter)) {
            bench_fail(BENCH_EXIT_USAGE, "the limit has no such option; see --help");
        }
        has_list |= letter == 's' || strchr(axis_letters, letter);
        parse_option(letter, optarg, options);
    }
    bench_refuse_operands(argc, argv);
    if (options->points && has_list) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--points takes the place of --collectives, --sizes and the other lists");
    }
    if (options->nccl && options->varied.count > 0) {
        bench_fail(BENCH_EXIT_USAGE, "--vary: NCCL has none of coll/gpu's parameters");
    }

    set_default(&options->names[BENCH_AXIS_COLLECTIVE], bench_default_collectives);
    set_default(&options->sizes,
                (bench_list_t){{16, 4 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20}, 6});
    for (bench_axis_t axis = 0; axis < BENCH_AXES; axis++) {
        set_default(&options->names[axis], (bench_list_t){{0}, 1}); /* its first name */
    }
    if (tool == BENCH_TOOL_LIMIT) {
        bench_drop_neighborhoods(&options->names[BENCH_AXIS_COLLECTIVE]);
    }
}
