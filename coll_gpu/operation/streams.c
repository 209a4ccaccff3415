/*
 * An operation's dealings with CUDA streams: waiting for the application's, and watching our own.
 */
#include "coll_gpu/operation/operation.h"

/* A look at the stream takes a microsecond, which a short call would feel. */
#define WATCH_INTERVAL_NS 1000000

void coll_gpu_return_event(coll_gpu_context_t *context, CUevent *event)
{
    if (*event != NULL && context->spare_event == NULL) {
        context->spare_event = *event;
    } else if (*event != NULL) {
        coll_gpu_cuda.cuEventDestroy(*event);
    }
    *event = NULL;
}

static CUresult record_event(coll_gpu_context_t *context, CUevent *event, CUstream stream)
{
    if (*event == NULL) {
        *event = context->spare_event;
        context->spare_event = NULL;
    }
    if (*event == NULL) {
        CU_TRY(cuEventCreate(event, CU_EVENT_DISABLE_TIMING));
    }
    CUresult result = coll_gpu_cuda.cuEventRecord(*event, stream);
    if (result != CUDA_SUCCESS) {
        coll_gpu_return_event(context, event); /* it would pass for one that has been reached */
    }
    return result;
}

CUresult coll_gpu_mark_stream(coll_gpu_operation_t *op, CUstream stream)
{
    return record_event(op->context, &op->run.event, stream);
}

void coll_gpu_release_event(coll_gpu_operation_t *op)
{
    coll_gpu_return_event(op->context, &op->run.event);
    coll_gpu_return_event(op->other_context, &op->run.other_event);
}

/*
 * The legacy default stream is never touched. A query of it says "busy" while any ordinary stream
 * is, an event on it waits for them all, and either spoils their captures. An event on a blocking
 * stream of our own waits for the default stream alone, and costs about as little as the query.
 */
static CUresult poll_default_stream(coll_gpu_context_t *context, CUevent *event)
{
    CUresult result = coll_gpu_context_need_stream(context);

    if (result == CUDA_SUCCESS && *event == NULL) {
        result = record_event(context, event, context->blocking_stream);
    }
    return result == CUDA_SUCCESS ? coll_gpu_cuda.cuEventQuery(*event) : result;
}

CUresult coll_gpu_poll_default_stream(coll_gpu_operation_t *op)
{
    if (op->run.drained || op->context == NULL) {
        return CUDA_SUCCESS;
    }
    CUresult result = poll_default_stream(op->context, &op->run.event);
    if (op->other_context != NULL) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(op->other_context->handle);
        CUresult other = poll_default_stream(op->other_context, &op->run.other_event);

        coll_gpu_context_leave(scope);
        result = result == CUDA_SUCCESS ? other : result;
    }
    if (result == CUDA_SUCCESS) {
        op->run.drained = true;
        coll_gpu_release_event(op);
    }
    return result;
}

void coll_gpu_begin_round(coll_gpu_operation_t *op, coll_gpu_launch_t *launch,
                          coll_gpu_arithmetic_t arithmetic)
{
    coll_gpu_launch_begin(launch, op->context, arithmetic, op->algorithm->bin,
                          coll_gpu_policy_of(op));
    if (op->run.drained || op->context == NULL) {
        return;
    }
    if (op->run.event != NULL) {
        launch->result = coll_gpu_cuda.cuStreamWaitEvent(launch->stream, op->run.event, 0);
    } else {
        launch->stream = op->context->blocking_stream;
    }
}

/* After a copy by the engine, a look at the stream is several microseconds quicker than a flag. */
static bool stamps_from_host(const coll_gpu_operation_t *op, const coll_gpu_launch_t *launch)
{
    return op->run.terms.host_banks && launch->queued && !launch->used_kernel;
}

