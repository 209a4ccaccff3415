#include "queue.h"

#include "graph.h"

#include <stdlib.h>
#include <string.h>

/* Longer than a busy machine keeps a thread waiting, so that other streams do overtake. */
#define LEGACY_LAG_NS (20000000 + 10 * sim_settings.delay_ns)

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER; /* some item is done */

CUstream sim_stream_new(CUcontext context, unsigned flags)
{
    CUstream stream = sim_object_new(context, sizeof *stream);
    stream->head.is_stream = true;
    stream->flags = flags;
    pthread_cond_init(&stream->wake, NULL);
    stream->next = context->streams;
    context->streams = stream;
    return stream;
}

void sim_stream_retire(CUstream stream)
{
    CUstream *link = &stream->head.context->streams;
    while (*link && *link != stream) {
        link = &(*link)->next;
    }
    if (*link) {
        *link = stream->next;
    }
    stream->retired = true;
    pthread_cond_signal(&stream->wake);
}

void sim_stream_destroy(CUstream stream)
{
    stream->head.destroyed = true;
    if (!stream->first) {
        sim_stream_retire(stream);
    }
}

static CUstream per_thread_stream(CUcontext context)
{
    CUstream stream = context->streams;
    while (stream && stream->owner != sim_thread()) {
        stream = stream->next;
    }
    if (!stream) {
        stream = sim_stream_new(context, CU_STREAM_DEFAULT);
        stream->owner = sim_thread();
        stream->head.is_implicit = true;
    }
    return stream;
}

