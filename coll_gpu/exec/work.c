#include "coll_gpu/exec/work.h"

#include "coll_gpu/util.h"

/* A look at the stream takes a microsecond, which a short call would feel. */
#define WATCH_INTERVAL_NS 1000000

static void release_drain_events(coll_gpu_work_t *work)
{
    coll_gpu_event_release(work->context, &work->drain_event[0]);
    coll_gpu_event_release(work->other_context, &work->drain_event[1]);
}

void coll_gpu_work_reset(coll_gpu_work_t *work)
{
    release_drain_events(work);
    coll_gpu_event_release(work->context, &work->end_event);
    *work = (coll_gpu_work_t){.context = work->context, .other_context = work->other_context};
}

void coll_gpu_work_set_contexts(coll_gpu_work_t *work, coll_gpu_context_t *context,
                                coll_gpu_context_t *other_context)
{
    if (work->context != context || work->other_context != other_context) {
        coll_gpu_work_reset(work);
        work->context = context;
        work->other_context = other_context;
    }
}

/*
 * The legacy default stream is never touched. A query of it says "busy" while any ordinary stream
 * is, an event on it waits for them all, and either spoils their captures. An event on a blocking
 * stream of our own waits for the default stream alone, and costs about as little as the query.
 */
static coll_gpu_status_t mark(coll_gpu_context_t *context, coll_gpu_event_t *event)
{
    if (*event != NULL) {
        return COLL_GPU_DONE;
    }
    COLL_GPU_TRY(coll_gpu_context_need_stream(context));
    return coll_gpu_event_record(context, context->blocking_stream, event);
}

static coll_gpu_status_t mark_and_poll(coll_gpu_context_t *context, coll_gpu_event_t *event)
{
    COLL_GPU_TRY(mark(context, event));
    return coll_gpu_event_query(*event);
}

coll_gpu_status_t coll_gpu_work_mark_default_stream(coll_gpu_work_t *work)
{
    return work->drained ? COLL_GPU_DONE : mark(work->context, &work->drain_event[0]);
}

coll_gpu_status_t coll_gpu_work_poll_default_stream(coll_gpu_work_t *work)
{
    if (work->drained || work->context == NULL) {
        return COLL_GPU_DONE;
    }
    coll_gpu_status_t status = mark_and_poll(work->context, &work->drain_event[0]);
    if (work->other_context != NULL && !coll_gpu_went_wrong(status)) {
        coll_gpu_scope_t scope = coll_gpu_context_use(work->other_context);
        coll_gpu_status_t other = mark_and_poll(work->other_context, &work->drain_event[1]);

        coll_gpu_context_leave(scope);
        status = other != COLL_GPU_DONE ? other : status;
    }
    if (status == COLL_GPU_DONE) {
        work->drained = true;
        release_drain_events(work);
    }
    return status;
}

void coll_gpu_work_begin(const coll_gpu_work_t *work, coll_gpu_launch_t *launch)
{
    if (work->drained || work->context == NULL) {
        return;
    }
    if (work->drain_event[0] != NULL) {
        launch->result = coll_gpu_stream_await(launch->stream, work->drain_event[0]);
    } else {
        launch->stream = work->context->blocking_stream;
    }
}

static void note_launch(coll_gpu_work_t *work, coll_gpu_stream_t stream, bool polls_stream)
{
    coll_gpu_event_release(work->context, &work->end_event);
    work->launched = true;
    work->stream = stream;
    work->polls_stream = polls_stream;
}

coll_gpu_status_t coll_gpu_work_end(coll_gpu_work_t *work, coll_gpu_launch_t *launch,
                                    const coll_gpu_signal_t *signal, uint64_t sequence,
                                    bool by_host)
{
    coll_gpu_status_t status = coll_gpu_launch_end(launch, by_host ? NULL : signal, sequence);

    note_launch(work, launch->stream, by_host);
    work->watched_at = coll_gpu_nanoseconds();
    if (launch->queued) {
        work->drained = true; /* by the time that the launch is seen to have ended */
        release_drain_events(work);
    }
    return status;
}

/* Other calls may keep the stream busy for ever, so this looks at an event. */
static coll_gpu_status_t poll_event(coll_gpu_work_t *work)
{
    if (work->end_event == NULL) {
        COLL_GPU_TRY(coll_gpu_event_record(work->context, work->stream, &work->end_event));
    }
    return coll_gpu_event_query(work->end_event);
}

coll_gpu_status_t coll_gpu_work_watch(coll_gpu_work_t *work, _Atomic uint64_t *word,
                                      uint64_t sequence)
{
    int64_t now = coll_gpu_nanoseconds();
    bool lasting = now - work->watched_at >= WATCH_INTERVAL_NS;
    coll_gpu_status_t status = COLL_GPU_IN_PROGRESS;

    if (work->polls_stream) {
        status = lasting ? poll_event(work) : coll_gpu_stream_query(work->stream);
    } else if (lasting) {
        work->watched_at = now;
        status = coll_gpu_stream_query(work->stream);
    }
    if (coll_gpu_went_wrong(status)) {
        /* The work must be over before anyone hears of a failure, and may yet succeed. */
        status = coll_gpu_stream_synchronize(work->stream);
    }
    if (status == COLL_GPU_DONE && work->polls_stream) {
        atomic_store_explicit(word, sequence, memory_order_release);
    }
    /* Peers may have acted on the signal already. Later work meets the fault again. */
    if (atomic_load_explicit(word, memory_order_acquire) == sequence) {
        return COLL_GPU_DONE;
    }
    return coll_gpu_went_wrong(status) ? status : COLL_GPU_IN_PROGRESS;
}

/* Both leave the stream idle if they go wrong. */
coll_gpu_status_t coll_gpu_work_end_aside(coll_gpu_work_t *work, coll_gpu_launch_t *launch)
{
    COLL_GPU_TRY(coll_gpu_launch_end(launch, NULL, 0));

    coll_gpu_status_t status =
        coll_gpu_event_record(work->context, launch->stream, &work->side_event);
    return status == COLL_GPU_DONE ? status : coll_gpu_stream_synchronize(launch->stream);
}

coll_gpu_status_t coll_gpu_work_watch_aside(coll_gpu_work_t *work)
{
    coll_gpu_status_t status =
        work->side_event != NULL ? coll_gpu_event_query(work->side_event) : COLL_GPU_DONE;

    if (coll_gpu_went_wrong(status)) {
        status = coll_gpu_stream_synchronize(work->context->side_stream);
    }
    if (status != COLL_GPU_IN_PROGRESS) {
        coll_gpu_event_release(work->context, &work->side_event);
    }
    return status;
}

coll_gpu_status_t coll_gpu_work_track(coll_gpu_work_t *work, coll_gpu_status_t status)
{
    if (status == COLL_GPU_IN_PROGRESS) {
        note_launch(work, work->context->stream, false);
        return COLL_GPU_DONE;
    }
    if (status != COLL_GPU_DONE && work->context != NULL && work->context->stream != NULL) {
        coll_gpu_stream_synchronize(work->context->stream);
    }
    return status;
}

coll_gpu_status_t coll_gpu_work_poll(coll_gpu_work_t *work)
{
    if (coll_gpu_work_watch_aside(work) == COLL_GPU_IN_PROGRESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (!work->launched || work->context == NULL) {
        return COLL_GPU_DONE;
    }
    coll_gpu_status_t status = poll_event(work);
    if (coll_gpu_went_wrong(status)) {
        coll_gpu_stream_synchronize(work->stream);
    }
    work->launched = status == COLL_GPU_IN_PROGRESS;
    return status;
}
