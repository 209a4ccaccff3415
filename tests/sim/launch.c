/* Kernel launches: running a host twin, and checking each of its memory accesses. */
#include "kernel.h"
#include "queue.h"
#include "space.h"

#include <setjmp.h>
#include <string.h>

#define WINDOWS 32 /* more buffers than a kernel usually has */
#define PARAM_ALIGNMENT 64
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
    unsigned accesses; /* of a kernel that is to fault */
    char values[];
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
static void *memory(uint64_t address, size_t bytes, size_t alignment)
{
    launch_work_t *item = running;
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

static void *doomed_memory(uint64_t address, size_t bytes, size_t alignment)
{
    if (running->accesses++ == ACCESSES_BEFORE_DOOM) {
        longjmp(running->escape, 1);
    }
    return memory(address, bytes, alignment);
}

static void pause_kernel(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    sim_space_end_access();
    sim_sleep(&never, sim_now() + PAUSE_NS);
    running->misses = running->latest = 0;
    sim_space_begin_access();
}

static CUresult run_kernel(sim_work_t *work)
{
    running = (launch_work_t *)work;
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

CUresult sim_kernel_launch(const CUDA_KERNEL_NODE_PARAMS *params, CUstream stream)
{
    CUfunction f = params->func;
    SIM_TRY(sim_object_status(f));
    SIM_TRY(sim_stream_resolve(&stream));
    if (f->head.context != stream->head.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (params->extra) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    cuda_sim_launch_t launch = {.grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
                                .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
                                .memory = memory,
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

    launch_work_t *item = sim_work_new(run_kernel, sizeof *item + bytes + count * PARAM_ALIGNMENT);
    f->loaded = true;
    item->function = f;
    item->launch = launch;
    item->launch.params = item->params;
    if (sim_fault_kernel(f->name)) {
        item->launch.memory = doomed_memory;
        item->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    char *next = item->values;
    for (size_t i = 0; i < count; i++) {
        next += -(uintptr_t)next % PARAM_ALIGNMENT;
        item->params[i] = memcpy(next, params->kernelParams[i], sizes[i]);
        next += sizes[i];
    }
    sim_mark_t done = sim_stream_submit(stream, &item->work);
    return sim_settings.launch_blocking ? sim_mark_wait(done) : CUDA_SUCCESS;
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
    SIM_TRY(sim_stream_find(&hStream));
    CUgraph graph = sim_capture_graph(hStream);
    return graph ? sim_graph_add(graph, &params) : sim_kernel_launch(&params, hStream);
}
