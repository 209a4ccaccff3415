/*
 * The selector: the one place that chooses a call's algorithm and its protocol, and the only code
 * that names protocols. It goes by what this rank knows. Where that may differ between ranks, the
 * protocols find it out from each other, and fall back together.
 */
#ifndef COLL_GPU_SELECT_H
#define COLL_GPU_SELECT_H

#include "coll_gpu/task/task.h"

/* The most rows that the table may have. */
#define COLL_GPU_MAX_PROTOCOLS 8

/* Whether a blocking call is the stock component's as it stands, so that it needs no task. */
bool coll_gpu_select_needs_no_task(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                                   const coll_gpu_memory_t *memory);

/* Whether the call has no bytes on any rank, and all of them end it at once. */
bool coll_gpu_select_is_empty(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                              const coll_gpu_memory_t *memory);

/* Sets the task's `algorithm`, and its `reason` if this rank knows that the call cannot run on the
 * node. */
void coll_gpu_select_algorithm(coll_gpu_task_t *task);

/* The row of the first protocol that serves the task; or with `on_host`, of those to fall back to.
 */
int coll_gpu_select_row(const coll_gpu_task_t *task, bool on_host);
const coll_gpu_proto_t *coll_gpu_select_protocol(int row);
bool coll_gpu_select_is_on_host(int row);

#endif
