#include "spinner.h"

#include "spin.h"
#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"

#include <unistd.h>

enum {
    LIMIT_MS = 10000,
    FILLING_THREADS = 512
};

extern const unsigned long long spin_kernel_image[];

static CUmodule module;
static CUfunction kernel;
static CUstream streams[STREAM_KINDS] = {
    [STREAM_PER_THREAD] = CU_STREAM_PER_THREAD, [STREAM_LEGACY] = CU_STREAM_LEGACY};
static struct {
    spin_t spinner;
    spin_t delay;
} * pinned;

void spinner_open(void)
{
    CHECK_CUDA(cuModuleLoadData(&module, spin_kernel_image));
    CHECK_CUDA(cuModuleGetFunction(&kernel, module, "spin"));
    CHECK_CUDA(cuStreamCreate(&streams[STREAM_NON_BLOCKING], CU_STREAM_NON_BLOCKING));
    CHECK_CUDA(cuStreamCreate(&streams[STREAM_ORDINARY], CU_STREAM_DEFAULT));
    CHECK_CUDA(cuMemHostAlloc((void **)&pinned, sizeof *pinned, CU_MEMHOSTALLOC_DEVICEMAP));

    /* A first launch may wait for the device, or be forbidden by a capture. */
    spinner_delay(STREAM_NON_BLOCKING, 0);
    CHECK_CUDA(cuCtxSynchronize());
}

void spinner_close(void)
{
    CHECK_CUDA(cuMemFreeHost(pinned));
    CHECK_CUDA(cuStreamDestroy(streams[STREAM_ORDINARY]));
    CHECK_CUDA(cuStreamDestroy(streams[STREAM_NON_BLOCKING]));
    CHECK_CUDA(cuModuleUnload(module));
}

CUstream spinner_stream(stream_kind_t kind)
{
    return streams[kind];
}

static void launch(spin_t *shared, stream_kind_t kind, unsigned milliseconds, unsigned blocks)
{
    uint64_t limit_ns = milliseconds * UINT64_C(1000000);
    *shared = (spin_t){.state = SPIN_QUEUED};
    CHECK_CUDA(cuLaunchKernel(kernel, blocks, 1, 1, blocks > 1 ? FILLING_THREADS : 1, 1, 1, 0,
                              streams[kind], (void *[]){&shared, &limit_ns}, NULL));
}

static uint32_t state(void)
{
    return __atomic_load_n(&pinned->spinner.state, __ATOMIC_ACQUIRE);
}

void spinner_launch(stream_kind_t kind)
{
    launch(&pinned->spinner, kind, LIMIT_MS, 1);
}

void spinner_start(stream_kind_t kind)
{
    spinner_launch(kind);
    while (state() == SPIN_QUEUED) {
        usleep(100);
    }
}

void spinner_release(void)
{
    __atomic_store_n(&pinned->spinner.release, 1, __ATOMIC_RELEASE);
}

void spinner_stop(void)
{
    spinner_release();
    CHECK_CUDA(cuCtxSynchronize());
    if (state() == SPIN_EXPIRED) {
        FAIL("the program's own kernel ran out of time: something waited for it");
    }
    CHECK(state() == SPIN_RELEASED);
}

void spinner_delay(stream_kind_t kind, unsigned milliseconds)
{
    launch(&pinned->delay, kind, milliseconds, 1);
}

void spinner_fill_gpu(unsigned milliseconds)
{
    CUdevice device;
    int multiprocessors;
    int blocks;

    CHECK_CUDA(cuCtxGetDevice(&device));
    CHECK_CUDA(
        cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    CHECK_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, FILLING_THREADS, 0));
    launch(&pinned->delay, STREAM_NON_BLOCKING, milliseconds, multiprocessors * blocks);
}
