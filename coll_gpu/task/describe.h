/*
 * Turns a call into what this rank will post: its attributes, exports and buffer layout. It decides
 * nothing for the others.
 */
#ifndef COLL_GPU_DESCRIBE_H
#define COLL_GPU_DESCRIBE_H

#include "coll_gpu/task/task.h"

/* Fills in the task's `own`. With a fault or a `reason` to fall back, it says only that. */
void coll_gpu_task_describe(coll_gpu_task_t *task);

/* The bytes of one item of a reduction that the CPUs can run in the host banks, or else 0. */
uint32_t coll_gpu_task_item_on_host(const coll_gpu_task_t *task);

#endif
