/*
 * One round of the direct protocol: each partition's executor launches once all ranks are ready,
 * and all wait for the executors' flags.
 */
#ifndef COLL_GPU_ROUND_H
#define COLL_GPU_ROUND_H

#include "coll_gpu/task/execution.h"

/* Says that this executor can no longer refuse. Returns whether all executors have said so. */
bool coll_gpu_round_commit(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution);

/* Polled by an executor that is prepared. A failure goes in its flag, for all to see. */
void coll_gpu_round_execute(coll_gpu_task_t *task, coll_gpu_execution_t *execution,
                            bool said_ready);

/* Whether every executor's work has ended. `*failure` is then that of any, or none. */
bool coll_gpu_round_is_over(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                            coll_gpu_reason_t *failure);

#endif
