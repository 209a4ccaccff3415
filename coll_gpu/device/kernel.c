#include "coll_gpu/device/kernel.h"

static CUDA_KERNEL_NODE_PARAMS node_of(CUfunction function, unsigned blocks, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = function,
                                     .gridDimX = blocks,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = COLL_GPU_THREADS,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = arguments};
}

coll_gpu_status_t coll_gpu_kernel_load(CUmodule module, const char *name, int multiprocessors,
                                       coll_gpu_kernel_t *kernel)
{
    coll_gpu_batch_t empty = {0};
    void *arguments[] = {&empty};
    CUfunction function = NULL;
    int blocks = 0;

    CU_TRY(cuModuleGetFunction, &function, module, name);
    /* This also loads the function, which the driver may have put off. */
    CU_TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, COLL_GPU_THREADS, 0);

    CUDA_KERNEL_NODE_PARAMS node = node_of(function, 1, arguments);
    CU_TRY(cuGraphCreate, &kernel->graph, 0);
    CU_TRY(cuGraphAddKernelNode, &kernel->node, kernel->graph, NULL, 0, &node);
    for (int i = 0; i < COLL_GPU_STREAMS; i++) {
        CU_TRY(cuGraphInstantiateWithFlags, &kernel->instance[i], kernel->graph, 0);
    }
    kernel->function = function;
    kernel->resident_blocks = (unsigned)(blocks * multiprocessors);
    return COLL_GPU_DONE;
}

void coll_gpu_kernel_unload(const coll_gpu_kernel_t *kernel)
{
    for (int i = 0; i < COLL_GPU_STREAMS; i++) {
        if (kernel->instance[i] != NULL) {
            CU_CALL(cuGraphExecDestroy, kernel->instance[i]);
        }
    }
    if (kernel->graph != NULL) {
        CU_CALL(cuGraphDestroy, kernel->graph);
    }
}

coll_gpu_status_t coll_gpu_kernel_launch(const coll_gpu_kernel_t *kernel, unsigned blocks,
                                         coll_gpu_batch_t *batch, CUstream stream)
{
    void *arguments[] = {batch};
    CUDA_KERNEL_NODE_PARAMS node = node_of(kernel->function, blocks, arguments);
    CUgraphExec instance = kernel->instance[batch->counter];

    CU_TRY(cuGraphExecKernelNodeSetParams, instance, kernel->node, &node);
    return CU_CALL(cuGraphLaunch, instance, stream);
}
