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
    "Times MPI collectives on floats in GPU memory, and checks their results.\n\n"
    "  -f, --forms LIST        blocking (default), nonblocking, persistent\n"
    "  -m, --memory LIST       device (default), pool, virtual, managed, pinned, host\n"
    "  -y, --layouts LIST      of alltoallw: contiguous (default), subarray (3-D),\n"
    "                          strided (8-byte pieces, 32 bytes apart), padded (128-byte rows,\n"
    "                          132 bytes apart, which coalescing merges); of alltoallv: uneven\n"
    "  -l, --loops LIST        after-barrier (default), back-to-back, after-kernel,\n"
    "                          rotating-buffers, fresh-buffers\n"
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
    "                          scatterv, allgatherv, alltoallv, alltoallw, barrier\n"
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

static size_t parse_size(const char *text)
{
    double bytes = bench_parse_bytes(text);
    if (!(bytes > 0)) {
        bench_fail(BENCH_EXIT_USAGE, "--sizes: \"%s\" is not a size such as 16, 4k or 1MiB", text);
    }
    if (bytes > (double)INT_MAX * sizeof(float)) {
        bench_fail(BENCH_EXIT_USAGE, "--sizes: %s is more floats than an MPI count holds", text);
    }
    if ((double)(size_t)bytes != bytes || (size_t)bytes % sizeof(float)) {
        bench_fail(BENCH_EXIT_USAGE, "--sizes: %s is not a whole number of 4-byte floats", text);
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

static void parse_names(const char *option, char *text, const char *const *names, size_t count,
                        bench_list_t *list)
{
    for (const char *item; (item = next_item(&text));) {
        const char *bare = strncasecmp(item, "MPI_", 4) == 0 ? item + 4 : item;
        bool known = false;
        for (size_t i = 0; i < count; i++) {
            if (same_name(bare, names[i]) || same_name(item, "all")) {
                append(option, i, list);
                known = true;
            }
        }
        if (known) {
            continue;
        }
        char choices[512] = "";
        for (size_t i = 0, used = 0; i < count; i++) {
            used += (size_t)snprintf(choices + used, sizeof choices - used, "%s, ", names[i]);
        }
        bench_fail(BENCH_EXIT_USAGE, "%s: \"%s\" is not one of %sall", option, item, choices);
    }
}

void bench_parse_sizes(char *text, bench_list_t *list)
{
    for (const char *item; (item = next_item(&text));) {
        append("--sizes", parse_size(item), list);
    }
}

void bench_parse_collectives(char *text, bench_list_t *list)
{
    const char *names[BENCH_COLLECTIVES];
    for (size_t i = 0; i < BENCH_COLLECTIVES; i++) {
        names[i] = bench_shapes[i].name;
    }
    parse_names("--collectives", text, names, BENCH_COLLECTIVES, list);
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
    switch (letter) {
    case 'c':
        bench_parse_collectives(text, &options->collectives);
        break;
    case 's':
        bench_parse_sizes(text, &options->sizes);
        break;
    case 'f':
        parse_names("--forms", text, bench_form_names, BENCH_FORMS, &options->forms);
        break;
    case 'm':
        parse_names("--memory", text, bench_memory_names, BENCH_MEMORIES, &options->memories);
        break;
    case 'y':
        parse_names("--layouts", text, bench_layout_names, BENCH_LAYOUTS, &options->layouts);
        break;
    case 'l':
        parse_names("--loops", text, bench_loop_names, BENCH_LOOPS, &options->loops);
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
        parse_names("--vary", text, bench_choice_names, BENCH_CHOICES, &options->varied);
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
    *options = (bench_options_t){.budget = 0.1, .device = -1, .ranks = 4};
    for (int letter;
         (letter = getopt_long(argc, argv, "c:s:f:m:y:l:t:d:n:h", long_options, NULL)) != -1;) {
        if (letter == 'h') {
            printf("%s%s", tool == BENCH_TOOL_MPI ? mpi_help : limit_help, common_help);
            exit(0);
        }
        if (tool == BENCH_TOOL_MPI && letter == 'n') {
            bench_fail(BENCH_EXIT_USAGE, "--ranks: give the number of ranks to mpirun");
        }
        if (tool == BENCH_TOOL_LIMIT && strchr("fmylSAFV", letter)) {
            bench_fail(BENCH_EXIT_USAGE, "the limit has no --forms, --memory, --layouts, --loops, "
                                         "--stream-sync, --arena, --first-call or --vary");
        }
        parse_option(letter, optarg, options);
    }
    bench_refuse_operands(argc, argv);

    set_default(&options->collectives, bench_default_collectives);
    set_default(&options->sizes,
                (bench_list_t){{16, 4 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20}, 6});
    set_default(&options->forms, (bench_list_t){{BENCH_BLOCKING}, 1});
    set_default(&options->memories, (bench_list_t){{BENCH_DEVICE}, 1});
    set_default(&options->layouts, (bench_list_t){{BENCH_CONTIGUOUS}, 1});
    set_default(&options->loops, (bench_list_t){{BENCH_AFTER_BARRIER}, 1});
}

/* Takes the lowest digit off a number whose digits index the lists. */
static size_t take(const bench_list_t *list, size_t *number)
{
    size_t value = list->values[*number % list->count];
    *number /= list->count;
    return value;
}

static bool exists(const bench_point_t *point)
{
    bench_collective_t owner = point->layout == BENCH_UNEVEN ? BENCH_ALLTOALLV : BENCH_ALLTOALLW;
    if (point->layout != BENCH_CONTIGUOUS && point->collective != owner) {
        return false;
    }
    if (point->collective == BENCH_REDUCE_LOCAL) {
        return point->form == BENCH_BLOCKING;
    }
    return point->form != BENCH_PERSISTENT || !bench_loop_changes_buffers(point->loop);
}

bench_point_t *bench_options_points(const bench_options_t *options, int ranks, size_t *count)
{
    size_t product = options->forms.count * options->layouts.count * options->loops.count *
                     options->sizes.count * options->collectives.count * options->memories.count;
    bench_point_t *points = bench_calloc(product, sizeof *points);
    *count = 0;
    for (size_t i = 0; i < product; i++) {
        size_t digits = i;
        bench_point_t point = {.ranks = ranks};
        point.form = (bench_form_t)take(&options->forms, &digits);
        point.layout = (bench_layout_t)take(&options->layouts, &digits);
        point.bytes = take(&options->sizes, &digits);
        point.collective = (bench_collective_t)take(&options->collectives, &digits);
        point.loop = (bench_loop_t)take(&options->loops, &digits);
        point.memory = (bench_memory_t)take(&options->memories, &digits);

        if (!exists(&point)) {
            continue;
        }
        if (point.collective == BENCH_BARRIER) {
            if (point.bytes != options->sizes.values[0]) {
                continue;
            }
            point.bytes = 0;
        }
        if (point.layout == BENCH_STRIDED && point.bytes % 8) {
            bench_fail(BENCH_EXIT_USAGE, "--sizes: %zu is not a whole number of 8-byte pieces",
                       point.bytes);
        }
        points[(*count)++] = point;
    }
    if (*count == 0) {
        bench_fail(BENCH_EXIT_USAGE,
                   "nothing to measure: only alltoallv and alltoallw have --layouts, "
                   "reduce_local has only the blocking form, and a persistent call cannot change "
                   "its buffers");
    }
    return points;
}
