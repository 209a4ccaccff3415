#include "coll_gpu/device/copier.h"

#include "coll_gpu/device/memory.h"

#define LONG_UPLOAD 65536

void coll_gpu_copier_hold(coll_gpu_copier_t *copier, const coll_gpu_transfer_t *transfer)
{
    copier->targets = transfer->targets;
    copier->bytes = transfer->bytes;
    copier->from = coll_gpu_operand_start(transfer->source);
    for (int i = 0; i < transfer->targets; i++) {
        copier->to[i] = coll_gpu_operand_start(&transfer->target[i]);
    }
}

/* Allocations may adjoin, but the driver refuses a copy that runs from one into the next. */
static bool is_inside_allocation(uint64_t seam)
{
    uint64_t id = coll_gpu_pointer_buffer_id(seam);

    return id != 0 && id == coll_gpu_pointer_buffer_id(seam - 1);
}

bool coll_gpu_copier_extend(coll_gpu_copier_t *copier, const coll_gpu_transfer_t *transfer)
{
    bool adjoins = transfer->targets == copier->targets &&
                   coll_gpu_operand_start(transfer->source) == copier->from + copier->bytes;

    for (int i = 0; adjoins && i < copier->targets; i++) {
        adjoins = coll_gpu_operand_start(&transfer->target[i]) == copier->to[i] + copier->bytes;
    }
    for (int i = 0; adjoins && i < copier->targets; i++) {
        adjoins = is_inside_allocation(copier->to[i] + copier->bytes);
    }
    if (!adjoins || !is_inside_allocation(copier->from + copier->bytes)) {
        return false;
    }
    copier->bytes += transfer->bytes;
    return true;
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

coll_gpu_status_t coll_gpu_copier_flush(coll_gpu_copier_t *copier, CUstream stream, bool from_host)
{
    coll_gpu_status_t result = COLL_GPU_DONE;

    for (int i = 0; i < copier->targets && result == COLL_GPU_DONE; i++) {
        result = from_host && 1 < copier->bytes && copier->bytes < LONG_UPLOAD
                     ? upload(stream, copier->to[i], copier->from, copier->bytes)
                     : CU_CALL(cuMemcpyAsync, copier->to[i], copier->from, copier->bytes, stream);
    }
    copier->targets = 0;
    return result;
}
