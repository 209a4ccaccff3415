/* What a stream capture forbids. */
#include "harness.h"
#include "tests/sim/cuda_sim.h"

#include <pthread.h>

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static CUcontext context;
static int runs;

static void count(const cuda_sim_launch_t *launch)
{
    (void)launch;
    runs++;
}

const cuda_sim_kernel_t cuda_sim_kernel_count = {count, {0}};

static CUresult end(CUstream stream)
{
    CUgraph graph;
    return cuStreamEndCapture(stream, &graph);
}

static void a_captured_kernel_runs_with_its_graph(void)
{
    CUmodule module;
    CUfunction function;
    CUgraph graph;
    CUgraphExec instance;
    start(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuModuleLoadData(&module, "image"));
    OK(cuModuleGetFunction(&function, module, "count"));
    OK(cuStreamBeginCapture(stream, GLOBAL));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){NULL}, NULL));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuCtxSynchronize());
    CHECK(runs == 0);
    OK(cuGraphInstantiate(&instance, graph, 0));
    OK(cuGraphLaunch(instance, stream));
    OK(cuCtxSynchronize());
    CHECK(runs == 1);
    GIVES(end(stream), CUDA_ERROR_ILLEGAL_STATE);
}

typedef struct attempt {
    CUstreamCaptureMode mode;
    CUresult wanted;
} attempt_t;

static void *make_unsafe_calls(void *argument)
{
    static uint32_t word;
    attempt_t attempt = *(attempt_t *)argument;
    CUdeviceptr address = 0;
    CUevent event;
    OK(cuCtxSetCurrent(context));
    OK(cuThreadExchangeStreamCaptureMode(&attempt.mode));
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, stream));
    GIVES(cuEventQuery(event), attempt.wanted);
    GIVES(cuEventSynchronize(event), attempt.wanted);
    GIVES(cuStreamQuery(stream), attempt.wanted);
    GIVES(cuStreamSynchronize(stream), attempt.wanted);
    GIVES(cuMemAlloc(&address, 4), attempt.wanted);
    GIVES(cuMemFree(address), attempt.wanted);
    GIVES(cuMemHostRegister(&word, sizeof word, 0), attempt.wanted);
    GIVES(cuMemHostUnregister(&word), attempt.wanted);
    OK(cuThreadExchangeStreamCaptureMode(&attempt.mode));
    return NULL;
}

static void expect(CUstreamCaptureMode capture, CUstreamCaptureMode caller, bool same_thread,
                   bool forbidden)
{
    attempt_t attempt = {caller, forbidden ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS};
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_t thread;
    OK(cuStreamBeginCapture(stream, capture));
    if (same_thread) {
        make_unsafe_calls(&attempt);
    } else {
        CHECK(!pthread_create(&thread, NULL, make_unsafe_calls, &attempt));
        CHECK(!pthread_join(thread, NULL));
    }
    GIVES(end(stream), forbidden ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
}

static void the_modes_decide_on_unsafe_calls(void)
{
    context = start(0);
    expect(GLOBAL, GLOBAL, false, true);
    expect(GLOBAL, LOCAL, false, false);
    expect(GLOBAL, RELAXED, false, false);
    expect(LOCAL, GLOBAL, false, false);
    expect(LOCAL, GLOBAL, true, true);
    expect(GLOBAL, RELAXED, true, false);
    expect(RELAXED, GLOBAL, true, false);
}

static void a_blocking_capture_bars_the_legacy_stream(void)
{
    CUstreamCaptureStatus status;
    start(0);
    CUdeviceptr address = allocate(4);
    const CUstream streams[] = {new_stream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD};
    for (int i = 0; i < 2; i++) {
        OK(cuStreamBeginCapture(streams[i], RELAXED));
        GIVES(cuStreamIsCapturing(CU_STREAM_LEGACY, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        OK(cuMemsetD32Async(address, 0, 1, new_stream(CU_STREAM_DEFAULT)));
        OK(cuStreamIsCapturing(streams[i], &status));
        CHECK(status == CU_STREAM_CAPTURE_STATUS_ACTIVE);
        GIVES(i ? cuStreamQuery(NULL) : cuMemsetD32(address, 0, 1),
              CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        OK(cuStreamIsCapturing(streams[i], &status));
        CHECK(status == CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        GIVES(end(streams[i]), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

static void any_capture_bars_a_wait_for_the_context(void)
{
    CUstreamCaptureStatus status;
    start(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuStreamBeginCapture(stream, RELAXED));
    OK(cuStreamIsCapturing(CU_STREAM_LEGACY, &status));
    CHECK(status == CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuStreamQuery(CU_STREAM_LEGACY));
    GIVES(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    GIVES(end(stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

const test_case_t cases[] = {
    {NAMED(a_captured_kernel_runs_with_its_graph)},
    {NAMED(the_modes_decide_on_unsafe_calls)},
    {NAMED(a_blocking_capture_bars_the_legacy_stream)},
    {NAMED(any_capture_bars_a_wait_for_the_context)},
    {NULL, NULL},
};
