/* What a capture records, how graphs are ordered, and how long they keep a user object. */
#include "harness.h"
#include "tests/sim/cuda_sim.h"
#include "tests/sim/cuda_sim_faults.h"

#include <unistd.h>

/* Appends a digit to the number in a word. */
static void append(const cuda_sim_launch_t *launch)
{
    uint32_t *word = launch->memory(*(uint64_t *)launch->params[0], 4, 4);
    *word = *word * 10 + *(uint32_t *)launch->params[1];
}

static void spin(const cuda_sim_launch_t *launch)
{
    while (!__atomic_load_n((uint32_t *)launch->memory(*(uint64_t *)launch->params[0], 4, 4),
                            __ATOMIC_ACQUIRE)) {
        launch->pause();
    }
}

const cuda_sim_kernel_t cuda_sim_kernel_append = {append, {sizeof(uint64_t), sizeof(uint32_t)}};
const cuda_sim_kernel_t cuda_sim_kernel_spin = {spin, {sizeof(uint64_t)}};

static CUfunction appender;
static CUfunction spinner;

static CUcontext start_with_kernels(void)
{
    CUmodule module;
    CUcontext context = start(0);
    OK(cuModuleLoadData(&module, "image"));
    OK(cuModuleGetFunction(&appender, module, "append"));
    OK(cuModuleGetFunction(&spinner, module, "spin"));
    return context;
}

static void launch(CUfunction function, CUstream stream, CUdeviceptr word, uint32_t digit)
{
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &overlap, 1};
    OK(cuLaunchKernelEx(&config, function, (void *[]){&word, &digit}, NULL));
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

static CUgraph graph_of(CUstream stream, CUstreamCaptureStatus wanted)
{
    CUstreamCaptureStatus status;
    CUgraph graph = NULL;
    OK(cuStreamGetCaptureInfo_v3(stream, &status, NULL, &graph, NULL, NULL, NULL));
    CHECK(status == wanted);
    return graph;
}

static void a_chain_is_replayed_in_order(void)
{
    start_with_kernels();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4);
    uint32_t *result = pinned_word();
    *result = 0;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(word, 1, 1, stream));
    launch(appender, stream, word, 2);
    launch(appender, stream, word, 3);
    OK(cuMemcpyDtoHAsync(result, word, 4, stream));
    CUgraphExec executable = end_capture(stream);
    OK(cuCtxSynchronize());
    CHECK(*result == 0);
    for (int i = 0; i < 2; i++, *result = 0) {
        OK(cuGraphLaunch(executable, i ? stream : NULL));
        OK(cuCtxSynchronize());
        CHECK(*result == 123);
    }
}

static void launches_of_an_executable_follow_each_other(void)
{
    defer_forever();
    start_with_kernels();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream second = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4);
    OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch(appender, first, word, 2);
    CUgraphExec executable = end_capture(first);
    OK(cuMemsetD32Async(word, 1, 1, first));
    OK(cuGraphLaunch(executable, first));
    OK(cuGraphLaunch(executable, second));
    OK(cuStreamSynchronize(second));
    CHECK(peek_word(word) == 122);
}

static void a_wait_for_the_captured_stream_spoils_it(void)
{
    CUgraph graph;
    start_with_kernels();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4);
    CHECK(!graph_of(stream, CU_STREAM_CAPTURE_STATUS_NONE));
    for (int i = 0; i < 2; i++) {
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        GIVES(i ? cuStreamQuery(stream) : cuStreamSynchronize(stream),
              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        CHECK(!graph_of(stream, CU_STREAM_CAPTURE_STATUS_INVALIDATED));
        GIVES(cuMemsetD32Async(word, 1, 1, stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        GIVES(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

static void note_destruction(void *word)
{
    CUcontext context;
    GIVES(cuCtxGetCurrent(&context), CUDA_ERROR_NOT_PERMITTED);
    __atomic_store_n((uint32_t *)word, 1, __ATOMIC_RELEASE);
}

static void expect_alive(const uint32_t *destroyed)
{
    usleep(20000);
    CHECK(!__atomic_load_n(destroyed, __ATOMIC_ACQUIRE));
}

static void a_user_object_outlives_the_queued_launches(void)
{
    static uint32_t destroyed;
    CUuserObject object;
    start_with_kernels();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *gate = pinned_word();
    *gate = 0;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUgraph graph = graph_of(stream, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(cuUserObjectCreate(&object, &destroyed, note_destruction, 2,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphRetainUserObject(graph, object, 1, 0));
    OK(cuUserObjectRelease(object, 1));
    launch(spinner, stream, (uintptr_t)gate, 0);
    expect_alive(&destroyed);
    CUgraphExec executable = end_capture(stream);
    expect_alive(&destroyed);
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
    expect_alive(&destroyed);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    await_word(&destroyed, 1);
}

static void streams_go_on_beside_a_waiting_kernel(void)
{
    start_with_kernels();
    CUstream waiting = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr gate = allocate(4);
    OK(cuMemsetD32Async(gate, 0, 1, waiting));
    OK(cuStreamSynchronize(waiting));
    const unsigned long before = cuSimCostlyCalls();
    launch(spinner, waiting, gate, 0);
    launch(appender, new_stream(CU_STREAM_NON_BLOCKING), gate, 1);
    CHECK(cuSimCostlyCalls() == before);
    OK(cuStreamSynchronize(waiting));
    CHECK(cuSimCostlyCalls() > before);
}

static void a_fault_ends_a_waiting_kernel(void)
{
    start_with_kernels();
    uint32_t *gate = pinned_word();
    *gate = 0;
    launch(spinner, new_stream(CU_STREAM_NON_BLOCKING), (uintptr_t)gate, 0);
    usleep(20000);
    launch(appender, new_stream(CU_STREAM_NON_BLOCKING), 4, 1);
    GIVES(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void only_a_stream_has_a_context(void)
{
    CUcontext found;
    CUcontext context = start_with_kernels();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    const CUstream streams[] = {stream, NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
    for (int i = 0; i < 4; i++, found = NULL) {
        OK(cuStreamGetCtx(streams[i], &found));
        CHECK(found == context);
    }
    OK(cuStreamDestroy(stream));
    GIVES(cuStreamGetCtx(stream, &found), CUDA_ERROR_INVALID_HANDLE);
    GIVES(cuStreamGetCtx((CUstream)spinner, &found), CUDA_ERROR_INVALID_HANDLE);
    GIVES(cuStreamGetCtx(as_pointer(0x1234), &found), CUDA_ERROR_INVALID_HANDLE);
}

const test_case_t cases[] = {
    {NAMED(a_chain_is_replayed_in_order)},
    {NAMED(launches_of_an_executable_follow_each_other)},
    {NAMED(a_wait_for_the_captured_stream_spoils_it)},
    {NAMED(a_user_object_outlives_the_queued_launches)},
    {NAMED(streams_go_on_beside_a_waiting_kernel)},
    {NAMED(a_fault_ends_a_waiting_kernel)},
    {NAMED(only_a_stream_has_a_context)},
    {NULL, NULL},
};
