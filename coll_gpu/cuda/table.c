#include "coll_gpu/cuda/table.h"

CUresult coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    size_t bytes = table->count * sizeof *table->runs;
    CUdeviceptr copy = 0;

    if (table->context == context) {
        return CUDA_SUCCESS;
    }
    coll_gpu_table_evict(table);
    CU_TRY(cuMemAlloc(&copy, bytes));
    table->context = context;
    table->device_runs = copy;

    CUresult result =
        coll_gpu_cuda.cuMemcpyAsync(copy, (uintptr_t)table->runs, bytes, context->stream);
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
        bool entered = coll_gpu_context_enter(context->handle);
        coll_gpu_cuda.cuStreamSynchronize(context->stream);
        coll_gpu_cuda.cuMemFree(table->device_runs);
        coll_gpu_context_leave(entered);
    }
    table->context = NULL;
}
