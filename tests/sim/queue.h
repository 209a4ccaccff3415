/*
 * Streams as queues of deferred work.
 *
 * Work runs as late as a correct program allows: on its stream's own thread once its delay is over,
 * or sooner on the thread of whoever waits for it. A wait runs only what it depends on, so that
 * waiting for the wrong stream does not hide a missing wait.
 */
#ifndef SIM_QUEUE_H
#define SIM_QUEUE_H

#include "driver.h"

/* A point in a stream, reached once `count` items are done. With no stream it is always reached. */
typedef struct sim_mark {
    CUstream stream;
    uint64_t count;
} sim_mark_t;

#define SIM_WORK_ALIGNMENT 64

/*
 * The head of an item of work. The queue frees the item when it is done. An item that a graph can
 * hold has no pointer into itself, since each launch queues a copy.
 */
typedef struct sim_work {
    /* Called with the lock held, or NULL. A failure becomes the context's sticky error. */
    CUresult (*run)(struct sim_work *work);
    /* Called before it is queued, or NULL. A failure keeps it out of the stream. */
    CUresult (*admit)(struct sim_work *work, CUstream stream);
    /* Called when it is done or dropped, or NULL. */
    void (*finish)(struct sim_work *work);
    size_t size;
    bool blocks;    /* may wait for the application, so only its stream's thread runs it */
    bool is_marker; /* only orders other work, so it has no delay */
    CUcontext context;
    sim_mark_t *after;
    size_t after_count;
    uint64_t due_ns;
    uint64_t lag_ns; /* added to due_ns in the legacy default stream, and after a failure */
    struct sim_work *next;
} sim_work_t;

struct CUstream_st {
    sim_object_t head;
    unsigned flags;
    unsigned long long id;
    uint64_t owner; /* the sim_thread() whose default stream it is, or zero */
    sim_work_t *first;
    sim_work_t *last;
    uint64_t submitted;
    uint64_t done;
    bool running; /* some thread is running `first` */
    bool has_thread;
    bool retired;
    pthread_cond_t wake;
    CUstream next;
};

static inline bool sim_stream_is_default(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUstream sim_stream_new(CUcontext context, unsigned flags);
/* Ends the handle. Work that is queued still runs. */
void sim_stream_destroy(CUstream stream);
/* Takes the stream out of its context, and lets its thread end. */
void sim_stream_retire(CUstream stream);
/* Checks a handle, and turns the names of the default stream into the current context's. */
CUresult sim_stream_find(CUstream *stream);
/* The same, for a stream that is to be given work or waited for, which a capture may forbid. */
CUresult sim_stream_resolve(CUstream *stream);
/* The same, for a stream that is to be given work which a capture can record. */
CUresult sim_stream_resolve_recordable(CUstream *stream);
/* Whether work in `stream` waits for the earlier work of `other`, with no event between them. */
bool sim_stream_waits_for(CUstream stream, CUstream other);

void *sim_work_new(CUresult (*run)(sim_work_t *work), size_t size);
sim_work_t *sim_work_copy(const sim_work_t *work);
void sim_work_after(sim_work_t *work, sim_mark_t mark);
sim_mark_t sim_stream_submit(CUstream stream, sim_work_t *work);
/* Takes the work: into the stream's capture if it has one, or else into its queue if admitted. */
CUresult sim_stream_add(CUstream stream, sim_work_t *work);
/* Has the stream's later work wait for the mark. */
sim_mark_t sim_stream_await(CUstream stream, sim_mark_t mark);
sim_mark_t sim_stream_end(CUstream stream);
/* The point that a synchronize of the stream waits for. */
sim_mark_t sim_stream_fence(CUstream stream);
/* The legacy stream is also busy while a blocking one is. A query orders nothing. */
CUresult sim_stream_query(CUstream stream);

/* These two return the sticky error of the mark's context, if it has one. */
CUresult sim_mark_wait(sim_mark_t mark);
CUresult sim_mark_query(sim_mark_t mark);

void sim_context_drain(CUcontext context);
/* Makes the work that is queued lag as the legacy default stream's does. */
void sim_context_postpone(CUcontext context);

#endif
