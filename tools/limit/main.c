/*
 * coll-gpu-limit: how long a collective would take if one process owned every rank's buffers and
 * moved them with one kernel. It uses no MPI, and none of the component's code.
 */
#include "../bench/clock.h"
#include "../bench/data.h"
#include "../bench/fail.h"
#include "../bench/points.h"
#include "job.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SPINS_BETWEEN_QUERIES = 1 << 24, /* milliseconds: a query must not slow a healthy launch */
    TRIAL_LAUNCHES = 9,
    MOST_BLOCKS_PER_MULTIPROCESSOR = 64
};

const char bench_program[] = "coll-gpu-limit";
extern const unsigned long long limit_kernels_image[];

typedef struct limit {
    bench_gpu_t gpu;
    CUmodule module;
    bench_buffer_t counter, flag;
    bench_data_t ranks[LIMIT_MAX_RANKS];
} limit_t;

typedef struct launch {
    limit_job_t job;
    CUfunction kernel;
    unsigned grid[3];
    uint64_t useful_blocks; /* along x: with more, some would have nothing to do */
    long made;
} launch_t;

static launch_t plan(const limit_t *limit, const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    bench_range_t senders = bench_party_range(shape->senders, point->ranks);
    bench_range_t receivers = bench_party_range(shape->receivers, point->ranks);
    limit_job_t job = {
        .bytes = point->bytes,
        .counter = limit->counter.address,
        .flag = limit->flag.address,
        .source_count = shape->gathers ? 1 : (uint32_t)senders.count,
        .destination_count = shape->scatters ? 1 : (uint32_t)receivers.count,
        .prefix = shape->prefix,
    };
    for (int i = 0; i < senders.count; i++) {
        job.sources[i] = limit->ranks[senders.first + i].pair.send.address;
    }
    for (int i = 0; i < receivers.count; i++) {
        job.destinations[i] = limit->ranks[receivers.first + i].pair.receive.address;
    }
    if (shape->accumulates) {
        job.sources[job.source_count++] = job.destinations[0];
    }

    size_t width = point->bytes % 16 ? 4 : 16;
    launch_t launch = {
        .job = job,
        .grid = {1, shape->gathers ? (unsigned)senders.count : 1,
                 shape->scatters ? (unsigned)receivers.count : 1},
        .useful_blocks = (point->bytes / width + LIMIT_THREADS - 1) / LIMIT_THREADS,
    };
    char name[32];
    snprintf(name, sizeof name, "limit_%s_%zu", job.source_count == 1 ? "copy" : "sum", width);
    BENCH_CUDA(cuModuleGetFunction(&launch.kernel, limit->module, name));
    return launch;
}

/* Seconds from the launch, on an idle GPU, to the flag. */
static double run(const limit_t *limit, launch_t *launch)
{
    atomic_uint *flag = limit->flag.pointer;
    void *parameters[] = {&launch->job};
    launch->job.ticket = atomic_load(flag) + 1;
    launch->made++;

    double start = bench_now();
    BENCH_CUDA(cuLaunchKernel(launch->kernel, launch->grid[0], launch->grid[1], launch->grid[2],
                              LIMIT_THREADS, 1, 1, 0, limit->gpu.stream, parameters, NULL));
    for (long spins = 1; atomic_load(flag) != launch->job.ticket; spins++) {
        CUresult state =
            spins % SPINS_BETWEEN_QUERIES ? CUDA_ERROR_NOT_READY : cuStreamQuery(limit->gpu.stream);
        if (state != CUDA_ERROR_NOT_READY) {
            bench_gpu_check(state, "the kernel");
        }
    }
    double seconds = bench_now() - start;
    BENCH_CUDA(cuStreamSynchronize(limit->gpu.stream));
    return seconds;
}

/*
 * Few blocks finish sooner, and many balance better. Where the best lies depends on the card and
 * the size, so try from one block a multiprocessor up. The trials also warm the GPU.
 */
