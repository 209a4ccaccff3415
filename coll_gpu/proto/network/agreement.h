/*
 * The agreement on a call across nodes: what each rank says, and what the result means.
 */
#ifndef COLL_GPU_AGREEMENT_H
#define COLL_GPU_AGREEMENT_H

#include "coll_gpu/task/task.h"

static inline bool coll_gpu_is_of_mapping(coll_gpu_reason_t reason)
{
    return reason == COLL_GPU_NOT_MAPPABLE || coll_gpu_is_failed_import(reason);
}

/* Sets this rank's words in its network. Its own attributes have any reason to fall back. */
void coll_gpu_agreement_begin(const coll_gpu_task_t *task);

/*
 * Once the ranks have agreed: COLL_GPU_DONE if the GPUs will run the call on this topology, which
 * may have no nodes yet. It sets the algorithm. `*largest_block` is 0 if no rank has any bytes.
 */
coll_gpu_status_t coll_gpu_agreement_conclude(coll_gpu_task_t *task,
                                              const coll_gpu_topology_t *topology,
                                              uint64_t *largest_block);
/* After that: whether the call, which has memory that peers cannot map, should run apart. */
bool coll_gpu_agreement_suits_apart(const coll_gpu_task_t *task, uint64_t largest_block);
/* And whether all leaders have their scratch memory on the device. */
bool coll_gpu_agreement_is_on_device(const coll_gpu_task_t *task);
/* Whether the ranks send from and receive into their own buffers, each as a node of its own. */
bool coll_gpu_agreement_is_zero_copy(const coll_gpu_task_t *task,
                                     const coll_gpu_topology_t *topology, uint64_t largest_block);

#endif
