/*
 * A backlog is one communicator's enqueued kernels that some peer has yet to match. They wait for
 * as long as that takes. To close a mapping would wait for them, and meanwhile stall every CUDA
 * call of the process, one of which that peer may need first. So the reaper closes none while there
 * is a backlog, and no kernel is enqueued while it closes one.
 */
#ifndef COLL_GPU_BACKLOG_H
#define COLL_GPU_BACKLOG_H

#include <stdbool.h>
#include <sys/queue.h>

/* It starts as zeros, but for the last two fields. The reaper calls `is_empty` with `owner`. */
typedef struct coll_gpu_backlog {
    LIST_ENTRY(coll_gpu_backlog) link;
    bool listed;
    bool (*is_empty)(const void *owner);
    const void *owner;
} coll_gpu_backlog_t;

/* Before its owner enqueues kernels. It waits for a close that has begun. */
void coll_gpu_backlog_lock(coll_gpu_backlog_t *backlog);
/* For the reaper. It fails at once if any has kernels, or is being given some. */
bool coll_gpu_backlog_lock_if_empty(void);
void coll_gpu_backlog_unlock(void);

/* The reaper looks at it no more. Harmless if it was never locked. */
void coll_gpu_backlog_forget(coll_gpu_backlog_t *backlog);

#endif
