#include "sweep.h"

#include "../bench/call.h"
#include "../bench/clock.h"
#include "../bench/fail.h"
#include "../bench/geometry.h"
#include "coll_gpu/call/bins.h"
#include "coll_gpu/call/collective.h"
#include "setting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    EXTRA_CALLS = 3,
    BOUNDARY_WORK = 2 * 2 * TUNE_ROUNDS /* a step up and a step down, of two choices each */
};

typedef struct sweep {
    const tune_options_t *options;
    tune_arena_t arena;
    bench_point_t calls[BENCH_COLLECTIVES + EXTRA_CALLS]; /* as yet without a size */
    size_t call_count;
    FILE *page;
    bool was_auto[BENCH_COLLECTIVES]; /* its small_max */
} sweep_t;

typedef void visit_t(sweep_t *sweep, tune_setting_t *setting, const bench_point_t *calls,
                     size_t count);

/* The parameter that parts a collective's bins, and its value at the start. */
static size_t find_boundary(bench_collective_t collective, bench_parameter_t *parameter)
{
    tune_parameter_find(collective, "small_max", parameter);
    double bytes = bench_parse_bytes(parameter->initial);
    if (!(bytes >= 0 && bytes < (double)SIZE_MAX)) {
        bench_fail(BENCH_EXIT_USAGE, "%s: \"%s\" is not a size such as 64k", parameter->name,
                   parameter->initial);
    }
    return (size_t)bytes;
}

static const coll_gpu_collective_t *collective_named(const char *name)
{
#define X(name, family) &coll_gpu_##name,
    static const coll_gpu_collective_t *const all[] = {COLL_GPU_COLLECTIVES(X, X)};
#undef X
    const coll_gpu_collective_t *const *found = all;

    while (strcmp(coll_gpu_collective_name((*found)->id), name) != 0) {
        found++;
    }
    return *found;
}

/* The contests need a boundary that is a number, so `auto` becomes what it is on one GPU. */
static void fix_boundary(sweep_t *sweep, const bench_point_t *call)
{
    bench_parameter_t parameter;
    char value[BENCH_MAX_VALUE];

    tune_parameter_find(call->collective, "small_max", &parameter);
    if (strcasecmp(parameter.initial, "auto") == 0) {
        bool all_pairs = collective_named(bench_shapes[call->collective].name)->all_pairs;

        sweep->was_auto[call->collective] = true;
        snprintf(value, sizeof value, "%" PRIu64,
                 coll_gpu_default_small_max(all_pairs, false, call->ranks, COLL_GPU_ONE_GPU));
        bench_parameter_write(&parameter, value);
    }
}

/* How many of the sizes are in the small bin. */
static size_t count_small(const bench_list_t *sizes, size_t boundary)
{
    size_t count = 0;
    while (count < sizes->count && sizes->values[count] <= boundary) {
        count++;
    }
    return count;
}

static void add_point(bench_point_t call, size_t bytes, tune_contest_t *contest)
{
    call.bytes = bytes;
    contest->points[contest->point_count++] = call;
}

/* The padded call is there to merge, so it has only the sizes at which it does. */
static bench_list_t sizes_of(const sweep_t *sweep, const bench_point_t *call)
{
    const bench_list_t *all = &sweep->options->sizes;
    bench_list_t sizes = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (call->layout != BENCH_PADDED || bench_padded_merges(all->values[i])) {
            sizes.values[sizes.count++] = all->values[i];
        }
    }
    return sizes;
}

/* Each call is timed at the two ends of the bin. */
static void plan_contest(const sweep_t *sweep, const tune_setting_t *setting, tune_bin_t bin,
                         const bench_point_t *calls, size_t count, tune_contest_t *contest)
{
    tune_setting_contest(setting, bin, contest);
    for (const bench_point_t *call = calls; call < calls + count; call++) {
        const bench_list_t sizes = sizes_of(sweep, call);
        bench_parameter_t parameter;
        size_t small = count_small(&sizes, find_boundary(call->collective, &parameter));
        size_t first = bin == TUNE_SMALL ? 0 : small, end = bin == TUNE_SMALL ? small : sizes.count;
        if (first < end) {
            add_point(*call, sizes.values[first], contest);
        }
        if (first + 1 < end) {
            add_point(*call, sizes.values[end - 1], contest);
        }
    }
}

static void count_work(sweep_t *sweep, tune_setting_t *setting, const bench_point_t *calls,
                       size_t count)
{
    for (tune_bin_t bin = 0; bin < TUNE_BINS; bin++) {
        tune_contest_t contest;
        plan_contest(sweep, setting, bin, calls, count, &contest);
        sweep->arena.work_left += tune_contest_work(&contest);
    }
}

static size_t run(sweep_t *sweep, const tune_contest_t *contest)
{
    tune_verdict_t verdict = tune_contest_run(&sweep->arena, contest);
    fprintf(sweep->page, "# %s\n", verdict.account);
    return verdict.winner;
}

static void choose(sweep_t *sweep, tune_setting_t *setting, const bench_point_t *calls,
                   size_t count)
{
    fputc('\n', sweep->page);
    for (tune_bin_t bin = 0; bin < TUNE_BINS; bin++) {
        tune_contest_t contest;
        plan_contest(sweep, setting, bin, calls, count, &contest);
        if (tune_contest_work(&contest) > 0) {
            memcpy(setting->chosen[bin], contest.names[run(sweep, &contest)], BENCH_MAX_NAME);
        }
    }
    char value[BENCH_MAX_VALUE];
    tune_setting_value(setting, value);
    /* No spaces: mpirun --tune refuses them from Open MPI 5.0 on. */
    fprintf(sweep->page, "%s=%s\n", setting->parameter.name, value);
}

