/*
 * One job of ranks with a GPU, which pass device buffers, and ranks with no GPU or no driver, which
 * pass host buffers. So the program opens the driver itself, and is not linked to it.
 */
#include "tests/mpi/check.h"
#include "tests/mpi/paths.h"

#include <cuda.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYMBOL_OF(name) #name
#define DRIVER(name) ((__typeof__(name) *)dlsym(driver, SYMBOL_OF(name)))

enum {
    RANKS = 4,
    SHORT = 100,
    LONG = 3000,
    WORDS = RANKS * LONG
};

static void *driver;
static bool has_gpu;
static int host[2][WORDS];
static int *input = host[0];
static int *output = host[1];

static void open_gpu(void)
{
    CUcontext context;
    CUdeviceptr memory;

    driver = dlopen("libcuda.so.1", RTLD_NOW);
    has_gpu = driver && DRIVER(cuInit)(0) == CUDA_SUCCESS;
    if (has_gpu) {
        CHECK(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS);
        CHECK(DRIVER(cuCtxSetCurrent)(context) == CUDA_SUCCESS);
        CHECK(DRIVER(cuMemAlloc)(&memory, sizeof host) == CUDA_SUCCESS);
        input = (int *)memory;
        output = input + WORDS;
    }
}

static int word(int rank, int index)
{
    return (rank + 1) * WORDS + index;
}

static path_counts_t load(int rank)
{
    for (int i = 0; i < WORDS; i++) {
        host[0][i] = word(rank, i);
        host[1][i] = -1;
    }
    CHECK(!has_gpu || DRIVER(cuMemcpyHtoD)((CUdeviceptr)input, host, sizeof host) == CUDA_SUCCESS);
    return paths_read();
}

static void unload(void)
{
    CHECK(!has_gpu || DRIVER(cuMemcpyDtoH)(host, (CUdeviceptr)input, sizeof host) == CUDA_SUCCESS);
}

static void sum(MPI_Comm comm, int count, bool blocking, path_set_t paths)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int rank;
    int size;

    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &size));
    check_case("a sum of %d on %d ranks, blocking %d", count, size, blocking);
    const path_counts_t before = load(rank);
    CHECK_MPI(blocking ? MPI_Allreduce(input, output, count, MPI_INT, MPI_SUM, comm)
                       : MPI_Iallreduce(input, output, count, MPI_INT, MPI_SUM, comm, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    paths_expect_one(&before, paths);
    unload();
    for (int i = 0; i < WORDS; i++) {
        CHECK(host[1][i] == (i < count ? size * (size + 1) / 2 * WORDS + size * i : -1));
    }
}

/* Under `unknown` each receiver deals with the root alone, so a stranger holds back no other. */
static path_t broadcast_path(int root, const bool *gpus)
{
    const char *algorithm = getenv("OMPI_MCA_coll_gpu_bcast_algorithm");
    const bool unknown = algorithm && strcmp(algorithm, "unknown") == 0;

    if (!has_gpu) {
        return PATH_HOST;
    }
    return unknown && gpus[root] && root != world_rank() ? PATH_ZERO_COPY : PATH_STAGED;
}

static void broadcast(int root, int count, const bool *gpus)
{
    check_case("a bcast of %d from rank %d", count, root);
    const path_counts_t before = load(world_rank());
    CHECK_MPI(MPI_Bcast(input, count, MPI_INT, root, MPI_COMM_WORLD));
    paths_expect_one(&before, paths_for_movement(broadcast_path(root, gpus)));
    unload();
    for (int i = 0; i < WORDS; i++) {
        CHECK(host[0][i] == word(i < count ? root : world_rank(), i));
    }
}

/* The strangers have no data, so on one node the call may stay on the GPU. The script checks. */
static void exchange_among_gpus(const bool *gpus)
{
    int counts[RANKS];
    int displacements[RANKS];

    for (int rank = 0; rank < RANKS; rank++) {
        counts[rank] = has_gpu && gpus[rank] ? LONG : 0;
        displacements[rank] = rank * LONG;
    }
    check_case("an alltoallv in which only the ranks with a GPU have data");
    const path_counts_t before = load(world_rank());
    CHECK_MPI(MPI_Alltoallv(input, counts, displacements, MPI_INT, output, counts, displacements,
                            MPI_INT, MPI_COMM_WORLD));
    const path_t path = paths_expect_one(&before, ~PATH_SET(PATH_UNCOUNTED));
    printf("rank %d exchanged as %s\n", world_rank(), path_names[path]);
    unload();
    for (int i = 0; i < WORDS; i++) {
        const int from = i / LONG;
        CHECK(host[1][i] == (counts[from] ? word(from, world_rank() * LONG + i % LONG) : -1));
    }
}

int main(void)
{
    bool gpus[RANKS];
    MPI_Comm alike;

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() == RANKS);
    open_gpu();
    paths_open();
    CHECK_MPI(MPI_Allgather(&has_gpu, 1, MPI_C_BOOL, gpus, 1, MPI_C_BOOL, MPI_COMM_WORLD));
    for (int count = SHORT; count <= LONG; count += LONG - SHORT) {
        sum(MPI_COMM_WORLD, count, true, PATH_SET(has_gpu ? PATH_STAGED : PATH_HOST));
        sum(MPI_COMM_WORLD, count, false, PATH_SET(has_gpu ? PATH_STAGED : PATH_HOST));
        for (int root = 0; root < RANKS; root++) {
            broadcast(root, count, gpus);
        }
    }
    exchange_among_gpus(gpus);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));

    /* Among themselves the ranks with a GPU lose nothing. */
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, has_gpu, 0, &alike));
    sum(alike, LONG, true,
        has_gpu ? PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_NETWORK) : PATH_SET(PATH_HOST));
    CHECK_MPI(MPI_Comm_free(&alike));
    paths_close();
    CHECK_MPI(MPI_Finalize());
    printf("rank %d passed with %s\n", world_rank(),
           has_gpu  ? "a gpu"
           : driver ? "no gpu"
                    : "no driver");
    return 0;
}
