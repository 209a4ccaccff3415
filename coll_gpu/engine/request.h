/*
 * A request is a task with all that the engine keeps beside it. Blocking, nonblocking and
 * persistent calls all have one; a persistent one runs its task once for each start. Callers hold
 * the engine's lock.
 */
#ifndef COLL_GPU_REQUEST_H
#define COLL_GPU_REQUEST_H

#include "coll_gpu/engine/engine.h"
#include "coll_gpu/engine/persistent.h"
#include "coll_gpu/engine/select.h"

typedef struct coll_gpu_verification coll_gpu_verification_t;

/* See run.c. */
typedef enum coll_gpu_run_phase {
    COLL_GPU_IDLE,
    COLL_GPU_INIT,
    COLL_GPU_KEEP_SOURCE,
    COLL_GPU_START,
    COLL_GPU_PROGRESS,
    COLL_GPU_VERIFY,
    COLL_GPU_IN_STOCK,
    COLL_GPU_END_AT_ONCE,
    COLL_GPU_CANCEL,
    COLL_GPU_AWAIT_SAFETY
} coll_gpu_run_phase_t;

struct coll_gpu_request {
    coll_gpu_task_t task;

    /* The runner's. */
    coll_gpu_run_phase_t phase;
    const coll_gpu_selector_row_t *row;
    const coll_gpu_proto_t *proto; /* that has started and not finished, or NULL */
    coll_gpu_verification_t *verification;
    int64_t safe_at;
    bool is_empty;
    uint64_t number;   /* of the call, or of a persistent one's next run */
    int lasting_error; /* with which every run ends */
    bool initializing; /* a persistent call's init has not ended; or with none, a stream's */
    coll_gpu_persistent_t *persistent;

    /* The engine's. */
    bool holds_reaper; /* so that it closes no mapping */
    bool started;      /* a run has been asked for and not yet reported */
    coll_gpu_done_fn *done;
    void *owner;
    uint64_t range; /* of the trace */

    /* Storage. All but the arrays serve a later request, on a team of this shape. */
    void *arrays; /* of the call, unless it is blocking */
    int ranks;
    int rows;
    void *states[COLL_GPU_MAX_PROTOCOLS]; /* by row; NULL until it is needed */
};

/* NULL if memory runs out. */
coll_gpu_request_t *coll_gpu_request_create(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                                            const coll_gpu_memory_t *memory);
void coll_gpu_request_recycle(coll_gpu_request_t *request);
void coll_gpu_request_free_spares(void);

#endif
