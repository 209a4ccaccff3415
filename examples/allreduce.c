/*
 * Sums a vector that lies in GPU memory over all ranks, and checks the answer. Nothing here is
 * particular to coll/gpu: the device pointer goes straight to MPI_Allreduce.
 *
 *     mpicc allreduce.c -I/usr/local/cuda/include -L/usr/local/cuda/lib64/stubs -lcuda -o allreduce
 *     mpirun -n 4 --mca coll gpu --mca coll_gpu_report 1 ./allreduce
 */
#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 1 << 20
};

static float values[COUNT];

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        const char *text = "unknown error";
        cuGetErrorString(result, &text);
        fprintf(stderr, "allreduce: CUDA failed: %s\n", text);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

/* The ranks take the machine's GPUs in turn, and share them if there are too few. */
static void choose_gpu(int rank)
{
    int count;
    CUdevice device;
    CUcontext context;
    check(cuInit(0));
    check(cuDeviceGetCount(&count));
    check(cuDeviceGet(&device, rank % count));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    choose_gpu(rank);

    for (int i = 0; i < COUNT; i++) {
        values[i] = (float)(rank + i % 100);
    }
    CUdeviceptr vector;
    check(cuMemAlloc(&vector, sizeof values));
    check(cuMemcpyHtoD(vector, values, sizeof values));

    MPI_Allreduce(MPI_IN_PLACE, (void *)vector, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);

    check(cuMemcpyDtoH(values, vector, sizeof values));
    check(cuMemFree(vector));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        const int expected = ranks * (ranks - 1) / 2 + ranks * (i % 100);
        wrong += values[i] != (float)expected;
    }
    printf("rank %d of %d: %d of %d sums are right\n", rank, ranks, COUNT - wrong, COUNT);

    MPI_Finalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
