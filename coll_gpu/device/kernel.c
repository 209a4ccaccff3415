/*
 * A context's kernels. Each is launched as a graph of one node whose arguments are replaced, which
 * takes the CPU half as long as cuLaunchKernel does. A graph runs once at a time, so each stream
 * has its own.
 */
#include "coll_gpu/device/context.h"

#include "coll_gpu/util.h"

extern const unsigned long long kernels_image[], policies_image[];

static CUDA_KERNEL_NODE_PARAMS node_of(CUfunction function, unsigned blocks, unsigned threads,
                                       void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = function,
                                     .gridDimX = blocks,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = threads,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = arguments};
}

static void unload(const coll_gpu_kernel_t *kernel)
{
    for (int i = 0; i < COLL_GPU_STREAMS && kernel->instance[i] != NULL; i++) {
        CU_CALL(cuGraphExecDestroy, kernel->instance[i]);
    }
    if (kernel->graph != NULL) {
        CU_CALL(cuGraphDestroy, kernel->graph);
    }
}

static coll_gpu_status_t load(coll_gpu_kernel_t *kernel, CUmodule module, const char *name,
                              int multiprocessors)
{
    void *arguments[] = {&(coll_gpu_batch_t){0}};
    int blocks = 0;

    unload(kernel); /* of an attempt that ran out of memory */
    *kernel = (coll_gpu_kernel_t){0};
    CU_TRY(cuModuleGetFunction, &kernel->function, module, name);
    /* This also loads the function, which the driver may have put off. */
    CU_TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel->function, COLL_GPU_THREADS,
           0);
    kernel->resident_blocks = (unsigned)(blocks * multiprocessors);

    CUDA_KERNEL_NODE_PARAMS node = node_of(kernel->function, 1, COLL_GPU_THREADS, arguments);
    CU_TRY(cuGraphCreate, &kernel->graph, 0);
    CU_TRY(cuGraphAddKernelNode, &kernel->node, kernel->graph, NULL, 0, &node);
    for (int i = 0; i < COLL_GPU_STREAMS; i++) {
        CU_TRY(cuGraphInstantiateWithFlags, &kernel->instance[i], kernel->graph, 0);
    }
    return COLL_GPU_DONE;
}

/* Loads the whole set now, since a lazy load would make some later launch wait for the GPU. */
static coll_gpu_status_t load_set(coll_gpu_context_t *context, int set)
{
#define X(name, strategy, mapping, slots, Arithmetic) "coll_gpu_" #name,
    static const char *const names[] = {COLL_GPU_KERNELS};
#undef X
    CUmodule *module = &context->module[set != COLL_GPU_DEFAULT_SET];

    COLL_GPU_TRY(coll_gpu_context_need_stream(context));
    if (*module == NULL) {
        CU_TRY(cuModuleLoadData, module,
               set == COLL_GPU_DEFAULT_SET ? kernels_image : policies_image);
    }
    for (int i = coll_gpu_first_kernel(set); i < coll_gpu_first_kernel(set + 1); i++) {
        COLL_GPU_TRY(load(&context->kernel[i], *module, names[i], context->multiprocessors));
    }
    return CU_CALL(cuFuncGetAttribute, &context->architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                   context->kernel[coll_gpu_first_kernel(set)].function);
}

coll_gpu_status_t coll_gpu_context_load(coll_gpu_context_t *context, unsigned kernel_sets)
{
    for (unsigned sets = kernel_sets & ~context->kernels_loaded; sets != 0; sets &= sets - 1) {
        unsigned bit = sets & -sets;
        int set = __builtin_ctz(bit);

        if ((context->kernels_tried & bit) == 0) {
            coll_gpu_status_t status = load_set(context, set);

            /* A lack of memory may end. Any other failure would only come again. */
            if (status == COLL_GPU_FALLBACK) {
                return status;
            }
            context->kernels_tried |= bit;
            context->kernels_result[set] =
                status == COLL_GPU_DONE ? CUDA_SUCCESS : coll_gpu_driver_failure;
        }
        COLL_GPU_TRY(coll_gpu_driver_status(context->kernels_result[set]));
        context->kernels_loaded |= bit;
    }
    return COLL_GPU_DONE;
}

void coll_gpu_context_unload(const coll_gpu_context_t *context)
{
    for (int i = 0; i < COLL_GPU_KERNEL_COUNT; i++) {
        unload(&context->kernel[i]);
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(context->module); i++) {
        if (context->module[i] != NULL) {
            CU_CALL(cuModuleUnload, context->module[i]);
        }
    }
}

coll_gpu_status_t coll_gpu_kernel_arm(coll_gpu_context_t *context, int id, unsigned blocks,
                                      unsigned threads, void *argument, CUstream stream)
{
    const coll_gpu_kernel_t *kernel = &context->kernel[id];
    void *arguments[] = {argument};
    CUDA_KERNEL_NODE_PARAMS node = node_of(kernel->function, blocks, threads, arguments);

    context->armed = kernel->instance[coll_gpu_stream_index(context, stream)];
    context->armed_with = argument;
    return CU_CALL(cuGraphExecKernelNodeSetParams, context->armed, kernel->node, &node);
}

coll_gpu_status_t coll_gpu_kernel_launch(const coll_gpu_context_t *context, CUstream stream)
{
    return CU_CALL(cuGraphLaunch, context->armed, stream);
}

/*
 * From Hopper on, the kernel itself awaits the one before it, and so may begin as that ends. That
 * saves 2 microseconds on a stream, but costs a little in a graph.
 */
coll_gpu_status_t coll_gpu_kernel_enqueue(const coll_gpu_context_t *context, int id,
                                          unsigned blocks, unsigned threads, void *argument,
                                          CUstream stream, bool capturing)
{
    CUlaunchAttribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {.gridDimX = blocks,
                             .gridDimY = 1,
                             .gridDimZ = 1,
                             .blockDimX = threads,
                             .blockDimY = 1,
                             .blockDimZ = 1,
                             .hStream = stream,
                             .attrs = &overlap,
                             .numAttrs = context->architecture >= 90 && !capturing};

    return CU_CALL(cuLaunchKernelEx, &config, context->kernel[id].function, &argument, NULL);
}
