/*
 * The agreement on a call across nodes: what each rank says, and what the result means.
 */
#ifndef COLL_GPU_AGREEMENT_H
#define COLL_GPU_AGREEMENT_H

#include "coll_gpu/task/task.h"

/* Sets this rank's words in its network. Its own attributes have any reason to fall back. */
void coll_gpu_agreement_begin(const coll_gpu_task_t *task);

/*
 * Once the ranks have agreed: COLL_GPU_DONE, with the algorithm set, if the GPUs will run the call.
 * `*largest_block` is 0 if no rank has any bytes.
 */
coll_gpu_status_t coll_gpu_agreement_conclude(coll_gpu_task_t *task, uint64_t *largest_block);

#endif
