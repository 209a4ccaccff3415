/* Kernel launches: running a host twin, and checking each of its memory accesses. */
#include "graph.h"
#include "kernel.h"
#include "space.h"

#include <setjmp.h>
#include <string.h>

#define WINDOWS 32 /* more buffers than a kernel usually has */
#define MAX_PARAM_BYTES 32764
#define ACCESSES_BEFORE_DOOM 8
#define PAUSE_NS 1000000

typedef struct launch_work {
    sim_work_t work;
    CUfunction function;
    cuda_sim_launch_t launch;
    void *params[CUDA_SIM_MAX_PARAMS];
    CUresult fault;
    jmp_buf escape;
    sim_window_t windows[WINDOWS]; /* no memory goes away until the kernel pauses or ends */
    unsigned misses;
    unsigned latest;
    _Alignas(16) char astray[16];               /* stands for memory across a bad link */
    unsigned accesses;                          /* of a kernel that is to fault */
    _Alignas(SIM_WORK_ALIGNMENT) char values[]; /* the arguments, each aligned alike */
} launch_work_t;

static _Thread_local launch_work_t *running;

static _Noreturn void fault(CUresult error, const char *what, uint64_t address, size_t bytes)
{
    sim_log("kernel %s made %s access of %zu bytes at %#llx", running->function->name, what, bytes,
            (unsigned long long)address);
    running->fault = error;
    longjmp(running->escape, 1);
}

static __attribute__((noinline)) void *look_up(launch_work_t *item, uint64_t address, size_t bytes)
{
    if (!bytes) {
        return sim_space_host(address);
    }
    sim_window_t window;
    sim_lock();
    bool allowed = sim_space_window(item->work.context, SIM_BY_KERNEL, address, bytes, &window);
    sim_unlock();
    if (!allowed) {
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal", address, bytes);
    }
    item->latest = item->misses++ % WINDOWS;
    item->windows[item->latest] = window;
    return window.host + (address - window.base);
}

/* Kernels visit their buffers in turn, so the search goes round from the latest hit. */
static inline void *locate(launch_work_t *item, uint64_t address, size_t bytes, size_t alignment)
{
    if (alignment > 1 &&
        (alignment & (alignment - 1) ? address % alignment : address & (alignment - 1))) {
        fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned", address, bytes);
    }
    unsigned known = item->misses < WINDOWS ? item->misses : WINDOWS;
    for (unsigned left = known, i = item->latest; left; left--, i = i + 1 < known ? i + 1 : 0) {
        const sim_window_t *window = &item->windows[i];
        uint64_t offset = address - window->base;
        if (offset < window->size && bytes <= window->size - offset) {
            item->latest = i;
            return window->host + offset;
        }
    }
    return look_up(item, address, bytes);
}

static void *memory(uint64_t address, size_t bytes, size_t alignment)
{
    launch_work_t *item = running;
    void *host = locate(item, address, bytes, alignment);
    bool lost = item->windows[item->latest].link == SIM_LOSSY && sim_is_spoilt(address, bytes);
    return lost && bytes <= sizeof item->astray ? item->astray : host;
}

static const void *source(uint64_t address, size_t bytes, size_t alignment)
{
    launch_work_t *item = running;
    const void *host = locate(item, address, bytes, alignment);
    sim_link_t link = item->windows[item->latest].link;
    if (sim_is_pcie(link)) {
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a read across PCIe, an", address, bytes);
    }
    if (link == SIM_NOISY && sim_is_spoilt(address, bytes)) {
        *(char *)memcpy(item->astray, host, bytes) ^= 1;
        return item->astray;
    }
    return host;
}

static void count_towards_doom(void)
{
    if (running->accesses++ == ACCESSES_BEFORE_DOOM) {
        longjmp(running->escape, 1);
    }
}

static void *doomed_memory(uint64_t address, size_t bytes, size_t alignment)
{
    count_towards_doom();
    return memory(address, bytes, alignment);
}

static const void *doomed_source(uint64_t address, size_t bytes, size_t alignment)
{
    count_towards_doom();
    return source(address, bytes, alignment);
}

static void pause_kernel(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    sim_space_end_access();
    sim_sleep(&never, sim_now() + PAUSE_NS);
    running->misses = running->latest = 0;
    bool killed = running->work.context->error != CUDA_SUCCESS;
    sim_space_begin_access();
    if (killed) {
        longjmp(running->escape, 1);
    }
}

static size_t padded(size_t bytes)
{
    return bytes + -bytes % SIM_WORK_ALIGNMENT;
}

