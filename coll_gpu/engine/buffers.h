/*
 * Checks a task's buffers, and finds and readies the context in which it will work.
 */
#ifndef COLL_GPU_BUFFERS_H
#define COLL_GPU_BUFFERS_H

#include "coll_gpu/task/task.h"

/* Sets the task's contexts and its `fault`, which it explains. It may correct a kind of memory. */
void coll_gpu_buffers_check(coll_gpu_task_t *task);

/*
 * Loading a kernel waits for all that run in the context, and one of those may be waiting for an
 * MPI call. So every rank loads ours as early as it can, and not when it first needs them: in its
 * first call on device buffers, or here if the thread has a context.
 */
void coll_gpu_buffers_preload(const coll_gpu_settings_t *settings);

#endif
