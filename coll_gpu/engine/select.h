/*
 * The selector: the one place that chooses a call's algorithm and its protocol, and the only code
 * that names protocols. It goes by what this rank knows. Where that may differ between ranks, the
 * protocols find it out from each other, and fall back together.
 */
#ifndef COLL_GPU_SELECT_H
#define COLL_GPU_SELECT_H

#include "coll_gpu/task/task.h"

typedef struct coll_gpu_selector_row {
    const coll_gpu_proto_t *proto;
    bool (*serves)(const coll_gpu_task_t *task);
    bool on_host; /* the others fall back to it, and the runner first opts out for it */
} coll_gpu_selector_row_t;

#define COLL_GPU_MAX_PROTOCOLS 8
extern const coll_gpu_selector_row_t coll_gpu_protocols[COLL_GPU_MAX_PROTOCOLS];

/* Opts out, if the call is the stock component's as it stands and earlier ones are announced. */
bool coll_gpu_select_opt_out(const coll_gpu_pending_t *pending);

/* Whether the call has no bytes on any rank, and all of them end it at once. */
bool coll_gpu_select_is_empty(const coll_gpu_pending_t *pending);

/* Sets the task's `algorithm`, and its `reason` if this rank knows that it must fall back. */
void coll_gpu_select_algorithm(coll_gpu_task_t *task);

/* The first row that serves the task; or with `on_host`, the first to fall back to. */
const coll_gpu_selector_row_t *coll_gpu_select_protocol(const coll_gpu_task_t *task, bool on_host);

#endif