static void locate_params(launch_work_t *item)
{
    const size_t *sizes = item->function->twin->param_sizes;
    char *next = item->values;
    for (int i = 0; i < CUDA_SIM_MAX_PARAMS && sizes[i]; next += padded(sizes[i++])) {
        item->params[i] = next;
    }
    item->launch.params = item->params;
}

static CUresult run_kernel(sim_work_t *work)
{
    running = (launch_work_t *)work;
    locate_params(running);
    sim_space_begin_access();
    if (!setjmp(running->escape)) {
        running->function->twin->run(&running->launch);
    }
    sim_space_end_access();
    return running->fault;
}

static bool fits_device(const cuda_sim_launch_t *launch)
{
    uint64_t threads = 1;
    for (int i = 0; i < 3; i++) {
        if (!launch->grid[i] || launch->grid[i] > (i ? SIM_MAX_GRID_YZ : INT32_MAX) ||
            launch->block[i] > (i == 2 ? SIM_MAX_BLOCK_Z : SIM_THREADS_PER_BLOCK)) {
            return false;
        }
        threads *= launch->block[i];
    }
    return threads && threads <= SIM_THREADS_PER_BLOCK;
}

static CUresult admit_kernel(sim_work_t *work, CUstream stream)
{
    launch_work_t *item = (launch_work_t *)work;
    CUfunction f = item->function;
    SIM_TRY(sim_object_status(f));
    if (f->head.context != stream->head.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    f->loaded = true;
    if (sim_fault_kernel(f->name)) {
        item->launch.memory = doomed_memory;
        item->launch.source = doomed_source;
        item->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return CUDA_SUCCESS;
}

CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS *params, sim_work_t **work)
{
    SIM_REQUIRE(params);
    CUfunction f = params->func;
    SIM_TRY(sim_object_status(f));
    if (params->extra) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    cuda_sim_launch_t launch = {.grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
                                .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
                                .memory = memory,
                                .source = source,
                                .pause = pause_kernel};
    SIM_REQUIRE(fits_device(&launch) && params->sharedMemBytes <= SIM_SHARED_BYTES);

    const size_t *sizes = f->twin->param_sizes;
    size_t count = 0;
    size_t bytes = 0;
    for (; count < CUDA_SIM_MAX_PARAMS && sizes[count]; count++) {
        SIM_REQUIRE(params->kernelParams && params->kernelParams[count]);
        bytes += sizes[count];
    }
    SIM_REQUIRE(bytes <= MAX_PARAM_BYTES);

    launch_work_t *item =
        sim_work_new(run_kernel, sizeof *item + bytes + count * SIM_WORK_ALIGNMENT);
    item->work.admit = admit_kernel;
    item->function = f;
    item->launch = launch;
    locate_params(item);
    for (size_t i = 0; i < count; i++) {
        memcpy(item->params[i], params->kernelParams[i], sizes[i]);
    }
    *work = &item->work;
    return CUDA_SUCCESS;
}

CUresult sim_launch_end(CUstream stream)
{
    bool waits = sim_settings.launch_blocking && !sim_capture_graph(stream);
    return waits ? sim_mark_wait(sim_stream_end(stream)) : CUDA_SUCCESS;
}

static CUresult launch_kernel(const CUDA_KERNEL_NODE_PARAMS *params, CUstream stream)
{
    sim_work_t *work;
    SIM_TRY(sim_stream_resolve_recordable(&stream));
    SIM_TRY(sim_kernel_work(params, &work));
    SIM_TRY(sim_stream_add(stream, work));
    return sim_launch_end(stream);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    const CUDA_KERNEL_NODE_PARAMS params = {
        f,         gridDimX,       gridDimY,     gridDimZ, blockDimX, blockDimY,
        blockDimZ, sharedMemBytes, kernelParams, extra,    NULL,      NULL};
    return launch_kernel(&params, hStream);
}

/* A kernel that may start before the previous one has ended does not have to. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_REQUIRE(config && (config->attrs || !config->numAttrs));
    for (unsigned i = 0; i < config->numAttrs; i++) {
        CUlaunchAttributeID id = config->attrs[i].id;
        if (id != CU_LAUNCH_ATTRIBUTE_IGNORE &&
            id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            return CUDA_ERROR_NOT_SUPPORTED;
        }
    }
    const CUDA_KERNEL_NODE_PARAMS params = {f,
                                            config->gridDimX,
                                            config->gridDimY,
                                            config->gridDimZ,
                                            config->blockDimX,
                                            config->blockDimY,
                                            config->blockDimZ,
                                            config->sharedMemBytes,
                                            kernelParams,
                                            extra,
                                            NULL,
                                            NULL};
    return launch_kernel(&params, config->hStream);
}
