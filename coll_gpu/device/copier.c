/*
 * The strategy `engine`: contiguous copies by the GPU's copy engines, which use no multiprocessor.
 */
#include "coll_gpu/device/launch.h"

#include "coll_gpu/device/memory.h"

#define LONG_UPLOAD 65536

/* Allocations may adjoin, but the driver refuses a copy that runs from one into the next. */
static bool is_inside_allocation(uint64_t seam)
{
    uint64_t id = coll_gpu_pointer_buffer_id(seam);

    return id != 0 && id == coll_gpu_pointer_buffer_id(seam - 1);
}

static bool continues(const coll_gpu_copier_t *copier, const coll_gpu_transfer_t *transfer)
{
    bool adjoins = transfer->targets == copier->targets;

    for (int i = 0; adjoins && i <= copier->targets; i++) {
        adjoins = coll_gpu_operand_start(coll_gpu_transfer_operand(transfer, i)) ==
                  copier->address[i] + copier->bytes;
    }
    for (int i = 0; adjoins && i <= copier->targets; i++) {
        adjoins = is_inside_allocation(copier->address[i] + copier->bytes);
    }
    return adjoins;
}

static coll_gpu_status_t copy_halves(CUstream stream, uint64_t to, uint64_t from, size_t half)
{
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = from,
                          .srcPitch = half,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = to,
                          .dstPitch = half,
                          .WidthInBytes = half,
                          .Height = 2};

    return CU_CALL(cuMemcpy2DAsync, &rows, stream);
}

/*
 * The driver does a short copy from the host in the context's turn on the GPU, as it would a
 * kernel. A copy of two rows it leaves to the copy engine, which serves all processes at once.
 */
static coll_gpu_status_t upload(CUstream stream, uint64_t to, uint64_t from, size_t bytes)
{
    COLL_GPU_TRY(copy_halves(stream, to, from, bytes / 2));
    return bytes % 2 == 0 ? COLL_GPU_DONE
                          : copy_halves(stream, to + bytes - 2, from + bytes - 2, 1);
}

void coll_gpu_copier_flush(coll_gpu_launch_t *launch)
{
    const uint64_t *address = launch->copier.address;
    uint64_t bytes = launch->copier.bytes;

    for (int i = 1; i <= launch->copier.targets && launch->result == COLL_GPU_DONE; i++) {
        launch->result =
            launch->from_host && !launch->context->under_mps && 1 < bytes && bytes < LONG_UPLOAD
                ? upload(launch->stream, address[i], address[0], bytes)
                : CU_CALL(cuMemcpyAsync, address[i], address[0], bytes, launch->stream);
    }
    launch->copier.targets = 0;
}

void coll_gpu_copier_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    coll_gpu_copier_t *copier = &launch->copier;

    if (launch->policy.coalesce && continues(copier, transfer)) {
        copier->bytes += transfer->bytes;
        return;
    }
    coll_gpu_copier_flush(launch);
    copier->targets = transfer->targets;
    copier->bytes = transfer->bytes;
    for (int i = 0; i <= transfer->targets; i++) {
        copier->address[i] = coll_gpu_operand_start(coll_gpu_transfer_operand(transfer, i));
    }
    launch->queued = true;
}
