#include "buffer.h"

#include "fail.h"

#include <stdlib.h>

/* Exportable, as PyTorch's expandable segments are. */
static void map_virtual(CUdevice device, bench_buffer_t *buffer)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location = location};
    CUmemAccessDesc access = {.location = location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    BENCH_CUDA(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    buffer->bytes = (buffer->bytes + page - 1) / page * page;

    CUmemGenericAllocationHandle handle;
    BENCH_CUDA(cuMemCreate(&handle, buffer->bytes, &properties, 0));
    BENCH_CUDA(cuMemAddressReserve(&buffer->address, buffer->bytes, 0, 0, 0));
    BENCH_CUDA(cuMemMap(buffer->address, buffer->bytes, 0, handle, 0));
    BENCH_CUDA(cuMemSetAccess(buffer->address, buffer->bytes, &access, 1));
    BENCH_CUDA(cuMemRelease(handle)); /* the mapping keeps the memory */
}

bench_buffer_t bench_buffer_allocate(const bench_gpu_t *gpu, bench_memory_t memory, size_t bytes)
{
    bench_buffer_t buffer = {.memory = memory, .bytes = bytes};
    switch (memory) {
    case BENCH_DEVICE:
        BENCH_CUDA(cuMemAlloc(&buffer.address, bytes));
        break;
    case BENCH_POOL:
        BENCH_CUDA(cuMemAllocAsync(&buffer.address, bytes, gpu->stream));
        BENCH_CUDA(cuStreamSynchronize(gpu->stream));
        break;
    case BENCH_VIRTUAL:
        map_virtual(gpu->device, &buffer);
        break;
    case BENCH_MANAGED:
        BENCH_CUDA(cuMemAllocManaged(&buffer.address, bytes, CU_MEM_ATTACH_GLOBAL));
        break;
    case BENCH_PINNED:
        BENCH_CUDA(cuMemHostAlloc(&buffer.pointer, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
        break;
    default:
        buffer.pointer = bench_calloc(1, bytes);
    }
    return buffer;
}

void bench_buffer_free(const bench_gpu_t *gpu, const bench_buffer_t *buffer)
{
    switch (buffer->memory) {
    case BENCH_DEVICE:
    case BENCH_MANAGED:
        BENCH_CUDA(cuMemFree(buffer->address));
        break;
    case BENCH_POOL:
        BENCH_CUDA(cuMemFreeAsync(buffer->address, gpu->stream));
        BENCH_CUDA(cuStreamSynchronize(gpu->stream));
        break;
    case BENCH_VIRTUAL:
        BENCH_CUDA(cuMemUnmap(buffer->address, buffer->bytes));
        BENCH_CUDA(cuMemAddressFree(buffer->address, buffer->bytes));
        break;
    case BENCH_PINNED:
        BENCH_CUDA(cuMemFreeHost(buffer->pointer));
        break;
    default:
        free(buffer->pointer);
    }
}
