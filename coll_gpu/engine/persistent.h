/*
 * A persistent call's init, which runs in the background as a nonblocking call would.
 *
 * Persistent requests may be started in any order, so they cannot share a ring or a network: each
 * gets its own. Each also gets its stock request now, while all ranks are at the same place in the
 * order of calls, in case a run has to fall back.
 */
#ifndef COLL_GPU_PERSISTENT_H
#define COLL_GPU_PERSISTENT_H

#include "coll_gpu/task/task.h"

typedef struct coll_gpu_persistent {
    coll_gpu_reason_t reason; /* why the ranks have no segment, if its init has found none */
    bool called_off;          /* after all had posted */
    coll_gpu_heap_name_t name;
    coll_gpu_segment_t segment;
    coll_gpu_network_t network;
} coll_gpu_persistent_t;

/* NULL if memory runs out. */
coll_gpu_persistent_t *coll_gpu_persistent_create(coll_gpu_team_t *team);
void coll_gpu_persistent_destroy(coll_gpu_persistent_t *persistent);

/* Polled as a protocol is, but it never falls back. */
coll_gpu_status_t coll_gpu_persistent_init(coll_gpu_task_t *task,
                                           coll_gpu_persistent_t *persistent);

/*
 * Between its runs a request's buffers may be freed and allocated again, registered or
 * unregistered, and their context may be reset. So each run looks at them afresh. Returns an MPI
 * error code.
 */
int coll_gpu_persistent_query_buffers(coll_gpu_task_t *task);

#endif
