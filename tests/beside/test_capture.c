/* Calls while another thread captures a graph in global mode, as PyTorch does by default. */
#include "beside.h"

#include <pthread.h>

typedef struct capture {
    CUcontext context;
    stream_kind_t kind;
    pthread_barrier_t gate; /* met when the capture has begun, and when it may end */
    CUgraph graph;
} capture_t;

static void *capture_spinner(void *argument)
{
    capture_t *capture = argument;
    CUstream stream = spinner_stream(capture->kind);
    CHECK_CUDA(cuCtxSetCurrent(capture->context));
    CHECK_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    spinner_launch(capture->kind);
    pthread_barrier_wait(&capture->gate);
    pthread_barrier_wait(&capture->gate);
    CHECK_CUDA(cuStreamEndCapture(stream, &capture->graph));
    return NULL;
}

static void expect_graph_runs(CUgraph graph)
{
    CUgraphExec instance;
    CHECK_CUDA(cuGraphInstantiate(&instance, graph, 0));
    CHECK_CUDA(cuGraphLaunch(instance, spinner_stream(STREAM_NON_BLOCKING)));
    spinner_stop();
    CHECK_CUDA(cuGraphExecDestroy(instance));
    CHECK_CUDA(cuGraphDestroy(graph));
}

/* A call must give the thread back in the mode that it found. */
static void expect_global_mode(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CHECK_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

/* The communicator's whole life lies within the capture. */
static void call_during_capture(const call_t *call, form_t form, stream_kind_t kind)
{
    capture_t capture = {.kind = kind};
    pthread_t thread;
    trial_t *trial = call_prepare(call, form);
    CHECK_CUDA(cuCtxGetCurrent(&capture.context));
    CHECK(pthread_barrier_init(&capture.gate, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, capture_spinner, &capture) == 0);

    pthread_barrier_wait(&capture.gate);
    trial->comm = duplicate_world();
    call_make(call, trial);
    CHECK_MPI(MPI_Comm_free(&trial->comm));
    expect_global_mode();
    pthread_barrier_wait(&capture.gate);

    CHECK(pthread_join(thread, NULL) == 0);
    pthread_barrier_destroy(&capture.gate);
    expect_graph_runs(capture.graph);
    call_finish(trial);
}

static void every_call_during_capture(stream_kind_t kind)
{
    for (const call_t *call = calls_of_job(); call->count; call++) {
        for (form_t form = 0; form < FORMS; form++) {
            call_during_capture(call, form, kind);
        }
    }
}

void test_capture_non_blocking(void)
{
    every_call_during_capture(STREAM_NON_BLOCKING);
}

/* While one of these two is captured, even a query of the legacy stream spoils the capture. */
void test_capture_ordinary(void)
{
    every_call_during_capture(STREAM_ORDINARY);
}

void test_capture_per_thread(void)
{
    every_call_during_capture(STREAM_PER_THREAD);
}