static void choose_grid(const limit_t *limit, launch_t *launch)
{
    unsigned moves = launch->grid[1] * launch->grid[2], best = 1;
    double best_seconds = 0;
    for (unsigned each = 1; each <= MOST_BLOCKS_PER_MULTIPROCESSOR; each *= 2) {
        uint64_t blocks = each * (unsigned)limit->gpu.multiprocessors / moves;
        bool last = blocks >= launch->useful_blocks;
        blocks = last ? launch->useful_blocks : blocks;
        launch->grid[0] = blocks ? (unsigned)blocks : 1;

        double samples[TRIAL_LAUNCHES];
        for (size_t i = 0; i < TRIAL_LAUNCHES; i++) {
            samples[i] = run(limit, launch);
        }
        double seconds = bench_median(samples, TRIAL_LAUNCHES);
        if (each == 1 || seconds < best_seconds) {
            best = launch->grid[0];
            best_seconds = seconds;
        }
        if (last) {
            break;
        }
    }
    launch->grid[0] = best;
}

static bench_result_t measure(limit_t *limit, const bench_point_t *point, double budget)
{
    launch_t launch = plan(limit, point);
    for (int rank = 0; rank < point->ranks; rank++) {
        bench_data_fill(&limit->ranks[rank], point);
    }
    choose_grid(limit, &launch);

    double *samples = bench_calloc(BENCH_MAX_SAMPLES, sizeof *samples);
    size_t count = 0;
    for (double start = bench_now(); !bench_enough(count, bench_now() - start, budget) || !count;) {
        samples[count++] = run(limit, &launch);
    }
    bench_result_t result = {.seconds = bench_median(samples, count), .right = true};
    free(samples);

    /* On fresh data, or the work of another grid could pass for that of the chosen one. */
    for (int rank = 0; rank < point->ranks; rank++) {
        bench_data_fill(&limit->ranks[rank], point);
    }
    run(limit, &launch);
    for (int rank = 0; rank < point->ranks; rank++) {
        result.right &= bench_data_check(&limit->ranks[rank], point);
    }
    result.calls = launch.made;
    return result;
}

static void create(const bench_options_t *options, const bench_point_t *points, size_t count,
                   limit_t *limit)
{
    bench_gpu_open(options->device, 0, &limit->gpu);
    BENCH_CUDA(cuModuleLoadData(&limit->module, limit_kernels_image));
    limit->counter = bench_buffer_allocate(&limit->gpu, BENCH_DEVICE, sizeof(uint32_t));
    limit->flag = bench_buffer_allocate(&limit->gpu, BENCH_PINNED, sizeof(uint32_t));
    BENCH_CUDA(cuMemsetD32(limit->counter.address, 0, 1));
    BENCH_CUDA(cuCtxSynchronize());
    atomic_store((atomic_uint *)limit->flag.pointer, 0);
    for (int rank = 0; rank < options->ranks; rank++) {
        bench_data_create(&limit->gpu, rank, points, count, &limit->ranks[rank]);
    }
}

static void destroy(int ranks, limit_t *limit)
{
    for (int rank = 0; rank < ranks; rank++) {
        bench_data_destroy(&limit->ranks[rank]);
    }
    bench_buffer_free(&limit->gpu, &limit->flag);
    bench_buffer_free(&limit->gpu, &limit->counter);
    BENCH_CUDA(cuModuleUnload(limit->module));
    bench_gpu_close(&limit->gpu);
}

int main(int argc, char **argv)
{
    bench_options_t options;
    bench_options_parse(BENCH_TOOL_LIMIT, argc, argv, &options);
    if (options.ranks > LIMIT_MAX_RANKS) {
        bench_fail(BENCH_EXIT_USAGE, "--ranks: the limit takes at most %d", LIMIT_MAX_RANKS);
    }
    size_t count;
    bench_point_t *points = bench_points(&options, options.ranks, &count);

    limit_t limit;
    create(&options, points, count, &limit);
    bench_print_header(options.csv, limit.gpu.name, "one kernel in one process");
    bool right = true;
    for (size_t i = 0; i < count; i++) {
        bench_result_t result = measure(&limit, &points[i], options.budget);
        right &= result.right;
        bench_print_result(options.csv, &points[i], "-", &result);
    }
    destroy(options.ranks, &limit);
    free(points);
    return right ? 0 : BENCH_EXIT_FAILED;
}
