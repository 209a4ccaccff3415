/*
 * Events, and plain work on a context's streams.
 */
#include "coll_gpu/device/context.h"

coll_gpu_status_t coll_gpu_context_need_stream(coll_gpu_context_t *context)
{
    for (CUstream *stream = context->streams; stream < context->streams + COLL_GPU_STREAMS;
         stream++) {
        if (*stream == NULL) {
            CU_TRY(cuStreamCreate, stream,
                   stream == &context->blocking_stream ? CU_STREAM_DEFAULT
                                                       : CU_STREAM_NON_BLOCKING);
        }
    }
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_event_record(coll_gpu_context_t *context, coll_gpu_stream_t stream,
                                        coll_gpu_event_t *event)
{
    if (*event == NULL && context->spare_count > 0) {
        *event = context->spare_events[--context->spare_count];
    }
    if (*event == NULL) {
        CU_TRY(cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
    }
    coll_gpu_status_t status = CU_CALL(cuEventRecord, *event, stream);
    if (status != COLL_GPU_DONE) {
        coll_gpu_event_release(context, event);
    }
    return status;
}

coll_gpu_status_t coll_gpu_event_query(coll_gpu_event_t event)
{
    return CU_CALL(cuEventQuery, event);
}

void coll_gpu_event_release(coll_gpu_context_t *context, coll_gpu_event_t *event)
{
    if (*event != NULL && context->spare_count < COLL_GPU_SPARE_EVENTS) {
        context->spare_events[context->spare_count++] = *event;
    } else if (*event != NULL) {
        CU_CALL(cuEventDestroy, *event);
    }
    *event = NULL;
}

coll_gpu_status_t coll_gpu_stream_query(coll_gpu_stream_t stream)
{
    return CU_CALL(cuStreamQuery, stream);
}

coll_gpu_status_t coll_gpu_stream_synchronize(coll_gpu_stream_t stream)
{
    return CU_CALL(cuStreamSynchronize, stream);
}

coll_gpu_status_t coll_gpu_stream_await(coll_gpu_stream_t stream, coll_gpu_event_t event)
{
    return CU_CALL(cuStreamWaitEvent, stream, event, 0);
}

coll_gpu_status_t coll_gpu_stream_copy(coll_gpu_stream_t stream, uint64_t to, uint64_t from,
                                       size_t bytes)
{
    return CU_CALL(cuMemcpyAsync, to, from, bytes, stream);
}

coll_gpu_status_t coll_gpu_context_copy(const coll_gpu_context_t *context, uint64_t to,
                                        uint64_t from, size_t bytes)
{
    COLL_GPU_TRY(coll_gpu_stream_copy(context->side_stream, to, from, bytes));
    return coll_gpu_stream_synchronize(context->side_stream);
}

coll_gpu_status_t coll_gpu_copy_aside(uint64_t to, uint64_t from, size_t bytes)
{
    CUstream stream = NULL;

    CU_TRY(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    coll_gpu_status_t status = coll_gpu_stream_copy(stream, to, from, bytes);
    status = status == COLL_GPU_DONE ? coll_gpu_stream_synchronize(stream) : status;
    CU_CALL(cuStreamDestroy, stream);
    return status;
}

coll_gpu_status_t coll_gpu_context_synchronize(void)
{
    return coll_gpu_driver_status(coll_gpu_cuda.cuCtxSynchronize());
}
