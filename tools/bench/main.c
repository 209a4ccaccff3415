/* coll-gpu-bench: times MPI collectives on GPU memory, under any CUDA-aware MPI. */
#include "call.h"
#include "fail.h"
#include "measure.h"
#include "options.h"

#include <stdlib.h>
#include <string.h>

const char bench_program[] = "coll-gpu-bench";

/* Known before MPI_Init, which must find a context for UCX and UCC to enable their CUDA parts. */
static int rank_on_node(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static void print_header(const bench_options_t *options, const bench_gpu_t *gpu)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    bench_print_header(options->csv, gpu->name, version);
}

static bool measure_all(const bench_options_t *options, const bench_gpu_t *gpu)
{
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t count;
    bench_point_t *points = bench_options_points(options, ranks, &count);
    for (size_t i = 0; i < count; i++) {
        bench_call_validate(&points[i]);
    }
    if (rank == 0) {
        print_header(options, gpu);
    }

    bench_gate_t gate;
    bench_gate_create(&gate);
    bool right = true;
    size_t per_memory = count / options->memories.count;
    for (const bench_point_t *group = points; group < points + count; group += per_memory) {
        bench_data_t data;
        bench_data_create(gpu, rank, group, per_memory, &data);
        for (size_t i = 0; i < per_memory; i++) {
            bench_result_t result = bench_measure(&group[i], options->budget, &gate, &data);
            right &= result.right;
            if (rank == 0) {
                bench_print_result(options->csv, &group[i], &result);
            }
        }
        bench_data_destroy(&data);
    }
    bench_gate_destroy(&gate);
    free(points);
    return right;
}

int main(int argc, char **argv)
{
    bench_options_t options;
    bench_options_parse(BENCH_TOOL_MPI, argc, argv, &options);
    bench_gpu_t gpu;
    bench_gpu_open(options.device, rank_on_node(), &gpu);
    gpu.syncs_stream_only = options.stream_sync;
    MPI_Init(&argc, &argv);
    bool right = measure_all(&options, &gpu);
    MPI_Finalize();
    bench_gpu_close(&gpu);
    return right ? 0 : BENCH_EXIT_FAILED;
}
