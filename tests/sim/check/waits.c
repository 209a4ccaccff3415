/* Which calls wait for a running kernel, and keep other threads out of the driver meanwhile. */
#include "harness.h"
#include "tests/sim/cuda_sim.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Long enough for a call that does not wait to return. */
#define PATIENCE_US 100000

static atomic_bool released;
static atomic_bool spinning;
static CUcontext context;
static CUmodule module;
static CUfunction unloaded;
static CUdeviceptr device_memory;
static void *host_memory;

static void spin(const cuda_sim_launch_t *launch)
{
    spinning = true;
    while (!released) {
        launch->pause();
    }
}

const cuda_sim_kernel_t cuda_sim_kernel_spin = {spin, {0}};
const cuda_sim_kernel_t cuda_sim_kernel_second = {spin, {0}};
const cuda_sim_kernel_t cuda_sim_kernel_third = {spin, {0}};

static void open_module(void)
{
    context = start(0);
    OK(cuModuleLoadData(&module, "image"));
}

static void start_kernel(CUstream stream)
{
    CUfunction function;
    released = spinning = false;
    OK(cuModuleGetFunction(&function, module, "spin"));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    while (!spinning) {
        usleep(100);
    }
}

static void stop_kernel(void)
{
    released = true;
    OK(cuCtxSynchronize());
}

static void *call_in_context(void *argument)
{
    void (**call)(void) = argument;
    OK(cuCtxSetCurrent(context));
    (*call)();
    CHECK(released);
    return NULL;
}

/* Until the other thread is in its call, this one's calls go on. */
static void *call_until_blocked(void *calls)
{
    while (!released) {
        int count;
        OK(cuDeviceGetCount(&count));
        ++*(atomic_int *)calls;
        usleep(100);
    }
    return NULL;
}

static void expect_stall(void (*call)(void))
{
    pthread_t caller;
    pthread_t bystander;
    atomic_int calls = 0;
    start_kernel(new_stream(CU_STREAM_NON_BLOCKING));
    CHECK(!pthread_create(&bystander, NULL, call_until_blocked, &calls));
    CHECK(!pthread_create(&caller, NULL, call_in_context, (void *)&call));
    for (int seen = -1; seen != calls; usleep(PATIENCE_US)) {
        seen = calls;
    }
    released = true;
    CHECK(!pthread_join(caller, NULL) && !pthread_join(bystander, NULL));
}

static void load_module(void)
{
    CUmodule other;
    OK(cuModuleLoadData(&other, "image"));
}

static void get_function(void)
{
    OK(cuModuleGetFunction(&unloaded, module, "second"));
}

static void ask_attribute(void)
{
    int threads;
    OK(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, unloaded));
    CHECK(threads == 1024);
}

static void ask_occupancy(void)
{
    int blocks;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, unloaded, 256, 0));
}

static void loading_stalls_once(void)
{
    open_module();
    expect_stall(load_module);
    expect_stall(get_function);
    expect_stall(ask_attribute);
    OK(cuModuleGetFunction(&unloaded, module, "third"));
    expect_stall(ask_occupancy);

    start_kernel(new_stream(CU_STREAM_NON_BLOCKING));
    get_function();
    ask_occupancy();
    OK(cuFuncLoad(unloaded));
    stop_kernel();
}

static void free_device(void)
{
    OK(cuMemFree(device_memory));
}

static void free_host(void)
{
    OK(cuMemFreeHost(host_memory));
}

static void unregister(void)
{
    OK(cuMemHostUnregister(host_memory));
}

static void freeing_stalls_and_allocating_does_not(void)
{
    static uint32_t word;
    open_module();
    start_kernel(new_stream(CU_STREAM_NON_BLOCKING));
    device_memory = allocate(4);
    host_memory = pinned_word();
    OK(cuMemHostRegister(&word, sizeof word, 0));
    stop_kernel();
    expect_stall(free_device);
    expect_stall(free_host);
    host_memory = &word;
    expect_stall(unregister);
}

static void unmapping_does_not_wait(void)
{
    open_module();
    start_kernel(NULL);
    CUdeviceptr base = map_two_pieces();
    OK(cuMemUnmap(base, 4 * MIB));
    OK(cuMemAddressFree(base, 6 * MIB));
    stop_kernel();
}

static CUevent event_on(CUstream stream)
{
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(event, stream));
    return event;
}

static void a_blocking_stream_waits_for_the_legacy_one_only(void)
{
    open_module();
    CUstream own = new_stream(CU_STREAM_DEFAULT);
    const CUstream others[] = {new_stream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD};
    for (int i = 0; i < 2; i++) {
        start_kernel(others[i]);
        GIVES(cuStreamQuery(CU_STREAM_LEGACY), CUDA_ERROR_NOT_READY);
        OK(cuEventQuery(event_on(own)));
        GIVES(cuEventQuery(event_on(CU_STREAM_LEGACY)), CUDA_ERROR_NOT_READY);
        stop_kernel();
    }
    start_kernel(CU_STREAM_LEGACY);
    OK(cuStreamQuery(own));
    GIVES(cuEventQuery(event_on(own)), CUDA_ERROR_NOT_READY);
    stop_kernel();
    start_kernel(new_stream(CU_STREAM_NON_BLOCKING));
    OK(cuStreamQuery(CU_STREAM_LEGACY));
    stop_kernel();
}

static void *query_own_stream(void *unused)
{
    OK(cuCtxSetCurrent(context));
    OK(cuStreamQuery(CU_STREAM_PER_THREAD));
    return unused;
}

static void each_thread_has_a_default_stream(void)
{
    pthread_t thread;
    open_module();
    start_kernel(CU_STREAM_PER_THREAD);
    CHECK(!pthread_create(&thread, NULL, query_own_stream, NULL) && !pthread_join(thread, NULL));
    GIVES(cuStreamQuery(CU_STREAM_PER_THREAD), CUDA_ERROR_NOT_READY);
    stop_kernel();
}

const test_case_t cases[] = {
    {NAMED(loading_stalls_once)},
    {NAMED(freeing_stalls_and_allocating_does_not)},
    {NAMED(unmapping_does_not_wait)},
    {NAMED(a_blocking_stream_waits_for_the_legacy_one_only)},
    {NAMED(each_thread_has_a_default_stream)},
    {NULL, NULL},
};
