#include "coll_gpu/cuda/kernel.h"

#include <string.h>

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

CUresult coll_gpu_kernel_load(CUmodule module, const char *name, int multiprocessors,
                              coll_gpu_kernel_t *kernel)
{
    coll_gpu_batch_t empty = {0};
    void *arguments[] = {&empty};
    CUfunction function = NULL;
    int blocks = 0;

    CU_TRY(cuModuleGetFunction(&function, module, name));
    CU_TRY(cuFuncLoad(function));
    CU_TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, COLL_GPU_THREADS, 0));

    CUDA_KERNEL_NODE_PARAMS node = node_of(function, 1, arguments);
    CU_TRY(cuGraphCreate(&kernel->graph, 0));
    CU_TRY(cuGraphAddKernelNode(&kernel->node, kernel->graph, NULL, 0, &node));
    for (int i = 0; i < COLL_GPU_STREAMS; i++) {
        CU_TRY(cuGraphInstantiateWithFlags(&kernel->instance[i], kernel->graph, 0));
    }
    kernel->function = function;
    kernel->resident_blocks = (unsigned)(blocks * multiprocessors);
    return CUDA_SUCCESS;
}

void coll_gpu_kernel_unload(const coll_gpu_kernel_t *kernel)
{
    for (int i = 0; i < COLL_GPU_STREAMS; i++) {
        if (kernel->instance[i] != NULL) {
            coll_gpu_cuda.cuGraphExecDestroy(kernel->instance[i]);
        }
    }
    if (kernel->graph != NULL) {
        coll_gpu_cuda.cuGraphDestroy(kernel->graph);
    }
}

static CUresult set_arguments(const coll_gpu_kernel_t *kernel, unsigned blocks,
                              coll_gpu_batch_t *batch)
{
    void *arguments[] = {batch};
    CUDA_KERNEL_NODE_PARAMS node = node_of(kernel->function, blocks, arguments);

    return coll_gpu_cuda.cuGraphExecKernelNodeSetParams(kernel->instance[batch->counter],
                                                        kernel->node, &node);
}

/* In all but the flag and the stamp. */
static bool does_the_same(const coll_gpu_batch_t *a, const coll_gpu_batch_t *b, unsigned slots)
{
    size_t first = offsetof(coll_gpu_batch_t, tiles);

    return memcmp((const char *)a + first, (const char *)b + first,
                  COLL_GPU_BATCH_BYTES(slots) - first) == 0;
}

/*
 * A row of blocking or persistent calls takes two flags in turn, and its stamps rise evenly. The
 * launch that is on the stream keeps the arguments that it had.
 */
static CUresult guess_next(coll_gpu_preset_t *preset, const coll_gpu_batch_t *batch)
{
    preset->batch.flag = preset->flags[0];
    preset->batch.stamp = 2 * batch->stamp - preset->stamp;
    return set_arguments(preset->kernel, preset->blocks, &preset->batch);
}

CUresult coll_gpu_kernel_launch(const coll_gpu_kernel_t *kernel, unsigned blocks,
                                coll_gpu_batch_t *batch, unsigned slots, CUstream stream,
                                coll_gpu_preset_t *preset)
{
    bool repeats = preset->kernel == kernel && preset->blocks == blocks &&
                   does_the_same(&preset->batch, batch, slots);
    CUresult result = CUDA_SUCCESS;

    if (!repeats || preset->batch.flag != batch->flag || preset->batch.stamp != batch->stamp) {
        result = set_arguments(kernel, blocks, batch);
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuGraphLaunch(kernel->instance[batch->counter], stream);
    }
    preset->kernel = result == CUDA_SUCCESS ? kernel : NULL;
    preset->blocks = blocks;
    memcpy(&preset->batch, batch, COLL_GPU_BATCH_BYTES(slots));
    if (result == CUDA_SUCCESS && repeats && batch->flag == preset->flags[1] &&
        guess_next(preset, batch) != CUDA_SUCCESS) {
        preset->kernel = NULL;
    }
    preset->flags[1] = preset->flags[0];
    preset->flags[0] = batch->flag;
    preset->stamp = batch->stamp;
    return result;
}
