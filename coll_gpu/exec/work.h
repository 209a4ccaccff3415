/*
 * One task's dealings with streams: it orders its work after the application's legacy default
 * stream, and watches the work that it has in flight. Nothing here waits for the application.
 * Callers hold the engine's lock, and have the context current.
 */
#ifndef COLL_GPU_WORK_H
#define COLL_GPU_WORK_H

#include "coll_gpu/device/launch.h"

typedef struct coll_gpu_work {
    /* Of the call's buffers, or NULL. The other is that of a buffer that is not in the first. */
    coll_gpu_context_t *context;
    coll_gpu_context_t *other_context;
    bool drained; /* their default streams have done what was on them at the first look */
    coll_gpu_event_t drain_event[2];

    bool launched; /* the caller clears this once it has seen the end */
    coll_gpu_stream_t stream;
    bool polls_stream; /* no kernel tells of the end */
    coll_gpu_event_t end_event;
    int64_t watched_at;

    coll_gpu_event_t side_event; /* NULL unless it has a launch in flight on the side stream */
} coll_gpu_work_t;

/* What it knew of other contexts' streams is forgotten. */
void coll_gpu_work_set_contexts(coll_gpu_work_t *work, coll_gpu_context_t *context,
                                coll_gpu_context_t *other_context);
/* Gives its events back, and keeps only the contexts. */
void coll_gpu_work_reset(coll_gpu_work_t *work);

/* Notes what is on the default stream now, unless it has done so. The first poll does this too. */
coll_gpu_status_t coll_gpu_work_mark_default_stream(coll_gpu_work_t *work);
coll_gpu_status_t coll_gpu_work_poll_default_stream(coll_gpu_work_t *work);

/* Makes an empty launch wait on the GPU for the default stream, unless that has drained. */
void coll_gpu_work_begin(const coll_gpu_work_t *work, coll_gpu_launch_t *launch);
/* The signal will get the sequence number: from the GPU, or `by_host` from coll_gpu_work_watch. */
coll_gpu_status_t coll_gpu_work_end(coll_gpu_work_t *work, coll_gpu_launch_t *launch,
                                    const coll_gpu_signal_t *signal, uint64_t sequence,
                                    bool by_host);
/* Polled until the word has the number. Goes wrong only once the work is over, unsignaled. */
coll_gpu_status_t coll_gpu_work_watch(coll_gpu_work_t *work, _Atomic uint64_t *word,
                                      uint64_t sequence);

/* The same two for a launch on the side stream, which may be in flight beside the other. */
coll_gpu_status_t coll_gpu_work_end_aside(coll_gpu_work_t *work, coll_gpu_launch_t *launch);
coll_gpu_status_t coll_gpu_work_watch_aside(coll_gpu_work_t *work);

/* Takes the status of the caller's copies on the context's stream: in progress if any are there. */
coll_gpu_status_t coll_gpu_work_track(coll_gpu_work_t *work, coll_gpu_status_t status);
/* COLL_GPU_IN_PROGRESS while anything that was launched may touch memory. */
coll_gpu_status_t coll_gpu_work_poll(coll_gpu_work_t *work);

#endif