CUresult coll_gpu_launch_round(coll_gpu_operation_t *op, coll_gpu_launch_t *launch,
                               coll_gpu_stamp_t *word)
{
    coll_gpu_flag_t flag = {word, op->run.segment +
                                      (uint64_t)((char *)word - op->meeting->segment.block.data)};

    op->run.launched = true;
    op->run.polls_stream = stamps_from_host(op, launch);
    op->run.polls_event = false;
    CUresult result = coll_gpu_launch_end(launch, op->run.polls_stream ? NULL : &flag,
                                          coll_gpu_seat_stamp(&op->seat, op->run.round));
    op->run.stream = launch->stream;
    op->run.drained |= launch->queued; /* by the time that the launch is seen to have ended */
    op->run.watched_at = coll_gpu_nanoseconds();
    return result;
}

/* Others may keep the stream busy for ever, so a wait that lasts goes over to an event. */
static CUresult poll_work(coll_gpu_operation_t *op, bool lasting)
{
    if (lasting && !op->run.polls_event) {
        CUresult result = coll_gpu_mark_stream(op, op->run.stream);
        if (result != CUDA_SUCCESS) {
            return result;
        }
        op->run.polls_event = true;
    }
    return op->run.polls_event ? coll_gpu_cuda.cuEventQuery(op->run.event)
                               : coll_gpu_cuda.cuStreamQuery(op->run.stream);
}

CUresult coll_gpu_watch_round(coll_gpu_operation_t *op, coll_gpu_stamp_t *word)
{
    int64_t now = coll_gpu_nanoseconds();
    bool lasting = now - op->run.watched_at >= WATCH_INTERVAL_NS;
    CUresult result = CUDA_ERROR_NOT_READY;

    if (op->run.polls_stream) {
        result = poll_work(op, lasting);
    } else if (lasting) {
        op->run.watched_at = now;
        result = coll_gpu_cuda.cuStreamQuery(op->run.stream);
    }
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        /* The work must be over before anyone hears of a failure, and may yet succeed. */
        result = coll_gpu_cuda.cuStreamSynchronize(op->run.stream);
    }
    if (result == CUDA_SUCCESS && op->run.polls_stream) {
        atomic_store_explicit(word, coll_gpu_seat_stamp(&op->seat, op->run.round),
                              memory_order_release);
    }
    /* Peers may have acted on a stamp already. A later step meets the fault again. */
    return result == CUDA_ERROR_NOT_READY || coll_gpu_seat_sees(&op->seat, word, op->run.round)
               ? CUDA_SUCCESS
               : result;
}

bool coll_gpu_launch_is_running(coll_gpu_operation_t *op)
{
    if (!op->run.launched || op->context == NULL) {
        return false;
    }
    CUresult result = poll_work(op, true);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        coll_gpu_cuda.cuStreamSynchronize(op->run.stream);
    }
    return result == CUDA_ERROR_NOT_READY;
}

static uint64_t pin_meeting(const coll_gpu_operation_t *op)
{
    coll_gpu_meeting_t *meeting = op->meeting;
    coll_gpu_heap_block_t *block = &meeting->segment.block;

    if (meeting->pinned_in == op->context) {
        return meeting->device_address;
    }
    uint64_t address = coll_gpu_heap_pin(block);
    coll_gpu_memory_t memory = {0};
    /* Another context may have pinned it, and its reset would unpin it without a word. */
    coll_gpu_survey_address((uintptr_t)block->data, &memory);
    if (address != 0 && memory.context == op->context->handle) {
        meeting->pinned_in = op->context;
        meeting->device_address = address;
    }
    return address;
}

coll_gpu_reason_t coll_gpu_warm_up(coll_gpu_operation_t *op)
{
    CUresult result = coll_gpu_context_need_kernels(op->context, coll_gpu_policy_of(op));

    if (result != CUDA_SUCCESS) {
        return coll_gpu_driver_refusal(result, COLL_GPU_NO_KERNELS);
    }
    if (op->run.segment == 0) {
        op->run.segment = pin_meeting(op);
    }
    return op->run.segment != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

bool coll_gpu_is_warm(const coll_gpu_operation_t *op)
{
    return !op->irregular && coll_gpu_context_has_kernels(op->context, coll_gpu_policy_of(op)) &&
           op->meeting->segment.block.region.was_pinned;
}
