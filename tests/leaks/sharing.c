/* The buffers, calls and waits that the tests in this folder are made of. */
#include "leaks.h"

#include <stdlib.h>
#include <unistd.h>

bool gpu_is_ours;

size_t free_device_bytes(void)
{
    size_t available;
    size_t total;
    CHECK_CUDA(cuMemGetInfo(&available, &total));
    return available;
}

CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr buffer;
    CHECK_CUDA(cuMemAlloc(&buffer, bytes));
    return buffer;
}

CUdeviceptr allocate_from_pool(size_t bytes)
{
    CUdeviceptr buffer;
    CHECK_CUDA(cuMemAllocAsync(&buffer, bytes, NULL));
    CHECK_CUDA(cuStreamSynchronize(NULL));
    return buffer;
}

CUdeviceptr reserve(size_t bytes)
{
    CUdeviceptr base;
    CHECK_CUDA(cuMemAddressReserve(&base, bytes, 0, 0, 0));
    return base;
}

void map_piece(CUdeviceptr address, size_t bytes, bool exportable)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CHECK_CUDA(cuCtxGetDevice(&location.id));
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes =
            exportable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE,
        .location = location};
    const CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CHECK_CUDA(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK_CUDA(cuMemMap(address, bytes, 0, handle, 0));
    CHECK_CUDA(cuMemRelease(handle));
    CHECK_CUDA(cuMemSetAccess(address, bytes, &access, 1));
}

CUdeviceptr allocate_virtual(size_t bytes)
{
    const CUdeviceptr buffer = reserve(bytes);
    map_piece(buffer, bytes, true);
    return buffer;
}

void free_virtual(CUdeviceptr buffer, size_t bytes)
{
    CHECK_CUDA(cuMemUnmap(buffer, bytes));
    CHECK_CUDA(cuMemAddressFree(buffer, bytes));
}

path_t sum(CUdeviceptr buffer, size_t bytes, MPI_Comm comm, path_set_t allowed)
{
    static int calls;
    const int count = (int)(bytes / sizeof(int));
    int *values = checked_calloc(count, sizeof *values);
    int rank;
    int size;
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &size));
    calls++;
    for (int i = 0; i < count; i++) {
        values[i] = calls + i % 1009 + rank;
    }
    CHECK_CUDA(cuMemcpyHtoD(buffer, values, bytes));

    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, (void *)buffer, count, MPI_INT, MPI_SUM, comm));
    const path_t path = paths_expect_one(&before, allowed);

    CHECK_CUDA(cuMemcpyDtoH(values, buffer, bytes));
    for (int i = 0; i < count; i++) {
        CHECK(values[i] == size * (calls + i % 1009) + size * (size - 1) / 2);
    }
    free(values);
    if (allowed != PATH_SET(path)) {
        int highest = path;
        CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &highest, 1, MPI_INT, MPI_MAX, comm));
        CHECK(highest == (int)path);
    }
    return path;
}

void share_on(CUdeviceptr buffer, MPI_Comm comm)
{
    sum(buffer, KIB, comm, PATH_SET(PATH_ZERO_COPY));
    sum(buffer, KIB, comm, PATH_SET(PATH_ZERO_COPY));
}

void share(CUdeviceptr buffer)
{
    share_on(buffer, MPI_COMM_WORLD);
}

double await_mappings(long most)
{
    const double start = MPI_Wtime();
    while (spy.mappings > most) {
        usleep(1000);
    }
    return MPI_Wtime() - start;
}

void let_reapers_work(void)
{
    usleep(350000);
}

CUdeviceptr share_new(size_t bytes)
{
    const CUdeviceptr buffer = allocate(bytes);
    share(buffer);
    CHECK(world_total(spy.mappings) >= world_size() - 1);
    return buffer;
}

void run_again(trial_t *trial)
{
    trial_load(trial);
    trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
}

trial_t *make_persistent(void)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 1000, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    run_again(trial);
    return trial;
}
