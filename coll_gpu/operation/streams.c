/*
 * An operation's dealings with CUDA streams: waiting for the application's, and watching our own.
 */
#include "coll_gpu/operation/operation.h"

/* A look at the stream takes a microsecond, which a short call would feel. */
#define WATCH_INTERVAL_NS 1000000

CUresult coll_gpu_mark_stream(coll_gpu_operation_t *op, CUstream stream)
{
    if (op->run.event == NULL) {
        CU_TRY(cuEventCreate(&op->run.event, CU_EVENT_DISABLE_TIMING));
    }
    return coll_gpu_cuda.cuEventRecord(op->run.event, stream);
}

static CUresult poll_other_context(const coll_gpu_operation_t *op)
{
    if (op->other_context == NULL) {
        return CUDA_SUCCESS;
    }
    bool entered = coll_gpu_context_enter(op->other_context);
    CUresult result = coll_gpu_cuda.cuStreamQuery(CU_STREAM_LEGACY);
    coll_gpu_context_leave(entered);
    return result;
}

CUresult coll_gpu_poll_default_stream(coll_gpu_operation_t *op)
{
    CUresult result = CUDA_SUCCESS;

    if (op->run.drained || op->context == NULL) {
        return CUDA_SUCCESS;
    }
    if (op->run.event != NULL) {
        result = coll_gpu_cuda.cuEventQuery(op->run.event);
    } else {
        /* An event costs more than a query, but does not wait for work that is queued later. */
        result = coll_gpu_cuda.cuStreamQuery(CU_STREAM_LEGACY);
        if (result == CUDA_ERROR_NOT_READY) {
            CUresult marked = coll_gpu_mark_stream(op, CU_STREAM_LEGACY);
            return marked != CUDA_SUCCESS ? marked : result;
        }
    }
    if (result == CUDA_SUCCESS) {
        result = poll_other_context(op);
    }
    op->run.drained = result == CUDA_SUCCESS;
    return result;
}

void coll_gpu_note_launch(coll_gpu_operation_t *op)
{
    op->run.launched = true;
    op->run.since = coll_gpu_nanoseconds();
}

CUresult coll_gpu_watch_launch(coll_gpu_operation_t *op)
{
    int64_t now = coll_gpu_nanoseconds();

    if (now - op->run.since < WATCH_INTERVAL_NS) {
        return CUDA_SUCCESS;
    }
    op->run.since = now;

    CUresult result = coll_gpu_cuda.cuStreamQuery(op->context->stream);
    return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
}

coll_gpu_reason_t coll_gpu_warm_up(coll_gpu_operation_t *op)
{
    CUresult result = coll_gpu_context_need_kernels(op->context);

    if (result != CUDA_SUCCESS) {
        return result == CUDA_ERROR_OUT_OF_MEMORY ? COLL_GPU_OUT_OF_MEMORY : COLL_GPU_NO_KERNELS;
    }
    op->run.segment = coll_gpu_region_pin(&op->meeting->segment);
    return op->run.segment != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

bool coll_gpu_is_warm(const coll_gpu_operation_t *op)
{
    return op->context->kernels_tried && op->meeting->segment.was_pinned;
}

coll_gpu_flag_t coll_gpu_flag_of(const coll_gpu_operation_t *op, coll_gpu_stamp_t *word)
{
    return (coll_gpu_flag_t){word, op->run.segment +
                                       (uint64_t)((char *)word - op->meeting->segment.base)};
}