static void visit_settings(sweep_t *sweep, visit_t *visit)
{
    tune_setting_t setting;
    const size_t padded = sweep->call_count - 1;
    for (bench_choice_t kind = BENCH_COPY_STRATEGY; kind < BENCH_CHOICES; kind++) {
        tune_setting_open(kind, sweep->calls->collective, &setting);
        if (kind == BENCH_COALESCE) { /* the other calls run the same code either way */
            visit(sweep, &setting, &sweep->calls[padded], 1);
        } else {
            visit(sweep, &setting, sweep->calls, padded);
        }
    }
    for (size_t i = 0; i < sweep->options->collectives.count; i++) {
        tune_setting_open(BENCH_ALGORITHM, sweep->calls[i].collective, &setting);
        visit(sweep, &setting, &sweep->calls[i], 1);
    }
}

/* Whether a call of `bytes` is quicker in the other bin, where `proposed` puts it. */
static bool move_boundary(sweep_t *sweep, const bench_parameter_t *parameter, bench_point_t call,
                          size_t bytes, size_t proposed, size_t *boundary)
{
    tune_contest_t contest = {.parameter = parameter, .choices = 2};
    const size_t values[] = {*boundary, proposed};
    snprintf(contest.subject, sizeof contest.subject, "%s, calls of %zu bytes", parameter->name,
             bytes);
    for (size_t i = 0; i < 2; i++) {
        snprintf(contest.names[i], sizeof contest.names[i], "%zu", values[i]);
        snprintf(contest.values[i], sizeof contest.values[i], "%zu", values[i]);
    }
    add_point(call, bytes, &contest);
    *boundary = values[run(sweep, &contest)];
    return *boundary == proposed;
}

/* Walks up the sizes for as long as that wins or, if the first step does not, down. */
static void choose_boundary(sweep_t *sweep, bench_point_t call)
{
    const size_t *sizes = sweep->options->sizes.values, count = sweep->options->sizes.count;
    bench_parameter_t parameter;
    size_t boundary = find_boundary(call.collective, &parameter);
    size_t start = count_small(&sweep->options->sizes, boundary), small = start;
    fputc('\n', sweep->page);
    while (small < count &&
           move_boundary(sweep, &parameter, call, sizes[small], sizes[small], &boundary)) {
        small++;
    }
    while (small <= start && small > 0 &&
           move_boundary(sweep, &parameter, call, sizes[small - 1],
                         small > 1 ? sizes[small - 2] : 0, &boundary)) {
        small--;
    }
    if (small == start && sweep->was_auto[call.collective]) {
        fprintf(sweep->page, "%s=auto\n", parameter.name); /* which suits other communicators too */
    } else {
        fprintf(sweep->page, "%s=%zu\n", parameter.name, boundary);
    }
}

static void add_call(sweep_t *sweep, bench_collective_t collective, bench_layout_t layout)
{
    bench_point_t *call = &sweep->calls[sweep->call_count++];
    *call = (bench_point_t){.collective = collective, .layout = layout};
    MPI_Comm_size(MPI_COMM_WORLD, &call->ranks);
    fix_boundary(sweep, call);
}

/* Buffers that fit every call at every size. */
static void create_data(sweep_t *sweep, const bench_gpu_t *gpu)
{
    bench_point_t *points =
        bench_calloc(sweep->call_count * sweep->options->sizes.count, sizeof *points);
    size_t count = 0;
    for (size_t i = 0; i < sweep->call_count; i++) {
        const bench_list_t sizes = sizes_of(sweep, &sweep->calls[i]);
        for (size_t j = 0; j < sizes.count; j++) {
            points[count] = sweep->calls[i];
            points[count].bytes = sizes.values[j];
            bench_call_validate(&points[count++]);
        }
    }
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    bench_data_create(gpu, rank, points, count, &sweep->arena.data);
    free(points);
}

void tune_sweep(const tune_options_t *options, const bench_gpu_t *gpu, FILE *page)
{
    const size_t collectives = options->collectives.count;
    sweep_t sweep = {.options = options, .page = page};
    for (size_t i = 0; i < collectives; i++) {
        add_call(&sweep, (bench_collective_t)options->collectives.values[i], BENCH_CONTIGUOUS);
    }
    /* The policies serve every collective, so uneven blocks and derived types have a say too. */
    add_call(&sweep, BENCH_ALLTOALLV, BENCH_UNEVEN);
    add_call(&sweep, BENCH_ALLTOALLW, BENCH_SUBARRAY);
    add_call(&sweep, BENCH_ALLTOALLW, BENCH_PADDED); /* last, and only for coalescing */

    tune_arena_t *arena = &sweep.arena;
    *arena = (tune_arena_t){.seconds = options->seconds, .work_left = collectives * BOUNDARY_WORK};
    arena->start = arena->last_shown = bench_now();
    bench_gate_create(&arena->gate);
    create_data(&sweep, gpu);

    visit_settings(&sweep, count_work);
    visit_settings(&sweep, choose);
    for (size_t i = 0; i < collectives; i++) {
        choose_boundary(&sweep, sweep.calls[i]);
    }
    bench_data_destroy(&arena->data);
    bench_gate_destroy(&arena->gate);
}
