#include "coll_gpu/device/user_stream.h"

#include "coll_gpu/device/memory.h"

static bool leads_on(uintptr_t handle)
{
    return coll_gpu_cpu_can_read(*(const uintptr_t *)handle);
}

/*
 * The driver follows a handle, and the pointer that it finds there, without a check. No document
 * promises that pointer, so a handle needs it only if a new stream has one.
 */
static bool may_be_stream(uintptr_t handle)
{
    CUstream sample = NULL;

    if (handle <= (uintptr_t)CU_STREAM_PER_THREAD) {
        return true;
    }
    bool may = handle % sizeof(void *) == 0 && coll_gpu_cpu_can_read(handle);
    if (may && !leads_on(handle) &&
        CU_CALL(cuStreamCreate, &sample, CU_STREAM_NON_BLOCKING) == COLL_GPU_DONE) {
        may = !leads_on((uintptr_t)sample);
        CU_CALL(cuStreamDestroy, sample);
    }
    return may;
}

const char *coll_gpu_user_stream_open(coll_gpu_user_stream_t *stream, uintptr_t handle)
{
    CUcontext context = NULL;

    if (!coll_gpu_driver_is_in_use()) {
        return "this process has not begun to use CUDA";
    }
    if (!may_be_stream(handle)) {
        return "no stream can be at that address";
    }
    stream->handle = (CUstream)handle;

    coll_gpu_status_t status = CU_CALL(cuStreamGetCtx, stream->handle, &context);
    stream->id = (uintptr_t)stream;
    if (status == COLL_GPU_DONE && stream->handle != CU_STREAM_PER_THREAD) {
        status = CU_CALL(cuStreamGetId, stream->handle, &stream->id);
    }
    if (status == COLL_GPU_DONE) {
        status = coll_gpu_context_find(context, 0, &stream->context);
    }
    return status == COLL_GPU_DONE ? NULL : coll_gpu_driver_error(status);
}

static coll_gpu_status_t find_capture(CUstream stream, bool *capturing, cuuint64_t *id,
                                      CUgraph *graph)
{
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;

#if CUDA_VERSION >= 13000
    CU_TRY(cuStreamGetCaptureInfo, stream, &state, id, graph, NULL, NULL, NULL);
#else
    CU_TRY(cuStreamGetCaptureInfo, stream, &state, id, graph, NULL, NULL);
#endif
    *capturing = state != CU_STREAM_CAPTURE_STATUS_NONE;
    return coll_gpu_driver_status(state == CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                      ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                      : CUDA_SUCCESS);
}

coll_gpu_status_t coll_gpu_user_stream_ask(const coll_gpu_user_stream_t *stream, bool *capturing)
{
    return find_capture(stream->handle, capturing, NULL, NULL);
}

static void forget_graph(void *stream)
{
    ((coll_gpu_user_stream_t *)stream)->graphs--;
}

/* The driver keeps the object until the graph, its instances and their launches are all gone. */
coll_gpu_status_t coll_gpu_user_stream_follow(coll_gpu_user_stream_t *stream, bool *capturing)
{
    CUuserObject object = NULL;
    CUgraph graph = NULL;
    cuuint64_t id = 0;

    COLL_GPU_TRY(find_capture(stream->handle, capturing, &id, &graph));
    if (!*capturing || (stream->graphs > 0 && id == stream->capture)) {
        return COLL_GPU_DONE;
    }
    CU_TRY(cuUserObjectCreate, &object, stream, forget_graph, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    stream->graphs++;

    coll_gpu_status_t status = CU_CALL(cuGraphRetainUserObject, graph, object, 1, 0);
    stream->capture = status == COLL_GPU_DONE ? id : stream->capture;
    CU_CALL(cuUserObjectRelease, object, 1);
    return status;
}
