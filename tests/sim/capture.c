/* Stream capture: which calls a capture forbids, and spoils itself over. */
#include "graph.h"

#include <stdlib.h>

typedef struct capture {
    CUstream stream;
    CUstreamCaptureMode mode;
    uint64_t thread;
    cuuint64_t id;
    CUgraph graph;
    bool spoiled;
    struct capture *next;
} capture_t;

static capture_t *captures;
static cuuint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static capture_t **link_to(CUstream stream)
{
    capture_t **link = &captures;
    while (*link && (*link)->stream != stream) {
        link = &(*link)->next;
    }
    return link;
}

/* Whether there is such a capture. One whose stream or context is gone forbids nothing. */
static bool any(bool (*forbids)(const capture_t *capture, void *subject), void *subject, bool spoil)
{
    bool found = false;
    for (capture_t *capture = captures; capture; capture = capture->next) {
        if (sim_object_status(capture->stream) == CUDA_SUCCESS && forbids(capture, subject)) {
            capture->spoiled |= spoil;
            found = true;
        }
    }
    return found;
}

static bool binds_thread(const capture_t *capture, void *unused)
{
    (void)unused;
    if (capture->thread == sim_thread()) {
        return thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
               capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool is_awaited_by(const capture_t *capture, void *subject)
{
    CUstream stream = subject;
    return stream == capture->stream->head.context->legacy &&
           sim_stream_waits_for(stream, capture->stream);
}

static bool is_in_context(const capture_t *capture, void *context)
{
    return capture->stream->head.context == context;
}

CUresult sim_capture_check_unsafe(void)
{
    return any(binds_thread, NULL, true) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult sim_capture_check_stream(CUstream stream)
{
    capture_t *own = *link_to(stream);
    if (own) {
        bool was_spoiled = own->spoiled;
        own->spoiled = true;
        return was_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                           : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return any(is_awaited_by, stream, true) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult sim_capture_check_context(CUcontext context)
{
    return any(is_in_context, context, true) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUgraph sim_capture_graph(CUstream stream)
{
    const capture_t *capture = *link_to(stream);
    return capture && !capture->spoiled ? capture->graph : NULL;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    SIM_TRY(sim_stream_find(&hStream));
    if (hStream == hStream->head.context->legacy) {
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    capture_t **link = link_to(hStream);
    if (*link) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    *link = sim_calloc(sizeof **link);
    **link = (capture_t){.stream = hStream,
                         .mode = mode,
                         .thread = sim_thread(),
                         .id = ++last_id,
                         .graph = sim_graph_new(hStream->head.context)};
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(phGraph);
    SIM_TRY(sim_stream_find(&hStream));
    capture_t **link = link_to(hStream);
    if (!*link) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    capture_t ended = **link;
    if (ended.mode != CU_STREAM_CAPTURE_MODE_RELAXED && ended.thread != sim_thread()) {
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    }
    free(*link);
    *link = ended.next;
    if (ended.spoiled) {
        sim_graph_destroy(ended.graph);
        *phGraph = NULL;
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    *phGraph = ended.graph;
    return CUDA_SUCCESS;
}

static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph)
{
    SIM_REQUIRE(status);
    SIM_TRY(sim_stream_find(&stream));
    if (any(is_awaited_by, stream, false)) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    const capture_t *capture = *link_to(stream);
    if (!capture || capture->spoiled) {
        *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) {
        *id = capture->id;
    }
    if (graph) {
        *graph = capture->graph;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    SIM_ENTER(SIM_NEED_INIT);
    return describe(hStream, captureStatus, NULL, NULL);
}

/* cuda.h gives the plain name to this version in CUDA 12, and to the next in 13. */
#if CUDA_VERSION >= 13000
CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   size_t *numDependencies_out);
#endif

/* NOLINTBEGIN(readability-non-const-parameter): cuda.h's signatures */
CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   size_t *numDependencies_out)
{
    return cuStreamGetCaptureInfo_v3(hStream, captureStatus_out, id_out, graph_out,
                                     dependencies_out, NULL, numDependencies_out);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   const CUgraphEdgeData **edgeData_out,
                                   size_t *numDependencies_out)
{
    SIM_ENTER(SIM_NEED_INIT);
    if (dependencies_out || edgeData_out || numDependencies_out) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return describe(hStream, captureStatus_out, id_out, graph_out);
}
/* NOLINTEND(readability-non-const-parameter) */
