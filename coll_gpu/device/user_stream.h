/*
 * A stream of the application's, and the graphs that it has captured our kernels into. Callers hold
 * the engine's lock.
 */
#ifndef COLL_GPU_USER_STREAM_H
#define COLL_GPU_USER_STREAM_H

#include "coll_gpu/device/context.h"

#include <stdatomic.h>

/* It must stay where it is for as long as it has graphs. */
typedef struct coll_gpu_user_stream {
    coll_gpu_stream_t handle;
    coll_gpu_context_t *context;
    unsigned long long id;      /* equal only for those that are one stream on every thread */
    unsigned long long capture; /* the id of the latest that was counted */
    atomic_int graphs;          /* that may yet run; a thread of the driver's counts them down */
} coll_gpu_user_stream_t;

/* Returns why the handle is no stream's, or NULL. A default stream is the current context's. */
const char *coll_gpu_user_stream_open(coll_gpu_user_stream_t *stream, uintptr_t handle);

/* These need its context to be current. The second also counts the capture among `graphs`. */
coll_gpu_status_t coll_gpu_user_stream_ask(const coll_gpu_user_stream_t *stream, bool *capturing);
coll_gpu_status_t coll_gpu_user_stream_follow(coll_gpu_user_stream_t *stream, bool *capturing);

#endif
