/* coll-gpu-tune: finds coll/gpu's quickest settings here, and writes an MCA parameter file. */
#include "../bench/fail.h"
#include "../bench/parameter.h"
#include "output.h"
#include "sweep.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

const char bench_program[] = "coll-gpu-tune";

typedef struct card {
    CUuuid uuid;
    char name[BENCH_MAX_GPU_NAME];
    int under_mps;
} card_t;

/* A line for each GPU. Collective. */
static void describe_hardware(const bench_gpu_t *gpu, FILE *page)
{
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    card_t own = {0}, *cards = bench_calloc((size_t)ranks, sizeof *cards);
    snprintf(own.name, sizeof own.name, "%s", gpu->name);
    BENCH_CUDA(cuDeviceGetUuid_v2(&own.uuid, gpu->device));
    /* A driver before CUDA 12.3 cannot say, which counts as no MPS. */
    CUresult result =
        cuDeviceGetAttribute(&own.under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, gpu->device);
    if (result != CUDA_ERROR_INVALID_VALUE) {
        BENCH_CUDA(result);
    }
    MPI_Allgather(&own, sizeof own, MPI_BYTE, cards, sizeof own, MPI_BYTE, MPI_COMM_WORLD);

    tune_output_comment(page, "Written by coll-gpu-tune for %d ranks. Load it with mpirun --tune.",
                        ranks);
    for (int rank = 0; rank < ranks; rank++) {
        int users = 0, earlier = 0;
        for (int other = 0; other < ranks; other++) {
            bool same = memcmp(&cards[other].uuid, &cards[rank].uuid, sizeof(CUuuid)) == 0;
            users += same;
            earlier += same && other < rank;
        }
        if (earlier == 0) {
            tune_output_comment(page, "GPU: %s; MPS %s; ranks on it: %d", cards[rank].name,
                                cards[rank].under_mps ? "on" : "off", users);
        }
    }
    free(cards);
}

static void tune(const tune_options_t *options, const bench_gpu_t *gpu)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *path = rank == 0 ? tune_output_prepare(options->output, options->force) : NULL;

    char *text = NULL;
    size_t length;
    FILE *page = open_memstream(&text, &length);
    if (!page) {
        bench_fail(BENCH_EXIT_FAILED, "no host memory");
    }
    describe_hardware(gpu, page);
    tune_sweep(options, gpu, page);
    if (fclose(page) != 0) {
        bench_fail(BENCH_EXIT_FAILED, "no host memory");
    }

    if (rank == 0) {
        tune_output_write(path, options->force, text);
        tune_output_advise(stdout, path);
    }
    free(text);
    free(path);
}

int main(int argc, char **argv)
{
    tune_options_t options;
    tune_options_parse(argc, argv, &options);
    bench_gpu_t gpu;
    bench_gpu_open(options.device, bench_rank_on_node(), &gpu);
    MPI_Init(&argc, &argv);
    bench_parameters_open();
    bench_require_component();
    tune(&options, &gpu);
    bench_parameters_close();
    MPI_Finalize();
    bench_gpu_close(&gpu);
    return 0;
}
