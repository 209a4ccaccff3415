#include "coll_gpu/cuda/table.h"

#include "coll_gpu/util.h"

/* For all tables in a context: what the banks and the fragments leave of 64 MiB. */
#define DEVICE_BYTES (2 * COLL_GPU_MIB)

static size_t bytes_of(const coll_gpu_table_t *table)
{
    return table->count * sizeof *table->runs;
}

/* The ranks have agreed on a path by now, so a full device must not fail the call. */
static CUresult allocate(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    CUdeviceptr copy = 0;

    table->on_device = context->table_bytes + bytes_of(table) <= DEVICE_BYTES &&
                       coll_gpu_cuda.cuMemAlloc(&copy, bytes_of(table)) == CUDA_SUCCESS;
    if (table->on_device) {
        context->table_bytes += bytes_of(table);
    } else {
        void *pinned = NULL;

        CU_TRY(cuMemHostAlloc(&pinned, bytes_of(table), CU_MEMHOSTALLOC_DEVICEMAP));
        copy = (uintptr_t)pinned;
    }
    table->context = context;
    table->device_runs = copy;
    return CUDA_SUCCESS;
}

CUresult coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    if (table->context == context) {
        return CUDA_SUCCESS;
    }
    coll_gpu_table_evict(table);

    CUresult result = allocate(table, context);
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuMemcpyAsync(table->device_runs, (uintptr_t)table->runs,
                                             bytes_of(table), context->stream);
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuStreamSynchronize(context->stream);
    }
    if (result != CUDA_SUCCESS) {
        coll_gpu_table_evict(table);
    }
    return result;
}

void coll_gpu_table_evict(coll_gpu_table_t *table)
{
    coll_gpu_context_t *context = table->context;

    if (context != NULL && coll_gpu_context_is_alive(context)) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(context->handle);
        coll_gpu_cuda.cuStreamSynchronize(context->stream);
        if (table->on_device) {
            coll_gpu_cuda.cuMemFree(table->device_runs);
            context->table_bytes -= bytes_of(table);
        } else {
            coll_gpu_cuda.cuMemFreeHost((void *)(uintptr_t)table->device_runs);
        }
        coll_gpu_context_leave(scope);
    }
    table->context = NULL;
}
