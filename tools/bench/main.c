/* coll-gpu-bench: times MPI collectives on GPU memory, under any CUDA-aware MPI. */
#include "call.h"
#include "communicator.h"
#include "fail.h"
#include "measure.h"
#include "nccl.h"
#include "parameter.h"
#include "points.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char bench_program[] = "coll-gpu-bench";

typedef struct job {
    const bench_options_t *options;
    bench_gate_t gate;
    bench_data_t data;
    bench_pair_t idle[BENCH_MEMORIES]; /* of the kinds that are not in use */
    bench_communicators_t world;
    bool right;
    bool lacks_graphs;
} job_t;

static void print_header(const bench_options_t *options, const bench_gpu_t *gpu, const char *nccl)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    bench_print_header(options->csv, gpu->name, nccl ? nccl : version);
}

/* `--loops all` must run on every stack, so a stack that cannot is no error. */
static bool can_capture(job_t *job, MPI_Comm comm)
{
    if (bench_nccl_is_open() || bench_stream_mode(comm) == BENCH_ENQUEUED) {
        return true;
    }
    if (!job->lacks_graphs && job->data.rank == 0) {
        fprintf(stderr,
                "%s: the graph loop is left out, as calls are not enqueued. That takes coll/gpu on "
                "one node, and MPS or a GPU for each rank.\n",
                bench_program);
    }
    job->lacks_graphs = true;
    return false;
}

static void measure(job_t *job, const bench_point_t *points, size_t count,
                    bench_communicators_t *communicators, const char *setting)
{
    for (const bench_point_t *point = points; point < points + count; point++) {
        MPI_Comm comm = bench_communicator_for(communicators, point);
        if (point->loop == BENCH_GRAPH && !can_capture(job, comm)) {
            continue;
        }
        bench_result_t result =
            bench_measure(point, comm, job->options->budget, &job->gate, &job->data);
        job->right &= result.right;
        if (job->data.rank == 0) {
            bench_print_result(job->options->csv, point, setting, &result);
        }
    }
}

/* Measures points of one collective under each value of a parameter, if the collective has it. */
static void vary(job_t *job, const bench_point_t *points, size_t count, const char *name)
{
    bench_parameter_t parameter;
    /* reduce_local has no communicator to make under a setting. */
    if (points->collective == BENCH_REDUCE_LOCAL ||
        !bench_parameter_find(points->collective, name, &parameter)) {
        return;
    }
    for (size_t i = 0; i < parameter.name_count; i++) {
        char setting[2 * BENCH_MAX_NAME];
        snprintf(setting, sizeof setting, "%s=%s", name, parameter.names[i]);
        MPI_Comm comm;
        bench_parameter_write(&parameter, parameter.names[i]);
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        bench_communicators_t communicators = bench_communicators_over(comm, job->data.gpu->stream);
        measure(job, points, count, &communicators, setting);
        bench_communicators_free(&communicators);
        MPI_Comm_free(&comm);
    }
    bench_parameter_write(&parameter, parameter.initial);
}

/* Points of one kind of memory, a collective at a time. */
static void measure_group(job_t *job, const bench_point_t *points, size_t count)
{
    const bench_list_t *varied = &job->options->varied;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && points[end].collective == points[first].collective) {
            end++;
        }
        measure(job, points + first, end - first, &job->world, "-");
        for (size_t i = 0; i < varied->count; i++) {
            vary(job, points + first, end - first, bench_choice_names[varied->values[i]]);
        }
    }
}

/*
 * Changes to the kind of memory of the first of the points that are left. A product has finished
 * with the kind before, but a file may come back to it.
 */
static void change_memory(job_t *job, bench_memory_t before, const bench_point_t *left,
                          size_t count)
{
    bench_data_t *data = &job->data;
    if (job->options->points) {
        job->idle[before] = data->pair;
    } else {
        bench_pair_free(data->gpu, &data->pair);
    }
    bench_pair_t *idle = &job->idle[left->memory];
    data->pair =
        idle->send.address ? *idle : bench_pair_allocate(data->gpu, data->rank, left, count);
    *idle = (bench_pair_t){0};
}

static void measure_points(job_t *job, const bench_point_t *points, size_t count)
{
    if (job->options->first_call) {
        bench_point_t first = *points;
        first.loop = BENCH_FIRST_CALL;
        measure(job, &first, 1, &job->world, "-");
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && points[end].memory == points[first].memory) {
            end++;
        }
        if (first > 0) {
            change_memory(job, points[first - 1].memory, points + first, count - first);
        }
        measure_group(job, points + first, end - first);
    }
    for (bench_memory_t memory = 0; memory < BENCH_MEMORIES; memory++) {
        if (job->idle[memory].send.address) {
            bench_pair_free(job->data.gpu, &job->idle[memory]);
        }
    }
}

static void validate(const bench_options_t *options, const bench_point_t *point)
{
    bench_call_validate(point);
    if (options->nccl && !bench_nccl_has(point)) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--nccl: NCCL has no such %s. It has blocking calls and sums, on contiguous GPU "
                   "memory of all ranks, and no scan, reduce_local or barrier.",
                   bench_shapes[point->collective].name);
    }
}

static bool measure_all(const bench_options_t *options, const bench_gpu_t *gpu)
{
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t count;
    bench_point_t *points = bench_points(options, ranks, &count);
    for (size_t i = 0; i < count; i++) {
        validate(options, &points[i]);
    }

    const char *nccl = options->nccl ? bench_nccl_open(options->nccl) : NULL;
    job_t job = {.options = options,
                 .world = bench_communicators_over(MPI_COMM_WORLD, gpu->stream),
                 .right = true};
    bench_gate_create(&job.gate);
    bench_data_create(gpu, rank, points, count, &job.data);
    if (rank == 0) {
        print_header(options, gpu, nccl);
    }
    measure_points(&job, points, count);

    if (nccl) {
        bench_nccl_close();
    }
    bench_communicators_free(&job.world);
    bench_data_destroy(&job.data);
    bench_gate_destroy(&job.gate);
    free(points);
    return job.right;
}

int main(int argc, char **argv)
{
    bench_options_t options;
    bench_options_parse(BENCH_TOOL_MPI, argc, argv, &options);
    bench_gpu_t gpu;
    bench_gpu_open(options.device, bench_rank_on_node(), &gpu);
    gpu.syncs_stream_only = options.stream_sync;
    gpu.arena_bytes = options.arena_bytes;
    MPI_Init(&argc, &argv);
    if (options.varied.count > 0) {
        bench_parameters_open();
        bench_require_component();
    }
    bool right = measure_all(&options, &gpu);
    if (options.varied.count > 0) {
        bench_parameters_close();
    }
    MPI_Finalize();
    bench_gpu_close(&gpu);
    return right ? 0 : BENCH_EXIT_FAILED;
}