CUresult sim_stream_find(CUstream *stream)
{
    if (!sim_stream_is_default(*stream)) {
        return sim_object_status(*stream);
    }
    CUcontext context = sim_context_current();
    SIM_TRY(sim_context_status(context));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

CUresult sim_stream_resolve(CUstream *stream)
{
    SIM_TRY(sim_stream_find(stream));
    return sim_capture_check_stream(*stream);
}

CUresult sim_stream_resolve_recordable(CUstream *stream)
{
    SIM_TRY(sim_stream_find(stream));
    return sim_capture_graph(*stream) ? CUDA_SUCCESS : sim_capture_check_stream(*stream);
}

static bool is_reached(sim_mark_t mark)
{
    return !mark.stream || mark.stream->done >= mark.count;
}

sim_mark_t sim_stream_end(CUstream stream)
{
    return (sim_mark_t){stream, stream->submitted};
}

/* A mark that the work still waits for, or one with no stream. */
static sim_mark_t blocker_of(const sim_work_t *work)
{
    for (size_t i = 0; i < work->after_count; i++) {
        if (!is_reached(work->after[i])) {
            return work->after[i];
        }
    }
    return (sim_mark_t){0};
}

/* After a fault, a context's remaining work is dropped. */
static void run_first(CUstream stream)
{
    sim_work_t *work = stream->first;
    CUcontext context = work->context;
    stream->running = true;
    if (work->run && context->error == CUDA_SUCCESS) {
        CUresult status = work->run(work);
        if (context->error == CUDA_SUCCESS) {
            context->error = status;
        }
    }
    if (work->finish) {
        work->finish(work);
    }
    stream->running = false;
    stream->first = work->next;
    stream->done++;
    free(work->after);
    free(work);
    if (stream->head.destroyed && !stream->first) {
        sim_stream_retire(stream);
    } else if (stream->first && stream->first->is_marker) {
        pthread_cond_signal(&stream->wake); /* its thread may be sleeping out the old delay */
    }
    pthread_cond_broadcast(&progress);
}

/* Work waits only for earlier work, so the recursion ends. */
static void reach(sim_mark_t mark)
{
    CUstream stream = mark.stream;
    while (!is_reached(mark)) {
        sim_work_t *work = stream->first;
        sim_mark_t blocker = blocker_of(work);
        if (blocker.stream) {
            reach(blocker);
        } else if (stream->running || work->blocks) {
            work->due_ns = work->lag_ns = 0;
            pthread_cond_signal(&stream->wake);
            sim_sleep(&progress, SIM_FOREVER);
        } else {
            run_first(stream);
        }
    }
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    sim_lock();
    while (stream->first || !stream->retired) {
        const sim_work_t *work = stream->first;
        if (!work) {
            sim_sleep(&stream->wake, SIM_FOREVER);
        } else if (stream->running) {
            sim_sleep(&progress, SIM_FOREVER);
        } else if (sim_now() < work->due_ns + work->lag_ns) {
            sim_sleep(&stream->wake, work->due_ns + work->lag_ns);
        } else if (blocker_of(work).stream) {
            reach(blocker_of(work));
        } else {
            run_first(stream);
        }
    }
    sim_unlock();
    return NULL;
}

void *sim_work_new(CUresult (*run)(sim_work_t *work), size_t size)
{
    sim_work_t *work = sim_calloc_aligned(SIM_WORK_ALIGNMENT, size);
    work->run = run;
    work->size = size;
    return work;
}

sim_work_t *sim_work_copy(const sim_work_t *work)
{
    return memcpy(sim_work_new(NULL, work->size), work, work->size);
}

void sim_work_after(sim_work_t *work, sim_mark_t mark)
{
    if (is_reached(mark)) {
        return;
    }
    sim_mark_t *after = sim_calloc((work->after_count + 1) * sizeof *after);
    if (work->after) {
        memcpy(after, work->after, work->after_count * sizeof *after);
    }
    free(work->after);
    work->after = after;
    work->after[work->after_count++] = mark;
}

/* The legacy default stream and the blocking streams of its context wait for each other. */
bool sim_stream_waits_for(CUstream stream, CUstream other)
{
    CUstream legacy = stream->head.context->legacy;
    return stream != other && (stream == legacy || other == legacy) &&
           !((stream->flags | other->flags) & CU_STREAM_NON_BLOCKING);
}

sim_mark_t sim_stream_submit(CUstream stream, sim_work_t *work)
{
    CUcontext context = stream->head.context;
    work->context = context;
    if (!work->is_marker) {
        work->due_ns = sim_now() + sim_settings.delay_ns;
        work->lag_ns = stream == context->legacy ? LEGACY_LAG_NS : 0;
    }
    for (CUstream other = context->streams; other; other = other->next) {
        if (sim_stream_waits_for(stream, other)) {
            sim_work_after(work, sim_stream_end(other));
        }
    }

    bool was_idle = !stream->first;
    *(was_idle ? &stream->first : &stream->last->next) = work;
    stream->last = work;
    stream->submitted++;
    if (was_idle && work->is_marker && !work->after_count) {
        run_first(stream);
    } else if (!stream->has_thread) {
        sim_start_thread(serve, stream);
        stream->has_thread = true;
    } else if (was_idle) {
        pthread_cond_signal(&stream->wake);
    }
    return sim_stream_end(stream);
}

CUresult sim_stream_add(CUstream stream, sim_work_t *work)
{
    CUgraph graph = sim_capture_graph(stream);
    if (graph) {
        sim_graph_append(graph, work);
        return CUDA_SUCCESS;
    }
    CUresult status = work->admit ? work->admit(work, stream) : CUDA_SUCCESS;
    if (status == CUDA_SUCCESS) {
        sim_stream_submit(stream, work);
    } else {
        free(work);
    }
    return status;
}

sim_mark_t sim_stream_await(CUstream stream, sim_mark_t mark)
{
    sim_work_t *marker = sim_work_new(NULL, sizeof *marker);
    marker->is_marker = true;
    sim_work_after(marker, mark);
    return sim_stream_submit(stream, marker);
}

sim_mark_t sim_stream_fence(CUstream stream)
{
    CUcontext context = stream->head.context;
    for (CUstream other = context->streams; other; other = other->next) {
        if (stream == context->legacy && other->first && sim_stream_waits_for(stream, other)) {
            return sim_stream_await(stream, sim_stream_end(other));
        }
    }
    return sim_stream_end(stream);
}

static CUresult error_of(sim_mark_t mark)
{
    return mark.stream ? mark.stream->head.context->error : CUDA_SUCCESS;
}

CUresult sim_mark_wait(sim_mark_t mark)
{
    sim_count_costly_call();
    reach(mark);
    return error_of(mark);
}

/* Polling is a way to wait, so each query halves the lag of the work that it asks about. */
CUresult sim_mark_query(sim_mark_t mark)
{
    if (is_reached(mark)) {
        return error_of(mark);
    }
    bool hastened = false;
    sim_work_t *work = mark.stream->first;
    for (uint64_t count = mark.stream->done; count < mark.count; count++, work = work->next) {
        hastened |= work->lag_ns != 0;
        work->lag_ns /= 2;
    }
    if (hastened) {
        pthread_cond_signal(&mark.stream->wake);
    }
    return CUDA_ERROR_NOT_READY;
}

CUresult sim_stream_query(CUstream stream)
{
    CUcontext context = stream->head.context;
    SIM_TRY(sim_mark_query(sim_stream_end(stream)));
    for (CUstream other = context->streams; other; other = other->next) {
        if (stream == context->legacy && sim_stream_waits_for(stream, other)) {
            SIM_TRY(sim_mark_query(sim_stream_end(other)));
        }
    }
    return CUDA_SUCCESS;
}

/* The list may change during a wait, and work that other threads submit later is not waited for. */
void sim_context_drain(CUcontext context)
{
    sim_count_costly_call();
    sim_work_t all = {0};
    for (CUstream stream = context->streams; stream; stream = stream->next) {
        sim_work_after(&all, sim_stream_end(stream));
    }
    for (size_t i = 0; i < all.after_count; i++) {
        reach(all.after[i]);
    }
    free(all.after);
}

void sim_context_postpone(CUcontext context)
{
    for (CUstream stream = context->streams; stream; stream = stream->next) {
        for (sim_work_t *work = stream->first; work; work = work->next) {
            work->lag_ns = work->is_marker || work->blocks ? work->lag_ns : LEGACY_LAG_NS;
        }
    }
}
