/* Events: points in a stream that the host and other streams can wait for. */
#include "queue.h"

struct CUevent_st {
    sim_object_t head;
    unsigned flags;
    sim_mark_t mark; /* of the latest record */
    uint64_t records;
    uint64_t time_ns;
};

typedef struct record_work {
    sim_work_t work;
    CUevent event;
    uint64_t record;
} record_work_t;

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    if (Flags & CU_EVENT_INTERPROCESS) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    SIM_REQUIRE(phEvent && !(Flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
    *phEvent = sim_object_new(call.context, sizeof **phEvent);
    (*phEvent)->head.is_event = true;
    (*phEvent)->flags = Flags;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hEvent));
    hEvent->head.destroyed = true;
    return CUDA_SUCCESS;
}

static CUresult run_record(sim_work_t *work)
{
    const record_work_t *item = (record_work_t *)work;
    if (item->record == item->event->records) {
        item->event->time_ns = sim_now();
    }
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hEvent));
    SIM_TRY(sim_stream_resolve(&hStream));
    if (hEvent->head.context != hStream->head.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    record_work_t *item = sim_work_new(run_record, sizeof *item);
    item->work.is_marker = true;
    item->event = hEvent;
    item->record = ++hEvent->records;
    hEvent->mark = sim_stream_submit(hStream, &item->work);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hEvent));
    return sim_mark_query(hEvent->mark);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hEvent));
    return sim_mark_wait(hEvent->mark);
}

static CUresult check_timed(CUevent event)
{
    SIM_TRY(sim_object_status(event));
    if (!event->records || event->flags & CU_EVENT_DISABLE_TIMING) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    return sim_mark_query(event->mark);
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pMilliseconds);
    SIM_TRY(check_timed(hStart));
    SIM_TRY(check_timed(hEnd));
    *pMilliseconds = (float)(int64_t)(hEnd->time_ns - hStart->time_ns) / 1e6F;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(Flags == 0);
    SIM_TRY(sim_object_status(hEvent));
    SIM_TRY(sim_stream_resolve(&hStream));
    sim_stream_await(hStream, hEvent->mark);
    return CUDA_SUCCESS;
}
