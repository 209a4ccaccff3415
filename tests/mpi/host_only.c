/*
 * A program that knows nothing of CUDA, and is not linked to it, behaves as without the component.
 * With --cuda-stays-off it also checks that a driver is present and was never initialised.
 * With --stock it asks nothing of the component, which need not be there.
 */
#include "check.h"
#include "paths.h"

#include <cuda.h>
#include <dlfcn.h>
#include <mpi.h>
#include <string.h>

static void expect_cuda_off(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(driver != NULL);
    CUresult (*count_devices)(int *) = (CUresult(*)(int *))dlsym(driver, "cuDeviceGetCount");
    int count;
    CHECK(count_devices != NULL && count_devices(&count) == CUDA_ERROR_NOT_INITIALIZED);
}

static void make_three_calls(void)
{
    const int rank = world_rank();
    const int size = world_size();

    int value = rank + 1;
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(value == size * (size + 1) / 2);

    value = rank;
    CHECK_MPI(MPI_Bcast(&value, 1, MPI_INT, size - 1, MPI_COMM_WORLD));
    CHECK(value == size - 1);

    MPI_Request request;
    CHECK_MPI(MPI_Iscan(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(value == rank * (rank + 1) / 2);
}

int main(int argc, char **argv)
{
    check_init(MPI_THREAD_SINGLE);
    if (argc > 1 && strcmp(argv[1], "--stock") == 0) {
        make_three_calls();
        return MPI_Finalize();
    }
    paths_open();
    const path_counts_t before = paths_read();
    make_three_calls();
    paths_expect(&before, PATH_HOST, 3);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (argc > 1 && strcmp(argv[1], "--cuda-stays-off") == 0) {
        expect_cuda_off();
    }
    paths_close();
    return MPI_Finalize();
}
